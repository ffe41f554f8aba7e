"""A worker of the last release must refuse a contract that it would misjudge."""

import json
import subprocess
import sys

from tests.support.contracts import custom, document, prop
from tests.support.protobuf import contract, field
from tests.upgrade.builds import install_release

_READ_AS_A_WORKER = """
import json, sys
from gatekeeper.registry import catalog, client, store

read = catalog.Catalog(store.Store(client.Registry(sys.argv[1], {})))
read.refresh()
print(json.dumps({topic: [len(each.majors), bool(each.trouble)] for topic, each in read.topics.items()}))
"""


def test_the_last_release_pauses_each_new_kind_of_topic_and_serves_the_others(cli, sandbox_url, tmp_path):
    types = [{"name": name, "physicalName": "union", "properties": [prop("id")]} for name in ("Placed", "Paid")]
    newer = [
        document(topic="union", schema=types),
        document(prop("id"), topic="named", customProperties=custom(subjectStrategy="TopicRecordNameStrategy")),
        document(prop("id"), topic="changes", settings={"envelope": "debezium"}),
        contract(field(1, "id"), topic="messages"),
    ]
    for each in (*newer, document(prop("id"), topic="plain")):
        (path := tmp_path / f"{each['id']}.odcs.yaml").write_text(json.dumps(each))
        assert cli("register", path, GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0

    home = install_release(tmp_path / "release").home
    done = subprocess.run(
        [sys.executable, "-c", _READ_AS_A_WORKER, sandbox_url], cwd=home, capture_output=True, check=True
    )

    assert json.loads(done.stdout) == {each["id"]: [0, True] for each in newer} | {"plain": [1, False]}

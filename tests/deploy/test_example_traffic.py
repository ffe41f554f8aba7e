"""The example producer, judged by the real service on the sandbox."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from deploy import example_traffic
from gatekeeper.sandbox.servers import running_sandbox
from tests.deploy.files import SERVICES
from tests.support.cli import command, environment
from tests.support.tools import ROOT, eventually

pytestmark = pytest.mark.slow

TOPICS = ("orders", "sales", "customers")
COUNT = 300


def run_traffic(bootstrap_servers, registry_url):
    addresses = ["--bootstrap-servers", bootstrap_servers, "--registry-url", registry_url]
    line = [sys.executable, example_traffic.__file__, *addresses, "--rate=10000", f"--count={COUNT}"]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def create(sandbox, topics):
    """The mock cluster can't be asked to create a topic. It makes one when a producer looks it up."""
    with Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        for topic in topics:
            producer.list_topics(topic, timeout=30)


def read(bootstrap_servers, topics, count, gate):
    messages = []
    with closing(Consumer({"bootstrap.servers": bootstrap_servers, "group.id": "reader"})) as reader:
        reader.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for topic in topics for number in range(4)])
        eventually(lambda: messages.extend(reader.consume(count, 0.1)) or len(messages) >= count or gate.poll())
    return messages


def test_one_record_in_a_hundred_breaks_its_contract(cli):
    with running_sandbox() as sandbox:
        create(sandbox, TOPICS)
        assert cli("register", ROOT / "contracts", **sandbox.variables).code == 0

        sent = run_traffic(sandbox.bootstrap_servers, sandbox.registry_url)
        assert sent.returncode == 0, sent.stderr
        outputs = [f"{topic}.{end}" for topic in TOPICS for end in ("valid", "dlq")]
        create(sandbox, outputs)
        with subprocess.Popen(command("run", "--listen", "127.0.0.1:0"), env=environment(**sandbox.variables)) as gate:
            try:
                routed = read(sandbox.bootstrap_servers, outputs, COUNT * len(TOPICS), gate)
            finally:
                gate.terminate()

    def outcome(message):
        violations = json.loads(dict(message.headers() or []).get("gatekeeper.violations", "[]"))
        return message.topic(), *(each["rule"] for each in violations)

    assert Counter(map(outcome, routed)) == {
        ("orders.valid",): 297,
        ("orders.dlq", "items[].qty.minimum"): 1,
        ("orders.dlq", "discount_within_total"): 1,
        ("orders.dlq", "order_id.primaryKey"): 1,
        ("sales.valid",): 297,
        ("sales.dlq", "amount.minimum"): 2,
        ("sales.dlq", "sale_id.unique"): 1,
        ("customers.valid",): 297,
        ("customers.dlq", "email.format"): 3,
    }


def test_it_says_when_the_contracts_are_not_registered(sandbox_url):
    done = run_traffic("", sandbox_url)

    assert done.returncode == 1
    assert "gatekeeper register" in done.stderr
    assert "Traceback" not in done.stderr


def test_only_missing_topics_are_created_and_customers_is_compacted():
    missing = example_traffic.missing_topics({"orders"})

    assert {each.topic: each.config["cleanup.policy"] for each in missing} == {
        "sales": "delete",
        "customers": "compact",
    }


def test_compose_starts_it_with_flags_that_it_has():
    service, variables = SERVICES["traffic"], SERVICES["gatekeeper"]["environment"]
    given = example_traffic.arguments().parse_args(service["command"])

    assert service["volumes"] == [f"./deploy/example_traffic.py:{service['entrypoint'][1]}:ro"]
    assert given.bootstrap_servers == variables["GATEKEEPER_BOOTSTRAP_SERVERS"]
    assert given.registry_url == variables["GATEKEEPER_REGISTRY_URL"]

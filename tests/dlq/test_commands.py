"""The `dlq` commands on real Kafka, and on the sandbox."""

import json
import os
import signal
import subprocess
import sys

from confluent_kafka import Consumer, Producer, TopicPartition

from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.registry.client import Registry
from gatekeeper.sandbox.servers import running_sandbox
from tests.dlq.letters import stamps
from tests.support.cli import environment
from tests.support.contracts import document, framed, prop
from tests.support.tools import eventually, free_port

KILLED_BEFORE_ITS_SECOND_COMMIT = """
import os, signal
from gatekeeper.cli.main import main
from gatekeeper.dlq import producer, reader

reader.BATCH_LETTERS = 10
write, batches = producer.ReplayProducer._write_receipts, []

def write_and_die(self, letters):
    write(self, letters)
    batches.append(letters)
    if len(batches) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

producer.ReplayProducer._write_receipts = write_and_die
main()
"""


def contract(topic, maximum=10, version="1.0.0"):
    return document(
        prop("id", "integer", required=True, unique=True),
        prop("weight", "integer", required=True, logicalTypeOptions={"maximum": maximum}),
        prop("email", classification="pii"),
        topic=topic,
        version=version,
    )


def test_rejected_records_are_listed_shown_and_got_back_after_the_fix(stage, cli, dlq):
    # One record is dated 1970, and retention would delete it.
    topic, audited, variables = stage.topic(partitions=2, retention_ms=-1), stage.topic("-audited"), stage.variables
    encode = stage.register(contract(topic))
    stage.send(audited, stage.register(contract(audited))({"id": 1, "weight": 11}))
    heavy = encode({"id": 2, "weight": 11, "email": "secret"})
    stage.send(topic, heavy, partition=1, key=b"k", headers=[("trace", b"t")], timestamp=1000)
    rows = [(1, 1), (1, 1), (3, 99), (4, 12), (4, 1)]
    stage.send(topic, *(encode({"id": number, "weight": weight}) for number, weight in rows), b"\x1b[2J")
    (stage.folder / "gatekeeper.yaml").write_text(f"topics: {{{audited}: {{mode: audit}}}}")
    stage.catch_up()

    listed = dlq(variables, "list", topic, "--since=1h")
    assert listed["count"] == 5
    assert listed["rules"][0]["count"] == 3
    assert "malformed" in cli("dlq", "list", topic, **variables).out
    assert dlq(variables, "list", topic, "--until=1h") == {}
    (letter,) = dlq(variables, "show", topic, "--partition=1", "--rule", listed["rules"][0]["rule"])["letters"]
    assert letter["value"] == {"id": 2, "weight": 11, "email": "(hidden)"}
    revealed = cli("dlq", "show", topic, "--reveal", **variables).out
    assert "secret" in revealed
    assert r"bytes   \x1b[2J" in revealed
    with Consumer({**stage.client, "group.id": stage.name}) as group:
        assert all(each.offset < 0 for each in group.committed([TopicPartition(f"{topic}.dlq", n) for n in (0, 1)], 30))

    stage.register(contract(topic, 50, "2.0.0"))
    stage.retire(topic, 1)
    expected = {"sent": 2, "still_invalid": 2, "duplicate": 1}
    assert dlq(variables, "replay", topic, "--dry-run") == {"dry_run": True, **expected}
    assert f"{topic}.dlq.replays" not in stage.admin.list_topics(timeout=30).topics
    first = cli("dlq", "replay", topic, "--partition=1", **variables)
    assert first.out == f"{topic}: sent 1 of 1 dead letter\n"
    assert "100%" in first.err
    assert dlq(variables, "replay", topic) == expected | {"sent": 1, "sent_before": 1}
    assert dlq(variables, "replay", audited) == {"audit_copy": 1}
    stage.catch_up()

    (back,) = [each for each in stage.read_all(f"{topic}.valid") if each.partition() == 1]
    assert (back.key(), back.value()) == (b"k", heavy)
    assert back.headers() == [("trace", b"t"), ("gatekeeper.replayed", f"{topic}/1/0".encode())]
    assert back.timestamp()[1] > 1000
    # The other one has a duplicate key, which only the gate knows.
    again = dlq(variables, "replay", topic, "--include-duplicates", "--offset=6-99")
    assert again == {"rejected_again": 1}
    assert dlq(variables, "replay", topic, "--include-duplicates", "--include-replayed", "--offset=6-99") == {"sent": 1}
    last = [each for each in stage.read_all(topic) if each.partition() == 0][-1]
    assert last.headers() == [("gatekeeper.replayed", f"{topic}/0/3".encode())]


def test_no_record_is_sent_twice_through_a_kill_and_a_race(stage, cli, dlq, monkeypatch):
    topic, dead = stage.topic(), stage.topic(".dlq")
    encode = stage.register(contract(topic))
    values = [encode({"id": number, "weight": 1}) for number in range(40)]
    for offset in [*range(40), 39, 0]:
        stage.producer.produce(dead, values[offset], headers=stamps(topic, offset))
    stage.send(dead, b"no letter")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_BEFORE_ITS_SECOND_COMMIT, "dlq", "replay", topic],
        env=environment(**stage.variables),
        capture_output=True,
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    send, rivals = ReplayProducer.send, []

    def overtaken(self, letters):
        monkeypatch.setattr(ReplayProducer, "send", send)
        rivals.append(dlq(stage.variables, "replay", topic))
        return send(self, letters)

    monkeypatch.setattr(ReplayProducer, "send", overtaken)
    loser = cli("dlq", "replay", topic, **stage.variables)
    assert loser.code == 3
    assert "another replay of this topic took over" in loser.err
    assert 0 < rivals[0]["sent"] < 40
    assert dlq(stage.variables, "replay", topic) == {"sent_before": 42}
    assert [each.value() for each in stage.read_all(topic)] == values
    receipt = stage.read_all(f"{dead}.replays")[0]
    assert (receipt.key(), receipt.value()) == (f"{topic}/0/0/5".encode(), b'{"format":1}')

    stage.send(f"{dead}.replays", b'{"format":2}', key=b"k")
    assert "unknown format" in cli("dlq", "replay", topic, **stage.variables).err


def test_pointers_are_fetched_and_a_refused_record_holds_up_no_other(stage, cli, dlq):
    topic = stage.topic(max_message_bytes=5000, retention_ms=-1)
    dead, encode = stage.topic(".dlq"), stage.register(contract(topic))
    values = [encode({"id": number, "weight": 1}) for number in range(4)]
    stage.send(topic, *values[:3], key=b"k", timestamp=5, headers=[("trace", b"t")])
    for deleted in stage.admin.delete_records([TopicPartition(topic, 0, 1)]).values():
        deleted.result()
    for offset, timestamp in ((0, 5), (1, 5), (2, 6)):
        stage.send(dead, None, headers=stamps(topic, offset, timestamp, pointer="true"))
    huge = encode({"id": 9, "weight": 1, "email": os.urandom(10_000).hex()})
    stage.send(dead, huge, key=b"k", headers=stamps(topic, 8))
    stage.send(dead, values[3], key=b"k", headers=stamps(topic, 9))

    gone, kept = dlq(stage.variables, "show", topic, "--offset=0-1")["letters"]
    assert (gone["pointer"], kept["value"]["id"]) == (True, 1)
    assert dlq(stage.variables, "replay", topic) == {"sent": 2, "expired": 2, "refused": 1, "behind_newer": 1}
    fetched, last = stage.read_all(topic)[2:]
    assert (fetched.key(), fetched.value(), fetched.headers()[0]) == (b"k", values[1], ("trace", b"t"))
    assert last.value() == values[3]

    assert "doesn't exist: name the source topic" in cli("dlq", "list", dead, **stage.variables).err
    stage.retire(topic, 1)
    assert "no live contract" in cli("dlq", "replay", topic, **stage.variables).err


def test_the_commands_work_on_the_sandbox(cli, dlq, tmp_path):
    (tmp_path / "c.odcs.yaml").write_text(json.dumps(contract("parcels")))
    with running_sandbox() as sandbox, Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        assert cli("register", "c.odcs.yaml", **sandbox.variables).code == 0
        schema = json.loads(cli("compile", "c.odcs.yaml").out)
        schema_id = Registry(sandbox.registry_url, {}).version("parcels-value", 1).id
        producer.produce("parcels.dlq", framed(schema_id, schema, {"id": 1, "weight": 1}), headers=stamps("parcels", 0))
        eventually(lambda: producer.flush(1) == 0)
        # Its broker has no index of times.
        assert dlq(sandbox.variables, "list", "parcels", "--since=1h")["open"] == 1
        assert dlq(sandbox.variables, "dismiss", "parcels", "--since=1h", "--reason=junk") == {"dismissed": 1}
        assert dlq(sandbox.variables, "show", "parcels", "--since=1h")["letters"][0]["state"] == "dismissed"
        assert dlq(sandbox.variables, "replay", "parcels", "--include-dismissed") == {"sent": 1}
        assert dlq(sandbox.variables, "replay", "parcels") == {"sent_before": 1}


def test_reveal_decodes_a_json_document_and_without_a_registry_shows_its_bytes(cli, dlq, tmp_path):
    servers = [{"server": "kafka", "type": "kafka", "host": "localhost:9092", "format": "json"}]
    (tmp_path / "c.odcs.yaml").write_text(json.dumps(contract("parcels") | {"servers": servers}))
    record = {"id": 1, "weight": 11, "email": "secret" * 100}
    with running_sandbox() as sandbox, Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        assert cli("register", "c.odcs.yaml", **sandbox.variables).code == 0
        producer.produce("parcels.dlq", json.dumps(record), headers=stamps("parcels", 0))
        eventually(lambda: producer.flush(1) == 0)

        (letter,) = dlq(sandbox.variables, "show", "parcels", "--reveal")["letters"]
        no_registry = sandbox.variables | {"GATEKEEPER_REGISTRY_URL": f"http://127.0.0.1:{free_port()}"}
        (undecoded,) = dlq(no_registry, "show", "parcels", "--reveal")["letters"]
        guarded = cli("dlq", "show", "parcels", **no_registry)

    assert (letter["value"], letter["undecodable"]) == (record, None)
    assert undecoded["value"].startswith('{"id": 1, "weight": 11, "email": "secret')
    assert (guarded.code, guarded.out) == (3, "")


def test_records_of_the_source_are_shown_with_what_they_would_break(stage, cli, dlq):
    topic = stage.topic()
    encode = stage.register(contract(topic))
    stage.send(
        topic, *(encode({"id": 1, "weight": weight, "email": "secret"}) for weight in (12, 11, 1)), None, b"junk"
    )
    show = "show", topic, "--from-source", "--partition=0"

    letters = dlq(stage.variables, *show, "--offset=0-99", "--limit=4")["letters"]

    assert [(each["offset"], [found["rule"] for found in each["violations"]]) for each in letters] == [
        (1, ["weight.maximum"]),
        (2, []),
        (3, []),
        (4, ["malformed"]),
    ]
    assert (letters[0]["value"], letters[0]["rejected"]) == ({"id": 1, "weight": 11, "email": "(hidden)"}, None)
    assert "offset 2: passes the record rules" in cli("dlq", *show, "--offset=2", **stage.variables).out
    assert cli("dlq", *show, "--offset=50", **stage.variables).out == f"{topic}: 0 records shown\n"
    assert "has no partition 3" in cli("dlq", *show, "--partition=3", "--offset=0", **stage.variables).err
    assert "needs --partition and --offset" in cli("dlq", *show, **stage.variables).err

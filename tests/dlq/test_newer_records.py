"""Replaying letters whose keys may have newer records, on real Kafka."""

import json
from contextlib import closing
from threading import Timer

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    NewPartitions,
    ResourcePatternType,
    ResourceType,
)

from gatekeeper.dlq import newer, reader
from gatekeeper.dlq.history import LaterRecords
from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.sandbox.servers import running_sandbox
from tests.dlq.letters import stamps
from tests.support.contracts import document, prop
from tests.support.secured import grant
from tests.support.servers import Kafka
from tests.support.stage import Stage
from tests.support.tools import eventually, free_port


class Customers:
    """A source topic, and the letters of an earlier contract."""

    def __init__(self, stage, partitions=1, settings=None, **config):
        self.stage = stage
        # The records are from 1970, so a replay would close their segment, and the broker could compact it mid-test.
        config.setdefault("segment_ms", 2**62)
        self.topic, self.dead = stage.topic("", partitions, retention_ms=-1, **config), stage.topic(".dlq")
        self.value = stage.register(document(prop("name"), topic=self.topic, settings=settings or {}))({"name": "a"})

    def write(self, key, value=..., partition=0, time=5, headers=()):
        """Returns the offset."""
        sent = []
        self.stage.send(
            self.topic,
            self.value if value is ... else value,
            key=key,
            partition=partition,
            timestamp=time,
            headers=list(headers),
            on_delivery=lambda _, message: sent.append(message.offset()),
        )
        return sent[0]

    def reject(self, key, value=..., partition=0, time=5, headers=(), **more):
        offset = self.write(key, value, partition, time, headers)
        marks = [*headers, *stamps(self.topic, offset, time, partition=partition, **more)]
        if "pointer" in more:
            key, value = key if len(key) <= 1000 else None, None
        self.stage.send(self.dead, self.value if value is ... else value, key=key, headers=marks)

    def replayed(self):
        """The key of each record that was sent, with its partition and how far that was checked."""
        records = ((each, dict(each.headers() or [])) for each in self.stage.read_all(self.topic))
        return {
            each.key(): (each.partition(), headers.get("gatekeeper.checked"))
            for each, headers in records
            if "gatekeeper.replayed" in headers and each.timestamp()[1] > 1000
        }


@pytest.fixture
def read(monkeypatch):
    """The partition and offset of each source record that is searched."""
    note, seen = LaterRecords.note, []

    def noting(self, partition, records):
        seen.extend((partition, offset) for offset in records.offsets)
        return note(self, partition, records)

    monkeypatch.setattr(LaterRecords, "note", noting)
    return seen


def test_only_a_key_s_last_record_goes_back_to_a_changelog(stage, cli, dlq, read, monkeypatch):
    customers = Customers(stage, cleanup_policy="compact")
    topic, long_key = customers.topic, b"k" * 2000
    for key in (b"alone", b"updated", b"deleted", b"spoilt", b"twice", b"twice", b"moved"):
        customers.reject(key)
    customers.reject(long_key, pointer="true")
    customers.reject(b"large", pointer="true")
    customers.write(b"updated")
    customers.write(b"deleted", None)
    customers.reject(b"spoilt", b"junk")
    customers.write(b"large")
    customers.write(b"settled")
    stage.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    stage.until(lambda: len(stage.producer.list_topics(topic, timeout=10).topics[topic].partitions) == 2)
    customers.write(b"moved", None, partition=1, time=6)
    customers.reject(b"settled", partition=1, time=6)
    # These are of an earlier topic of the same name.
    stage.send(customers.dead, customers.value, key=b"settled", headers=stamps(topic, 13, timestamp=4))
    stage.send(customers.dead, customers.value, key=b"other", headers=stamps(topic, 12))
    stage.send(customers.dead, None, key=b"other", headers=stamps(topic, 13, pointer="true"))
    stage.send(customers.dead, b"no letter")
    monkeypatch.setattr(reader, "BATCH_LETTERS", 3)
    monkeypatch.setattr(newer, "FRESH_SECONDS", 600)

    dry = cli("dlq", "replay", topic, "--dry-run", **stage.variables)
    assert dry.out.splitlines() == [
        f"{topic}: would send 4 of 14 dead letters",
        "  1 still invalid",
        "  6 skipped, as a newer record in the changelog has the same key",
        "  3 skipped, as the source topic no longer holds the record",
    ]
    assert "Ignored 1 record " in dry.err
    assert len(read) == len(set(read)) == 16
    skipped = {"still_invalid": 1, "changelog": 6, "expired": 3}
    assert dlq(stage.variables, "replay", topic) == {"sent": 4, **skipped}
    assert customers.replayed() == {**dict.fromkeys([b"alone", b"twice", long_key], (0, b"14")), b"settled": (1, b"2")}
    assert dlq(stage.variables, "replay", topic) == {"sent_before": 4, **skipped}
    assert cli("dlq", "replay", topic, "--include-changelog", **stage.variables).code == 2


def test_keyless_letters_and_doubtful_replays_stay_out_of_a_declared_changelog(stage, dlq):
    customers = Customers(stage, settings={"changelog": True})

    def replay_of(offset, checked=True):
        return [("gatekeeper.replayed", f"{customers.topic}/0/{offset}"), *[("gatekeeper.checked", "4")] * checked]

    for key in (b"sound", b"overtaken", b"unchecked", b"stale", b"stale"):
        customers.write(key)
    customers.reject(b"sound", headers=replay_of(0))
    customers.reject(b"overtaken", headers=replay_of(1), rule="overtaken")
    customers.reject(b"unchecked", headers=replay_of(2, checked=False))
    customers.reject(b"stale", headers=replay_of(3))
    customers.reject(None)

    results = dlq(stage.variables, "replay", customers.topic, "--include-replayed")

    assert results == {"sent": 1, "changelog": 2, "unchecked_replay": 1, "no_key": 1}
    assert stage.read_all(customers.topic)[-1].headers() == [
        ("gatekeeper.checked", b"10"),
        ("gatekeeper.replayed", f"{customers.topic}/0/0".encode()),
    ]


def test_a_changelog_s_open_transaction_is_waited_for(stage, cli, dlq, monkeypatch):
    customers = Customers(stage, cleanup_policy="compact")
    customers.reject(b"deleted")
    customers.reject(b"kept")
    with stage.open_transaction(customers.topic, None, key=b"kept") as upstream:
        upstream.abort_transaction(30)
    with stage.open_transaction(customers.topic, None, key=b"deleted") as upstream:
        with monkeypatch.context() as patch:
            patch.setattr(newer, "TRANSACTION_SECONDS", 0)
            refused = cli("dlq", "replay", customers.topic, **stage.variables)
        assert refused.code == 3
        assert f"a transaction has been open on {customers.topic} [0]" in refused.err

        end_offsets, commit = newer.end_offsets, Timer(0.5, upstream.commit_transaction, [30])
        monkeypatch.setattr(newer, "FRESH_SECONDS", 600)
        monkeypatch.setattr(newer, "end_offsets", lambda *arguments: (end_offsets(*arguments), commit.start())[0])
        assert dlq(stage.variables, "replay", customers.topic) == {"sent": 1, "changelog": 1}
        commit.join()
    assert list(customers.replayed()) == [b"kept"]


def test_a_long_replay_reads_what_was_written_meanwhile(stage, dlq, read, monkeypatch):
    customers = Customers(stage, cleanup_policy="compact")
    for key in (b"first", b"deleted", b"last"):
        customers.reject(key)
    send = ReplayProducer.send

    def send_and_delete(self, letters):
        if [each.key for each in letters] == [b"first"]:
            customers.write(b"deleted", None)
        return send(self, letters)

    monkeypatch.setattr(ReplayProducer, "send", send_and_delete)
    monkeypatch.setattr(reader, "BATCH_LETTERS", 1)
    monkeypatch.setattr(newer, "FRESH_SECONDS", 0)

    assert dlq(stage.variables, "replay", customers.topic) == {"sent": 2, "changelog": 1}
    assert customers.replayed() == {b"first": (0, b"3"), b"last": (0, b"6")}
    assert len(read) == len(set(read))


def test_other_topics_get_every_record_and_a_count_of_those_behind_newer_ones(stage, cli, dlq, read):
    customers = Customers(stage, partitions=2)
    topic = customers.topic
    customers.write(b"alone")
    customers.write(b"alone", partition=1, time=4)
    for key in (b"alone", None, None, b"twice", b"twice", b"moved"):
        customers.reject(key)
    customers.reject(b"invalid", b"junk")
    customers.write(b"invalid")
    customers.write(b"moved", partition=1, time=6)

    assert dlq(stage.variables, "replay", topic, "--dry-run", "--offset=2-3") == {"dry_run": True, "sent": 2}
    assert read == []
    with stage.open_transaction(topic, partition=1) as upstream:
        assert cli("dlq", "replay", topic, "--dry-run", **stage.variables).out.splitlines() == [
            f"{topic}: would send 6 of 7 dead letters",
            "  1 still invalid",
            "2 records would arrive behind a newer record with the same key.",
        ]
        upstream.abort_transaction(30)
    assert sorted(read) == [*((0, offset) for offset in range(2, 9)), (1, 1)]
    assert dlq(stage.variables, "replay", topic) == {"sent": 6, "still_invalid": 1, "behind_newer": 2}
    assert set(customers.replayed().values()) == {(0, None)}


def test_a_changelog_is_replayed_on_the_sandbox(cli, dlq, tmp_path):
    servers = [{"server": "kafka", "type": "kafka", "host": "localhost:9092", "format": "json"}]
    contract = document(prop("name"), topic="customers", settings={"changelog": True}) | {"servers": servers}
    (tmp_path / "c.odcs.yaml").write_text(json.dumps(contract))
    with running_sandbox() as sandbox, Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        assert cli("register", "c.odcs.yaml", **sandbox.variables).code == 0
        for offset in range(2):
            producer.produce("customers", "{}", "k", partition=0, timestamp=5)
            producer.produce("customers.dlq", "{}", "k", headers=stamps("customers", offset))
        eventually(lambda: producer.flush(1) == 0)
        assert dlq(sandbox.variables, "replay", "customers") == {"sent": 1, "changelog": 1}


@pytest.fixture(scope="module")
def strict_kafka(tmp_path_factory):
    """It compacts at once, and has a second listener whose login ACLs can restrict."""
    address = f"127.0.0.1:{free_port()}"
    properties = {
        "log.cleaner.backoff.ms": 100,
        "listeners": f"PLAINTEXT://{{address}},CONTROLLER://{{controller}},SASL_PLAINTEXT://{address}",
        "advertised.listeners": f"PLAINTEXT://{{address}},SASL_PLAINTEXT://{address}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_operator="horse";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    login = {
        "GATEKEEPER_BOOTSTRAP_SERVERS": address,
        "GATEKEEPER_KAFKA__SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "GATEKEEPER_KAFKA__SASL_MECHANISM": "PLAIN",
        "GATEKEEPER_KAFKA__SASL_USERNAME": "operator",
        "GATEKEEPER_KAFKA__SASL_PASSWORD": "horse",
    }
    with Kafka(tmp_path_factory.mktemp("strict"), properties) as broker:
        yield broker, login


@pytest.fixture
def strict(strict_kafka, sandbox_url, tmp_path):
    broker, login = strict_kafka
    with closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        stage.variables |= login
        yield stage


@pytest.mark.slow
def test_a_deleted_customer_whose_tombstone_is_gone_stays_deleted(strict, dlq):
    customers = Customers(
        strict, cleanup_policy="compact", delete_retention_ms=0, segment_ms=1, min_cleanable_dirty_ratio=0
    )
    customers.reject(b"deleted")
    customers.reject(b"kept")
    customers.write(b"deleted", None)
    times = iter(range(10, 1000, 10))

    def is_forgotten():
        customers.write(b"other", time=next(times))  # Only a segment that is closed gets compacted.
        with Consumer({**strict.client, "group.id": "look", "enable.partition.eof": True}) as consumer:
            consumer.assign([TopicPartition(customers.topic, 0, 0)])
            keys = []
            while not (message := consumer.poll(30)).error():
                keys.append(message.key())
        return b"deleted" not in keys

    strict.until(is_forgotten)

    assert dlq(strict.variables, "replay", customers.topic) == {"sent": 1, "expired": 1}
    assert list(customers.replayed()) == [b"kept"]


@pytest.mark.slow
@pytest.mark.parametrize("allowed", [AclOperation.ALTER_CONFIGS, AclOperation.DESCRIBE], ids=["nothing", "describe"])
def test_a_login_that_may_not_read_the_receipts_lists_and_shows_without_states(strict, cli, allowed):
    customers = Customers(strict)
    customers.reject(b"k")
    receipts = strict.topic(".dlq.replays", cleanup_policy="compact")
    strict.send(receipts, b'{"format":1}', key=b"k")
    who = ResourceType.TOPIC, receipts, ResourcePatternType.LITERAL, "User:operator", "*"
    grant(strict, [(*who, allowed, AclPermissionType.ALLOW)])

    listed, shown, chosen = (
        cli("dlq", command, customers.topic, *flags, **strict.variables)
        for command, *flags in (["list", "--format=json"], ["show"], ["list", "--state=open"])
    )

    assert (listed.code, shown.code, chosen.code) == (0, 0, 3)
    assert [json.loads(listed.out)[name] for name in ("count", "open")] == [1, None]
    assert "1 dead letter shown" in shown.out
    assert f"It is unknown which letters are replayed or dismissed: can't read {receipts}" in shown.err
    assert "--state needs the receipts" in chosen.err


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_a_login_that_may_not_read_the_source_replays_uncounted_but_not_to_a_changelog(strict, cli, policy):
    customers = Customers(strict, partitions=2, cleanup_policy=policy)
    customers.reject(b"k")
    customers.write(b"other")
    who = ResourceType.TOPIC, customers.topic, ResourcePatternType.LITERAL, "User:operator", "*"
    acls = [(*who, each, AclPermissionType.ALLOW) for each in (AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS)]
    for done in strict.admin.create_acls([AclBinding(*each) for each in acls]).values():
        done.result()
    strict.until(lambda: all(strict.admin.describe_acls(AclBindingFilter(*each)).result() for each in acls))

    dry = cli("dlq", "replay", customers.topic, "--dry-run", **strict.variables)
    result = cli("dlq", "replay", customers.topic, "--format=json", **strict.variables)

    assert "authorization failed" in result.err
    if policy == "compact":
        assert (dry.code, result.code, customers.replayed()) == (3, 3, {})
    else:
        assert "Could not count how many would arrive behind" in dry.out
        assert (result.code, json.loads(result.out)["behind_newer"], list(customers.replayed())) == (0, None, [b"k"])

"""Where records go in each mode, and the topics that the service makes for them."""

import re

from confluent_kafka.admin import ConfigResource, ResourceType

from gatekeeper.service.state.layout import STATE_PARTITIONS
from tests.support.contracts import document, prop
from tests.support.stage import rules

DAY_MS = 86_400_000


def guarded(stage, suffix, **config):
    """A topic under contract, a record that keeps the contract, and one that breaks it."""
    topic = stage.topic(suffix, **config)
    encode = stage.register(document(prop("id", logicalTypeOptions={"minLength": 2}), topic=topic))
    return topic, encode({"id": "ok"}), encode({"id": "x"})


def values(stage, topic):
    return [each.value() for each in stage.read_all(topic)]


def topics(stage):
    listed = stage.admin.list_topics(timeout=30).topics
    return {name.replace(stage.name, "T"): len(each.partitions) for name, each in listed.items() if stage.name in name}


def config(stage, topic):
    (described,) = stage.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    return {name: entry.value for name, entry in described.result().items()}


def test_each_topic_is_routed_by_its_mode_to_topics_made_for_it(stage):
    source = {"cleanup_policy": "compact,delete", "retention_ms": 40 * DAY_MS, "max_message_bytes": 3_000_000}
    made = enforced, audited, observed, _ = [
        guarded(stage, "-e", partitions=3, message_timestamp_type="LogAppendTime", **source),
        *(guarded(stage, suffix) for suffix in ("-a", "-o", "-unchosen")),
    ]
    for topic, good, bad in made:
        stage.send(topic, good, bad, None, key=b"k")
    (stage.folder / "gatekeeper.yaml").write_text(
        f"topics:\n  {enforced[0]}: {{mode: enforce}}\n  {observed[0]}: {{mode: observe}}\n  typo: {{mode: audit}}\n"
        "topic_names:\n  valid: clean.{topic}\n  dlq: '{topic}.{group}.dead'\n  state: '{group}.s'\n"
    )

    service = stage.start("--mode", "audit", *(f"--contract={topic}" for topic, *_ in made[:3])).ready()

    stage.until(lambda: service.metric("gatekeeper_records_total") == 9)
    for topic, *_ in made[:3]:
        for outcome in ("valid", "rejected", "tombstone"):
            assert service.metric("gatekeeper_records_total", topic=topic, outcome=outcome) == 1
    assert [service.get(path)[0] for path in ("/healthz", "/readyz", "/nothing")] == [200, 200, 404]
    service.stop()
    assert re.findall(r"the setting topics names (\S+),", service.log) == ["typo"]
    names = topics(stage)
    assert {name: names[name] for name in names if "clean" in name or "dead" in name} == {
        "clean.T-e": 3,
        "T-e.T.dead": 3,
        "T-a.T.dead": 1,
    }
    assert {"T.s", "gatekeeper.T.keys", "T-verdicts"} <= names.keys()
    valid, dlq = f"clean.{enforced[0]}", f"{enforced[0]}.{stage.name}.dead"
    assert values(stage, valid) == [enforced[1], None]
    assert values(stage, dlq) == [enforced[2]]
    assert list(map(rules, stage.read_all(f"{audited[0]}.{stage.name}.dead"))) == [["id.minLength"]]
    assert stage.read_all(valid)[0].timestamp()[1] == stage.read_all(enforced[0])[0].timestamp()[1]
    assert config(stage, valid).items() >= {
        ("cleanup.policy", "compact,delete"),
        ("retention.ms", str(40 * DAY_MS)),
        ("max.message.bytes", "6000000"),
        ("message.timestamp.type", "CreateTime"),
        ("message.timestamp.before.max.ms", str(2**63 - 1)),
        ("message.timestamp.after.max.ms", str(2**63 - 1)),
    }
    assert config(stage, dlq).items() >= {
        ("cleanup.policy", "delete"),
        ("retention.ms", str(80 * DAY_MS)),
        ("max.message.bytes", "6000000"),
    }
    assert config(stage, f"{stage.name}.s")["cleanup.policy"] == "compact"


def test_from_latest_skips_history_once_and_a_change_of_mode_never_backfills(stage):
    topic, good, bad = guarded(stage, "")
    stage.send(topic, good, bad, key=b"history")
    stage.catch_up("--from", "latest", "--mode", "audit")
    stage.send(topic, good, bad, key=b"while stopped")

    assert stage.command("mode", "enforce", topic).returncode == 0
    stage.catch_up(GATEKEEPER_FROM="latest")

    for output in ("valid", "dlq"):
        assert [each.key() for each in stage.read_all(f"{topic}.{output}")] == [b"while stopped"]


def test_no_create_topics_names_what_is_missing_and_waits_for_it(stage):
    topic, good, _ = guarded(stage, "", partitions=2)
    stage.send(topic, good, partition=1)
    refused = stage.start("--no-create-topics")
    assert refused.wait() == 3
    assert f"{stage.verdicts_topic} doesn't exist" in refused.log

    stage.topic("-verdicts")
    for suffix in ("-state", "-keys"):
        stage.topic(suffix, STATE_PARTITIONS, cleanup_policy="compact")
    own = {"GATEKEEPER_TOPIC_NAMES__STATE": "{group}-state", "GATEKEEPER_TOPIC_NAMES__KEYS": "{group}-keys"}
    service = stage.start("--no-create-topics", **own)
    stage.until(lambda: f"{topic} is paused: {topic}.valid doesn't exist" in service.log)
    assert topics(stage).keys() == {"T", "T-verdicts", "T-state", "T-keys"}

    stage.topic(".dlq")
    stage.topic(".valid", 2)
    stage.send(topic, b"not avro", partition=1)
    assert [(each.value(), each.partition()) for each in stage.read_at_least(f"{topic}.valid", 1)] == [(good, 1)]
    assert list(map(rules, stage.read_at_least(f"{topic}.dlq", 1))) == [["malformed"]]
    assert topics(stage)["T.dlq"] == 1

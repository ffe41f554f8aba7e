"""The topics that the service creates, on a real broker that refuses what managed platforms refuse."""

from contextlib import closing

import pytest

from gatekeeper.kafka.admin import end_offsets, topic_config
from gatekeeper.service.topic_configs import MAX_MESSAGE_BYTES, MEBIBYTE, TopicSpec
from gatekeeper.service.topic_creation import MissingTopic, TopicCreator, concessions, negotiated
from tests.support.contracts import document, prop
from tests.support.servers import Kafka, managed_kafka
from tests.support.stage import Stage, rules

ID = prop("id", required=True, unique=True)
NOTING_CREATIONS = """
    from confluent_kafka.admin import AdminClient

    def create_topics(self, topics, create=AdminClient.create_topics, **options):
        with open("creations", "a") as notes:
            print(*(each.topic for each in topics), file=notes)
        return create(self, topics, **options)

    AdminClient.create_topics = create_topics
"""


@pytest.mark.parametrize("cap", [MEBIBYTE, 2_097_164, 8 * MEBIBYTE - 1])
def test_each_wish_is_kept_unless_it_is_refused(cap):
    spec = TopicSpec({"cleanup.policy": "compact"}, {"a": "1", MAX_MESSAGE_BYTES: str(8 * MEBIBYTE), "b": "2"})

    config = negotiated(spec, lambda config: "a" not in config and int(config.get(MAX_MESSAGE_BYTES, 0)) <= cap)

    assert config == {"cleanup.policy": "compact", MAX_MESSAGE_BYTES: str(cap), "b": "2"}
    assert concessions(spec, config) == f"without a=1, and with max.message.bytes capped at {cap}"


def test_a_message_size_that_cannot_be_set_at_all_is_left_to_the_broker():
    spec = TopicSpec({}, {MAX_MESSAGE_BYTES: str(8 * MEBIBYTE)})
    assert negotiated(spec, lambda config: not config) == {}


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with managed_kafka(tmp_path_factory.mktemp("managed"), is_tiered=True) as broker:
        yield broker


@pytest.fixture
def stage(managed, sandbox_url, tmp_path):
    with closing(Stage(managed, sandbox_url, tmp_path)) as made:
        yield made


def own(stage, topic):
    return topic_config(stage.admin, topic, own_only=True)


@pytest.mark.slow
def test_topics_are_made_without_what_is_refused_and_with_what_retention_rests_on(stage):
    tiered = stage.topic("-tiered", remote_storage_enable="true", local_retention_ms=3_600_000, retention_ms=10**10)
    compacted = stage.topic("-compacted", cleanup_policy="compact", max_compaction_lag_ms=86_400_000)
    large = stage.topic("-large", max_message_bytes=6 * MEBIBYTE)
    for topic in tiered, compacted, large:
        encode = stage.register(document(ID, topic=topic))
        stage.send(topic, encode({"id": "a"}), b"garbage", key=b"k")

    service = stage.catch_up(GATEKEEPER_TOPIC_CONFIGS__DLQ__RETENTION_MS="604800000")

    for topic in tiered, compacted, large:
        assert len(stage.read_all(f"{topic}.valid")) == 1
        assert list(map(rules, stage.read_all(f"{topic}.dlq"))) == [["malformed"]]
        assert own(stage, f"{topic}.dlq")["retention.ms"] == "604800000"
    for topic in tiered, compacted:
        assert own(stage, topic).items() <= own(stage, f"{topic}.valid").items()
    assert own(stage, f"{large}.valid")[MAX_MESSAGE_BYTES] == str(8 * MEBIBYTE)
    state = f"gatekeeper.{stage.name}.state"
    assert own(stage, state).items() >= {("cleanup.policy", "compact"), (MAX_MESSAGE_BYTES, str(8 * MEBIBYTE))}
    assert f"{state} and topics like it are created without segment.ms=600000, segment.bytes=" in service.log
    assert "with max.message.bytes capped at 8388608" in service.log


@pytest.mark.slow
def test_a_refused_setting_that_a_guarantee_rests_on_pauses_only_its_topic_until_the_operator_gives_one(stage):
    kept, sound = stage.topic("-kept"), stage.topic("-sound")
    stage.configure(kept, retention_ms=-1)
    for topic in kept, sound:
        stage.send(topic, stage.register(document(ID, topic=topic))({"id": "a"}))

    service = stage.start()

    service.says("not allowed on this platform; create it yourself, or set topic_configs.valid")
    stage.read_at_least(f"{sound}.valid", 1)
    assert f"{kept}.valid" not in stage.admin.list_topics(timeout=30).topics
    service.stop()
    given = {f"GATEKEEPER_TOPIC_CONFIGS__{kind}__RETENTION_MS": str(10**12) for kind in ("VALID", "DLQ")}
    stage.catch_up(**given)
    assert len(stage.read_all(f"{kept}.valid")) == 1


@pytest.mark.slow
def test_a_fleets_outputs_are_created_in_one_request_and_one_that_is_refused_pauses_only_its_topic(stage):
    first, kept, *others = topics = [stage.topic(f"-{number}", partitions=2) for number in range(6)]
    stage.configure(kept, retention_ms=-1)
    for topic in topics:
        stage.send(topic, stage.register(document(ID, topic=topic))({"id": "a"}), b"garbage")

    service = stage.start(**stage.sabotage(NOTING_CREATIONS))

    service.says(f"can't create or grow {kept}.valid: not allowed on this platform")
    for topic in first, *others:
        assert [len(stage.read_at_least(f"{topic}.{output}", 1)) for output in ("valid", "dlq")] == [1, 1]
        assert own(stage, f"{topic}.valid") == own(stage, f"{first}.valid")
    assert service.metric("gatekeeper_topic_paused") == 1
    outputs = {f"{topic}.{output}" for topic in others for output in ("valid", "dlq")}
    requests = [outputs & {*line.split()} for line in (stage.folder / "creations").read_text().splitlines()]
    assert list(filter(None, requests)) == [outputs]


@pytest.mark.slow
def test_topics_that_are_created_together_have_leaders_before_they_are_used(stage):
    topics = [MissingTopic(f"{stage.name}-{number}", 4, TopicSpec({})) for number in range(40)]
    refused = MissingTopic(f"{stage.name}-kept", 1, TopicSpec({"retention.ms": "-1"}))

    assert TopicCreator(stage.admin).try_all([refused, *topics]) == {refused.name}

    partitions = [(each.name, number) for each in topics for number in range(4)]
    assert end_offsets(stage.admin, partitions) == dict.fromkeys(partitions, 0)


@pytest.mark.slow
def test_the_replica_count_is_the_clusters_default_though_fewer_brokers_are_up(sandbox_url, tmp_path):
    with (
        Kafka(tmp_path, {"default.replication.factor": 2}) as broker,
        closing(Stage(broker, sandbox_url, tmp_path)) as stage,
    ):
        service = stage.start()
        assert service.wait() == 3
        assert "replication factor of 2" in service.log
        kinds = ("VERDICTS", "STATE", "KEYS", "CLAIMS")
        stage.catch_up(**{f"GATEKEEPER_TOPIC_CONFIGS__{kind}__REPLICATION_FACTOR": "1" for kind in kinds})

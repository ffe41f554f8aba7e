"""One topic's trouble pauses that topic, says why, and blames no record. On real Kafka."""

import pytest
from confluent_kafka import Producer

from gatekeeper.clock import now_ms
from gatekeeper.kafka.pump import MAX_WAITING_BYTES
from gatekeeper.service.topic_configs import dlq_fault, valid_fault
from tests.support.contracts import document, prop
from tests.support.proxy import Proxy, Reply, Request
from tests.support.stage import rules

BUG = """
    import os
    from gatekeeper.service.batch import TopicBatch
    from gatekeeper.service.routes import Router

    def failing(step, suffix):
        def run(self, *arguments):
            if self.task.topic.endswith(suffix) and self.counts and not os.path.exists("mended"):
                raise ZeroDivisionError("a classified value")
            return step(self, *arguments)
        return run

    TopicBatch.judge, TopicBatch.advance = failing(TopicBatch.judge, "-judge"), failing(TopicBatch.advance, "-advance")

    def run(self, cluster, topic, *more, route=Router._route):
        if topic.endswith("-route") and not os.path.exists("mended"):
            raise ZeroDivisionError("a classified value")
        return route(self, cluster, topic, *more)

    Router._route = run
"""
CLOCK_AHEAD = """
    import time
    true_time = time.time_ns
    time.time_ns = lambda: true_time() + 2 * 3600 * 10**9
"""
BUFFER_REPORT = """
    from pathlib import Path
    from gatekeeper.service.consumer import GroupConsumer

    def poll(self, *limits, poll=GroupConsumer.poll):
        poll(self, *limits)
        with Path("buffered").open("a") as report:
            print(sum(each.buffer.size for each in self), file=report)

    GroupConsumer.poll = poll
"""
EAGER_RETRIES = """
    import sys
    from gatekeeper.service import task

    def wait(self, reason, wait=task.TopicTask.wait):
        print("judging fails", file=sys.stderr)
        wait(self, reason)

    task.RETRY_SECONDS, task.TopicTask.wait = 0, wait
"""


def guarded(stage, suffix, **config):
    topic = stage.topic(suffix, **config)
    return topic, stage.register(document(prop("id"), topic=topic))({"id": "a"})


def test_an_unexpected_exception_pauses_its_topic_alone_and_loses_nothing(stage):
    made = [guarded(stage, each) for each in ("-judge", "-advance", "-route", "-ok")]
    (before, _), (after, _), (unrouted, _), (sound, record) = made
    for topic, value in made:
        stage.send(topic, value)

    service = stage.start(**stage.sabotage(BUG))

    for topic in (before, after, unrouted):
        service.says(f"{topic} is paused: a fault in Gatekeeper, please report it: ZeroDivisionError in run at")
    stage.send(sound, record)
    stage.read_at_least(f"{sound}.valid", 2)
    assert service.metric("gatekeeper_topic_paused", topic=sound) == 0
    assert not stage.read_all(f"{before}.valid")
    (stage.folder / "mended").touch()
    for topic, value in made:
        stage.send(topic, value)
    stage.until(lambda: service.metric("gatekeeper_topic_paused") == 0)
    stage.until(lambda: [len(stage.read_all(f"{topic}.valid")) for topic, _ in made] == [2, 2, 2, 3])
    assert not any(stage.read_all(f"{topic}.dlq") for topic, _ in made)
    assert "a classified value" not in service.log
    service.stop()


@pytest.mark.parametrize(
    ("source", "valid", "named"),
    [
        ("delete", {"cleanup.policy": "delete", "retention.ms": "9"}, ""),
        ("compact,delete", {"cleanup.policy": "compact"}, ""),
        ("compact", {"cleanup.policy": "delete", "retention.ms": "-1"}, ""),
        ("compact", {"cleanup.policy": "compact,delete", "retention.ms": "9"}, "cleanup.policy=compact,delete"),
        ("delete", {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact,delete"),
    ],
)
def test_a_valid_topic_may_forget_only_as_its_source_does(source, valid, named):
    fault = valid_fault(valid, {"cleanup.policy": source})
    assert named in fault if named else not fault
    assert bool(dlq_fault(valid)) == ("compact" in valid["cleanup.policy"])


def test_an_output_topic_that_would_lose_or_misdate_records_pauses_its_source_until_it_is_mended(stage):
    unsafe = {
        "-a": (".dlq", "cleanup_policy", "compact", "delete"),
        "-b": (".valid", "cleanup_policy", "compact", "delete"),
        "-c": (".valid", "message_timestamp_type", "LogAppendTime", "CreateTime"),
    }
    for suffix, (output, setting, wrong, _) in unsafe.items():
        stage.send(*guarded(stage, suffix), key=b"k")
        stage.topic(suffix + output, **{setting: wrong})

    service = stage.start()

    for suffix, (output, setting, wrong, right) in unsafe.items():
        topic = stage.name + suffix
        service.says(f"{topic} is paused: {topic}{output} has {setting.replace('_', '.')}={wrong}")
        assert not stage.read_all(f"{topic}.valid")
        stage.configure(topic + output, **{setting: right})
    for suffix in unsafe:
        stage.read_at_least(f"{stage.name}{suffix}.valid", 1)


def test_a_batch_that_expands_beyond_the_clients_limit_pauses_its_topic_and_names_the_setting(stage):
    (topic, _), (sound, record) = guarded(stage, "-packed"), guarded(stage, "-ok")
    packing = {"compression.type": "zstd", "message.max.bytes": 10**8, "batch.size": 10**8, "linger.ms": 5000}
    with Producer(stage.client | packing) as packer:
        packer.list_topics(topic, 30)
        for _ in range(30):
            packer.produce(topic, None, bytes(500_000), 0)
    limits = {"GATEKEEPER_KAFKA__FETCH_MAX_BYTES": "2000000", "GATEKEEPER_KAFKA__MESSAGE_MAX_BYTES": "1000000"}

    service = stage.start(GATEKEEPER_KAFKA__RECEIVE_MESSAGE_MAX_BYTES="4000000", **limits)

    service.says(f"{topic} is paused: partition 0 can't be read")
    assert "receive.message.max.bytes, raise that" in service.log
    stage.send(sound, record)
    stage.read_at_least(f"{sound}.valid", 1)
    assert service.metric("gatekeeper_topic_paused", topic=topic) == 1
    service.stop()
    stage.catch_up()
    assert len(stage.read_all(f"{topic}.valid")) == 30


def test_what_is_buffered_for_a_waiting_partition_is_bounded(stage):
    (topic, record), (sound, other) = guarded(stage, "-waiting"), guarded(stage, "-ok")
    with Proxy(stage.registry_url) as proxy:
        service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url, **stage.sabotage(BUFFER_REPORT)).ready()
        stage.send(sound, other)
        stage.read_at_least(f"{sound}.valid", 1)
        proxy.hook = lambda _: Reply(503)
        unknown = b"\0\0\0\x10\0" + record[5:]
        stage.send(topic, unknown, *[None] * 5_000, key=bytes(20_000))

        stage.until(lambda: service.metric("gatekeeper_registry_errors_total") >= 4)
        stage.send(sound, other)
        stage.read_at_least(f"{sound}.valid", 2)

        assert (
            MAX_WAITING_BYTES < max(map(int, (stage.folder / "buffered").read_text().split())) < 2.1 * MAX_WAITING_BYTES
        )
        proxy.hook = Request.forward
        stage.until(lambda: service.metric("gatekeeper_records_total", topic=topic) == 5_001)


def test_a_topic_that_fails_again_and_again_fetches_no_more_with_each_try(stage):
    topic, _ = guarded(stage, "-judge")
    stage.send(topic, *[None] * 1_500, key=bytes(100_000))

    service = stage.start(**stage.sabotage(BUG + BUFFER_REPORT + EAGER_RETRIES))

    stage.until(lambda: service.log.count("judging fails") >= 20)
    assert max(map(int, (stage.folder / "buffered").read_text().split())) < 3.1 * MAX_WAITING_BYTES
    (stage.folder / "mended").touch()
    stage.until(lambda: service.metric("gatekeeper_records_total", topic=topic) == 1_500)


def test_a_worker_whose_clock_is_two_hours_ahead_makes_no_record_late(stage):
    topic, counted = stage.topic(), [{"metric": "rowCount", "mustBeGreaterThan": 0}]
    encode = stage.register(document(prop("id"), topic=topic, quality=counted, settings={"window": "10s"}))
    service = stage.start(**stage.sabotage(CLOCK_AHEAD)).ready()
    stage.until(lambda: stage.read(f"gatekeeper.{stage.name}.state") and service.holds(topic))

    stage.send(topic, encode({"id": "a"}), b"not avro")

    (letter,) = stage.read_at_least(f"{topic}.dlq", 1)
    assert (rules(letter), letter.timestamp()[1] < now_ms() + 60_000) == (["malformed"], True)
    stage.until(lambda: service.metric("gatekeeper_records_total") == 2)
    assert service.metric("gatekeeper_late_records_total") == 0
    assert 7100 < service.metric("gatekeeper_clock_skew_seconds") < 7300
    assert len(stage.verdicts(everything=True)) < 10


def test_a_record_is_not_blamed_for_its_size_once_the_limit_is_raised(stage):
    """Even the pointer to it is refused at first, so the mark on it is all that is left."""
    topic, record = guarded(stage, "")
    for output in (".valid", ".dlq"):
        stage.topic(output, max_message_bytes=70)
    stage.send(topic, record, key=bytes(range(200)))
    service = stage.start()
    service.says(f"{topic} is paused: its records can't be written to {topic}.dlq")

    stage.configure(f"{topic}.valid", max_message_bytes=10_000)

    assert [each.value() for each in stage.read_at_least(f"{topic}.valid", 1)] == [record]
    assert not stage.read_all(f"{topic}.dlq")

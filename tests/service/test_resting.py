"""Whatever happens to a topic that rests is noticed, on real Kafka."""

from gatekeeper.clock import now_ms
from tests.service.test_windows import recreate
from tests.support.contracts import document, prop
from tests.support.simulation import HOUR

RESTING = """
    import os
    from pathlib import Path
    from gatekeeper.service import resting

    def offer(self, tasks, offer=resting.RestingTopics.offer):
        offer(self, tasks)
        file = Path(str(os.getpid()))
        file.write_text("".join(str(x.ends_at) for x in self._rests.values() if x.partitions))
        file.replace(f"{{os.getpid()}}.rest")

    resting.RestingTopics.offer, resting.FEW_PARTITIONS, resting.REST_SECONDS = offer, 0, {seconds}
"""
ROWS = [{"metric": "rowCount", "mustBeGreaterThan": 0}]
LAG = "gatekeeper_consumer_lag_records"


def start(stage, seconds=3600):
    """By default no rest ends by the clock, so nothing but the event itself can wake the topic."""
    return stage.start(**stage.sabotage(RESTING.format(seconds=seconds)))


def rest(stage):
    """When the rest of the stage's one topic ends, in a worker that holds some of it. Empty while it is awake."""
    return "".join(file.read_text() for file in stage.folder.glob("*.rest"))


def test_a_record_an_open_transaction_a_version_and_a_window_each_wake_a_topic(stage):
    topic = stage.topic(partitions=2)
    record = stage.register(document(prop("id"), topic=topic))({"id": "a"})
    service = start(stage)

    def once_it_rests():
        stage.until(lambda: rest(stage))

    once_it_rests()
    stage.send(topic, record, partition=1)
    stage.read_at_least(f"{topic}.valid", 1)

    once_it_rests()
    with stage.open_transaction(topic, record) as upstream:
        stage.until(lambda: service.metric(LAG, partition="0") == 1)
        upstream.abort_transaction()
    stage.until(lambda: service.metric(LAG) == 0)

    once_it_rests()
    quick = {"window": "3s", "grace": "0s"}
    stage.register(document(prop("id"), topic=topic, version="1.1.0", quality=ROWS, settings=quick))
    stage.until(stage.verdicts)

    # Silence closes the next window too.
    once_it_rests()
    seen = len(stage.verdicts(everything=True))
    stage.until(lambda: len(stage.verdicts()) > seen)
    assert {(each["value"], each["passed"]) for each in stage.verdicts()} == {(0, False)}


def test_a_key_expires_on_time_during_a_rest(stage):
    topic = stage.topic()
    contract = document(prop("id", unique=True), topic=topic, settings={"duplicateHorizon": "5s"})
    record, service = stage.register(contract)({"id": "a"}), start(stage)
    stage.until(lambda: rest(stage))
    stage.send(topic, record, timestamp=(sent_ms := now_ms()))
    stage.read_at_least(f"{topic}.valid", 1)
    judged_ms = now_ms()
    stage.until(lambda: rest(stage) and now_ms() > judged_ms + 9_000)

    stage.send(topic, record, timestamp=sent_ms)

    stage.until(lambda: service.metric("gatekeeper_records_total") == 2)
    assert service.metric("gatekeeper_records_total", outcome="valid") == 2


def test_a_coordinator_that_rests_merges_the_windows_of_another_workers_partition(stage):
    topic = stage.topic(partitions=2)
    record = stage.register(document(prop("id"), topic=topic, quality=ROWS, settings={"window": "1h"}))({"id": "a"})
    hours_ago = (now_ms() // HOUR - 3) * HOUR
    stage.send(topic, record, timestamp=hours_ago)
    with stage.open_transaction(topic, record, partition=1, timestamp=hours_ago) as upstream:
        workers = start(stage), start(stage)
        stage.until(lambda: [each.holds(topic) for each in workers] == [1, 1] and rest(stage))
        assert not stage.verdicts(everything=True)
        upstream.commit_transaction()

    assert stage.until(stage.verdicts)[0]["value"] == 2


def test_a_rest_ends_by_the_clock_and_a_pause_is_obeyed_during_the_next(stage):
    topic = stage.topic()
    record = stage.register(document(prop("id"), topic=topic))({"id": "a"})
    service = start(stage, seconds=2)

    first = stage.until(lambda: rest(stage))
    stage.until(lambda: rest(stage) not in ("", first))

    assert "Applied by 1 worker" in stage.command("pause", topic, "--reason=a test").stdout
    stage.send(topic, record)
    stage.until(lambda: service.metric(LAG) == 1)
    assert not rest(stage)
    assert not stage.read_all(f"{topic}.valid")


def test_a_topic_that_is_deleted_while_it_rests_is_read_from_the_start_when_it_is_back(stage):
    topic = stage.topic()
    record = stage.register(document(prop("id"), topic=topic))({"id": "a"})
    stage.send(topic, record, record)
    start(stage)
    stage.read_at_least(f"{topic}.valid", 2)
    stage.until(lambda: rest(stage))

    recreate(stage, topic, [record])

    assert len(stage.read_at_least(f"{topic}.valid", 3)) == 3

"""The wiring of windows, on real Kafka. Their logic is proved in tests/windows."""

import signal

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import epoch_ms
from tests.engine.windows.examples import query
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, HOUR, MINUTE, tombstones_until
from tests.support.stage import rules


def register(stage, topic, window):
    rule = {"metric": "rowCount", "mustBeGreaterThan": 0}
    encode = stage.register(document(prop("id", unique=True), topic=topic, quality=[rule], settings={"window": window}))
    return lambda name: encode({"id": str(name)})


def counts(stage, start, length, *, everything=True):
    """Each verdict as its window's number from `start`, and its value."""
    verdicts = stage.verdicts(everything=everything)
    return [((epoch_ms(each["window_start"]) - start) // length, each["value"]) for each in verdicts]


def trim(stage, topic, offset, partition=0):
    for answer in stage.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
        answer.result()


def recreate(stage, topic, values):
    stage.admin.delete_topics([topic])[topic].result()
    stage.until(lambda: not stage.admin.create_topics([NewTopic(topic, 1, 1)])[topic].exception())
    stage.producer = Producer(stage.client)  # The old one remembers the old log.
    stage.send(topic, *values)


def test_a_month_of_one_minute_windows_gets_each_verdict_once_and_leaves_no_state(stage):
    topic, minutes = stage.topic(partitions=2, retention_ms=-1), 30 * DAY // MINUTE
    record, start = register(stage, topic, "1min"), (now_ms() - 30 * DAY) // MINUTE * MINUTE - 2 * MINUTE
    # The sparse partition is at the month's end after a few records.
    for partition, step in enumerate((5, 10_000)):
        for minute in range(0, minutes, step):
            stage.producer.produce(
                topic, record((partition, minute)), partition=partition, timestamp=start + minute * MINUTE
            )
    stage.send(topic)

    stage.catch_up()

    found = counts(stage, start, MINUTE)
    assert [number for number, _ in found] == list(range(len(found)))
    assert [value for _, value in found[:minutes]] == [(n % 5 == 0) + (n % 10_000 == 0) for n in range(minutes)]
    state = {each.key(): each.value() for each in stage.read_all(f"gatekeeper.{stage.name}.state")}
    assert {key.decode() for key, value in state.items() if value and b"/mode/" not in key} == {
        f"{topic}/{name}" for name in ("cursor/0", "cursor/1", "ledger")
    }


def test_an_open_transaction_holds_windows_open_and_markers_are_no_records(stage):
    topic = stage.topic(partitions=2)
    record, start = register(stage, topic, "1h"), (now_ms() // HOUR - 5) * HOUR
    with stage.open_transaction(topic, record("aborted"), timestamp=start) as upstream:
        upstream.abort_transaction()
        upstream.begin_transaction()
        upstream.produce(topic, record("held"), partition=0, timestamp=start + 1)
        assert upstream.flush(60) == 0
        stage.send(topic, record("plain"), partition=1, timestamp=start)
        service = stage.start()
        stage.read_at_least(f"{topic}.valid", 1)
        # The other partition is found quiet, so this one's end has been asked for too.
        stage.until(lambda: service.metric("gatekeeper_consumer_lag_records", partition="1") == 0)
        stage.until(lambda: service.metric("gatekeeper_consumer_lag_records", partition="0"))
        assert stage.verdicts(everything=True) == []
        upstream.commit_transaction()

    stage.until(lambda: len(stage.verdicts()) >= 3)
    assert counts(stage, start, HOUR)[:3] == [(0, 2), (1, 0), (2, 0)]
    stage.until(lambda: service.metric("gatekeeper_consumer_lag_records") == 0)
    trim(stage, topic, 4)
    stage.send(topic, record("aborted"))
    assert [each.value() for each in stage.read_at_least(f"{topic}.valid", 3)] == [
        record(name) for name in ("plain", "held", "aborted")
    ]
    stage.until(lambda: service.metric("gatekeeper_records_total", outcome="valid") == 3)
    assert service.metric("gatekeeper_unread_records_total") == 0


def test_only_records_trimmed_unread_make_a_gap(stage):
    topic = stage.topic()
    record, start = register(stage, topic, "1h"), (now_ms() // HOUR - 20) * HOUR

    def send(*hours):
        for hour in hours:
            stage.send(topic, record(f"{hour}a"), record(f"{hour}b"), timestamp=start + hour * HOUR + 10 * MINUTE)

    send(0, 1, 2, 3, 4)
    confirming = [value for _, value in tombstones_until(0)]
    stage.send(topic, *confirming, timestamp=start + 4 * HOUR + 10 * MINUTE)
    trim(stage, topic, 3)  # Before the first read: the view starts in hour 1.
    with stage.open_transaction(topic) as upstream:  # Keeps the clock from closing windows.
        service = stage.start()
        stage.until(lambda: len(stage.verdicts()) == 2)
        assert service.metric("gatekeeper_unread_records_total") == 0
        service.stop()
        send(5, 6, 7, 8, 9)
        upstream.abort_transaction()
    trim(stage, topic, 15 + len(confirming))  # All that was read, the aborted record, and hours 5 and 6.

    service = stage.start()

    stage.until(lambda: len(stage.verdicts()) >= 5)
    assert counts(stage, start, HOUR)[:5] == [(2, 2), (3, 2), (8, 2), (9, 2), (10, 0)]
    stage.until(lambda: service.metric("gatekeeper_unread_records_total") == 5)
    assert f"{topic} [0]: retention deleted 5 records before they were read" in service.log


def test_records_trimmed_under_a_frozen_worker_blame_no_producer(stage):
    topic = stage.topic()
    record, service = register(stage, topic, "1s"), stage.start()
    stage.until(stage.verdicts)
    service.process.send_signal(signal.SIGSTOP)
    # A fetch that was already waiting at the broker may still take this one.
    stage.send(topic, record("first"))
    frozen_at = now_ms()
    stage.until(lambda: now_ms() > frozen_at + 1000)
    lost_at = now_ms()
    stage.send(topic, *map(record, range(7)), timestamp=lost_at)
    trim(stage, topic, 8)
    service.process.send_signal(signal.SIGCONT)

    stage.until(lambda: any(number > 0 for number, _ in counts(stage, lost_at, 1000, everything=False)))
    assert 0 not in dict(counts(stage, lost_at // 1000 * 1000, 1000))
    read = len(stage.read_all(f"{topic}.valid"))
    assert read <= 1
    assert service.metric("gatekeeper_unread_records_total") == 8 - read


def test_a_reset_is_routed_again_uncounted_and_a_recreated_topic_is_read_from_its_start(stage):
    topic = stage.topic()
    record, start = register(stage, topic, "1h"), (now_ms() // HOUR - 5) * HOUR
    stage.send(topic, *map(record, "aba"), timestamp=start)
    with stage.open_transaction(topic) as upstream:  # Keeps the window open across the reset.
        service = stage.start()
        stage.read_at_least(f"{topic}.valid", 2)
        service.stop()
        upstream.abort_transaction()
    with Consumer({**stage.client, "group.id": stage.name}) as operator:
        operator.commit(offsets=[TopicPartition(topic, 0, 0)], asynchronous=False)

    stage.catch_up()

    assert counts(stage, start, HOUR)[:2] == [(0, 2), (1, 0)]
    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == list(map(record, "abab"))
    assert list(map(rules, stage.read_all(f"{topic}.dlq"))) == [["id.unique"]] * 2

    stage.send(topic, record("c"))
    stage.catch_up()
    # Each new log is longer than the last, and repeats its keys.
    longer, longest = list(map(record, "cdefghijk")), list(map(record, "cdefghijklmn"))
    recreate(stage, topic, longer)

    service = stage.start()

    assert [each.value() for each in stage.read_at_least(f"{topic}.valid", 14)][5:] == longer
    service.process.send_signal(signal.SIGSTOP)
    recreate(stage, topic, longest)
    service.process.send_signal(signal.SIGCONT)
    stage.until(lambda: service.metric("gatekeeper_records_total") >= len(longer + longest))
    stage.until(lambda: service.metric("gatekeeper_consumer_lag_records") == 0)
    assert [each.value() for each in stage.read_all(f"{topic}.valid")][14:] == longest
    assert service.log.count("its log was deleted or truncated") == 2


def test_a_sum_that_overflows_across_partitions_fails_its_window_and_the_worker_goes_on(stage):
    topic, total = stage.topic(partitions=2), query("SUM(x) FROM {object}", mustBeGreaterThan=0)
    encode = stage.register(document(prop("x", "number"), topic=topic, quality=[total], settings={"window": "1h"}))
    then = (now_ms() - 3 * HOUR) // HOUR * HOUR
    for partition in (0, 1):
        stage.send(topic, encode({"x": 1.5e308}), partition=partition, timestamp=then)
    stage.send(topic, encode({"x": 1.0}), timestamp=then + HOUR)

    stage.catch_up()

    verdicts = stage.verdicts(everything=True)
    assert [(each["value"], each["passed"]) for each in verdicts[:2]] == [(None, False), (1, True)]

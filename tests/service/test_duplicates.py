"""The wiring of remembered keys, on real Kafka. Their logic is proved in tests/windows."""

from gatekeeper.clock import now_ms
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, HOUR, MINUTE


def rejected_offsets(stage, topic):
    return [int(dict(each.headers())["gatekeeper.offset"]) for each in stage.read_all(f"{topic}.dlq")]


def test_keys_outlast_a_stop_longer_than_their_horizon_and_are_deleted_once_it_has_passed(stage):
    topic, then = stage.topic(), now_ms() - 2 * DAY
    key = [prop("shop", primaryKey=True), prop("number", "integer", primaryKey=True)]
    encode = stage.register(document(*key, topic=topic, settings={"duplicateHorizon": "1h"}))
    first, second = encode({"shop": "a", "number": 1}), encode({"shop": "a", "number": 2})
    stage.send(topic, first, first, timestamp=then)
    # While this is open the partition is never quiet, so its progress stays two days behind the clock.
    with stage.open_transaction(topic) as upstream:
        service = stage.start()
        stage.read_at_least(f"{topic}.valid", 1)
        service.stop()
        stage.send(topic, first, second, timestamp=then + 59 * MINUTE)
        stage.send(topic, first, second, timestamp=then + HOUR + MINUTE)
        upstream.abort_transaction()

    stage.start()

    stage.read_at_least(f"{topic}.valid", 3)
    assert rejected_offsets(stage, topic) == [1, 3, 6]

    def chunks():
        return {each.key(): each.value() for each in stage.read(f"gatekeeper.{stage.name}.keys")}

    stage.until(lambda: chunks() and not any(chunks().values()))


def test_updates_pass_on_a_compacted_topic_and_the_cap_shortens_the_horizon(stage):
    table, events = stage.topic("-table", cleanup_policy="compact"), stage.topic("-events")
    row, event = (stage.register(document(prop("id", primaryKey=True), topic=each)) for each in (table, events))
    stage.send(table, row({"id": "a"}), row({"id": "a"}), None, key=b"a")
    stage.send(events, *(event({"id": str(number)}) for number in range(25)))

    service = stage.start(GATEKEEPER_MAX_REMEMBERED_KEYS="10")

    stage.read_at_least(f"{table}.valid", 3)
    stage.until(lambda: service.metric("gatekeeper_records_total", topic=events, outcome="valid") == 25)
    stage.until(lambda: service.metric("gatekeeper_keys_forgotten_early_total", topic=events) >= 15)
    stage.until(lambda: 0 < service.metric("gatekeeper_remembered_keys") <= 10)
    assert "keys are forgotten early" in service.log
    stage.send(events, event({"id": "24"}), event({"id": "0"}))
    stage.read_at_least(f"{events}.valid", 26)
    assert (rejected_offsets(stage, events), rejected_offsets(stage, table)) == ([25], [])

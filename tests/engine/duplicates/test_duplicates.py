"""Which records repeat a key, and what is remembered."""

from decimal import Decimal

import pytest

from tests.support.contracts import document, prop
from tests.support.simulation import DAY, HOUR, MINUTE, T0, Simulation

REPEAT, A, B = ["id.unique"], {"id": "a"}, {"id": "b"}
UNIQUE = document(prop("id", unique=True), prop("n", "integer", logicalTypeOptions={"minimum": 0}))
HOURLY = document(prop("id", unique=True), settings={"duplicateHorizon": "1h"})
UUID = "00000000-0000-4000-8000-00000000000"


def remembered(topic):
    return sum(map(topic.keys.count, topic.states))


@pytest.mark.parametrize("composite", [False, True])
@pytest.mark.parametrize(
    ("logical", "physical", "one", "other"),
    [
        ("string", "text", "", "é"),
        ("string", "uuid", UUID + "1", UUID + "2"),
        ("string", "bytes", b"\xff", b"\xfe"),
        ("boolean", "bool", True, False),
        ("integer", "int", 1, -1),
        ("integer", "bigint", 2**63 - 1, 2**63 - 2),
        ("number", "float", 1.5, 1.25),
        ("number", "double", 0.3, 0.1 + 0.2),
        ("number", "decimal(12,2)", Decimal("1.10"), Decimal("1.11")),
        ("date", "date", 1, 2),
        ("time", "time", 1, 2),
        ("timestamp", "timestamp-nanos", 1, 2),
    ],
)
def test_a_key_of_any_type_repeats_within_a_batch_and_across_batches(logical, physical, one, other, composite):
    key = prop("id", logical, physicalType=physical, primaryKey=True)
    topic = Simulation(document(key, prop("shop", primaryKey=composite)))
    first, second = ({"id": each, "shop": "x"} for each in (one, other))
    assert list(map(bool, topic.send(first, second, first))) == [False, False, True]
    assert list(map(bool, topic.send(second, first | {"shop": "y"}))) == [True, not composite]


def test_the_parts_of_a_key_cannot_run_together():
    topic = Simulation(document(prop("a", primaryKey=True), prop("b", primaryKey=True)))
    pairs = [("ab", "c"), ("a", "bc"), ("", "abc"), ("1:a", ""), ("", "1:a")]
    assert topic.broken(*({"a": a, "b": b} for a, b in pairs)) == [[]] * 5


def test_zero_repeats_whatever_its_sign():
    assert Simulation(document(prop("id", "number", unique=True))).broken({"id": 0.0}, {"id": -0.0}) == [[], REPEAT]


def test_a_repeat_names_the_first_record_in_whichever_partition():
    topic = Simulation(UNIQUE, partitions=2)
    assert topic.send(B, A, A)[2][0].message == "must be unique, but repeats the record at offset 1"
    assert (
        topic.send(A, partition=1)[0][0].message == "must be unique, but repeats the record at offset 1 of partition 0"
    )


def test_the_scope_partition_compares_keys_within_each():
    topic = Simulation(document(prop("id", unique=True), settings={"uniqueScope": "partition"}), partitions=2)
    assert topic.broken(A, A) == topic.broken(A, A, partition=1) == [[], REPEAT]
    assert topic.broken(A) == [REPEAT]


def test_a_major_that_narrows_the_scope_is_not_judged_by_the_wider_one():
    narrow = document(prop("id", unique=True), prop("x"), settings={"uniqueScope": "partition"}, version="2.0.0")
    topic = Simulation(UNIQUE, narrow, partitions=3)
    assert topic.broken(A, A, schema=2) == topic.broken(A, A, schema=2, partition=1) == [[], REPEAT]
    assert topic.broken(A, partition=2) == [REPEAT]


@pytest.mark.parametrize(("blocks", "expected"), [(False, False), (True, True)])
def test_a_key_that_only_warns_is_topic_wide_only_beside_one_that_rejects(blocks, expected):
    warning = prop("code", quality=[{"metric": "duplicateValues", "mustBe": 0, "severity": "warning"}])
    topic = Simulation(document(prop("id", unique=blocks), warning), partitions=2)
    topic.send({"id": "a", "code": "1"})
    topic.send({"id": "b", "code": "1"}, partition=1)
    assert topic.rulebook.is_topic_wide == bool(topic.counts) == expected


@pytest.mark.parametrize(
    ("settings", "retention_ms", "horizon"),
    [({}, None, 7 * DAY), ({}, 30 * DAY, 7 * DAY), ({}, DAY, DAY), ({"duplicateHorizon": "9d"}, DAY, 9 * DAY)],
)
def test_the_horizon_is_a_week_or_the_retention_unless_the_contract_says(settings, retention_ms, horizon):
    contract = document(prop("id", primaryKey=True), settings=settings)
    topic = Simulation(contract, now=T0 + 30 * DAY, retention_ms=retention_ms)
    times = [T0, T0 + 61 * MINUTE, T0 + horizon, T0 + horizon + 1]
    assert [bool(topic.broken(A, at=each)[0]) for each in times] == [False, True, True, False]


def test_stray_dates_expire_no_other_records_keys():
    topic = Simulation(HOURLY, now=T0 + 30 * DAY)
    topic.send((T0, A), (T0 + DAY, {"id": "x"}), (T0 + DAY, {"id": "y"}))
    assert topic.broken(A, at=T0 + MINUTE) == [REPEAT]


def test_a_null_never_repeats_even_as_part_of_a_key():
    rule = {"metric": "duplicateValues", "mustBe": 0, "arguments": {"properties": ["a", "b"]}}
    topic = Simulation(document(prop("id", unique=True), prop("a"), prop("b"), quality=[rule]))
    assert topic.broken({"a": "x"}, {"a": "x"}, None, None) == [[]] * 4
    assert remembered(topic) == 0


def test_a_corrected_resend_passes():
    assert Simulation(UNIQUE).broken(A | {"n": -1}, A, A) == [["n.minimum"], [], REPEAT]


def test_a_record_rejected_for_one_key_leaves_its_other_key_free():
    topic = Simulation(document(prop("id", unique=True), prop("code", unique=True)))
    assert topic.broken(A | {"code": "1"}, A | {"code": "2"}, B | {"code": "2"}) == [[], REPEAT, []]


def test_a_key_expires_at_its_horizon_which_a_repeat_does_not_extend():
    topic = Simulation(HOURLY, now=T0 + 30 * DAY)  # The clock is far ahead, and expires nothing.
    times = [T0, T0 + HOUR, T0 + HOUR + 1, T0 + 2 * HOUR]
    assert [topic.broken(A, at=each)[0] for each in times] == [[], REPEAT, [], REPEAT]


def test_a_renewed_key_outlives_the_chunk_that_first_held_it():
    topic = Simulation(HOURLY, now=T0 + DAY)
    topic.send(A, at=T0)
    topic.send(A, at=T0 + 2 * HOUR)
    assert remembered(topic) == 2
    topic.reach(T0 + 2 * HOUR)
    assert remembered(topic) == 1
    assert topic.broken(A, at=T0 + 2 * HOUR) == [REPEAT]


@pytest.mark.parametrize("timestamp", [-1, 0, T0 - DAY, T0 + 365 * DAY])
def test_a_wrong_date_neither_hides_a_repeat_nor_keeps_a_key_for_ever(timestamp):
    topic = Simulation(HOURLY)
    topic.idle(T0)
    assert topic.broken((T0, A), A, B, (T0, B), at=timestamp) == [[], REPEAT, [], REPEAT]
    topic.idle(T0 + HOUR + 1)
    assert remembered(topic) == 0


def test_a_record_read_again_is_no_duplicate_of_itself_or_of_a_later_one():
    topic = Simulation(HOURLY)
    assert topic.broken(A, B, A) == topic.broken(A, B, A, offset=0) == [[], [], REPEAT]
    topic.idle(T0 + 2 * HOUR)
    topic.send(B)
    assert topic.broken(A, B, at=T0, offset=0) == [[], []]


@pytest.mark.parametrize(
    ("compacted", "settings", "rejected"),
    [(True, {}, False), (False, {}, True), (False, {"changelog": True}, False), (True, {"changelog": False}, True)],
)
def test_on_a_changelog_a_repeated_primary_key_is_an_update(compacted, settings, rejected):
    topic = Simulation(document(prop("id", primaryKey=True, unique=True), settings=settings), compacted=compacted)
    assert bool(topic.send(A, A)[1]) == rejected


def test_memory_stays_flat_over_ten_horizons():
    topic, sizes = Simulation(HOURLY, now=T0 + DAY), []
    for step in range(60):
        topic.send(*({"id": f"{step}/{each}"} for each in range(10)), at=T0 + step * 10 * MINUTE)
        topic.reach(T0 + step * 10 * MINUTE)
        sizes.append(remembered(topic))
    assert set(sizes[6:]) == {70}


def test_partitions_read_again_give_what_they_gave():
    topic = Simulation(UNIQUE, partitions=2, now=T0 + DAY)
    for offset in (None, 0):
        assert topic.broken((T0, A), offset=offset) == [[]]
        assert topic.broken((T0 + 1, A), (T0 + 2, B), partition=1, offset=offset) == [REPEAT, []]

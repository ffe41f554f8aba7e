"""What each kind of window rule measures."""

import math
from decimal import Decimal

import pytest

from gatekeeper.contract.model.literals import epoch_ms
from tests.engine.windows.examples import FREQUENCY, ROW, ROWS, at, contract, dated, freshness, query, values
from tests.support.contracts import prop
from tests.support.simulation import DAY, HOUR, MINUTE, T0, Simulation

NUMBER = {"logicalTypeOptions": {"maximum": 100}}


def first_window(document, *records, start=T0):
    """Each record is a commit of its own, so its tally goes through the stored form."""
    topic = Simulation(document, now=start)
    topic.idle(start)
    for record in records:
        topic.send(record)
    topic.idle(start + 90_000)
    return [(each.value, each.passed) for each in topic.verdicts]


def test_a_sum_that_overflows_only_across_partitions_fails_its_window():
    fields, total = [prop("x", "number")], query("SUM(x) FROM {object}", mustBeGreaterThan=0)
    topic = Simulation(contract(total, fields=fields), partitions=2)
    for partition in (0, 1):
        topic.send({"x": 1.5e308}, partition=partition)
    topic.idle(at(90))
    assert topic.results("sql") == [(0, None, False)]


def test_in_a_backlog_a_freshness_value_that_was_far_ahead_hides_no_later_staleness():
    topic = Simulation(freshness(), now=T0 + 2 * HOUR)
    topic.send((T0, {"at": T0 + HOUR}))
    topic.idle(topic.now)
    assert [each.value for each in topic.verdicts[:3]] == [30, 90, 150]


def test_garbage_and_tombstones_keep_no_promise():
    assert first_window(contract(ROWS), b"junk", {"n": -1}, None) == [(0, False)]
    topic = Simulation(contract(sla=[FREQUENCY]), now=T0 + HOUR)
    topic.send(*dated(0), *dated(110, record={"n": -1}), *dated(150, 150, record=b"junk"))
    topic.reach(at(150))
    assert topic.results("beat") == [(0, 60, True), (60, 120, False)]


@pytest.mark.parametrize(
    ("limit", "records", "expected"),
    [
        ({"mustBeLessThan": 2}, 1, (2, False)),
        ({"mustBeLessThan": 3}, 1, (2, True)),
        ({"mustBeLessThan": 50, "unit": "percent"}, 1, (50, False)),
        ({"mustBeLessOrEqualTo": 50, "unit": "percent"}, 1, (50, True)),
        ({"mustBeLessThan": 50, "unit": "percent"}, 0, (0, True)),
    ],
)
def test_a_tolerance_counts_every_decoded_record_even_a_rejected_one(limit, records, expected):
    fields = [prop("n", "integer", **NUMBER), prop("note", quality=[{"metric": "nullValues", **limit}])]
    sent = [{"n": 1}, {"n": 999}, {"n": 1, "note": "x"}, {"n": 999, "note": "x"}, b"junk", b"\0\0\0\0\1\2", None]
    assert first_window(contract(fields=fields), *sent * records) == [expected]


def test_a_tolerance_of_duplicates_counts_repeats_and_rejects_none():
    rule = {"metric": "duplicateValues", "mustBeLessThan": 2}
    document = contract(ROWS, fields=[prop("n", "integer", quality=[rule])])
    assert sorted(first_window(document, ROW, ROW, ROW, {"n": 2}, {}, {})) == [(2, False), (6, True)]


@pytest.mark.parametrize("physical", ["int", "double", "decimal(9,2)"])
@pytest.mark.parametrize(
    ("select", "value"),
    [
        ("SUM(n) FROM {object}", 9),
        ("MIN(n) FROM {object}", -2),
        ("MAX(n) FROM {object}", 7),
        ("AVG(n) FROM {object}", 3),
        ("AVG(n) FROM {object} WHERE n > 0", 5.5),
    ],
)
def test_an_aggregate_covers_the_valid_records_that_have_a_value(physical, select, value):
    document = contract(query(select, mustBe=value), fields=[prop("n", "number", physicalType=physical, **NUMBER)])
    number = Decimal if "decimal" in physical else int
    assert first_window(document, {}, *({"n": number(each)} for each in (4, -2, 999, 7))) == [(value, True)]


@pytest.mark.parametrize(("function", "expected"), [("SUM", [(0, True)]), ("MIN", []), ("MAX", []), ("AVG", [])])
def test_with_no_value_only_a_sum_is_judged(function, expected):
    assert first_window(contract(query(f"{function}(n) FROM {{object}}", mustBe=0)), {}) == expected


@pytest.mark.parametrize(
    ("function", "field", "numbers", "expected"),
    [
        ("SUM", {"physicalType": "bigint"}, [2**63 - 1] * 3, (3 * (2**63 - 1), False)),
        ("SUM", {"physicalType": "decimal(38,2)"}, [Decimal("0.1"), Decimal("0.2")], (0.3, True)),
        ("MAX", {}, [0.3], (0.3, True)),
        ("SUM", {}, [math.inf, 1.0], (None, False)),
        *((function, {}, [0.1, math.nan, 0.2], (None, False)) for function in ("SUM", "MIN", "MAX", "AVG")),
        ("MAX", {"classification": "restricted"}, [0.2], (None, True)),
    ],
)
def test_an_aggregate_is_exact_fails_when_not_finite_and_reveals_no_hidden_value(function, field, numbers, expected):
    rule = query(f"{function}(n) FROM {{object}}", mustBeLessOrEqualTo=0.3)
    document = contract(rule, fields=[prop("n", "number", **field)])
    assert first_window(document, *({"n": each} for each in numbers)) == [expected]


def test_freshness_runs_from_the_start_of_the_view_and_then_from_the_newest_value():
    topic = Simulation(freshness(), now=at(10))
    topic.idle(at(10))
    topic.idle(at(150))
    topic.send({"at": at(140)}, {"at": at(20)}, {})
    topic.idle(at(330))
    assert [each[1:] for each in topic.results("fresh")] == [
        (50, True),
        (110, False),
        (40, True),
        (100, True),
        (160, False),
    ]


def test_a_value_in_the_future_is_counted_and_makes_nothing_fresh():
    topic = Simulation(freshness())
    topic.send({"at": at(-500)}, {"at": T0 + DAY})
    topic.idle(at(90))
    assert (values(topic, "fresh"), topic.future) == ({0: 560}, 1)


def test_a_late_record_advances_freshness_and_changes_no_closed_verdict():
    topic = Simulation(freshness())
    topic.idle(T0)
    topic.idle(at(100))
    topic.send((at(50), {"at": at(50)}))
    topic.idle(at(150))
    assert (values(topic, "fresh"), topic.late) == ({0: 60, 60: 70}, 1)


def test_frequency_is_judged_every_minute_and_allows_a_tenth_more():
    topic = Simulation(contract(window="1d", sla=[FREQUENCY | {"value": 10, "unit": "min"}]))
    topic.send(ROW)
    topic.idle(T0 + 13 * MINUTE)
    assert topic.results("beat")[-2:] == [(600, 660, True), (660, 720, False)]


def local(zone):
    return {"logicalTypeOptions": {"timezone": False, "defaultTimezone": zone}}


def date(zone):
    return {"logical_type": "date", "logicalTypeOptions": {"defaultTimezone": zone}}


@pytest.mark.parametrize(
    ("field", "value", "age"),
    [
        ({"physicalType": "timestamp-micros"}, at(-1) * 1000, 61),
        ({"physicalType": "timestamp-nanos"}, at(-1) * 10**6, 61),
        ({"physicalType": "timestamp_ntz"}, at(-1), 61),
        (local("Asia/Tokyo"), T0 + 9 * HOUR, 60),
        (local("America/New_York"), T0 - 6 * HOUR, 3660),
        (local("Asia/Tokyo"), epoch_ms("9999-12-31T23:59:59Z"), 60),
        ({"logical_type": "date"}, T0 // DAY, 0),
        ({"logical_type": "date"}, T0 // DAY - 2, 86_460),
        ({"logical_type": "date"}, T0 // DAY + 2, 60),
        (date("Asia/Tokyo"), T0 // DAY - 1, 9 * 3600 + 60),
        (date("Asia/Tokyo"), epoch_ms("9999-12-31T00:00:00Z") // DAY, 60),
    ],
)
def test_a_date_is_fresh_until_its_day_ends_and_a_local_time_is_in_its_zone(field, value, age):
    assert first_window(freshness(**field), {"at": value}) == [(age, age <= 100)]


def test_a_local_time_that_the_clocks_skipped_stays_in_its_zone():
    skipped, meant = epoch_ms("2030-03-10T02:30:00Z"), epoch_ms("2030-03-10T07:30:00Z")
    assert first_window(freshness(**local("America/New_York")), {"at": skipped}, start=meant) == [(60, True)]

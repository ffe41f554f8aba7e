"""Windows on a calendar: time zones, deadlines, schedules and active hours."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.contract.model.literals import epoch_ms as at
from gatekeeper.contract.model.rules import Window
from gatekeeper.engine.windows.calendars import active_ms, bounds
from gatekeeper.engine.windows.signature import signature
from tests.support.contracts import custom, document, model, prop
from tests.support.simulation import DAY, HOUR, MINUTE, Simulation

ID = prop("id", required=True, logicalTypeOptions={"minLength": 1})
ROWS = {"id": "rule", "metric": "rowCount", "mustBeGreaterThan": 0}
OFFICE = {"timezone": "Europe/Paris", "activeHours": "Mon-Fri 09:00-18:00"}


def counting(schedule=None, **settings):
    rule = ROWS | ({"scheduler": "cron", "schedule": schedule} if schedule else {})
    return document(ID, quality=[rule], settings=settings)


def promising(name, value, **settings):
    return document(ID, sla=[{"id": "rule", "property": name, "value": value}], settings=settings)


def window_of(contract):
    return next(rule.test for rule in model(contract).rules if isinstance(rule.test, Window))


def local(time_ms, zone="Europe/Paris"):
    return datetime.fromtimestamp(time_ms / 1000, ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M")


def verdicts(contract, times, until, invalid=()):
    """Each as its window in Paris, its value and whether it passed. They must be the same live and from a backlog."""
    records = sorted([*((at(each), "a") for each in times), *((at(each), "") for each in invalid)])
    live, backlog = Simulation(contract, now=records[0][0]), Simulation(contract, now=at(until))
    for time_ms, name in records:
        live.idle(time_ms)
        live.send({"id": name})
    backlog.send(*((time_ms, {"id": name}) for time_ms, name in records))
    for each in (live, backlog):
        each.idle(at(until))
    assert live.verdicts == backlog.verdicts
    return [(local(each.start_ms), local(each.end_ms), each.value, each.passed) for each in live.verdicts]


def test_a_day_runs_from_midnight_to_midnight_through_a_change_of_the_clocks():
    times = ["2030-03-30T00:00+01:00", "2030-03-30T23:59+01:00", "2030-03-31T00:00+01:00", "2030-04-01T00:00+02:00"]

    assert verdicts(counting(window="1d", timezone="Europe/Paris"), times, "2030-04-02T00:01+02:00") == [
        ("2030-03-30 00:00", "2030-03-31 00:00", 2, True),
        ("2030-03-31 00:00", "2030-04-01 00:00", 1, True),
        ("2030-04-01 00:00", "2030-04-02 00:00", 1, True),
    ]


@pytest.mark.parametrize(
    ("length", "start", "end"),
    [
        ("1w", "2030-10-21 00:00", "2030-10-28 00:00"),
        ("1mo", "2030-10-01 00:00", "2030-11-01 00:00"),
        ("P3M", "2030-10-01 00:00", "2031-01-01 00:00"),
        ("yearly", "2030-01-01 00:00", "2031-01-01 00:00"),
        ("12h", "2030-10-27 02:00", "2030-10-27 13:00"),
    ],
)
def test_weeks_months_and_years_follow_the_calendar_and_hours_do_not(length, start, end):
    window = window_of(counting(window=length, timezone="Europe/Paris"))

    assert [*map(local, bounds(window, at("2030-10-27T12:00+01:00")))] == [start, end]


@pytest.mark.parametrize(("length", "zone"), [("1h", "Asia/Tokyo"), ("1d", "utc")])
def test_a_time_zone_that_changes_nothing_keeps_the_stored_windows(length, zone):
    plain, zoned = counting(window=length), counting(window=length, timezone=zone)

    assert len({signature(window_of(each), model(plain).topics[0].record) for each in (plain, zoned)}) == 1


def test_a_deadline_gets_one_verdict_a_day_on_the_valid_records_since_midnight():
    contract = promising("timeOfAvailability", "08:00", timezone="Europe/Paris")
    times = ["2030-03-29T03:00+01:00", "2030-03-30T08:00+01:00", "2030-03-30T23:59+01:00", "2030-04-01T07:59+02:00"]

    assert verdicts(contract, times, "2030-04-02T08:00:29+02:00", invalid=["2030-03-31T07:00+02:00"]) == [
        ("2030-03-29 00:00", "2030-03-29 08:00", 1, True),
        ("2030-03-30 00:00", "2030-03-30 08:00", 0, False),
        ("2030-03-31 00:00", "2030-03-31 08:00", 0, False),
        ("2030-04-01 00:00", "2030-04-01 08:00", 1, True),
    ]


def test_a_deadlines_own_offset_replaces_the_time_zone():
    contract = promising("timeOfAvailability", "09:00-08:00", timezone="Asia/Tokyo")

    assert verdicts(contract, ["2030-01-01T12:00-08:00"], "2030-01-02T10:00-08:00") == [
        ("2030-01-02 09:00", "2030-01-02 18:00", 0, False)
    ]


def test_a_deadline_before_the_active_hours_holds_on_each_active_day():
    found = verdicts(promising("timeOfAvailability", "8am", **OFFICE), ["2030-01-04T01:00Z"], "2030-01-07T12:00Z")

    assert [(start, passed) for start, _, _, passed in found] == [
        ("2030-01-04 00:00", True),
        ("2030-01-07 00:00", False),
    ]


def test_a_schedule_judges_the_stretch_since_its_time_before():
    times = ["2030-01-03T19:00Z", "2030-01-05T12:00Z", "2030-01-06T12:00Z"]

    assert verdicts(
        counting("0 20 * * MON-FRI", timezone="Europe/Paris", window="1min"), times, "2030-01-08T21:00Z"
    ) == [
        ("2030-01-03 20:00", "2030-01-04 20:00", 1, True),
        ("2030-01-04 20:00", "2030-01-07 20:00", 2, True),
        ("2030-01-07 20:00", "2030-01-08 20:00", 0, False),
    ]


def test_a_record_rule_with_a_schedule_still_blocks_each_record():
    rule = {"id": "rule", "metric": "nullValues", "mustBe": 0, "scheduler": "cron", "schedule": "0 20 * * *"}

    assert Simulation(document(prop("id", quality=[rule]))).broken({"id": None}) == [["rule"]]


def test_windows_with_no_active_time_get_no_verdict():
    found = verdicts(counting(window="1h", **OFFICE), ["2030-01-04T17:00+01:00"], "2030-01-07T10:30+01:00")

    assert found == [
        ("2030-01-04 17:00", "2030-01-04 18:00", 1, True),
        ("2030-01-07 09:00", "2030-01-07 10:00", 0, False),
    ]


def test_freshness_does_not_count_the_weekend():
    found = verdicts(
        promising("freshness", "10 min", **OFFICE), ["2030-01-04T17:55+01:00"], "2030-01-07T09:06:30+01:00"
    )

    assert [(end, value, passed) for _, end, value, passed in found[4:]] == [
        ("2030-01-04 18:00", 300, True),
        *((f"2030-01-07 09:0{minute}", 300 + 60 * minute, minute <= 5) for minute in range(1, 7)),
    ]


def test_the_nearest_setting_wins():
    contract = counting(window="1d", **OFFICE)
    contract["schema"][0]["customProperties"] = custom(timezone="Asia/Tokyo")
    contract["schema"][0]["quality"][0]["customProperties"] = custom(activeHours="always")
    calendar = window_of(contract).calendar

    assert (calendar.zone, calendar.hours.shown) == ("Asia/Tokyo", "always")


def test_a_service_level_takes_the_calendar_of_its_field():
    field = prop("at", "timestamp", customProperties=custom(**OFFICE))
    contract = document(
        field, sla=[{"property": "latency", "value": "1h", "element": "at"}], settings={"timezone": "UTC"}
    )
    calendar = window_of(contract).calendar

    assert (calendar.zone, calendar.hours.shown) == (OFFICE["timezone"], OFFICE["activeHours"])


# Each changes its clocks in another way: at 02:00, at midnight, by half an hour, and by a whole day.
CHANGES = [
    ("Europe/Paris", "2030-03-31T01:00Z"),
    ("Europe/Paris", "2030-10-27T01:00Z"),
    ("America/Havana", "2024-03-10T05:00Z"),
    ("America/Havana", "2024-11-03T05:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),
    ("Australia/Lord_Howe", "2030-04-06T15:00Z"),
    ("America/Nuuk", "2030-03-31T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]
KINDS = [
    lambda zone: counting(window="1d", timezone=zone),
    lambda zone: counting(window="36h", timezone=zone),
    *(
        lambda zone, cron=cron: counting(cron, timezone=zone)
        for cron in ("30 2 * * *", "*/20 * * * *", "15,45 0-3 * * *", "0 */2 * * *", "0 * * * *")
    ),
    *(
        lambda zone, time=time: promising("timeOfAvailability", time, timezone=zone)
        for time in ("00:30", "02:30", "23:30", "24:00")
    ),
]


@pytest.mark.parametrize("kind", range(len(KINDS)))
@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_windows_leave_no_time_out_and_never_overlap(zone, change, kind):
    window = window_of(KINDS[kind](zone))
    times = [at(change) + step * 10 * MINUTE + shift for step in range(-30, 160) for shift in (-1, 0)]
    found = {time: bounds(window, time) for time in times}

    assert all(start <= time < end for time, (start, end) in found.items())
    assert all(first[1] == second[0] for first, second in pairwise(sorted(set(found.values()))))


@settings(max_examples=40)
@given(st.sampled_from(CHANGES[:4]), st.integers(-400, 400), st.integers(0, 1500))
def test_active_time_equals_a_count_of_the_quarter_hours(change, start, length):
    zone, quarter = change[0], 15 * MINUTE
    calendar = window_of(counting(timezone=zone, activeHours="Mon-Wed 09:15-18:00, Sat-Sun 22:00-06:00")).calendar
    first = at(change[1]) + start * quarter
    moments = [datetime.fromtimestamp((first + each * quarter) / 1000, ZoneInfo(zone)) for each in range(length)]
    days = [(each.weekday(), each.hour + each.minute / 60) for each in moments]
    active = [(d < 3 and 9.25 <= h < 18) or (d >= 5 and h >= 22) or (d in (6, 0) and h < 6) for d, h in days]

    assert active_ms(calendar, first, first + length * quarter) == sum(active) * quarter


def test_the_error_rate_is_the_share_of_all_records_that_is_rejected():
    simulation = Simulation(promising("errorRate", "25%", window="1h"))
    simulation.send({"id": "a"}, {"id": "a"}, None, {"id": ""})
    simulation.idle(simulation.now + HOUR)
    simulation.send({"id": "a"}, b"garbage")
    simulation.idle(simulation.now + 2 * HOUR + MINUTE)

    assert simulation.results("rule") == [(0, 25, True), (3600, 50, False), (7200, 0, True)]


def test_throughput_is_in_the_contracts_unit_and_counts_valid_records_in_active_time():
    simulation = Simulation(promising("throughput", "2 per minute", timezone="UTC", activeHours="00:00-01:30"))
    for valid in (120, 57):
        simulation.send(*[{"id": "a"}] * valid, {"id": ""})
        simulation.idle(simulation.now + HOUR)
    simulation.idle(simulation.now + 2 * HOUR)

    assert simulation.results("rule") == [(0, 2, True), (3600, 1.9, False)]


def test_a_day_of_25_hours_needs_no_more_records():
    contract = promising("throughput", "2/day", timezone="Europe/Paris")

    assert window_of(contract).length_ms == DAY
    assert verdicts(contract, ["2030-10-27T00:00+02:00", "2030-10-27T23:59+01:00"], "2030-10-28T00:01+01:00") == [
        ("2030-10-27 00:00", "2030-10-28 00:00", 2, True)
    ]


@pytest.mark.parametrize(
    ("settings", "days"), [({"window": "1mo"}, 28), ({"window": "1w", "activeHours": "Mon-Fri"}, 5)]
)
def test_throughput_per_day_goes_by_the_windows_real_days(settings, days):
    first = "2030-02-01" if days == 28 else "2030-02-04"
    times = [f"2030-02-{int(first[-2:]) + day:02}T00:00+01:00" for day in range(days)]
    found = verdicts(
        promising("throughput", "1 per day", timezone="Europe/Paris", **settings), times, "2030-03-01T12:00Z"
    )

    assert found[0][::2] == (f"{first} 00:00", 1)


def test_an_hourly_schedule_is_due_in_both_repeated_hours_and_a_daily_one_only_in_the_first():
    hourly, daily = (window_of(counting(cron, timezone="Europe/Paris")) for cron in ("30 * * * *", "30 2 * * *"))
    between = at("2030-10-27T01:00Z")

    assert bounds(hourly, between) == (between - 30 * MINUTE, between + 30 * MINUTE)
    assert bounds(daily, between) == (between - 30 * MINUTE, between + DAY + 30 * MINUTE)

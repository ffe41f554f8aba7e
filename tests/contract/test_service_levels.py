"""Service levels, calendars and references as people write them, and what `coverage` says of each."""

import pytest

from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.contract.values.calendars import active_hours
from gatekeeper.governance.coverage import Enforcement, promises, reference_caveats
from tests.governance.test_changes import WEAKENED, codes
from tests.support.contracts import custom, document, linted, model, prop

ID = prop("id")
PARIS = {"timezone": "Europe/Paris"}


def level(name, value, unit=None, **settings):
    return document(ID, sla=[{"property": name, "value": value} | ({"unit": unit} if unit else {})], settings=settings)


def said(contract):
    return [(each.rule.id, each.enforcement, each.detail) for each in promises(model(contract))]


def found(contract):
    return [(each.code.name, each.message) for each in linted(contract).findings]


@pytest.mark.parametrize(
    ("name", "spellings", "detail"),
    [
        (
            "errorRate",
            [("0.5%",), (0.5, "percent"), ("<= 0.5 %",), (0.005, "ratio"), ("0.5%", "Percent"), (0.5, "%")],
            "percent of records that are rejected <= 0.5, every 1h",
        ),
        ("er", [(2,)], "percent of records that are rejected <= 2, every 1h"),
        (
            "throughput",
            [
                ("1000/s",),
                (1000, "s"),
                (1000, "records/sec"),
                ("1,000 msgs per second",),
                (1000, "rps"),
                ("1000 records", "s"),
                ("1k", "per second"),
                (">= 1k / s",),
            ],
            "valid records per 1s >= 1000, every 1h",
        ),
        ("th", [(5, "per 10 min"), (5, "events_per_10min")], "valid records per 10min >= 5, every 1h"),
        (
            "timeOfAvailability",
            [("08:00",), ("8:00",), ("8 AM",), ("08:00:00",), ("08.00",)],
            "valid records > 0, each day from midnight to 08:00, in Europe/Paris (gatekeeper.timezone)",
        ),
        (
            "time_of_availability",
            [("09:00-08:00",), ("09:00 UTC-8",), ("09:00:00-0800",)],
            "valid records > 0, each day from midnight to 09:00 UTC-08:00",
        ),
        ("retention", [(3, "d"), ("P3D",), ("72 hours",)], "the topic's settings must keep records for 3d"),
        ("re", [("Forever",), (-1,)], "the topic's settings must keep records for ever"),
        (
            "endOfLife",
            [("2042-05-12",), ("2042/05/12",), ("May 12, 2042",), ("12-may-2042",), ("2042-05-11T16:00:00-08:00",)],
            "2042-05-12T00:00:00.000Z; an alert warns of it from 30 days before",
        ),
    ],
)
def test_each_spelling_of_a_service_level_means_the_same(name, spellings, detail):
    for spelling in spellings:
        contract = level(name, *spelling, **PARIS)
        assert ([(rule, words) for rule, _, words in said(contract)], found(contract)) == (
            [(f"sla.{name}", detail)],
            [],
        )


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        (("errorRate", 0.01), "may be a ratio or a percentage"),
        (("errorRate", "120%"), "not between 0 and 100%"),
        (("errorRate", "low"), "not a share"),
        (("throughput", 100), "in a unit of time"),
        (("throughput", 9, "MB/s"), "in a unit of time"),
        (("throughput", "<= 9/s"), "not a least number"),
        (("timeOfAvailability", "09:00-17:00"), "no offset is that large"),
        (("timeOfAvailability", "00:00"), "write 24:00"),
        (("timeOfAvailability", "25:00"), "not a time of day"),
        (("timeOfAvailability", "08:00 CET"), "not a time of day"),
        (("retention", 3), "has no unit"),
        (("timeOfAvailability", "9am", "CET"), "not a time of day"),
        (("retension", "3d"), "retention"),
        (("retention", "${UNSET}"), "is not set"),
        (("endOfSupport", "05/12/2032"), "the day or the month first"),
        (("endOfSupport", "soon"), "not a time such as"),
    ],
)
def test_a_value_that_cannot_be_read_is_only_written_with_its_cause_and_is_no_error(stated, cause):
    ((_, enforcement, reason),), ((code, message),) = said(level(*stated)), found(level(*stated))

    assert (enforcement, code) == (Enforcement.WRITTEN, "NOT_ENFORCED")
    assert cause in reason
    assert cause in message


@pytest.mark.parametrize(
    ("name", "cause"), [("availability", "could reach it"), ("tr", "how people"), ("mood", "no service")]
)
def test_what_no_topic_can_show_stays_only_written_with_its_reason(name, cause):
    ((_, enforcement, reason),) = said(level(name, "99%"))

    assert (enforcement, cause in reason, found(level(name, "99%"))) == (Enforcement.WRITTEN, True, [])


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "Mon-Fri 09:00-18:00",
            "monday to Friday 9:00 \u2013 18:00",
            "weekdays 9am-6pm",
            "Mon,Tue, Wed-Fri 09:00-12:00 12:00-18:00",
        ],
        ["Sat-Mon", "Mon; weekends 00:00-24:00", "SAT SUN MON"],
        ["Sun 22:00-06:00", "Mon 00:00-06:00, Sun 22:00-00:00"],
        ["always", "24/7", "00:00-24:00", "daily"],
    ],
)
def test_each_spelling_of_active_hours_means_the_same(spellings):
    assert len({active_hours(each) for each in spellings}) == 1


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("timezone", "Paris", "not a time zone"),
        ("timezone", "localtime", "not a time zone"),
        ("activeHours", "Mon-Fri 9:00-5:00", "afternoon or the next morning"),
        ("activeHours", "Mon-Fri 9-18", "such as Mon-Fri 09:00-18:00"),
        ("activeHours", "Mon-Fri 09:00-18:00 CET", "goes in gatekeeper.timezone"),
        ("activeHours", "09:00-18:00 Mon-Fri", "days before their hours"),
        ("activeHours", "09:00-09:00", "no time or all day"),
        ("activeHours", "T 09:00-18:00", "not a day of the week"),
        ("activeHours", "Mon 09:00-18:61", "not a time of day"),
        ("referenceGrace", "soon", "not a duration"),
        ("referenceGrace", "2h", "longer than an hour"),
    ],
)
def test_a_wrong_setting_is_an_error_that_names_the_cause(setting, value, cause):
    ((code, message),) = found(document(ID, settings={setting: value}))

    assert (code, cause in message) == ("INVALID_VALUE", True)


def test_a_time_of_day_with_no_zone_is_warned_of():
    assert [code for code, _ in found(level("timeOfAvailability", "08:00"))] == ["ASSUMED_TIMEZONE"]
    assert found(level("timeOfAvailability", "08:00Z")) == []


@pytest.mark.parametrize(
    ("scheduler", "schedule", "when", "written", "warnings"),
    [
        ("cron", "0 20 * * *", "at 0 20 * * *, since the time before", [], 0),
        (None, "@daily", "at 0 0 * * *, since the time before", [], 0),
        ("airflow", "0 20 * * *", "every 1h", ["schedule", "scheduler"], 0),
        ("Cron", "0 0 20 * * ?", "every 1h", ["schedule", "scheduler"], 1),
        ("cron", "0 0 30 2 *", "every 1h", ["schedule", "scheduler"], 1),
    ],
)
def test_a_schedule_is_followed_or_listed_as_only_written(scheduler, schedule, when, written, warnings):
    rule = {"metric": "rowCount", "mustBe": 1, "scheduler": scheduler, "schedule": schedule}
    contract = document(ID, quality=[rule], settings={"window": "1h", **PARIS})
    (_, _, detail), *rest = said(contract)

    assert when in detail
    assert [(name, enforcement) for name, enforcement, _ in rest] == [
        (f"rowCount.{it}", "only written") for it in written
    ]
    assert len(found(contract)) == warnings


def test_coverage_shows_active_hours_and_the_time_zone():
    ((_, _, detail),) = said(level("frequency", "1h", activeHours="Mon-Fri 9:00-18:00", **PARIS))

    assert detail.endswith("only in Mon-Fri 9:00-18:00 (gatekeeper.activeHours), in Europe/Paris (gatekeeper.timezone)")


def test_a_service_level_with_fewer_hours_or_another_zone_needs_a_major():
    def weakens(name, value, before, after):
        return WEAKENED in codes(level(name, value, **before), level(name, value, **after))

    weekdays = {"activeHours": "Mon-Fri", **PARIS}
    assert weakens("latency", "1h", PARIS, weekdays)
    assert not weakens("latency", "1h", weekdays, PARIS)
    assert weakens("timeOfAvailability", "08:00", PARIS, {"timezone": "America/Lima"})
    assert not weakens("timeOfAvailability", "08:00Z", PARIS, {"timezone": "America/Lima"})
    assert not weakens("retention", "1d", PARIS, weekdays)


@pytest.mark.parametrize(
    ("name", "weaker", "stronger", "equal"),
    [
        ("throughput", (100, "d"), (100, "h"), ("2400 per day",)),
        ("endOfLife", ("2031-06-29",), ("30.06.2031",), ("2031-06-30",)),
        ("errorRate", ("1%",), (0.001, "ratio"), ("0.1 %",)),
        ("timeOfAvailability", ("09:30+01:00",), ("08:00",), ("8am UTC",)),
    ],
)
def test_service_levels_are_compared_by_what_is_enforced(name, weaker, stronger, equal):
    weak, strong, same = (level(name, *each) for each in (weaker, stronger, equal))

    assert WEAKENED in codes(strong, weak)
    assert {*codes(weak, strong), *codes(strong, same)} <= {
        "THRESHOLD_MOVED",
        "SCHEDULE_CHANGED",
        "DOCUMENTATION_CHANGED",
    }


def test_to_follow_lints_advice_weakens_nothing_and_a_schedule_may():
    assert WEAKENED not in codes(level("errorRate", 0.5), level("errorRate", 0.5, "percent"))
    assert WEAKENED not in codes(level("timeOfAvailability", "08:00"), level("timeOfAvailability", "08:00", **PARIS))
    yearly = level("latency", "1h")
    yearly["slaProperties"][0]["schedule"] = "@yearly"
    assert WEAKENED in codes(level("latency", "1h"), yearly)


def test_contracts_that_loaded_while_these_were_only_written_still_do():
    sla = [
        {"id": "rows", "property": "retention", "value": "3y"},
        {"property": "endOfLife", "value": "9999-12-31T23:59:59-08:00"},
        {"property": "Fre-quency", "value": 3, "unit": "shifts"},
    ]
    contract = document(ID, quality=[{"id": "rows", "metric": "rowCount", "mustBe": 1}], sla=sla)

    assert [(name, enforcement) for name, enforcement, _ in said(contract)] == [
        ("rows", "judged per window"),
        ("sla.rows", "watched"),
        ("sla.endOfLife", "watched"),
        ("sla.Fre-quency", "only written"),
    ]


def test_an_element_chooses_the_topic_and_one_that_names_none_is_only_written():
    def enforced_on(element):
        objects = [{"name": name, "properties": [ID]} for name in "ab"]
        contract = model(document(schema=objects, sla=[{"property": "er", "value": "1%", "element": element}]))
        return [each.topic for each in promises(contract) if each.enforcement is Enforcement.JUDGED]

    assert [enforced_on(each) for each in ("", "b", "a.id", "nope.id")] == [["a", "b"], ["b"], ["a"], []]


def referring(to, logical_type="string", **more):
    return document(
        ID, prop("boss", logical_type, relationships=[{"to": to, **more}]), settings={"referenceGrace": "9s"}
    )


def test_coverage_says_what_a_reference_needs():
    contract = referring("Parcel.id")
    stored, whole = reference_caveats(model(contract))

    assert said(contract) == [
        (
            "boss.relationship",
            "blocked per record",
            "boss must be in parcels.id, after a grace of 9s (gatekeeper.referenceGrace)",
        )
    ]
    assert "only where `register` stored its target" in stored
    assert whole.startswith("parcels must be purely compacted, or have had no record deleted")


@pytest.mark.parametrize(
    ("contract", "cause"),
    [
        (referring("staff.id"), "name another by its id, as CONTRACT_ID#staff.id"),
        (referring("https://example.com/staff.yaml#staff.id"), "name another by its id"),
        (referring("Parcel.idd"), "has no field 'idd'"),
        (referring("parcels#Parcel.idd"), "parcels 1.0.0 has no Parcel.idd"),
        (referring("Parcel.id", "number"), "can't be a key"),
        (referring("Parcel.id", "date"), "boss is a date, and its target a string"),
    ],
)
def test_a_reference_that_no_topic_can_enforce_says_why(contract, cause):
    ((_, enforcement, reason),) = said(contract)

    assert (enforcement, cause in reason) == (Enforcement.WRITTEN, True)


def test_a_wrong_setting_on_a_relationship_stops_lint_but_not_a_registered_contract():
    result = linted(referring("Parcel.id", customProperties=custom(grce="1s")))

    assert [each.code.name for each in result.findings] == ["UNKNOWN_SETTING"]
    assert read_contract(result.source.text, {}, is_registered=True).contract

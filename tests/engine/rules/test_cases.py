"""The rule cases in tests/cases, each with the result that its first lines state."""

from decimal import Decimal

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.governance.coverage import promises
from tests.engine.rules.examples import UUID, lenient
from tests.support.contracts import linted, model
from tests.support.simulation import DAY, HOUR, MINUTE, SECOND, T0, Simulation
from tests.support.tools import CASES


def case(name):
    return (CASES / f"{name}.odcs.yaml").read_text()


def allowing_nulls(topic):
    return topic.add_schema(lenient(avro_schema(topic.rulebook.majors[0].topic))[1])


def hourly(contract, *hours):
    """Sends each hour's records, and lets every window close."""
    topic = Simulation(contract, now=T0 + DAY)
    for hour, records in enumerate(hours):
        assert topic.broken(*records, at=T0 + hour * HOUR) == [[]] * len(records)
    topic.idle(T0 + DAY)
    return topic


def scan(at):
    return {"parcel_id": "p", "scanned_at": at}


def test_array_options():
    seals = (["a"], ["a", "b", "c"], [], list("abcd"), ["a", "a"])
    broken = Simulation(case("array-options")).broken(*({"parcel_id": "p", "seals": each} for each in seals))
    assert broken == [[], [], ["seals.minItems"], ["seals.maxItems"], ["seals.uniqueItems"]]


def test_between_bounds():
    counts = ([{"parcel_id": "p"}] * count for count in range(5, 10))
    hours = list(counts)
    for operator, expected in (("mustBeBetween", True), ("mustNotBeBetween", False)):
        topic = hourly(case("between-bounds").replace("mustBeBetween", operator), *hours)
        assert [passed == expected for _, _, passed in topic.results("rowCount")[:5]] == [
            False,
            True,
            True,
            True,
            False,
        ]


def test_composite_primary_key():
    topic = Simulation(case("composite-primary-key"))
    keys = [("p1", 1), ("p1", 2), ("p2", 1), ("p1", 1), (None, 1), ("p3", None)]
    broken = topic.broken(*({"parcel_id": parcel, "leg": leg} for parcel, leg in keys), schema=allowing_nulls(topic))
    assert broken == [[], [], [], ["primaryKey"], ["parcel_id.required"], ["leg.required"]]


def test_decimal_precision():
    assert Simulation(case("decimal-precision")).broken(
        {"parcel_id": "p", "fee": Decimal("1234567890123456789.001")}
    ) == [[]]


def test_future_timestamp():
    topic = Simulation(case("future-timestamp"))
    topic.send(scan(T0))
    topic.send(scan(T0 + DAY), at=T0 + DAY)
    topic.now = T0 + SECOND
    topic.send(scan(topic.now), scan(topic.now))
    topic.idle(T0 + 2 * HOUR)

    assert (topic.late, topic.future) == (0, 1)
    assert topic.results("rowCount") == [(0, 4, True)]
    assert topic.results("scanned_at.freshness")[4:6] == [(240, 299, True), (300, 359, False)]


def test_idle_topic():
    topic = Simulation(case("idle-topic"), partitions=3)
    topic.send(scan(T0), partition=0)
    topic.send(scan(T0), partition=1)
    topic.idle(T0 + 2 * HOUR + MINUTE)

    assert topic.results("rowCount") == [(0, 2, True), (3600, 0, False)]
    assert topic.results("scanned_at.freshness")[4:6] == [(240, 300, True), (300, 360, False)]


def test_latency_and_freshness():
    topic = Simulation(case("latency-and-freshness"))
    topic.idle(T0)
    topic.idle(T0 + HOUR)

    first_breaches = [
        next(value for _, value, passed in topic.results(f"scanned_at.{kind}") if not passed)
        for kind in ("latency", "freshness")
    ]
    assert first_breaches == [60, 660]


def test_missing_values_null():
    records = ({"parcel_id": "p", "dock": value, "bay": value} for value in ("1", "?", None))
    both = ["bay.missingValues", "dock.missingValues"]
    assert Simulation(case("missing-values-null")).broken(*records) == [[], both, both]


def test_nested_fields():
    record = {"parcel_id": "p", "route": {"origin": {"gate": "g"}}, "stops": [{"minutes": 0}, {"minutes": -1}]}
    assert [each.field for each in Simulation(case("nested-fields")).send(record)[0]] == ["stops[1].minutes"]


def test_percent_threshold():
    def hour(total, nulls):
        return [{"parcel_id": "p", "courier": None if index < nulls else "c"} for index in range(total)]

    topic = hourly(case("percent-threshold"), hour(1000, 19), hour(1000, 20), hour(10, 1))
    assert [result[1:] for result in topic.results("courier.nullValues")[:4]] == [
        (1.9, True),
        (2, False),
        (10, False),
        (0, True),
    ]


def enforcement(name):
    return {each.rule.id: each.enforcement for each in promises(model(case(name)))}


def test_rule_without_metric():
    assert enforcement("rule-without-metric")["rule"] == "only written"
    assert "NOT_ENFORCED" in [each.code.name for each in linted(case("rule-without-metric")).findings]
    assert hourly(case("rule-without-metric"), [{"parcel_id": "p"}] * 11).verdicts == []


def test_unsupported_rule_reported():
    written = dict.fromkeys(("sql", "custom", "text"), "only written")
    assert enforcement("unsupported-rule-reported") == {
        "rowCount": "judged per window",
        **written,
        "parcel_id.required": "blocked per record",
    }


def test_shorthand():
    topic = Simulation(case("shorthand"))
    changes = [
        {"fare": 0},
        {"fare": 500},
        {"ride_id": None},
        {"ride_id": f"{UUID[:-1]}0"},
        {"state": "lost"},
        {"plate": "1-A"},
        {"fare": "500.01"},
        {"fare": "-0.01"},
    ]
    rides = [
        {"ride_id": f"{UUID[:-1]}{index}", "state": "done", "plate": "1234-ABC", "booked_at": T0, **change}
        for index, change in enumerate(changes)
    ]
    broken = topic.broken(
        *(ride | {"fare": Decimal(ride["fare"]) if "fare" in ride else None} for ride in rides),
        schema=allowing_nulls(topic),
    )
    topic.idle(T0 + HOUR + MINUTE)

    assert broken == [
        [],
        [],
        ["ride_id.required"],
        ["ride_id.primaryKey"],
        ["state.validValues"],
        ["plate.regex"],
        ["fare.between"],
        ["fare.between"],
    ]
    assert topic.results("rowCount") == [(0, 2, True)]
    assert topic.results("fare.nullValues") == [(0, 4, True)]
    assert topic.results("booked_at.freshness")[0] == (0, 60, True)

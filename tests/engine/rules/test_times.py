"""Well-formed times pass to the ends of their range, and bounds and SQL compare them rightly, in any format."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.values import times
from gatekeeper.engine.rules.zones import to_utc, to_wall_clock
from gatekeeper.formats.avro.walker import varint
from gatekeeper.governance.diff.contracts import diff
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop
from tests.support.simulation import DAY, HOUR, SECOND, T0, Simulation

MAX = 2**63 - 1
TYPES = {
    "date": {"logicalType": "date"},
    "time": {"logicalType": "time"},
    "timestamp": {"logicalType": "timestamp"},
    "micros": {"logicalType": "timestamp", "physicalType": "timestamp(6)"},
    "local": {"logicalType": "timestamp", "physicalType": "timestamp_ntz"},
}
EVERYDAY = {"minimum": "1900-01-01", "maximum": "2100-01-01"}
# The type, its text, the number that Avro holds for it, and the everyday bound that it breaks.
ENDS = [
    ("date", "infinity", 2**31 - 1, "maximum"),
    ("date", "-infinity", -(2**31), "minimum"),
    ("date", "0000-12-30", -719_164, "minimum"),  # The first day of the Julian year 1.
    ("date", "4714-11-24 BC", -2_440_588, "minimum"),  # Julian day 0.
    ("date", "10000-01-01", 2_932_897, "maximum"),
    ("timestamp", "Infinity", MAX, "maximum"),
    ("timestamp", "0001-01-01T00:00:00+01:00", -719_162 * DAY - HOUR, "minimum"),
    ("timestamp", "9999-12-31T23:59:59-01:00", 2_932_897 * DAY + HOUR - SECOND, "maximum"),
    ("timestamp", "+10000-01-01T00:00:00Z", 2_932_897 * DAY, "maximum"),
    ("timestamp", "2100-01-01T24:00:00Z", 47_483 * DAY, "maximum"),
    ("timestamp", "1899-12-31T23:59:60Z", -25_567 * DAY - 1, "minimum"),
    ("timestamp", "1900-01-01 00:00:00+00:09:21", -25_567 * DAY - 561 * SECOND, "minimum"),
    ("micros", "infinity", MAX, "maximum"),
    ("micros", "-infinity", -MAX - 1, "minimum"),
    ("local", "0000-12-30T00:00:00", -719_164 * DAY, "minimum"),
    ("time", "24:00:00", DAY, "maximum"),
    ("time", "23:59:60", DAY - 1, "maximum"),
]


def field(kind, name="v", **options):
    return {"name": name, "required": True, "logicalTypeOptions": options, **TYPES[kind]}


def on_json(contract, *documents, now=T0):
    topic = Simulation(contract | {"servers": JSON_SERVERS}, now=now)
    return topic.broken(*(json.dumps(each).encode() for each in documents))


@pytest.fixture
def in_files(cli, tmp_path):
    def broken(contract, text):
        (tmp_path / "c.yaml").write_text(json.dumps(contract))
        (tmp_path / "a.csv").write_text(f"v\n{text}\n")
        (tmp_path / "a.jsonl").write_text(json.dumps({"v": text}))
        reports = (json.loads(cli("check", "c.yaml", name, "--format", "json").out) for name in ("a.csv", "a.jsonl"))
        return [[each["rule"] for each in report["violations"]] for report in reports]

    return broken


@pytest.mark.parametrize(("kind", "text", "ticks", "bound"), ENDS)
def test_a_time_at_the_end_of_its_range_passes_unless_a_bound_forbids_it(in_files, kind, text, ticks, bound):
    bounds = {"minimum": "00:00:00", "maximum": "23:59:59"} if kind == "time" else EVERYDAY
    for contract, expected in ((document(field(kind)), []), (document(field(kind, **bounds)), [f"v.{bound}"])):
        assert Simulation(contract).broken(b"\0\0\0\0\1" + varint(ticks)) == [expected]
        assert on_json(contract, {"v": text}) == [expected]
        assert in_files(contract, text) == [expected, expected]


@pytest.mark.parametrize(("kind", "text", "ticks", "bound"), ENDS)
def test_its_text_is_the_same_value_as_its_number(kind, text, ticks, bound):
    assert times.ticks(linted(document(field(kind))).contract.topics[0].record.at(("v",)), text) == ticks


@pytest.mark.parametrize(("logical", "base", "ticks"), [("timestamp-micros", "long", MAX), ("time-millis", "int", DAY)])
def test_it_passes_in_a_field_that_the_contract_does_not_list(logical, base, ticks):
    topic = Simulation(document(prop("id", "integer")))
    fields = [{"name": "id", "type": "int"}, {"name": "until", "type": {"type": base, "logicalType": logical}}]
    schema = topic.add_schema({"type": "record", "name": "Own", "fields": fields})

    assert topic.broken({"id": 1, "until": ticks}, schema=schema) == [[]]


def test_a_violation_spells_out_any_time():
    topic = Simulation(document(field("timestamp", maximum="2100-01-01"), field("date", "d", minimum="1900-01-01")))

    found = topic.send({"v": MAX, "d": -719_164}, {"v": 2_932_897 * DAY, "d": 0})

    shown = [each.message.rpartition("found ")[2] for row in found for each in row]
    assert shown == ["infinity", "0000-12-30", "+10000-01-01T00:00:00.000Z"]


@pytest.mark.parametrize(
    ("kind", "options", "passing", "failing"),
    [
        ("timestamp", {"exclusiveMaximum": "infinity"}, ["9999-12-31T00:00:00Z"], ["infinity"]),
        ("date", {"minimum": "0000-12-30"}, ["0000-12-30"], ["0000-12-29", "-infinity"]),
        ("time", {"exclusiveMaximum": "24:00"}, ["23:59:59"], ["24:00:00"]),
        ("time", {"timezone": True}, ["17:00:00-07:00", "09:30:00Z"], ["09:30:00+24:00"]),
        ("time", {"timezone": False}, ["09:30:00"], ["09:30:00Z"]),
        ("time", {"maximum": "12:00:00"}, ["13:00:00+02:00"], ["11:00:00-02:00"]),
        ("time", {"minimum": "09:00:00+10:00"}, ["12:00:00+10:00", "02:00:00Z"], ["08:00:00+10:00", "22:00:00Z"]),
        (
            "time",
            {"minimum": "09:00:00-07:00", "maximum": "20:00:00-07:00"},
            ["09:00:00-07:00", "19:00:00-07:00", "03:00:00Z"],
            ["20:00:01-07:00", "08:00:00-07:00"],
        ),
        ("time", {"minimum": "18:00:00-07:00", "maximum": "02:00:00-07:00"}, ["23:00:00-07:00"], ["12:00:00-07:00"]),
        (
            "time",
            {"defaultTimezone": "Europe/Paris", "minimum": "09:00:00"},
            ["09:00:00", "09:00:00+01:00", "09:00:00+02:00", "08:00:00Z"],
            ["08:59:00+02:00", "07:59:00Z"],
        ),
        (
            "timestamp",
            {"defaultTimezone": "Europe/Paris", "maximum": "2150-07-01T10:00:00Z"},
            ["2150-07-01T12:00:00", "0000-01-01T00:00:00"],
            ["2150-07-01T12:00:01", "+12150-07-01T12:00:00"],
        ),
    ],
)
def test_bounds_and_offsets(in_files, kind, options, passing, failing):
    contract = document(field(kind, **options))
    for text in passing + failing:
        results = [*on_json(contract, {"v": text}), *in_files(contract, text)]

        assert [bool(each) for each in results] == [text in failing] * 3, text


TOKYO = {"defaultTimezone": "Asia/Tokyo"}
ROW = {
    "opened": "2030-01-01T08:00:00",  # An hour before the clock, and still 2029 in UTC.
    "seen": "2029-12-31T23:30:00Z",
    "paid": "2030-01-01T08:00:00",
    "day": "2030-01-01",
    "until": "infinity",
    "last": "infinity",
}


@pytest.mark.parametrize(
    ("predicate", "holds"),
    [
        ("opened > CURRENT_TIMESTAMP", False),
        ("opened > CURRENT_TIMESTAMP - INTERVAL '61 minutes'", True),
        ("opened > seen", False),
        ("seen - opened = INTERVAL '30 minutes'", True),
        ("COALESCE(opened, seen) < seen", True),
        ("opened = paid", True),
        ("opened = '2030-01-01 08:00:00'", True),
        ("opened = '2029-12-31T23:00:00Z'", True),
        ("paid = '2030-01-01 08:00:00'", True),
        ("CAST(opened AS DATE) = day", True),
        ("CAST(paid AS DATE) = day", True),
        ("CAST(seen AS DATE) = day", False),
        ("CAST(opened AS DATE) = CAST(seen AS DATE)", True),
        ("until = last", True),
        ("until = 'infinity'", True),
        ("last > seen", True),
    ],
)
def test_sql_reads_a_local_time_in_its_zone_and_knows_infinity(predicate, holds):
    contract = document(
        field("local", "opened", **TOKYO),
        field("timestamp", "seen"),
        field("timestamp", "paid", **TOKYO),
        field("date", "day"),
        field("micros", "until"),
        field("date", "last"),
        quality=[{"id": "r", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0}],
    )

    assert linted(contract).findings == []
    assert on_json(contract, ROW) == [["r"] * holds]


def test_today_is_the_date_in_the_fields_zone():
    rule = {"id": "r", "query": "SELECT COUNT(*) FROM {object} WHERE v > CURRENT_DATE", "mustBe": 0}
    contract = document(field("date", **TOKYO), quality=[rule])

    assert on_json(contract, {"v": "2030-01-01"}, {"v": "2030-01-02"}, now=T0 - HOUR) == [[], ["r"]]


@given(
    st.sampled_from([Type(Kind.DATE), Type(Kind.TIME, 6), Type(Kind.TIMESTAMP, 3), Type(Kind.TIMESTAMP, 9)]), st.data()
)
def test_any_value_reads_back_from_its_text(type_, data):
    ticks = data.draw(st.integers(*times.limits(type_)))

    assert times.ticks(Field((), type_), times.show(type_, ticks)) == ticks


@given(
    st.sampled_from(["Europe/Paris", "America/St_Johns", "Australia/Lord_Howe"]),
    st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), max_size=20),  # noqa: DTZ001
)
def test_columns_move_between_zones_as_python_moves_them(name, moments):
    changes = [datetime(2030, 3, 31, 2, 30), datetime(2030, 10, 27, 2, 30), datetime(2030, 10, 6, 2, 15)]  # noqa: DTZ001
    moments = [each.replace(microsecond=0) for each in moments] + changes

    def seconds(moment, zone):
        return (moment.replace(tzinfo=zone) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(seconds=1)

    frame = pl.DataFrame({"v": [None, *(seconds(each, UTC) for each in moments)]})
    walls = (each.replace(tzinfo=UTC).astimezone(ZoneInfo(name)) for each in moments)

    moved = frame.select(utc=to_utc(pl.col("v"), 0, name), wall=to_wall_clock(pl.col("v"), 0, name))

    assert moved["utc"].to_list() == [None, *(seconds(each, ZoneInfo(name)) for each in moments)]
    assert moved["wall"].to_list() == [None, *(seconds(each, UTC) for each in walls)]


@pytest.mark.parametrize(
    ("kind", "options", "passing", "beyond", "wrong"),
    [
        (
            "date",
            {"format": "dd/MM/yyyy", "maximum": "2030-03-01"},
            ["01/02/2030", "2030-02-01"],
            "02/05/2030",
            "01/13/2030",
        ),
        ("date", {"format": "yyyy-dd-MM", "maximum": "2030-03-01"}, ["2030-13-01"], "2030-01-04", "2030-01-13"),
        ("time", {"format": "h:mm a", "maximum": "12:00"}, ["12:00 PM", "12:30 am"], "1:05 PM", "13:05 PM"),
        (
            "timestamp",
            {"format": "%d/%b/%Y:%T %z", "maximum": "2030-01-01T00:00:00Z"},
            ["01/Jan/2030:01:00:00 +0100"],
            "01/Jan/2030:01:00:01 +0100",
            "30/Feb/2030:00:00:00 +0100",
        ),
    ],
)
def test_a_stated_format_is_read_on_a_json_topic_as_in_a_file(in_files, kind, options, passing, beyond, wrong):
    contract = document(field(kind, **options))

    assert linted(contract | {"servers": JSON_SERVERS}).findings == []
    for text, expected in (*((each, []) for each in passing), (beyond, ["v.maximum"]), (wrong, ["schema"])):
        assert [*on_json(contract, {"v": text}), *in_files(contract, text)] == [expected] * 3, text


@pytest.mark.parametrize(
    ("servers", "before", "after", "code"),
    [
        (JSON_SERVERS, {"format": "dd/MM/yyyy"}, {"format": "MM/dd/yyyy"}, "MEANING_CHANGED"),
        (JSON_SERVERS, {}, {"format": "yyyy-MM-dd"}, "DOCUMENTATION_CHANGED"),
        ([], {"format": "dd/MM/yyyy"}, {"format": "MM/dd/yyyy"}, "DOCUMENTATION_CHANGED"),
    ],
)
def test_a_format_is_part_of_the_meaning_where_it_is_read(servers, before, after, code):
    old, new = (model(document(field("date", **each), servers=servers)) for each in (before, after))

    assert [each.code.name for each in diff(old, new)] == [code]


def test_times_of_day_in_two_zones_are_compared_on_one_clock():
    rule = {"id": "r", "query": "SELECT COUNT(*) FROM {object} WHERE a > b", "mustBe": 0}
    contract = document(field("time", "a", **TOKYO), field("time", "b", timezone=True), quality=[rule])

    assert on_json(contract, *({"a": each, "b": "01:00:00Z"} for each in ("09:00:00", "10:00:01"))) == [[], ["r"]]


@pytest.mark.parametrize(
    ("layout", "text"), [("yyyy-MM-dd'T'HH:mm:ss'Z'", "2030-01-01T10:00:00Z"), ("d/M/yyyy H:mm'Z'", "1/2/2030 9:00Z")]
)
def test_a_local_timestamp_may_have_the_letter_that_its_format_states(in_files, layout, text):
    contract = document(field("local", format=layout))

    assert [*on_json(contract, {"v": text}), *in_files(contract, text)] == [[]] * 3

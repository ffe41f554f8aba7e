"""The same values get the same verdicts in every format, at the ends of their range too."""

import json

import duckdb
import polars as pl
import pytest

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.walker import varint
from tests.engine.rules.test_times import ENDS, EVERYDAY, TYPES, field
from tests.files import samples
from tests.files.test_parquet import retyped
from tests.support.contracts import document, model, prop

SYNC = b"0123456789abcdef"


def avro_of_bytes(schema, records):
    block = b"".join(records)
    return samples.avro(schema, [], sync_marker=SYNC) + varint(len(records)) + varint(len(block)) + block + SYNC


def parquet_of_ticks(kind, ticks):
    if kind == "time":
        return retyped(samples.parquet(pl.DataFrame({"v": ticks}, {"v": pl.Int32})), "v", "logical", converted=7)
    dtypes = {"date": pl.Date, "local": pl.Datetime("ms"), "micros": pl.Datetime("us", "UTC")}
    return samples.parquet(pl.DataFrame({"v": ticks}).cast(dtypes.get(kind, pl.Datetime("ms", "UTC"))))


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("kind", TYPES)
def test_times_at_the_ends_of_their_range(check, kind, bounded):
    _, texts, ticks, broken = zip(*(each for each in ENDS if each[0] == kind), strict=True)
    bounds = {"minimum": "00:00:00", "maximum": "23:59:59"} if kind == "time" else EVERYDAY
    contract = document(field(kind, **(bounds if bounded else {})))
    data = {
        "a_csv": "\n".join(["v", *texts]),
        "a_jsonl": samples.json_lines({"v": each} for each in texts),
        "a_avro": avro_of_bytes(avro_schema(model(contract).topics[0]), list(map(varint, ticks))),
        "a_parquet": parquet_of_ticks(kind, ticks),
    }

    results = {name: check(contract, **{name: content}) for name, content in data.items()}

    expected = [f"v.{each}" for each in broken] if bounded else []
    assert {name: [rule for _, rule, _ in each.found] for name, each in results.items()} == dict.fromkeys(
        data, expected
    )
    assert len({json.dumps([one["message"] for one in each.violations]) for each in results.values()}) == 1


def test_summer_time_holds_in_any_year(check):
    paris = {"defaultTimezone": "Europe/Paris", "maximum": "2150-07-01T10:00:00Z"}
    texts = ["2150-07-01 12:00:00", "2150-07-01 12:00:01"]
    frame = pl.DataFrame({"v": texts}).select(pl.all().str.to_datetime())

    for data in ({"a_parquet": samples.parquet(frame)}, {"a_csv": "\n".join(["v", *texts])}):
        assert check(document(field("timestamp", **paris)), **data).document["rejected"] == 1


def test_duckdbs_infinities_are_those_of_the_other_formats(check):
    contract = document(field("date", "d") | {"unique": True}, field("timestamp", "t") | {"unique": True})
    duckdb.connect().execute(
        "COPY (SELECT v::DATE d, v::TIMESTAMPTZ t FROM unnest(['infinity', '-infinity']) AS u(v)) TO 'b.parquet'"
    )

    result = check(contract, "b.parquet", a_csv="d,t\ninfinity,infinity\n-infinity,-infinity\n")

    assert [(row, rule) for row, rule, _ in result.found] == [(r, f"{name}.unique") for r in (1, 2) for name in "dt"]


def test_a_reference_between_a_date_and_a_timestamp_finds_far_values(check, put):
    contract = document(prop("day", "date", relationships=[{"to": "days.at"}]))
    contract["schema"].append({"name": "days", "properties": [prop("at", "timestamp")]})
    days = put("d.csv", "at\ninfinity\n+400000-01-01T00:00:00Z\n2030-01-01\n")

    result = check(
        contract,
        "--object=parcels",
        f"--with=days={days}",
        a_csv="day\ninfinity\n400000-01-01\n2030-01-01\n-infinity\n",
    )

    assert result.found == [(5, "day.relationship", "day")]
    assert result.violations[0]["message"].endswith("found -infinity")


def test_a_reference_between_times_of_day_shows_the_time(check, put):
    contract = document(prop("at", "time", relationships=[{"to": "slots.at"}]))

    result = check(contract, "--with=slots=" + put("s.csv", "at\n24:00\n"), a_csv="at\n24:00\n9:30\n")

    assert [each["message"] for each in result.violations] == ["must be in slots.at, found 09:30:00.000"]


UNLISTED = {
    "duration": ({"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}, b"\xff" * 12),
    "wide decimal": ({"type": "bytes", "logicalType": "decimal", "precision": 77, "scale": 38}, b"\x40" + b"\x7f" * 32),
    "BigQuery's datetime": ({"type": "string", "logicalType": "datetime"}, b"\x02x"),
    "fixed UUID": ({"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}, b"\0" * 16),
    "infinity": ({"type": "long", "logicalType": "timestamp-micros"}, varint(2**63 - 1)),
    "far date": ({"type": "int", "logicalType": "date"}, varint(-(2**31))),
    "end of day": ({"type": "long", "logicalType": "time-micros"}, varint(86_400_000_000)),
    "big-decimal": ({"type": "bytes", "logicalType": "big-decimal"}, b"\x06\x02\x01\x00"),
}


@pytest.mark.parametrize(("type_", "data"), UNLISTED.values(), ids=UNLISTED)
def test_an_avro_field_that_the_contract_lacks_never_fails_a_file(check, type_, data):
    schema = {"type": "record", "name": "R", "fields": [{"name": "v", "type": type_}, {"name": "n", "type": "int"}]}

    result = check(document(prop("n", "integer", required=True)), a_avro=avro_of_bytes(schema, [data + varint(1)]))

    assert (result.found, result.document["rows"]) == ([], 1)


def test_nor_does_a_key_in_json_lines(check):
    values = ["1e999", "9" * 90, '"infinity"', r'"\ud83d"', '[{"a": [1, "b"]}]', "-0.0"]

    result = check(document(prop("n", "integer")), a_jsonl="".join(f'{{"v": {each}, "n": 1}}\n' for each in values))

    assert (result.found, result.document["rows"]) == ([], len(values))

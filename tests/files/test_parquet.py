"""Parquet as other writers write it."""

import base64
import random
import struct
from datetime import date
from decimal import Decimal as D  # noqa: N817
from pathlib import Path

import duckdb
import polars as pl
import pytest

from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.readers.parquet.footer import Footer, number, text
from tests.files import samples
from tests.support.contracts import document, model, prop

DAY_NS = 86_400 * 10**9


def by_duckdb(select):
    duckdb.connect().execute(f"COPY (SELECT {select}) TO 'written.parquet'")
    return Path("written.parquet").read_bytes()


def retyped(data, column, *dropped, **members):
    """The file with one column's part of the schema changed, for types that no writer at hand gives."""
    ids = {"type": 1, "length": 2, "name": 4, "converted": 6, "scale": 7, "precision": 8, "logical": 10}
    footer = Footer(data)
    for element in footer.elements:
        if element[4].value == column.encode():
            for key in dropped:
                element.pop(ids[key], None)
            element |= {ids[k]: text(v) if isinstance(v, bytes) else number(v) for k, v in members.items()}
    return footer.file_with(footer.elements)


def int96(days, nanoseconds=0):
    """An INTERVAL has the twelve bytes to write."""
    parts = struct.unpack("<3I", struct.pack("<qi", nanoseconds, days + 2_440_588))
    return "to_months({}) + to_days({}) + to_milliseconds({})".format(*parts)


def read(field, data):
    table = read_table("a.parquet", data, model(document(field)).topics[0], TextOptions())
    assert table.misfits["message"].to_list() == []
    return table.frame["v"].to_physical().to_list(), table.faults.height


def days(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_int96_is_read_in_any_year_to_the_nanosecond_and_in_utc():
    far = [days(9999, 12, 31), days(1, 1, 2), days(2999, 12, 31)]
    listed = retyped(by_duckdb(f"[{', '.join(map(int96, far))}, NULL] v"), "element", "converted", "length", type=3)
    one = retyped(by_duckdb(f"{int96(1, 7)} v"), "v", "converted", "length", type=3)
    paris = {"logicalTypeOptions": {"defaultTimezone": "Europe/Paris"}}

    items = {"logicalType": "timestamp", "required": False, **paris}
    assert read(prop("v", "array", items=items), listed) == ([[*(each * 86_400_000 for each in far), None]], 0)
    assert read(prop("v", "timestamp", physicalType="timestamp-nanos"), one) == ([DAY_NS + 7], 0)
    assert read(prop("v", "timestamp", physicalType="timestamp_ntz"), one) == ([86_400_000], 0)


def test_a_zone_that_polars_does_not_know_plays_no_part():
    frame = pl.select(v=pl.lit(5).cast(pl.Datetime("ms", "Israel")))
    data = samples.parquet(frame)
    described = pl.read_parquet_metadata(data)["ARROW:schema"].encode()
    offset = data.replace(described, base64.b64encode(base64.b64decode(described).replace(b"Israel", b"+05:30")))

    assert offset != data
    assert read(prop("v", "timestamp"), offset) == ([5], 0)


def wide_decimals(*values):
    unscaled = [int(D(each).as_integer_ratio()[0] * 10**38 // D(each).as_integer_ratio()[1]) for each in values]
    frame = pl.DataFrame({"v": [each.to_bytes(32, signed=True) for each in unscaled]})
    return retyped(samples.parquet(frame), "v", converted=5, precision=76, scale=38)


@pytest.mark.parametrize(
    ("field", "values", "faults"),
    [
        (prop("v", "number"), [-1.5, 2.0, 0.001, 1e37], 0),
        (prop("v", "integer"), [None, 2, None, None], 3),
        (prop("v", "number", physicalType="decimal(9,2)"), [-150, 200, None, None], 2),
        (prop("v", "number", physicalType="decimal(76,38)"), [False] * 4, 0),
        (prop("v", "number", physicalType="decimal(39,2)"), [-150, 200, None, None], 2),
    ],
)
def test_a_wide_decimal_is_judged_by_its_value(field, values, faults):
    assert read(field, wide_decimals("-1.5", "2", "0.001", "1e37")) == (values, faults)


@pytest.mark.parametrize(
    ("field", "select", "values"),
    [
        (prop("v", "number"), "12.34::DECIMAL(6,2)", [12.34]),
        (prop("v", "number"), "7::UTINYINT", [7.0]),
        (prop("v", "integer"), "unnest([7, 2147483648]::DECIMAL(38,0)[])", [7, None]),
        (prop("v", "integer"), "unnest([7.0, 7.5]::DECIMAL(6,2)[])", [7, None]),
        (prop("v", "integer"), "unnest(['7', '7.5', 'nan', 'inf']::DOUBLE[])", [7, None, None, None]),
        (prop("v", "integer", physicalType="long"), "unnest([2**53, 2**53 + 2])", [2**53, None]),
        (prop("v", "integer", physicalType="long"), "unnest([7, 9223372036854775808]::UBIGINT[])", [7, None]),
        (prop("v", "number", physicalType="decimal(9,2)"), "7", [700]),
        (prop("v", "number", physicalType="decimal(9,2)"), "unnest(['0.1', '1e-7', 'nan']::FLOAT[])", [10, None, None]),
        (prop("v", "time"), "unnest(['24:00', '00:00:00.0019']::TIME[])", [86_400_000, 1]),
        (prop("v", "time"), "'00:00:00.001999999'::TIME_NS", [1]),
        (prop("v", "date"), "unnest(['1970-01-02', '1970-01-02 00:01']::TIMESTAMP[])", [1, None]),
        (prop("v", "timestamp"), "'1970-01-02'::DATE", [86_400_000]),
        (prop("v", "timestamp"), "unnest(['infinity', '-infinity']::TIMESTAMP_NS[])", [2**63 - 1, -(2**63)]),
        (prop("v"), "'00000000-0000-0000-0000-0000000000ab'::UUID", ["00000000-0000-0000-0000-0000000000ab"]),
        (prop("v"), "'a'::ENUM('a')", ["a"]),
        (prop("v"), r"unnest(['a', '\xff']::BLOB[])", ["a", None]),
        (prop("v", "object"), r"{'a': 'a'::BLOB, 'b': 'infinity'::DATE}", ['{"a":"YQ==","b":"infinity"}']),
        (prop("v", "object"), "MAP {1: 2}", ['[{"key":1,"value":2}]']),
        (
            prop("v", "map", map={"key": {"logicalType": "string"}, "value": {"logicalType": "time"}}),
            "MAP {'a': '24:00'::TIME}",
            [[{"key": "a", "value": 86_400_000}]],
        ),
    ],
)
def test_a_value_fits_or_not_whatever_type_holds_it(field, select, values):
    assert read(field, by_duckdb(f"{select} v")) == (values, values.count(None))


def test_a_half_float_is_read_as_it_was_written():
    frame = pl.DataFrame({"v": pl.Series([0.1, 65504, None], dtype=pl.Float16)})

    assert read(prop("v", "number"), samples.parquet(frame)) == ([0.1, 65500, None], 0)


def test_a_timestamp_of_an_older_writer_is_in_utc():
    data = retyped(by_duckdb("'1970-01-02'::TIMESTAMP v"), "v", "logical")

    assert read(prop("v", "timestamp", logicalTypeOptions={"defaultTimezone": "Asia/Tokyo"}), data) == ([86_400_000], 0)


def test_a_column_of_nulls_fits_any_field(check):
    contract = document(prop("s"), prop("box", "object", properties=[prop("at", "date")]), prop("t", required=True))

    result = check(contract, a_parquet=by_duckdb("NULL::INT s, {'at': NULL::DOUBLE} box, NULL::INT t"))

    assert result.found == [(1, "t.required", "t")]


ODD = ["INTERVAL 1 DAY", "'POINT(1 2)'::GEOMETRY", "[{'a': INTERVAL 1 DAY}]", "MAP {1: 1}"]


@pytest.mark.parametrize("value", ODD)
def test_a_column_that_the_contract_lacks_never_fails_a_file(check, value):
    clock = {"logicalType": "time", "logicalTypeOptions": {"maximum": "23:00:00"}}
    contract = document(prop("box", "object", properties=[{"name": "at", **clock}]))

    result = check(contract, a_parquet=by_duckdb(f"{value} v, 1::VARIANT w, {{'*': {value}, 'at': '24:00'::TIME}} box"))

    assert result.found == [(1, "box.at.maximum", "box.at")]


def test_nor_does_one_that_is_too_wide_or_there_twice(check):
    twice = retyped(by_duckdb("1 a, 2 b"), "b", name=b"a")

    result = check(document(prop("id", "integer")), a_parquet=wide_decimals("1", "2"), b_parquet=twice)

    assert (result.code, result.document["rows"]) == (0, 3)
    assert "two columns" in check(document(prop("a", "integer")), b_parquet=twice).violations[0]["message"]


@pytest.mark.parametrize(("value", "name"), [("INTERVAL 1 DAY", "INTERVAL"), ("{'a': 1}::VARIANT", "VARIANT")])
def test_a_type_that_no_field_can_hold_is_named(check, value, name):
    result = check(document(prop("v", "object", properties=[prop("a")])), a_parquet=by_duckdb(f"{value} v"))

    assert [each["message"] for each in result.violations] == [f"the column is {name}, but the contract says record"]


def test_no_damage_crashes_the_reader_or_prints_a_panic(capfd):
    topic = model(document(prop("n", "integer"), prop("s"), prop("t", "array", items={"logicalType": "time"}))).topics[
        0
    ]
    data, chance = by_duckdb("range n, 'x' || range s, ['1:00'::TIME] t FROM range(9)"), random.Random(1)
    faulty = 0
    for _ in range(300):
        at = chance.randrange(4, len(data))
        damaged = data[:at] + chance.randbytes(1) + data[at + 1 :]
        faulty += bool(read_table("a.parquet", damaged, topic, TextOptions()).faults.height)

    assert faulty > 100
    assert capfd.readouterr().err == ""

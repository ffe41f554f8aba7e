from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal as D  # noqa: N817

import pandera.polars as pa
import polars as pl
import pytest
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning

from gatekeeper.files.pandera_schema import pandera_schema
from tests.support.contracts import document, model, prop

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def schema(*fields, **more):
    return pandera_schema(model(document(*fields, **more)).topics[0])


def failures(schema, frame):
    try:
        assert schema.validate(frame, lazy=True) is frame
    except SchemaErrors as errors:
        return sorted(errors.failure_cases.select("check", "index", "failure_case").rows(), key=str)
    return []


def at_most(logical_type, limit, **more):
    return prop("v", logical_type, logicalTypeOptions={"maximum": limit, **more.pop("options", {})}, **more)


NOON_AT_MOST = at_most("timestamp", "2030-01-01T12:00:00Z")
TIMES = pl.Series([NOON, NOON + timedelta(milliseconds=1)])
ITEMS = prop("v", "array", items={"logicalType": "integer", "logicalTypeOptions": {"maximum": 1}})
COUNTS = prop("v", "map", map={"key": {"logicalType": "string"}, "value": ITEMS["items"]})
PAIRS = pl.Series([[{"key": "a", "value": 1}], [{"key": "a", "value": 2}]])


@pytest.mark.parametrize(
    ("field", "values"),
    [
        *((at_most("integer", 1), pl.Series([1, 2], dtype=each)) for each in (pl.Int8, pl.UInt64, pl.Int128)),
        (at_most("number", 0.1), pl.Series([0.1, 0.11], dtype=pl.Float32)),
        (at_most("number", 0.1, physicalType="float"), pl.Series([0.1, 0.11])),
        (at_most("number", 1, physicalType="decimal(9,2)"), pl.Series([D("1.0000"), D("1.0100")])),
        (at_most("number", 1, physicalType="decimal(9,2)"), pl.Series([D(1), D(2)])),
        (at_most("date", "2030-01-01"), pl.Series([date(2030, 1, 1), date(2030, 1, 2)])),
        (at_most("time", "12:00:00"), pl.Series([time(12, 0, 0, 999), time(12, 0, 0, 1000)])),
        *((NOON_AT_MOST, TIMES.dt.cast_time_unit(unit)) for unit in ("ms", "us", "ns")),
        (NOON_AT_MOST | {"physicalType": "timestamp-nanos"}, TIMES),
        (NOON_AT_MOST, TIMES.dt.convert_time_zone("Asia/Tokyo")),
        (NOON_AT_MOST, TIMES.dt.replace_time_zone(None)),
        (
            at_most("timestamp", "2030-01-01T11:00:00Z", options={"defaultTimezone": "Europe/Paris"}),
            TIMES.dt.replace_time_zone(None),
        ),
        (prop("v", enum=[{"value": "a"}]), pl.Series(["a", "b"], dtype=pl.Categorical)),
        (prop("v", enum=[{"value": "a"}]), pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"]))),
        (ITEMS, pl.Series([[1, 1], [1, 2]], dtype=pl.Array(pl.Int16, 2))),
        (COUNTS, PAIRS),
        (COUNTS, PAIRS.list.to_map()),
    ],
)
def test_natural_dtypes_are_judged_by_their_values(field, values):
    ((rule, index, _),) = failures(schema(field, prop("absent")), pl.DataFrame({"v": values}))

    assert (rule.rpartition(".")[2], index) in (("maximum", 1), ("enum", 1))


def test_failures_name_rules_and_rows_and_hide_classified_values():
    contract = schema(
        prop("id", "integer", primaryKey=True),
        prop("card", classification="restricted", logicalTypeOptions={"maxLength": 3}),
        prop("price", "number", physicalType="decimal(9,2)", required=True),
        quality=[{"id": "rows", "metric": "rowCount", "mustBeGreaterThan": 1}],
    )
    frame = pl.DataFrame({"id": [1, 1, 2**40], "card": ["a", "b", "hunter2"], "price": [D(1), D(1), D("1.005")]})

    assert failures(contract, frame) == [
        ("card.maxLength", 2, "must have a length of at most 3"),
        ("id.primaryKey", 1, "must be unique"),
        ("rows", None, "must be > 1, found 1"),
        ("schema", 2, "id: must fit in 32 bits"),
        ("schema", 2, "price: must have at most 2 decimal places"),
    ]
    with pytest.raises(SchemaError, match="primaryKey") as raised:
        contract.validate(frame.lazy())
    assert "hunter2" not in str(raised.value)


def test_a_missing_or_mistyped_column_is_one_failure():
    contract = schema(prop("a", required=True), prop("n", "integer", required=True), prop("optional"))

    assert failures(contract, pl.DataFrame({"n": ["1", "2"]})) == [
        ("schema", None, "a: it is required, but the data has no such column"),
        ("schema", None, "n: the column is String, but the contract says int"),
    ]


def test_a_warning_warns_and_does_not_raise():
    contract = schema(prop("v", quality=[{"metric": "nullValues", "mustBe": 0, "severity": "warning"}]))

    with pytest.warns(SchemaWarning, match="v.nullValues"):
        assert failures(contract, pl.DataFrame({"v": [None]})) == []


def test_what_the_schema_leaves_out_is_listed_with_the_reason():
    contract = schema(prop("v"), quality=[{"type": "text"}], sla=[{"property": "frequency", "value": "1h"}])

    assert list(contract.metadata["not_run"]) == ["text", "frequency"]
    assert "Kafka timestamp" in contract.metadata["not_run"]["frequency"]


def test_it_composes_as_any_pandera_schema_does():
    extended = schema(at_most("integer", 1)).add_columns({"own": pa.Column(int, pa.Check.gt(0))})

    found = failures(extended, pl.DataFrame({"v": [2, 1], "own": [1, 0]}))

    assert [each[:2] for each in found] == [("greater_than(0)", 1), ("v.maximum", 0)]


@pytest.mark.parametrize(
    ("field", "default"),
    [
        (prop("v", "number", physicalType="decimal(9,2)", logicalTypeOptions={"maximum": 1.49}), "1.5"),
        (at_most("timestamp", "1970-01-01T00:00:01Z"), "1001"),
        (at_most("time", "00:00:01"), "1001"),
        (ITEMS, "[1, 2]"),
        (COUNTS, '{"a": 1, "b": 2}'),
        (prop("v", "array", items=ITEMS | {"name": "inner"}), "[[], [1, 2]]"),
        (prop("v", "object", properties=[ITEMS, prop("other")]), '{"v": [2], "other": null}'),
    ],
)
def test_an_absent_column_takes_its_default(field, default):
    field = field | {"required": True, "customProperties": [{"property": "avroDefault", "value": default}]}

    found = failures(schema(field, prop("w")), pl.DataFrame({"w": ["a", "b"]}))

    assert [(rule.rpartition(".")[2], index) for rule, index, _ in found] == [("maximum", 0), ("maximum", 1)]


def test_what_is_no_polars_frame_is_refused_by_name():
    with pytest.raises(TypeError, match="polars DataFrame or LazyFrame"):
        schema(prop("v")).validate([{"v": "a"}])

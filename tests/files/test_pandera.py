import pickle
import traceback
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal as D  # noqa: N817

import pandera.polars as pa
import polars as pl
import pytest
from pandera.errors import SchemaError, SchemaErrors, SchemaWarning
from polars.testing import assert_frame_equal

from gatekeeper.files.pandera.build import pandera_schema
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


SECRET = "hunter2"
ORDERS = (
    prop("id", "integer", physicalType="long", required=True, unique=True, description="The order's number"),
    prop("price", "number", physicalType="decimal(9,2)", logicalTypeOptions={"minimum": 0}),
    prop("at", "timestamp"),
    prop("card", classification="restricted", logicalTypeOptions={"maxLength": 9}),
)
CHEAP = {"id": "cheap", "type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE price > id * 10", "mustBe": 0}


def orders(**columns):
    return pl.DataFrame({"id": [1, 2], "price": [D(1), D(2)], "at": TIMES, "card": [SECRET, SECRET]} | columns)


def failed(schema, frame):
    return [(check, index) for check, index, _ in failures(schema, frame)]


def with_check(schema, name, check):
    return schema.update_column(name, checks=[*schema.columns[name].checks, check])


def with_options(schema, **options):
    for name, value in options.items():
        setattr(schema, name, value)
    return schema


def test_a_column_describes_its_field():
    contract = schema(*ORDERS, quality=[CHEAP])
    key, price = contract.columns["id"], contract.columns["price"]

    assert isinstance(contract, pa.DataFrameSchema)
    assert (key.nullable, key.required, key.unique, key.description) == (False, True, True, "The order's number")
    assert (price.nullable, price.required, price.unique) == (True, False, False)
    assert [check.name for check in key.checks] == ["id.required", "id.unique"]
    assert {check.name: check.description for check in price.checks}["price.minimum"] == "must be at least 0"
    assert [check.name for check in contract.checks] == ["cheap"]
    assert contract.get_dtypes(orders().lazy()) == contract.dtypes
    assert contract == schema(*ORDERS, quality=[CHEAP])


def test_a_rule_that_is_skipped_or_only_warns_sets_no_property():
    warning = prop("w", quality=[{"metric": "nullValues", "mustBe": 0, "severity": "warning"}])
    columns = pandera_schema(model(document(ORDERS[0], warning)).topics[0], ["id.unique"]).columns

    assert (columns["id"].unique, columns["w"].nullable) == (False, True)


@pytest.mark.parametrize(
    ("field", "dtype", "value"),
    [
        (prop("v"), pl.String, "a"),
        (prop("v", "boolean"), pl.Boolean, True),
        (prop("v", "integer"), pl.Int32, 1),
        (prop("v", "integer", physicalType="long"), pl.Int64, 2**40),
        (prop("v", "number", physicalType="float"), pl.Float32, 0.5),
        (prop("v", "number"), pl.Float64, 0.5),
        (prop("v", "number", physicalType="decimal(9,2)"), pl.Decimal(9, 2), D("1.50")),
        (prop("v", "date"), pl.Date, NOON.date()),
        (prop("v", "time"), pl.Time, NOON.time()),
        (NOON_AT_MOST, pl.Datetime("ms", "UTC"), NOON),
        (prop("v", "timestamp", physicalType="local-timestamp-micros"), pl.Datetime("us"), NOON.replace(tzinfo=None)),
        (ITEMS, pl.List(pl.Int32), [1]),
        (COUNTS, pl.List(pl.Struct({"key": pl.String, "value": pl.Int32})), [{"key": "a", "value": 1}]),
        (
            prop("v", "object", properties=[prop("t", "time")], logicalTypeOptions={"maxProperties": 1}),
            pl.Struct({"t": pl.Time}),
            {"t": NOON.time()},
        ),
    ],
)
def test_a_frame_of_the_schemas_own_dtypes_is_valid(field, dtype, value):
    contract = schema(field)

    assert contract.dtypes["v"].type == dtype
    assert failures(contract, pl.DataFrame({"v": [value]}, schema={"v": dtype})) == []


def test_the_properties_mean_what_the_service_means_and_not_what_pandera_does():
    contract = schema(prop("x", "number", required=True), prop("key", unique=True))

    assert failures(contract, pl.DataFrame({"x": [float("nan"), 1.0], "key": [None, None]})) == []
    assert failed(contract, pl.DataFrame({"x": [None, 1.0, 1.0], "key": ["a"] * 3})) == [
        ("key.unique", 2),
        ("x.required", 0),
    ]


def test_a_users_check_sees_the_users_own_values():
    seen = []
    frame = orders(id=pl.Series([1, 2], dtype=pl.Int8), at=TIMES.dt.convert_time_zone("Asia/Tokyo")).drop("price")
    contract = with_check(schema(*ORDERS), "at", pa.Check.le(frame["at"][0], name="by noon", error="by noon"))
    contract.checks.append(pa.Check(lambda data: seen.append(data.lazyframe.collect()) is None))

    assert failed(contract, frame) == [("by noon", 1)]
    assert_frame_equal(seen[0], frame)


@pytest.mark.parametrize(
    ("name", "update", "frame", "expected"),
    [
        ("price", {"nullable": False}, orders(price=[D(1), None]), [("not_nullable", 1)]),
        ("price", {"unique": True}, orders(price=[D(1), D(1)]), [("field_uniqueness", 0), ("field_uniqueness", 1)]),
        ("price", {"required": True}, orders().drop("price"), [("column_in_dataframe", None)]),
        ("id", {"dtype": pl.Int8}, orders(), [("dtype('Int8')", None)]),
        ("id", {"nullable": True}, orders(id=[1, None]), []),
        ("id", {"unique": False}, orders(id=[1, 1]), []),
        ("id", {"required": False}, orders().drop("id"), []),
        ("id", {"required": False}, orders(id=[1, None]), [("id.required", 1)]),
        ("id", {"description": "Another"}, orders(id=pl.Series([1, 1], dtype=pl.Int8)), [("id.unique", 1)]),
        ("price", {"checks": [pa.Check.lt(2)]}, orders(price=[D(-1), D(2)]), [("less_than(2)", 1)]),
    ],
)
def test_an_updated_column_is_honoured(name, update, frame, expected):
    contract = schema(*ORDERS)

    assert failed(contract.update_column(name, **update), frame) == expected
    assert failed(contract.update_columns({name: update}), frame) == expected
    assert contract == schema(*ORDERS)


def test_a_removed_column_is_neither_required_nor_checked():
    contract = schema(*ORDERS)

    for smaller in (contract.remove_columns(["id"]), contract.select_columns(["price"])):
        assert failed(smaller, orders().drop("id")) == []
        assert failed(smaller, orders(id=["a", "a"], price=[D(1), D(-1)])) == [("price.minimum", 1)]


def test_a_rule_that_the_user_takes_out_is_listed_as_not_run():
    contract = schema(*ORDERS)
    smaller = contract.remove_columns(["card"]).update_column("id", nullable=True)

    assert smaller.metadata["not_run"] == dict.fromkeys(
        ("id.required", "card.maxLength"), "it was removed from the schema"
    )
    assert "price.minimum" in contract.update_column("price", checks=[]).metadata["not_run"]
    assert list(smaller.add_columns({"card": contract.columns["card"]}).metadata["not_run"]) == ["id.required"]
    assert contract.metadata["not_run"] == {}


def test_a_rule_on_several_columns_outlives_one_of_them_or_says_that_it_cannot_run():
    contract = schema(*ORDERS, quality=[CHEAP]).remove_columns(["id"])

    assert failed(contract, orders(price=[D(1), D(21)])) == [("cheap", 1)]
    ((name, _, reason),) = failures(contract, orders().drop("id"))
    assert (name, reason.startswith("was not run: it reads the column id")) == ("cheap", True)


def test_rules_follow_a_renamed_column():
    names = {"id": "price", "price": "cost"}
    contract = schema(*ORDERS, quality=[CHEAP]).rename_columns(names)

    assert failed(contract, orders().rename(names)) == []
    assert failed(contract, orders(price=[D(-1), D(21)]).rename(names)) == [("cheap", 1), ("price.minimum", 0)]


def test_strict_refuses_other_columns_and_knows_aliases():
    aliased = prop("v", "integer", required=True, customProperties=[{"property": "avroAliases", "value": ["old"]}])
    contract = with_options(with_check(schema(aliased, prop("absent")), "v", pa.Check.gt(0)), strict=True)

    assert failed(contract, pl.DataFrame({"old": [1, 0]})) == [("greater_than(0)", 1)]
    assert failures(contract, pl.DataFrame({"v": [1], "other": [1]})) == [("column_in_schema", None, "other")]


def test_a_failure_names_its_column_even_if_the_frame_lacks_it():
    contract = schema(prop("v", quality=[{"metric": "nullValues", "mustBe": 0}]), prop("w"))

    with pytest.raises(SchemaErrors) as raised:
        contract.validate(pl.DataFrame({"w": ["a"]}), lazy=True)

    assert raised.value.failure_cases.select("schema_context", "column", "index").rows() == [("Column", "v", 0)]


@pytest.mark.parametrize(
    ("changed", "option"),
    [
        (lambda contract: with_options(contract, coerce=True), "coerce"),
        (lambda contract: with_options(contract, strict="filter"), "filter"),
        (lambda contract: with_options(contract, drop_invalid_rows=True), "drop_invalid_rows"),
        (lambda contract: with_options(contract, add_missing_columns=True), "add_missing_columns"),
        (lambda contract: contract.update_column("id", coerce=True), "coerce"),
        (lambda contract: contract.update_column("id", default=0), "default"),
    ],
)
def test_what_would_change_the_frame_is_refused(changed, option):
    with pytest.raises(ValueError, match=f"can't apply .*{option}"):
        changed(schema(*ORDERS)).validate(orders(), lazy=True)


def test_it_guards_a_functions_input_and_output():
    @pa.check_input(schema(*ORDERS))
    @pa.check_output(schema(*ORDERS))
    def discounted(frame, by):
        return frame.with_columns(pl.col("price") - by)

    assert discounted(orders(), 1)["price"].to_list() == [0, 1]
    with pytest.raises(SchemaError, match=r"check_input.*id\.unique"):
        discounted(orders(id=[1, 1]), 1)
    with pytest.raises(SchemaError, match=r"check_output.*price\.minimum"):
        discounted(orders(), 2)


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_a_column_keeps_its_meaning_in_another_schema(kind):
    own = pa.DataFrameSchema({"number": schema(*ORDERS).columns["id"], "note": pa.Column(str)})

    def checks(number):
        try:
            own.validate(kind({"number": number, "note": ["a", "b"]}), lazy=True)
        except SchemaErrors as errors:
            return errors.failure_cases.select("check", "index").rows()
        return []

    assert checks(pl.Series([1, 2], dtype=pl.Int8)) == []
    assert checks([1, 1]) == [("id.unique", 1)]
    assert checks(["1", "2"]) == [("schema", None)]


def test_a_columns_checks_work_on_a_column_of_the_users_own():
    own = pa.DataFrameSchema({"cost": pa.Column(checks=schema(*ORDERS).columns["price"].checks)})

    own.validate(pl.DataFrame({"cost": [0.5]}))
    with pytest.raises(SchemaError, match=r"price\.minimum.*must be at least 0, found -0\.50"):
        own.validate(pl.DataFrame({"cost": [-0.5]}))
    with pytest.raises(SchemaError, match="was not run"):
        own.validate(pl.DataFrame({"cost": ["-1"]}))


def as_number(data):
    return data.lazyframe.select(pl.col("card").cast(pl.Int64) > 0)


def never(data):
    return data.lazyframe.select(pl.col("id") < 0)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "extended",
    [
        lambda contract: with_check(contract, "card", pa.Check.str_startswith("4")),
        lambda contract: with_check(contract, "card", pa.Check(as_number)),
        lambda contract: contract.update_column("card", unique=True),
        lambda contract: contract.add_columns({"absent": pa.Column(int)}),
        lambda contract: contract.add_columns({"card": pa.Column(int, coerce=True)}),
        lambda contract: contract.remove_columns(["card"]).add_columns({"^c.*$": pa.Column(str, pa.Check.eq("a"))}),
        lambda contract: with_options(contract, unique=["card"]),
        lambda contract: with_options(contract, checks=[pa.Check(never)]),
        lambda contract: with_options(contract.remove_columns(["card"]), checks=[pa.Check(never)]),
        lambda contract: with_options(contract, checks=[pa.Check(as_number)]),
        lambda contract: pa.DataFrameSchema({"card": contract.update_column("card", unique=True).columns["card"]}),
    ],
)
def test_nothing_that_the_user_adds_shows_a_classified_value(extended, lazy):
    frame = orders()

    with pytest.raises((SchemaError, SchemaErrors)) as raised:
        extended(schema(*ORDERS)).validate(frame, lazy=lazy)

    errors = [raised.value, *getattr(raised.value, "schema_errors", ())]
    with pl.Config(fmt_str_lengths=1000, tbl_width_chars=2000):
        assert SECRET not in str([(each.failure_cases, traceback.format_exception(each)) for each in errors])


def test_a_users_warning_shows_no_classified_value():
    contract = with_check(schema(*ORDERS), "card", pa.Check.str_startswith("4", raise_warning=True))
    contract.checks.append(pa.Check(never, raise_warning=True))

    with pytest.warns(SchemaWarning) as warned:
        assert failures(contract, orders()) == []

    assert [SECRET in str(each.message) for each in warned] == [False, False]


def test_a_contract_that_rejects_unknown_fields_still_knows_a_removed_one():
    closed = [{"property": "gatekeeper.unknownFields", "value": "reject"}]
    contract = pandera_schema(model(document(*ORDERS, customProperties=closed)).topics[0])

    assert failed(contract, orders(other=[1, 2])) == [("schema", None)]
    assert failed(contract.remove_columns(["card"]), orders()) == []
    assert contract.columns["id"].validate(frame := orders(other=[1, 2])) is frame


def test_it_can_be_sent_to_another_process():
    contract = pickle.loads(pickle.dumps(schema(*ORDERS)))

    assert failed(contract, orders(id=[1, 1])) == [("id.unique", 1)]

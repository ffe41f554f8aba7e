"""A rule sees all of a value that it judges: members that the contract lacks, and integers as wide as their bounds."""

import json
from decimal import Decimal

import polars as pl
import pytest

from gatekeeper.engine.rules.conditions import violated
from gatekeeper.governance.coverage import promises
from tests.files import samples
from tests.support.contracts import JSON_SERVERS, document, linted, prop
from tests.support.simulation import SECOND, T0, Simulation

LINE = {"logicalType": "object", "properties": [prop("sku")]}
UNIQUE = prop("v", "array", items=LINE, logicalTypeOptions={"uniqueItems": True})
TWO = prop("v", "object", properties=[prop("sku")], logicalTypeOptions={"minProperties": 2, "maxProperties": 2})
OWN_LINE = {
    "type": "record",
    "name": "Line",
    "fields": [
        {"name": "size", "type": ["null", "string", "long"], "default": None},
        {"name": "sku", "type": "string"},
        {"name": "colour", "type": ["string", "null"], "default": "red"},
    ],
}
PLAIN = {"sku": "shirt", "size": None, "colour": None}
# A field, the producer's own type for it, and values with whether each is rejected.
CASES = {
    "uniqueItems": (
        UNIQUE,
        {"type": "array", "items": OWN_LINE},
        [
            ([PLAIN | {"size": "S"}, PLAIN | {"size": "L"}], False),
            ([PLAIN | {"size": "S"}, PLAIN | {"colour": "S"}], False),
            ([PLAIN | {"size": "S"}, PLAIN, PLAIN | {"size": "S"}], True),
            ([PLAIN, PLAIN], True),
            ([], False),
        ],
    ),
    "properties": (
        TWO,
        OWN_LINE,
        [(PLAIN, True), (PLAIN | {"size": "S"}, False), (PLAIN | {"size": "S", "colour": "red"}, True)],
    ),
    "maps": (
        UNIQUE | {"items": {"logicalType": "map", "map": {"value": {"logicalType": "integer"}}}},
        {"type": "array", "items": {"type": "map", "values": "int"}},
        [([{"a": 1, "b": 2}, {"b": 2, "a": 1}], True), ([{"a": 1, "b": 2}, {"a": 2, "b": 1}], False)],
    ),
}


def on_json(field, *texts):
    topic = Simulation(document(field, servers=JSON_SERVERS))
    return topic.broken(*(f'{{"v": {each}}}'.encode() for each in texts))


@pytest.mark.parametrize(("field", "own_type", "values"), CASES.values(), ids=CASES)
def test_an_object_is_taken_whole_on_a_topic(field, own_type, values):
    topic = Simulation(document(field))
    schema = topic.add_schema({"type": "record", "name": "Own", "fields": [{"name": "v", "type": own_type}]})
    records = [{"v": value} for value, _ in values]
    cut_short = b"\0\0\0\0\2\2\2\2S"

    _, *as_avro = topic.broken(cut_short, *records, schema=schema)
    as_json = on_json(field, *(json.dumps(value) for value, _ in values))

    assert list(map(bool, as_avro)) == list(map(bool, as_json)) == [rejected for _, rejected in values]


@pytest.mark.parametrize("items", [LINE, {"logicalType": "object"}])
def test_json_values_are_equal_however_they_are_spelled(items):
    same = '[{"x": {"a": 1, "b": [2]}}, {"x": {"b": [20e-1], "a": 1.0}}]'
    others = ['[{"x": 0.10000000000000001}, {"x": 0.1}]', '[{"x": 1}, {"x": true}]', '[{"x": 1}, {"x": "1"}]']

    assert on_json(UNIQUE | {"items": items}, same, *others) == [["v.uniqueItems"], [], [], []]


def test_a_default_object_has_no_other_members():
    field = TWO | {"customProperties": [{"property": "avroDefault", "value": {"sku": "a"}}]}
    topic = Simulation(document(field, prop("n", "integer")))
    schema = topic.add_schema({"type": "record", "name": "Own", "fields": [{"name": "n", "type": "int"}]})

    assert topic.broken({"n": 1}, schema=schema) == [["v.minProperties"]]
    assert Simulation(document(field, servers=JSON_SERVERS)).broken(b"{}") == [["v.minProperties"]]


WIDE = {
    "maximum": (prop("v", "integer", logicalTypeOptions={"maximum": 9_999_999_999}), 9_999_999_999, 10**10),
    "minimum": (prop("v", "integer", logicalTypeOptions={"minimum": -(10**20)}), -(10**20), -(10**20) - 1),
    "format": (prop("v", "integer", logicalTypeOptions={"format": "u64"}), 2**64 - 1, 2**64),
    "uint64": (prop("v", "integer", physicalType="bigint unsigned"), 2**64 - 1, 2**64),
}


@pytest.mark.parametrize("name", WIDE)
def test_a_json_integer_holds_all_that_its_bounds_allow(name):
    field, within, beyond = WIDE[name]

    assert linted(document(field, servers=JSON_SERVERS)).findings == []
    assert on_json(field | {"unique": True}, 1, within, beyond, within) == [[], [], [f"v.{name}"], ["v.unique"]]


@pytest.mark.parametrize("name", WIDE)
def test_on_avro_lint_and_coverage_say_what_the_type_holds(name):
    result = linted(document(WIDE[name][0]))

    assert [each.code.name for each in result.findings] == ["TYPE_TOO_NARROW"]
    assert "only holds" in promises(result.contract)[0].detail


def test_a_bound_at_the_end_of_its_type_is_no_fault():
    assert linted(document(prop("v", "integer", logicalTypeOptions={"exclusiveMaximum": 2**31}))).findings == []


def rejected_rows(cli, tmp_path, contract, name, data):
    (tmp_path / "c.yaml").write_text(json.dumps(contract))
    (tmp_path / name).write_bytes(data)
    report = json.loads(cli("check", "c.yaml", name, "--format", "json").out)
    return [each["row"] - name.endswith(".csv") for each in report["violations"]]


@pytest.mark.parametrize("suffix", ["avro", "parquet", "jsonl", "csv"])
@pytest.mark.parametrize("name", ["uniqueItems", "properties"])
def test_an_object_is_taken_whole_in_a_file(cli, tmp_path, suffix, name):
    field, own_type, values = CASES[name]
    records = [{"v": value} for value, _ in values]
    data = {
        "avro": samples.avro({"type": "record", "name": "Own", "fields": [{"name": "v", "type": own_type}]}, records),
        "parquet": samples.parquet(pl.DataFrame(records)),
        "jsonl": samples.json_lines(records),
        "csv": samples.csv_file(records),
    }[suffix]

    found = rejected_rows(cli, tmp_path, document(field), f"a.{suffix}", data)

    assert found == [row for row, (_, rejected) in enumerate(values, 1) if rejected]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
@pytest.mark.parametrize("name", WIDE)
def test_a_file_for_a_json_topic_holds_as_wide_an_integer(cli, tmp_path, suffix, name):
    field, within, beyond = WIDE[name]
    absent = field | {"name": "w", "customProperties": [{"property": "avroDefault", "value": 1}]}
    records = [{"v": within}, {"v": beyond}]
    frame = pl.DataFrame({"v": [Decimal(within), Decimal(beyond)]})
    data = {"parquet": samples.parquet(frame), "jsonl": samples.json_lines(records), "csv": samples.csv_file(records)}[
        suffix
    ]

    assert rejected_rows(cli, tmp_path, document(field, absent, servers=JSON_SERVERS), f"a.{suffix}", data) == [2]


LARGE = {"p": Decimal(2_000_000), "q": Decimal(1_000_000)}
FACTORS = prop("p", "number", physicalType="decimal(38,18)"), prop("q", "number", physicalType="decimal(18,8)")


@pytest.mark.parametrize(
    ("predicate", "holds"),
    [
        ("p * q < 0", [False, False]),
        ("p * q > 1000000", [True, False]),
        ("round(p * q, 2) / 2 > 999999999999", [True, False]),
        ("abs(0 - p * q) > p", [True, False]),
        ("p * q = 0.03", [False, True]),
        ("p * q - q * p = 0", [True, True]),
    ],
)
def test_sql_arithmetic_does_not_wrap_round_and_stays_exact_while_it_fits(predicate, holds):
    rule = {"query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0}

    broken = Simulation(document(*FACTORS, quality=[rule])).broken(LARGE, {"p": Decimal("0.1"), "q": Decimal("0.3")})

    assert list(map(bool, broken)) == holds


def test_nor_does_an_aggregate(cli, tmp_path):
    rule = {"id": "r", "query": "SELECT SUM(p * q) FROM {object}", "mustBeGreaterThan": 0}
    contract = document(*FACTORS, quality=[rule], settings={"window": "1min"})
    topic = Simulation(contract)
    topic.send(LARGE, {}, {"p": Decimal(2), "q": Decimal(3)})
    topic.idle(T0 + 90 * SECOND)
    (tmp_path / "c.yaml").write_text(json.dumps(contract))
    (tmp_path / "a.csv").write_text("p,q\n2000000,1000000\n2,3\n")

    report = json.loads(cli("check", "c.yaml", "a.csv", "--format", "json").out)

    values = {each["rule"]: each["value"] for each in report["rules"]}
    assert topic.results("r")[0][1] == values["r"] == pytest.approx(2_000_000_000_006, abs=0.01)


@pytest.mark.parametrize(("field", "result"), [(FACTORS[0], "p * p"), (prop("p", "timestamp"), "p + INTERVAL '1 day'")])
def test_guarding_nested_comparisons_does_not_multiply_their_size(field, result):
    def size(depth):
        predicate = "p > p"
        for _ in range(depth):
            predicate = f"CASE WHEN {predicate} THEN {result} END > p"
        rule = {"query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0}
        topic = linted(document(field, quality=[rule])).contract.topics[0]
        return len(violated(topic.rules[-1].test, topic.record).meta.serialize())

    assert size(8) < 8 * size(4)

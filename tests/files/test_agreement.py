"""`check` gives the service's result, in each format that can hold the records."""

import json
import random
import re
from collections import defaultdict
from decimal import Decimal
from functools import cache

import polars as pl
import pytest

from gatekeeper.clock import now_ms
from gatekeeper.files.columns.conform import numbered
from gatekeeper.files.readers.json_fast_path import FastJsonReader
from gatekeeper.files.readers.json_lines import Rereads, read_strictly
from gatekeeper.files.table import ROW
from gatekeeper.formats.avro.schema.compiler import avro_schema
from tests.engine.rules.examples import EXAMPLES, lenient
from tests.files import samples
from tests.support.contracts import JSON_SERVERS, document, model, prop
from tests.support.simulation import SECOND, T0, Simulation


@cache
def all_examples():
    """Each example is a field of one contract. Returns it, a lenient writer, and each record's broken rules."""
    fields, records = [prop("n", "integer")], []
    for number, example in enumerate(EXAMPLES.values()):
        text = json.dumps(example.field).replace('"id": "r"', f'"id": "r{number}"')
        fields.append(json.loads(text.replace('"name": "v"', f'"name": "v{number}"').replace("v.", f"v{number}.")))
        records += [{"n": 1, f"v{number}": value} for value in (*example.passing, *example.failing)]
    contract = document(*fields)
    writer = lenient(avro_schema(model(contract).topics[0]))[1]
    service = Simulation(contract, now=now_ms())
    return (
        contract,
        writer,
        list(zip(records, service.broken(*records, schema=service.add_schema(writer)), strict=True)),
    )


def fits_json(value):
    return not re.search("NaN|Infinity", samples.json_text(value))


def fits_csv(record):
    """An empty cell is null."""
    return "" not in record.values() and fits_json([each for each in record.values() if isinstance(each, dict | list)])


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["avro", "parquet", "jsonl", "csv"])
def test_every_kind_of_rule_breaks_on_the_same_records(check, suffix):
    contract, writer, judged = all_examples()
    holds = {"jsonl": fits_json, "csv": fits_csv}.get(suffix, bool)
    records, expected = zip(*(each for each in judged if holds(each[0])), strict=True)
    data = {
        "avro": lambda: samples.avro(writer, records),
        "parquet": lambda: samples.parquet(samples.frame_of(model(contract).topics[0].record, records)),
        "jsonl": lambda: samples.json_lines(records),
        "csv": lambda: samples.csv_file(records),
    }[suffix]()

    result = check(contract, **{f"a_{suffix}": data})

    by_row = defaultdict(set)
    for row, rule, _ in result.found:
        by_row[row].add(rule)
    assert [sorted(rules) for _, rules in sorted(by_row.items())] == list(filter(None, expected))
    assert (result.document["rows"], result.document["rejected"]) == (len(records), sum(map(bool, expected)))
    assert len(records) > 0.95 * len(judged)
    if suffix != "csv":  # Some of its cells hold line breaks.
        assert sorted(by_row) == [row for row, rules in enumerate(expected, 1) if rules]


def test_keys_and_windows_get_the_services_verdicts(check):
    def sql(name, select):
        return {"id": name, "type": "sql", "query": f"SELECT {select} FROM {{object}}", "mustBeLessThan": 9}

    tolerant = {"mustBeLessThan": 20, "unit": "percent"}
    contract = document(
        prop("a", "integer", unique=True),
        prop("b", "integer", unique=True, quality=[{"id": "nulls", "metric": "nullValues", **tolerant}]),
        prop("c", "integer", quality=[{"id": "repeats", "metric": "duplicateValues", **tolerant}]),
        prop("x", "number", physicalType="decimal(9,2)", logicalTypeOptions={"minimum": 0}),
        quality=[
            {"id": "rows", "metric": "rowCount", "mustBeGreaterThan": 0},
            *(sql(name, f"{name}(x)") for name in ("sum", "min", "max", "avg")),
        ],
        settings={"window": "1min"},
        servers=JSON_SERVERS,
    )
    pick = random.Random(1).choice
    lines = samples.json_lines(
        {name: pick([None] * 9 + ["wrong", *range(50)]) for name in "abc"}
        | {"x": Decimal(pick(range(-300, 900))) / 100}
        for _ in range(150)
    )
    service = Simulation(contract)
    broken = service.broken(*lines.splitlines())
    service.idle(T0 + 90 * SECOND)

    result = check(contract, a_jsonl=lines)

    assert {row for row, _, _ in result.found} == {row for row, rules in enumerate(broken, 1) if rules}
    verdicts = {each.rule.id: ("passed" if each.passed else "failed", each.value) for each in service.verdicts}
    assert len(verdicts) == 7
    assert {name: result.status(name) for name in verdicts} == verdicts


SPELLINGS = r"""
null true "" "a" "5" "é😀" "\ud83d\ude00" "\ud83d" "\u0000" "\x" [] {} [1] [1,] [,1] [null] [1.0] {"a":1} {"a":1,}
{"a":1"b":2} {"a":1,"a":2} {"b":1,"a":2} {"a":"1"} {"a":2147483648} [2147483648] [1"a"] [12] [01] [truefalse] [1-1]
[1.004] [18446744073709551615,0]
0 -0 -0.0 01 1. .5 +1 1 -1 1.0 1.5 0.1 0.10 0.001 0.0000001 1e2 1E-2 1e39 1e400 0e0 -0e0 NaN 2147483647 2147483648
999999999999999999 9223372036854775807 9223372036854775808 9999999999999.99 99999999999999.99 123456789012345678.12
0.30000000000000004 9007199254740993 16777217 2.2250738585072011e-30 999999.999999999 0.000000001
"2030-01-31" "2030-02-30" "0000-01-01" "0001-01-01" "2030-1-1" "09:30:00" "09:30" "23:59:60" "09:30:00.1239"
"2030-01-31T09:30:00Z" "2030-01-31t09:30:00z" "2030-01-31T09:30:00" "2030-01-31T09:30:00.123456789+01:00"
"2030-01-31T09:30:00.1234567891Z" "1969-12-31T23:59:59.9999Z" "2030-01-31T09:30:00+0130" "2030-01-31T09:30:00-01"
"2030-01-31T23:59:60Z" "2030-01-31T09:30:00+24:00" "0001-01-01T00:00:00+01:00" "9999-12-31T23:59:59-01:00"
"2030-03-31T02:30:00" "2030-10-27T02:30:00" "2300-07-01T00:00:00Z" "2150-07-01T00:00:00" "1677-01-01T00:00:00Z"
""".split()
PARIS = {"logicalTypeOptions": {"defaultTimezone": "Europe/Paris"}}


@pytest.mark.parametrize(
    "field",
    [
        *(prop("v", each) for each in ("string", "boolean", "integer", "number", "date", "time", "timestamp")),
        *(prop("v", "number", physicalType=each) for each in ("long", "float", "decimal(20,2)", "decimal(38,9)")),
        *(prop("v", "timestamp", physicalType=each) for each in ("timestamp-nanos", "timestamp_ntz")),
        prop("v", "timestamp", **PARIS),
        prop("v", "array", items={"logicalType": "integer"}),
        prop("v", "array", items={"physicalType": "decimal(5,2)"}),
        prop("v", "array", items={"physicalType": "bigint", "required": False}),
        prop("v", "object", properties=[prop("a", "integer"), prop("b", "integer")]),
    ],
    ids=lambda field: field.get("physicalType", field["logicalType"]),
)
def test_the_json_fast_path_reads_what_the_transcoder_does(field):
    topic = model(document(field)).topics[0]
    documents = numbered(pl.DataFrame({"text": [f'{{"v":{each}}}'.encode() for each in SPELLINGS]}))
    reader = FastJsonReader(topic, documents["text"].clear())

    taken = pl.concat(reader.read(each).frame for each in documents.iter_slices(1))
    strict = read_strictly(documents, topic, Rereads())

    assert taken.height > 1
    assert not set(taken[ROW]) & set(strict.faults[ROW])
    assert taken.equals(strict.frame.filter(pl.col(ROW).is_in(taken[ROW].implode())))

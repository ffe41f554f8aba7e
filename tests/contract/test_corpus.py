"""Contracts that other people wrote, and damaged copies of our own."""

import copy
import json
import random
import re
import subprocess
from pathlib import Path

import fastavro
import pytest
from fastavro.schema import to_parsing_canonical_form
from ruamel.yaml import YAML

from gatekeeper.contract.model.findings import Code
from gatekeeper.formats.avro.schema import compatibility
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.governance.lint.registrable import kafka_name_errors
from tests.support.contracts import document, linted, model, prop
from tests.support.tools import ROOT, classpath, java, shared

pytestmark = pytest.mark.slow

# No topic or fields, a name or type that Avro lacks, or SQL on a column that isn't there.
FAIR_REFUSALS = {Code.MISSING_KEY, Code.INVALID_NAME, Code.UNKNOWN_TYPE, Code.UNKNOWN_FIELD}
NAME = re.compile(r'"name":"([^"]+)"')
ODD_VALUES = [
    *(None, True, -1, 0, 1.5, 1e308, 10**30, "", " ", "null", "é\n", "${UNSET}", "${X:-}", "[", "NaN", "1e999", "a.b"),
    *("array", "object", "map", "enum", "date", "time", "bytes", "boolean", "decimal(50,2)", "9999-12-31", "0s"),
    *([], [None], [[]], ["a", 1], [{}], [2, 1], {}, {"a": None}, {"a": {}}, {"name": "x"}, {"value": []}),
]


@pytest.fixture(scope="module")
def corpus():
    files = sorted(path for path in shared("corpus/odcs").rglob("*") if path.is_file())
    return {path: linted(path.read_bytes()) for path in files}


def test_public_contracts_compile_or_get_a_fair_error_at_a_real_place(corpus):
    assert sum(result.contract is not None for result in corpus.values()) >= 93
    for path, result in corpus.items():
        errors = {finding.code for finding in result.findings if finding.severity == "error"}
        assert bool(errors) == (result.contract is None), path
        assert errors <= FAIR_REFUSALS, path
        lines = result.source.text.splitlines()
        assert all(column <= len(lines[line - 1]) for line, column in (each.position for each in result.findings)), path


def awkward_contract():
    """Clashing and reserved names, and a default of every kind."""

    def defaulted(name, physical_type, value, **more):
        hint = {"property": "avroDefault", "value": value}
        return {"name": name, "physicalType": physical_type, "customProperties": [hint], **more}

    def record(name, *properties):
        return prop(name, "object", properties=list(properties))

    return document(
        record("a", record("same", record("only_a", prop("x")), record("Parcel", prop("x")))),
        record("b", record("same", record("only_b", prop("x")))),
        *(record(name, prop("x")) for name in ("string", "record", "date", "decimal")),
        defaulted("price", "decimal(6,2)", "-1.50"),
        defaulted("raw", "bytes", "ÿ"),
        defaulted("at", "timestamp", "2030-01-01T00:00:00Z"),
        defaulted("ratio", "float", "1"),
        defaulted("kind", "enum", "B", enum=["A", "B"]),
        defaulted("list", "array<int>", "[1]"),
        defaulted("lookup", "map<string,double>", {"k": 1}),
        defaulted("inner", "record", {"x": "y"}, properties=[prop("x"), prop("z", "integer")]),
    )


def test_java_apache_python_and_fastavro_all_read_the_same_schemas(corpus, tmp_path):
    contracts = [model(awkward_contract()), *(result.contract for result in corpus.values() if result.contract)]
    contracts = [each for each in contracts if not any(kafka_name_errors(each))]  # Those are for files and tables.
    schemas = [avro_schema(topic) for contract in contracts for topic in contract.topics]
    control = {"type": "record", "name": "R", "fields": [{"name": "x", "type": "int", "default": "wrong"}]}
    (tmp_path / "schemas").write_text("".join(f"{json.dumps(schema)}\n" for schema in (*schemas, control)))
    program = Path(__file__).with_name("ParseSchemas.java")
    command = [java(), "-XX:TieredStopAtLevel=1", "-cp", classpath("org.apache.avro:avro:1.12.2"), program, "schemas"]
    *forms, refusal = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.decode().splitlines()
    )
    assert refusal.startswith("refused")
    for schema, form in zip(schemas, forms, strict=True):
        assert to_parsing_canonical_form(fastavro.parse_schema(schema)) == form
        # Its canonical form spells logical types another way, so only the full names are compared.
        assert NAME.findall(compatibility.parse(json.dumps(schema)).canonical_form) == NAME.findall(form)


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places(data[key])


def damaged(data, chance):
    data = copy.deepcopy(data)
    for _ in range(chance.randint(1, 3)):
        everywhere = list(places(data))
        parent, key = chance.choice(everywhere)
        other, other_key = chance.choice(everywhere)
        if chance.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(other[other_key] if chance.random() < 0.25 else chance.choice(ODD_VALUES))
    return json.dumps(data, default=str)


def test_a_damaged_contract_gives_a_model_or_an_error_but_never_a_traceback():
    chance = random.Random(1)
    examples = [YAML(typ="safe", pure=True).load(path) for path in sorted((ROOT / "contracts").glob("*.yaml"))]
    for original in (*examples, awkward_contract()):
        for _ in range(50):
            text = damaged(original, chance)
            result = linted(text)
            assert (result.contract is None) == any(each.severity == "error" for each in result.findings), text

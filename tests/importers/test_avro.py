"""A draft from an Avro schema is standard, is free of findings, and compiles back to that schema."""

import json
from importlib.resources import files
from random import Random

import jsonschema
import pytest
from ruamel.yaml import YAML

from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.writer import without_comments
from gatekeeper.importers.avro.schema import avro_draft
from gatekeeper.importers.render import render
from tests.formats.avro.generate import Schemas, encoded, miswritten
from tests.importers.avro_schemas import array, compiled_back, drafted, enum, field, fixed, meaning, record
from tests.support.contracts import linted
from tests.support.simulation import Simulation, avro_writer
from tests.support.tools import shared

STANDARD = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
VALIDATOR = jsonschema.validators.validator_for(STANDARD)(STANDARD)

ADDRESS = record("Address", field("city", "string", doc="Where"), field("kind", enum("Kind", "HOME")), doc="A place")
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
DATE = {"type": "int", "logicalType": "date"}
UUID = {"type": "string", "logicalType": "uuid"}
TIMES = "time-micros timestamp-millis timestamp-micros timestamp-nanos local-timestamp-millis local-timestamp-nanos"

KINDS = {
    "logical types": [
        *(field(f"t{n}", {"type": "long", "logicalType": name}) for n, name in enumerate(TIMES.split())),
        field("clock", {"type": "int", "logicalType": "time-millis"}, default=5),
        field("day", DATE, default=-1),
        field("id", UUID),
        field("whole", {"type": "bytes", "logicalType": "decimal", "precision": 64}),
    ],
    "union order and defaults": [
        field(f"f{n}{m}", type_, **default)
        for n, type_ in enumerate([["null", "string"], ["string", "null"]])
        for m, default in enumerate([{}, {"default": None}, {"default": "x"}, {"default": "null"}, {"default": ""}])
    ],
    "awkward defaults": [
        field("text", "string", default=" ${HOME} \n"),
        field("raw", "bytes", default="\x00\xff"),
        field("zero", MONEY, default="\x00"),
        field("printable", MONEY, default="12"),
        field("padded", MONEY, default="\x00\x00\x01"),
        field("id", UUID, default=""),
        field("nan", "double", default="NaN"),
        field("tiny", "float", default=1e-30),
        field("least", "long", default=-(2**63)),
        field("list", array(["null", "string"]), default=[" a ", "null", None, "1", "${HOME}"]),
        field("map", {"type": "map", "values": "int"}, default={"<<": 1, "1": 2}),
        field("partial", record("Partial", field("a", "int", default=3)), default={}),
        field("flag", "boolean", default=False),
    ],
    "enums": [
        field("a", enum("Colour", "RED", "null", "NO", "true", default="RED", doc="Hue", aliases=["Color"])),
        field("b", ["null", enum("other.Size", "S")], default=None, doc="How big"),
        field("c", array(enum("request", "GET"))),
        field("d", "Colour", default="null"),
    ],
    "fixed": [
        field("hash", fixed("MD5", 2), default="\x00\x01"),
        field("again", ["null", "MD5"]),
        field("price", fixed("Price", 4, logicalType="decimal", precision=9, scale=2), default="\x00\x00\x01\x00"),
        field("id", fixed("id", 16, logicalType="uuid")),
        field("lasts", fixed("Lasts", 12, logicalType="duration")),
    ],
    "a type used twice": [
        field("billing", ADDRESS, doc="Who pays"),
        field("shipping", ["null", "Address"], default=None),
        field("earlier", array("Address")),
        field("kind", "Kind"),
    ],
    "wide unions": [
        field("a", ["null", "string", "int"]),
        field("b", ["string", "null", MONEY, DATE], default="x"),
        field("c", [ADDRESS, record("Locker", field("number", "int"))]),
        field("d", "Address"),
        field("e", {"type": "map", "values": ["Locker", array("Kind"), "null"]}),
    ],
    "odd unions and null": [
        field("a", ["string"], default="x"),
        field("b", "null"),
        field("c", ["null"], default=None),
        field("d", array("null")),
        field("e", array(["int", "null"])),
        field("f", record("Empty")),
    ],
    "recursion": [
        field("parent", ["null", "Parcel"], default=None),
        field("children", array("Parcel"), default=[]),
        field("a", record("A", field("b", ["null", record("B", field("a", ["null", "A"]))]))),
        field("b", "B"),
    ],
    "attributes": [
        field("a", {"type": "string", "avro.java.string": "String"}, order="descending", aliases=["b"]),
        field("at", {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp", "connect.version": 1}),
        field("code", {"type": "string", "logicalType": "varchar", "maxLength": 8}),
        field("wrong", {"type": "int", "logicalType": "timestamp-millis"}),
        field("beside", "long", logicalType="timestamp-millis", tags={"pii": True, "n": "1", "none": None}),
        field("price", MONEY | {"connect.parameters": {"scale": "2"}}),
        field("list", array("int", name="Numbers", namespace="x", **{"java-class": "java.util.Set"})),
    ],
    "namespaces": [
        field("a", record("x.Same", field("inner", record("Inner", field("n", "int"))))),
        field("b", record("Same", field("n", "int"), namespace="y", aliases=["Old"])),
        field("Parcel", record("z.Parcel", field("n", "int"))),
        field("c", record("Bare", field("n", "int"), namespace="")),
    ],
}


def assert_standard(text):
    """The validator's time multiplies with each level, so nested properties are checked as the object's own."""
    contract = YAML(typ="safe").load(text)
    properties = contract["schema"][0]["properties"]
    for each in properties:
        if "items" in each:
            properties.append({"name": "item"} | each.pop("items"))
        if "map" in each:
            properties.append({"name": "value"} | each["map"]["value"])
            each["map"]["value"] = {"logicalType": "string"}
        if each["logicalType"] == "object":
            properties += each.pop("properties", [])
    VALIDATOR.validate(contract)


def assert_existing_records_pass(text, schema, random):
    simulation = Simulation(text)
    simulation.writers[9] = writer = avro_writer(schema)
    assert simulation.send(*(b"\0\0\0\0\x09" + encoded(writer.parsed, random) for _ in range(5))) == [[]] * 5, text


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_schema_compiles_back_as_it_was(kind):
    schema = record("Parcel", *KINDS[kind], namespace="shop", doc="One parcel", aliases=["Box"], version=2)
    text = drafted(schema)

    assert meaning(compiled_back(text)) == meaning(schema)
    assert_standard(text)
    assert_existing_records_pass(text, schema, Random(1))


@pytest.mark.parametrize("kind", ["awkward defaults", "wide unions", "odd unions and null", "fixed"])
def test_a_producer_that_lacks_the_defaulted_fields_passes(kind):
    fields = [each for each in KINDS[kind] if each["name"] != "id"]
    older = record("Parcel", *(each for each in fields if "default" not in each and each["name"] != "again"))
    assert_existing_records_pass(drafted(record("Parcel", *fields)), older, Random(1))


@pytest.mark.slow
def test_every_public_schema_compiles_back_through_the_command_line(cli, tmp_path):
    paths = sorted(shared("corpus/avsc").rglob("*.avsc"))
    assert len(paths) > 20
    for path in paths:
        schema, draft = json.loads(without_comments(path.read_text())), cli("import", path)
        assert draft.code == 0, draft.err
        assert meaning(compiled_back(draft.out)) == meaning(schema, without=["arg.properties"]), path
        assert ("arg.properties" in draft.out) == ("arg.properties" in path.read_text())
        assert_standard(draft.out)
        assert_existing_records_pass(draft.out, schema, Random(1))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_a_random_schema_compiles_back_and_its_records_pass(seed):
    random = Random(seed)
    schema = Schemas(random).record()
    text = drafted(schema)

    assert meaning(compiled_back(text)) == meaning(schema)
    assert_existing_records_pass(text, schema, random)


def test_a_damaged_schema_gives_a_sound_draft_or_a_usage_error():
    outcomes = set()
    for seed in range(150):
        random = Random(seed)
        try:
            text = drafted(miswritten(Schemas(random).record(2), random))
        except UsageError:
            outcomes.add("refused")
        else:
            outcomes.add("sound" if linted(text).contract else text)
    assert outcomes == {"refused", "sound"}


def test_a_plain_schema_reads_as_a_person_would_write_it():
    schema = record(
        "HTTPOrderPlaced",
        field("id", UUID, doc="The order"),
        field("total", MONEY),
        field("note", ["null", "string"], default=None),
        field("status", enum("Status", "NEW")),
        field("lines", array(record("Line", field("count", "long")))),
    )
    count = {"name": "count", "logicalType": "integer", "physicalType": "long", "required": True}
    status = {"logicalType": "string", "physicalType": "enum", "businessName": "Status", "enum": [{"value": "NEW"}]}
    line = {"name": "Line", "logicalType": "object", "properties": [count]}

    (found,) = avro_draft(json.dumps(schema)).objects

    assert (found["name"], found["physicalName"]) == ("HTTPOrderPlaced", "http-order-placed")
    assert found["properties"] == [
        {"name": "id", "logicalType": "string", "physicalType": "uuid", "required": True, "description": "The order"},
        {"name": "total", "logicalType": "number", "physicalType": "decimal(9,2)", "required": True},
        {"name": "note", "logicalType": "string"},
        {"name": "status", "required": True, **status},
        {"name": "lines", "logicalType": "array", "required": True, "items": line},
    ]


def test_types_that_multiply_or_nest_without_end_still_compile_back(monkeypatch):
    monkeypatch.setattr("gatekeeper.importers.avro.schema._MAX_REPEATED_PROPERTIES", 50)
    wide = deep = record("T", field("leaf", "int"))
    for level in range(30):
        wide = record(f"T{level}", field("left", wide), field("right", wide["name"]))
    for level in range(45):
        deep = record(f"T{level}", field("inner", deep))
    for schema in (wide, deep):
        assert meaning(compiled_back(drafted(schema))) == meaning(schema)


@pytest.mark.parametrize(
    ("written", "kept", "said"),
    [
        (field("a", "string", default=None), field("a", "string"), "default of Parcel.a"),
        (field("a", ["null", "int"], default="null"), field("a", ["null", "int"]), "default of Parcel.a"),
        (field("a", {"type": "bytes", "logicalType": "decimal"}), field("a", "bytes"), "logicalType of Parcel.a"),
        (field("a", "int", aliases=["a b"]), field("a", "int"), "aliases of Parcel.a"),
        (field("a", {"type": {"type": "int"}, "note": 1}), field("a", "int"), "note of Parcel.a"),
        (field("a", enum("E", "X", default="Y")), field("a", enum("E", "X")), "default of E"),
        (field("a", enum("my-db.E", "X")), field("a", enum("my_db.E", "X")), "name of my-db.E"),
    ],
)
def test_a_fault_that_registries_let_through_is_mended_and_named(written, kept, said):
    draft = avro_draft(json.dumps(record("Parcel", written)))

    assert meaning(compiled_back(render(draft))) == meaning(record("Parcel", kept))
    assert [said in sentence for sentence in draft.left_out] == [True]


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ('/* A\n comment */ {"type": "record",\n  "name" "A"}', "expecting ':' delimiter at line 3, column 10"),
        ("", "empty"),
        ("[" * 100_000, "too deeply"),
        ('"string"', "type is 'string', but a contract describes a record"),
        (enum("E", "A"), "type is 'enum'"),
        ([record("A"), record("B")], "is a union"),
        (record("A"), "has no fields"),
        (record("A", field("b", "B"), namespace="n"), "the field b of n.A has the undefined type n.B"),
        (record("A", field("b", [None, "int"])), 'b: a type is missing, or is null without the quotes of "null"'),
        (record("A", field("a-b", "int")), "'a-b' in A is not a legal field name"),
        (record("A", field("a", enum("E", "X")), field("b", enum("E", "Y"))), "two different types are named E"),
        (record("A", field("a", ["int", "int"])), "not valid Avro"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(schema, cause):
    with pytest.raises(UsageError) as refusal:
        avro_draft(schema if isinstance(schema, str) else json.dumps(schema))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (json.dumps(record("A", field("a", "int"))), "an Avro schema"),
        ("// Note: ours\n" + json.dumps(record("A", field("a", "int")), indent=1), "an Avro schema"),
        ("-- Note: ours: all\nCREATE OR REPLACE TABLE a (\n  id INT\n);", "SQL"),
        ("create table a (id int)", "SQL"),
        ("version: 2\nmodels: [{name: a}]", "a dbt"),
        ("dataContractSpecification: 1.1.0", "a Data Contract Specification file"),
    ],
)
def test_lint_points_other_formats_to_import(text, what):
    (finding,) = linted(text).findings
    assert finding.message.startswith(f"this looks like {what}")
    assert "`gatekeeper import FILE`" in finding.fix

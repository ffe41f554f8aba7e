"""What imported contracts say about Avro is linted, compared between versions, and held against producers."""

import json

import fastavro
import pytest

from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.writer import parse_writer
from gatekeeper.formats.lenient import lenient
from gatekeeper.governance.diff.contracts import diff
from tests.importers.avro_schemas import array, drafted, enum, field, fixed, record
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop
from tests.support.simulation import Simulation

CARD = record("Card", field("last", "long"), field("brand", enum("Brand", "A", "B")), field("n", "int", default=0))
PAYMENT = record("Parcel", field("pays", ["string", CARD]))
INNER = [prop("a")]


def hinted(logical="string", name="x", keys=None, **hints):
    custom = [{"property": key, "value": value} for key, value in hints.items()]
    return prop(name, logical, customProperties=custom, **(keys or {}))


@pytest.mark.parametrize(
    ("wrong", "code", "said"),
    [
        (hinted(avroName="Text"), "INVALID_VALUE", "names a record, an enum or a fixed"),
        (hinted("object", keys={"properties": INNER}, avroName="a b"), "INVALID_NAME", "not a legal name"),
        (hinted("object", keys={"properties": INNER}, avroName="Parcel"), None, "two different types"),
        (hinted("integer", avroSize=4), "INVALID_VALUE", "bytes and decimals"),
        (hinted("number", keys={"physicalType": "decimal(9,2)"}, avroSize=3), "INVALID_VALUE", "use 4 or more"),
        (hinted(avroUnion="single"), "INVALID_VALUE", "nullFirst or nullLast"),
        (hinted(keys={"required": True}, avroUnion="nullLast"), "INVALID_VALUE", "only be single"),
        (hinted(avroDefault="x", avroHasDefault=False), "INVALID_DEFAULT", "only one of"),
        (hinted(avroAttributes="text"), "INVALID_VALUE", "must be a mapping"),
        (hinted(avroAttributes={"type": "int"}), "INVALID_VALUE", "can't set type"),
        (hinted(avroAttributes={"logicalType": "uuid"}), "INVALID_VALUE", "can't set logicalType"),
        (hinted(avroFieldAttributes={"name": "y"}), "INVALID_VALUE", "can't set name"),
        (hinted(avroFieldAttributes={"default": 1}), "INVALID_DEFAULT", "doesn't fit"),
        (hinted(avroSchema=None), "MISSING_KEY", "in quotes"),
        (hinted(avroSchema="[int"), "INVALID_VALUE", "not JSON"),
        (hinted(avroSchema="Nowhere"), "UNKNOWN_TYPE", "undefined type Nowhere"),
        (hinted(avroSchema={"type": "array"}), "INVALID_SCHEMA", "has no items"),
        (hinted(avroSchema=["int", "int"]), "INVALID_SCHEMA", "not valid Avro"),
        (hinted(keys={"required": True}, avroSchema=["null", "int"]), "INVALID_VALUE", "allows null"),
        (hinted(avroSchema=["int", "long"], avroDefault=1), "INVALID_DEFAULT", "avroFieldAttributes"),
        (hinted("array", keys={"items": hinted(avroHasDefault=False)}), "INVALID_VALUE", "not on its items"),
    ],
)
def test_a_wrong_hint_is_one_error_at_its_value(wrong, code, said):
    contract = document(wrong)
    (finding,) = linted(contract).findings

    assert (finding.severity, finding.code.name, said in str(finding)) == ("error", code or "DUPLICATE_NAME", True)
    assert not code or '"value"' in json.dumps(contract, indent=1).splitlines()[finding.position.line - 1]


def test_a_json_topic_refuses_verbatim_avro_and_enforces_a_size():
    (finding,) = linted(document(hinted(avroSchema=["int", "string"]), servers=JSON_SERVERS)).findings
    assert (finding.severity, finding.message) == ("error", "avroSchema can't be checked on a JSON topic")

    sized = hinted(keys={"physicalType": "bytes"}, avroSize=3, avroName="Three", avroUnion="nullLast")
    simulation = Simulation(document(sized, servers=JSON_SERVERS))
    assert simulation.broken(b'{"x": "YWJj"}', b'{"x": "YQ=="}') == [[], ["x.size"]]


@pytest.mark.parametrize(
    "promise",
    [
        hinted(keys={"unique": True}, avroSchema=["int", "string"]),
        hinted(keys={"logicalTypeOptions": {"pattern": "a"}}, avroSchema=["int", "string"]),
        prop("x", "array", logicalTypeOptions={"uniqueItems": True}, items=hinted(avroSchema=["int", "string"])),
    ],
)
def test_a_rule_on_verbatim_values_is_reported_as_only_written(promise):
    assert [finding.code.name for finding in linted(document(promise)).findings] == ["NOT_ENFORCED"]


def test_null_in_a_verbatim_type_is_judged_per_record_and_its_bytes_are_walked():
    simulation = Simulation(drafted(PAYMENT))
    theirs = simulation.add_schema(record("Theirs", field("pays", [CARD, "null", "string"])))
    records = {"pays": "cash"}, {"pays": {"last": 1, "brand": "A"}}, {"pays": None}, b"\0\0\0\0\2\0\2\x08\0"

    assert simulation.broken(*records, schema=theirs) == [[], [], ["pays.required"], ["malformed"]]


@pytest.mark.parametrize(
    ("written", "fits"),
    [
        ("string", True),
        (record("Other", field("brand", enum("E", "B")), field("last", "int"), field("more", "int")), True),
        (["string", "int"], False),
        (record("Card", field("last", "long")), False),
        (record("Card", field("last", ["null", "long"]), field("brand", enum("E", "A"))), False),
        (record("Card", field("last", "long"), field("brand", enum("E", "A", "C"))), False),
        (record("Card", field("last", "long"), field("brand", enum("E", "A")), field("n", "long")), False),
    ],
)
def test_a_producer_fits_a_verbatim_type_if_all_that_it_can_write_does(written, fits):
    writer = parse_writer(json.dumps(record("Parcel", field("pays", written))))
    assert [name for name, _ in misfits(model(drafted(PAYMENT)).topics[0], writer)] == ([] if fits else ["pays"])


def tree(*more, value="int"):
    branches = (field(side, ["null", "Node"], default=None) for side in ("left", "right"))
    return record("Node", field("value", value), *branches, *more)


def test_a_recursive_type_gains_a_field_in_a_minor_and_old_producers_still_fit():
    old, new = model(drafted(tree())), model(drafted(tree(field("note", ["null", "string"], default=None))))
    unlike = record("Top", field("value", "int"), field("left", tree(value="string")))

    assert [change.code.name for change in diff(old, new)] == ["FIELD_ADDED"]
    assert misfits(new.topics[0], parse_writer(json.dumps(tree()))) == []
    assert [name for name, _ in misfits(new.topics[0], parse_writer(json.dumps(unlike)))] == ["left"]


def test_a_loosened_topic_keeps_its_verbatim_types_whole():
    topic = model(drafted(tree(field("a", enum("E", "X")), field("b", ["E", "int"])))).topics[0]
    schema = fastavro.parse_schema(avro_schema(lenient(topic, keeps_defaults=False)))
    leaf = {"value": 1, "left": None, "right": None, "a": "X", "b": "X"}

    assert fastavro.validate(leaf | {"value": None, "a": "any", "right": leaf}, schema)
    assert not fastavro.validate(leaf | {"b": "any"}, schema, raise_errors=False)


def typed(type_, **more):
    return field("x", type_, **more)


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        (typed(["int", "string"]), typed(["int", "string", "bytes"]), {"TYPE_CHANGED"}),
        (typed(["int", "string"]), typed("int"), {"TYPE_CHANGED"}),
        (typed(["int", CARD]), typed(["int", CARD | {"doc": "New"}]), {"DESCRIPTION_CHANGED"}),
        (typed(fixed("F", 2)), typed(fixed("G", 2)), {"TYPE_RENAMED"}),
        (typed(fixed("F", 2)), typed(fixed("F", 3)), {"TYPE_CHANGED", "RULE_TIGHTENED", "BOUND_RELAXED"}),
        (typed(CARD), typed(CARD | {"name": "Other"}), {"TYPE_RENAMED"}),
        (typed(CARD), typed(CARD | {"doc": "New"}), {"DESCRIPTION_CHANGED"}),
        (typed(CARD), typed(CARD | {"aliases": ["Old"]}), {"SCHEMA_ADJUSTED"}),
        (typed(CARD | {"aliases": ["Old"]}), typed(CARD), {"ALIAS_REMOVED"}),
        (typed(enum("E", "A", default="A")), typed(enum("E", "A")), {"DEFAULT_CHANGED"}),
        (typed({"type": "long", "connect.name": "a"}), typed({"type": "long", "connect.name": "b"}), {"TYPE_CHANGED"}),
        (typed({"type": "long", "x": 1}), typed({"type": "long", "x": True}), {"TYPE_CHANGED"}),
        (typed("long"), typed("long", order="ignore"), {"TYPE_CHANGED"}),
        (typed(["null", "int"]), typed(["int", "null"]), {"SCHEMA_ADJUSTED"}),
        (typed(["null", "int"]), typed(["null", "int"], default=None), {"SCHEMA_ADJUSTED"}),
        (typed(["null", "int"], default=None), typed(["null", "int"]), {"DEFAULT_CHANGED"}),
        (typed(array("int"), default=[1]), typed(array("int"), default=[2]), {"DEFAULT_CHANGED"}),
    ],
)
def test_diff_names_each_change_to_the_avro(old, new, codes):
    before, after = (model(drafted(record("Parcel", each))) for each in (old, new))
    assert {change.code.name for change in diff(before, after)} == codes
    assert diff(after, model(drafted(record("Parcel", new)))) == []


def test_adding_an_optional_field_without_a_default_is_a_break():
    before, after = (record("Parcel", typed("int"), *more) for more in ([], [field("y", ["null", "int"])]))
    assert diff(model(drafted(before)), model(drafted(after)))[0].code.name == "SCHEMA_INCOMPATIBLE"

import itertools
import json
import re

import pytest

from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.formats.avro.schema.compiler import avro_schema, schema_text
from tests.support.contracts import document, linted, model, prop
from tests.support.tools import ROOT


def hints(**values):
    return [{"property": name, "value": value} for name, value in values.items()]


def schema(*properties):
    return avro_schema(model(document(*properties)).topics[0])


def compiled(**keys):
    """One required property's Avro type, and the codes of its findings."""
    result = linted(document({"name": "x", "required": True, **keys}))
    type_ = result.contract and avro_schema(result.contract.topics[0])["fields"][0]["type"]
    return type_, [finding.code for finding in result.findings]


def spelled(type_):
    if isinstance(type_, str):
        return type_
    digits = "({precision},{scale})".format(**type_) if "precision" in type_ else ""
    return f"{type_['type']}/{type_['logicalType']}{digits}"


def documented_types():
    table = (ROOT / "docs/reference/types.md").read_text().partition("## Single values")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.+) \| (.+) \|$", table, re.MULTILINE)[1:]
    assert len(rows) > 20
    return [
        (logical, physical, avro)
        for logical, cell, avro in rows
        for physical in re.findall(r"none|(?<=`)\w[^`]*", cell)
    ]


@pytest.mark.parametrize(("logical", "physical", "avro"), documented_types())
def test_each_documented_type_compiles_as_documented_in_any_letter_case(logical, physical, avro):
    for case in (str, str.upper):
        type_, codes = compiled(logicalType=case(logical), physicalType=None if physical == "none" else case(physical))
        assert spelled(type_) + ", with a warning" * (codes == [Code.ASSUMED_TYPE]) == avro
        assert codes in ([], [Code.ASSUMED_TYPE])


@pytest.mark.parametrize(
    ("keys", "avro"),
    [
        ({"physicalType": "BIGINT"}, "long"),
        ({"physicalType": "number"}, "double"),
        ({"physicalType": "decimal(10,2) unsigned"}, "bytes/decimal(10,2)"),
        ({"physicalType": "LowCardinality(Nullable(String))"}, "string"),
        ({"logicalType": "string", "physicalType": "geography"}, "string"),
        ({"logicalType": "integer", "logicalTypeOptions": {"format": "u32"}}, "long"),
        ({"logicalType": "number", "logicalTypeOptions": {"format": "f32"}}, "float"),
        ({"logicalType": "string", "logicalTypeOptions": {"format": "uuid"}}, "string/uuid"),
        ({"logicalType": "string", "logicalTypeOptions": {"format": "binary"}}, "bytes"),
        ({"logicalType": "timestamp", "logicalTypeOptions": {"timezone": False}}, "long/local-timestamp-millis"),
        ({"logicalType": "object", "physicalType": "bytes"}, "bytes"),
        ({"logicalType": "string", "enum": [{"value": "a"}]}, "string"),
        ({"logicalType": "integer", "customProperties": hints(avroType="long")}, "long"),
        ({"customProperties": hints(avroType="long", avroLogicalType="time-micros")}, "long/time-micros"),
        ({"physicalType": "decimal", "customProperties": hints(precision="9", scale=2)}, "bytes/decimal(9,2)"),
    ],
)
def test_options_hints_and_lone_physical_types_decide_the_type(keys, avro):
    type_, codes = compiled(**keys)
    assert (spelled(type_), codes) == (avro, [])


@pytest.mark.parametrize(
    ("keys", "avro"),
    [
        ({"logicalType": "array", "items": {"logicalType": "integer"}}, {"items": "int"}),
        ({"logicalType": "array", "items": {"logicalType": "integer", "required": False}}, {"items": ["null", "int"]}),
        ({"physicalType": "array<bigint>"}, {"items": "long"}),
        ({"logicalType": "vector"}, {"items": "float"}),
        ({"logicalType": "vector", "logicalTypeOptions": {"elementType": "float64"}}, {"items": "double"}),
        ({"logicalType": "map", "map": {"value": {"logicalType": "boolean"}}}, {"values": "boolean"}),
        ({"logicalType": "object", "physicalType": "map<string, int>"}, {"values": "int"}),
        (
            {"physicalType": "map", "customProperties": hints(values="long")},
            {"values": "long"},
        ),
    ],
)
def test_containers_hold_their_contents(keys, avro):
    assert compiled(**keys) == ({"type": "array" if "items" in avro else "map", **avro}, [])


@pytest.mark.parametrize(
    "keys",
    [
        {"logicalType": "object"},
        {"logicalType": "object", "properties": []},
        {"logicalType": "array"},
        {"logicalType": "array", "items": {}},
        {"logicalType": "map"},
        {"physicalType": "enum", "enum": ["not legal"]},
    ],
)
def test_an_incomplete_type_is_a_string_with_a_warning(keys):
    assert compiled(**keys) == ("string", [Code.ASSUMED_TYPE])


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"physicalType": "geography"},
        {"logicalType": "strng"},
        {"physicalType": "decimal(2,5)"},
        {"physicalType": "decimal(0)"},
        {"logicalType": "integer", "logicalTypeOptions": {"format": "i128"}},
        {"logicalType": "string", "customProperties": hints(avroLogicalType="duration")},
        {"logicalType": "map", "map": {"key": {"logicalType": "integer"}, "value": {"logicalType": "string"}}},
    ],
)
def test_a_type_that_cannot_be_mapped_is_an_error(keys):
    assert compiled(**keys) == (None, [Code.UNKNOWN_TYPE])


@pytest.mark.parametrize(
    "keys",
    [
        {"logicalType": "string", "properties": [prop("a")]},
        {"logicalType": "object", "properties": [prop("a")], "items": prop("b")},
        {"logicalType": "array", "properties": [prop("a")], "items": prop("b")},
    ],
)
def test_contents_are_never_dropped_in_silence(keys):
    assert compiled(**keys) == (None, [Code.INVALID_VALUE])


def test_a_list_of_values_is_a_union():
    field = prop("x", "map", required=True, customProperties=hints(values='["string", "long"]'))
    (topic,) = read_contract(json.dumps(document(field)), {}).contract.topics
    assert avro_schema(topic)["fields"][0]["type"] == {"type": "map", "values": ["string", "long"]}


def test_only_required_and_key_fields_are_not_nullable():
    assert schema(prop("a", required=True), prop("b", primaryKey=True), prop("c"))["fields"] == [
        {"name": "a", "type": "string"},
        {"name": "b", "type": "string"},
        {"name": "c", "type": ["null", "string"], "default": None},
    ]


@pytest.mark.parametrize(
    ("logical", "written", "type_", "default"),
    [
        ("string", "null", ["null", "string"], None),
        ("string", "007", ["string", "null"], "007"),
        ("integer", "7", ["int", "null"], 7),
        ("number", 0.5, ["double", "null"], 0.5),
        ("boolean", "False", ["boolean", "null"], False),
        ("date", "1970-01-03", [{"type": "int", "logicalType": "date"}, "null"], 2),
    ],
)
def test_a_default_is_read_by_its_fields_type(logical, written, type_, default):
    (field,) = schema(prop("x", logical, customProperties=hints(avroDefault=written)))["fields"]
    assert field == {"name": "x", "type": type_, "default": default}


@pytest.mark.parametrize("written", [None, "null", "seven", 1.5, 2**31, [1]])
def test_a_default_that_does_not_fit_is_an_error(written):
    result = compiled(logicalType="integer", customProperties=hints(avroDefault=written))
    assert result == (None, [Code.INVALID_DEFAULT])


@pytest.mark.parametrize(("business_name", "name"), [("Colour", "Colour"), ("The colour", "x")])
@pytest.mark.parametrize("values", [{"enum": [{"value": "A"}, "B"]}, {"customProperties": hints(enum=["A", "B"])}])
def test_an_enum_is_named_after_a_legal_business_name(business_name, name, values):
    result = compiled(logicalType="string", physicalType="enum", businessName=business_name, **values)
    assert result == ({"type": "enum", "name": name, "symbols": ["A", "B"]}, [])


@pytest.mark.parametrize("key", ["namespace", "avroNamespace"])
def test_the_record_has_a_legal_name_its_hints_and_descriptions_but_no_version(key):
    contract = document(prop("x", description="Größe", customProperties=hints(avroAliases="y")), version="7.8.9")
    contract["schema"][0] |= {
        "name": "Café order",
        "description": "One order",
        "customProperties": hints(**{key: "my-shop.eu"}, avroAliases=["Sale"]),
    }
    assert json.loads(schema_text(model(contract).topics[0])) == {
        "type": "record",
        "name": "Cafe_order",
        "namespace": "my_shop.eu",
        "doc": "One order",
        "aliases": ["my_shop.eu.Sale"],
        "fields": [{"name": "x", "type": ["null", "string"], "default": None, "doc": "Größe", "aliases": ["y"]}],
    }


def test_a_record_of_items_is_named_after_them_or_their_array():
    items = {"logicalType": "object", "properties": [prop("a")]}
    assert compiled(logicalType="array", items=items)[0]["items"]["name"] == "x"
    assert compiled(logicalType="array", items=items | {"name": "Line"})[0]["items"]["name"] == "Line"


def test_clashing_names_are_settled_alike_in_any_property_order():
    def record(name, *properties):
        return prop(name, "object", required=True, properties=list(properties))

    properties = [
        record("address", prop("a")),
        record("billing", record("address", prop("b"))),
        record("shipping", record("address", prop("c"))),
        record("Parcel", prop("d")),
    ]
    for order in itertools.permutations(properties):
        types = {field["name"]: field["type"] for field in schema(*order)["fields"]}
        assert "namespace" not in types["address"]
        assert types["billing"]["fields"][0]["type"]["namespace"] == "Parcel.billing.address"
        assert types["shipping"]["fields"][0]["type"]["namespace"] == "Parcel.shipping.address"
        assert types["Parcel"]["namespace"] == "Parcel.Parcel"

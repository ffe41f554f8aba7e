"""A producer's own schema fits by its fields. What a schema can't settle is judged record by record."""

import pytest

from tests.support.contracts import document, prop
from tests.support.simulation import Simulation

STATE = {"type": "enum", "name": "State", "symbols": ["LOST", "SENT"]}
SENT_ONLY = {"enum": [{"value": "SENT"}]}


def record(name="com.acme.Event", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": each} for key, each in fields.items()]}


def defaulting(value):
    return {"required": True, "customProperties": [{"property": "avroDefault", "value": value}]}


def judged(contract, schema, *records):
    topic = Simulation(contract)
    return topic.send(*records, schema=topic.add_schema(schema))


def broken(field, schema, *records):
    return [[each.rule for each in found] for found in judged(document(field), schema, *records)]


def test_record_names_field_order_and_further_fields_make_no_difference():
    field = prop("to", "object", properties=[prop("zip", logicalTypeOptions={"minLength": 2}), prop("city")])
    schema = record(extra="long", to=record("org.other.Place", city="string", zip="string"))
    records = [{"extra": 1, "to": {"city": "x", "zip": code}} for code in ("ab", "a")]
    assert broken(field, schema, *records) == [[], ["to.zip.minLength"]]


@pytest.mark.parametrize(
    ("field", "written", "good", "bad", "rule"),
    [
        (prop("x", **SENT_ONLY), STATE, "SENT", "LOST", "x.enum"),
        (prop("x", **SENT_ONLY), ["null", STATE], None, "LOST", "x.enum"),
        (prop("x", physicalType="enum", **SENT_ONLY), "string", "SENT", "other", "x.enum"),
        (prop("x", physicalType="enum", **SENT_ONLY), STATE, "SENT", "LOST", "x.enum"),
        (prop("x", required=True), ["null", {"type": "string", "avro.java.string": "String"}], "", None, "x.required"),
        (prop("x", required=True), ["string", "null"], "", None, "x.required"),
        (prop("x", "integer"), "long", 2**31 - 1, 2**31, "schema"),
        (prop("x", "integer"), ["null", "long"], -(2**31), -(2**31) - 1, "schema"),
        (
            prop("x", "array", items={"logicalType": "integer"}),
            {"type": "array", "items": "long"},
            [1],
            [2**40],
            "schema",
        ),
        (prop("x", "integer", physicalType="long", logicalTypeOptions={"minimum": 0}), "int", 0, -1, "x.minimum"),
        (prop("x", "number", logicalTypeOptions={"maximum": 1}), "float", 1.0, 1.5, "x.maximum"),
    ],
)
def test_nulls_width_and_enums_are_judged_per_record(field, written, good, bad, rule):
    assert broken(field, record(x=written), {"x": good}, {"x": bad}, {"x": good}) == [[], [rule], []]


def test_an_absent_field_is_null_or_takes_its_default():
    schema, value = record(other="int"), {"other": 1}
    assert broken(prop("x", **SENT_ONLY), schema, value) == [[]]
    assert broken(prop("x", **SENT_ONLY, **defaulting("SENT")), schema, value) == [[]]
    assert broken(prop("x", unique=True, **defaulting("same")), schema, value, value) == [[], ["x.unique"]]


@pytest.mark.parametrize(
    ("field", "schema", "where", "why"),
    [
        (prop("x", required=True), record(y="int"), "x", "it lacks the required field x"),
        (prop("x"), record(x="long"), "x", "writes x as long, but the contract says string"),
        (prop("x"), record(x=["string", "long"]), "x", "string or long"),
        (prop("x", "integer"), record(x="double"), "x", "writes x as double"),
        (prop("x", "timestamp"), record(x="long"), "x", "timestamp-millis"),
        (prop("x", "timestamp"), record(x={"type": "long", "logicalType": "timestamp-micros"}), "x", "micros"),
        (prop("x", "timestamp"), record(x={"type": "long", "logicalType": "local-timestamp-millis"}), "x", "local"),
        (
            prop("x", "number", physicalType="decimal(9,2)"),
            record(x={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}),
            "x",
            "decimal(9,3)",
        ),
        (
            prop("x", "array", items={"logicalType": "string"}),
            record(x={"type": "array", "items": "int"}),
            "x[]",
            "int",
        ),
        (prop("x", "object", properties=[prop("y", required=True)]), record(x=record("In", z="int")), "x.y", "lacks"),
        (prop("x"), {"type": "string"}, "", "not a record"),
    ],
)
def test_each_kind_of_misfit_names_the_field(field, schema, where, why):
    ((violation,),) = judged(document(field), schema, b"\0\0\0\0\2")
    assert (violation.rule, violation.field) == ("schema", where)
    assert why in violation.message


def test_a_contract_that_rejects_unknown_fields_names_them():
    contract = document(prop("x"), settings={"unknownFields": "reject"})
    ((violation,),) = judged(contract, record(x="string", y="int"), {"x": "", "y": 1})
    assert (violation.rule, violation.field) == ("schema", "y")

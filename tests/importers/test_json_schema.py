"""What a JSON Schema's draft keeps, and what it says that it doesn't."""

import json
import re
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from ruamel.yaml import YAML

from gatekeeper.errors import UsageError
from gatekeeper.registry.client import Registry
from tests.importers.json_schemas import from_schema
from tests.support.contracts import model
from tests.support.tools import ROOT

NEW = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
OLD = {"$schema": "http://json-schema.org/draft-04/schema#"}
TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def closed(schema):
    return schema | {"additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "sound", "unsound"),
    [
        (WHOLE | {"minimum": 1, "exclusiveMaximum": 2**70}, [1, 2**69], [0, 2**70, "1", None]),
        ({"type": "number", "maximum": 1.7976931348623157e308, "multipleOf": 0.01}, [0.07, 3], [0.075]),
        ({"allOf": [TEXT | {"pattern": "^a"}, {"pattern": "z$", "maxLength": 3}]}, ["az"], ["a", "z", "abcz"]),
        (TEXT | {"format": "date-time"}, ["1998-12-31t23:59:60z", "2030-01-31T09:30:00.123456789-01:00"], ["soon"]),
        (TEXT | {"format": "date-time", "pattern": "Z$"}, ["2030-01-31T09:30:00Z"], ["2030-01-31T09:30:00+01:00"]),
        (TEXT | {"format": "email"}, ["a@b.example"], ["a"]),
        ({"oneOf": [{"const": "NO", "title": "Norway"}, {"const": "${HOME}"}]}, ["NO", "${HOME}"], ["SE", False]),
        ({"type": ["string", "integer"]}, ["a", 1], [True, 0.5]),
        ({"type": "array", "items": WHOLE, "minItems": 1, "uniqueItems": True}, [[1, 2]], [[], [1, 1], [None]]),
        (closed({"type": "object", "patternProperties": {"^x": WHOLE}}), [{}, {"x1": 1}], [{"y": 1}, {"x": "1"}]),
    ],
)
def test_a_required_field_keeps_its_constraints(schema, sound, unsound):
    drafted = from_schema(record("a", a=schema))
    assert drafted.draft.left_out == []
    assert drafted.judged(*({"a": each} for each in sound)) == [[]] * len(sound)
    assert all(drafted.judged({}, *({"a": each} for each in unsound)))


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["null", "integer"], "minimum": 1},
        {"oneOf": [NULL | {"title": "Not included"}, WHOLE | {"minimum": 1}]},
        {"anyOf": [{"enum": [1]}, NULL]},
        WHOLE | {"nullable": True, "minimum": 1},
    ],
)
def test_a_required_field_that_may_be_null_is_not_blamed_for_it(schema):
    drafted = from_schema(record("a", a=schema))
    assert [*map(bool, drafted.judged({"a": None}, {"a": 1}, {"a": 0}))] == [False, False, True]
    assert "That a must be present" in drafted.left_out


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        (TEXT | {"not": {"const": "x"}}, "The keyword not of a."),
        (TEXT | {"default": "x"}, "The keyword default of a."),
        (TEXT | {"format": "phone"}, "The format 'phone' of a."),
        (TEXT | {"pattern": "(a)\\1"}, "The pattern of a: "),
        (TEXT | {"pattern": "("}, "The pattern of a: "),
        (TEXT | {"maxLength": "5"}, "The keyword maxLength of a: its value is not one"),
        (TEXT | {"maxLength": -1}, "The maxLength of a: it is not a count."),
        (WHOLE | {"minimum": 2, "maximum": 1}, "The bounds of a"),
        ({"type": "text"}, "The type of a"),
        ({"type": ["string", "object"]}, "The field a, with all that is said of it"),
        ({"$ref": "https://shop.example/money.json"}, "The $ref https://shop.example/money.json of a"),
        ({"$ref": "#/nowhere"}, "The $ref #/nowhere of a"),
        ({"anyOf": [TEXT | {"maxLength": 1}, TEXT | {"minLength": 3}]}, "The anyOf of a"),
        ({"type": "array", "prefixItems": [TEXT], "items": WHOLE}, "The schemas for each position of a."),
        ({"type": "array", "items": record(b=TEXT), "uniqueItems": True}, "The keyword uniqueItems of a."),
        (record(b=TEXT) | {"minProperties": 1}, "The keyword minProperties of a."),
        (record(**{"${X}": TEXT, "b": TEXT}), "The field 'a.${X}'"),
    ],
)
def test_what_is_not_carried_over_is_named(schema, named):
    assert named in from_schema(record("a", "id", a=schema, id=TEXT)).left_out


def test_drafts_differ_on_exclusive_bounds_and_on_keywords_beside_a_reference():
    whole = {"definitions": {"n": WHOLE}} | record("a", a={"$ref": "#/definitions/n", "minimum": 5})
    assert from_schema(NEW | whole).judged({"a": 1}) == [["a.minimum"]]
    old = from_schema(OLD | whole)
    assert (old.judged({"a": 1}), "beside a $ref" in old.left_out) == ([[]], True)
    exclusive = from_schema(OLD | record(a=WHOLE | {"minimum": 1, "exclusiveMinimum": True}))
    assert exclusive.judged({"a": 1}, {"a": 2}) == [["a.exclusiveMinimum"], []]


def test_references_are_followed_by_pointer_anchor_and_id():
    inner = {"$id": "inner.json", "$defs": {"a/b c": TEXT}, "$ref": "#/$defs/a~1b%20c"}
    definitions = {"a/b c": WHOLE, "named": {"$anchor": "flag", "type": "boolean"}, "inner": inner}
    uses = {"a": "#/$defs/a~1b%20c", "b": "#flag", "c": "inner.json", "d": "urn:x#/properties/b", "e": "root.json#flag"}
    schema = NEW | {"$id": "https://shop.example/root.json", "$defs": definitions}
    drafted = from_schema(schema | record(**{name: {"$ref": each} for name, each in uses.items()}))
    assert drafted.types == {"a": "long", "b": "boolean", "c": "string", "e": "boolean"}


def test_a_recursive_schema_is_checked_down_to_where_it_repeats():
    drafted = from_schema(record("id", id=WHOLE, parts={"type": "array", "items": {"$ref": "#"}}, up={"$ref": "#"}))
    deep = {"id": 1, "parts": [{"id": 2, "parts": [{"id": 3}]}], "up": {"id": 0}}
    assert drafted.judged(deep, {"id": 1, "parts": [1]}) == [[], ["schema"]]
    assert "The contents of parts[], up, where any object or array passes: it contains itself." in drafted.left_out
    assert from_schema({"allOf": [{"$ref": "#"}], "anyOf": [{"$ref": "#"}]} | record(a=TEXT)).types == {"a": "string"}


def test_unknown_fields_are_rejected_only_if_every_object_refuses_them():
    strict = from_schema(closed(record(a=closed(record(b=TEXT)))))
    assert strict.judged({"a": {"b": ""}}, {"x": 1}, {"a": {"x": 1}}) == [[], ["schema"], ["schema"]]
    for schema in (record(a=record(b=TEXT)), record(b=TEXT, a={})):
        loose = from_schema(closed(schema))
        assert (loose.judged({"a": {"x": 1}}), "has no other members" in loose.left_out) == ([[]], True)


def test_descriptions_and_marks_of_personal_data_are_kept():
    marks = {"a": {"confluent:tags": ["PII"]}, "b": {"x-sensitive": True}, "c": {"format": "password"}, "d": {}}
    drafted = from_schema(record(**{name: TEXT | each | {"description": "Kept."} for name, each in marks.items()}))
    fields = drafted.topic.record.children
    assert [(each.hidden, each.description) for each in fields] == [(True, "Kept.")] * 3 + [(False, "Kept.")]
    assert from_schema(record(a=TEXT) | {"x-pii": True}).topic.record.children[0].hidden


PERSONAL = TEXT | {"x-pii": True}


@pytest.mark.parametrize(
    ("member", "is_hidden"),
    [
        ({"oneOf": [record(card=PERSONAL), record(cash=WHOLE)]}, True),
        ({"oneOf": [{"$ref": "#/definitions/card"}, record(cash=WHOLE)]}, True),
        ({"anyOf": [PERSONAL, WHOLE]}, True),
        ({"type": "array", "prefixItems": [PERSONAL]}, True),
        ({"type": "object", "patternProperties": {"^a": PERSONAL, "^b": WHOLE}}, True),
        (record(shown=TEXT, other=PERSONAL | {"type": ["string", "object"]}), True),
        (record(shown=TEXT, other=PERSONAL), False),
        ({"oneOf": [record(pii=TEXT, again={"$ref": "#/properties/a"}), record(cash=WHOLE)]}, False),
    ],
)
def test_a_mark_within_what_is_left_out_classifies_the_field_that_holds_it(member, is_hidden):
    drafted = from_schema(record(a=member, b=TEXT) | {"definitions": {"card": record(number=PERSONAL)}})

    assert [each.hidden for each in drafted.topic.record.children] == [is_hidden, False]


def test_a_draft_says_that_it_cannot_hide_a_marked_field_which_it_leaves_out():
    drafted = from_schema(record(a=PERSONAL | {"type": ["string", "object"]}, b=TEXT))

    assert "That a holds personal data" in drafted.text


def test_a_choice_of_objects_with_a_constant_field_gives_event_types(cli):
    placed = record("total", kind={"const": "order.placed"}, v={"const": "1"}, total=WHOLE)
    ended = record(kind={"enum": ["Paid", "Lost"]}, v={"const": "1"})
    schema = record("id", id=TEXT) | {"oneOf": [{"$ref": "#/definitions/placed"}, ended]}
    Path("a.json").write_text(json.dumps(schema | {"definitions": {"placed": placed}}))

    (topic,) = model(cli("import", "a.json", "--topic", "orders").out).topics

    required = {each.event_type: {it.name for it in each.record.children if it.required} for each in topic.objects}
    assert required == {"order.placed": {"id", "kind", "total"}, "Paid": {"id", "kind"}, "Lost": {"id", "kind"}}
    assert (topic.name, topic.event_type_field) == ("orders", ("kind",))


def test_yaml_gives_the_same_draft_as_json():
    text = "type: object\nproperties:\n  a: {type: [string, null], enum: [NO, 2030-01-31, '1']}\n"
    text += "  b: {type: number, maximum: 1e3}\nadditionalProperties: False\n"
    a = {"type": ["string", "null"], "enum": ["NO", "2030-01-31", "1"]}
    assert from_schema(text).text == from_schema(closed(record(a=a, b={"type": "number", "maximum": 1000}))).text


def doubling(make):
    levels = {f"n{level}": make({"$ref": f"#/$defs/n{level + 1}"}) for level in range(40)}
    return record(a={"$ref": "#/$defs/n0"}) | {"$defs": levels | {"n40": TEXT}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (doubling(lambda inner: record(a=inner, b=inner, c=TEXT)), "too large"),
        (doubling(lambda inner: {"anyOf": [inner, inner]}), "too large"),
        (record(**{f"f{n}": {"$ref": "#/x"} for n in range(99)}) | {"x": TEXT | {"title": "x" * 20_000}}, "too large"),
        (NEW | {"type": "array"}, "doesn't describe an object"),
        ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, "lists no property .* The oneOf of the document"),
        ({"$ref": "other.json"}, "lists no property .* other.json"),
    ],
)
def test_a_schema_that_gives_no_draft_is_refused_with_the_cause(schema, cause):
    with pytest.raises(UsageError, match=cause):
        from_schema(schema)


def test_a_subject_is_read_with_the_schemas_that_it_refers_to(cli, sandbox_url):
    registry = Registry(sandbox_url, {})
    registry.register("money", Schema(json.dumps({"definitions": {"cents": WHOLE | {"minimum": 0}}}), "JSON"))
    schema = record("fee", fee={"$ref": "money.json#/definitions/cents"})
    registry.register("fees-value", Schema(json.dumps(schema), "JSON", [SchemaReference("money.json", "money", 1)]))

    (topic,) = model(cli("import", "subject:fees-value", "--registry-url", sandbox_url).out).topics

    assert (topic.name, topic.format) == ("fees", "json")
    assert {rule.id for rule in topic.rules} == {"fee.required", "fee.minimum"}


def test_the_example_contract_has_the_fields_of_the_schema_in_the_guide():
    schema = re.search(r"```json\n(.*?)```", (ROOT / "docs/guides/import.md").read_text(), re.DOTALL)[1]
    (example,) = YAML(typ="safe").load(ROOT / "contracts/reviews.odcs.yaml")["schema"]
    assert from_schema(schema, "reviews.schema.json").data["schema"] == [example]

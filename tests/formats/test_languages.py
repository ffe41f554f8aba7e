import json
from types import SimpleNamespace

import fastavro
import pytest

from gatekeeper.formats.avro.schema.compatibility import refusal
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.formats.languages import breaks, compiled_schemas, conflicts, name_clashes
from tests.support.contracts import JSON_SERVERS, custom, document, model, prop

ID = prop("id", required=True)


def event(name, *properties, topic="orders", namespace="shop"):
    hints = [{"property": "avroNamespace", "value": namespace}] if namespace else []
    return {"name": name, "physicalName": topic, "properties": list(properties or [ID]), "customProperties": hints}


def part(name, *properties, type_name=None):
    hints = [{"property": "avroName", "value": type_name}] if type_name else []
    return prop(name, "object", required=True, properties=list(properties), customProperties=hints)


def contract_of(*objects, **settings):
    return model(document(schema=list(objects), customProperties=custom(**settings)))


def compiled(*objects, **settings):
    return compiled_schemas(contract_of(*objects, **settings).topics[0])


def named_types(schema):
    assert refusal(schema.text) == ""
    found = {}
    fastavro.parse_schema(json.loads(schema.text), found)
    return {name: [field["name"] for field in each["fields"]] for name, each in found.items()}


def test_one_avro_object_is_one_record_under_the_topics_subject():
    (topic,) = model(document(ID)).topics
    (schema,) = compiled_schemas(topic)
    assert (schema.subject, schema.schema_type, schema.suffix) == ("parcels-value", "AVRO", ".avsc")
    assert schema.text == schema_text(topic)


@pytest.mark.parametrize("more", [{"servers": JSON_SERVERS}, {"settings": {"envelope": "debezium"}}])
def test_json_and_change_events_compile_to_nothing(more):
    assert compiled_schemas(model(document(ID, **more)).topics[0]) == []


@pytest.mark.parametrize(
    ("strategy", "subjects"),
    [
        ("TopicNameStrategy", ["orders-value"]),
        ("TopicRecordNameStrategy", ["orders-shop.Placed", "orders-shop.Paid"]),
        ("RecordNameStrategy", ["shop.Placed", "shop.Paid"]),
    ],
)
def test_the_strategy_names_the_subjects(strategy, subjects):
    assert [each.subject for each in compiled(event("Placed"), event("Paid"), subjectStrategy=strategy)] == subjects
    assert [each.subject for each in compiled(event("Placed"), subjectStrategy=strategy)] == subjects[:1]


def test_a_type_that_two_objects_define_alike_is_defined_once_in_their_union():
    money = part("total", prop("cents", "integer"), type_name="Money")
    (schema,) = compiled(event("Placed", money), event("Paid", ID, money))
    assert [each["name"] for each in json.loads(schema.text)] == ["Placed", "Paid"]
    assert named_types(schema) == {"shop.Placed": ["total"], "shop.Paid": ["id", "total"], "shop.Money": ["cents"]}


@pytest.mark.parametrize("namespace", ["shop", ""])
def test_a_type_without_a_stated_name_makes_way_with_all_that_holds_it(namespace):
    def with_inner(name, field):
        return event(name, part("outer", part("inner", prop(field)), part("same", ID)), namespace=namespace)

    (schema,) = compiled(with_inner("Placed", "a"), with_inner("Paid", "b"))
    found, prefix = named_types(schema), f"{namespace}." * bool(namespace)
    assert (found[f"{prefix}inner"], found[f"{prefix}Paid.inner"]) == (["a"], ["b"])
    assert found[f"{prefix}outer"] == found[f"{prefix}Paid.outer"] == ["inner", "same"]


def test_a_stated_name_is_kept_even_by_a_later_object():
    (schema,) = compiled(event("Placed", part("to", prop("a"))), event("Paid", part("x", prop("b"), type_name="to")))
    assert (named_types(schema)["shop.Placed.to"], named_types(schema)["shop.to"]) == (["a"], ["b"])


def test_different_types_with_one_stated_name_clash_in_a_union_but_not_under_subjects_of_their_own():
    objects = [event(name, part("total", prop(name), type_name="Money")) for name in ("Placed", "Paid")]
    assert ["named shop.Money" in each.message for each in name_clashes(contract_of(*objects))] == [True]
    assert not [*name_clashes(contract_of(*objects, subjectStrategy="TopicRecordNameStrategy"))]


def test_two_topics_may_share_a_records_subject_only_if_they_agree_on_it():
    def clashes(*properties):
        objects = event("Paid"), event("Paid", *properties, topic="refunds")
        return [each.message for each in name_clashes(contract_of(*objects, subjectStrategy="RecordNameStrategy"))]

    assert clashes(ID | {"description": "Only a doc."}) == []
    assert clashes(ID, prop("note")) == ["orders and refunds differ, but would share the subject shop.Paid"]


def test_a_new_event_type_breaks_nothing_though_a_registry_only_calls_it_backward_compatible():
    (one,), (two,) = compiled(event("Placed")), compiled(event("Paid"), event("Placed", ID, prop("note")))
    assert (breaks(two, [one]), conflicts("BACKWARD", two, [one])) == ([], [])
    assert conflicts("FULL", two, [one])
    assert breaks(one, [two]) == ["it lacks the type shop.Paid"]
    (changed,) = compiled(event("Paid", prop("id", "integer", required=True)), event("Placed"))
    assert {why.partition(",")[0] for why in breaks(changed, [two])} == {"in shop.Paid"}


def test_schemas_in_different_languages_always_conflict():
    (schema,), other = compiled(event("Paid")), SimpleNamespace(schema_type="JSON", text="{}")
    assert conflicts("FULL", schema, [other]) == breaks(schema, [other]) != []
    assert conflicts("FULL", schema, [other, schema]) == conflicts("NONE", schema, [other]) == []

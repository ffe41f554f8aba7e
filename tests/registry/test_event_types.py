"""Topics with several event types, under each strategy for naming subjects, and Debezium's change events."""

import json
import struct

import pytest
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    record_subject_name_strategy,
    topic_record_subject_name_strategy,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.registry.catalog import listing_of
from gatekeeper.registry.client import Registry
from gatekeeper.registry.publication import overdue_major
from gatekeeper.registry.store import ContractStore
from tests.registry.desk import ID, NOTE, NUMERIC_ID
from tests.support.contracts import JSON_SERVERS, custom, model, prop
from tests.support.proxy import Reply, Request

TOPIC, TOPIC_RECORD, RECORD = "TopicNameStrategy", "TopicRecordNameStrategy", "RecordNameStrategy"
NAMERS = {
    TOPIC: topic_subject_name_strategy,
    TOPIC_RECORD: topic_record_subject_name_strategy,
    RECORD: record_subject_name_strategy,
}
ID_FIELD = {"name": "id", "type": "string"}
DAY_MS = 86_400_000


def events(desk, version, strategy, *, topic=None, settings=None, **types):
    """Its namespace is the desk's name, so that the subjects of its records are its own."""
    topic = topic or desk.name
    objects = [{"name": name, "physicalName": topic, "properties": fields} for name, fields in types.items()]
    properties = [
        *custom(subjectStrategy=strategy, **settings or {}),
        {"property": "avroNamespace", "value": desk.name},
    ]
    return desk.contract(version, topic=topic, schema=objects, customProperties=properties)


def subject(desk, strategy, name):
    return {TOPIC: desk.subject, TOPIC_RECORD: f"{desk.name}-{desk.name}.{name}", RECORD: f"{desk.name}.{name}"}[
        strategy
    ]


def ids(desk, name):
    return [each["id"] for each in desk.stored(name)]


def level(desk, name):
    """Apicurio says NONE of a subject that has no level."""
    return (desk.ask("GET", f"/config/{name}") or {}).get("compatibilityLevel", "NONE")


def post(desk, name, schema, **more):
    return desk.ask("POST", f"/subjects/{name}/versions", {"schema": json.dumps(schema), **more})["id"]


def record(desk, name, *fields):
    return {"type": "record", "name": name, "namespace": desk.name, "fields": list(fields or [ID_FIELD])}


def majors(desk):
    return listing_of(desk.name, [desk.history]).majors


def at(monkeypatch, time_ms):
    monkeypatch.setattr("gatekeeper.clock.time.time_ns", lambda: time_ms * 1_000_000)


@pytest.mark.parametrize("strategy", NAMERS)
@pytest.mark.parametrize("types", [{"Placed": [ID]}, {"Placed": [ID], "Paid": [ID, NOTE]}], ids=["one", "two"])
def test_confluents_serializer_finds_what_was_registered(desk, strategy, types):
    contract = events(desk, "1.0.0", strategy, **types)
    assert "would be registered" in desk.register(contract, "--dry-run")
    assert desk.writes == []
    desk.register(contract)

    client, found = SchemaRegistryClient({"url": desk.proxy.url}), set()
    conf = {"auto.register.schemas": False, "subject.name.strategy": NAMERS[strategy]}
    for schema in compiled_schemas(model(contract).topics[0]):
        value = (f"{desk.name}.Paid", {"id": "a"}) if schema.topic.event_types else {"id": "a"}
        data = AvroSerializer(client, schema.text, conf=conf)(
            value, SerializationContext(desk.name, MessageField.VALUE)
        )
        found.add(struct.unpack(">I", data[1:5])[0])

    assert found == majors(desk)[0].schema_ids == {ids(desk, subject(desk, strategy, name))[0] for name in types}
    assert "1.0.0 unchanged" in desk.register(contract)
    assert desk.writes == []


def test_only_the_type_that_changes_gets_a_new_schema_and_versions_lists_each(desk):
    placed, paid = (subject(desk, TOPIC_RECORD, name) for name in ("Placed", "Paid"))
    desk.register(events(desk, "1.0.0", TOPIC_RECORD, Placed=[ID], Paid=[ID]))
    desk.register(events(desk, "1.1.0", TOPIC_RECORD, Placed=[ID], Paid=[ID, NOTE]))
    (only,), (first, second) = ids(desk, placed), ids(desk, paid)
    assert (desk.stored(), level(desk, placed), level(desk, paid)) == ([], "FULL_TRANSITIVE", "FULL_TRANSITIVE")
    assert majors(desk)[0].schema_ids == {only, first, second}
    assert f"{placed}: {only}, {paid}: {second}" in desk.run("versions", desk.name).out
    newest = json.loads(desk.run("versions", desk.name, "--format", "json").out)["versions"][-1]
    assert (newest["schema_ids"], newest["subjects"]) == ({desk.name: None}, {desk.name: {placed: only, paid: second}})


@pytest.mark.parametrize("strategy", NAMERS)
def test_a_major_adds_an_event_type(desk, strategy):
    desk.register(events(desk, "1.0.0", strategy, Placed=[ID], Paid=[ID]))
    desk.register(events(desk, "2.0.0", strategy, Placed=[ID], Paid=[ID], Sent=[ID]))
    sent = ids(desk, subject(desk, strategy, "Sent"))[-1]
    assert [sent in each.schema_ids for each in majors(desk)] == [False, True]


def test_a_major_takes_over_the_schemas_of_the_types_that_it_keeps(sandbox_desk):
    desk = sandbox_desk
    desk.register(events(desk, "1.0.0", TOPIC_RECORD, Placed=[ID], Paid=[ID]))
    desk.register(events(desk, "1.1.0", TOPIC_RECORD, Placed=[ID, NOTE], Paid=[ID]))
    said = desk.register(events(desk, "2.0.0", TOPIC_RECORD, Placed=[ID, NOTE], Paid=[NUMERIC_ID]))
    placed, paid = (ids(desk, subject(desk, TOPIC_RECORD, name)) for name in ("Placed", "Paid"))
    assert [each.schema_ids for each in majors(desk)] == [{*placed, paid[0]}, {*placed, paid[1]}]
    assert (said.count("this schema breaks"), "judges every record" in said) == (1, False)


def test_each_subject_is_adopted_or_written_on_its_own(desk):
    placed, paid = (subject(desk, TOPIC_RECORD, name) for name in ("Placed", "Paid"))
    theirs = post(desk, placed, record(desk, "Placed", ID_FIELD | {"doc": "Theirs."}))
    said = desk.refusal("ADOPTION_REFUSED", events(desk, "1.0.0", TOPIC_RECORD, Placed=[NUMERIC_ID], Paid=[ID]))
    assert f"the latest schema of {placed}" in said
    desk.register(events(desk, "1.0.0", TOPIC_RECORD, Placed=[ID], Paid=[ID]))
    desk.register(events(desk, "1.1.0", TOPIC_RECORD, Placed=[ID], Paid=[ID, NOTE]))
    assert (ids(desk, placed), level(desk, placed)) == ([theirs], "NONE")
    assert (len(ids(desk, paid)), level(desk, paid)) == (2, "FULL_TRANSITIVE")


def test_a_union_of_references_is_adopted_and_a_minor_goes_on_from_it(desk):
    references = []
    for name in ("Placed", "Paid"):
        post(desk, f"{desk.name}.{name}", record(desk, name))
        references.append({"name": f"{desk.name}.{name}", "subject": f"{desk.name}.{name}", "version": 1})
    theirs = post(desk, desk.subject, [each["name"] for each in references], references=references)

    assert "as string" in desk.refusal("ADOPTION_REFUSED", events(desk, "1.0.0", TOPIC, Placed=[ID], Paid=[NUMERIC_ID]))
    assert "adopted" in desk.register(events(desk, "1.0.0", TOPIC, Placed=[ID], Paid=[ID]))
    assert ids(desk, desk.subject) == [theirs]
    desk.register(events(desk, "1.1.0", TOPIC, Placed=[ID], Paid=[ID, NOTE]))
    assert (len(desk.stored()), desk.level) == (2, "FULL_TRANSITIVE")


def test_a_nullable_record_is_adopted_and_a_minor_goes_on_from_it(desk):
    post(desk, desk.subject, ["null", record(desk, "Paid")])
    assert "adopted" in desk.register(events(desk, "1.0.0", TOPIC, Paid=[ID]))
    desk.register(events(desk, "1.1.0", TOPIC, Paid=[ID, NOTE]))
    assert len(desk.stored()) == 2


def test_a_minor_may_not_drop_a_branch_that_producers_have(sandbox_desk):
    desk = sandbox_desk
    post(desk, desk.subject, [record(desk, "Placed"), record(desk, "Paid")])
    desk.register(events(desk, "1.0.0", TOPIC, Paid=[ID]))
    said = desk.refusal("INCOMPATIBLE_SCHEMA", events(desk, "1.1.0", TOPIC, Paid=[ID, NOTE]))
    assert f"lacks the type {desk.name}.Placed" in said


@pytest.mark.parametrize("strategy", [TOPIC_RECORD, RECORD])
def test_a_deleted_subject_is_restored(desk, strategy):
    contract, paid = events(desk, "1.0.0", strategy, Placed=[ID], Paid=[ID]), subject(desk, strategy, "Paid")
    desk.register(contract)
    desk.ask("DELETE", f"/subjects/{paid}")
    assert f"had been deleted from {paid}" in desk.register(contract)
    assert len(desk.stored(paid)) == 1


def test_a_notice_holds_back_only_the_changed_type_until_it_is_published(desk, monkeypatch):
    paid = subject(desk, TOPIC_RECORD, "Paid")
    desk.register(events(desk, "1.0.0", TOPIC_RECORD, settings={"noticePeriod": "1d"}, Placed=[ID], Paid=[ID]))
    coming = events(desk, "2.0.0", TOPIC_RECORD, Placed=[ID], Paid=[NUMERIC_ID], Sent=[ID])
    assert desk.register(coming).count("its schema stays out of") == 1
    assert (len(ids(desk, paid)), len(ids(desk, subject(desk, TOPIC_RECORD, "Sent")))) == (1, 1)
    assert "unchanged" in desk.register(coming)

    later_ms = desk.history.entries[-1].time_ms + DAY_MS
    store, contract = ContractStore(Registry(desk.proxy.url, {})), listing_of(desk.name, [desk.history])
    assert overdue_major(store, contract, later_ms) is contract.majors[1]
    at(monkeypatch, later_ms)
    assert "published" in desk.register(coming)
    assert (ids(desk, paid)[1] in contract.majors[1].schema_ids, level(desk, paid)) == (True, "FULL")
    assert overdue_major(store, contract, later_ms) is None


def test_a_rollback_takes_a_majors_schemas_out_of_each_subject_and_its_mirror(desk):
    paid, sent = (subject(desk, TOPIC_RECORD, name) for name in ("Paid", "Sent"))
    desk.register(events(desk, "1.0.0", TOPIC_RECORD, Placed=[ID], Paid=[ID]))
    desk.register(events(desk, "2.0.0", TOPIC_RECORD, Placed=[ID], Paid=[NUMERIC_ID], Sent=[ID]))
    (kept, withdrawn), mirror = desk.stored(paid), f"{desk.name}.valid-{desk.name}.Paid"
    desk.ask("POST", f"/subjects/{mirror}/versions", {"schema": withdrawn["schema"]})

    assert desk.run("retire", desk.name, "--major", "2").code == 0

    assert (ids(desk, paid), level(desk, paid)) == ([kept["id"]], "FULL_TRANSITIVE")
    assert (ids(desk, sent), ids(desk, mirror), len(ids(desk, subject(desk, TOPIC_RECORD, "Placed")))) == ([], [], 1)
    assert desk.ask("GET", f"/schemas/ids/{withdrawn['id']}")


@pytest.mark.parametrize("strategy", [TOPIC_RECORD, RECORD])
def test_a_run_that_dies_between_two_subjects_is_finished_by_the_next(sandbox_desk, strategy):
    desk, contract = sandbox_desk, events(sandbox_desk, "1.0.0", strategy, Placed=[ID], Paid=[ID])
    placed, paid = (subject(desk, strategy, name) for name in ("Placed", "Paid"))
    desk.proxy.hook = lambda it: Reply(403) if it.method != "GET" and paid in it.path else it.forward()
    assert (desk.run("register", contract).code, len(ids(desk, placed)), desk.versions) == (3, 1, [])
    desk.proxy.hook = Request.forward
    desk.register(contract)
    assert sorted(majors(desk)[0].schema_ids) == ids(desk, placed) + ids(desk, paid)


def meddling(desk, name):
    return [(method, path) for method, path in desk.writes if name in path.split("/") and method != "POST"]


def test_a_shared_subject_is_only_added_to_and_never_broken_whatever_its_level(desk):
    paid = subject(desk, RECORD, "Paid")
    desk.register(events(desk, "1.0.0", RECORD, Paid=[ID]), events(desk, "1.1.0", RECORD, Paid=[ID, NOTE]))
    assert (len(ids(desk, paid)), meddling(desk, paid)) == (2, [])
    assert "adopted" in desk.register(events(desk, "1.0.0", RECORD, topic=f"{desk.name}2", Paid=[ID]))

    desk.ask("PUT", f"/config/{paid}", {"compatibility": "NONE"})
    breaking = events(desk, "2.0.0", RECORD, Paid=[NUMERIC_ID])
    for more in ([], ["--dry-run"], ["--adopt-breaking"]):
        assert "give the record a new name" in desk.refusal("INCOMPATIBLE_SCHEMA", breaking, *more)

    desk.register(events(desk, "2.0.0", RECORD, Paid=[ID, prop("remark")]))
    said = desk.run("retire", desk.name, "--major", "2").out
    assert (f"remains as version 3 of {paid}" in said, len(ids(desk, paid)), meddling(desk, paid)) == (True, 3, [])


def test_a_major_with_a_new_record_name_leaves_the_shared_subject_alone(sandbox_desk):
    desk = sandbox_desk
    desk.register(events(desk, "1.0.0", RECORD, Paid=[ID]), events(desk, "2.0.0", RECORD, PaidV2=[NUMERIC_ID]))
    assert [each.schema_ids for each in majors(desk)] == [
        set(ids(desk, subject(desk, RECORD, name))) for name in ("Paid", "PaidV2")
    ]


def test_a_held_back_schema_is_not_published_over_what_others_have_since_put_in_a_shared_subject(
    sandbox_desk, monkeypatch
):
    desk, paid = sandbox_desk, subject(sandbox_desk, RECORD, "Paid")
    desk.register(events(desk, "1.0.0", RECORD, settings={"noticePeriod": "1d"}, Paid=[ID]))
    desk.register(coming := events(desk, "2.0.0", RECORD, Paid=[ID, NOTE]))
    desk.ask("PUT", "/config", {"compatibility": "NONE"})
    post(desk, paid, record(desk, "Paid", ID_FIELD, {"name": "note", "type": "int", "default": 0}))
    at(monkeypatch, desk.history.entries[-1].time_ms + DAY_MS)
    assert "other topics may share" in desk.refusal("INCOMPATIBLE_SCHEMA", coming)


@pytest.mark.parametrize(("strategy", "name"), [(RECORD, "gatekeeper.index"), (TOPIC_RECORD, "key")])
def test_a_record_may_not_be_named_into_a_subject_that_is_for_something_else(sandbox_desk, strategy, name):
    contract = sandbox_desk.contract("1.0.0", settings={"subjectStrategy": strategy})
    contract["schema"][0]["customProperties"] = [{"property": "avroName", "value": name}]
    assert "is reserved" in sandbox_desk.refusal("INVALID_NAME", contract)


def change_events(desk, version, *columns):
    return desk.contract(version, *columns, settings={"envelope": "debezium"})


def test_debeziums_subject_is_checked_once_and_never_written(desk):
    row = [{"name": "before", "type": ["null", record(desk, "Value")]}, {"name": "after", "type": ["null", "Value"]}]
    theirs = post(desk, desk.subject, record(desk, "Envelope", *row, {"name": "op", "type": "string"}))
    assert "as string" in desk.refusal("ADOPTION_REFUSED", change_events(desk, "1.0.0", NUMERIC_ID))
    desk.register(change_events(desk, "1.0.0", ID), change_events(desk, "1.1.0", ID, NOTE))
    assert "judges every record" not in desk.register(change_events(desk, "2.0.0", NUMERIC_ID))
    assert desk.run("retire", desk.name, "--major", "2").code == 0
    assert (ids(desk, desk.subject), level(desk, desk.subject), len(desk.versions)) == ([theirs], "NONE", 3)


@pytest.mark.parametrize(
    ("columns", "is_sweeping"),
    [((ID,), True), ((ID, prop("more")), True), ((ID, NOTE | {"required": True}), False), ((NUMERIC_ID,), False)],
)
def test_a_tables_major_takes_over_if_every_old_row_fits_it(sandbox_desk, columns, is_sweeping):
    desk = sandbox_desk
    desk.register(change_events(desk, "1.0.0", ID, NOTE))
    assert ("judges every record" in desk.register(change_events(desk, "2.0.0", *columns))) == is_sweeping


def test_change_events_are_registered_before_debezium_has_a_subject_or_against_it_if_told(sandbox_desk):
    desk = sandbox_desk
    desk.register(change_events(desk, "1.0.0", ID))
    assert (desk.stored(), desk.level) == ([], None)
    desk.start_over()
    theirs = desk.produce(ID_FIELD)
    desk.refusal("ADOPTION_REFUSED", change_events(desk, "1.0.0", ID))
    desk.register(change_events(desk, "1.0.0", ID), "--adopt-breaking")
    assert (ids(desk, desk.subject), desk.level) == ([theirs], None)


@pytest.mark.parametrize(("kept", "is_sweeping"), [(("Placed", "Paid", "Sent"), True), (("Placed", "Sent"), False)])
def test_a_json_major_only_takes_over_if_it_keeps_every_type(sandbox_desk, kept, is_sweeping):
    def contract(version, names):
        objects = [{"name": name, "physicalName": desk.name, "properties": [prop("kind")]} for name in names]
        settings = custom(eventTypeField="kind")
        return desk.contract(version, schema=objects, servers=JSON_SERVERS, customProperties=settings)

    desk = sandbox_desk
    desk.register(contract("1.0.0", ("Placed", "Paid")))
    assert ("judges every record" in desk.register(contract("2.0.0", kept))) == is_sweeping

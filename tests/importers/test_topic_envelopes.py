"""Drafts of topics that Kafka Connect writes: the row is described, and not what is around it."""

import json
from pathlib import Path

import pytest

from gatekeeper.contract.model.change_events import UNAVAILABLE
from tests.importers.avro_schemas import field, record
from tests.support.contracts import model

COLUMNS = {"shop": "int", "id": "int", "state": "string", "note": "string"}


def changes():
    """Keys and events. Only an update's placeholder, or a delete's filler, would add a value to `state` or `note`."""
    for step in range(120):
        key = {"shop": 1, "id": step // 3}
        row = key | {"state": ["new", "paid"][step % 2], "note": UNAVAILABLE if step % 3 else "gift"}
        before, after = (key | {"state": "", "note": None}, None) if step % 3 == 2 else (None, row)
        yield key, {"before": before, "after": after, "source": {"db": "shop"}, "op": "cud"[step % 3]}


def struct(name, **members):
    parts = (({"type": each.replace("int", "int32")} if isinstance(each, str) else each) for each in members.values())
    fields = [
        part | {"field": key, "optional": key in ("note", "before", "after")}
        for key, part in zip(members, parts, strict=True)
    ]
    return {"type": "struct", "name": name, "fields": fields}


ROW = struct("db.public.orders.Value", **COLUMNS)
EVENT = struct("db.public.orders.Envelope", before=ROW, after=ROW, source=struct("Source", db="string"), op="string")


def in_avro(producers, subject="orders-value"):
    columns = (field(name, ["null", kind] if name == "note" else kind) for name, kind in COLUMNS.items())
    rows = field("before", ["null", record("Value", *columns)]), field("after", ["null", "Value"])
    rest = field("source", record("Source", field("db", "string"))), field("op", "string")
    key = producers.avro("orders-key", record("Key", field("shop", "int"), field("id", "int")))
    return key, producers.avro(subject, record("db.public.orders.Envelope", *rows, *rest))


def wrapped(schema):
    return lambda payload: {"schema": schema, "payload": payload}


CONVERTERS = {
    "avro": in_avro,
    "avro without a subject": lambda producers: in_avro(producers, "elsewhere"),
    "json": lambda _: (wrapped(struct("Key", shop="int", id="int")), wrapped(EVENT)),
    "json without a wrapper": lambda _: (dict, dict),
}


@pytest.mark.parametrize("converter", CONVERTERS)
def test_change_events_give_the_table_its_key_and_rules_from_real_rows(producers, converter):
    key, value = CONVERTERS[converter](producers)
    keys, events = zip(*changes(), strict=True)

    draft = producers.imported([*map(value, events), None], [*map(key, keys), key(keys[0])], compacted=True)

    topic = draft.topic
    assert (topic.envelope, [*topic.record.by_name], draft.rejects) == ("debezium", [*COLUMNS], False)
    assert (topic.primary_key, draft.suggested) == ((("shop",), ("id",)), [["shop", "id"], converter.split()[0]])
    assert {"state_known_values", "note_known_values", "note_never_null"} <= draft.proposed
    for evidence in ("validValues: [gift]", "validValues: [new, paid]", "no null in 40 records"):
        assert evidence in draft.text


def test_a_table_without_a_key_gets_none(producers):
    assert producers.imported([event for _, event in changes()]).topic.primary_key == ()


@pytest.mark.parametrize("schema", [ROW, None])
def test_connects_wrapper_is_read_through(producers, schema):
    draft = producers.imported([wrapped(schema)(each["after"]) for _, each in changes() if each["op"] == "c"])
    assert (draft.topic.envelope, [*draft.topic.record.by_name], draft.rejects) == ("connect", [*COLUMNS], False)
    assert "note_never_null" in draft.proposed


def test_the_newest_wrapper_gives_the_columns(producers):
    old = wrapped(struct("Row", id="int"))({"id": 1})
    new = wrapped(struct("Row", id="int", note="string"))({"id": 1, "note": "x"})
    assert [*producers.imported([old, old, new]).topic.record.by_name] == ["id", "note"]


@pytest.mark.parametrize("content", [EVENT, wrapped(EVENT)(None)])
def test_a_file_may_hold_a_wrapped_record_or_its_schema(cli, content):
    Path("a.json").write_text(json.dumps(content))
    (topic,) = model(cli("import", "a.json", "--topic", "orders").out).topics
    assert (topic.name, topic.envelope, [*topic.record.by_name]) == ("orders", "debezium", [*COLUMNS])

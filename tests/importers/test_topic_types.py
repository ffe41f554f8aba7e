"""Which event types a topic's draft has, and where its fields come from."""

from pathlib import Path

import pytest
from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.importers.avro_schemas import field, record
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop
from tests.support.simulation import MINUTE, T0

ID, NOTE = field("id", "string"), field("note", ["null", "string"])
PLACED, PAID = record("shop.Placed", ID, NOTE), record("shop.Paid", ID, NOTE, field("cents", "int"))
LOST = record("shop.Lost", ID)
A_PLACED, A_PAID = {"id": "o", "note": "gift"}, {"id": "o", "note": None, "cents": 1}
SUBJECTS = {
    "TopicNameStrategy": lambda _: "orders-value",
    "TopicRecordNameStrategy": "orders-{}".format,
    "RecordNameStrategy": str,
}


def encoders(producers, strategy, *schemas):
    return [producers.avro(SUBJECTS[strategy](each["name"]), each) for each in schemas]


@pytest.mark.parametrize("strategy", SUBJECTS)
def test_each_record_name_is_a_type_with_rules_from_its_own_records(producers, strategy):
    placed, paid = encoders(producers, strategy, PLACED, record("shop.Paid", ID, field("cents", "int")))

    draft = producers.imported([placed(A_PLACED), paid(A_PAID)] * 40, compacted=True)

    assert (sorted(draft.names), draft.topic.subject_strategy, draft.rejects) == (["Paid", "Placed"], strategy, False)
    assert draft.proposed == {"Placed.note_never_null", "Placed.note_known_values"}
    assert draft.topic.changelog


def test_a_type_with_a_subject_of_the_topics_is_drafted_though_no_record_has_it(producers):
    placed, _ = encoders(producers, "TopicRecordNameStrategy", PLACED, LOST)
    producers.avro("orders-eu-shop.Paid", PAID)
    producers.avro("shop.Placed", PLACED)
    for values in ([], [placed(A_PLACED)]):
        draft = producers.imported(values)
        assert (sorted(draft.names), draft.topic.subject_strategy) == (["Lost", "Placed"], "TopicRecordNameStrategy")


def test_a_record_that_strayed_from_another_topic_makes_no_type(producers):
    own, stray = producers.avro("orders-value", PAID), producers.avro("parcels-value", LOST)
    draft = producers.imported([own(A_PAID)] * 5 + [stray({"id": "p"})])
    assert (draft.names, "1 of 6 records, which this draft rejects" in draft.text) == (["Paid"], True)


def test_types_of_one_name_are_told_apart_by_their_namespaces(producers):
    ours, theirs = encoders(producers, "RecordNameStrategy", PAID, record("bank.Paid", field("iban", "string")))
    draft = producers.imported([ours(A_PAID), theirs({"iban": "x"})] * 2)
    assert (draft.names, draft.rejects) == (["shop.Paid", "bank.Paid"], False)


@pytest.mark.parametrize(
    ("union", "names"), [([PLACED, PAID, LOST], ["Placed", "Paid", "Lost"]), (["null", PAID], ["Paid"])]
)
def test_a_union_gives_all_its_records(producers, union, names):
    encode = producers.avro("orders-value", union)
    draft = producers.imported([encode(("shop.Paid", A_PAID | {"note": "x"}))] * 30)
    assert (draft.names, draft.rejects) == (names, False)
    assert any(each.endswith("note_never_null") for each in draft.proposed)


@pytest.mark.parametrize(
    ("strategy", "more", "rounds", "names"),
    [
        ("TopicNameStrategy", {}, 3, ["Settled"]),
        ("TopicRecordNameStrategy", {}, 1, ["Settled"]),
        ("RecordNameStrategy", {"aliases": ["Paid"]}, 3, ["Settled"]),
        ("RecordNameStrategy", {}, 3, ["Paid", "Settled"]),
    ],
)
def test_a_record_that_was_only_renamed_stays_one_object(producers, strategy, more, rounds, names):
    old, new = encoders(producers, strategy, PAID, PAID | {"name": "shop.Settled"} | more)
    draft = producers.imported([old(A_PAID), new(A_PAID)] * rounds)
    assert (draft.names, draft.rejects) == (names, False)


PROTO = """syntax = "proto3"; package shop;
message Unsent { string id = 1; }
message Placed { string id = 1; Line line = 2; message Line { int32 qty = 1; } }
message Paid { string id = 1; int64 cents = 2; }
"""


@pytest.mark.parametrize("strategy", SUBJECTS)
def test_only_the_messages_that_records_name_are_drafted(producers, strategy):
    subjects = map(SUBJECTS[strategy], ["shop.Placed", "shop.Paid"])
    (schema_id,) = {producers.registry.register(each, Schema(PROTO, "PROTOBUF")) for each in subjects}
    placed, paid = (b"\0" + schema_id.to_bytes(4) + bytes([2, 2 * index]) + b"\x0a\x01o" for index in (1, 2))

    both = producers.imported([placed, paid])

    assert (both.names, both.topic.format, both.rejects) == (["Placed", "Paid"], "protobuf", False)
    assert both.topic.subject_strategy == strategy
    if strategy != "TopicRecordNameStrategy":
        assert producers.imported([paid]).names == ["Paid"]


def test_messages_of_one_name_in_two_packages_are_told_apart(producers):
    values = []
    for package, member in (("shop", "string id = 1;"), ("bank", "int32 cents = 1;")):
        text = f'syntax = "proto3"; package {package}; message Paid {{ {member} }}'
        values.append(
            b"\0" + producers.registry.register(f"{package}.Paid", Schema(text, "PROTOBUF")).to_bytes(4) + b"\0"
        )
    draft = producers.imported(values * 2)
    assert (draft.names, draft.rejects) == (["shop.Paid", "bank.Paid"], False)


def test_a_proto_file_and_its_subject_give_the_same_objects(producers, cli, sandbox_url):
    Path("export").write_text(PROTO, encoding="utf-16", newline="\r\n")
    producers.registry.register("orders-value", Schema(PROTO, "PROTOBUF"))
    from_file = model(cli("import", "export", "--topic", "orders").out)
    assert from_file.topics == model(cli("import", "subject:orders-value", "--registry-url", sandbox_url).out).topics
    assert [each.title for each in from_file.objects] == ["Unsent on orders", "Placed on orders", "Paid on orders"]


def events(name="type", placed="order.placed", paid="order.paid"):
    times = (rfc3339(T0 + step * MINUTE) for step in range(80))
    return [
        {name: paid, "at": at, "cents": 5} if step % 2 else {name: placed, "at": at, "shop": "oslo"}
        for step, at in enumerate(times)
    ]


def test_a_json_field_that_decides_the_other_fields_names_the_types(producers):
    draft = producers.imported(events("eventType"))

    assert (draft.names, draft.topic.event_type_field) == (["order.paid", "order.placed"], ("eventType",))
    assert [[*each.record.by_name][-1] for each in draft.topic.objects] == ["cents", "shop"]
    assert {"order.placed.shop_known_values", "order.paid.order_paid_at_fresh"} < draft.proposed
    assert not any("eventType" in each for each in draft.proposed)
    nested = producers.imported([{"meta": {"type": each.pop("type")}} | each for each in events()])
    assert (nested.topic.event_type_field, nested.rejects, draft.rejects) == (("meta", "type"), False, False)


@pytest.mark.parametrize(
    "documents",
    [
        events("colour"),
        events(paid="ann@mail.example"),
        [each | {"cents": None, "shop": None} for each in events()],
        [*events(), *[{"at": "later"}] * 10],
        [each | {"type": f"t{step}"} for step, each in enumerate(events())],
    ],
    ids=["another name", "personal values", "the same fields", "often absent", "too many values"],
)
def test_a_doubtful_field_names_no_types(producers, documents):
    draft = producers.imported(documents)
    assert (draft.names, draft.rejects, "mail.example" in draft.text) == (["orders"], False, False)


@pytest.mark.parametrize("documents", [events("event.type"), events(placed="a.b", paid="a-b")])
def test_types_that_a_contract_cannot_spell_stay_one_object(producers, documents):
    assert producers.imported(documents).names == ["orders"]


def test_a_classified_field_never_names_the_types(producers):
    result = linted(document(prop("type", classification="restricted"), topic="orders", servers=JSON_SERVERS))
    Registrar(producers.registry).register(Submission(result.contract, result.source, {}))
    assert "flu" not in producers.imported(events(paid="flu")).text


def closed(title, **properties):
    return {"title": title, "type": "object", "properties": properties, "required": [*properties]}


def test_a_registered_json_schema_is_preferred_to_the_sample(producers):
    schema = closed("Order", state={"enum": ["new", "old"]}, qty={"type": "integer", "minimum": 1, "maximum": 99})
    encode = producers.json("orders-value", schema)
    documents = [{"state": "new", "qty": step % 7 + 1} for step in range(60)]
    for values in ([], documents, [*map(encode, documents)]):
        draft = producers.imported(values)
        assert ({"state.enum", "qty.maximum"} < {rule.id for rule in draft.topic.rules}, draft.proposed) == (
            True,
            set(),
        )


def test_json_types_with_schemas_of_their_own_take_their_fields_from_those(producers):
    text = {"type": "string"}
    paid = producers.json("orders-Paid", closed("Paid", type=text, cents={"type": "integer", "minimum": 1}))
    placed = producers.json("orders-Placed", closed("Placed", type=text, shop=text))
    draft = producers.imported([(paid if "cents" in each else placed)(each) for each in events()])
    assert ("order.paid.cents.minimum" in {rule.id for rule in draft.topic.rules}, draft.rejects) == (True, False)
    assert draft.topic.subject_strategy == "TopicRecordNameStrategy"


@pytest.mark.parametrize("has_constants", [True, False])
def test_json_schemas_of_several_types_in_one_subject_reject_none(producers, has_constants):
    encode = {}
    for name, own in (("A", "cents"), ("B", "shop")):
        action = {"const": name} if has_constants else {"type": "string"}
        encode[name] = producers.json("orders-value", closed(name, action=action, **{own: {"type": "string"}}))
    draft = producers.imported([encode["A"]({"action": "A", "cents": "1"}), encode["B"]({"action": "B", "shop": "x"})])
    assert (draft.names, draft.rejects) == (["A", "B"] if has_constants else ["orders"], False)


def test_a_stray_document_does_not_bring_its_schema(producers):
    stray = producers.json("parcels-value", closed("Parcel", grams={"type": "integer"}))({"grams": 1})
    assert producers.imported([*events(), stray]).names == ["order.paid", "order.placed"]


def test_a_freshness_rule_is_its_own_types_though_the_name_starts_with_the_topics(producers):
    draft = producers.imported(events(placed="orders.placed", paid="orders.paid"))
    assert [sum("fresh" in rule.id for rule in each.rules) for each in draft.topic.objects] == [1, 1]


@pytest.mark.parametrize("is_union", [False, True])
def test_a_type_with_no_fields_is_drafted_and_its_records_pass(producers, is_union):
    if is_union:
        either = producers.avro("orders-value", [PAID, record("shop.Ping")])
        sent = [either(("shop.Paid", A_PAID)), either(("shop.Ping", {}))]
    else:
        paid, ping = encoders(producers, "RecordNameStrategy", PAID, record("shop.Ping"))
        sent = [paid(A_PAID), ping({})]
    draft = producers.imported(sent)
    assert (draft.names, "this draft rejects as" in draft.text) == (["Paid", "Ping"], False)


def test_what_a_json_schema_marks_stays_hidden_when_the_fields_are_inferred(producers):
    marked = {"type": "string", "confluent:tags": ["PII"]}
    encode = producers.json("orders-value", {"oneOf": [closed("A", type=marked), closed("B", shop=marked)]})
    draft = producers.imported([*map(encode, events(paid="flu"))])
    assert "The registered schema, so the fields are inferred" in draft.text
    assert ("flu" in draft.text, "oslo" in draft.text, draft.rejects) == (False, False, False)

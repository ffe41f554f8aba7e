"""A Protobuf topic's subjects, from the first registration to a rollback."""

import struct

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.registry.client import Registry
from gatekeeper.registry.mirror import Forwarded
from gatekeeper.registry.pacing import Pacer
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.monitoring.metrics import Metrics
from tests.registry.desk import ID as AVRO_ID
from tests.registry.test_event_types import (
    DAY_MS,
    NAMERS,
    RECORD,
    TOPIC,
    TOPIC_RECORD,
    at,
    events,
    ids,
    level,
    majors,
    subject,
)
from tests.support.contracts import model
from tests.support.protobuf import SERVERS, Generated, as_base64, field, hints, proto3, protoc
from tests.support.proxy import Reply
from tests.support.simulation import major
from tests.support.tools import eventually

ID, NOTE, NUMERIC_ID = field(1, "id"), field(2, "note"), field(1, "id", "integer")
PLACED = field(3, "placed", "timestamp")


def messages(desk, version, strategy=TOPIC, **more):
    contract = events(desk, version, strategy, **more)
    return contract | {
        "servers": SERVERS,
        "customProperties": contract["customProperties"][:-1] + hints(Package=desk.name),
    }


def post(desk, name, text, **more):
    return desk.ask("POST", f"/subjects/{name}/versions", {"schema": text, "schemaType": "PROTOBUF", **more})["id"]


@pytest.mark.parametrize("strategy", NAMERS)
@pytest.mark.parametrize("conf", [{}, {"use.latest.version": True}], ids=["look-up", "latest"])
def test_confluents_serializer_finds_what_was_registered(sandbox_desk, strategy, conf):
    desk = sandbox_desk
    contract = messages(desk, "1.0.0", strategy, Placed=[ID, PLACED], Paid=[ID, NOTE])
    desk.register(contract)
    ((file_name, text),) = {(each.file_name, each.text) for each in compiled_schemas(model(contract).topics[0])}
    assert file_name == f"{desk.name}.proto"

    client, context = SchemaRegistryClient({"url": desk.proxy.url}), SerializationContext(desk.name, MessageField.VALUE)
    naming = {"subject.name.strategy": NAMERS[strategy]}
    for name in ("Placed", "Paid"):
        kind = Generated(text)[f"{desk.name}.{name}"]
        data = ProtobufSerializer(kind, client, conf | naming | {"auto.register.schemas": False})(kind(id="a"), context)
        assert [*struct.unpack(">I", data[1:5])] == ids(desk, subject(desk, strategy, name))
        assert ProtobufDeserializer(kind, {}, client)(data, context).id == "a"


def test_a_python_producer_can_still_register_its_descriptor(desk):
    contract = messages(desk, "1.0.0", Paid=[ID])
    for _ in range(2):  # Not through the proxy, whose address doesn't show an Apicurio.
        assert desk.cli("register", desk.file(contract), GATEKEEPER_REGISTRY_URL=desk.proxy.upstream).code == 0
    kind = Generated(compiled_schemas(model(contract).topics[0])[0].text)[f"{desk.name}.Paid"]
    serializer = ProtobufSerializer(
        kind, SchemaRegistryClient({"url": desk.proxy.url}), {"subject.name.strategy": NAMERS[TOPIC]}
    )
    data = serializer(kind(id="a"), SerializationContext(desk.name, MessageField.VALUE))
    assert struct.unpack(">I", data[1:5])[0] in ids(desk, desk.subject)


@pytest.mark.parametrize("strategy", NAMERS)
def test_minors_are_added_and_a_deleted_subject_is_restored(desk, strategy):
    old, new = (
        messages(desk, *pair, Placed=[ID], Paid=more)
        for *pair, more in (("1.0.0", strategy, [ID]), ("1.1.0", strategy, [ID, NOTE, PLACED]))
    )
    paid = subject(desk, strategy, "Paid")
    assert desk.register(old, new, "--dry-run").count("would be registered") == 2
    desk.register(old, new)
    assert [each["schemaType"] for each in desk.stored(paid)] == ["PROTOBUF"] * 2
    assert level(desk, paid) == ("NONE" if strategy == RECORD else "BACKWARD_TRANSITIVE")
    assert majors(desk)[0].schema_ids == {*ids(desk, paid)}
    assert ("1.1.0 unchanged" in desk.register(new), desk.writes) == (True, [])
    desk.ask("DELETE", f"/subjects/{paid}")
    assert "restored" in desk.register(new)
    assert len(desk.stored(paid)) == 2


def test_a_major_is_held_back_published_and_rolled_back(desk, monkeypatch):
    desk.register(messages(desk, "1.0.0", settings={"noticePeriod": "1d"}, Paid=[ID]))
    coming, (first,) = messages(desk, "2.0.0", Paid=[NUMERIC_ID]), ids(desk, desk.subject)
    assert "this schema breaks" in desk.register(coming)
    assert ids(desk, desk.subject) == [first]
    at(monkeypatch, desk.history.entries[-1].time_ms + DAY_MS)
    assert "published" in desk.register(coming)
    assert (ids(desk, desk.subject), desk.level) == ([first, *majors(desk)[1].schema_ids], "BACKWARD")
    assert "was deleted from" in desk.run("retire", desk.name, "--major", "2").out
    assert (ids(desk, desk.subject), desk.level) == ([first], "BACKWARD_TRANSITIVE")


def test_a_major_may_drop_a_field_and_a_message_though_a_registry_calls_that_incompatible(desk):
    desk.register(messages(desk, "1.0.0", Placed=[ID], Paid=[ID, NOTE]))
    desk.register(messages(desk, "2.0.0", Paid=[ID]))
    assert (len(desk.stored()), desk.level) == (2, "BACKWARD_TRANSITIVE")


def test_a_shared_subjects_own_verdict_stands(sandbox_desk):
    desk, paid = sandbox_desk, subject(sandbox_desk, RECORD, "Paid")
    desk.register(messages(desk, "1.0.0", RECORD, Paid=[ID, NOTE]))
    refused = Reply(409, b'{"error_code": 409, "message": "Incompatible"}')
    desk.proxy.hook = lambda it: (
        refused if (it.method, it.path.split("?")[0]) == ("POST", f"/subjects/{paid}/versions") else it.forward()
    )
    result = desk.run("register", messages(desk, "2.0.0", RECORD, Paid=[ID]))
    assert (result.code, "give the record a new name" in result.out) == (1, True)
    assert [each for each in desk.writes if each[0] != "POST"] == []


@pytest.mark.parametrize("form", [str, lambda text: as_base64(protoc(text)[-1])], ids=["text", "descriptor"])
def test_a_subject_is_adopted_as_text_or_as_a_descriptor_and_a_minor_goes_on_from_it(desk, form):
    theirs = post(desk, desk.subject, form(proto3(f"package {desk.name}; message Paid {{ optional string id = 1; }}")))
    assert "as string" in desk.refusal("ADOPTION_REFUSED", messages(desk, "1.0.0", Paid=[NUMERIC_ID]))
    assert "it is not Avro" in desk.refusal("ADOPTION_REFUSED", desk.contract("1.0.0"))
    assert "adopted" in desk.register(messages(desk, "1.0.0", Paid=[ID]))
    assert ids(desk, desk.subject) == [theirs]
    desk.register(messages(desk, "1.1.0", Paid=[ID, NOTE]))
    assert len(desk.stored()) == 2


def test_a_schema_is_adopted_with_what_it_imports(desk):
    post(desk, f"{desk.name}-money", proto3(f"package {desk.name}; message Money {{ optional int32 id = 1; }}"))
    text = proto3(f"package {desk.name}; message Paid {{ Money total = 1; }}", ["money"])
    post(desk, desk.subject, text, references=[{"name": "money.proto", "subject": f"{desk.name}-money", "version": 1}])

    def with_total(version, *members):
        return messages(desk, version, Paid=[field(1, "total", "object", Type="Money", properties=list(members))])

    assert "total.id" in desk.refusal("ADOPTION_REFUSED", with_total("1.0.0", ID))
    assert "adopted" in desk.register(with_total("1.0.0", NUMERIC_ID))
    desk.register(with_total("1.1.0", NUMERIC_ID, NOTE))
    assert len(desk.stored()) == 2


def test_a_major_moves_a_topic_from_avro_to_protobuf_and_back(desk):
    desk.register(events(desk, "1.0.0", TOPIC, Paid=[AVRO_ID]))
    desk.register(moved := messages(desk, "2.0.0", Paid=[ID]))
    assert [each.get("schemaType", "AVRO") for each in desk.stored()] == ["AVRO", "PROTOBUF"]
    assert "unchanged" in desk.register(moved)
    assert desk.run("retire", desk.name, "--major", "2").code == 0
    assert (len(desk.stored()), desk.level) == (1, "FULL_TRANSITIVE")


@pytest.mark.parametrize("strategy", [TOPIC, TOPIC_RECORD])
def test_a_file_is_mirrored_with_its_references_for_the_messages_that_the_contract_has(desk, strategy):
    post(desk, f"{desk.name}-money", proto3("message Money { int32 cents = 1; }"))
    body = "message Placed { string id = 1; } message Other { Money all = 1; } message Paid { string id = 1; }"
    references = [{"name": "money.proto", "subject": f"{desk.name}-money", "version": 1}]
    text = proto3(f"package {desk.name}; {body}", ["money"])
    schema_id = post(desk, subject(desk, strategy, "Paid"), text, references=references)
    registry, live = Registry(desk.proxy.url, {}), [major(messages(desk, "1.0.0", strategy, Placed=[ID], Paid=[ID]))]
    mirrors, forwarded = Mirrors(registry, Pacer(sleep=lambda _: None), Metrics()), registry.schema(schema_id)

    eventually(lambda: mirrors.admits(desk.name, f"{desk.name}.valid", {Forwarded(schema_id, False): forwarded}, live))

    expected = {subject(desk, strategy, name).replace("-", ".valid-") for name in ("Placed", "Paid")}
    assert {*registry.subjects(f"{desk.name}.valid")} == expected
    assert {registry.look_up(each, forwarded) for each in expected} == {schema_id}

"""The serializer and `validate` for Protobuf and for event types, beside confluent-kafka's own serializers."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from random import Random
from uuid import uuid4

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict

from gatekeeper import ContractDeserializer, ContractError, ContractSerializer, ViolationError, load_contract
from gatekeeper.engine.plan import Plan
from gatekeeper.formats.protobuf.schema.compiler import proto_text
from tests.bench.workload import order, orders
from tests.engine.quick.generate import FORMATS, in_format
from tests.support.contracts import JSON_SERVERS, custom, document, model, prop
from tests.support.protobuf import SERVERS, Generated, contract, field, framed, hints, proto3
from tests.support.tools import ROOT

RIDES = ROOT / "contracts/rides.odcs.yaml"
RIDE = {"ride_id": "r", "vehicle": "BIKE", "fare_cents": 0, "ended_at": datetime(2030, 1, 1, tzinfo=UTC)}


def saved(whole):
    Path("c.json").write_text(json.dumps(whole))
    return load_contract("c.json")


def value_of(topic):
    return SerializationContext(topic, MessageField.VALUE)


@pytest.mark.parametrize(
    ("members", "found"),
    [
        ({}, None),
        ({"vehicle": 2}, None),
        ({"ride_id": None}, ("ride_id.minLength", "ride_id")),
        ({"fare_cents": None}, ("fare_cents.required", "fare_cents")),
        ({"vehicle": None}, ("vehicle.enum", "vehicle")),
        ({"vehicle": "TRAM"}, ("schema", "vehicle")),
        ({"fare_cents": 2**63}, ("schema", "fare_cents")),
        ({"fare_cents": True}, ("schema", "fare_cents")),
        ({"ride_id": "\ud800"}, ("schema", "ride_id")),
        ({"ended_at": "infinity"}, ("schema", "ended_at")),
        ({"card_token": b"4111"}, ("schema", "card_token")),
        ({"card_token": "4111", "voucher": "AAAAAAAA"}, ("schema", "voucher")),
    ],
)
def test_a_protobuf_record_is_validated_as_the_service_would_read_it(members, found):
    violations = load_contract(RIDES).validate([RIDE | members])
    assert [(each.rule, each.field) for each in violations] == ([found] if found else [])
    assert "4111" not in str(violations)


def test_pythons_values_are_written_as_protobufs(cli, sandbox_url):
    whole = contract(
        field(1, "day", "date"),
        field(2, "clock", "time"),
        field(3, "price", "number", physicalType="decimal(9,2)"),
        field(4, "big", "integer", physicalType="uint64", Type="google.protobuf.UInt64Value"),
        field(5, "more", "object", physicalType="bytes", Type="google.protobuf.Struct"),
        field(
            6,
            "flags",
            "map",
            map={
                "key": {"logicalType": "string", "customProperties": hints(Type="int32")},
                "value": prop("v", "boolean"),
            },
        ),
        field(7, "all", "array", items={"logicalType": "object", "properties": [field(1, "x", "number")]}),
        prop("at", "timestamp", customProperties=hints(Number=8) + custom(epochUnit="seconds")),
    )
    loaded = saved(whole)
    assert cli("register", "c.json", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    record = {"day": date(2030, 1, 2), "clock": time(9, 30), "price": Decimal("-1.5"), "big": 2**64 - 1}
    record |= {
        "more": {"a": [1]},
        "flags": {-3: True},
        "all": ({"x": 2},),
        "at": datetime(1970, 1, 1, 0, 1, tzinfo=UTC),
    }
    value = ContractSerializer(loaded, SchemaRegistryClient({"url": sandbox_url}))(record)
    assert MessageToDict(Generated(proto_text(model(whole).topics[0]))["Parcel"].FromString(value[6:])) == {
        "day": {"year": 2030, "month": 1, "day": 2},
        "clock": {"hours": 9, "minutes": 30},
        "price": {"value": "8Q==", "scale": 1},
        "big": str(2**64 - 1),
        "more": {"a": [1]},
        "flags": {"-3": True},
        "all": [{"x": 2}],
        "at": "60",
    }
    faulty = [{"all": [None]}, {"all": "x"}, {"flags": {"x": True}}, {"more": 3}, {"price": Decimal("0.001")}]
    assert [each.field for each in loaded.validate(faulty)] == ["all[0]", "all", "flags{key}", "more", "price"]


def test_confluents_deserializer_reads_what_is_registered_and_serialized(cli, sandbox_url):
    registry = SchemaRegistryClient({"url": sandbox_url})
    serialize = ContractSerializer(load_contract(RIDES), registry)
    with pytest.raises(ContractError, match="gatekeeper register"):
        serialize(RIDE)
    assert cli("register", RIDES, GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    ride = Generated(cli("compile", RIDES).out)["mobility.v1.Ride"]
    read = ProtobufDeserializer(ride)(serialize(RIDE), value_of("rides"))
    assert read == ride(ride_id="r", vehicle="BIKE", fare_cents=0, ended_at=RIDE["ended_at"])
    assert serialize(read) == serialize(RIDE)
    with pytest.raises(ViolationError, match=r"fare_cents\.required"):
        serialize(ride(ride_id="r", vehicle="BIKE", ended_at={}))


def test_each_registry_finds_the_schema_that_register_stored(cli, registry_url):
    topic = f"t{uuid4().hex[:8]}"
    loaded, registry = saved(contract(field(3, "id"), topic=topic)), SchemaRegistryClient({"url": registry_url})
    assert cli("register", "c.json", GATEKEEPER_REGISTRY_URL=registry_url).code == 0
    schema_id = registry.get_latest_version(f"{topic}-value").schema_id
    for conf in ({}, {"use.latest.version": True}):
        assert ContractSerializer(loaded, registry, conf=conf)({"id": "a"}) == framed(b"\x1a\x01a", schema_id)


def test_an_adopted_protobuf_subject_gets_the_bytes_that_its_own_producers_write(cli, sandbox_url):
    registry = SchemaRegistryClient({"url": sandbox_url})
    text = proto3("message First {} message Outer { message Parcel { Unit unit = 1; string id = 2; } }", ["unit"])
    own = Generated(text, ("unit.proto", proto3("message Unit {}")))["Outer.Parcel"]
    theirs = ProtobufSerializer(own, registry)(own(id="a"), value_of("parcels"))
    latest = {"use.latest.version": True}
    assert ContractSerializer(saved(contract(field(2, "id"))), registry, conf=latest)({"id": "a"}) == theirs
    with pytest.raises(ContractError, match="it gives id the number 2, but the contract says 3"):
        ContractSerializer(saved(contract(field(3, "id"))), registry, conf=latest)({"id": "a"})
    with pytest.raises(ContractError, match=r"takes only use\.latest\.version"):
        ContractSerializer(load_contract("c.json"), registry, conf={"normalize.schemas": True})


def two_types(servers, *shared, **settings):
    ids = [field(1, "id") if servers == SERVERS else prop("id"), *shared]
    types = [{"name": name, "physicalName": "parcels", "properties": ids} for name in ("Paid", "Lost")]
    return document(schema=types, servers=servers, settings=settings)


@pytest.mark.parametrize("strategy", ["TopicNameStrategy", "TopicRecordNameStrategy", "RecordNameStrategy"])
@pytest.mark.parametrize("servers", [[], SERVERS], ids=["avro", "protobuf"])
def test_each_event_type_is_written_as_itself_though_their_fields_are_alike(cli, sandbox_url, servers, strategy):
    loaded, registry = saved(two_types(servers, subjectStrategy=strategy)), SchemaRegistryClient({"url": sandbox_url})
    assert cli("register", "c.json", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    with pytest.raises(ContractError, match="needs an event_type to be named; it has Paid, Lost"):
        ContractSerializer(loaded, registry)
    value = ContractSerializer(loaded, registry, event_type="Lost")({"id": "a"})
    text = registry.get_schema(int.from_bytes(value[1:5])).schema_str
    is_shared = strategy == "TopicNameStrategy"
    assert ("Lost" in text, "Paid" in text) == (True, is_shared or bool(servers))
    if servers:
        assert value[5:] == b"\2\2\x0a\x01a"
    else:
        read = AvroDeserializer(registry, return_record_name=True)(value, value_of("parcels"))
        assert read == (("Lost", {"id": "a"}) if is_shared else {"id": "a"})


def test_a_json_document_names_its_own_type(cli):
    loaded = saved(two_types(JSON_SERVERS, prop("type"), eventTypeField="type"))
    assert ContractSerializer(loaded)({"type": "Lost"}) == b'{"type":"Lost"}'
    with pytest.raises(ViolationError, match="lacks the event type Found"):
        ContractSerializer(loaded)({"type": "Found"})
    with pytest.raises(ContractError, match="names its own type, in type"):
        ContractSerializer(loaded, event_type="Lost")


@pytest.mark.parametrize("envelope", ["debezium", "connect"])
def test_a_topic_that_connect_writes_has_no_serializer(cli, envelope):
    with pytest.raises(ContractError, match="Kafka Connect writes the records of parcels"):
        ContractSerializer(saved(document(prop("id"), servers=JSON_SERVERS, settings={"envelope": envelope})))


def test_a_generated_class_must_be_of_the_event_type_that_is_asked_for(cli):
    classes = Generated(proto3("message Paid { string id = 1; } message Lost { string id = 1; }"))
    records = [classes["Lost"](id="a"), classes["Paid"](id="a")]
    found = saved(two_types(SERVERS)).validate(records, event_type="Lost")
    assert [(each.row, each.rule, each.message) for each in found] == [(1, "schema", "must be a Lost, found a Paid")]
    assert saved(contract(field(1, "id"))).validate(records) == []


@pytest.mark.parametrize("format_", FORMATS)
def test_an_ordinary_record_is_sent_and_read_without_the_engine(cli, sandbox_url, monkeypatch, format_):
    loaded, registry = saved(in_format(orders("orders"), format_)), SchemaRegistryClient({"url": sandbox_url})
    assert cli("register", "c.json", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    serialize, deserialize = ContractSerializer(loaded, registry), ContractDeserializer(loaded, registry)
    records = [order(Random(seed)) | {"placed_at": datetime.now(UTC)} for seed in range(20)]
    monkeypatch.delattr(Plan, "run")

    assert loaded.validate(records) == []
    for record in records:
        found = deserialize(serialize(record))
        assert (found.status if format_ == "protobuf" else found["status"]) == record["status"]


def test_each_topic_gets_its_own_subjects_id_and_confluents_bytes(cli, sandbox_url):
    loaded, registry = saved(document(prop("v"))), SchemaRegistryClient({"url": sandbox_url})
    registry.register_schema("parcels-value", Schema(loaded.avro_schema()))
    serialize, theirs = ContractSerializer(loaded, registry), AvroSerializer(registry, loaded.avro_schema())

    assert [serialize({"v": each}) for each in "ab"] == [theirs({"v": each}, value_of("parcels")) for each in "ab"]
    with pytest.raises(ContractError, match="for the topic vans: run `gatekeeper register`"):
        serialize({"v": "a"}, value_of("vans"))


def test_an_adopted_schema_gets_its_own_defaults_and_the_fields_that_only_it_has(cli, sandbox_url):
    loaded = saved(document(prop("v", customProperties=[{"property": "avroAliases", "value": "old"}])))
    fields = [{"name": name, "type": "string", "default": "theirs"} for name in ("v", "more")]
    registry = SchemaRegistryClient({"url": sandbox_url})
    registry.register_schema("parcels-value", Schema(json.dumps({"type": "record", "name": "Own", "fields": fields})))

    value = ContractSerializer(loaded, registry, conf={"use.latest.version": True})({"more": "a"})

    assert AvroDeserializer(registry)(value) == {"v": "theirs", "more": "a"}


@pytest.mark.parametrize("format_", FORMATS)
def test_validate_finds_a_repeated_key_among_records_that_are_each_valid(cli, format_):
    weight, day = prop("kg", "number", physicalType="float", unique=True), prop("day", "date", unique=True)
    loaded, record = saved(in_format(document(weight, day), format_)), {}

    def refilled(*members):  # A generator may hand out one dict again and again.
        for each in members:
            record.clear()
            yield record.update(each) or record

    assert loaded.validate(refilled({"kg": 0.1}, {"kg": 0.2}, {}, {})) == []
    for pair in (({"kg": 0.1}, {"kg": 0.100000001}), ({"day": date(2030, 1, 1)}, {"day": "2030-01-01"})):
        assert [each.row for each in loaded.validate(refilled(*pair))] == [1]

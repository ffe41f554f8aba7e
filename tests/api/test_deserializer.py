"""The deserializer gives what confluent-kafka's own give, and refuses what the service would."""

import json
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest
from confluent_kafka import DeserializingConsumer, SerializingProducer
from confluent_kafka.error import ValueDeserializationError
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError

from gatekeeper import ContractDeserializer, ContractError, ContractSerializer, ViolationError, load_contract
from tests.api.test_serializers import RIDE, RIDES, saved, two_types, value_of
from tests.engine.quick.generate import FORMATS, in_format
from tests.engine.test_change_events import BAD, GOOD, Table
from tests.engine.test_ciphertext import CODE, EMAIL, FIELDS, PAYLOAD, SECRET, avro, parcel, register
from tests.support.contracts import JSON_SERVERS, custom, document, framed, prop
from tests.support.protobuf import SERVERS, Generated
from tests.support.proxy import Reply, Request
from tests.support.stage import rules
from tests.support.tools import ROOT

COUNT = prop("n", "integer", required=True, logicalTypeOptions={"minimum": 0})
COUNTED = avro(("n", "int", {}))
PARCELS = value_of("parcels")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """`saved` writes into the current one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def registry(sandbox_url, cli):
    return SchemaRegistryClient({"url": sandbox_url})


@pytest.fixture
def registered(cli, sandbox_url):
    def save_and_register(whole):
        loaded = saved(whole)
        assert cli("register", "c.json", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
        return loaded

    return save_and_register


def refusal(deserialize, value, ctx=PARCELS):
    with pytest.raises(ViolationError) as raised:
        deserialize(value, ctx)
    return [(each.rule, each.field) for each in raised.value.violations]


def test_avro_gives_confluents_values_wherever_the_schemas_id_is(registry):
    contract, ctx = load_contract(ROOT / "contracts/orders.odcs.yaml"), value_of("orders")
    order = {"order_id": uuid4(), "placed_at": datetime.now(UTC), "status": "paid", "total": Decimal("9.90")}
    order |= {"customer": {"id": 1}, "items": [{"sku": "ABC-1234", "qty": 1}]}
    deserialize, write = ContractDeserializer(contract, registry), AvroSerializer(registry, contract.avro_schema())
    value, faulty = write(order | {"coupon": "only a warning"}, ctx), write(order | {"discount": Decimal(10)}, ctx)
    in_header = SerializationContext("orders", MessageField.VALUE, [("a", b""), ("__value_schema_id", value[:5])])

    found = [deserialize(value, ctx), deserialize(bytearray(value)), deserialize(value[5:], in_header)]

    assert found == [AvroDeserializer(registry)(value, ctx)] * 3
    assert (
        refusal(deserialize, faulty) == refusal(deserialize, faulty[5:], in_header) == [("discount_within_total", "")]
    )
    assert deserialize(None) is None


def test_json_gives_confluents_values_framed_or_plain(registry):
    contract = saved(document(COUNT, prop("x", "number"), servers=JSON_SERVERS))
    value = JSONSerializer('{"title": "P"}', registry)({"n": 1, "x": 0.1, "more": [None]}, PARCELS)

    for deserialize in (ContractDeserializer(contract), ContractDeserializer(contract, registry)):
        found = [deserialize(each) for each in (value, value[5:], b" " + value[5:], b"\0\0\0\0\x63" + value[5:])]
        assert found == [JSONDeserializer(None, None, registry)(value, PARCELS)] * 4
        assert type(found[0]["x"]) is float
        assert refusal(deserialize, b'{"n": -1}') == [("n.minimum", "n")]
        assert refusal(deserialize, b'{"n": -1, "n": 1}') == [("malformed", "")]


def test_json_is_read_in_its_servers_encoding(cli):
    contract = saved(document(prop("v"), servers=[JSON_SERVERS[0] | {"encoding": "ISO-8859-1"}]))

    assert ContractDeserializer(contract)(b'{"v": "\xe9"}') == {"v": "é"}


def test_protobuf_gives_a_message_of_the_writers_schema_or_of_the_consumers_class(cli, sandbox_url, registry):
    assert cli("register", RIDES, GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    contract, ride = load_contract(RIDES), Generated(cli("compile", RIDES).out)["mobility.v1.Ride"]
    value, theirs = ContractSerializer(contract, registry)(RIDE), ProtobufDeserializer(ride)
    deserialize = ContractDeserializer(contract, registry, deserializer=theirs)

    assert deserialize(value, value_of("rides")) == theirs(value, value_of("rides"))
    assert ContractDeserializer(contract, registry)(value).SerializeToString() == value[6:]
    assert ("ride_id.minLength", "ride_id") in refusal(deserialize, value[:6])
    assert refusal(deserialize, value[:-1]) == refusal(deserialize, value[:5] + b"\2\x7e") == [("malformed", "")]


def test_a_consumers_own_deserializer_decodes_only_what_the_writer_got_right(registered, registry, sandbox_url):
    contract, reader = registered(document(COUNT, prop("note"))), avro(("note", "string", {}))
    own = AvroDeserializer(registry, json.dumps(reader), lambda record, _: record["note"])
    schema = avro(("n", "int", {}), ("note", "string", {}))
    deserialize, schema_id = ContractDeserializer(contract, registry, deserializer=own), register(sandbox_url, schema)

    assert deserialize(framed(schema_id, schema, {"n": 1, "note": "a"}), PARCELS) == "a"
    assert refusal(deserialize, framed(schema_id, schema, {"n": -1, "note": "a"})) == [("n.minimum", "n")]


def test_a_record_is_judged_by_the_contract_whichever_schema_wrote_it(registry, sandbox_url):
    size = prop("size", "integer", logicalTypeOptions={"maximum": 9})
    deserialize = ContractDeserializer(saved(document(COUNT, size)), registry)

    def written(record, *fields):
        return framed(register(sandbox_url, schema := avro(*fields, name="Own")), schema, record)

    assert deserialize(written({"n": 1}, ("n", "int", {}))) == {"n": 1}
    assert deserialize(written({"n": 1, "x": ""}, ("x", "string", {}), ("n", "long", {}))) == {"n": 1, "x": ""}
    assert refusal(deserialize, written({"n": 2**31}, ("n", "long", {}))) == [("schema", "n")]
    with pytest.raises(ViolationError, match=r"doesn't fit version 1\.0\.0: it lacks the required field n"):
        deserialize(written({"size": 1}, ("size", "int", {})))


def test_a_schema_may_refer_to_another(registry, sandbox_url):
    register(sandbox_url, avro(("n", "int", {}), name="Inner"), "inner")
    references = [{"name": "Inner", "subject": "inner", "version": 1}]
    schema_id = register(sandbox_url, avro(("v", "Inner", {})), references=references)
    deserialize = ContractDeserializer(saved(document(prop("v", "object", properties=[COUNT]))), registry)

    assert deserialize(struct.pack(">bIb", 0, schema_id, 2)) == {"v": {"n": 1}}
    assert refusal(deserialize, struct.pack(">bIb", 0, schema_id, 1)) == [("v.n.minimum", "v.n")]


@pytest.mark.parametrize("value", [b"", b"text", b"\0\0\0", b"%b", b"%b\2\0", b"%b" + b"\xff" * 11])
def test_bytes_that_are_no_record_are_malformed(registry, sandbox_url, value):
    frame = struct.pack(">bI", 0, register(sandbox_url, COUNTED))
    deserialize = ContractDeserializer(saved(document(COUNT)), registry)

    assert deserialize(frame + b"\2") == {"n": 1}
    assert [rule for rule, _ in refusal(deserialize, value.replace(b"%b", frame))] == ["malformed"]


def test_a_map_cant_hide_a_bad_value_behind_a_repeated_key(registry, sandbox_url):
    counts = prop("v", "map", map={"key": {"logicalType": "string"}, "value": COUNT})
    frame = struct.pack(">bI", 0, register(sandbox_url, avro(("v", {"type": "map", "values": "int"}, {}))))

    found = refusal(ContractDeserializer(saved(document(counts)), registry), frame + b"\4\2a\1\2a\2\0")

    assert found == [("v{}.minimum", "v{}")]


@pytest.mark.parametrize("servers", [[], SERVERS], ids=["avro", "protobuf"])
def test_one_deserializer_reads_every_event_type_by_its_own_rules(registered, registry, servers):
    whole = two_types(servers)
    lax = registered(whole)
    whole["schema"][1]["properties"] = [whole["schema"][1]["properties"][0] | {"logicalTypeOptions": {"maxLength": 1}}]
    deserialize = ContractDeserializer(saved(whole), registry)
    paid, lost = (ContractSerializer(lax, registry, event_type=each) for each in ("Paid", "Lost"))

    for _ in range(2):
        found = [deserialize(paid({"id": "ab"})), deserialize(lost({"id": "a"}))]
        assert [each.id if servers else each["id"] for each in found] == ["ab", "a"]
        assert not servers or [type(each).__name__ for each in found] == ["Paid", "Lost"]
        assert [field for _, field in refusal(deserialize, lost({"id": "ab"}))] == ["id"]


def test_documents_that_start_alike_are_each_judged_by_the_type_that_they_name(cli):
    whole = two_types(JSON_SERVERS, prop("type"), eventTypeField="type")
    whole["schema"][1]["properties"] = [*whole["schema"][1]["properties"], COUNT]
    deserialize = ContractDeserializer(saved(whole))

    assert deserialize(b'{"type": "Paid"}') == {"type": "Paid"}
    assert [field for _, field in refusal(deserialize, b'{"type": "Lost"}')] == ["n"]
    assert refusal(deserialize, b'{"type": "Found"}') == [("schema", "type")]


@pytest.mark.parametrize("converter", ["avro", "wrapped", "bare"])
def test_a_change_event_comes_whole_and_is_judged_by_its_row_after(registry, sandbox_url, converter):
    table = Table(converter)
    frame = struct.pack(">bI", 0, register(sandbox_url, _unparsed(table)))
    deserialize = ContractDeserializer(saved(table.contract), registry)

    def event(*parts):
        return frame + table.event(*parts)[5:] if converter == "avro" else table.event(*parts)

    for parts in (("c", GOOD, None), ("u", GOOD, BAD), ("d", None, BAD), ("t", None, None)):
        found = deserialize(event(*parts))
        found = found["payload"] if converter == "wrapped" else found
        assert (found["op"], found["after"], found["before"]) == parts
    assert refusal(deserialize, event("u", BAD, GOOD)) == [("email.format", "email")]
    assert refusal(deserialize, event("x", GOOD)) == [("schema", "")]


def _unparsed(table):
    return {name: each for name, each in table.simulation.schemas[2].items() if not name.startswith("__")}


def test_rules_that_need_more_than_a_value_blame_nothing(cli):
    key = prop("id", primaryKey=True, relationships=[{"to": "vans#vans.id"}])
    whole = document(key, COUNT, quality=[{"metric": "rowCount", "mustBe": 5}], servers=JSON_SERVERS)
    whole["schema"][0]["customProperties"] = custom(key="id", keyFormat="string")
    deserialize = ContractDeserializer(saved(whole))

    assert [deserialize(b'{"id": "a", "n": 1}') for _ in range(2)] == [{"id": "a", "n": 1}] * 2
    assert refusal(deserialize, b'{"id": "a", "n": -1}') == [("n.minimum", "n")]


def test_a_refusal_lists_warnings_too_and_quotes_no_classified_value(cli):
    card = prop("card", classification="secret", logicalTypeOptions={"maxLength": 3})
    soft = prop("note", quality=[{"id": "soft", "metric": "nullValues", "mustBe": 0, "severity": "warning"}])
    deserialize = ContractDeserializer(saved(document(card, soft, servers=JSON_SERVERS)))

    assert deserialize(b"{}") == {}
    with pytest.raises(
        ViolationError, match=r"breaks parcels 1\.0\.0: card: must have a length of at most 3 "
    ) as raised:
        deserialize(b'{"card": "4111"}')
    assert [(each.rule, each.blocks) for each in raised.value.violations] == [("card.maxLength", True), ("soft", False)]
    assert b"4111" not in pickle.dumps(raised.value)


def test_a_valid_record_that_python_cant_hold_is_not_blamed(registered, registry):
    contract = registered(document(prop("until", "date")))

    with pytest.raises(SerializationError, match="is valid, but Python can't hold") as raised:
        ContractDeserializer(contract, registry)(ContractSerializer(contract, registry)({"until": "infinity"}))
    assert not isinstance(raised.value, ViolationError)


@pytest.mark.parametrize("class_", [ContractSerializer, ContractDeserializer])
def test_a_url_is_no_registry_client(class_):
    with pytest.raises(ContractError, match="takes no URL: pass SchemaRegistryClient"):
        class_(saved(document(COUNT)), "http://127.0.0.1:8081")


def test_nor_is_its_value_quoted_where_its_schema_refers_to_another(registry, sandbox_url):
    register(sandbox_url, avro(("day", {"type": "int", "logicalType": "date"}, {}), name="Stay"), "stay")
    references = [{"name": "Stay", "subject": "stay", "version": 1}]
    frame = struct.pack(">bI", 0, register(sandbox_url, avro(("v", "Stay", {})), references=references))
    contract = saved(document(prop("v", "object", properties=[prop("day", "date", classification="restricted")])))

    with pytest.raises(SerializationError, match=r"Python can't hold .*: ValueError$"):
        ContractDeserializer(contract, registry)(frame + b"\x80\x80\x80\3")


@pytest.mark.parametrize(("rule_set", "is_code_seen"), [(FIELDS, True), (PAYLOAD, False)], ids=["fields", "payload"])
def test_ciphertext_is_not_judged_and_goes_to_confluents_deserializer(registry, sandbox_url, rule_set, is_code_seen):
    contract, schema_id = saved(document(EMAIL, CODE)), register(sandbox_url, parcel(), ruleSet=rule_set)
    sound, faulty = (framed(schema_id, parcel(), {"email": SECRET, "code": each}) for each in "Aa")
    deserialize = ContractDeserializer(contract, registry, deserializer=lambda value, _: value)

    assert deserialize(sound) == sound
    assert refusal(deserialize, faulty) == [("code.pattern", "code")] if is_code_seen else deserialize(faulty) == faulty
    with pytest.raises(SerializationError) as raised:  # It can't decrypt here, and gives out no ciphertext.
        ContractDeserializer(contract, registry)(sound)
    assert "ENCRYPT" in str(raised.value.__cause__)


def test_a_json_schema_with_rules_asks_for_confluents_deserializer(registry, sandbox_url):
    schema = {"properties": {"email": {"type": "string", "confluent:tags": ["PII"]}}}
    frame = struct.pack(">bI", 0, register(sandbox_url, schema, schemaType="JSON", ruleSet=FIELDS))

    with pytest.raises(ContractError, match="pass one as `deserializer`"):
        ContractDeserializer(saved(document(EMAIL, servers=JSON_SERVERS)), registry)(frame + b'{"email": "AAAA"}')


def test_an_outage_blames_no_record_and_stops_only_those_with_a_new_schema(cli, proxy, sandbox_url):
    deserialize = ContractDeserializer(
        saved(document(COUNT)), SchemaRegistryClient({"url": proxy.url, "max.retries": 0})
    )
    known, new = (framed(register(sandbox_url, it), it, {"n": 1}) for it in (COUNTED, COUNTED | {"name": "New"}))
    assert deserialize(known) == {"n": 1}
    proxy.hook = lambda _: Reply(503)

    with pytest.raises(SerializationError, match=r"was not judged.*HTTP 503") as raised:
        deserialize(new)
    assert not isinstance(raised.value, ViolationError)
    assert deserialize(known) == {"n": 1}
    assert refusal(deserialize, known[:-1] + b"\1") == [("n.minimum", "n")]
    proxy.hook = Request.forward
    assert deserialize(new) == {"n": 1}


def test_a_missing_schema_is_blamed_only_with_proof_and_only_while_it_is_missing(registry, sandbox_url):
    deserialize, value = ContractDeserializer(saved(document(COUNT)), registry), framed(2, COUNTED, {"n": 1})

    with pytest.raises(SerializationError, match=r"not judged.*parcels-value is missing or hidden from this login$"):
        deserialize(value)
    assert register(sandbox_url, COUNTED | {"name": "First"}) == 1
    assert refusal(deserialize, value) == [("schema", "")]
    assert register(sandbox_url, COUNTED) == 2
    assert deserialize(value) == {"n": 1}


def test_it_needs_a_registry_unless_the_topic_is_json(cli):
    with pytest.raises(ContractError, match="parcels is in Avro, so its deserializer needs a registry client"):
        ContractDeserializer(saved(document(COUNT)))


@pytest.mark.parametrize("format_", FORMATS)
def test_threads_may_share_a_serializer_and_a_deserializer(registered, registry, format_):
    lax = registered(in_format(document(prop("n", "integer", required=True)), format_))
    strict = saved(in_format(document(COUNT), format_))
    write, refuse = (ContractSerializer(each, registry) for each in (lax, strict))
    read = ContractDeserializer(strict, registry)

    def outcome(call, given):
        try:
            return call(given)
        except ViolationError as refused:
            return refused.violations[0].message

    def both(number):
        return outcome(refuse, {"n": number}), str(outcome(read, write({"n": number})))

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(both, numbers := [each * (-1) ** each for each in range(100)]))

    assert found == list(map(both, numbers))
    assert found[3] == ("must be at least 0, found -3",) * 2


def test_a_consumer_gets_what_the_service_passes_and_its_reasons_for_the_rest(stage, cli):
    topic, registry = stage.topic(), SchemaRegistryClient({"url": stage.registry_url})
    lax = saved(document(prop("n", "integer", required=True), topic=topic))
    strict = saved(document(COUNT, topic=topic))
    assert cli("register", "c.json", **stage.variables).code == 0
    producer = SerializingProducer({**stage.client, "value.serializer": ContractSerializer(lax, registry)})
    for value in ({"n": 1}, {"n": -1}, None, {"n": 2}):
        producer.produce(topic, value=value, headers={"trace": "a"})
    assert producer.flush(60) == 0
    stage.send(topic, b"garbage")
    stage.catch_up()
    settings = {"group.id": f"{topic}-consumer", "auto.offset.reset": "earliest"}
    passed, refused = [], []

    with DeserializingConsumer(
        {**stage.client, **settings, "value.deserializer": ContractDeserializer(strict, registry)}
    ) as consumer:
        consumer.subscribe([topic])
        for _ in range(5):
            try:
                passed.append(consumer.poll(60).value())
            except ValueDeserializationError as error:
                refused.append((error.kafka_message.value(), [each.rule for each in error.exception.violations]))

    assert (passed, len(stage.read_all(f"{topic}.valid"))) == ([{"n": 1}, None, {"n": 2}], 3)
    assert refused == [(each.value(), rules(each)) for each in stage.read_all(f"{topic}.dlq")]
    assert [found for _, found in refused] == [["n.minimum"], ["malformed"]]

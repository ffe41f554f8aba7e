"""The rule on Kafka keys, and replays around a truncate, on real Kafka."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.contracts import JSON_SERVERS, custom, document, prop
from tests.support.protobuf import Generated, proto3
from tests.support.stage import rules, violations

KEY_SCHEMA = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}


def id_in_header(body, context, schema_id):
    """Confluent's own writes a GUID there, which the sandbox's registry doesn't give."""
    context.headers.append(("__key_schema_id", schema_id.id_to_bytes()))
    return body


def test_keys_from_confluents_serializers_are_checked_and_shown(stage, cli, tmp_path):
    registry = SchemaRegistryClient({"url": stage.registry_url})
    message = Generated(proto3("message Other {} message Key { int64 id = 7; }"))["Key"]
    avro, protobuf = AvroSerializer(registry, json.dumps(KEY_SCHEMA)), ProtobufSerializer(message, registry)
    in_header = ProtobufSerializer(message, registry, {"schema.id.serializer": id_in_header})
    producers = {
        "avro": [lambda number, context: avro({"id": number}, context)],
        "protobuf": [lambda number, context, it=it: it(message(id=number), context) for it in (protobuf, in_header)],
    }
    for key_format, serializers in producers.items():
        topic = stage.topic(f"-{key_format}", partitions=2)
        contract = document(prop("id", "integer"), topic=topic)
        contract["schema"][0]["customProperties"] = custom(key="id", keyFormat=key_format)
        (tmp_path / f"{key_format}.json").write_text(json.dumps(contract))
        encode = stage.register(contract)
        for key, value in ((1, 1), (2, 3), (0, 0)):
            context = SerializationContext(topic, MessageField.KEY, [])
            written = serializers[key % len(serializers)](key, context)
            stage.send(topic, encode({"id": value}), key=written, headers=context.headers, partition=key % 2)
        stage.send(topic, encode({"id": 4}), key=None)
        stage.send(topic, encode({"id": 5}), key=b"\0\0\1\0\0\x0a")

    stage.catch_up()

    for key_format in producers:
        topic = f"{stage.name}-{key_format}"
        reasons = [violations(each)[0]["message"].partition(", ")[2] for each in stage.read_all(f"{topic}.dlq")]
        assert reasons[:2] == ["which holds another value", "but it has none"]
        assert "schema 65536 is missing" in reasons[2]
        assert len(stage.read_all(f"{topic}.valid")) == 2
        letters = json.loads(cli("dlq", "show", topic, "--format=json", **stage.variables).out)["letters"]
        assert {each["key"] for each in letters} == {'{"id": 2}', None, r"\x00\x00\x01\x00\x00\n"}
        (tried,) = json.loads(cli("backtest", f"{key_format}.json", "--format=json", **stage.variables).out)["topics"]
        assert tried["candidate"]["rejected"] == 3
        assert json.loads(cli("dlq", "replay", topic, "--format=json", **stage.variables).out)["still_invalid"] == 3


def test_no_replay_brings_back_a_row_that_a_truncate_removed(stage, cli, tmp_path):
    topic = stage.topic()

    def register(version, maximum):
        weight = prop("weight", "integer", logicalTypeOptions={"maximum": maximum})
        contract = document(
            weight, topic=topic, version=version, servers=JSON_SERVERS, settings={"envelope": "debezium"}
        )
        (tmp_path / "contract.json").write_text(json.dumps(contract))
        assert cli("register", "contract.json", **stage.variables).code == 0

    def change(op, key=None, weight=None, **more):
        stage.send(topic, json.dumps({"op": op, "after": weight and {"weight": weight}}).encode(), key=key, **more)

    register("1.0.0", 1)
    change("c", b"gone", 2)
    change("t")
    change("c", b"kept", 2)
    # As if `dlq replay` had looked just before the truncate.
    change("c", b"gone", 1, headers={"gatekeeper.replayed": f"{topic}/0/0", "gatekeeper.checked": "1"})
    change("c", b"late", 2)
    change("t")
    change("c", b"last", 2)
    stage.catch_up()
    assert [rules(each) for each in stage.read_all(f"{topic}.dlq") if each.key() == b"gone"][1] == ["overtaken"]

    register("1.0.1", 2)
    replayed = json.loads(cli("dlq", "replay", topic, "--format=json", **stage.variables).out)
    assert (replayed["sent"], replayed["changelog"]) == (1, 4)
    assert stage.read_all(topic)[-1].key() == b"last"

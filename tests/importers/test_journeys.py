"""From `import topic:` to a replayed letter with no editing by hand, on real Kafka and with Confluent's serializers."""

import json
from pathlib import Path

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    record_subject_name_strategy,
    topic_record_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.importers.avro_schemas import field, record
from tests.support.protobuf import Generated
from tests.support.stage import rules

ID, TEXT = field("id", "string"), {"type": "string"}
AVRO = {
    "Placed": record("shop.Placed", ID, field("shop", "string")),
    "Paid": record("shop.Paid", ID, field("cents", "long")),
}
PROTO = """syntax = "proto3"; package shop;
message Placed { string id = 1; string shop = 2; }
message Unsent { string id = 1; }
message Paid { string id = 1; int64 cents = 2; }
"""
BAD = 21
EVENTS = [
    ("Paid", {"id": f"o-{step}", "cents": -5 if step == BAD else 100})
    if step % 2
    else ("Placed", {"id": f"o-{step}", "shop": "oslo"})
    for step in range(80)
]


def by_strategy(strategy):
    def producer(client, context):
        settings = {"subject.name.strategy": strategy}
        each = {name: AvroSerializer(client, json.dumps(schema), conf=settings) for name, schema in AVRO.items()}
        return lambda name, event: each[name](event, context)

    return producer


def union(client, context):
    references = []
    for schema in AVRO.values():
        client.register_schema(subject := f"parts.{schema['name']}", Schema(json.dumps(schema)))
        references.append(SchemaReference(schema["name"], subject, 1))
    serialize = AvroSerializer(client, Schema(json.dumps([each.name for each in references]), "AVRO", references))
    return lambda name, event: serialize((f"shop.{name}", event), context)


def protobuf(client, context):
    generated = Generated(PROTO)
    each = {name: ProtobufSerializer(generated[f"shop.{name}"], client) for name in AVRO}
    return lambda name, event: each[name](generated[f"shop.{name}"](**event), context)


def plain_json(*_):
    return lambda name, event: json.dumps({"type": name} | event).encode()


def json_schema(client, context):
    properties = {"id": TEXT, "shop": {"enum": ["oslo", "bergen"]}, "cents": {"type": ["integer", "null"]}}
    schema = {"title": "Order", "type": "object", "properties": properties, "additionalProperties": False}
    serialize = JSONSerializer(json.dumps(schema | {"required": ["id"]}), client)
    return lambda _, event: serialize(event, context)


def connect(*_):
    types = {"id": "string", "shop": "string", "cents": "int64"}
    fields = [{"field": name, "type": each, "optional": name != "id"} for name, each in types.items()]
    return lambda _, event: json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": event}).encode()


KINDS = {
    "topic_record": by_strategy(topic_record_subject_name_strategy),
    "record": by_strategy(record_subject_name_strategy),
    "union": union,
    "protobuf": protobuf,
    "json": plain_json,
    "json_schema": json_schema,
    "connect": connect,
}


def test_each_kind_of_topic_is_imported_tightened_enforced_and_replayed(stage, cli):
    def run(*arguments):
        result = cli(*arguments, **stage.variables)
        assert result.code == 0, (arguments, result.out, result.err)
        return result.out

    client, sent, rule_ids = SchemaRegistryClient({"url": stage.registry_url}), {}, {}
    for kind, producer in KINDS.items():
        topic = stage.topic(f".{kind}")
        serialize, file = producer(client, SerializationContext(topic, "value")), f"{topic}.yaml"
        sent[topic] = [serialize(*each) for each in EVENTS]
        for value, (_, event) in zip(sent[topic], EVENTS, strict=True):
            stage.producer.produce(topic, value, key=event["id"])
        assert stage.producer.flush(60) == 0
        has_types = kind not in ("json_schema", "connect")
        rule_ids[topic] = "Paid." * has_types + "cents.minimum"

        run("import", f"topic:{topic}", "--out", file)
        draft = Path(file).read_text()
        assert ("draft rejects" in draft, "Unsent" in draft, "gatekeeper.key, value: id" in draft) == (
            False,
            False,
            True,
        )
        assert ("bergen" in draft) == (kind == "json_schema")
        run("edit", "add-rule", file, *["--object", "Paid"] * has_types, "--field", "cents", "minimum=0")
        tried = json.loads(cli("backtest", file, "--format=json", **stage.variables).out)["topics"][0]["candidate"]
        assert {each["rule"]: each["violations"] for each in tried["rules"] if each.get("violations")} == {
            rule_ids[topic]: 1
        }
        run("register", file)

    stage.catch_up()

    for topic, values in sent.items():
        assert [each.value() for each in stage.read_all(f"{topic}.valid")] == values[:BAD] + values[BAD + 1 :]
        assert [(each.value(), rules(each)) for each in stage.read_all(f"{topic}.dlq")] == [
            (values[BAD], [rule_ids[topic]])
        ]
        shown = run("dlq", "show", topic)
        assert all(each in shown for each in (rule_ids[topic], f"o-{BAD}", "-5")), shown

        file = Path(f"{topic}.yaml")
        file.write_text(file.read_text().replace("minimum: 0", "minimum: -10"))
        run("edit", "bump", file)
        run("register", file)
        run("dlq", "replay", topic)

    stage.catch_up()

    for topic, values in sent.items():
        assert [each.value() for each in stage.read_all(f"{topic}.valid")][len(values) - 1 :] == [values[BAD]]
    # A consumer of the valid topic finds its schemas by the producers' own strategy.
    subjects = set(client.get_subjects())
    assert {f"{stage.name}.topic_record.valid-shop.Paid", f"{stage.name}.union.valid-value"} < subjects

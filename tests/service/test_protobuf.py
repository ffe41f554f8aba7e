"""A Protobuf topic on real Kafka, written by Confluent's own serializer, from `import` to `dlq replay`."""

import json
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.protobuf import Generated, proto3
from tests.support.stage import rules

PAYMENTS = Generated(
    proto3(
        """
        package pay;
        message NeverSent { string note = 1; }
        message Paid {
          string id = 1;
          common.Money sum = 2;
          string card = 3 [(confluent.field_meta).tags = "PII"];
          google.protobuf.Timestamp at = 4;
          map<string, string> labels = 5;
          message Undone { string id = 1; }
        }
        """,
        ["common/money", "confluent/meta", "google/protobuf/timestamp"],
    ),
    ("common/money.proto", proto3("package common; message Money { sint64 cents = 1; }")),
)
Paid, Undone = PAYMENTS["pay.Paid"], PAYMENTS["pay.Paid.Undone"]


def id_in_a_header(body, context, schema_id):
    """Confluent's own needs a GUID, which the sandbox's schemas lack."""
    context.headers.append(("__value_schema_id", schema_id.id_to_bytes()))
    return body


def test_a_protobuf_topic_is_put_under_contract_with_no_editing_by_hand(stage, cli):
    topic, registry = stage.topic(), SchemaRegistryClient({"url": stage.registry_url})

    def gatekeeper(*words):
        result = cli(*words, **stage.variables)
        assert result.code == 0, result.err + result.out
        return result.out

    def send(message, *, cut=0, **conf):
        context = SerializationContext(topic, MessageField.VALUE, headers=[])
        value = ProtobufSerializer(type(message), registry, conf)(message, context)
        stage.send(topic, value[: len(value) - cut], headers=context.headers)

    def paid(name, cents):
        return Paid(id=name, sum={"cents": cents}, card="4111", at={"seconds": 1_900_000_000}, labels={"a": "b"})

    sound = [paid("a", 5), Undone(id="a"), paid("b", 7)]
    for each in (*sound[:2], paid("c", -1)):
        send(each)
    send(sound[2], **{"schema.id.serializer": id_in_a_header})
    send(paid("d", 1), cut=2)

    gatekeeper("import", f"topic:{topic}", "--out", "c.yaml")
    assert "NeverSent" not in Path("c.yaml").read_text()
    gatekeeper("edit", "add-rule", "c.yaml", "--object", "Paid", "--field", "sum.cents", "minimum=0")
    assert "would reject 2 of 5 records" in gatekeeper("backtest", "c.yaml")
    gatekeeper("register", "c.yaml")
    stage.catch_up()

    def forwarded(*kinds):
        return [
            ProtobufDeserializer(kind, {}, registry)(
                each.value(), SerializationContext(f"{topic}.valid", MessageField.VALUE, each.headers())
            )
            for kind, each in zip(kinds, stage.read_all(f"{topic}.valid"), strict=True)
        ]

    assert forwarded(Paid, Undone, Paid) == sound
    assert list(map(rules, stage.read_all(f"{topic}.dlq"))) == [["Paid.sum.cents.minimum"], ["malformed"]]
    shown = gatekeeper("dlq", "show", topic, "--format", "json")
    assert "4111" not in shown
    assert json.loads(shown)["letters"][0]["value"]["sum"] == {"cents": -1}

    Path("c.yaml").write_text(Path("c.yaml").read_text().replace("minimum: 0", "minimum: -1"))
    gatekeeper("edit", "bump", "c.yaml")
    gatekeeper("register", "c.yaml")
    gatekeeper("dlq", "replay", topic, "--rule", "Paid.sum.cents.minimum")
    stage.catch_up()
    assert forwarded(Paid, Undone, Paid, Paid) == [*sound, paid("c", -1)]

"""What a topic's draft says of its records' Kafka keys."""

import json

import pytest
from confluent_kafka.schema_registry import Schema

from tests.importers.avro_schemas import field, record

ORDERS = [{"copy": f"o-{step}", "order_id": f"o-{step}", "shop": {"number": step % 3}} for step in range(100)]


def protobuf(producers):
    text = 'syntax = "proto3"; message Key { string order_id = 1; }'
    start = b"\0" + producers.registry.register("orders-key", Schema(text, "PROTOBUF")).to_bytes(4) + b"\0"
    return lambda order: start + bytes([0x0A, len(order["order_id"])]) + order["order_id"].encode()


def avro(schema, take):
    return lambda producers: lambda order: producers.avro("orders-key", schema)(take(order))


@pytest.mark.parametrize(
    ("writer", "suggested"),
    [
        (lambda _: lambda order: order["order_id"].encode(), ["order_id", "string"]),
        (lambda _: lambda order: b"%d" % order["shop"]["number"], ["shop.number", "string"]),
        (lambda _: lambda order: order["shop"]["number"].to_bytes(8), ["shop.number", "long"]),
        (lambda _: lambda order: json.dumps(order["order_id"]).encode(), ["order_id", "json"]),
        (lambda _: lambda order: order["shop"] | {"order_id": order["copy"]}, [["shop.number", "order_id"], "json"]),
        (avro("string", lambda order: order["copy"]), ["order_id", "avro"]),
        (avro(record("Key", field("number", "long")), lambda order: order["shop"]), ["shop.number", "avro"]),
        (protobuf, ["order_id", "protobuf"]),
    ],
)
def test_a_key_that_always_equals_fields_is_suggested_and_not_set(producers, writer, suggested):
    draft = producers.imported(ORDERS[:10], [*map(writer(producers), ORDERS[:10])])
    assert (draft.suggested, draft.topic.record_keys, draft.topic.primary_key) == (suggested, [], ())


def test_a_protobuf_key_may_name_its_schema_and_message_in_a_header(producers):
    keys = [*map(protobuf(producers), ORDERS[:10])]
    draft = producers.imported(ORDERS[:10], [each[6:] for each in keys], headers=[("__key_schema_id", keys[0][:6])])
    assert draft.suggested == ["order_id", "protobuf"]


@pytest.mark.parametrize("last", [None, b"o-0", b"\xff", b"\0\0\0\0\x63x"])
def test_one_record_with_another_key_is_enough_to_suggest_none(producers, last):
    keys = [each["order_id"].encode() for each in ORDERS]
    assert producers.imported(ORDERS, [*keys[:-1], last]).suggested == []


def test_each_event_type_has_its_own_key_and_no_key_is_quoted(producers):
    documents = [{"type": "A", "card": "secret-1"}, {"type": "B", "other": "x"}] * 5
    draft = producers.imported(documents, [b"secret-1", b"secret-2"] * 5)
    assert (draft.suggested, "secret" in draft.text) == (["card", "string"], False)

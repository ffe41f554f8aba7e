"""A valid record to the Python values that confluent-kafka's deserializers give."""

import io
import json
from collections.abc import Callable
from functools import cache
from typing import Any

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError
from fastavro.schema import SchemaParseException
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.api.contract import ContractError
from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.avro.writer import without_comments
from gatekeeper.formats.protocol import WriterSchema

Deserialize = Callable[[bytes, SerializationContext | None], Any]


def decoder(
    topic: Topic, registry: SchemaRegistryClient | None, whole: WriterSchema, branch: WriterSchema, start: int
) -> Deserialize:
    """For the records of one type in one schema, whose framing takes `start` bytes."""
    source = whole.source
    has_rules = bool(source and source.rule_set and (source.rule_set.domain_rules or source.rule_set.encoding_rules))
    if topic.format == "avro" and (has_rules or source.references):
        theirs, usual = AvroDeserializer(registry), SerializationContext(topic.name, MessageField.VALUE)
        return _explaining(lambda data, ctx: theirs(data, ctx or usual))  # With no context, it would run no rule.
    if has_rules:
        raise ContractError(
            "the record's schema has rules, such as encryption, that only confluent-kafka's own deserializer runs; "
            "pass one as `deserializer`"
        )
    if topic.format == "json":
        return lambda data, _: json.loads(data[start:].decode(topic.encoding or "utf-8"))
    if topic.format == "protobuf":
        parse, start = GetMessageClass(branch.parsed.descriptor).FromString, start + branch.prefix_bytes
        return lambda data, _: parse(data[start:])
    schema = cache(lambda: fastavro.parse_schema(json.loads(without_comments(source.schema_str))))
    return _explaining(lambda data, _: fastavro.schemaless_reader(io.BytesIO(data[start:]), schema()))


def _explaining(read_avro: Deserialize) -> Deserialize:
    def decode(data: bytes, ctx: SerializationContext | None) -> Any:
        try:
            return read_avro(data, ctx)
        except SchemaParseException as fault:
            raise SerializationError(f"the record is valid, but fastavro refuses its schema: {fault}") from None
        except (ValueError, ArithmeticError) as fault:  # Which may quote a classified value.
            raise SerializationError(
                "the record is valid, but Python can't hold one of its values, such as an infinite date: "
                f"{type(fault).__name__}"
            ) from None

    return decode

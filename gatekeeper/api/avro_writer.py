"""Avro records with a registry's framing, in the bytes that confluent-kafka's own serializer writes."""

import io
import json
from collections.abc import Mapping
from typing import Any

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError

from gatekeeper.contract.model.contract import SubjectStrategy, Topic
from gatekeeper.formats.avro.encoder import WRITER_FAULTS
from gatekeeper.formats.languages import CompiledSchema

_FRAME_BYTES = 5


class FramedAvroWriter:
    """With no `conf`, that serializer only adds the same id to each record of a topic, so it is asked just once."""

    def __init__(
        self, registry: SchemaRegistryClient, schema: CompiledSchema, chosen: Topic, conf: Mapping[str, Any]
    ) -> None:
        settings: dict[str, Any] = {"auto.register.schemas": False}
        if chosen.subject_strategy is not SubjectStrategy.TOPIC:
            settings["subject.name.strategy"] = lambda _context, _name: schema.subject
        self._serialize = AvroSerializer(registry, schema.text, conf=settings | dict(conf))
        self._record, self._is_union, self._is_plain = chosen.record, bool(schema.topic.event_types), not conf
        self._context = SerializationContext(chosen.name, MessageField.VALUE)
        self._schema = fastavro.parse_schema(json.loads(schema.text))
        self._frames: dict[tuple[str, str], bytes] = {}

    def write(self, record: Any, ctx: SerializationContext | None) -> bytes:
        """Takes what `for_avro` gives."""
        ctx = ctx or self._context
        # Left to itself, fastavro takes the first branch whose fields fit.
        datum = (self._record.full_type_name, record) if self._is_union else record
        try:
            if frame := self._frames.get((ctx.topic, ctx.field)):
                fastavro.schemaless_writer(output := io.BytesIO(), self._schema, datum)
                return frame + output.getvalue()
            value: bytes = self._serialize(datum, ctx)
        except WRITER_FAULTS as fault:
            if not any(field.hidden for field in self._record.walk()):
                raise
            # fastavro quotes the value.
            raise SerializationError(f"the subject's schema can't hold the record: {type(fault).__name__}") from None
        if self._is_plain:
            self._frames[ctx.topic, ctx.field] = value[:_FRAME_BYTES]
        return value

"""A value serializer for confluent-kafka's producers."""

from collections.abc import Mapping
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.serialization import SerializationContext, Serializer

from gatekeeper.api.avro_writer import FramedAvroWriter
from gatekeeper.api.contract import Contract, ContractError
from gatekeeper.api.protobuf_framing import ProtobufFraming
from gatekeeper.api.schemas import check_client
from gatekeeper.api.violations import refuse_if_blocked
from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import show_path
from gatekeeper.formats.avro.python_values import for_avro
from gatekeeper.formats.languages import compiled_schemas


class ContractSerializer(Serializer):
    """Refuses a record that the service would reject on its own; a repeated key is for the service to find.

    It writes one event type, unless records name their own, as JSON documents do. An Avro or a Protobuf topic needs
    `registry`. For Avro, `conf` goes to confluent-kafka's AvroSerializer. A JSON topic's records are plain JSON.
    """

    def __init__(
        self,
        contract: Contract,
        registry: SchemaRegistryClient | None = None,
        *,
        topic: str | None = None,
        event_type: str | None = None,
        conf: Mapping[str, Any] | None = None,
    ) -> None:
        shared = contract._topic(topic)
        if shared.envelope is not Envelope.NONE:
            raise ContractError(
                f"Kafka Connect writes the records of {shared.name}, in its own envelope, so they have no serializer; "
                "to check a row, use validate()"
            )
        self._title = f"{contract.id} {contract.version}"
        self._avro: FramedAvroWriter | None = None
        self._protobuf: ProtobufFraming | None = None
        if shared.format == "json":
            if event_type is not None and shared.event_type_field:
                field = show_path(shared.event_type_field)
                raise ContractError(f"each record of {shared.name} names its own type, in {field}; pass no event_type")
            self._validator = contract._validator(topic, event_type)
            return
        self._validator, chosen = contract._validator(topic, event_type), contract._object(topic, event_type)
        check_client(registry, shared, "serializer")
        assert registry is not None
        (schema,) = (each for each in compiled_schemas(shared) if any(it is chosen for it in each.topic.objects))
        self._record = chosen.record
        if shared.format == "protobuf":
            self._protobuf = ProtobufFraming(registry, schema, chosen, conf or {})
            return
        self._avro = FramedAvroWriter(registry, schema, chosen, conf or {})

    def __call__(self, obj: Any, ctx: SerializationContext | None = None) -> bytes | None:
        """None is a tombstone, and passes. Raises ViolationError."""
        if obj is None:
            return None
        if sure := self._validator.sendable(obj):
            _, written = sure
        else:
            refuse_if_blocked(self._validator.validate([obj]), self._title)
            written = for_avro(self._record, obj) if self._avro else self._validator.encode(obj)
        try:
            if self._avro:
                return self._avro.write(written, ctx)
            body: bytes = written
            return self._protobuf.prefix + body if self._protobuf else body
        except SchemaRegistryError as fault:
            if fault.http_status_code != 404:
                raise
            where = f" for the topic {ctx.topic}" if ctx else ""
            raise ContractError(
                f"the registry lacks the schema of {self._title}{where}: run `gatekeeper register`; "
                "for an adopted subject, pass conf={'use.latest.version': True}"
            ) from fault

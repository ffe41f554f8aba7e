"""A value serializer for confluent-kafka's producers."""

from collections.abc import Mapping
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError, Serializer

from gatekeeper.api.contract import Contract, ContractError
from gatekeeper.api.validator import Violation
from gatekeeper.formats.avro.encoder import WRITER_FAULTS
from gatekeeper.formats.avro.python_values import for_avro


class ViolationError(SerializationError):
    """The record breaks a blocking rule, and was not serialized."""

    def __init__(self, message: str, violations: list[Violation]) -> None:
        super().__init__(message, violations)  # Both, so that it survives pickling.
        self.violations = violations

    def __str__(self) -> str:
        return str(self.args[0])


class ContractSerializer(Serializer):
    """Refuses a record that the service would reject on its own; a repeated key is for the service to find.

    An Avro topic needs `registry`, and `conf` goes to confluent-kafka's AvroSerializer. A JSON topic's records
    are plain JSON.
    """

    def __init__(
        self,
        contract: Contract,
        registry: SchemaRegistryClient | None = None,
        *,
        topic: str | None = None,
        conf: Mapping[str, Any] | None = None,
    ) -> None:
        chosen = contract._topic(topic)
        self._topic = chosen.name
        self._record = chosen.record
        self._title = f"{contract.id} {contract.version}"
        self._validator = contract._validator(topic)
        self._hides = any(field.hidden for field in chosen.record.walk())
        self._avro = None
        if chosen.uses_avro:
            if registry is None:
                raise ContractError(f"{self._topic} is an Avro topic, so its serializer needs a registry client")
            settings = {"auto.register.schemas": False, **(conf or {})}
            self._avro = AvroSerializer(registry, contract.avro_schema(topic), conf=settings)

    def __call__(self, obj: Any, ctx: SerializationContext | None = None) -> bytes | None:
        """None is a tombstone, and passes. Raises ViolationError."""
        if obj is None:
            return None
        violations = self._validator.validate([obj])
        if blocking := [each for each in violations if each.blocks]:
            raise ViolationError(f"the record breaks {self._title}: {'; '.join(map(str, blocking))}", violations)
        if self._avro is None:
            return self._validator.encoder.encode(obj)
        try:
            value: bytes | None = self._avro(
                for_avro(self._record, obj), ctx or SerializationContext(self._topic, MessageField.VALUE)
            )
        except SchemaRegistryError as fault:
            if fault.http_status_code != 404:
                raise
            raise ContractError(
                f"the registry lacks the schema of {self._title}: run `gatekeeper register`; "
                "for an adopted subject, pass conf={'use.latest.version': True}"
            ) from fault
        except WRITER_FAULTS as fault:
            if not self._hides:
                raise
            # fastavro quotes the value.
            raise SerializationError(f"the subject's schema can't hold the record: {type(fault).__name__}") from None
        return value

"""What a registry holds, as plain data. Plans are made from it without loading a client."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gatekeeper.formats.languages import SchemaText

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema


@dataclass(frozen=True)
class RegisteredSchema:
    id: int
    text: str
    """With its references inlined."""
    guid: str | None = None
    is_avro: bool = True
    has_references: bool = False
    number: int = 0
    """Its version in the subject."""
    source: "Schema | None" = field(default=None, compare=False, repr=False)
    """As the registry holds it, with its references, metadata and rules."""

    @property
    def schema_type(self) -> str:
        return "AVRO" if self.is_avro else (self.source and self.source.schema_type) or "PROTOBUF"


def as_registered(schema_id: int, schema: SchemaText) -> RegisteredSchema:
    return RegisteredSchema(schema_id, schema.text, is_avro=schema.schema_type == "AVRO")


@dataclass(frozen=True)
class Subject:
    schemas: tuple[RegisteredSchema, ...] = ()
    """Oldest first."""
    level: str | None = None

    def find(self, schema_id: int | None, text: str = "") -> RegisteredSchema | None:
        """By its text too, since a schema that is written again may get another id."""
        return next((each for each in reversed(self.schemas) if each.id == schema_id or each.text == text), None)

"""Finding the format of a topic, of a registry's schema, or of a record."""

from collections.abc import Collection
from importlib import import_module

from gatekeeper.contract.model.contract import FORMAT_NAMES, Topic
from gatekeeper.formats.protocol import Format, IsEncrypted, Reader, Writers, WriterSchema
from gatekeeper.formats.records import UNFRAMED, SchemaRef
from gatekeeper.formats.sealed import SealedReader

NO_FRAMING = WriterSchema(
    problem="the value doesn't start with a schema registry's framing: a zero byte and a schema id"
)


def format_named(name: str) -> Format:
    found: Format = import_module(f"gatekeeper.formats.{name}.format").FORMAT
    return found


def writer_schema(
    reference: SchemaRef, schema_type: str, text: str, is_encrypted: IsEncrypted | None = None
) -> WriterSchema:
    """From a registry's answer."""
    for each in map(format_named, FORMAT_NAMES):
        if each.schema_type == schema_type:
            try:
                return each.parse_schema(text, is_encrypted)
            except ValueError as fault:
                return WriterSchema(problem=f"schema {reference} can't be used: {fault}")
    return WriterSchema(problem=f"schema {reference} is {schema_type}, which Gatekeeper can't read")


def missing_schema(reference: SchemaRef) -> WriterSchema:
    return WriterSchema(problem=f"schema {reference} is missing or not readable in the registry")


def writer_of(schema: SchemaRef | None, writers: Writers) -> WriterSchema:
    return NO_FRAMING if schema is None or schema == UNFRAMED else writers[schema]


def reader_for(topic: Topic, writer: WriterSchema) -> Reader:
    """The writer must fit."""
    return SealedReader(topic) if writer.is_sealed else format_named(topic.format).reader(topic, writer)


def plan_key(schema: SchemaRef, writer: WriterSchema, formats: Collection[str]) -> SchemaRef | None:
    """None where the schema plays no part: a format that needs no framing reads all plain records alike."""
    matters = writer.is_sealed or writer.has_ciphertext or any(format_named(name).needs_framing for name in formats)
    return schema if matters else None


def named_schemas(schemas: Collection[SchemaRef | None]) -> set[SchemaRef]:
    """Those to ask a registry for: a tombstone and an unframed record name none."""
    return {each for each in set(schemas) if each is not None and each != UNFRAMED}


def readable_as(writer: WriterSchema, formats: Collection[str]) -> set[str]:
    """Which of a topic's formats may read a record: that of the schema it names, or else any that needs none."""
    if writer.format in formats and format_named(writer.format).needs_framing:
        return {writer.format}
    return {name for name in formats if not format_named(name).needs_framing}


def why_unreadable(reference: SchemaRef, writer: WriterSchema, formats: Collection[str]) -> str:
    """For a record that none of the formats may read."""
    wanted = " or ".join(sorted({format_named(name).title for name in formats}))
    return writer.problem or f"schema {reference} is {format_named(writer.format).title}, not {wanted}"

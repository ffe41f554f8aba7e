"""Finding the format of a topic, of a registry's schema, or of a record."""

from collections.abc import Collection
from importlib import import_module

from gatekeeper.contract.model.contract import FORMAT_NAMES
from gatekeeper.formats.protocol import Format, WriterSchema
from gatekeeper.formats.records import UNFRAMED, SchemaRef

NO_FRAMING = WriterSchema(
    problem="the value doesn't start with a schema registry's framing: a zero byte and a schema id"
)


def format_named(name: str) -> Format:
    found: Format = import_module(f"gatekeeper.formats.{name}.format").FORMAT
    return found


def writer_schema(reference: SchemaRef, schema_type: str, text: str) -> WriterSchema:
    """From a registry's answer."""
    for each in map(format_named, FORMAT_NAMES):
        if each.schema_type == schema_type:
            try:
                return each.parse_schema(text)
            except ValueError as fault:
                return WriterSchema(problem=f"schema {reference} can't be used: {fault}")
    return WriterSchema(problem=f"schema {reference} is {schema_type}, which Gatekeeper can't read")


def missing_schema(reference: SchemaRef) -> WriterSchema:
    return WriterSchema(problem=f"the registry has no schema {reference}")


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

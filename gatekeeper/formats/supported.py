"""Finding the format of a topic, of a registry's schema, or of a record."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib import import_module

from gatekeeper.contract.model.contract import FORMAT_NAMES, Envelope, Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.formats.debezium import ChangeEventReader, before_decoder, change_event_misfits, undeclared_columns
from gatekeeper.formats.event_types import lacks_type, named_object
from gatekeeper.formats.protocol import Decode, Format, IsEncrypted, Reader, Writers, WriterSchema
from gatekeeper.formats.records import UNFRAMED, SchemaRef, shifted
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


def object_misfits(topic: Topic, branch: WriterSchema) -> list[tuple[str, str]]:
    """Each field that keeps one type's schema from fitting one object, and why."""
    format_ = format_named(topic.format)
    if topic.envelope is Envelope.DEBEZIUM:
        return change_event_misfits(format_, topic, branch)
    return format_.misfits(topic, branch)


def schema_misfits(topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
    """For a whole topic and a whole schema, which may hold more types than are sent. So one of them must fit.

    Each that has an object's name must fit that object.
    """
    branches = writer.branches or (writer,)
    if topic.event_types and format_named(topic.format).needs_framing:
        pairs = [(named, each) for each in branches if (named := named_object(topic, each))]
        lacked = [("", lacks_type(topic, " or ".join(each.name or "null" for each in branches[:5])))]
        return [misfit for pair in pairs for misfit in object_misfits(*pair)] if pairs else lacked
    found = [object_misfits(topic, each) for each in sorted(branches, key=lambda it: it.name != topic.record.type_name)]
    return next((each for each in found if each[0][0]), found[0]) if all(found) else []


def undeclared_in(topic: Topic, branch: WriterSchema, body: bytes) -> Iterable[tuple[Path, Type | None]]:
    """As `Format.undeclared`, inside any envelope."""
    format_ = format_named(topic.format)
    if topic.envelope is Envelope.DEBEZIUM:
        return undeclared_columns(format_, topic, branch, body)
    return format_.undeclared(topic, branch, body)


def reader_for(topic: Topic, branch: WriterSchema) -> Reader:
    """For one object, and one type's schema that fits it. It reads past the branch's prefix, and any envelope."""
    if branch.is_sealed:
        return SealedReader(topic)
    format_ = format_named(topic.format)
    is_enveloped = topic.envelope is Envelope.DEBEZIUM
    reader = ChangeEventReader(format_, topic, branch) if is_enveloped else format_.reader(topic, branch)
    return _PastPrefix(reader, branch.prefix_bytes) if branch.prefix_bytes else reader


def removals_for(topics: Iterable[Topic], branch: WriterSchema) -> Decode | None:
    """Finds the deletes and truncates among change events whose rows fit none of these versions."""
    topic = next((each for each in topics if each.envelope is Envelope.DEBEZIUM), None)
    if not topic or branch.is_sealed or branch.is_malformed:
        return None
    bare = replace(topic, record=replace(topic.record, children=()), rules=(), rejects_unknown_fields=False)
    return None if object_misfits(bare, branch) else reader_for(bare, branch).decoder((), ())


def rows_before(topic: Topic, branch: WriterSchema, paths: Collection[Path]) -> Decode | None:
    """For change events: reads these columns of the row that each one changes."""
    decode = before_decoder(format_named(topic.format), topic, branch, paths)
    return decode and (lambda records, rows: decode(shifted(records, branch.prefix_bytes), rows))


class _PastPrefix:
    def __init__(self, reader: Reader, prefix_bytes: int) -> None:
        self._reader, self._prefix_bytes = reader, prefix_bytes
        self.topic, self.ciphertext = reader.topic, reader.ciphertext
        self.never_null, self.written_as_long = reader.never_null, reader.written_as_long

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        decode = self._reader.decoder(values, presence)
        return lambda records, rows: decode(shifted(records, self._prefix_bytes), rows)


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

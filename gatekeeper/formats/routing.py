"""Shares out one schema's records by their type, and finds the object that describes each type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.formats.event_types import lacks_type, named_object, stated_object, stated_type
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import Records
from gatekeeper.formats.supported import format_named, object_misfits, readable_as

_TypeField = tuple[Path, str]
"""With the encoding in which its documents are read."""


class Variant(NamedTuple):
    """What records that are read alike have in common."""

    writer: WriterSchema
    """A branch, if their schema has any. If it is malformed, that is the fault of these records alone."""
    stated: tuple[tuple[_TypeField, str | None], ...] = ()
    """The type that their documents name, in each field where some version of the contract looks."""


class TypeRoute(NamedTuple):
    rows: list[int]
    writer: WriterSchema
    topic: Topic | None
    """The object whose type they have, whether or not their schema fits it."""
    misfits: list[tuple[str, str]]


def routes(topic: Topic, writer: WriterSchema, records: Records, rows: list[int]) -> Iterator[TypeRoute]:
    """For one version of a contract, which must be able to read the writer's format."""
    for variant, chosen in variants([topic], writer, records, rows):
        yield TypeRoute(chosen, variant.writer, *fitted(topic, variant))


def variants(
    topics: Sequence[Topic], writer: WriterSchema, records: Records, rows: list[int]
) -> Iterable[tuple[Variant, list[int]]]:
    if writer.is_sealed:
        return [(Variant(writer), rows)]
    formats = readable_as(writer, {topic.format for topic in topics})
    if writer.branches and writer.format in formats:
        return [
            (Variant(branch), chosen) for branch, chosen in format_named(writer.format).split(writer, records, rows)
        ]
    readers = [each for each in topics if each.format in formats]
    is_stated = any(each.event_type_field for each in readers)
    return _by_stated_type(readers, writer, records, rows) if is_stated else [(Variant(writer), rows)]


def fitted(topic: Topic, variant: Variant) -> tuple[Topic | None, list[tuple[str, str]]]:
    """The object for these records, and each field that keeps them from fitting it, with why."""
    writer = variant.writer
    if writer.is_malformed:
        return None, [("", writer.problem)]
    if writer.is_sealed and (writer.branches or topic.event_type_field):
        return topic, []  # Their type is encrypted too.
    if topic.event_type_field:
        return stated_object(topic, dict(variant.stated)[_type_field(topic)])
    found = named_object(topic, writer) if topic.event_types and writer.name else topic.objects[0]
    return found, object_misfits(found, writer) if found else [("", lacks_type(topic, writer.full_name))]


def _type_field(topic: Topic) -> _TypeField:
    return topic.event_type_field, topic.encoding or "utf-8"


def _by_stated_type(
    topics: list[Topic], writer: WriterSchema, records: Records, rows: list[int]
) -> list[tuple[Variant, list[int]]]:
    """A name that no version has is only kept for a message, as each distinct one costs a plan and a query."""
    known: dict[_TypeField, set[str]] = defaultdict(set)
    for topic in (each for each in topics if each.event_type_field):
        known[_type_field(topic)].update(each.record.label for each in topic.objects)
    takes_any = not all(each.event_type_field for each in topics)
    named: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
    damaged: dict[str, list[int]] = defaultdict(list)
    encodings = dict.fromkeys(encoding for _, encoding in map(_type_field, topics))
    for row in rows:
        body, documents, causes = (records.values[row] or b"")[records.body_starts[row] :], {}, []
        for encoding in encodings:
            try:
                documents[encoding] = parse_document(body, encoding)
            except ValueError as fault:
                causes.append(str(fault))
        names = [stated_type(documents.get(encoding), path) for path, encoding in known]
        taken = [name if name in types else None for name, types in zip(names, known.values(), strict=True)]
        (named[tuple(taken if takes_any or any(taken) else names)] if documents else damaged[causes[0]]).append(row)
    return [
        *((Variant(writer, tuple(zip(known, each, strict=True))), chosen) for each, chosen in named.items()),
        *((Variant(WriterSchema(problem=cause, is_malformed=True)), chosen) for cause, chosen in damaged.items()),
    ]

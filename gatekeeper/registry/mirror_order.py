"""In which order schemas reach a valid topic's subject: that of the source's, so that its latest never goes back.

A schema is known by its text and references here, since a registry may give it another id under another subject.
"""

from collections.abc import Collection, Sequence

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.major import Major
from gatekeeper.formats.supported import schema_misfits, writer_schema
from gatekeeper.registry.schemas import RegisteredSchema

_MOST_AHEAD = 50


def identity(schema: Schema) -> str:
    """A union of references keeps its text when they move on to new versions."""
    references = sorted(f"{each.subject}/{each.version}" for each in schema.references or ())
    return "\n".join([schema.schema_str or "", *references])


def text_of(schema: RegisteredSchema) -> str:
    return identity(schema.source) if schema.source else schema.text


def ranks(source: Sequence[RegisteredSchema]) -> dict[str, int]:
    """From 1, so that a schema which the source lacks can come before all."""
    return {text_of(each): rank for rank, each in enumerate(source, 1)}


def ahead_of(
    texts: Collection[str],
    source: Sequence[RegisteredSchema],
    held: Sequence[RegisteredSchema],
    majors: Sequence[Major],
) -> list[RegisteredSchema]:
    """The older schemas that records may yet name, and that could not be added in their place later."""
    rank = ranks(source)
    start, end = (max((rank.get(text, 0) for text in each), default=0) for each in (map(text_of, held), texts))
    between = source[start : max(0, end - 1)]
    return [each for each in between if text_of(each) not in texts and _may_pass(each, majors)][-_MOST_AHEAD:]


def misplaced(source: Sequence[RegisteredSchema], held: Sequence[RegisteredSchema]) -> RegisteredSchema | None:
    """The one that should be the latest, if it isn't."""
    rank = ranks(source)
    newest = max((each for each in held if text_of(each) in rank), key=lambda each: rank[text_of(each)], default=None)
    return newest if newest and text_of(newest) != text_of(held[-1]) else None


def _may_pass(schema: RegisteredSchema, majors: Sequence[Major]) -> bool:
    writer = writer_schema(schema.id, schema.schema_type, schema.text)
    topics = (each.topic for each in majors if each.topic.format == writer.format)
    return not majors or any(not schema_misfits(topic, writer) for topic in topics)

"""Schema compatibility as registries judge it, by Apache Avro's own checker.

It never looks at logical types, so it can back up a comparison of contracts but not replace one.
"""

import json
import warnings
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import avro.errors
import avro.schema
import fastavro
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

LEVELS = (
    "FULL_TRANSITIVE",
    "FULL",
    "BACKWARD_TRANSITIVE",
    "BACKWARD",
    "FORWARD_TRANSITIVE",
    "FORWARD",
    "NONE",
)


@lru_cache(maxsize=256)
def parse(text: str) -> avro.schema.Schema:
    """Raises ValueError for text that is not an Avro schema."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of each logical type that it lacks.
            return avro.schema.parse(text)
    except (avro.errors.AvroException, TypeError, RecursionError) as fault:
        raise ValueError(str(fault).splitlines()[0][:300]) from None


def refusal(text: str) -> str:
    """Why Apache's library or fastavro refuses the schema, if either does."""
    try:
        parse(text)
        fastavro.parse_schema(json.loads(text))
    except fastavro.schema.UnknownType as fault:
        return f"the type {fault} is not defined"
    except (ValueError, TypeError, fastavro.schema.SchemaParseException) as fault:
        return str(fault)[:300]
    return ""


def conflicts(level: str, candidate: str, history: Sequence[str]) -> list[str]:
    """Why a registry at this level would refuse the candidate after that history, oldest first."""
    direction, _, transitive = level.partition("_")
    reasons = []
    for earlier in history if transitive else history[-1:]:
        if direction in ("FULL", "BACKWARD"):
            reasons += [f"it can't read earlier records: {why}" for why in _unreadable(candidate, earlier)]
        if direction in ("FULL", "FORWARD"):
            reasons += [f"earlier readers can't read it: {why}" for why in _unreadable(earlier, candidate)]
    return reasons


class _IndexedRecord(avro.schema.RecordSchema):
    @cached_property
    def fields_dict(self) -> dict[str, avro.schema.Field]:
        return {field.name: field for field in self.fields}


class _Checker(ReaderWriterCompatibilityChecker):
    """Avro's own indexes the writer's fields again for each field, so its cost grows with the square of a record."""

    def check_reader_writer_record_fields(self, reader: Any, writer: Any, location: list[str]) -> Any:
        writer.__class__ = _IndexedRecord
        return super().check_reader_writer_record_fields(reader, writer, location)


@lru_cache(maxsize=4096)
def _unreadable(reader: str, writer: str) -> tuple[str, ...]:
    try:
        checker = _Checker()  # type: ignore[no-untyped-call]
        result = checker.get_compatibility(parse(reader), parse(writer))
    except ValueError as fault:
        return (f"a schema is not valid Avro ({fault})",)
    if result.compatibility is SchemaCompatibilityType.compatible:
        return ()
    kinds = ", ".join(sorted({kind.name.replace("_", " ") for kind in result.incompatibilities}))
    return (f"{kinds} ({'; '.join(sorted(result.messages))})",)

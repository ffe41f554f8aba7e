"""Which compatibility level a subject is written at, and which it is left with."""

from collections.abc import Sequence

from gatekeeper.formats.languages import SchemaText, conflicts, levels
from gatekeeper.registry.schemas import Subject

SHARED_SUBJECT_FIX = "give the record a new name, which gives it a subject of its own"


def final_level(schemas: Sequence[SchemaText]) -> str:
    """After a break, a transitive level would refuse every later version."""
    strictest, intransitive, *_ = levels(schemas[-1].schema_type if schemas else "AVRO")
    has_break = any(conflicts(strictest, each, schemas[:index]) for index, each in enumerate(schemas))
    return intransitive if has_break else strictest


def write_level(schema: SchemaText, earlier: Sequence[SchemaText]) -> str:
    """The strictest that takes the schema."""
    choices = levels(schema.schema_type)
    start = choices.index(final_level([*earlier, schema]))
    return next(each for each in choices[start:] if not conflicts(each, schema, earlier))


def shared_subject_refusal(name: str, held: Subject, schema: SchemaText) -> str:
    """Why a subject that others may use can't take the schema. A level of NONE is no consent: it can be a default."""
    for level in () if held.find(None, schema.text) else (levels(schema.schema_type)[1], held.level or "NONE"):
        if reasons := conflicts(level, schema, held.schemas):
            return f"other topics may share the subject {name}, where the schema isn't {level} compatible: {reasons[0]}"
    return ""

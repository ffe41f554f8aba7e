"""The rules that can't fail on a Protobuf topic, where a plain field that is absent is its zero and never null."""

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import REPEATED_STEPS, Field, Kind, show_path
from gatekeeper.contract.model.rules import Bound, Check, Never, Present, Rule
from gatekeeper.contract.model.terms import Term


def cannot_fail(topic: Topic, rule: Rule) -> str:
    """Why no Protobuf record of this object can break the rule, if none can."""
    if not isinstance(test := rule.record_test, Check):
        return ""
    field = topic.record.at(test.path)
    match test.conditions:
        case (Present(missing=missing),) if not missing and field.protobuf.is_plain:
            return "" if field.name in REPEATED_STEPS else _never_null(field)
        case (Never(predicate=predicate),) if needed := _null_needed(topic.record, predicate):
            return _never_null(needed)
        case (Bound(of="properties", side="lower", limit=least),) if field.type.kind is Kind.RECORD:
            if 0 < least <= sum(child.protobuf.is_plain for child in field.children):
                return "it can't fail, as Protobuf reads a plain field that is absent as its zero, which counts"
    return ""


def _null_needed(record: Field, predicate: Term) -> Field | None:
    """A plain field, if the predicate is only true where such a field is null."""
    if predicate.operation == "is_null" and (column := predicate.arguments[0]).operation == "column":
        # A field within a message is null where that message is.
        return field if len(column.path) == 1 and (field := record.at(column.path)).protobuf.is_plain else None
    if predicate.operation not in ("and", "or"):
        return None
    found = [_null_needed(record, each) for each in predicate.arguments]
    return next(filter(None, found), None) if predicate.operation == "and" or all(found) else None


def _never_null(field: Field) -> str:
    name = show_path(field.path)
    opening = "it can't fail" if field.required else "it finds no null where the producer's schema has the field"
    if field.type.kind in (Kind.ARRAY, Kind.MAP):
        size = "minItems" if field.type.kind is Kind.ARRAY else "minProperties"
        return f"{opening}, as Protobuf reads an absent {name} as empty; use {size} to forbid that"
    fix = "add a rule that the zero breaks, or set protobufPresence: explicit"
    return f"{opening}, as Protobuf reads an absent {name} as its zero; {fix}"

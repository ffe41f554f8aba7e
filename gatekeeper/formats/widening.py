"""A topic as its rules need it read, where that is more than its types say. The contract's own model stays as it is."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import ITEM, MAX_COMPARABLE_PRECISION, UNLISTED, Field, Kind, Path, Type
from gatekeeper.contract.model.rules import Bound, Check, Rule, UniqueItems
from gatekeeper.contract.values.string_formats import INTEGER_FORMATS
from gatekeeper.formats.supported import format_named

INTEGER_RANGES = {Kind.INT: INTEGER_FORMATS["i32"], Kind.LONG: INTEGER_FORMATS["i64"]}

_WIDER = {Kind.INT: Type(Kind.LONG), Kind.LONG: Type(Kind.DECIMAL, precision=MAX_COMPARABLE_PRECISION)}


def widened(topic: Topic) -> Topic:
    """JSON's integers get room for their bounds, and an object that a rule takes as a whole keeps all its members."""
    limits: dict[Path, list[int]] = {}
    whole: set[Path] = set()
    widens_integers = not format_named(topic.format).has_sized_integers
    for rule in topic.rules:
        if isinstance(rule.test, Check) and (field := topic.record.find(rule.test.path)):
            limits.setdefault(field.path, []).extend(integer_limits(rule, field) if widens_integers else ())
            for condition in rule.test.conditions:
                if isinstance(condition, UniqueItems):
                    whole.update(each.path for each in field.walk())
                elif isinstance(condition, Bound) and condition.of == "properties":
                    whole.add(field.path)

    def widen(field: Field) -> Field:
        type_, children = field.type, tuple(map(widen, field.children))
        while any(beyond(type_, limit) for limit in limits.get(field.path, ())):
            type_ = _WIDER[type_.kind]
        if field.path in whole and type_.kind is Kind.RECORD and UNLISTED not in field.by_name:
            member = Field((*field.path, UNLISTED, ITEM), Type(Kind.BYTES))
            children += (Field(member.path[:-1], Type(Kind.ARRAY), required=False, children=(member,)),)
        return replace(field, type=type_, children=children)

    return replace(topic, record=widen(topic.record))


def integer_limits(rule: Rule, field: Field) -> Iterator[int]:
    """The least or the greatest integer that each of the rule's bounds allows."""
    for bound in rule.test.conditions if isinstance(rule.test, Check) and field.type.kind in INTEGER_RANGES else ():
        if isinstance(bound, Bound) and bound.side == "lower":
            yield math.ceil(bound.limit) if bound.inclusive else math.floor(bound.limit) + 1
        elif isinstance(bound, Bound):
            yield math.floor(bound.limit) if bound.inclusive else math.ceil(bound.limit) - 1


def beyond(type_: Type, number: int) -> bool:
    low, high = INTEGER_RANGES.get(type_.kind, (number, number))
    return not low <= number <= high

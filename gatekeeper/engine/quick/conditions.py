"""Conditions on one value of a row. Each test is true only where `engine/rules/conditions.py` finds no fault."""

import math
import operator
from collections.abc import Callable, Hashable
from ctypes import c_float
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, assert_never

from gatekeeper.contract.model.fields import FLOATS, TEXTS, UNLISTED, Field, Kind, Type, Value
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import (
    Bound,
    Condition,
    FitsPrecision,
    HasFormat,
    Matches,
    MultipleOf,
    Never,
    OneOf,
    Present,
    UniqueItems,
)
from gatekeeper.contract.values.parse import ticks_per_unit
from gatekeeper.engine.quick.patterns import format_matcher, matcher
from gatekeeper.engine.rules.conditions import MULTIPLE_TOLERANCE
from gatekeeper.formats.rows import doubt

Holds = Callable[[Any], bool]
"""Takes a value that is not null. It may raise one of DOUBTS."""

# With the limit on the left.
_WITHIN = {
    ("lower", True): operator.le,
    ("lower", False): operator.lt,
    ("upper", True): operator.ge,
    ("upper", False): operator.gt,
}


def holds(condition: Condition, field: Field) -> Holds | None:
    """None where every value meets it."""
    type_ = field.type
    match condition:
        case Present():
            return _among(type_, condition.missing, wanted=False) if condition.missing else None
        case OneOf():
            return _among(type_, condition.values, wanted=True)
        case Matches():
            return matcher(condition.pattern)
        case HasFormat():
            return format_matcher(condition.name)
        case Bound():
            return _within(condition, type_) if condition.of == "value" else _sized(condition, field)
        case MultipleOf():
            return _is_multiple(type_, condition.step)
        case FitsPrecision():
            low, high = (_held(type_, sign * 10**condition.digits) for sign in (-1, 1))
            return (lambda value: low < value < high) if type_.comparable else None
        case UniqueItems():
            return lambda items: len({identity(field.children[0], each) for each in items}) == len(items)
        case Never():  # It is about a record, and not a value.
            return doubt
        case _:
            assert_never(condition)


def _narrowed(number: float) -> float:
    return c_float(number).value


def _held(type_: Type, ticks: int) -> Any:
    """As a row holds it."""
    return Decimal(f"{ticks}e-{type_.scale}") if type_.kind is Kind.DECIMAL else ticks


def _on_floats(type_: Type, test: Callable[[Callable[[float], float]], Holds]) -> Holds:
    """A float field's column has its writer's width, so a value must pass at either. `test` takes the rounding."""
    wide = test(float)
    if type_.kind is Kind.DOUBLE:
        return wide
    narrow = test(_narrowed)
    return lambda value: wide(value) and narrow(_narrowed(value))


def _among(type_: Type, values: frozenset[Value], *, wanted: bool) -> Holds:
    def test(members: frozenset[Any]) -> Holds:
        return members.__contains__ if wanted else lambda value: value not in members

    if type_.kind in TEXTS or type_.kind is Kind.BOOLEAN:
        return test(values)
    if not type_.comparable:
        return doubt
    numbers = [Fraction(each) for each in values]
    if type_.kind in FLOATS:
        return _on_floats(type_, lambda rounded: test(frozenset(rounded(float(each)) for each in numbers)))
    ticks = (each * ticks_per_unit(type_) for each in numbers)
    return test(frozenset(_held(type_, int(each)) for each in ticks if each.denominator == 1))


def _within(bound: Bound, type_: Type) -> Holds:
    compare = _WITHIN[bound.side, bound.inclusive]
    if type_.kind in FLOATS:
        return _on_floats(type_, lambda rounded: partial(compare, rounded(float(bound.limit))))
    if not type_.comparable:
        return doubt
    to_tick = math.ceil if (bound.side == "lower") == bound.inclusive else math.floor
    inside, unit = partial(compare, _held(type_, to_tick(bound.limit * ticks_per_unit(type_)))), 10**type_.scale
    if bound.day_start:
        return lambda ticks: inside((ticks - bound.day_start * unit) % (DAY_SECONDS * unit))
    return inside


def _sized(bound: Bound, field: Field) -> Holds:
    limit, margin = int(bound.limit), int(not bound.inclusive)
    least, most = (limit + margin, math.inf) if bound.side == "lower" else (0, limit - margin)
    if field.type.kind is Kind.RECORD:
        names = [each.name for each in field.children]
        return lambda row: least <= sum(row.get(name) is not None for name in names) <= most
    return lambda value: least <= len(value) <= most


def _is_multiple(type_: Type, step: Fraction) -> Holds:
    if type_.kind not in FLOATS:
        ticks = (step * ticks_per_unit(type_)).numerator
        if type_.kind is not Kind.DECIMAL:
            return lambda value: value % ticks == 0
        exact = Fraction(_held(type_, ticks))  # A Decimal's own remainder depends on the thread's precision.
        return (lambda value: Fraction(value) % exact == 0) if type_.comparable else doubt
    # Half the engine's, whose quotient may differ in its last bit.
    divisor, tolerance = float(step), MULTIPLE_TOLERANCE[type_.kind] / 2

    def is_near(value: float) -> bool:
        quotient = value / divisor
        return abs(quotient - round(quotient)) <= abs(quotient) * tolerance and (abs(quotient) > 0.5 or value == 0)

    return _on_floats(type_, lambda _: is_near)


def identity(field: Field, value: Any) -> Hashable:
    """Equal for any two items that the engine may find equal."""
    kind = field.type.kind
    if value is None:
        return None
    if kind is Kind.RECORD:
        return tuple(identity(each, value.get(each.name)) for each in field.children if each.name != UNLISTED)
    if kind is Kind.ARRAY:
        return tuple(identity(field.children[0], each) for each in value)
    if kind is Kind.MAP:
        return frozenset((key, identity(field.children[1], each)) for key, each in value.items())
    if kind in FLOATS:
        return "NaN" if math.isnan(value) else _narrowed(value) if kind is Kind.FLOAT else value
    return value if field.type.comparable or kind is Kind.BYTES else True

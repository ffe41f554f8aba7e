"""Record rules as polars expressions. Every command that judges a record uses these."""

import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from typing import assert_never

import polars as pl

from gatekeeper.contract.model.fields import FLOATS, TEXTS, UNLISTED, Field, Kind, Path, Type, Value
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import (
    Bound,
    Check,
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
from gatekeeper.contract.values.string_formats import FURTHER_TESTS, STRING_FORMATS
from gatekeeper.engine.rules import sql
from gatekeeper.engine.rules.columns import integer, over_values
from gatekeeper.engine.rules.patterns import matches

_WITHIN: dict[tuple[str, bool], Callable[[pl.Expr, pl.Expr | float], pl.Expr]] = {
    ("lower", True): operator.ge,
    ("lower", False): operator.gt,
    ("upper", True): operator.le,
    ("upper", False): operator.lt,
}
# 0.3 is meant as a multiple of 0.1, though neither is exact in binary.
MULTIPLE_TOLERANCE = {Kind.FLOAT: 2.0**-22, Kind.DOUBLE: 2.0**-50}


def violated(check: Check, record: Field) -> pl.Expr:
    """True for each record that breaks the check, and never null."""
    if isinstance(first := check.conditions[0], Never):
        return sql.expression(first.predicate, record).fill_null(value=False)
    field = record.at(check.path)
    found = over_values(check.path, lambda value: fails(check, field, value), lambda flags: flags.list.any())
    return found.fill_null(value=False)


def fails(check: Check, field: Field, value: pl.Expr) -> pl.Expr:
    """True for one value that breaks the check. Null is missing, and never invalid."""
    return reduce(operator.or_, (_fails(condition, field, value) for condition in check.conditions))


def values_read(check: Check, record: Field) -> Iterator[Path]:
    """The paths whose values the check needs, and not only whether they are null."""
    for condition in check.conditions:
        if isinstance(condition, Never):
            yield from condition.predicate.reads
        elif isinstance(condition, UniqueItems) or (isinstance(condition, Bound) and condition.of == "properties"):
            yield from (field.path for field in record.at(check.path).walk())
        elif condition != Present():
            yield check.path


def size(bound: Bound, field: Field, value: pl.Expr) -> pl.Expr:
    if bound.of == "length":
        return value.bin.size() if field.type.kind is Kind.BYTES else value.str.len_chars()
    if field.type.kind is not Kind.RECORD:
        return value.list.len()
    members = {child.name: value.struct.field(child.name) for child in field.children}
    present = pl.sum_horizontal(
        each.list.len() if name == UNLISTED else each.is_not_null() for name, each in members.items()
    )
    return pl.when(value.is_not_null()).then(present)


def _fails(condition: Condition, field: Field, value: pl.Expr) -> pl.Expr:
    type_ = field.type
    match condition:
        case Present():
            return value.is_null() | _among(value, type_, condition.missing) if condition.missing else value.is_null()
        case OneOf():
            return ~_among(value, type_, condition.values)
        case Matches():
            return ~matches(value, condition.pattern)
        case HasFormat():
            return ~_has_format(value, condition.name)
        case Bound():
            return ~_within(condition, field, value)
        case MultipleOf():
            return ~_is_multiple(value, type_, condition.step)
        case FitsPrecision() if type_.comparable:
            return ~value.to_physical().is_between(integer(1 - 10**condition.digits), integer(10**condition.digits - 1))
        case FitsPrecision():
            return value.is_null() & value.is_not_null()  # The walker judges decimals too wide for a column.
        case UniqueItems():
            return _in_key_order(field, value).list.n_unique() != value.list.len()
        case Never():
            raise TypeError("a SQL predicate is about a record, not a value")
        case _:
            assert_never(condition)


def _in_key_order(field: Field, value: pl.Expr) -> pl.Expr:
    """Two maps with the same entries are equal, in whatever order they were written."""
    if all(each.type.kind is not Kind.MAP for each in field.walk()):
        return value
    if field.type.kind is Kind.RECORD:
        members = (_in_key_order(each, value.struct.field(each.name)).alias(each.name) for each in field.children)
        return pl.when(value.is_not_null()).then(pl.struct(members))
    item = pl.element()
    if field.type.kind is Kind.MAP:
        inner = _in_key_order(field.children[1], item.struct.field("value"))
        return value.list.eval(pl.struct(key=item.struct.field("key"), value=inner)).list.sort()
    return value.list.eval(_in_key_order(field.children[0], item))


def _has_format(text: pl.Expr, name: str) -> pl.Expr:
    fits = text.str.contains(STRING_FORMATS[name])
    if not (further := FURTHER_TESTS.get(name)):
        return fits
    doubtful = pl.when(fits & text.str.contains(further.applies_to)).then(text)
    return fits & doubtful.map_elements(further.passes, pl.Boolean).fill_null(value=True)


def _among(value: pl.Expr, type_: Type, values: frozenset[Value]) -> pl.Expr:
    if type_.kind in TEXTS or type_.kind is Kind.BOOLEAN:
        return value.is_in(pl.Series(sorted(values), dtype=pl.String if type_.kind in TEXTS else pl.Boolean).implode())
    numbers = sorted(Fraction(each) for each in values)
    if type_.kind in FLOATS:
        # An untyped literal takes the column's width, so 0.1 equals a 32-bit 0.1.
        return pl.any_horizontal(value < -math.inf, *(value == float(number) for number in numbers))
    ticks = [number * ticks_per_unit(type_) for number in numbers]
    whole = [int(each) for each in ticks if each.denominator == 1 and abs(each) < 2**127]
    return value.to_physical().cast(pl.Int128).is_in(pl.Series(whole, dtype=pl.Int128).implode())


def _within(bound: Bound, field: Field, value: pl.Expr) -> pl.Expr:
    compare = _WITHIN[bound.side, bound.inclusive]
    if bound.of != "value":
        inside = compare(size(bound, field, value), integer(int(bound.limit)))
    elif field.type.kind in FLOATS:
        inside = compare(value, float(bound.limit)) & value.is_not_nan()
    else:
        ticks = bound.limit * ticks_per_unit(field.type)
        rounds_up = (bound.side == "lower") == bound.inclusive
        value, unit = value.to_physical(), 10**field.type.scale
        if bound.day_start:
            value = (value - bound.day_start * unit) % (DAY_SECONDS * unit)
        inside = compare(value, integer(math.ceil(ticks) if rounds_up else math.floor(ticks)))
    return inside


def _is_multiple(value: pl.Expr, type_: Type, step: Fraction) -> pl.Expr:
    if type_.kind not in FLOATS:
        return value.to_physical() % integer((step * ticks_per_unit(type_)).numerator) == 0
    quotient = value.cast(pl.Float64) / float(step)
    return value.is_finite() & ((quotient - quotient.round()).abs() <= quotient.abs() * MULTIPLE_TOLERANCE[type_.kind])

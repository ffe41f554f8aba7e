"""SQL terms on one row, with the values that `engine/rules/sql.py` gives. Any other operation raises DoubtError."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.terms import INFINITE_SECONDS, Family, Term
from gatekeeper.contract.values import times
from gatekeeper.engine.quick.patterns import matcher
from gatekeeper.formats.rows import Read, Row, doubt, same, value_at

Evaluate = Callable[[Row, int], Any]
"""Takes the time too, in epoch milliseconds. None is SQL's null."""

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")},
    "eq_missing": operator.eq,
    "ne_missing": operator.ne,
}
_LARGEST_EXACT = 10**37
_FLOAT_RANGE = (1e-100, 1e100)
_FLOAT_MARGIN = 1e-12

# Each is null if an argument is.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    "not": operator.not_,
    "div": lambda left, right: left / right if right else None,
    "lower": lambda text: text.lower() if text.isascii() else doubt(),
    "upper": lambda text: text.upper() if text.isascii() else doubt(),
    "trim": lambda text: text.strip(" "),
    "length": len,
    "size": len,
}


def evaluator(term: Term, record: Field) -> Evaluate:
    arguments = [evaluator(each, record) for each in term.arguments]
    match term.operation:
        case "constant":
            return lambda _row, _now_ms: term.constant
        case "now":
            return lambda _row, now_ms: now_ms
        case "column":
            read = _column(term, record.at(term.path))
            return lambda row, _now_ms: None if (value := value_at(row, term.path)) is None else read(value)
        case "is_null":
            return lambda row, now_ms: arguments[0](row, now_ms) is None
        case "and" | "or":
            return partial(_connected, term.operation == "or", arguments)
        case "coalesce":
            return lambda row, now_ms: next((it for each in arguments if (it := each(row, now_ms)) is not None), None)
        case "if":
            return lambda row, now_ms: arguments[1 if arguments[0](row, now_ms) else 2](row, now_ms)
    operation = _comparison(term) if term.operation in _COMPARISONS else _operation(term)
    with_nulls = _COMPARISONS[term.operation] if term.operation.endswith("_missing") else lambda *_: None
    checked = {Family.EXACT: _exact, Family.FLOAT: _ordinary}.get(term.family, same)

    def evaluate(row: Row, now_ms: int) -> Any:
        values = [each(row, now_ms) for each in arguments]
        if None in values:
            return with_nulls(*values)
        return None if (result := operation(*values)) is None else checked(result)

    return evaluate


def _connected(decisive: bool, arguments: list[Evaluate], row: Row, now_ms: int) -> bool | None:
    found: bool | None = not decisive
    for each in arguments:
        if (value := each(row, now_ms)) == decisive:
            return decisive
        found = None if value is None else found
    return found


def _operation(term: Term) -> Callable[..., Any]:
    name, scale = term.operation, term.arguments[0].scale if term.arguments else 0
    day = DAY_SECONDS * 10**scale
    if name in ("add", "sub") and _is_approximate(term):  # What is left may be all error.
        return lambda *_: doubt()
    if name in _OPERATIONS:
        return _OPERATIONS[name]
    match name:
        case "matches":
            return matcher(str(term.constant))
        case "float":
            return lambda value: value / 10.0**scale
        case "rescale":
            return partial(operator.mul, 10 ** (term.scale - scale))
        case "shift":
            return lambda value: (value + int(term.constant or 0) * 10**scale) % day
        case "day":
            return lambda value: value // day * DAY_SECONDS
        case "mod" if term.family is Family.EXACT:
            return lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1) if right else None
        case "round" if term.family is Family.EXACT:
            unit = 10 ** (scale - term.scale)
            return lambda value: (abs(value) + unit // 2) // unit * (-1 if value < 0 else 1)
    return lambda *_: doubt()


def _comparison(term: Term) -> Callable[[Any, Any], bool]:
    compare, first = _COMPARISONS[term.operation], term.arguments[0]
    if first.family is Family.INSTANT:
        finite = INFINITE_SECONDS * 10**first.scale // 2
        return lambda left, right: compare(left, right) if min(abs(left), abs(right)) < finite else doubt()
    if any(map(_is_approximate, term.arguments)):
        return lambda left, right: (
            doubt() if left and math.isclose(left, right, rel_tol=_FLOAT_MARGIN) else compare(left, right)
        )
    return compare


def _is_approximate(term: Term) -> bool:
    """polars may divide by multiplying, so that a quotient differs from Python's in its last bit."""
    if term.family is not Family.FLOAT:
        return False
    divides = term.operation == "div" or (term.operation == "float" and term.arguments[0].scale > 0)
    return divides or any(map(_is_approximate, term.arguments))


def _exact(number: int) -> int:
    """The engine turns to floating point where 128 bits may not do."""
    return number if -_LARGEST_EXACT < number < _LARGEST_EXACT else doubt()


def _ordinary(number: float) -> float:
    """Not NaN, and so far from the ends of the range that one more step can't reach them."""
    return number if number == 0 or _FLOAT_RANGE[0] < abs(number) < _FLOAT_RANGE[1] else doubt()


def _of_either_width(number: float) -> float:
    """The engine reads a float's shortest text, and six digits are the same in 32 bits as in 64."""
    is_short = 1e-30 < abs(number) < 1e30 and float(f"{number:.6g}") == number
    return number if is_short or number == 0 else doubt()


def _column(term: Term, field: Field) -> Read:
    kind, unit = field.type.kind, 10**field.type.scale
    if kind is Kind.FLOAT:
        return _of_either_width
    if kind is Kind.DOUBLE:
        return _ordinary
    if kind is Kind.DECIMAL and term.family is Family.EXACT:
        return lambda value: _exact(int(Fraction(value) * unit))
    if term.family is Family.INSTANT:
        infinities, length = times.limits(field.type), DAY_SECONDS if kind is Kind.DATE else 1
        return lambda ticks: doubt() if ticks in infinities else ticks * length
    return same

"""SQL terms as polars expressions. Exact numbers and times are 128-bit integers at a known scale."""

import operator
from collections.abc import Callable, Iterator

import polars as pl

from gatekeeper.contract.model.fields import MAX_COMPARABLE_PRECISION, Field, Kind
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.terms import INFINITE_SECONDS, Family, Term
from gatekeeper.contract.values import times
from gatekeeper.engine.rules.columns import CLOCK_COLUMN, column
from gatekeeper.engine.rules.patterns import matches
from gatekeeper.engine.rules.zones import to_utc, to_wall_clock

_SCALED = (Family.EXACT, Family.INSTANT, Family.CLOCK, Family.INTERVAL)
_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "eq_missing", "ne_missing")
_LONG_DIGITS = 20


def _exact(value: int) -> pl.Expr:
    return pl.lit(value, pl.Int128)


def _unless_zero(divisor: pl.Expr) -> pl.Expr:
    return pl.when(divisor != 0).then(divisor)


def _signed_like(original: pl.Expr, magnitude: pl.Expr) -> pl.Expr:
    return pl.when(original < 0).then(0 - magnitude).otherwise(magnitude)


_OPERATIONS: dict[str, Callable[..., pl.Expr]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le", "add", "sub", "mul")},
    "eq_missing": pl.Expr.eq_missing,
    "ne_missing": pl.Expr.ne_missing,
    "and": pl.all_horizontal,
    "or": pl.any_horizontal,
    "not": operator.invert,
    "is_null": pl.Expr.is_null,
    "neg": lambda value: 0 - value,
    "abs": pl.Expr.abs,
    "div": lambda left, right: left / _unless_zero(right),
    # SQL's remainder has the sign of the dividend, and polars' that of the divisor.
    "mod": lambda left, right: _signed_like(left, left.abs() % _unless_zero(right).abs()),
    "lower": lambda text: text.str.to_lowercase(),
    "upper": lambda text: text.str.to_uppercase(),
    "trim": lambda text: text.str.strip_chars(" "),
    "length": lambda text: text.str.len_chars().cast(pl.Int128),
    "size": lambda items: items.list.len().cast(pl.Int128),
    "coalesce": pl.coalesce,
    "if": lambda test, then, otherwise: pl.when(test).then(then).otherwise(otherwise),
    "now": lambda: pl.col(CLOCK_COLUMN).cast(pl.Int128),
}


def expression(term: Term, record: Field) -> pl.Expr:
    if term.operation in _COMPARISONS and term.arguments[0].family is Family.INSTANT:
        return _OPERATIONS[term.operation](*(_saturated(each, record) for each in term.arguments))
    found = _applied(term, [expression(argument, record) for argument in term.arguments], record)
    if term.operation in (*_COMPARISONS, "float") and (overflows := _overflows(term, record)) is not None:
        return pl.when(overflows).then(_nearest(term, record)).otherwise(found)
    return found


def measured(term: Term, record: Field) -> pl.Expr:
    """For an aggregate. Where a value may outgrow 128 bits, each is text, which `measures.listed` reads."""
    found = expression(term, record)
    if term.family is not Family.EXACT or (overflows := _overflows(term, record, whole=True)) is None:
        return found
    return pl.when(overflows).then(_nearest(term, record).cast(pl.String)).otherwise(found.cast(pl.String))


def _saturated(term: Term, record: Field) -> pl.Expr:
    """Infinity is cut to a bound that no finite value reaches, so it stays itself whatever interval is added."""
    value, bound = expression(term, record), INFINITE_SECONDS * 10**term.scale // 2
    return value.clip(_exact(-bound), _exact(bound))


def _overflows(term: Term, record: Field, *, whole: bool = False) -> pl.Expr | None:
    """True where an operand's exact arithmetic wraps round. None if its types leave no room for that."""
    tests = [
        _nearest(each, record).abs() >= 1e38
        for operand in ([term] if whole else term.arguments)
        for each in _results(operand)
        if each.family is Family.EXACT and _digits(each, record) > MAX_COMPARABLE_PRECISION
    ]
    return pl.any_horizontal(tests).fill_null(value=False) if tests else None


def _results(term: Term, *, is_step: bool = False) -> Iterator[Term]:
    """A step that wraps round does no harm within a sum or a product whose result fits."""
    wraps = term.operation in ("add", "sub", "mul", "neg", "rescale")
    if wraps and not is_step:
        yield term
    for argument in (each for each in term.arguments if each.family is Family.EXACT):
        yield from _results(argument, is_step=wraps)


def _digits(term: Term, record: Field) -> int:
    """The most that an exact number can have."""
    inner = [_digits(each, record) for each in term.arguments if each.family is Family.EXACT]
    match term.operation:
        case "column":
            return record.at(term.path).type.precision or _LONG_DIGITS
        case "constant":
            return len(str(term.constant))
        case "mul":
            return sum(inner)
        case "rescale":
            return inner[0] + term.scale - term.arguments[0].scale
    return max(inner, default=_LONG_DIGITS) + (term.operation in ("add", "sub"))


def _nearest(term: Term, record: Field) -> pl.Expr:
    """The same, with its exact numbers in floating point."""
    found = _applied(term, [_nearest(argument, record) for argument in term.arguments], record)
    return found.cast(pl.Float64) if term.family is Family.EXACT else found


def _applied(term: Term, arguments: list[pl.Expr], record: Field) -> pl.Expr:
    if term.operation in _OPERATIONS:
        return _OPERATIONS[term.operation](*arguments)
    if term.operation == "constant":
        return pl.lit(term.constant, pl.Int128 if term.family in _SCALED else None)
    if term.operation == "column":
        return _column(term, record.at(term.path))
    value, scale = arguments[0], term.arguments[0].scale
    match term.operation:
        case "matches":
            return matches(value, str(term.constant))
        case "float":
            return value.cast(pl.Float64) / 10.0**scale
        case "rescale":
            return value * _exact(10 ** (term.scale - scale))
        case "to_utc":
            return to_utc(value, scale, str(term.constant))
        case "to_wall_clock":
            return to_wall_clock(value, scale, str(term.constant))
        case "shift":
            return (value + _exact(int(term.constant or 0) * 10**scale)) % _exact(DAY_SECONDS * 10**scale)
        case "day":
            return value // _exact(DAY_SECONDS * 10**scale) * _exact(DAY_SECONDS)
        case "round" if term.family is Family.FLOAT:
            return value.round(int(term.constant or 0), mode="half_away_from_zero")
        case "round":
            unit = 10 ** (scale - term.scale)
            return _signed_like(value, (value.abs() + _exact(unit // 2)) // _exact(unit))
    raise ValueError(f"unknown SQL operation {term.operation}")


def _column(term: Term, field: Field) -> pl.Expr:
    value = column(term.path)
    if field.type.kind is Kind.FLOAT:
        # By way of its shortest text, so that a 32-bit 0.1 is not above 0.1.
        return value.cast(pl.String).cast(pl.Float64)
    if term.family not in _SCALED:
        return value
    ticks = value.to_physical().cast(pl.Int128)
    if term.family is not Family.INSTANT:
        return ticks
    # Each type has its own number for infinity, and all of them must be equal.
    (low, high), infinite = times.limits(field.type), INFINITE_SECONDS * 10**term.scale
    finite = ticks * _exact(DAY_SECONDS) if field.type.kind is Kind.DATE else ticks
    return pl.when(ticks == high).then(_exact(infinite)).when(ticks == low).then(_exact(-infinite)).otherwise(finite)

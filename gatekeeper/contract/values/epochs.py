"""Times that are written as numbers: a count of days, seconds or their fractions since 1970, or since midnight."""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from gatekeeper.contract.model.fields import Epoch, EpochUnit, Kind, Type
from gatekeeper.contract.values import times

_UNITS = {
    name: unit
    for unit, names in {
        EpochUnit.DAYS: "d day",
        EpochUnit.SECONDS: "s sec secs second",
        EpochUnit.MILLISECONDS: "ms milli millis millisecond",
        EpochUnit.MICROSECONDS: "us \u00b5s \u03bcs micro micros microsecond",
        EpochUnit.NANOSECONDS: "ns nano nanos nanosecond",
    }.items()
    for name in (unit.value, *names.split())
}
# PostgreSQL's JDBC driver spells infinity a little short of a long's limits, and Debezium a little short of an int's.
_INFINITE_DAYS = 2_146_000_000
_INFINITE_COUNT = 9_223_372_036_825_200_000


def unit_named(text: str) -> EpochUnit:
    if not (unit := _UNITS.get(text.strip().lower())):
        raise ValueError(f"{text!r} is not one of {', '.join(EpochUnit)}")
    return unit


def unit_of(type_: Type) -> EpochUnit:
    """The unit of its ticks."""
    return EpochUnit.DAYS if type_.kind is Kind.DATE else list(EpochUnit)[1 + type_.scale // 3]


def wanted(epoch: Epoch) -> str:
    return f"a {'whole ' * (epoch.number is not Kind.DOUBLE)}number of {epoch.unit}"


def unchanged(type_: Type, unit: EpochUnit) -> tuple[int, int]:
    """The least and the most of the counts that are their own ticks. In another unit than the type's, none is."""
    if unit is not unit_of(type_):
        return 0, -1
    most = _infinite(type_) - 1
    return times.limits(type_) if type_.kind is Kind.TIME else (-most, most)


def ticks(type_: Type, unit: EpochUnit, count: int | Fraction) -> int:
    """Raises ValueError, with the demand. What is finer than a tick is cut."""
    low, high = times.limits(type_)
    if type_.kind is not Kind.TIME and _infinite(type_) <= max(count, -count) <= -low:
        return high if count > 0 else low
    if not low <= (found := int(count * 10**type_.scale // 10**unit.scale)) <= high:
        inset = type_.kind is not Kind.TIME
        raise ValueError(f"must be between {times.show(type_, low + inset)} and {times.show(type_, high - inset)}")
    return found


def float_ticks(type_: Type, unit: EpochUnit, count: float) -> int:
    """Raises ValueError, with the demand."""
    if math.isnan(count):
        raise ValueError(f"must be a number of {unit}")
    if math.isinf(count) and type_.kind is not Kind.TIME:
        return times.limits(type_)[count > 0]
    # By way of its shortest text, so that 0.3 seconds are not cut to 0.299999.
    return ticks(type_, unit, Fraction(repr(max(-1e31, min(count, 1e31)))))


def exact(count: Decimal) -> Fraction:
    """Digits that no tick can show are dropped, so that a wild exponent costs nothing."""
    if count.adjusted() > 30:
        return Fraction(Decimal("1e31").copy_sign(count)) if count else Fraction(0)
    return Fraction(count.quantize(Decimal("1e-9"), context=Context(prec=50, rounding=ROUND_FLOOR)))


def count_of(type_: Type, unit: EpochUnit, ticks_: int) -> int | Fraction:
    """The number that `ticks` reads back."""
    if type_.kind is not Kind.TIME and ticks_ in times.limits(type_):
        return ticks_
    count = Fraction(ticks_ * 10**unit.scale, 10**type_.scale)
    return count if count.denominator > 1 else int(count)


def _infinite(type_: Type) -> int:
    return _INFINITE_DAYS if type_.kind is Kind.DATE else _INFINITE_COUNT

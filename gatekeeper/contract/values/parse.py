"""A value that a contract writes, such as a bound or an allowed value, as rules hold it."""

from contextlib import suppress
from datetime import time
from fractions import Fraction

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import INSTANTS, TEXTS, Field, Kind, Type, Value
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.values import epochs, times


def read_value(field: Field, text: str) -> Value:
    """Raises ValueError for text that is no value of the field's type."""
    kind = field.type.kind
    if kind in TEXTS:
        return text
    if kind is Kind.BOOLEAN:
        return literals.flag(text)
    if field.epoch:
        with suppress(ValueError):  # As its producers write it, or else as any time.
            return epochs.ticks(field.type, field.epoch.unit, literals.number(text)) / ticks_per_unit(field.type)
    if kind is Kind.TIME:
        return clock_seconds(text, field.timezone)
    return _instant(field, text) if kind in INSTANTS else literals.number(text)


def ticks_per_unit(type_: Type) -> Fraction:
    """How many of a column's physical integers make 1, or make one second."""
    return Fraction(1, DAY_SECONDS) if type_.kind is Kind.DATE else Fraction(10) ** type_.scale


def clock_seconds(text: str, zone_name: str) -> Fraction:
    """Seconds since midnight, on the zone's clock."""
    field = Field((), Type(Kind.TIME, 6), timezone=zone_name)
    return Fraction(times.ticks(field, _full_clock(text)), 10**6)


def day_start(text: str, zone_name: str) -> int:
    """For a time of day with an offset: the second on the zone's clock at which that offset's day starts."""
    clock = _full_clock(text)
    midnight = "00:00:00" + clock.lstrip("0123456789:.")
    return int(clock_seconds(midnight, zone_name))


def _full_clock(text: str) -> str:
    """A contract may write ISO 8601's short forms, such as 09:30."""
    is_end = text.strip().startswith("24")
    try:
        clock = time.fromisoformat("00" + text.strip()[2:] if is_end else text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a time of day such as 09:30:00") from None
    written = clock.isoformat("microseconds")[: len("00:00:00.000000+00:00:00")]
    return "24" + written[2:] if is_end else written


def _instant(field: Field, text: str) -> Fraction:
    try:
        seconds = literals.epoch_seconds(text, field.timezone, local=field.type.is_wall_clock)
    except ValueError as fault:
        try:
            return times.ticks(field, text.strip()) / ticks_per_unit(field.type)
        except ValueError:
            raise fault from None
    try:  # Python keeps no digit beyond the microsecond.
        return Fraction(times.ticks(field, text.strip()), 10**9) if field.type.scale == 9 else seconds
    except ValueError:
        return seconds

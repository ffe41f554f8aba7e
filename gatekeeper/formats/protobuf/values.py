"""One value of a message, as rules hold it. A value that its type can't have raises ValueError, with the demand."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

from gatekeeper.contract.model.fields import MAP_KEY, Field, Kind, Type
from gatekeeper.contract.model.protobuf import DATE, DECIMAL, INTEGER_RANGES, TIME_OF_DAY, TIMESTAMP, WRAPPERS
from gatekeeper.contract.values import decimals, epochs, times
from gatekeeper.formats.json.scalars import DecimalEncoder
from gatekeeper.formats.lenient import roomy
from gatekeeper.formats.protobuf.schema.types import written_type

EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
TIMESTAMP_SECONDS = range(-62_135_596_800, 253_402_300_800)
"""The years 1 to 9999."""
NOT_UTF8 = "must be valid UTF-8"
_NANOS = range(10**9)


class Conversion(NamedTuple):
    convert: Callable[[Any], Any] | None = None
    """None where Google's library already gives the value."""
    can_fail: bool = False


def scalar_name(field: Field) -> str:
    return WRAPPERS.get(field.protobuf.type, field.protobuf.type)


def integer_range(field: Field) -> tuple[int, int]:
    return INTEGER_RANGES.get(scalar_name(field)) or INTEGER_RANGES["int32" if field.type.kind is Kind.INT else "int64"]


def conversion(field: Field, written: FieldDescriptor, *, is_checked_text: bool) -> Conversion:
    """The field holds one value, and fits. Only proto3 has the parser check that a string is UTF-8."""
    name = written_type(written)
    if name in WRAPPERS:
        inner, can_fail = _of_scalar(field, WRAPPERS[name], is_checked_text=True)
        return Conversion((lambda wrapper: inner(wrapper.value)) if inner else attrgetter("value"), can_fail)
    if name == "enum":
        return Conversion(partial(_symbol, _symbols(field, written)))
    if name in ("message", "group"):
        return Conversion(lambda message: type(message).SerializePartialToString(message, deterministic=True))
    if name in OF_MESSAGES:
        return Conversion(partial(OF_MESSAGES[name], field.type), can_fail=True)
    return _of_scalar(field, name, is_checked_text=is_checked_text)


def _of_scalar(field: Field, name: str, *, is_checked_text: bool) -> Conversion:
    if field.epoch:
        to_ticks = epochs.ticks if name in INTEGER_RANGES else epochs.float_ticks
        return Conversion(partial(to_ticks, field.type, field.epoch.unit), can_fail=True)
    if name == "string" and not is_checked_text:
        return Conversion(_text, can_fail=True)
    if name != "string" and field.name == MAP_KEY:
        return Conversion(key_text)
    if name in INTEGER_RANGES:
        (low, high), (least, most) = integer_range(field), INTEGER_RANGES[name]
        if least < low or most > high:
            return Conversion(partial(_within, low, high), can_fail=True)
    return Conversion()


def key_text(key: object) -> str:
    """As Protobuf's JSON spells a map's key."""
    return str(key).lower() if isinstance(key, bool) else str(key)


def _within(low: int, high: int, value: int) -> int:
    if not low <= value <= high:
        raise ValueError(f"must be between {low} and {high}, to fit the contract's type")
    return value


def _text(value: str | bytes) -> str:
    if isinstance(value, bytes):
        raise ValueError(NOT_UTF8)
    return value


def _symbols(field: Field, written: FieldDescriptor) -> dict[int, str]:
    """The contract's name for a number wins, since only numbers are sent. Of aliases, one that it allows."""
    assert written.enum_type
    theirs = [(each.name, each.number) for each in written.enum_type.values]
    ranked = [*sorted(field.protobuf.values, key=lambda value: value[0] not in field.type.symbols), *theirs]
    return {number: name for name, number in reversed(ranked)}


def _symbol(symbols: dict[int, str], number: int) -> str:
    """A number with no name is no allowed value, so the enum's own rule reports it."""
    return symbols.get(number) or str(number)


def _timestamp(type_: Type, value: Any) -> int:
    seconds: int = value.seconds
    nanos: int = value.nanos
    if seconds not in TIMESTAMP_SECONDS or nanos not in _NANOS:
        raise ValueError("must be a valid Timestamp: in the years 1 to 9999, with nanos from 0 to 999999999")
    ticks: int = (seconds * 10**9 + nanos) // 10 ** (9 - type_.scale)
    return ticks if type_.scale < 9 else max(-(2**63), min(ticks, 2**63 - 1))


def _date(_: Type, value: Any) -> int:
    try:
        return date(value.year, value.month, value.day).toordinal() - EPOCH_ORDINAL
    except ValueError:
        raise ValueError("must be a date that exists, with a year, a month and a day") from None


def _time_of_day(type_: Type, value: Any) -> int:
    """Like a time in text, it may be 24:00 or a leap second."""
    text = f"{value.hours:02}:{value.minutes:02}:{value.seconds:02}.{value.nanos:09}"
    return times.ticks(Field((), type_), text if value.nanos in _NANOS else "")


def exact_decimal(value: Any) -> Decimal:
    return decimals.from_unscaled(value.value or b"\0", value.scale)


def _decimal(type_: Type, value: Any) -> Decimal:
    unscaled = _decimal_encoder(type_).unscaled(exact_decimal(value))
    return Decimal(f"{decimals.saturated(unscaled)}e-{type_.scale}")


@cache
def _decimal_encoder(type_: Type) -> DecimalEncoder:
    return DecimalEncoder(roomy(type_))


OF_MESSAGES: dict[str, Callable[[Type, Any], Any]] = {
    TIMESTAMP: _timestamp,
    DATE: _date,
    TIME_OF_DAY: _time_of_day,
    DECIMAL: _decimal,
}

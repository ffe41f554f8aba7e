"""How Kafka Connect's JSON converter spells values, where that is not as a plain JSON topic does."""

import binascii
import struct
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.contract.model.fields import FLOATS, INTEGERS, NUMBERS, TIMES, Epoch, Field, Kind, Type
from gatekeeper.contract.values import decimals, epochs, times
from gatekeeper.contract.values.connect_types import LogicalType, text_reader, text_ticks
from gatekeeper.formats.json.scalars import Count, Respelled, ScalarEncoder, mismatch, number, scalar
from gatekeeper.formats.json.wrapper import Part, logical_type_of

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def connect_scalar(field: Field, plain: ScalarEncoder, part: Part, *, is_debezium: bool) -> ScalarEncoder:
    """A field whose type is what the converter writes, such as a long for a timestamp, reads just that."""
    kind, logical = field.type.kind, logical_type_of(part)
    if kind in TIMES and logical and logical.meant.kind in TIMES:
        if not logical.fits(field.type):
            return Respelled(partial(_refuse, f"must be a {field.type}, but its schema says {part['name']}"))
        if logical.wire in INTEGERS:
            return Count(field.type, Epoch(epochs.unit_of(logical.meant)))
        return Respelled(partial(_time_text, text_reader(field, logical), logical, is_debezium))
    if kind in NUMBERS and logical and logical.meant.kind is Kind.DECIMAL:
        return Respelled(partial(_decimal, plain.encode, logical.meant.scale, kind in INTEGERS))
    if kind is Kind.DECIMAL and is_debezium and not part:
        # With no schema, only the contract knows a column's scale.
        return Respelled(partial(_decimal, plain.encode, None if field.type.is_variable else field.type.scale, False))
    if kind in FLOATS:
        return Respelled(partial(_float, plain, "<f" if kind is Kind.FLOAT else "<d"))
    if field.type.json or (kind in TIMES and is_debezium):
        return Respelled(partial(_or_text, field.type, plain))
    return plain


def decimal_of(value: object, scale: int | None) -> object:
    """The number in base64, or in a scale and a value. Any other value stays as it is. Raises ValueError."""
    if isinstance(value, dict):
        scale, value = value.get("scale"), value.get("value")
        if type(scale) is not int or not isinstance(value, str):
            raise ValueError("must be a number, or have a scale and a value")
    if not isinstance(value, str) or scale is None:
        return value
    try:
        data = binascii.a2b_base64(value, strict_mode=True)
    except ValueError:
        raise ValueError("must be a number, or a decimal in base64") from None
    return decimals.from_unscaled(data, scale)


def _refuse(demand: str, _: object) -> bytes:
    raise ValueError(demand)


def _time_text(reader: Field, written: LogicalType, is_debezium: bool, value: object) -> bytes:
    if not isinstance(value, str):
        raise mismatch(times.wanted(reader), value)
    is_unavailable = is_debezium and value == UNAVAILABLE
    return number(times.unavailable(reader.type) if is_unavailable else text_ticks(reader, written, value))


def _decimal(encode: Callable[[object], bytes], scale: int | None, is_integer: bool, value: object) -> bytes:
    value = decimal_of(value, scale)
    if is_integer and isinstance(value, Decimal) and value.adjusted() < 40 and value == value.to_integral_value():
        value = int(value)
    return encode(value)


def _float(plain: ScalarEncoder, layout: str, value: object) -> bytes:
    is_word = isinstance(value, str) and value in _NOT_FINITE
    return struct.pack(layout, float(str(value))) if is_word else plain.encode(value)


def _or_text(type_: Type, plain: ScalarEncoder, value: object) -> bytes:
    """A column of JSON comes as its text, and the placeholder as text in any column that has it."""
    if type_.json and isinstance(value, str):
        return scalar(Type(Kind.STRING)).encode(value)
    return number(times.unavailable(type_)) if value == UNAVAILABLE else plain.encode(value)

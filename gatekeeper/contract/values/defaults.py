"""`avroDefault`, often written as a string, to the JSON value that Avro wants."""

import json
import math
import uuid
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import CONTAINERS, FLOATS, MAX_COMPARABLE_PRECISION, TEXTS, TIMES, Field, Kind
from gatekeeper.contract.values import decimals, epochs
from gatekeeper.contract.values.connect_types import own_text_type, text_reader, text_ticks, time_text
from gatekeeper.contract.values.parse import read_value, ticks_per_unit


def avro_default(field: Field, written: object) -> object:
    """Raises ValueError for a default that the field can't hold."""
    kind = field.type.kind
    if written is None or (str(written).lower() == "null" and not field.required):
        if field.required:
            raise ValueError("a required field can't default to null")
        return None
    if kind is Kind.UNION:
        raise ValueError("a union can only default to null")
    if kind is Kind.OPAQUE:
        raise ValueError("a type given by avroSchema takes its default from avroFieldAttributes")
    if kind in CONTAINERS:
        return _container(field, _from_json(written) if isinstance(written, str) else written)
    if isinstance(written, list | dict):
        raise ValueError(f"a {field.type} can't default to a list or a mapping")
    text = str(written)
    if kind is Kind.ENUM and text not in field.type.symbols:
        raise ValueError(f"{text!r} is not one of the allowed values")
    if field.type.uuid:
        uuid.UUID(text)
    if kind is Kind.BYTES:
        text.encode("latin-1")
        if field.avro.size not in (None, len(text)):
            raise ValueError(f"{text!r} is not {field.avro.size} bytes long")
    if kind in TEXTS or kind is Kind.BYTES:
        return text
    if kind is Kind.BOOLEAN:
        return literals.flag(text)
    if kind in FLOATS:
        return float(literals.number(text))
    return _decimal(field, text) if kind is Kind.DECIMAL else _integer(field, text)


def completed(field: Field, default: object) -> object:
    """A default in Avro's own spelling, with what a record leaves out filled in. The compiler checks its type."""
    kind = field.type.kind
    if kind is Kind.RECORD and isinstance(default, dict):
        return {
            child.name: completed(child, default[child.name])
            if child.name in default
            else json.loads(child.default_json or "null")
            for child in field.children
        }
    if kind is Kind.ARRAY and isinstance(default, list):
        return [completed(field.children[0], item) for item in default]
    if kind is Kind.MAP and isinstance(default, dict):
        return {key: completed(field.children[-1], value) for key, value in default.items()}
    if field.epoch and isinstance(default, int | float):
        return epochs.ticks(field.type, field.epoch.unit, Fraction(repr(default)))
    if (written := own_text_type(field)) and isinstance(default, str):
        return text_ticks(text_reader(field, written), written, default)
    if field.type.is_variable and isinstance(default, dict):
        scale, data = default.get("scale"), default.get("value")
        if not isinstance(scale, int) or not isinstance(data, str):
            raise ValueError("it needs a scale and a value")
        return _decimal(field, decimals.shown(decimals.from_unscaled(data.encode("latin-1"), scale)))
    if kind is Kind.DECIMAL and isinstance(default, str):
        unscaled = int.from_bytes(default.encode("latin-1"), signed=True)
        if abs(unscaled) >= 10 ** max(field.type.precision, MAX_COMPARABLE_PRECISION):
            raise ValueError(f"{default!r} doesn't fit {field.type}")
        return _decimal_bytes(unscaled)
    return float(default) if kind in FLOATS and isinstance(default, str) else default


def on_the_wire(field: Field, default: Any) -> Any:
    """The model's default as the field's own Avro spells it. `completed` reads it back."""
    kind = field.type.kind
    if kind is Kind.RECORD and isinstance(default, dict):
        return {name: on_the_wire(field.by_name[name], value) for name, value in default.items()}
    if kind is Kind.ARRAY and isinstance(default, list):
        return [on_the_wire(field.children[0], item) for item in default]
    if kind is Kind.MAP and isinstance(default, dict):
        return {key: on_the_wire(field.children[-1], value) for key, value in default.items()}
    if field.type.is_variable and isinstance(default, str):
        return {"scale": field.type.scale, "value": default}
    return written_time(field, default) if kind in TIMES and isinstance(default, int) else default


def written_time(field: Field, ticks: int) -> int | float | str:
    """As the field's own Avro holds it. What is finer than its unit is cut."""
    if field.epoch:
        count = epochs.count_of(field.type, field.epoch.unit, ticks)
        return float(count) if field.epoch.number is Kind.DOUBLE else math.floor(count)
    return time_text(field, written, ticks) if (written := own_text_type(field)) else ticks


def _from_json(text: str) -> object:
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        raise ValueError(f"{text!r} is not JSON") from None


def _container(field: Field, written: object) -> object:
    kind = field.type.kind
    if kind is Kind.ARRAY and isinstance(written, list):
        return [avro_default(field.children[0], item) for item in written]
    if kind is Kind.MAP and isinstance(written, dict):
        return {key: avro_default(field.children[-1], value) for key, value in written.items()}
    if kind is Kind.RECORD and isinstance(written, dict) and written.keys() <= field.by_name.keys():
        return {
            child.name: avro_default(child, written.get(child.name))
            if child.name in written or child.default_json is None
            else json.loads(child.default_json)
            for child in field.children
        }
    raise ValueError(f"it doesn't have the shape of this {kind}")


def decimal_default(field: Field, default: str) -> Decimal:
    """The number behind a default that Avro spells as bytes."""
    return Decimal(f"{int.from_bytes(default.encode('latin-1'), signed=True)}e-{field.type.scale}")


def _integer(field: Field, text: str) -> int:
    kind, scale = field.type.kind, field.type.scale
    try:
        value = literals.number(text)
        value = Fraction(epochs.ticks(field.type, field.epoch.unit, value)) if field.epoch else value
    except ValueError:
        value = Fraction(read_value(field, text)) * ticks_per_unit(field.type)
    bits = 31 if kind in (Kind.INT, Kind.DATE) or (kind, scale) == (Kind.TIME, 3) else 63
    if value.denominator != 1 or not -(2**bits) <= value < 2**bits:
        raise ValueError(f"{text!r} doesn't fit {field.type}")
    return int(value)


def _decimal(field: Field, text: str) -> str:
    """Avro spells a decimal's default as its bytes. A number is converted; other text is those bytes."""
    unscaled = None
    with suppress(ValueError):
        unscaled = literals.number(text) * 10**field.type.scale
    if unscaled is None and text and not text.isprintable():
        unscaled = Fraction(int.from_bytes(text.encode("latin-1"), signed=True))
    if unscaled is None or unscaled.denominator != 1 or abs(unscaled) >= 10**field.type.precision:
        raise ValueError(f"{text!r} doesn't fit {field.type}")
    return _decimal_bytes(int(unscaled), field.avro.size)


def _decimal_bytes(unscaled: int, size: int | None = None) -> str:
    return unscaled.to_bytes(size or unscaled.bit_length() // 8 + 1, signed=True).decode("latin-1")

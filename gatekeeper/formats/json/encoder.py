"""Python's values as JSON text, exactly."""

import base64
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from types import NoneType
from typing import Any
from uuid import UUID

from gatekeeper.contract.model.fields import ITEM, MAP_VALUE, TEXTS, Epoch, Field, Kind
from gatekeeper.contract.model.literals import DAY_SECONDS, EPOCH, zone
from gatekeeper.contract.values import epochs, times
from gatekeeper.formats.json.documents import MAX_DEPTH
from gatekeeper.formats.protocol import UnwritableError

# Most values have one of these very types, and are spelled alike in any field.
_PLAIN: dict[type, Callable[[Any], str]] = {
    str: encode_basestring_ascii,
    int: lambda number: str(number if number.bit_length() <= 64 else Decimal(number)),  # Python caps str(int).
    bool: lambda flag: "true" if flag else "false",
    NoneType: lambda _: "null",
}
_MICROSECONDS = {3: 1000, 6: 1}
"""In a tick, by scale."""


def spelled(field: Field | None, value: object, place: str = "", depth: int = 0) -> str:
    """The standard encoder can't write a Decimal exactly. Where no field describes a value, `place` is its holder's."""
    match value:
        case dict() if depth < MAX_DEPTH:
            return _object(field, value, place, depth + 1)
        case Decimal() if value.is_finite():
            return str(value)
        case date() | time():
            return _moment(field, value, place) if field else f'"{value.isoformat()}"'
        case float() if math.isfinite(value):
            return float.__repr__(value)
        case list() | tuple() if depth < MAX_DEPTH:
            return _array(field.by_name.get(ITEM) if field else None, value, place, depth + 1)
        case Mapping() if depth < MAX_DEPTH:
            return _object(field, value, place, depth + 1)
        case Mapping() | list() | tuple():
            raise UnwritableError([(place, f"nests more than {MAX_DEPTH} levels deep")])
        case UUID():
            return f'"{value}"'
        case bytes() | bytearray() if field and field.type.kind in TEXTS:  # Its base64 would pass for the text.
            raise UnwritableError([(place, "must be a string, found bytes")])
        case bytes() | bytearray():
            return f'"{base64.b64encode(value).decode()}"'
        case None | str() | bool():
            return json.dumps(value)
        case int():
            return _PLAIN[int](int.__int__(value))
    what = "number that is not finite" if isinstance(value, float | Decimal) else type(value).__name__
    raise UnwritableError([(place, f"holds a {what}, which JSON can't")])


def _object(field: Field | None, value: Mapping[Any, Any], place: str, depth: int) -> str:
    members = []
    for key, each in value.items():
        if plain := _PLAIN.get(type(each)):
            text = plain(each)
        elif field and field.type.kind is Kind.MAP:
            text = spelled(field.by_name[MAP_VALUE], each, place + MAP_VALUE, depth)
        else:
            child = field.by_name.get(key) if field else None
            text = spelled(child, each, f"{place}.{child.name}" if child else place, depth)
        # An enum's member may equal a field's name, and yet print as another.
        name = key if type(key) is str or (field and key in field.by_name) else str(key)
        members.append(f"{encode_basestring_ascii(name)}:{text}")
    return f"{{{','.join(members)}}}"


def _array(item: Field | None, items: Sequence[object], place: str, depth: int) -> str:
    texts = [
        plain(each)
        if (plain := _PLAIN.get(type(each)))
        else spelled(item, each, f"{place}[{index}]" if item else place, depth)
        for index, each in enumerate(items)
    ]
    return f"[{','.join(texts)}]"


def _moment(field: Field, value: date | time, place: str) -> str:
    if field.epoch:
        return _count(field, field.epoch, value, place)
    if field.time_format and _is_misread(field, value):
        raise UnwritableError([(place, f"must be text in the format {field.time_format}")])
    return f'"{time_text(field, value)}"'


def _count(field: Field, epoch: Epoch, value: date | time, place: str) -> str:
    try:
        count = epochs.count_of(field.type, epoch.unit, exact_ticks(field, value))
    except ValueError as fault:
        raise UnwritableError([(place, str(fault))]) from None
    return repr(float(count) if epoch.number is Kind.DOUBLE and count.denominator > 1 else math.floor(count))


def _is_misread(field: Field, value: date | time) -> bool:
    """A format such as yyyy-dd-MM takes RFC 3339's text for another day."""
    try:
        return times.ticks(field, time_text(field, value)) != exact_ticks(field, value)
    except ValueError:
        return False


def time_text(field: Field, value: date | time) -> str:
    """A `datetime` without a zone is in the field's, and never in the machine's."""
    if isinstance(value, datetime) and value.utcoffset() is None:
        if field.type.kind is Kind.DATE and value.time() == time():
            return value.date().isoformat()
        if field.type.kind is Kind.TIMESTAMP and not field.type.local:
            value = value.replace(tzinfo=zone(field.timezone))
    return value.isoformat()


def exact_ticks(field: Field, value: date | time) -> int:
    type_ = field.type
    if type(value) is datetime and type_.kind is Kind.TIMESTAMP and not type_.local and type_.scale in _MICROSECONDS:
        offset = value.utcoffset()
        if offset is not None and not offset.microseconds:  # The usual case needs no text.
            since = value - EPOCH
            return ((since.days * DAY_SECONDS + since.seconds) * 10**6 + since.microseconds) // _MICROSECONDS[
                type_.scale
            ]
    return times.ticks(replace(field, time_format="") if field.time_format else field, time_text(field, value))

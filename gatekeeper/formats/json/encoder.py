"""Python's values as JSON text, exactly."""

import base64
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

from gatekeeper.contract.model.fields import ITEM, MAP_VALUE, TEXTS, Epoch, Field, Kind
from gatekeeper.contract.model.literals import zone
from gatekeeper.contract.values import epochs, times
from gatekeeper.formats.json.documents import MAX_DEPTH
from gatekeeper.formats.protocol import UnwritableError


def spelled(field: Field | None, value: object, place: str = "", depth: int = 0) -> str:
    """The standard encoder can't write a Decimal exactly. Where no field describes a value, `place` is its holder's."""
    kind = field.type.kind if field else None
    match value:
        case Mapping() | list() | tuple() if depth >= MAX_DEPTH:
            raise UnwritableError([(place, f"nests more than {MAX_DEPTH} levels deep")])
        case Mapping():
            members = []
            for key, each in value.items():
                child = field.by_name.get(MAP_VALUE if kind is Kind.MAP else key) if field else None
                step = "" if not child else child.name if kind is Kind.MAP else f".{child.name}"
                members.append(f"{json.dumps(str(key))}:{spelled(child, each, place + step, depth + 1)}")
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            item = field.by_name.get(ITEM) if field else None
            items = (spelled(item, each, f"{place}[{i}]" if item else place, depth + 1) for i, each in enumerate(value))
            return "[" + ",".join(items) + "]"
        case Decimal() if value.is_finite():
            return str(value)
        case date() | time() if field and field.epoch:
            return _count(field, field.epoch, value, place)
        case date() | time() if field and field.time_format and _is_misread(field, value):
            raise UnwritableError([(place, f"must be text in the format {field.time_format}")])
        case date() | time():
            return f'"{time_text(field, value) if field else value.isoformat()}"'
        case UUID():
            return f'"{value}"'
        case bytes() | bytearray() if kind in TEXTS:  # Its base64 would pass for the text.
            raise UnwritableError([(place, "must be a string, found bytes")])
        case bytes() | bytearray():
            return f'"{base64.b64encode(value).decode()}"'
        case int():
            return json.dumps(value) if value.bit_length() <= 64 else str(Decimal(value))  # Python caps str(int).
        case None | str():
            return json.dumps(value)
        case float() if math.isfinite(value):
            return json.dumps(value)
    what = "number that is not finite" if isinstance(value, float | Decimal) else type(value).__name__
    raise UnwritableError([(place, f"holds a {what}, which JSON can't")])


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
    return times.ticks(replace(field, time_format="") if field.time_format else field, time_text(field, value))

"""Python's values to the exact ones that a topic gets. Writers differ in what they take, and in what they assume."""

import json
import math
import struct
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from gatekeeper.contract.model.fields import FLOATS, INTEGERS, TEXTS, TIMES, Field, Kind
from gatekeeper.contract.values import decimals, times
from gatekeeper.contract.values.defaults import decimal_default, written_time
from gatekeeper.formats.json.documents import MAX_DEPTH
from gatekeeper.formats.json.encoder import exact_ticks, spelled
from gatekeeper.formats.protocol import UnwritableError
from gatekeeper.formats.rows import filled

# Most values need no change, and one lookup spares them every other test.
_EXACT = frozenset({(Kind.STRING, str), (Kind.ENUM, str), (Kind.INT, int), (Kind.LONG, int), (Kind.DOUBLE, float)})


class Unfit:
    """Stands in for a value that fastavro would change without a word. No writer takes it."""

    def __init__(self, demand: str) -> None:
        self.demand = demand


def for_avro(field: Field | None, value: Any, depth: int = 0) -> Any:
    """What fastavro writes as it stands. Where no field describes a value, `field` is None."""
    kind = field.type.kind if field else None
    if value is None or (kind, type(value)) in _EXACT:
        return value
    if isinstance(value, Mapping | list | tuple):
        if depth > MAX_DEPTH:
            return Unfit(f"nests more than {MAX_DEPTH} levels deep")
        return _json_text(value) if field and field.type.json else _container(field, value, depth + 1)
    if field and kind is not Kind.OPAQUE:
        return _scalar(field, value)
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and value.utcoffset() is None else value


def _container(field: Field | None, value: Mapping[Any, Any] | Sequence[Any], depth: int) -> Any:
    kind = field.type.kind if field else None
    inner = field.children[-1] if field and kind is (Kind.MAP if isinstance(value, Mapping) else Kind.ARRAY) else None
    if not isinstance(value, Mapping):  # fastavro would take a tuple for a union's branch and its value.
        return [for_avro(inner, each, depth) for each in value]
    if field and kind is Kind.RECORD:
        return _record(field, value, depth)
    return {str(key): for_avro(inner, each, depth) for key, each in value.items()}


def _json_text(value: object) -> str | Unfit:
    """For a container whose contents the contract leaves open, which Avro holds as a string."""
    try:
        return spelled(None, value)
    except UnwritableError as refusal:
        return Unfit(refusal.faults[0][1])


def _record(record: Field, given: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
    members = dict(given)
    for child in record.children:
        if (name := child.name) in given:
            members[name] = for_avro(child, given[name], depth)
        elif (alias := next((each for each in child.aliases if each in given), None)) is not None:
            if alias not in record.by_name:
                del members[alias]
            members[name] = for_avro(child, given[alias], depth)
        elif child.default_json is not None and child.type.kind is not Kind.OPAQUE:
            members[name] = filled(child, json.loads(child.default_json), _default)
    return members


def _default(field: Field, value: Any) -> Any:
    """Avro spells a default's bytes as text, which fastavro can't write."""
    kind = field.type.kind
    if kind is Kind.DECIMAL:
        return _scalar(field, decimal_default(field, value))
    if kind in TIMES:
        return written_time(field, value)
    return value.encode("latin-1") if kind is Kind.BYTES else value


def _scalar(field: Field, value: Any) -> Any:
    kind = field.type.kind
    if field.avro.time_text and isinstance(value, str):
        return value
    if kind in TIMES and isinstance(value, date | time | str):
        try:
            ticks = times.ticks(field, value) if isinstance(value, str) else exact_ticks(field, value)
            return written_time(field, ticks)
        except ValueError as fault:
            return Unfit(str(fault))
    if kind in TEXTS and isinstance(value, UUID | date | time):
        return str(value) if isinstance(value, UUID) else value.isoformat()
    if kind is Kind.ARRAY:  # fastavro would take bytes for a list of integers.
        return Unfit(f"must fit the type array, which this {type(value).__name__} doesn't")
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return value
    if field.epoch and isinstance(value, Decimal) and value.is_finite():
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if kind in INTEGERS and isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    if kind is Kind.DECIMAL:
        return _decimal(field, Decimal(repr(float(value))) if isinstance(value, float) else Decimal(value))
    return _float(field, value) if kind in FLOATS else value


def _decimal(field: Field, value: Decimal) -> Decimal | dict[str, object] | Unfit:
    """Zeros beyond the scale are dropped, and no other digit."""
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return Unfit("must be a finite number")
    if field.type.is_variable:
        return decimals.with_own_scale(value) if abs(exponent) < 20_000 else Unfit("has more digits than its precision")
    if not value:
        return Decimal(0)
    excess = -exponent - field.type.scale
    if excess <= 0:
        return value if value.adjusted() < 1000 else Unfit("has more digits than its precision")
    if any(digits[-excess:]):
        return Unfit(f"must have at most {field.type.scale} decimal places")
    return Decimal((sign, digits[:-excess], -field.type.scale))


def _float(field: Field, value: float | Decimal) -> float | Unfit:
    layout = struct.Struct("<f" if field.type.kind is Kind.FLOAT else "<d")
    try:
        if not math.isinf(number := float(value)) or abs(value) == math.inf:
            layout.pack(number)
            return number
    except (OverflowError, ValueError):
        pass
    return Unfit(f"must fit in a {layout.size * 8}-bit float")

"""Connect's and Debezium's logical types as a contract's, whichever converter wrote them."""

from dataclasses import replace
from decimal import Decimal

from gatekeeper.contract.model.fields import CONTAINERS, INTEGERS, TEXTS, TIMES, VARIABLE_DECIMAL, Field, Kind, Type
from gatekeeper.contract.values import decimals, epochs, times
from gatekeeper.contract.values.connect_types import UUID_NAME, LogicalType, text_ticks
from gatekeeper.contract.values.defaults import avro_default
from gatekeeper.importers.draft import Element

_IMPLIED = ("string", "boolean", "int", "double", "date", "time-millis", "timestamp-millis", "record", "array", "map")


def meant_type(wire: Type, logical: LogicalType | None, name: object) -> Type:
    """For a contract that doesn't have to compile back to the producer's schema."""
    if not logical:
        return Type(Kind.STRING, uuid=True) if (name, wire.kind) == (UUID_NAME, Kind.STRING) else wire
    meant = logical.meant
    if meant.kind is Kind.DECIMAL and not (0 <= meant.scale <= meant.precision and meant.comparable):
        return VARIABLE_DECIMAL
    return replace(meant, scale=min(meant.scale, 6)) if meant.kind is Kind.TIME else meant


def type_keys(type_: Type) -> Element:
    return {"logicalType": type_.logical_type} | ({} if str(type_) in _IMPLIED else {"physicalType": str(type_)})


def meant_default(type_: Type, logical: LogicalType | None, default: object) -> object:
    """A single value's default as `avroDefault` takes it, or None if it can't. A decimal's must be a Decimal."""
    field = Field((), type_)
    if default is None or type_.kind in CONTAINERS:
        return None
    try:
        if type_.kind in TIMES and logical:
            if isinstance(default, str) and logical.wire is Kind.STRING:
                default = times.show(type_, text_ticks(field, logical, default))
            elif isinstance(default, int) and logical.wire in INTEGERS:
                default = times.show(type_, epochs.ticks(type_, epochs.unit_of(logical.meant), default))
        elif type_.kind is Kind.DECIMAL:
            default = decimals.shown(default) if isinstance(default, Decimal) else None
        elif type_.kind in TEXTS and (not isinstance(default, str) or default.lower() == "null"):
            return None
        avro_default(field, default)
    except (ValueError, ArithmeticError):
        return None
    return default

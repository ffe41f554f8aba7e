"""The column types that rules read. Physically they are the decoder's: ticks of the contract's unit and scale."""

from decimal import Decimal
from typing import Any, Literal

import polars as pl

from gatekeeper.contract.model.fields import CONTAINERS, MAX_COMPARABLE_PRECISION, UNLISTED, Field, Kind
from gatekeeper.contract.values import decimals
from gatekeeper.contract.values.defaults import decimal_default
from gatekeeper.engine.rules.zones import to_utc

TIME_UNITS: dict[int, Literal["ms", "us", "ns"]] = {3: "ms", 6: "us", 9: "ns"}
PAIR = ("key", "value")

_PLAIN: dict[Kind, pl.DataType] = {
    Kind.STRING: pl.String(),
    Kind.ENUM: pl.String(),
    Kind.BYTES: pl.Binary(),
    Kind.BOOLEAN: pl.Boolean(),
    Kind.INT: pl.Int64(),
    Kind.LONG: pl.Int64(),
    Kind.FLOAT: pl.Float32(),
    Kind.DOUBLE: pl.Float64(),
    Kind.DATE: pl.Date(),
}


def is_opaque(field: Field) -> bool:
    """Whether rules can only ask if it is null. A boolean then stands in for its value."""
    return not field.type.comparable and field.type.kind not in CONTAINERS | {Kind.BYTES}


def dtype_of(field: Field) -> pl.DataType:
    type_ = field.type
    if is_opaque(field):
        return pl.Boolean()
    match type_.kind:
        case Kind.RECORD:
            return pl.Struct({child.name: dtype_of(child) for child in field.children})
        case Kind.ARRAY:
            return pl.List(dtype_of(field.children[0]))
        case Kind.MAP:
            return pl.List(pl.Struct(dict(zip(PAIR, map(dtype_of, field.children), strict=True))))
        case Kind.DECIMAL:
            return pl.Decimal(MAX_COMPARABLE_PRECISION, type_.scale)
        case Kind.TIME:  # polars' own Time has no 24:00.
            return pl.Duration(TIME_UNITS[type_.scale])
        case Kind.TIMESTAMP:
            return pl.Datetime(TIME_UNITS[type_.scale], None if type_.local else "UTC")
    return _PLAIN[type_.kind]


def natural_dtype(field: Field) -> pl.DataType | None:
    """The dtype that a user would choose. None if no one dtype holds all its values, as for a union."""
    if any(is_opaque(each) or each.type.is_wide or each.epoch for each in field.walk()):
        return None
    inner = {child.name: natural_dtype(child) or pl.Null() for child in field.children if child.name != UNLISTED}
    match field.type.kind:
        case Kind.RECORD:
            return pl.Struct(inner)
        case Kind.ARRAY:
            return pl.List(*inner.values())
        case Kind.MAP:  # pandera doesn't support polars' Map.
            return pl.List(pl.Struct(dict(zip(PAIR, inner.values(), strict=True))))
        case Kind.DECIMAL:
            return pl.Decimal(field.type.precision, field.type.scale)
    return {Kind.INT: pl.Int32(), Kind.TIME: pl.Time()}.get(field.type.kind) or dtype_of(field)


def empty_frame(record: Field) -> pl.DataFrame:
    return pl.DataFrame(schema={child.name: dtype_of(child) for child in record.children})


def constant(field: Field, value: Any) -> pl.Expr:
    """Takes a value as Avro spells a default."""
    kind, dtype = field.type.kind, dtype_of(field)
    if value is None:
        return pl.lit(None, dtype)
    if is_opaque(field):
        return pl.lit(value=False)
    if kind is Kind.RECORD:
        return pl.struct(constant(child, value.get(child.name)).alias(child.name) for child in field.children)
    if kind is Kind.ARRAY:
        return _listed([constant(field.children[0], item) for item in value], dtype)
    if kind is Kind.MAP:
        pairs = [pl.struct(key=pl.lit(key), value=constant(field.children[1], value[key])) for key in value]
        return _listed(pairs, dtype)
    if kind is Kind.DECIMAL and isinstance(value, str):  # An integer that was widened keeps its own default.
        return pl.lit(readable(decimal_default(field, value), field), dtype)
    return pl.lit(value.encode("latin-1") if kind is Kind.BYTES else value).cast(dtype)


def readable(value: Decimal, field: Field) -> Decimal:
    """What rules read of a decimal at the field's scale."""
    largest = Decimal(f"{decimals.LARGEST}e-{field.type.scale}")
    return max(largest.copy_negate(), min(value, largest))


def _listed(items: list[pl.Expr], dtype: pl.DataType) -> pl.Expr:
    return pl.concat_list(item.implode() for item in items).first() if items else pl.lit([], dtype)


def in_zone(wall_clock: pl.Expr, field: Field) -> pl.Expr:
    """Ticks of a time without an offset, to the field's column. Null where they no longer fit."""
    if not field.type.local and field.timezone != "UTC":
        wall_clock = to_utc(wall_clock, field.type.scale, field.timezone)
    return wall_clock.cast(pl.Int64, strict=False).cast(dtype_of(field))

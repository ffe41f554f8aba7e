"""What keys and window rules take from each record, as polars expressions."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import polars as pl

from gatekeeper.contract.model.fields import FLOATS, TEXTS, Field, Kind, Path
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import Age, Aggregate, Check, Key, Measure, Offenders
from gatekeeper.engine.rules import sql
from gatekeeper.engine.rules.columns import column
from gatekeeper.engine.rules.conditions import values_read, violated
from gatekeeper.engine.rules.zones import to_utc


def key_bytes(key: Key, record: Field) -> pl.Expr:
    """Null if any part is. Hashes of these bytes are stored, so their form must never change."""
    parts = [_key_part(record.at(path)) for path in key.reads]
    if len(parts) > 1:
        parts = [piece for part in parts for piece in (part.str.len_bytes().cast(pl.String), pl.lit(":"), part)]
    return (pl.concat_str(parts) if len(parts) > 1 else parts[0]).cast(pl.Binary)


def _key_part(field: Field) -> pl.Expr:
    value, kind = column(field.path), field.type.kind
    if kind in TEXTS:
        return value
    if kind is Kind.BYTES:
        return value.bin.encode("hex")
    if kind in FLOATS:
        # Its bits, as polars' text for a float may change. -0.0 is 0.0.
        bits = value.cast(pl.Float64).reinterpret(dtype=pl.Int64)
        return pl.when(value == 0).then(0).otherwise(bits).cast(pl.String)
    if kind is Kind.TIME:
        return value.to_physical().mul(10 ** (9 - field.type.scale)).cast(pl.String)
    return value.to_physical().cast(pl.String)


def contribution(measure: Measure, record: Field) -> pl.Expr | None:
    """Each record's number for a window rule. None where the record's being there is all that counts."""
    match measure:
        case Age(reads=(path,)):
            return _newest_ms(record.at(path))
        case Offenders(of=Check() as check):
            return violated(check, record).cast(pl.Int8)
        case Offenders():
            return pl.lit(0)  # Repeats are marked once the remembered keys have been consulted.
        case Aggregate():
            value = sql.measured(measure.argument, record)
            return pl.when(sql.expression(measure.where, record)).then(value) if measure.where else value
    return None


def listed(column: pl.Series) -> list[Any]:
    """A column of keys or contributions. Numbers that may outgrow a column come as text."""
    values = column.to_list()
    return [each and int(Decimal(each)) for each in values] if column.dtype == pl.String else values


def measured_values(measure: Measure, record: Field) -> Iterator[Path]:
    if isinstance(measure, Offenders) and isinstance(measure.of, Check):
        yield from values_read(measure.of, record)
    else:
        yield from measure.reads


def _newest_ms(field: Field) -> pl.Expr:
    """A date is fresh until its day's end; a local time is in the field's time zone."""
    ticks = column(field.path).to_physical().cast(pl.Int64)
    is_date = field.type.kind is Kind.DATE
    milliseconds = (ticks + 1) * (DAY_SECONDS * 1000) if is_date else ticks // 10 ** (field.type.scale - 3)
    if field.timezone == "UTC" or not field.type.is_wall_clock:
        return milliseconds
    moved = to_utc(milliseconds, 3, field.timezone, later=True)
    return pl.coalesce(moved.cast(pl.Int64, strict=False), milliseconds)

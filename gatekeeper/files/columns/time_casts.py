"""A column of dates or times to its field's ticks. Digits beyond the unit are cut, as Avro's own writers cut them."""

from dataclasses import replace
from decimal import Decimal

import polars as pl

from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.values import epochs, times
from gatekeeper.engine.rules.columns import integer
from gatekeeper.files.columns.dtypes import Cast, stored_as
from gatekeeper.files.columns.layout import TIME_UNITS, dtype_of, in_zone

_SCALES = {unit: scale for scale, unit in TIME_UNITS.items()}


def time_cast(field: Field, dtype: pl.DataType) -> Cast | None:
    if field.epoch and dtype.is_numeric():
        return Cast(lambda value: from_counts(field, value, dtype), f"must be {epochs.wanted(field.epoch)}, in range")
    if stored := stored_as(dtype):
        kind = {"TIME": Kind.TIME, "TIMESTAMP": Kind.TIMESTAMP}.get(stored.name)
        # These older timestamps can't say if they are local. Spark and Hive write them in UTC.
        cast = _cast(field, Type(kind, stored.scale, local=field.type.local)) if kind else None
        return cast.after(lambda value: value.ext.storage()) if cast else None
    cast = _cast(field, type_of(dtype)) if dtype.is_temporal() else None
    return cast.after(pl.Expr.to_physical) if cast else None


def from_counts(field: Field, counts: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Numbers, or their text, in the field's `epoch`. Null for one that is no such time."""
    type_, epoch = field.type, field.epoch
    assert epoch

    def exact(text: str) -> int | None:
        try:
            count = epochs.exact(number) if (number := Decimal(text)).is_finite() else None
            if count is None or (count.denominator > 1 and epoch.number is not Kind.DOUBLE):
                return None
            return epochs.ticks(type_, epoch.unit, count)
        except (ValueError, ArithmeticError):
            return None

    # The everyday ones are only scaled. Infinity, fractions and what is out of range are left to Python.
    factor, texts = 10 ** (type_.scale - epoch.unit.scale), counts.cast(pl.String)
    low, high = epochs.unchanged(type_, epochs.unit_of(type_))
    whole = (counts if dtype.is_integer() else texts).cast(pl.Int64, strict=False)
    scaled = pl.when(whole.is_between(-(-low // factor), high // factor)).then(whole * factor)
    return pl.coalesce(scaled, pl.when(scaled.is_null()).then(texts).map_elements(exact, pl.Int64)).cast(
        dtype_of(field)
    )


def type_of(temporal: pl.DataType) -> Type:
    if isinstance(temporal, pl.Datetime):
        return Type(Kind.TIMESTAMP, _SCALES[temporal.time_unit], local=not temporal.time_zone)
    if isinstance(temporal, pl.Duration):
        return Type(Kind.TIME, _SCALES[temporal.time_unit])
    return Type(Kind.DATE, local=True) if temporal == pl.Date else Type(Kind.TIME, 9)


def _cast(field: Field, given: Type) -> Cast | None:
    if (field.type.kind is Kind.TIME) != (given.kind is Kind.TIME) or (field.type.local and not given.local):
        return None
    if given.kind is Kind.TIME:
        return Cast(lambda ticks: _time(field, given, ticks), "must be between 00:00 and 24:00")
    low, high = times.limits(field.type)
    bounds = f"between {times.show(field.type, low + 1)} and {times.show(field.type, high - 1)}"
    is_date = field.type.kind is Kind.DATE
    return Cast(
        lambda ticks: _instant(field, given, ticks), f"must be {'a date with no time of day, ' * is_date}{bounds}"
    )


def _time(field: Field, given: Type, ticks: pl.Expr) -> pl.Expr:
    within = pl.when(ticks.is_between(*times.limits(given))).then(ticks)
    return _rescaled(within, given, field.type).cast(pl.Int64).cast(dtype_of(field))


def _instant(field: Field, given: Type, ticks: pl.Expr) -> pl.Expr:
    target = dtype_of(field)
    if field.type.kind is Kind.DATE:
        day = integer(1 if given.kind is Kind.DATE else DAY_SECONDS * 10**given.scale)
        finite = pl.when(ticks % day == 0).then(ticks // day).cast(pl.Int32, strict=False).cast(target)
    else:
        zoned = field if given.local else replace(field, timezone="UTC")
        finite = in_zone(_rescaled(ticks, given, field.type), zoned)
    (low, high), (least, most) = times.limits(given), times.limits(field.type)
    # Infinity has no unit. DuckDB's -infinity is one above the least number.
    return (
        pl.when(ticks == high)
        .then(pl.lit(most).cast(target))
        .when((ticks == pl.lit(low, pl.Int64)) | (ticks == low + 1))
        .then(pl.lit(least, pl.Int64).cast(target))
        .otherwise(finite)
    )


def _rescaled(ticks: pl.Expr, given: Type, wanted: Type) -> pl.Expr:
    finer = wanted.scale - given.scale
    if given.kind is Kind.DATE:
        return ticks.cast(pl.Int128) * integer(DAY_SECONDS * 10**finer)
    return ticks.cast(pl.Int128) * integer(10**finer) if finer > 0 else ticks // integer(10**-finer)

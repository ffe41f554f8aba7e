"""What window rules take from each record, as polars expressions."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import polars as pl

from gatekeeper.contract.model.fields import Field, Kind, Path
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import Age, Aggregate, Check, Measure, Offenders
from gatekeeper.engine.rules import sql
from gatekeeper.engine.rules.columns import column
from gatekeeper.engine.rules.conditions import values_read, violated
from gatekeeper.engine.rules.zones import to_utc


def contribution(measure: Measure, record: Field) -> pl.Expr | None:
    """Each record's number for a window rule. None where the record's being there is all that counts."""
    match measure:
        case Age(reads=(path,)):
            return _newest_ms(record.at(path))
        case Offenders(of=Check() as check):
            return violated(check, record).cast(pl.Int8)
        case Offenders():
            return pl.lit(0)  # Duplicates and orphans are marked once the store has been consulted.
        case Aggregate():
            value = sql.measured(measure.argument, record)
            return pl.when(sql.expression(measure.where, record)).then(value) if measure.where else value
    return None


def listed(column: pl.Series) -> list[Any]:
    """A column of contributions. Numbers that may outgrow a column come as text."""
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

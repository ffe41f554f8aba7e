"""Columns of ticks moved between a zone's wall clock and UTC, in any year."""

from collections.abc import Callable
from functools import partial

import polars as pl

from gatekeeper.contract.values import times

# From 1970 to 2099. polars knows of no summer time after that, and fails on years far beyond.
_KNOWN_SECONDS = (0, 4_102_358_400)
_BEYOND_ANY_TICKS = 2**63 - 1


def to_utc(wall: pl.Expr, scale: int, zone_name: str, *, later: bool = False) -> pl.Expr:
    """Takes and gives ticks, as Int128. `times.zone_offset` says what holds where the clocks change."""

    def known(moments: pl.Series) -> pl.Series:
        zoned = moments.dt.replace_time_zone(zone_name, ambiguous="null", non_existent="null")
        return moments.dt.epoch("s") - zoned.dt.epoch("s")

    return _moved(wall, scale, -1, known, partial(times.zone_offset, zone_name, later=later))


def to_wall_clock(instant: pl.Expr, scale: int, zone_name: str) -> pl.Expr:
    def known(moments: pl.Series) -> pl.Series:
        wall = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone_name).dt.replace_time_zone(None)
        return wall.dt.epoch("s") - moments.dt.epoch("s")

    return _moved(instant, scale, 1, known, partial(times.instant_offset, zone_name))


def _moved(
    ticks: pl.Expr, scale: int, sign: int, known: Callable[[pl.Series], pl.Series], exact: Callable[[int], int]
) -> pl.Expr:
    unit: int = 10**scale

    def move(column: pl.Series) -> pl.Series:
        # Infinity is in no zone.
        seconds = pl.select(pl.when(column.abs() < _BEYOND_ANY_TICKS).then(column // unit)).to_series()
        seconds = seconds.cast(pl.Int64)
        near = pl.select(pl.when(seconds.is_between(*_KNOWN_SECONDS)).then(seconds * 1000)).to_series()
        offsets = known(near.cast(pl.Datetime("ms")))
        if len(rest := (offsets.is_null() & seconds.is_not_null()).arg_true()):
            others = seconds.gather(rest)
            offsets = offsets.scatter(rest, others.replace_strict({each: exact(each) for each in others.unique()}))
        return column + (offsets.fill_null(0) * (sign * unit)).cast(pl.Int128)

    return ticks.cast(pl.Int128).map_batches(move, pl.Int128, is_elementwise=True)

"""Foreign keys on files: finding the orphans, which are rows that refer to a value that the other topic lacks."""

from fractions import Fraction
from functools import partial
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import (
    INSTANTS,
    TIMES,
    Field,
    Kind,
    Path,
    innermost_list,
    show_path,
)
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import Reference, tolerates_none
from gatekeeper.contract.model.terms import INFINITE_SECONDS
from gatekeeper.contract.values import times
from gatekeeper.engine.references.values import tuples
from gatekeeper.engine.rules.columns import integer
from gatekeeper.engine.rules.zones import to_utc
from gatekeeper.files.columns.layout import dtype_of
from gatekeeper.files.columns.number_casts import as_written
from gatekeeper.files.not_run import NotRunError
from gatekeeper.files.table import ROW
from gatekeeper.files.topic_data import DataByTopic, TopicData, topic_named
from gatekeeper.files.verdicts import FileVerdict, verdict_on


class Orphans(NamedTuple):
    rows: pl.DataFrame
    """Each such row once, with the words that show what it refers to, as `found`."""
    verdict: FileVerdict | None
    """For a rule that tolerates some."""


def demand(reference: Reference) -> str:
    return f"must be in {reference.target}.{_target_fields(reference)}"


def _target_fields(reference: Reference) -> str:
    return ",".join(map(show_path, reference.target_paths))


def orphans(reference: Reference, own: TopicData, objects: DataByTopic) -> Orphans:
    """As in SQL, a reference with a null in any part refers to nothing, and passes."""
    if not (topic := topic_named((each.topic for each in objects.values()), reference.target)):
        raise NotRunError(f"it needs another object's data: pass --with {reference.target}=FILE")
    rows = own.rows_with(reference.reads)
    wanted, held = _tuples(own, reference.reads), _tuples(objects[topic.name], reference.target_paths)
    if topic is not own.topic and objects[topic.name].table.rows and not held.height:
        raise NotRunError(
            f"no row of {topic.name} has a value in {_target_fields(reference)}: check that its file has that column"
        )
    names = wanted.columns[1:]
    fields, targets = [*map(own.topic.record.at, reference.reads)], [*map(topic.record.at, reference.target_paths)]
    keys = {f"key {name}": (name, field, target) for name, field, target in zip(names, fields, targets, strict=True)}
    wanted = wanted.with_columns(
        **{key: _comparable(name, field, target) for key, (name, field, target) in keys.items()}
    )
    held = held.select(**{key: _comparable(name, target, field) for key, (name, field, target) in keys.items()})
    missing = wanted.join(held, on=list(keys), how="anti", maintain_order="left")
    found = pl.lit("")
    if all(field.type.comparable and not field.hidden for field in (*fields, *targets)):
        shown = (_text(pl.col(name), field).str.head(60) for name, field, _ in keys.values())
        found = ", found " + pl.concat_str(shown, separator=",")
    missing = missing.unique(ROW, keep="first", maintain_order=True).select(ROW, found=found)
    if not reference.thresholds or tolerates_none(reference.thresholds, percent=reference.percent):
        return Orphans(missing, None)
    if reference.percent and not rows.height:
        return Orphans(missing, FileVerdict(0, passed=True))
    value = Fraction(100 * missing.height, rows.height) if reference.percent else Fraction(missing.height)
    return Orphans(missing, verdict_on(value, reference.thresholds))


def _tuples(source: TopicData, paths: tuple[Path, ...]) -> pl.DataFrame:
    """One row for each tuple of values, so several for a row whose field lies in an array."""
    for path in paths:
        if not (field := source.topic.record.find(path)) or field.children:
            raise NotRunError(
                f"{show_path(path)} must be a field of {source.topic.name}, and not an object, array or map"
            )
    source.require_exact(map(source.topic.record.at, paths), "a relationship")
    if len({innermost_list(path) for path in paths} - {()}) > 1:
        raise NotRunError("its fields are in different arrays, so their values can't be paired")
    return tuples(source.rows_with(paths).lazy(), paths, pl.col(ROW)).collect()


def _comparable(name: str, field: Field, other: Field) -> pl.Expr:
    """The column in a type that it shares with the other field's."""
    kinds, value = {field.type.kind, other.type.kind}, pl.col(name)
    own, others = dtype_of(field), dtype_of(other)
    if kinds <= INSTANTS or kinds == {Kind.TIME}:
        return _nanoseconds(value, field, other)
    if own == others:
        return value
    if own.is_numeric() and others.is_numeric():
        if own.is_float() or others.is_float():
            return as_written(value, own)
        return value.cast(pl.Decimal(38, max(field.type.scale, other.type.scale)), strict=False)
    return _text(value, field)


def _nanoseconds(value: pl.Expr, field: Field, other: Field) -> pl.Expr:
    """As in SQL, wall-clock times are compared as they stand, and moved to UTC only beside another clock."""
    ticks, type_ = value.to_physical(), field.type
    wide = ticks.cast(pl.Int128) * (DAY_SECONDS if type_.kind is Kind.DATE else 1)
    zone = field.stated_zone or other.timezone
    is_shared = other.type.is_wall_clock and other.stated_zone in (zone, "")
    if type_.is_wall_clock and not is_shared and zone != "UTC":
        wide = to_utc(wide, type_.scale, zone)
    finite = wide * integer(10 ** (9 - type_.scale))
    if type_.kind is Kind.TIME:
        return finite
    return (
        pl.when(ticks.is_in(times.limits(type_)))
        .then(ticks.sign() * integer(INFINITE_SECONDS * 10**9))
        .otherwise(finite)
    )


def _text(value: pl.Expr, field: Field) -> pl.Expr:
    if field.type.kind in TIMES:
        return value.to_physical().map_elements(partial(times.show, field.type), pl.String)
    return value.cast(pl.String, strict=False)

"""Which rows refer to something that the other object lacks."""

from fractions import Fraction
from typing import NamedTuple

import polars as pl

from gatekeeper.batch.objects import Object, Objects, named
from gatekeeper.batch.table import ROW
from gatekeeper.batch.verdicts import NotRunError, Verdict, verdict_on
from gatekeeper.checks.columns import over_values
from gatekeeper.contract.fields import REPEATED_STEPS, Path, show_path
from gatekeeper.contract.rules import Reference
from gatekeeper.contract.thresholds import tolerates_none


class Orphans(NamedTuple):
    rows: pl.DataFrame
    """Each such row once, with the words that show what it refers to, as `found`."""
    verdict: Verdict | None
    """For a rule that tolerates some."""


def demand(reference: Reference) -> str:
    return f"must be in {reference.target}.{','.join(map(show_path, reference.target_paths))}"


def orphans(reference: Reference, own: Object, objects: Objects) -> Orphans:
    """As in SQL, a reference with a null in any part refers to nothing, and passes."""
    if not (topic := named((each.topic for each in objects.values()), reference.target)):
        raise NotRunError(f"it needs another object's data: pass --with {reference.target}=FILE")
    rows = own.rows_with(reference.reads)
    wanted, held = _tuples(own, reference.reads), _tuples(objects[topic.name], reference.target_paths)
    if topic is not own.topic and objects[topic.name].table.rows and not held.height:
        raise NotRunError(f"no row of {topic.name} has a value to look for, so its field may have another name")
    names = wanted.columns[1:]
    alike = [pl.col(name).cast(_common(wanted.schema[name], held.schema[name]), strict=False) for name in names]
    missing = wanted.with_columns(alike).join(held.select(alike), on=names, how="anti", maintain_order="left")
    fields = [*map(own.topic.record.at, reference.reads), *map(topic.record.at, reference.target_paths)]
    found = pl.lit("")
    if all(field.type.comparable and not field.hidden for field in fields):
        found = ", found " + pl.concat_str((pl.col(name).cast(pl.String).str.head(60) for name in names), separator=",")
    missing = missing.unique(ROW, keep="first", maintain_order=True).select(ROW, found=found)
    if not reference.thresholds or tolerates_none(reference.thresholds, percent=reference.percent):
        return Orphans(missing, None)
    if reference.percent and not rows.height:
        return Orphans(missing, Verdict(0, passed=True))
    value = Fraction(100 * missing.height, rows.height) if reference.percent else Fraction(missing.height)
    return Orphans(missing, verdict_on(value, reference.thresholds))


def _tuples(source: Object, paths: tuple[Path, ...]) -> pl.DataFrame:
    """One row for each tuple of values, so several for a row whose field lies in an array."""
    fields = [source.topic.record.find(path) for path in paths]
    if not all(field and not field.children for field in fields):
        raise NotRunError(f"it must compare simple fields that {source.topic.name} has")
    lists = {str(index): _innermost_list(path) for index, path in enumerate(paths)}
    if len(distinct := set(filter(None, lists.values()))) > 1:
        raise NotRunError("its fields lie in different arrays")
    values = (over_values(path, lambda value: value, lambda each: each) for path in paths)
    frame = source.rows_with(paths).select(ROW, **dict(zip(lists, values, strict=True)))
    for _ in (step for path in distinct for step in path if step in REPEATED_STEPS):
        frame = frame.explode([name for name, path in lists.items() if path])
    return frame.drop_nulls()


def _innermost_list(path: Path) -> Path:
    return path[: max((index for index, step in enumerate(path, 1) if step in REPEATED_STEPS), default=0)]


def _common(left: pl.DataType, right: pl.DataType) -> pl.DataType:
    if left == right:
        return left
    if left.is_numeric() and right.is_numeric():
        scale = max(getattr(each, "scale", 0) for each in (left, right))
        return pl.Float64() if left.is_float() or right.is_float() else pl.Decimal(38, scale)
    return pl.Datetime("us") if left.is_temporal() and right.is_temporal() else pl.String()

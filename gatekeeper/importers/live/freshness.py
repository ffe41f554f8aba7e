"""A limit on staleness that a sample would have kept."""

import math
import re
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field, Kind, is_repeated, show_path
from gatekeeper.contract.model.literals import duration_ms, show_duration
from gatekeeper.contract.model.rules import DEFAULT_GRACE_MS
from gatekeeper.engine.windows.timeline import ANCIENT_MS
from gatekeeper.importers.draft import Remarked
from gatekeeper.importers.live.proposals import MIN_VALUES, Proposer

_LIMITS = ((5, "min"), (15, "min"), (1, "h"), (3, "h"), (6, "h"), (12, "h"), (1, "d"), (3, "d"), (7, "d"))
_ELEMENT_STEP = re.compile(r"[\w@-]+")
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS


class _Clock(NamedTuple):
    """A field that follows the records' own time."""

    lag_ms: float
    worst_ms: int
    now_ms: int
    watched_ms: int
    records: int
    field: Field


def freshness(proposer: Proposer, record: Field, now_ms: int) -> Remarked | None:
    """An entry for `slaProperties`, which is the standard's only place for it. It is judged per window."""
    clocks = [clock for field in record.walk() if (clock := _clock(proposer, field, now_ms))]
    if not clocks:
        return None
    clock = min(clocks, key=lambda each: each.lag_ms)
    name = show_path(clock.field.path)
    # Less than a day shows nothing of quiet nights.
    least = max(2 * clock.worst_ms, _HOUR_MS if clock.watched_ms < _DAY_MS else 0)
    limits = {duration_ms(f"{value}{unit}"): (value, unit) for value, unit in _LIMITS}
    if not (limit_ms := next((each for each in limits if each >= least), None)):
        return None
    if clock.now_ms > limit_ms:
        proposer.left_out.append(f"A freshness rule: the newest {name} is already {_about(clock.now_ms)} old.")
        return None
    value, unit = limits[limit_ms]
    # The entries of all event types stand in one list.
    rule_id = proposer.new_id(clock.field, "fresh", prefix=proposer.profile.topic.event_type)
    entry = {"id": rule_id, "property": "freshness", "value": value, "unit": unit}
    evidence = (
        f"the newest {name} was never over {_about(max(clock.worst_ms, clock.now_ms))} old, "
        f"in {clock.records:,} records over {_about(clock.watched_ms)}\n"
        "A breach fails a window's verdict, and rejects no record."
    )
    mild = [{"property": "gatekeeper.severity", "value": "warning"}]
    element = f"{record.label}.{name}"
    if "." in proposer.profile.topic.event_type:  # Or its first part might name the topic, or another type.
        element = "/properties/".join((f"schema/{record.label}", *clock.field.path))
    return Remarked(entry | {"element": element, "customProperties": mild}, evidence)


def _clock(proposer: Proposer, field: Field, now_ms: int) -> _Clock | None:
    is_instant = field.type.kind is Kind.TIMESTAMP and not field.type.local
    if not is_instant or field.hidden or is_repeated(field.path) or not all(map(_ELEMENT_STEP.fullmatch, field.path)):
        return None
    column = proposer.profile.column(field.path).drop_nulls("value")
    if len(column) < MIN_VALUES:
        return None
    time, value = pl.col("time"), pl.col("value")
    dated = column.filter(time.is_between(ANCIENT_MS, now_ms + DEFAULT_GRACE_MS)).sort("time")
    dated = dated.with_columns(value // 10 ** (field.type.scale - 3))
    # A due date lies ahead of its record, and says nothing of how fresh the topic is.
    past = dated.filter(value.is_between(0, time + DEFAULT_GRACE_MS))
    if len(past) < max(MIN_VALUES, 0.9 * len(column)):
        return None
    began = proposer.profile.column(()).filter(time >= ANCIENT_MS).select(time.min()).item()
    lag, worst, newest, watched = past.select(
        lag=(time - value).median(),
        # Until the field has a value, its age runs from the sample's start.
        worst=(time - value.cum_max().shift(fill_value=began)).max(),
        newest=value.max(),
        watched=time.max() - time.min(),
    ).row(0)
    return _Clock(abs(lag), worst, now_ms - newest, watched, len(past), field) if lag <= _DAY_MS else None


def _about(span_ms: int) -> str:
    """Rounded up."""
    unit = next((each for each in (_DAY_MS, _HOUR_MS, 60_000) if span_ms >= 3 * each), 1000)
    return show_duration(max(1, math.ceil(span_ms / unit)) * unit)

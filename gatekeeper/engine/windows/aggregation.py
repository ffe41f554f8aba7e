"""One partition's records added to its cursor: progress, gaps and each rule's windows."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.contract.model.fields import Kind
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import DEFAULT_GRACE_MS, Age, Aggregate, Offenders
from gatekeeper.engine.rulebook import Rulebook, WindowDefinition
from gatekeeper.engine.windows import timeline as folds
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, OpenWindows
from gatekeeper.engine.windows.timeline import UNKNOWN, Fold, Timeline
from gatekeeper.formats.records import Records

# Both bound the cursor, which must fit in one Kafka record.
MAX_OPEN_WINDOWS = 2_000
_MAX_GAPS = 32

_AGGREGATES = {"sum": folds.SUM, "avg": folds.SUM, "min": folds.MINIMUM, "max": folds.MAXIMUM}


@dataclass(frozen=True)
class Advance:
    cursor: Checkpoint
    sealed: dict[tuple[str, int], ClosedWindow]
    """By rule signature and window start."""
    future_values: int


def follow(rulebook: Rulebook, cursor: Checkpoint, records: Records, quiet_ms: int, now_ms: int) -> Timeline:
    """`quiet_ms` is when the partition was last known to hold nothing beyond the cursor."""
    timeline = Timeline(cursor.progress_ms, cursor.previous_ms, cursor.newest_ms, cursor.first_ms)
    timeline.reach(quiet_ms)
    windows = [(watch.window.length_ms, watch.window.grace_ms) for watch in rulebook.watches.values()]
    # The shortest grace, so that timestamps ahead of the clock close no window before its end.
    ceiling = now_ms + min((grace for _, grace in windows), default=DEFAULT_GRACE_MS)
    timeline.follow(records.timestamps, bisect_left(records.offsets, cursor.next_offset), ceiling, windows)
    return timeline


def is_due(rulebook: Rulebook, cursor: Checkpoint, time_ms: int) -> bool:
    """Whether progress to this time would change anything that a verdict waits for."""
    if cursor.progress_ms == UNKNOWN or cursor.open_gap or cursor.tracks.keys() != rulebook.watches.keys():
        return True
    windows = (watch.window for watch in rulebook.watches.values())
    return any(
        (time_ms - each.grace_ms) // each.length_ms > (cursor.progress_ms - each.grace_ms) // each.length_ms
        for each in windows
    )


def advance(
    rulebook: Rulebook,
    cursor: Checkpoint,
    timeline: Timeline,
    outcomes: list[int],
    contributions: Mapping[str, list[Any]],
    now_ms: int,
) -> Advance:
    tallies, future_values = {}, 0
    for name, watch in rulebook.watches.items():
        tallies[name] = dict(cursor.tracks[name].open) if name in cursor.tracks else {}
        fold = fold_for(watch, now_ms)
        values = timeline.times if watch.window.measure == Age() else contributions.get(name)
        fold.add(tallies[name], timeline, outcomes, [None] * len(outcomes) if values is None else values)
        future_values += fold.future_values
    for name, watch in rulebook.watches.items():
        span = watch.window.length_ms + watch.window.grace_ms
        still_open = sorted(start for start in tallies[name] if start + span > timeline.progress)
        if len(still_open) > MAX_OPEN_WINDOWS:
            timeline.reach(still_open[-MAX_OPEN_WINDOWS - 1] + span)
    tracks, sealed = {}, {}
    for name, watch in rulebook.watches.items():
        span = watch.window.length_ms + watch.window.grace_ms
        for start in [start for start in tallies[name] if start + span <= timeline.progress]:
            sealed[name, start] = ClosedWindow(due_ms=start + span, tally=tallies[name].pop(start))
        since = cursor.tracks[name].since_ms if name in cursor.tracks else max(cursor.progress_ms, cursor.newest_ms) + 1
        tracks[name] = OpenWindows(since_ms=since, open=tallies[name])
    times = {
        "progress_ms": timeline.progress,
        "previous_ms": timeline.previous,
        "newest_ms": timeline.newest,
        "first_ms": timeline.first,
    }
    return Advance(cursor.model_copy(update={**times, "tracks": tracks}), sealed, future_values)


def fold_for(watch: WindowDefinition, now_ms: int) -> Fold:
    window, measure = watch.window, watch.window.measure
    ceiling = now_ms + window.grace_ms
    if isinstance(measure, Age):
        operation = folds.NEWEST
        if any(watch.record.at(path).type.kind is Kind.DATE for path in measure.reads):
            ceiling += DAY_SECONDS * 1000  # A date counts from its start, and stands for its end.
    elif isinstance(measure, Aggregate):
        operation = _AGGREGATES[measure.function]
    else:
        operation = folds.SUM if isinstance(measure, Offenders) else folds.COUNT
    return Fold(operation, window.length_ms, window.grace_ms, not isinstance(measure, Offenders), ceiling)


def with_gap(cursor: Checkpoint, until_offset: int) -> Checkpoint:
    """Notes that records before this offset will never be read."""
    start = cursor.open_gap[0] if cursor.open_gap else cursor.progress_ms
    return cursor.model_copy(update={"open_gap": (start, until_offset)})


def with_gap_closed(cursor: Checkpoint, offsets: list[int], timeline: Timeline, quiet_ms: int) -> Checkpoint:
    """A gap ends at the first record after it, or when the partition is found quiet beyond it."""
    if not cursor.open_gap:
        return cursor
    start, until_offset = cursor.open_gap
    after = [time for time in timeline.times[bisect_left(offsets, until_offset) :] if time > start][:1]
    if quiet_ms > start and cursor.next_offset >= until_offset:
        after = [quiet_ms]
    if not after:
        return cursor
    gaps = [*cursor.gaps, (start, after[0])]
    if len(gaps) > _MAX_GAPS:
        gaps[:2] = [(gaps[0][0], gaps[1][1])]
    return cursor.model_copy(update={"open_gap": None, "gaps": gaps})

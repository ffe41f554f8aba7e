"""One partition's records added to its checkpoint: stream time, gaps and each rule's partial aggregates."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.contract.model.fields import Kind
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import (
    DEFAULT_GRACE_MS,
    Age,
    Aggregate,
    ErrorRate,
    Offenders,
    RowCount,
    Throughput,
    Window,
)
from gatekeeper.engine.rulebook import NEVER, Rulebook, WindowDefinition
from gatekeeper.engine.windows import timeline as folds
from gatekeeper.engine.windows.calendars import tiling
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, OpenWindows
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, UNKNOWN, Fold, Timeline
from gatekeeper.formats.records import Records

# Both bound the checkpoint, which must fit in one Kafka record.
MAX_OPEN_WINDOWS = 2_000
_MAX_GAPS = 32

_AGGREGATES = {"sum": folds.SUM, "avg": folds.SUM, "min": folds.MINIMUM, "max": folds.MAXIMUM}


@dataclass(frozen=True)
class Aggregated:
    checkpoint: Checkpoint
    closed: dict[tuple[str, int], ClosedWindow]
    """By rule signature and window start."""
    future_values: int


def follow(rulebook: Rulebook, checkpoint: Checkpoint, records: Records, quiet_ms: int, now_ms: int) -> Timeline:
    """`quiet_ms` is when the partition was last known to hold nothing beyond the checkpoint."""
    timeline = Timeline(
        checkpoint.stream_time_ms,
        checkpoint.previous_ms,
        checkpoint.newest_ms,
        checkpoint.first_ms,
        checkpoint.candidate_ms,
        checkpoint.votes,
    )
    timeline.reach(quiet_ms)
    windows = [tiling(definition.window) for definition in rulebook.window_definitions.values()]
    # The shortest grace, so that timestamps ahead of the clock close no window before its end.
    ceiling = now_ms + min((each.grace for each in windows), default=DEFAULT_GRACE_MS)
    timeline.follow(records.timestamps, bisect_left(records.offsets, checkpoint.next_offset), ceiling, windows)
    return timeline


def closes_a_window(rulebook: Rulebook, checkpoint: Checkpoint, time_ms: int) -> bool:
    """Whether reaching this stream time would change anything that a verdict waits for."""
    return next_closing_ms(rulebook, checkpoint) <= time_ms


def next_closing_ms(rulebook: Rulebook, checkpoint: Checkpoint) -> int:
    """The first stream time that would."""
    if (
        checkpoint.stream_time_ms == UNKNOWN
        or checkpoint.open_gap
        or checkpoint.open_windows.keys() != rulebook.window_definitions.keys()
    ):
        return -NEVER
    windows = (tiling(definition.window) for definition in rulebook.window_definitions.values())
    return min((each.due(checkpoint.stream_time_ms - each.grace) for each in windows), default=NEVER)


def aggregate(
    rulebook: Rulebook,
    checkpoint: Checkpoint,
    timeline: Timeline,
    outcomes: list[int],
    contributions: Mapping[str, list[Any]],
    now_ms: int,
) -> Aggregated:
    partials, due, future_values = {}, {}, 0
    for name, definition in rulebook.window_definitions.items():
        partials[name] = dict(checkpoint.open_windows[name].partials) if name in checkpoint.open_windows else {}
        fold = fold_for(definition, now_ms)
        values = contributions.get(name) or [None] * len(outcomes)
        fold.add(partials[name], timeline, *_measured(definition.window, timeline, outcomes, values))
        future_values += fold.future_values
        due[name] = {start: fold.windows.due(start) for start in partials[name]}
    for times_due in due.values():
        still_open = sorted(each for each in times_due.values() if each > timeline.stream_time)
        if len(still_open) > MAX_OPEN_WINDOWS:
            timeline.reach(still_open[-MAX_OPEN_WINDOWS - 1])
    open_windows, closed = {}, {}
    for name in rulebook.window_definitions:
        for start, due_ms in due[name].items():
            if due_ms <= timeline.stream_time:
                closed[name, start] = ClosedWindow(due_ms=due_ms, partial=partials[name].pop(start))
        since = (
            checkpoint.open_windows[name].since_ms
            if name in checkpoint.open_windows
            else max(checkpoint.stream_time_ms, checkpoint.newest_ms) + 1
        )
        open_windows[name] = OpenWindows(since_ms=since, partials=partials[name])
    times = {
        "stream_time_ms": timeline.stream_time,
        "previous_ms": timeline.previous,
        "newest_ms": timeline.newest,
        "first_ms": timeline.first,
        "candidate_ms": timeline.candidate,
        "votes": timeline.votes,
    }
    return Aggregated(checkpoint.model_copy(update={**times, "open_windows": open_windows}), closed, future_values)


def _measured(
    window: Window, timeline: Timeline, outcomes: list[int], values: list[Any]
) -> tuple[list[int], list[Any]]:
    """Where a record's being there is all that counts, its value only says that it has the rule's event type."""
    if isinstance(window.measure, ErrorRate):
        pairs = zip(outcomes, values, strict=True)
        return outcomes, [None if window.scope and value is None else int(each == REJECTED) for each, value in pairs]
    if window.measure not in (Age(), RowCount()) and not isinstance(window.measure, Throughput):
        return outcomes, values
    if window.scope:
        outcomes = [TOMBSTONE if value is None else each for each, value in zip(outcomes, values, strict=True)]
    return outcomes, timeline.times


def fold_for(definition: WindowDefinition, now_ms: int) -> Fold:
    window, measure = definition.window, definition.window.measure
    slack_ms, is_share = window.grace_ms, isinstance(measure, Offenders | ErrorRate)
    if isinstance(measure, Age):
        operation = folds.NEWEST
        if any(definition.record.at(path).type.kind is Kind.DATE for path in measure.reads):
            slack_ms += DAY_SECONDS * 1000  # A date counts from its start, and stands for its end.
    elif isinstance(measure, Aggregate):
        operation = _AGGREGATES[measure.function]
    else:
        operation = folds.SUM if is_share else folds.COUNT
    return Fold(operation, tiling(window), not is_share, now_ms, slack_ms)


def unmeasured_until(checkpoint: Checkpoint, signature: str, time_ms: int) -> Checkpoint:
    """Notes that the rule could not measure a record of this time, so that its window gets no verdict."""
    windows = checkpoint.open_windows[signature]
    later = windows.model_copy(update={"since_ms": max(windows.since_ms, time_ms + 1)})
    return checkpoint.model_copy(update={"open_windows": checkpoint.open_windows | {signature: later}})


def with_gap(checkpoint: Checkpoint, until_offset: int) -> Checkpoint:
    """Notes that records before this offset will never be read."""
    start = checkpoint.open_gap[0] if checkpoint.open_gap else checkpoint.stream_time_ms
    return checkpoint.model_copy(update={"open_gap": (start, until_offset)})


def with_gap_closed(checkpoint: Checkpoint, offsets: list[int], timeline: Timeline, quiet_ms: int) -> Checkpoint:
    """A gap ends at the first record after it, or when the partition is found quiet beyond it."""
    if not checkpoint.open_gap:
        return checkpoint
    start, until_offset = checkpoint.open_gap
    after = [time for time in timeline.times[bisect_left(offsets, until_offset) :] if time > start][:1]
    if quiet_ms > start and checkpoint.next_offset >= until_offset:
        after = [quiet_ms]
    if not after:
        return checkpoint
    gaps = [*checkpoint.gaps, (start, after[0])]
    if len(gaps) > _MAX_GAPS:
        gaps[:2] = [(gaps[0][0], gaps[1][1])]
    return checkpoint.model_copy(update={"open_gap": None, "gaps": gaps})

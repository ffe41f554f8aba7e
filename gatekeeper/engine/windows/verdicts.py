"""Every partition's partial aggregate of a window, merged into one verdict."""

import math
import sys
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gatekeeper.contract.model.calendars import ALWAYS, DAY_MS, Deadline
from gatekeeper.contract.model.rules import (
    Age,
    Aggregate,
    ErrorRate,
    Offenders,
    RowCount,
    Threshold,
    Throughput,
    Window,
)
from gatekeeper.engine.windows.calendars import active_days_ms, active_ms, bounds, is_judged
from gatekeeper.engine.windows.stored import Checkpoint, EmitPosition, PartialAggregate
from gatekeeper.engine.windows.timeline import UNKNOWN

# A longer silence before the group started is taken for a wrong timestamp, and gets no verdicts.
MAX_EMPTY_WINDOWS = 50_000
MAX_EMPTY_MS = 366 * 86_400_000

_NEVER = 2**62


@dataclass(frozen=True)
class Measurement:
    start_ms: int
    end_ms: int
    value: Fraction | None
    """None for a number that is not finite."""
    passed: bool
    is_one_records: bool = False
    """Whether the value is a single record's own."""


def closable_until(window: Window, signature: str, checkpoints: Collection[Checkpoint]) -> int | None:
    """The end of the last window that every partition has passed, with its grace."""
    if any(
        checkpoint.stream_time_ms == UNKNOWN or signature not in checkpoint.open_windows for checkpoint in checkpoints
    ):
        return None
    return _floor(min(checkpoint.stream_time_ms for checkpoint in checkpoints) - window.grace_ms, window)


def resume(
    window: Window, signature: str, checkpoints: Collection[Checkpoint], position: EmitPosition | None
) -> EmitPosition:
    """Where judging goes on from: the position, unless the rule has not been wholly seen since."""
    since = max(checkpoint.open_windows[signature].since_ms for checkpoint in checkpoints)
    if position and position.seen_from_ms >= since:
        return position
    earliest = min(checkpoint.first_ms for checkpoint in checkpoints)
    seen_from = max(since, earliest, *(checkpoint.first_ms for checkpoint in checkpoints if checkpoint.trimmed))
    judged_until = max(_floor(seen_from, window), position.judged_until_ms if position else 0)
    return EmitPosition(judged_until_ms=judged_until, seen_from_ms=seen_from)


def measure_windows(
    window: Window,
    position: EmitPosition,
    until_ms: int,
    checkpoints: Collection[Checkpoint],
    partials: Mapping[int, Sequence[PartialAggregate]],
    limit: int,
) -> tuple[list[Measurement], EmitPosition]:
    """Judges at most `limit` windows from the position on. `partials` is by window start, in partition order."""
    start, seen_from, newest = position.judged_until_ms, position.seen_from_ms, position.newest_ms
    gaps = [gap for checkpoint in checkpoints for gap in checkpoint.gaps]
    gaps += [(checkpoint.open_gap[0], _NEVER) for checkpoint in checkpoints if checkpoint.open_gap]
    busy = [*sorted(partials), _NEVER]
    group_started = _floor(min(checkpoint.started_ms for checkpoint in checkpoints), window)
    results: list[Measurement] = []
    for _ in range(limit):
        _, end = bounds(window, start)
        if start < until_ms and start not in partials:
            silent_until = min(busy[bisect_right(busy, start)], group_started)
            if silent_until - start > min(MAX_EMPTY_WINDOWS * (end - start), MAX_EMPTY_MS):
                start, seen_from, newest = silent_until, silent_until + 1, None
                _, end = bounds(window, start)
        if end > until_ms:
            break
        parts = partials.get(start, ())
        if isinstance(window.measure, Age):
            seen = [int(value) for _, value in parts if value is not None]
            newest = max(seen if newest is None else [*seen, newest], default=None)
        if any(low < end + window.grace_ms and start <= high for low, high in gaps):
            seen_from, newest = max(seen_from, end), None  # What was lost may have been the newest.
        elif is_judged(window.calendar, start, end):
            results += filter(None, [_verdict(window, range(start, end), parts, seen_from, newest)])
        start = end
    return results, EmitPosition(judged_until_ms=start, seen_from_ms=seen_from, newest_ms=newest)


def _verdict(
    window: Window, span: range, partials: Sequence[PartialAggregate], seen_from: int, newest: int | None
) -> Measurement | None:
    if isinstance(window.measure, Age):
        age = active_ms(window.calendar, seen_from if newest is None else newest, span.stop)
        return _result(window, span, Fraction(age, 1000))
    if span.start >= seen_from:
        return counted_verdict(window, span, partials)
    # One record shows that a deadline was met, however little of its window was seen.
    is_met = isinstance(window.calendar.edges, Deadline) and any(rows for rows, _ in partials)
    return counted_verdict(window, span, partials) if is_met else None


def _floor(time_ms: int, window: Window) -> int:
    return bounds(window, time_ms)[0]


def meets(value: Fraction | None, thresholds: tuple[Threshold, ...]) -> bool:
    return value is not None and all(threshold.holds(value) for threshold in thresholds)


def _result(window: Window, span: range, value: Fraction | None) -> Measurement:
    if value is not None and abs(value) > sys.float_info.max:
        value = None  # Finite partial sums can overflow together, as they would have in one partition.
    return Measurement(span.start, span.stop, value, meets(value, window.thresholds))


def counted_verdict(window: Window, span: range, partials: Sequence[PartialAggregate]) -> Measurement | None:
    measure = window.measure
    rows = sum(count for count, _ in partials)
    if isinstance(measure, RowCount):
        return _result(window, span, Fraction(rows))
    if isinstance(measure, Throughput):
        return _result(window, span, Fraction(rows * measure.per_ms, _duration_ms(window, measure, span)))
    if not all(math.isfinite(value) for _, value in partials if isinstance(value, float)):
        return None if isinstance(measure, Offenders) else _result(window, span, None)  # Some were unverified.
    # By way of its shortest text, so that a maximum of 0.1 is not above 0.1.
    values = [Fraction(str(value)) for _, value in partials if value is not None]
    total = sum(values, Fraction(0))
    if isinstance(measure, Offenders | ErrorRate):
        percent = isinstance(measure, ErrorRate) or measure.percent
        if percent and not rows:
            return Measurement(span.start, span.stop, Fraction(0), passed=True)
        return _result(window, span, 100 * total / rows if percent else total)
    assert isinstance(measure, Aggregate)
    if not rows and measure.function != "sum":
        return None
    value = {
        "sum": total,
        "avg": total / (rows or 1),
        "min": min(values, default=total),
        "max": max(values, default=total),
    }
    result = _result(window, span, value[measure.function] / 10**measure.argument.scale)
    return replace(result, is_one_records=rows == 1 or measure.function in ("min", "max"))


def _duration_ms(window: Window, measure: Throughput, span: range) -> int:
    """A day's records are those of that day, however many of its hours there are or count."""
    if measure.per_ms < DAY_MS:
        return active_ms(window.calendar, span.start, span.stop)
    if measure.per_ms == window.length_ms:
        return window.length_ms
    calendar = window.calendar if measure.per_ms == DAY_MS else replace(window.calendar, hours=ALWAYS)
    return max(0, active_days_ms(calendar, span.start, span.stop)) or len(span)

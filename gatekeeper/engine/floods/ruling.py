"""Whether a stretch of the whole topic holds a flood, and if not, which of the records in doubt may be committed."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from statistics import fmean
from typing import NamedTuple

from gatekeeper.engine.duplicates.in_step import written_times
from gatekeeper.engine.floods.criteria import Blame, Criterion
from gatekeeper.engine.floods.stretch import Doubt, Stretch
from gatekeeper.engine.floods.trend import Trend, read_trend

FEW = 5
"""So many rejections pass without waiting for more records. The workers' own bursts may add as many again."""

_LATEST = 200
_SURPRISE = 28.0
"""A steady share shows a surplus of this size about once in 10^13 records."""
_OVERDUE_SURPRISE = 18.0
"""Once in 10^9. Only on a slow topic do records become overdue, and there that is as seldom."""


class Flood(NamedTuple):
    rule: str
    """The one that is broken most."""
    major: str
    rejected: int
    records: int
    offsets: dict[int, int]
    """By partition, the last of those records."""
    start_ms: int
    """The timestamp of the first that waits."""
    example: tuple[int, int]
    """Its partition and offset."""


class Clearance(NamedTuple):
    until: dict[int, int]
    """By partition, the offset before which its records may be committed."""
    excused: dict[int, float]
    """Each partition's own share, if the topic is under its limit or its flood was accepted."""


class _Row(NamedTuple):
    time_ms: int
    rank: float
    """Spreads a partition's records of one millisecond among those of the others."""
    partition: int
    offset: int
    blame: Blame | None


def rule_on(
    criterion: Criterion,
    stretches: Mapping[int, Stretch],
    doubts: Mapping[int, Doubt],
    accepted: Mapping[int, int] | None = None,
) -> Flood | Clearance:
    """`accepted` holds the offsets of a flood that was accepted. No other counts until the share has fallen."""
    doubts = {number: each for number, each in doubts.items() if _reaches_back(stretches.get(number), each)}
    rows, span = _merged(stretches, doubts), criterion.span
    before = [0, *accumulate(row.blame is not None for row in rows)]
    waiting = [
        index
        for index, row in enumerate(rows)
        if row.blame and row.partition in doubts and row.offset >= doubts[row.partition].offset
    ]
    if not waiting:
        return _cleared(rows, doubts, is_excused=False)
    since = max(
        (i + 1 for i, row in enumerate(rows) if row.offset <= (accepted or {}).get(row.partition, -1)), default=0
    )
    calm = _last_calm(before, criterion, range(since, waiting[0]))
    is_accepted = accepted or (accepted is not None and waiting[0] >= span)  # Unless retention has left no trace.
    if is_accepted and calm is None:
        fallen = _first_calm(before, criterion, range(max(since, waiting[0]), len(rows)))
        return _cleared(rows[: None if fallen is None else fallen + span], doubts, is_excused=fallen is None)
    in_time = [index for index in waiting if rows[index].offset >= doubts[rows[index].partition].overdue_until]
    surprise = _SURPRISE if in_time == waiting else _OVERDUE_SURPRISE
    if flood := _first_flood(before, criterion, calm or 0, waiting, surprise):
        first = waiting[bisect_left(waiting, flood.start)]
        if first == waiting[0]:
            start = next(index for index in flood if rows[index].blame)
            start = min(start, len(rows) - span)
            return _described(rows[start : max(flood.stop, start + span)], rows[first], doubts)
        return _cleared(rows[:first], doubts, is_excused=False)
    end = _first_undecided(before, criterion, calm or 0, in_time)
    if end == waiting[0] and any(each.has_later for each in stretches.values()):
        end += max(1, (len(rows) - end) // 2)  # To wait would show no more than this.
    is_under = len(rows) >= span and before[-1] <= criterion.share * len(rows) and end > waiting[0]
    return _cleared(rows[:end], doubts, is_excused=is_under)


def _reaches_back(stretch: Stretch | None, doubt: Doubt) -> bool:
    return stretch is not None and not (stretch.has_earlier and doubt.offset < min(stretch.offsets, default=math.inf))


def _merged(stretches: Mapping[int, Stretch], doubts: Mapping[int, Doubt]) -> list[_Row]:
    """In order of time, and only for as long as no partition's records are missing, or a doubt would be."""
    parts = {number: list(_rows(number, each)) for number, each in stretches.items() if each.offsets}
    start = max((rows[0].time_ms for number, rows in parts.items() if stretches[number].has_earlier), default=-math.inf)
    end = min((stretches[number].end_ms for number in parts), default=math.inf)
    doubted = (
        row.time_ms
        for number in doubts.keys() & parts.keys()
        for row in parts[number][bisect_left(stretches[number].offsets, doubts[number].offset) :][:1]
    )
    if (first := min(doubted, default=None)) is not None:
        start, end = min(start, first), max(end, first)
    return sorted(row for rows in parts.values() for row in rows if start <= row.time_ms <= end)


def _rows(partition: int, stretch: Stretch) -> Iterator[_Row]:
    timed = zip(written_times(stretch.timestamps), stretch.offsets, strict=True)
    for time_ms, group in groupby(timed, key=lambda pair: pair[0]):
        offsets = [offset for _, offset in group]
        for rank, offset in enumerate(offsets):
            yield _Row(time_ms, (rank + 0.5) / len(offsets), partition, offset, stretch.blames.get(offset))


def _calms(before: Sequence[int], criterion: Criterion, starts: range) -> Iterator[int]:
    span = criterion.span
    return (start for start in starts if before[start + span] - before[start] <= criterion.share * span / 2)


def _first_calm(before: Sequence[int], criterion: Criterion, within: range) -> int | None:
    return next(_calms(before, criterion, range(within.start, within.stop - criterion.span + 1)), None)


def _last_calm(before: Sequence[int], criterion: Criterion, within: range) -> int | None:
    return next(_calms(before, criterion, range(within.stop - criterion.span, within.start - 1, -1)), None)


def _first_flood(
    before: Sequence[int], criterion: Criterion, since: int, waiting: Sequence[int], surprise: float
) -> range | None:
    """The rows of the one that is complete first, among those that have a waiting record."""
    for stop in range(waiting[0] + 1, len(before)):
        length = criterion.span
        while (start := stop - length) >= since:
            rejected = before[stop] - before[start]
            if (
                rejected > criterion.share * length
                and waiting[bisect_left(waiting, stop) - 1] >= start
                and _surprise(rejected / length, _usual_share(before, criterion, start), length) > surprise
            ):
                return range(start, stop)
            length *= 2
    return None


def _first_undecided(before: Sequence[int], criterion: Criterion, since: int, waiting: Sequence[int]) -> int:
    """The first of these rows that more records could make part of a flood. With none, the number of rows."""
    rows = len(before) - 1
    rejected = [row for row in range(rows) if before[row + 1] > before[row]]
    usual = Trend(usual_share=_usual_share(before, criterion, max(0, rows - 2 * criterion.span)))
    trend, burst_row, _ = read_trend(usual, rejected, rows, since, criterion.share, is_excused=False)
    in_burst = waiting[bisect_left(waiting, burst_row) :] if burst_row is not None and trend.burst > FEW else []
    undecided = (
        row
        for row in in_burst
        if rows - row < criterion.span or before[-1] - before[row] > criterion.share * (rows - row)
    )
    return next(undecided, rows)


def _usual_share(before: Sequence[int], criterion: Criterion, until: int) -> float:
    """Bounded, or a flood that creeps in would become the usual."""
    return min(before[until] / max(until, 1), 0.75 * criterion.share)


def _surprise(share: float, usual: float, records: int) -> float:
    """By the Chernoff bound. At 10% on average, one in a thousand runs of 100 records has over 20% by chance."""
    if not usual:
        return math.inf
    pairs = (share, usual), (1 - share, 1 - usual)
    return records * sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)


def _described(rows: Sequence[_Row], first: _Row, doubts: Mapping[int, Doubt]) -> Flood:
    blames = [row.blame for row in rows if row.blame]
    rules = Counter(rule for each in blames for rule in sorted(each.rules))
    ((rule, _),), ((major, _),) = rules.most_common(1), Counter(each.major for each in blames).most_common(1)
    offsets, start_ms = {row.partition: row.offset for row in rows}, doubts[first.partition].timestamp_ms
    return Flood(rule, major, len(blames), len(rows), offsets, start_ms, (first.partition, first.offset))


def _cleared(rows: Sequence[_Row], doubts: Mapping[int, Doubt], *, is_excused: bool) -> Clearance:
    own: dict[int, list[_Row]] = defaultdict(list)
    for row in (row for row in rows if row.partition in doubts):
        own[row.partition].append(row)
    shares = {number: fmean(row.blame is not None for row in each[-_LATEST:]) for number, each in own.items()}
    return Clearance({number: each[-1].offset + 1 for number, each in own.items()}, shares if is_excused else {})

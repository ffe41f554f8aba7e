"""Where each partition's share of a topic's newest records starts.

Offsets can't tell: markers, aborted records and compaction leave holes, and partitions fill at their own pace.
So timestamps are read backwards from the ends, a stretch at a time, and merged.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from gatekeeper.engine.duplicates.in_step import written_times
from gatekeeper.engine.windows.timeline import UNKNOWN

_MAX_HELD = 500_000
_OVERLAP = 100
"""Records kept before the next one to be taken, so that a stray date among them can be told."""

Stamps = Callable[[Mapping[int, range]], Iterable[tuple[int, list[int], list[int]]]]
"""Reads spans, and gives a partition with some offsets and timestamps at a time."""


class Cut(NamedTuple):
    spans: dict[int, range]
    whole_from_ms: int
    """No record that was left out is known to be this new."""


class _Tail:
    """The last records of one partition that are not yet taken."""

    def __init__(self, span: range, stride: int, room: int) -> None:
        self.span = span
        self.taken_from = span.stop
        self.held: list[tuple[int, int]] = []
        """Offsets and timestamps."""
        self.times: list[int] = []
        self.room = room
        self._read_from = span.stop
        self._stride = stride

    @property
    def runs_short(self) -> bool:
        return len(self.held) < _OVERLAP and self._read_from > self.span.start

    @property
    def stretch(self) -> range:
        return range(max(self.span.start, self._read_from - self._stride), self._read_from)

    def extend(self, earlier: deque[tuple[int, int]], ceiling_ms: int) -> None:
        is_full = len(earlier) == self.room
        self._read_from = earlier[0][0] if is_full else self.stretch.start
        self._stride = self.room if is_full else 2 * self._stride
        self.held[:0] = earlier
        # By its own timestamp, a record with an old date would hold back all before it.
        self.times = written_times([timestamp if timestamp <= ceiling_ms else UNKNOWN for _, timestamp in self.held])

    def take(self) -> None:
        self.taken_from, _ = self.held.pop()
        self.times.pop()


def newest(spans: Mapping[int, range], limit: int, read: Stamps, ceiling_ms: int) -> Cut:
    """Timestamps beyond `ceiling_ms` are mistakes. Each partition's share runs unbroken to its end."""
    room = max(10 * _OVERLAP, _MAX_HELD // len(spans))
    stride = min(room, limit // len(spans) * 5 // 4 + 2 * _OVERLAP)
    tails = {number: _Tail(span, stride, room) for number, span in spans.items()}
    _refill(tails, read, ceiling_ms)
    heap = [(-tail.times[-1], 0, number) for number, tail in tails.items() if tail.held]
    heapq.heapify(heap)
    for turn in range(1, limit + 1):
        if not heap:
            break
        tail = tails[number := heapq.heappop(heap)[-1]]
        tail.take()
        if tail.runs_short:
            _refill({number: tail}, read, ceiling_ms)
        if tail.held:
            heapq.heappush(heap, (-tail.times[-1], turn, number))  # Equals take turns.
    left_out = (timestamp for tail in tails.values() for _, timestamp in tail.held if timestamp <= ceiling_ms)
    shares = {
        number: range(tail.taken_from, tail.span.stop) if tail.held else tail.span for number, tail in tails.items()
    }
    return Cut(shares, max(left_out, default=UNKNOWN) + 1)


def _refill(tails: Mapping[int, _Tail], read: Stamps, ceiling_ms: int) -> None:
    while stretches := {number: tail.stretch for number, tail in tails.items() if tail.runs_short}:
        found: dict[int, deque[tuple[int, int]]] = {number: deque(maxlen=tails[number].room) for number in stretches}
        for number, offsets, timestamps in read(stretches):
            found[number].extend(zip(offsets, timestamps, strict=True))
        for number, earlier in found.items():
            tails[number].extend(earlier, ceiling_ms)

"""What a survey reads of one partition, and where that lies in time."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from gatekeeper.engine.duplicates.in_step import written_times
from gatekeeper.engine.floods.criteria import Blame


class Doubt(NamedTuple):
    offset: int
    """A partition's first record that waits for a ruling."""
    timestamp_ms: int
    overdue_until: int = 0
    """Those before this offset have waited as long as they may."""
    delay_ms: int = 0
    """By how much the partition's records are dated before their arrival, if that is known and is seconds."""


@dataclass
class Stretch:
    """Records in a row of one partition."""

    offsets: list[int]
    timestamps: list[int]
    blames: dict[int, Blame]
    """By offset."""
    has_earlier: bool = False
    has_later: bool = False

    @property
    def end_ms(self) -> float:
        """How far in time it tells of its partition."""
        return written_times(self.timestamps)[-1] if self.has_later else math.inf

    def written_ms(self, offset: int, default: int) -> int:
        row = bisect_left(self.offsets, offset)
        return written_times(self.timestamps)[row] if row < len(self.offsets) else default

    def offset_at(self, time_ms: int, default: int) -> int:
        row = bisect_left(written_times(self.timestamps), time_ms)
        return self.offsets[row] if row < len(self.offsets) else default

    def set_clock(self, doubt: Doubt) -> None:
        """Takes its delay out of the timestamps, but for those from before the clock went back."""
        earlier = self.timestamps[: bisect_left(self.offsets, doubt.offset)] if doubt.delay_ms > 0 else []
        on_time = (row for row, each in enumerate(earlier) if each > doubt.timestamp_ms + doubt.delay_ms // 2)
        start = max(on_time, default=-1) + 1
        self.timestamps[start:] = [each + doubt.delay_ms for each in self.timestamps[start:]]

    def narrow(self, span: range, anchor: int, time_ms: int) -> range:
        """The part of `span` in which to look next for that time. Empty if it is here, around `anchor`."""
        if self.end_ms < time_ms:
            return range(max(span.start, self.offsets[-1] + 1), span.stop)
        # It is empty where a log ends in aborted records.
        if self.has_earlier and (not self.offsets or written_times(self.timestamps)[0] > time_ms):
            return range(span.start, min(span.stop, anchor, *self.offsets[:1]))
        return range(0)

"""Whether one partition's rejections could be part of a flood. It is cheap, and spares most batches a survey.

It is a leaky bucket. Each rejection adds one, and each record drains a little less than a flood would bring.
The rejections since the bucket was last empty are a burst.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

_MEMORY_RECORDS = 1_000
_TOO_RARE = 1e-7


class Trend(NamedTuple):
    level: float = 0.0
    burst: int = 0
    """Its rejections so far."""
    usual_share: float = 0.0
    """Of the records that were committed, with the latest counting most."""


class Reading(NamedTuple):
    trend: Trend
    """Once the batch is committed."""
    burst_row: int | None
    """The batch's first rejection in a burst that has not ended."""
    alarm_row: int | None
    """Its first in a burst that is more than the usual share explains, even if that has ended."""


def read_trend(
    trend: Trend, rejected: Sequence[int], records: int, cleared: int, share: float, *, is_excused: bool
) -> Reading:
    """Of a batch with so many `records`, whose first `cleared` are known to be no flood.

    It is excused while the whole topic is known to be under its share, so that this partition may be over.
    """
    level, burst, usual = trend._replace(level=0.0, burst=0) if cleared else trend
    next_row, burst_row, alarm_row = cleared, None, None
    for row in (*rejected[bisect_left(rejected, cleared) :], records):
        if max(1 - usual, 0.01) ** (passed := row - next_row) < _TOO_RARE:
            usual = 0.0  # Or a flood that has ended would hide the next.
        drain = min(usual + (1 - usual) * share / 2, 1 if is_excused else share)
        if (level := level - drain * passed) <= 0:
            level, burst, burst_row = 0.0, 0, None
        if row < records:
            level, burst, next_row = level + 1 - drain, burst + 1, row + 1
            burst_row = row if burst_row is None else burst_row
            if alarm_row is None and level > 3 + 20 * min(usual / share, 1):
                alarm_row = burst_row
    usual += (1 - (1 - 1 / _MEMORY_RECORDS) ** records) * (len(rejected) / records - usual)
    return Reading(Trend(level, burst, usual), burst_row, alarm_row)

"""A partition's stream time, and what its records add to each window.

Stream time is how far a partition has certainly got. A record's timestamp is only a candidate for it, on which the
records that follow vote, so that a few wrong clocks move nothing. It never goes back.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from collections.abc import Callable
from typing import Any, Final, cast

UNKNOWN: Final = -1
ANCIENT_MS: Final = 946_684_800_000
"""The year 2000. Anything older is a mistake, such as seconds taken for milliseconds."""

QUORUM: Final = 1_000
"""By how many the records at or after a candidate must outnumber those before it."""
_OUTVOTED: Final = -2

VALID: Final = 0
REJECTED: Final = 1
TOMBSTONE: Final = 2

COUNT: Final = 0
SUM: Final = 1
MINIMUM: Final = 2
MAXIMUM: Final = 3
NEWEST: Final = 4


class Tiling:
    """Finds a time's window. It keeps the last, as a calendar is slow to ask."""

    def __init__(self, length: int, grace: int, calendar: Callable[[int], tuple[int, int]] | None = None) -> None:
        self.length = length
        self.grace = grace
        self.calendar = calendar
        self.start = 0
        self.end = 0

    def move_to(self, time: int) -> None:
        if self.calendar is None:
            self.start = time - time % self.length
            self.end = self.start + self.length
        elif time < self.start or time >= self.end:
            self.start, self.end = self.calendar(time)

    def due(self, time: int) -> int:
        """The stream time at which its window closes."""
        self.move_to(time)
        return self.end + self.grace


class Timeline:
    """Follows one partition's records, and notes for each the time at which it counts."""

    def __init__(self, stream_time: int, previous: int, newest: int, first: int, candidate: int, votes: int) -> None:
        self.stream_time = stream_time
        self.previous = previous
        self.newest = newest
        self.first = first
        self.candidate = candidate
        self.votes = votes
        # By row: UNKNOWN for a record that counts in no window.
        self.times: list[int] = []
        # By row: the stream time that the record met.
        self.stream_times: list[int] = []
        self.late = 0
        self.ahead = 0

    @staticmethod
    def at_once(rows: int, time: int) -> "Timeline":
        """All rows at one moment, so that none is late."""
        timeline = Timeline(0, 0, 0, 0, 0, 0)
        timeline.times = timeline.stream_times = [time] * rows
        return timeline

    def reach(self, time: int) -> None:
        if time > self.stream_time:
            if self.stream_time == UNKNOWN and (self.first == UNKNOWN or time < self.first):
                self.first = time
            self.stream_time = time

    def follow(self, timestamps: list[int], reread: int, ceiling: int, windows: list[Tiling]) -> None:
        """The first `reread` records were followed before."""
        # Copied and then corrected, as appending would make a new object of each number.
        self.times = timestamps.copy()
        for row, timestamp in enumerate(timestamps):
            stream_time = self.stream_time
            if row < reread:
                self.times[row] = UNKNOWN
            elif timestamp < 0 or timestamp > ceiling:
                self.times[row] = max(stream_time, self.previous)
                self.ahead += timestamp > ceiling
            elif timestamp < ANCIENT_MS:
                self.times[row] = timestamp if stream_time != UNKNOWN else UNKNOWN
                self.late += 1
            else:
                if timestamp < stream_time:
                    self.late += _is_late(timestamp, stream_time, windows)
                elif timestamp > self.newest:
                    self.newest = timestamp
                self._vote(timestamp)
                self.previous = timestamp
                if self.stream_time != stream_time:
                    self._note_met(stream_time, row + 1)
        self._note_met(self.stream_time, len(timestamps))

    def _note_met(self, stream_time: int, until_row: int) -> None:
        self.stream_times.extend([stream_time] * (until_row - len(self.stream_times)))

    def _vote(self, timestamp: int) -> None:
        self.votes += 1 if timestamp >= self.candidate else -1
        if self.candidate <= self.stream_time or self.votes < _OUTVOTED:
            self.candidate, self.votes = timestamp, 0
            if self.stream_time == UNKNOWN and (self.first == UNKNOWN or timestamp < self.first):
                self.first = timestamp
        elif self.votes >= QUORUM:
            self.reach(self.candidate)


def _is_late(timestamp: int, stream_time: int, windows: list[Tiling]) -> bool:
    for window in windows:  # noqa: SIM110 - any() would make a generator for each record.
        if window.due(timestamp) <= stream_time:
            return True
    return False


class Fold:
    """How one rule combines its records."""

    def __init__(self, operation: int, windows: Tiling, valid_only: bool, now: int, slack: int) -> None:
        """`slack` is how far a value of freshness may be ahead of the clock, and of its own record."""
        self.operation = operation
        self.windows = windows
        self.valid_only = valid_only
        self.now = now
        self.slack = slack
        self.future_values = 0

    def add(
        self, partials: dict[int, tuple[int, Any]], timeline: Timeline, outcomes: list[int], values: list[Any]
    ) -> None:
        """Adds to each window's number of rows and combined value. A value of None is not counted."""
        operation = self.operation
        start = UNKNOWN
        end = UNKNOWN
        rows = 0
        combined: Any = None
        for row, recorded in enumerate(timeline.times):
            if recorded == UNKNOWN:
                continue
            time = recorded
            stream_time = timeline.stream_times[row] if timeline.late else UNKNOWN
            if time < stream_time and self.windows.due(time) <= stream_time:
                if operation != NEWEST:
                    continue
                time = stream_time  # Its own window is closed, but it still advances freshness.
            if time < start or time >= end:
                if start != UNKNOWN:
                    partials[start] = (rows, combined)
                self.windows.move_to(time)
                start, end = self.windows.start, self.windows.end
                rows, combined = partials.get(start, (0, None))
            if self.valid_only and outcomes[row] != VALID:
                continue
            if operation == COUNT:
                rows += 1
                continue
            value = values[row]
            if value is None:
                continue
            if operation == NEWEST:
                moment: int = value
                if moment > self.now + self.slack:
                    self.future_values += 1
                    continue
                # In a backlog, a wrong date that has come to pass would hide all the staleness before it.
                if moment > time + self.slack:
                    value = moment = min(moment, max(time, timeline.stream_times[row]) + self.slack)
                if combined is None or moment > cast(int, combined):
                    combined = value
            elif combined is None:
                combined = value
            elif operation == SUM:
                combined += value
            elif value != value or (value < combined if operation == MINIMUM else value > combined):
                combined = value  # NaN sticks, and so fails the window.
            rows += 1
        if start != UNKNOWN:
            partials[start] = (rows, combined)

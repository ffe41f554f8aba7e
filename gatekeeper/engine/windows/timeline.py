"""A partition's stream time, and what its records add to each window.

Stream time is how far a partition has certainly got: the older of its last two timestamps, so that one stray
date moves nothing. It never goes back.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from typing import Any, Final

UNKNOWN: Final = -1
ANCIENT_MS: Final = 946_684_800_000
"""The year 2000. Anything older is a mistake, such as seconds taken for milliseconds."""

VALID: Final = 0
REJECTED: Final = 1
TOMBSTONE: Final = 2

COUNT: Final = 0
SUM: Final = 1
MINIMUM: Final = 2
MAXIMUM: Final = 3
NEWEST: Final = 4


class Timeline:
    """Follows one partition's records, and notes for each the time at which it counts."""

    def __init__(self, stream_time: int, previous: int, newest: int, first: int) -> None:
        self.stream_time = stream_time
        self.previous = previous
        self.newest = newest
        self.first = first
        # By row: UNKNOWN for a record that counts in no window.
        self.times: list[int] = []
        # By row: the stream time that the record met.
        self.stream_times: list[int] = []
        self.late = 0
        self.ahead = 0

    @staticmethod
    def at_once(rows: int) -> "Timeline":
        """All rows at one moment, so that none is late."""
        timeline = Timeline(0, 0, 0, 0)
        timeline.times = timeline.stream_times = [0] * rows
        return timeline

    def reach(self, time: int) -> None:
        if time > self.stream_time:
            if self.stream_time == UNKNOWN and (self.first == UNKNOWN or time < self.first):
                self.first = time
            self.stream_time = time

    def follow(self, timestamps: list[int], reread: int, ceiling: int, windows: list[tuple[int, int]]) -> None:
        """The first `reread` records were followed before. `windows` holds each rule's length and grace."""
        for row, timestamp in enumerate(timestamps):
            stream_time = self.stream_time
            self.stream_times.append(stream_time)
            if row < reread:
                self.times.append(UNKNOWN)
            elif timestamp < 0 or timestamp > ceiling:
                self.times.append(stream_time if stream_time != UNKNOWN else self.first)
                self.ahead += timestamp > ceiling
            elif timestamp < ANCIENT_MS:
                self.times.append(timestamp if stream_time != UNKNOWN else UNKNOWN)
                self.late += 1
            else:
                self.times.append(timestamp)
                if timestamp < stream_time:
                    self.late += _is_late(timestamp, stream_time, windows)
                elif timestamp > self.newest:
                    self.newest = timestamp
                if self.first == UNKNOWN:
                    self.first = timestamp
                self.reach(timestamp if timestamp < self.previous else self.previous)
                self.previous = timestamp


def _is_late(timestamp: int, stream_time: int, windows: list[tuple[int, int]]) -> bool:
    for length, grace in windows:  # noqa: SIM110 - any() would make a generator for each record.
        if timestamp - timestamp % length + length + grace <= stream_time:
            return True
    return False


class Fold:
    """How one rule combines its records."""

    def __init__(self, operation: int, length: int, grace: int, valid_only: bool, ceiling: int) -> None:
        self.operation = operation
        self.length = length
        self.grace = grace
        self.valid_only = valid_only
        self.ceiling = ceiling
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
            if time < stream_time and time - time % self.length + self.length + self.grace <= stream_time:
                if operation != NEWEST:
                    continue
                time = stream_time  # Its own window is closed, but it still advances freshness.
            if time < start or time >= end:
                if start != UNKNOWN:
                    partials[start] = (rows, combined)
                start = time - time % self.length
                end = start + self.length
                rows, combined = partials.get(start, (0, None))
            if self.valid_only and outcomes[row] != VALID:
                continue
            if operation == COUNT:
                rows += 1
                continue
            value = values[row]
            if value is None:
                continue
            if operation == NEWEST and value > self.ceiling:
                self.future_values += 1
                continue
            rows += 1
            if combined is None:
                combined = value
            elif operation == SUM:
                combined += value
            elif value != value or (value < combined if operation == MINIMUM else value > combined):
                combined = value  # NaN sticks, and so fails the window.
        if start != UNKNOWN:
            partials[start] = (rows, combined)

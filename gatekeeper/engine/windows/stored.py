"""What windows keep between commits. Read docs/reference/stored-formats.md before changing any of it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from gatekeeper.engine.totals import Totals
from gatekeeper.engine.windows.timeline import UNKNOWN

PartialAggregate = tuple[int, int | float | None]
"""One partition's rows in a window, and their sum, minimum or maximum where the rule has one."""

_STORED_NAMES = {
    "stream_time_ms": "progress_ms",
    "open_windows": "tracks",
    "partials": "open",
    "partial": "tally",
    "positions": "marks",
}


class _Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        ser_json_inf_nan="constants",
        alias_generator=lambda name: _STORED_NAMES.get(name, name),
        populate_by_name=True,
    )


class StoredValue(_Frozen):
    format: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True).encode()


class OpenWindows(_Frozen):
    """One window rule on one partition."""

    since_ms: int = 0
    """Earlier records were read before the rule existed."""
    partials: dict[int, PartialAggregate] = {}
    """By window start."""


class Checkpoint(StoredValue):
    """How far one partition has been judged."""

    next_offset: int
    started_ms: int
    partitions: int
    """How many the topic had when the group first read this one."""
    topic_id: str = ""
    """Tells a topic from a later one of the same name. Empty where the broker gives none."""
    trimmed: bool = False
    """Whether records before the first one read had been deleted or skipped."""
    stream_time_ms: int = UNKNOWN
    previous_ms: int = UNKNOWN
    newest_ms: int = UNKNOWN
    first_ms: int = UNKNOWN
    gaps: list[tuple[int, int]] = []
    """Spans of time in which records were deleted or skipped unread."""
    open_gap: tuple[int, int] | None = None
    """The start of a gap whose end is not yet known, and the offset at which it ends."""
    open_windows: dict[str, OpenWindows] = {}
    """By rule signature."""
    candidate_ms: int = UNKNOWN
    votes: int = 0
    key_secret: str = Field(default="", repr=False)
    """Keys the hashes in the keys topic. Empty if there are none, or a worker of 0.1.0 may need to read them."""
    key_epoch: int = 0
    """Goes up when the log is replaced, which makes the keys of the earlier one void."""
    overrides_offsets: bool = False
    """Set by a takeover, which can't move the offsets of a group that is running."""
    totals: Totals | None = None
    """Only the service keeps them."""

    def is_of_another_topic(self, topic_id: str) -> bool:
        """Offsets alone can't show a recreated topic: its new log may be longer than the old."""
        return bool(self.topic_id and topic_id) and self.topic_id != topic_id


class ClosedWindow(StoredValue):
    """One partition's final part of one window, kept until the window's verdict is committed."""

    due_ms: int
    partial: PartialAggregate


class EmitPosition(_Frozen):
    """How far one window rule's verdicts have been emitted, for the whole topic."""

    judged_until_ms: int
    seen_from_ms: int
    newest_ms: int | None = None


class EmittedWindows(StoredValue):
    positions: dict[str, EmitPosition] = {}
    """By rule signature."""

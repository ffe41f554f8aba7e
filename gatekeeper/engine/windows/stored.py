"""What windows keep between commits. Read docs/reference/stored-formats.md before changing one."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from gatekeeper.engine.windows.timeline import UNKNOWN

PartialAggregate = tuple[int, int | float | None]
"""The rows counted in a window, and their sum, minimum or maximum where the rule has one."""


class StoredValue(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    format: Literal[1] = 1


class OpenWindows(BaseModel):
    """One rule definition on one partition."""

    model_config = StoredValue.model_config

    since_ms: int = 0
    """Earlier records were read before the rule existed."""
    open: dict[int, PartialAggregate] = {}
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
    progress_ms: int = UNKNOWN
    previous_ms: int = UNKNOWN
    newest_ms: int = UNKNOWN
    first_ms: int = UNKNOWN
    gaps: list[tuple[int, int]] = []
    """Spans of time in which records were deleted or skipped unread."""
    open_gap: tuple[int, int] | None = None
    """The start of a gap whose end is not yet known, and the offset at which it ends."""
    tracks: dict[str, OpenWindows] = {}
    """By rule signature."""


class ClosedWindow(StoredValue):
    """One partition's final share of one window, kept until the window's verdict is committed."""

    due_ms: int
    tally: PartialAggregate


class EmitPosition(BaseModel):
    """How far one rule definition has been judged over the whole topic."""

    model_config = StoredValue.model_config

    judged_until_ms: int
    seen_from_ms: int
    newest_ms: int | None = None


class EmittedWindows(StoredValue):
    marks: dict[str, EmitPosition] = {}
    """By rule signature."""

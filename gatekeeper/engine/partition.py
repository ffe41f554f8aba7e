"""One partition's state, the records that it is given next, and what becomes of them.

result, = judge(rulebook, {0: state}, [batch], writers, now_ms).partitions   # Changes nothing.
commit(result)
state.advance(result)
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gatekeeper.engine.references.orphans import Orphan
from gatekeeper.engine.screening import RecordViolations
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.formats.records import Records


@dataclass(frozen=True)
class PartitionBatch:
    """One partition's next records."""

    partition: int
    records: Records
    next_offset: int
    """Where reading goes on. It may lie beyond the last record, as transaction markers take offsets too."""
    log_start: int = 0
    """Retention has deleted all before this offset."""
    quiet_ms: int = UNKNOWN
    """When the partition was last known to hold nothing before these records."""
    is_oversized: bool = False
    """Whether it is one record, which an output topic has refused for its size."""
    is_forwarded: bool = True
    """False where there is no valid topic, so that size alone rejects no record."""
    written_ms: Sequence[int] = ()
    """By row, going by the records around it. Partitions are merged by these times."""
    overtaken: Collection[int] = ()
    """The offsets of replays that would undo a changelog's newer record."""
    rejudged_until: int = 0
    """The records before this offset were held, and are judged by the versions in effect now."""


@dataclass(frozen=True)
class PartitionResult:
    batch: PartitionBatch
    outcomes: list[int]
    """By row: VALID, REJECTED or TOMBSTONE."""
    rejections: list[RecordViolations]
    warnings: list[RecordViolations]
    """Of records that pass, where the caller asked for them."""
    checkpoint: Checkpoint
    closed_windows: dict[tuple[str, int], ClosedWindow]
    """By rule signature and window start."""
    late: int
    future: int
    unread: int
    """Records that retention deleted before they were read."""
    contested: list[int]
    """The offsets of a changelog's duplicates whose value is held in another partition."""
    orphans: list[tuple[int, Orphan]]
    """With their offsets."""


class PartitionState:
    """A partition's checkpoint, with its open windows, and the offset to read next. Only `advance` changes it."""

    def __init__(self, checkpoint: Checkpoint, offset: int | None = None) -> None:
        self.checkpoint = checkpoint
        self.offset = checkpoint.next_offset if offset is None else offset
        """It is not the checkpoint's if an operator has moved the group's offsets."""

    def advance(self, result: PartitionResult) -> None:
        """Only after the result is committed: until then, a retry needs everything as it was."""
        self.checkpoint, self.offset = result.checkpoint, result.batch.next_offset

    def unread_before(self, batch: PartitionBatch) -> int:
        """How many offsets retention deleted before they could be read."""
        first_new, offsets = max(self.offset, self.checkpoint.next_offset), batch.records.offsets
        if (deleted_until := min(batch.log_start, batch.next_offset)) <= first_new:
            return 0
        return deleted_until - first_new - (bisect_left(offsets, deleted_until) - bisect_left(offsets, first_new))

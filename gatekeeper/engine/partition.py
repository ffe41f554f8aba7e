"""One partition's state, the records that it is given next, and what becomes of them.

result, = judge(rulebook, {0: state}, [batch], writers, now_ms).partitions   # Changes nothing.
commit(result)
state.advance(result)
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gatekeeper.engine.duplicates.store import DuplicateStore, StoreChange
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import RecordViolations
from gatekeeper.engine.windows.aggregation import closes_a_window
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
    key_changes: dict[str, StoreChange]
    """By key name."""
    late: int
    future: int
    unread: int
    """Records that retention deleted before they were read."""
    forgotten_keys: int
    """Keys dropped within their horizon, to stay under the cap."""


class PartitionState:
    """A partition's checkpoint, with its open windows, and the keys that it has seen. Only `advance` changes it."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        offset: int | None = None,
        stores: Mapping[str, DuplicateStore] | None = None,
        *,
        keys_are_stale: bool = False,
    ) -> None:
        self.checkpoint = checkpoint
        self.offset = checkpoint.next_offset if offset is None else offset
        """The next to read. It is not the checkpoint's if an operator has moved the group's offsets."""
        self.stores = dict(stores or {})
        """By key name."""
        self.keys_are_stale = keys_are_stale
        """Whether they were seen in a log that is gone. The next batch drops them, and must hold no record."""

    def advance(self, result: PartitionResult) -> None:
        """Only after the result is committed: until then, a retry needs everything as it was."""
        for name, change in result.key_changes.items():
            self.stores.setdefault(name, DuplicateStore()).apply(change)
        self.checkpoint, self.offset, self.keys_are_stale = result.checkpoint, result.batch.next_offset, False

    def changes_by(self, rulebook: Rulebook, time_ms: int) -> bool:
        """Whether silence until this time closes a window or lets keys expire."""
        return closes_a_window(rulebook, self.checkpoint, time_ms) or any(
            store.has_expired(rulebook.keys_expire_before(name, time_ms)) for name, store in self.stores.items()
        )

    def unread_before(self, batch: PartitionBatch) -> int:
        """How many offsets retention deleted before they could be read."""
        first_new, offsets = max(self.offset, self.checkpoint.next_offset), batch.records.offsets
        if (deleted_until := min(batch.log_start, batch.next_offset)) <= first_new:
            return 0
        return deleted_until - first_new - (bisect_left(offsets, deleted_until) - bisect_left(offsets, first_new))


class KeyBudget:
    """Shares `max_remembered_keys` among the duplicate stores of one process."""

    def __init__(self, cap: int, states: Iterable[PartitionState] = ()) -> None:
        self._cap = cap
        self._sizes = [len(store) for state in states for store in state.stores.values()]

    def room(self, state: PartitionState) -> int:
        """For each of the partition's stores: an equal share, or more while others leave theirs unused."""
        if not state.stores:
            return self._cap
        count, spare = len(self._sizes), self._cap - sum(self._sizes)
        return max(self._cap // count, max(map(len, state.stores.values())) + spare // count)

"""One partition that this worker owns: its waiting records, its state, and how far its log reaches."""

import time
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.references.waiting import ChildWait, Standings
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.aggregation import closes_a_window
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.kafka.admin import PartitionId
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.keystore.topic import TopicKeys
from gatekeeper.service.coordinator import WindowCoordinator
from gatekeeper.service.task import TopicTask

_FRESH_SECONDS = 2.0
_ENDS_AHEAD = 4_000


class Rewind(NamedTuple):
    """A log that was seen to go backwards."""

    offset: int
    """Where it went on from."""
    key_epoch: int
    """A checkpoint with a higher one has taken this into account."""


class OwnedPartition:
    """All that is known of single records lives here, so that it ends when the partition is restored or moves."""

    def __init__(self, topic: str, number: int, rewind: Rewind | None = None) -> None:
        self.topic = topic
        self.number = number
        self.rewind = rewind
        self.buffer = PartitionBuffer()
        self.state: PartitionState | None = None
        """None until it is restored."""
        self.keys: TopicKeys | None = None
        """The whole topic's, if it has any."""
        self.coordinator: WindowCoordinator | None = None
        """Only partition 0 has one."""
        self.needs_commit = False
        """Whether its checkpoint or offset has yet to be committed, even with no record."""
        self.is_stored = False
        """Whether Kafka has its checkpoint, and so its secret."""
        self.tries = 0
        """In how many batches its first record has been."""
        self.oversized: int | None = None
        """The offset of a record that an output topic has just refused for its size."""
        self.overtaken: set[int] = set()
        """The offsets of replays that must not pass, among those before `replays_checked_until`."""
        self.replays_checked_until = 0
        self.unreadable_at: int | None = None
        """Where the client has failed to read on."""
        self.judged_at = float("-inf")
        """The last time, by the monotonic clock, that it had records judged or was found to have none waiting."""
        self.children = ChildWait()
        self.child_seen_at: float | None = None
        """When the first record that waits for its parents was seen, by the monotonic clock."""
        self._children_judged_by: Rulebook | None = None
        self._ends_ahead = deque[tuple[int, int]](maxlen=_ENDS_AHEAD)
        """Where the log ended, and when, while records waited for their parents."""
        self._contested_at = -1
        self._settled_until = 0
        """The records before this offset were written at least one poll of the end offsets ago."""
        self._log = range(0)
        self._log_seen_ms = UNKNOWN
        self._log_asked_at = float("-inf")
        self._read_until_then = -1
        self._had_lag = False
        self._is_blocked = False
        """Whether reading has stood still before the end of the log, as it does at an open transaction."""
        self._quiet_ms = UNKNOWN
        """The last time at which nothing lay beyond what is committed."""

    @property
    def id(self) -> PartitionId:
        return self.topic, self.number

    @property
    def lag(self) -> int:
        return max(0, self._log.stop - self.state.offset) if self.state else 0

    @property
    def is_unreadable(self) -> bool:
        return self.buffer.read_until == self.unreadable_at and not self.buffer.met_end

    @property
    def is_handled(self) -> bool:
        """Whether all that the client has given is committed."""
        return self.state is not None and self.buffer.is_open and self.state.offset == self.buffer.read_until

    @property
    def is_silent(self) -> bool:
        """Whether a fresh end offset has shown no lag, and nothing has come since or waits to be committed."""
        if not self.is_handled or self.needs_commit or (self.coordinator and self.coordinator.is_behind):
            return False
        is_fresh = time.monotonic() < self._log_asked_at + _FRESH_SECONDS
        return is_fresh and not self._had_lag and self.buffer.met_end and self.buffer.read_until == self._log.stop

    @property
    def time_ms(self) -> int:
        """Its stream time, with the silence that was not worth a commit."""
        return max(self._quiet_ms, self.state.checkpoint.stream_time_ms if self.state else UNKNOWN)

    @property
    def uncontested(self) -> int:
        """How many of its records come before one that is deferred."""
        offsets = self.buffer.records.offsets
        return bisect_left(offsets, self._contested_at) if self._contested_at >= self._settled_until else len(offsets)

    def with_parents_known(self, standings: Standings, rulebook: Rulebook) -> int:
        """How many of its records need not wait for their parents."""
        if rulebook is not self._children_judged_by:
            self._children_judged_by = rulebook
            self.children.forget_orphans()
        offsets = self.buffer.records.offsets
        self.children.see(offsets[0], max(self._log.stop, self.buffer.read_until), time.monotonic())
        count = bisect_left(offsets, self.children.ready_until(standings))
        self.child_seen_at = self.children.seen_at(offsets[count]) if count < len(offsets) else None
        return count

    def defer(self, contested: list[int]) -> bool:
        """Whether one of these duplicates is so new that the record which frees its value may not have arrived."""
        if fresh := [offset for offset in contested if offset >= self._settled_until]:
            self._contested_at = min(fresh)
        return bool(fresh)

    def is_read_to_end(self, *, is_drained: bool) -> bool:
        """Or to an open transaction. The end that it met is old news while more waits in the client's queue."""
        buffer, is_fresh = self.buffer, time.monotonic() < self._log_asked_at + _FRESH_SECONDS
        if buffer.met_end and (is_drained or (is_fresh and self._is_blocked)):
            return buffer.is_open
        return buffer.is_open and is_fresh and buffer.read_until >= self._log.stop

    def start(
        self,
        state: PartitionState,
        keys: TopicKeys | None,
        log: range,
        coordinator: WindowCoordinator | None,
        *,
        is_stored: bool,
    ) -> None:
        self.state, self.keys, self._log, self.coordinator = state, keys, log, coordinator
        self.is_stored, self.needs_commit = is_stored, not is_stored
        self.buffer.open(state.offset)

    def note_end(self, end_offset: int, seen_ms: int, asked_at: float, topic_id: str, rulebook: Rulebook) -> None:
        """Silence is only worth a commit when it closes a window or passes transaction markers."""
        assert self.state
        if self.state.checkpoint.is_of_another_topic(topic_id):
            self.buffer.rewind(0)
        self._is_blocked = self._read_until_then == self.buffer.read_until < self._log.stop
        self._log_asked_at, self._read_until_then = asked_at, self.buffer.read_until
        self._settled_until = self._log.stop
        self._log, self._log_seen_ms = range(self._log.start, end_offset), seen_ms
        self._had_lag = bool(self.lag)
        if self.child_seen_at is not None:
            self._ends_ahead.append((end_offset, seen_ms))
        self._note_quiet()
        self.needs_commit |= self._quiet_ms == seen_ms and closes_a_window(rulebook, self.state.checkpoint, seen_ms)
        self.needs_commit |= not self.buffer.records and self.buffer.read_until > self.state.offset
        if self._quiet_ms == seen_ms and not self.needs_commit:
            self.judged_at = time.monotonic()

    def presume_quiet(self, time_ms: int) -> None:
        """After a rest. Or its next record would meet a stream time, and so a duplicate horizon, of seconds ago."""
        self._quiet_ms = max(self._quiet_ms, time_ms)

    def batch(self, count: int, log_start: int, task: TopicTask, written_ms: list[int]) -> PartitionBatch:
        """Its first `count` waiting records."""
        buffer, self.tries = self.buffer, self.tries + bool(count)
        # Polling goes on during an isolated commit, which so needs a copy.
        records = buffer.records.part(0, count) if task.is_isolated else buffer.first(count)
        return PartitionBatch(
            self.number,
            records,
            buffer.offset_after(count),
            max(log_start, self._log.start),
            self._quiet_ms,
            is_oversized=count == 1 and records.offsets[0] == self.oversized,
            is_forwarded=bool(task.route.valid),
            written_ms=written_ms[:count],
            overtaken=self.overtaken & records.replayed_offsets,
            rejudged_until=task.rejudged_until.get(self.number, 0),
        )

    def advance(self, result: PartitionResult) -> None:
        assert self.state
        self.state.advance(result)
        self.buffer.discard(len(result.outcomes))
        self.overtaken.difference_update(result.batch.overtaken)
        self.needs_commit, self.is_stored, self.tries = False, True, 0
        if not self.buffer.records:
            self.child_seen_at = None
        self._note_quiet()
        if result.outcomes or self._quiet_ms == self._log_seen_ms:
            self.judged_at = time.monotonic()

    def _note_quiet(self) -> None:
        """Where children always wait, the buffer is never empty, and stream time follows as far behind as they do."""
        while self._ends_ahead and self._ends_ahead[0][0] <= self.buffer.offset_after(0):
            self._quiet_ms = max(self._quiet_ms, self._ends_ahead.popleft()[1])
        if self.buffer.is_open and not self.buffer.records and self.buffer.read_until >= self._log.stop:
            self._quiet_ms = self._log_seen_ms

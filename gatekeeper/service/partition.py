"""One partition that this worker owns: its waiting records, its state, and how far its log reaches."""

from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.formats.records import Records
from gatekeeper.kafka.admin import PartitionId
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.service.coordinator import WindowCoordinator
from gatekeeper.service.task import TopicTask


class OwnedPartition:
    def __init__(self, topic: str, number: int, rewound_to: int | None = None) -> None:
        """`rewound_to` is where its log went on from, if that was seen to go backwards."""
        self.topic = topic
        self.number = number
        self.rewound_to = rewound_to
        self.buffer = PartitionBuffer()
        self.state: PartitionState | None = None
        """None until it is restored."""
        self.coordinator: WindowCoordinator | None = None
        """Only partition 0 has one."""
        self.needs_commit = False
        """Whether its checkpoint or offset has yet to be committed, even with no record."""
        self._log = range(0)
        self._log_seen_ms = UNKNOWN
        self._quiet_ms = UNKNOWN
        """The last time at which nothing lay beyond what is committed."""

    @property
    def id(self) -> PartitionId:
        return self.topic, self.number

    @property
    def lag(self) -> int:
        return max(0, self._log.stop - self.state.offset) if self.state else 0

    def start(
        self, state: PartitionState, log: range, coordinator: WindowCoordinator | None, *, is_stored: bool
    ) -> None:
        self.state, self._log, self.coordinator, self.needs_commit = state, log, coordinator, not is_stored
        self.buffer.open(state.offset)

    def note_end(self, end_offset: int, seen_ms: int, topic_id: str, rulebook: Rulebook) -> None:
        """Silence is only worth a commit when it closes a window, expires keys or passes transaction markers."""
        assert self.state
        if self.state.checkpoint.is_of_another_topic(topic_id):
            self.buffer.rewind(0)
        self._log, self._log_seen_ms = range(self._log.start, end_offset), seen_ms
        self._note_quiet()
        self.needs_commit |= self._quiet_ms == seen_ms and self.state.changes_by(rulebook, seen_ms)
        self.needs_commit |= not self.buffer.records and self.buffer.read_until > self.state.offset

    def batch(self, count: int, log_start: int, task: TopicTask) -> PartitionBatch:
        """Its first `count` waiting records."""
        assert self.state
        if self.state.keys_are_stale:
            return PartitionBatch(self.number, Records(), self.state.offset)
        waiting = self.buffer.records
        return PartitionBatch(
            self.number,
            waiting.part(0, count),
            waiting.offsets[count] if count < len(waiting) else self.buffer.read_until,
            max(log_start, self._log.start),
            self._quiet_ms,
            is_oversized=count == 1 and task.oversized == (self.number, waiting.offsets[0]),
            is_forwarded=bool(task.route.valid),
        )

    def advance(self, result: PartitionResult) -> None:
        assert self.state
        self.state.advance(result)
        self.buffer.discard(len(result.batch.records))
        self.needs_commit = False
        self._note_quiet()

    def _note_quiet(self) -> None:
        if self.buffer.is_open and not self.buffer.records and self.buffer.read_until >= self._log.stop:
            self._quiet_ms = self._log_seen_ms

"""One partition that this worker owns."""

from concurrent.futures import Future
from dataclasses import dataclass, field

from gatekeeper.engine.duplicates.store import DuplicateStore
from gatekeeper.engine.windows.stored import Checkpoint, EmittedWindows
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.formats.records import SchemaRef
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.registry.resolver import Answer


@dataclass
class PendingSchemaLookup:
    """Schemas asked of the registry, for the records that had been read by then."""

    pending: Future[dict[SchemaRef, Answer]]
    until_offset: int
    asked_at: float
    answers: dict[SchemaRef, Answer] | None = None


@dataclass(eq=False)
class OwnedPartition:
    topic: str
    number: int
    inbox: PartitionBuffer = field(default_factory=PartitionBuffer)
    cursor: Checkpoint | None = None
    """None until it is restored."""
    memories: dict[str, DuplicateStore] = field(default_factory=dict)
    ledger: EmittedWindows = field(default_factory=EmittedWindows)
    """Partition 0's owner judges the topic's windows."""
    committed: int = 0
    unsaved: bool = False
    """Whether the cursor or the offset has yet to be committed, even with no record."""
    replaced: bool = False
    """Whether its remembered keys belong to a log that is gone, and must be dropped first."""
    low: int = 0
    high: int = 0
    high_at_ms: int = UNKNOWN
    quiet_ms: int = UNKNOWN
    """The last time at which nothing lay beyond what is committed."""
    question: PendingSchemaLookup | None = None
    rewound_to: int | None = None
    paused: bool = True

    @property
    def place(self) -> tuple[str, int]:
        return self.topic, self.number

    @property
    def remembered_keys(self) -> int:
        return sum(map(len, self.memories.values()))

    def note_quiet(self) -> None:
        if self.inbox.is_open and not self.inbox.records and self.inbox.read_until >= self.high:
            self.quiet_ms = self.high_at_ms

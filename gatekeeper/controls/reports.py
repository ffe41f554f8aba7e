"""What workers publish in their group's status topic. A stored format: see docs/reference/stored-formats.md."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict

from gatekeeper.config import ServiceSettings
from gatekeeper.controls.log import LogTail
from gatekeeper.engine.windows.stored import StoredValue
from gatekeeper.kafka.clients import Clients

STALE_MS = 15_000
VERDICTS_KEPT = 5
"""For each rule."""


class TopicReport(BaseModel):
    model_config = ConfigDict(frozen=True)

    mode: str
    partitions: int
    """How many the worker holds."""
    state: Literal["flowing", "held", "paused", "not judging"]
    cause: str = ""
    hold_used: float = 0
    notes: list[str] = []
    """On references that wait or can't be verified, and on a retention that is not kept."""


class WorkerReport(StoredValue):
    name: str
    """Its client id ends in this."""
    host: str
    time_ms: int
    controls_offset: int
    """It obeys the controls before this offset."""
    topics: dict[str, TopicReport]

    @property
    def key(self) -> str:
        return f"worker/{self.name}"

    @property
    def title(self) -> str:
        return f"{self.host}{self.name}"

    def is_fresh(self, now_ms: int) -> bool:
        return now_ms - self.time_ms < STALE_MS


class VerdictReport(StoredValue):
    topic: str
    rule: str
    start_ms: int
    end_ms: int
    value: int | float | None
    passed: bool

    @property
    def key(self) -> str:
        """A rule's windows take turns at a few keys, so compaction leaves the latest few."""
        return f"verdict/{self.topic}/{self.start_ms // (self.end_ms - self.start_ms) % VERDICTS_KEPT}/{self.rule}"


class ReportLog(LogTail):
    """A record in an unknown format is left out, so what it tells of shows as unknown."""

    def __init__(self, clients: Clients, settings: ServiceSettings) -> None:
        super().__init__(clients, settings.group, settings.output("status"))
        self.workers: dict[str, WorkerReport] = {}
        self.verdicts: dict[str, VerdictReport] = {}

    def refresh(self) -> None:
        for key, value in dict(self.read()).items():
            self.workers.pop(key, None)
            with suppress(ValueError):
                if value and key.startswith("worker/"):
                    self.workers[key] = WorkerReport.model_validate_json(value)
                elif value and key.startswith("verdict/"):
                    self.verdicts[key] = VerdictReport.model_validate_json(value)

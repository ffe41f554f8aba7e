"""The window coordinator: the owner of a topic's partition 0 merges every partition's windows into verdicts."""

import json

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import Verdict, WindowEmission, emit_windows
from gatekeeper.engine.windows.stored import EmittedWindows
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.service.state.view import StoredTopic


class WindowCoordinator:
    def __init__(self, emitted: EmittedWindows) -> None:
        self._emitted = emitted
        self._idle_at: object = None
        """What it last looked at and found nothing to do for."""
        self.is_behind = False
        """Whether windows have closed that it could not yet emit."""

    def due(self, rulebook: Rulebook, stored: StoredTopic, partitions: int, surveyed_ms: int) -> WindowEmission | None:
        """The topic had that many partitions at `surveyed_ms`. Raises ValueError for state in an unknown format."""
        self.is_behind = False
        if (inputs := (stored.revision, rulebook, partitions)) == self._idle_at:
            return None
        checkpoints = stored.checkpoints()
        if not checkpoints.keys() >= set(range(partitions)):
            return None
        current = {number: checkpoints[number] for number in range(partitions)}
        emission = emit_windows(rulebook, current, stored.closed(), self._emitted, surveyed_ms)
        self.is_behind = emission.unfinished
        if emission.emitted != self._emitted or emission.spent:
            return emission
        if not emission.unfinished:
            self._idle_at = inputs
        return None

    def advance(self, emission: WindowEmission) -> None:
        """Only after it is committed."""
        self._emitted = emission.emitted


def verdict_record(verdicts_topic: str, group: str, contract_id: str, topic: str, verdict: Verdict) -> OutgoingRecord:
    """A stored format: see docs/reference/stored-formats.md."""
    body = {
        "group": group,
        "contract": contract_id,
        "version": verdict.version,
        "topic": topic,
        "rule": verdict.rule.id,
        "window_start": rfc3339(verdict.start_ms),
        "window_end": rfc3339(verdict.end_ms),
        "value": verdict.value,
        "passed": verdict.passed,
    }
    key = f"{group}/{topic}/{verdict.rule.id}/{body['window_start']}"
    return OutgoingRecord(verdicts_topic, -1, key.encode(), json.dumps(body).encode())

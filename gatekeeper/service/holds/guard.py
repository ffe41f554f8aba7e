"""Keeps a topic's rejections from being committed until it is clear that they are no flood."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import partial

from gatekeeper.engine.floods.ruling import Flood
from gatekeeper.engine.partition import PartitionResult
from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.service.holds.survey import Surveyor, SurveyTools
from gatekeeper.service.holds.survey_judge import GuardTerms
from gatekeeper.service.holds.watch import FloodWatch


class FloodGuard:
    def __init__(self, tools: SurveyTools, topic: str, terms: GuardTerms) -> None:
        self.terms = terms
        self._watches = [
            FloodWatch(each, terms.rulebook, partial(Surveyor, tools, topic, terms, each)) for each in terms.criteria
        ]
        self._buffers: dict[int, PartitionBuffer] = {}
        self._has_had_turn = True

    @property
    def obstacle(self) -> str:
        problem = next((each.problem for each in self._watches if each.problem), "")
        return problem and f"it can't be read to tell whether its rejections are a flood: {problem}"

    def ready(self, number: int, buffer: PartitionBuffer) -> int:
        """How many of a partition's waiting records come before any that is in doubt."""
        if self._buffers.get(number) is not buffer:
            self._forget(number)
            self._buffers[number] = buffer
        self._has_had_turn, offsets = True, buffer.records.offsets
        cuts = (cut for watch in self._watches if (cut := watch.cut(number)) is not None)
        return min((bisect_left(offsets, cut) for cut in cuts), default=len(offsets))

    def defers(self, results: Sequence[PartitionResult], writers: Writers, now_ms: int) -> bool:
        """True if the batch must be made again, without the records that are now in doubt."""
        part = len(self._buffers) / self.terms.partitions
        if sum(each.doubts_any(results, writers, part, now_ms) for each in self._watches):
            self._has_had_turn = False
            return True
        for watch in self._watches:
            watch.let_pass(results)
        return False

    def advance(self, buffers: Mapping[int, PartitionBuffer]) -> Flood | None:
        """`buffers` are those of the partitions that the worker holds now."""
        for number in [number for number, each in self._buffers.items() if buffers.get(number) is not each]:
            self._forget(number)
        if not self._has_had_turn:
            return None
        record_bytes = 1 + max((each.size // len(each.records) for each in buffers.values() if each.records), default=0)
        return next(filter(None, (each.advance(self.terms.partitions, record_bytes) for each in self._watches)), None)

    def _forget(self, number: int) -> None:
        self._buffers.pop(number, None)
        for watch in self._watches:
            watch.forget(number)

"""Holds a topic's batch until its new schemas have been offered to its output topics' subjects, once each."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from gatekeeper.contract.model.major import Major
from gatekeeper.executor import in_background
from gatekeeper.registry.client import Registry
from gatekeeper.registry.mirror import Sources, TopicMirror
from gatekeeper.registry.pacing import Pacer
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.registry_upkeep import RECHECK_SECONDS, REFRESH_SECONDS, Errand, Round, reporting

_PROMPT_SECONDS = 1.0


class Mirrors:
    def __init__(self, registry: Registry, pacer: Pacer, metrics: Metrics) -> None:
        self._new_mirror = partial(TopicMirror, registry, pacer=pacer, reporting=partial(reporting, metrics))
        self._clock = pacer.clock
        self._mirrors: dict[tuple[str, str], TopicMirror] = {}
        self._writes: dict[str, Future[None]] = {}
        self._prompt_until = float("-inf")

    @property
    def expects_answer(self) -> bool:
        return bool(self._writes) and self._clock() < self._prompt_until

    @property
    def rounds(self) -> list[Round]:
        return [
            Round(REFRESH_SECONDS, partial(self._errands, TopicMirror.take_owed)),
            Round(RECHECK_SECONDS, partial(self._errands, TopicMirror.take_used, is_recheck=True)),
        ]

    def holds_up(self, topic: str) -> bool:
        return topic in self._writes and not self._writes[topic].done()

    def admits(
        self, topic: str, target: str, forwarded: Sources, majors: Sequence[Major] = (), *, is_dlq: bool = False
    ) -> bool:
        """False if the batch must be made again, once the topic is no longer held up."""
        if self.holds_up(topic):
            return False
        if topic in self._writes:
            self._writes.pop(topic).result()  # It only raises a fault of our own.
        if not (mirror := self._mirrors.get((topic, target))):
            mirror = self._mirrors[topic, target] = self._new_mirror(topic, target, is_dlq=is_dlq)
        if due := mirror.due_first(forwarded, majors):
            self._writes[topic] = in_background("schema-mirror", partial(mirror.write, due))
            self._prompt_until = self._clock() + _PROMPT_SECONDS
        return not due

    def _errands(self, take: Callable[[TopicMirror], Sources], *, is_recheck: bool = False) -> list[Errand]:
        mirrors = self._mirrors.values()
        return [partial(mirror.write, due, is_recheck=is_recheck) for mirror in mirrors if (due := take(mirror))]

"""Which topics the loop can pass over, so that a worker with hundreds of silent ones is nearly idle.

A topic rests once it is known to have nothing to do. Whatever could give it something to do wakes it. So does the
clock, so that even a change which nothing reports is found within seconds.
"""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gatekeeper.engine.rulebook import NEVER
from gatekeeper.engine.windows.aggregation import next_closing_ms
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.task import Flow, TopicTask

REST_SECONDS = 10.0
FEW_PARTITIONS = 100
"""With no more than these, there is too little to save."""

_LOOK_SECONDS = 1.0
_FETCH_MS = 1_000


class _Rest(NamedTuple):
    partitions: list[OwnedPartition]
    ends_at: float
    """By the monotonic clock."""
    closing_ms: int
    """When silence closes its next window."""


class RestingTopics:
    def __init__(self, consumer: GroupConsumer) -> None:
        self._consumer = consumer
        self.awake: dict[str, None] = {}
        """As an ordered set. A topic in it may have no task, or no partition here."""
        self._rests: dict[str, _Rest] = {}
        self._first_end: tuple[float, int] = 0, 0
        """No rest ends, and no resting topic's window closes, before these times."""
        self._unread_ms = 0
        """No resting topic had a record by then, unless its broker was silent. So that must close no window."""
        self._backlog_at = self._look_at = float("-inf")

    def wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            if rest := self._rests.pop(topic, None):
                for partition in rest.partitions:
                    partition.presume_quiet(min(self._unread_ms, rest.closing_ms - 1))
            self.awake[topic] = None

    def note_poll(self) -> None:
        consumer = self._consumer
        self.wake(consumer.take_reassigned())
        if consumer.has_read:
            self._wake_if(lambda each: not each.is_handled)
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_SECONDS
            self._wake_if(consumer.may_have_more)
        if not consumer.is_drained:
            if not self._has_backlog:
                self.wake([*self._rests])
            self._backlog_at = time.monotonic()

    def wake_due(self, passed_ms: int) -> None:
        """Call it just before the end offsets are asked for, as that is what these topics need."""
        now, rests = time.monotonic(), self._rests
        self._unread_ms = passed_ms - _FETCH_MS
        if rests and (now >= self._first_end[0] or passed_ms >= self._first_end[1]):
            self.wake([topic for topic, it in rests.items() if now >= it.ends_at or passed_ms >= it.closing_ms])
            self._first_end = (
                min((each.ends_at for each in rests.values()), default=0),
                min((each.closing_ms for each in rests.values()), default=0),
            )

    def offer(self, tasks: Iterable[TopicTask]) -> None:
        """Tasks for which the scheduler has just found nothing to commit, and whose status is up to date."""
        tasks = list(filter(self._may_rest, tasks))
        if not tasks or self._consumer.count <= FEW_PARTITIONS:
            return
        for task in tasks:
            owned = self._consumer.of([task.topic])
            if all(each.is_silent for each in owned):
                with task.containing_faults():
                    closings = [next_closing_ms(task.rulebook, each.state.checkpoint) for each in owned if each.state]
                    ends_at = min((each.judged_at for each in owned), default=time.monotonic()) + REST_SECONDS
                    self._rests[task.topic] = _Rest(owned, ends_at, min(closings, default=NEVER))
                    del self.awake[task.topic]
                    self._first_end = 0, 0

    def _wake_if(self, has_news: Callable[[OwnedPartition], bool]) -> None:
        self.wake([topic for topic, rest in self._rests.items() if any(map(has_news, rest.partitions))])

    @property
    def _has_backlog(self) -> bool:
        return time.monotonic() < self._backlog_at + REST_SECONDS

    def _may_rest(self, task: TopicTask) -> bool:
        if task.flow is not Flow.FLOWING or not task.may_run or task.needs_restore or task.reporter.is_stalled:
            return False
        if task.is_isolated or task.waivers or task.rulebook.targets:
            return False
        # In step, its next record would wait for the other partitions' end offsets, on a changelog or in a backlog.
        is_in_step = task.is_topic_wide and task.route.partitions > 1
        return not (is_in_step and (task.rulebook.held_keys or self._has_backlog))

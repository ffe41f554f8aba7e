"""Polls how far each owned partition reaches. Only a fresh answer can tell a silent producer from our own lag."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import chain
from typing import Any, NamedTuple

from confluent_kafka.admin import OffsetSpec

from gatekeeper.kafka.admin import ask_offsets, describe_topics, topic_id
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.polling_admin import PollingAdmin

_INTERVAL_SECONDS = 1.0


class EndOffset(NamedTuple):
    offset: int
    asked_ms: int
    asked_at: float
    """By the monotonic clock."""
    topic_id: str


class EndOffsetPoller:
    def __init__(self, admin: PollingAdmin, passed_ms: Callable[[], int], *, reads_ids: bool) -> None:
        self._admin = admin
        self._passed_ms = passed_ms
        self._reads_ids = reads_ids
        self._asked_ms = 0
        self._asked_at = float("-inf")
        self._answers: list[tuple[OwnedPartition, Future[Any]]] = []
        self._descriptions: dict[str, Future[Any]] = {}

    @property
    def is_due(self) -> bool:
        return not self._answers and time.monotonic() >= self._asked_at + _INTERVAL_SECONDS

    def ask(self, partitions: list[OwnedPartition]) -> None:
        if partitions:
            self._asked_at, self._asked_ms = time.monotonic(), self._passed_ms()
            self._admin.note_asked()
            answers = ask_offsets(self._admin.client, [partition.id for partition in partitions], OffsetSpec.latest())
            self._answers = [(partition, answers[partition.id]) for partition in partitions]
            if self._reads_ids:
                self._descriptions = describe_topics(self._admin.client, (partition.topic for partition in partitions))

    def collect(self) -> dict[OwnedPartition, EndOffset]:
        """Empty until every answer has come, or it is clear that some won't."""
        awaited = chain((answer for _, answer in reversed(self._answers)), self._descriptions.values())
        if not self._answers or not (all(each.done() for each in awaited) or self._admin.renew_if_silent()):
            return {}
        answers, self._answers = [(each, answer) for each, answer in self._answers if _succeeded(answer)], []
        if answers:
            self._admin.note_answered()
        self._admin.renew_if_silent()
        ids = {topic: topic_id(each.result()) for topic, each in self._descriptions.items() if _succeeded(each)}
        return {
            partition: EndOffset(answer.result().offset, self._asked_ms, self._asked_at, ids.get(partition.topic, ""))
            for partition, answer in answers
        }


def _succeeded(answer: Future[Any]) -> bool:
    return answer.done() and not answer.exception()

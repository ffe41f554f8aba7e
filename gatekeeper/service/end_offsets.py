"""Polls how far each owned partition reaches. Only a fresh answer can tell a silent producer from our own lag."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.kafka.admin import ask_offsets, describe_topics, topic_id
from gatekeeper.service.partition import OwnedPartition

_INTERVAL_SECONDS = 1.0


class EndOffset(NamedTuple):
    offset: int
    asked_ms: int
    asked_at: float
    """By the monotonic clock."""
    topic_id: str


class EndOffsetPoller:
    def __init__(self, admin: AdminClient, passed_ms: Callable[[], int], *, reads_ids: bool) -> None:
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
            answers = ask_offsets(self._admin, [partition.id for partition in partitions], OffsetSpec.latest())
            self._answers = [(partition, answers[partition.id]) for partition in partitions]
            if self._reads_ids:
                self._descriptions = describe_topics(self._admin, (partition.topic for partition in partitions))

    def collect(self) -> dict[OwnedPartition, EndOffset]:
        """Empty until every answer has come."""
        if not all(answer.done() for _, answer in reversed(self._answers)) or not self._answers:
            return {}
        if not all(description.done() for description in self._descriptions.values()):
            return {}
        answers, self._answers = self._answers, []
        ids = {topic: topic_id(each.result()) for topic, each in self._descriptions.items() if not each.exception()}
        return {
            partition: EndOffset(answer.result().offset, self._asked_ms, self._asked_at, ids.get(partition.topic, ""))
            for partition, answer in answers
            if not answer.exception()
        }

"""Asks how far each owned partition reaches. Only a fresh answer can tell silence from our own lag."""

import time
from concurrent.futures import Future
from typing import Any

from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.clock import now_ms
from gatekeeper.kafka.admin import ask_offsets
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.topic_ids import describe_topics, id_of, is_recreated

_INTERVAL_SECONDS = 1.0


class EndOffsetPoller:
    def __init__(self, admin: AdminClient, *, reads_ids: bool) -> None:
        self._admin = admin
        self._reads_ids = reads_ids
        self._asked_ms = 0
        self._ask_at = 0.0
        self._answers: list[tuple[OwnedPartition, Future[Any]]] = []
        self._descriptions: dict[str, Future[Any]] = {}

    def ask(self, partitions: list[OwnedPartition]) -> None:
        if partitions:
            self._ask_at, self._asked_ms = time.monotonic() + _INTERVAL_SECONDS, now_ms()
            answers = ask_offsets(self._admin, [partition.place for partition in partitions], OffsetSpec.latest())
            self._answers = [(partition, answers[partition.place]) for partition in partitions]
            if self._reads_ids:
                self._descriptions = describe_topics(self._admin, (partition.topic for partition in partitions))

    @property
    def is_due(self) -> bool:
        return not self._answers and time.monotonic() >= self._ask_at

    def collect(self) -> list[OwnedPartition]:
        """The partitions whose ends have just become known."""
        if (
            not self._answers
            or not self._answers[-1][1].done()
            or not all(answer.done() for _, answer in self._answers)
            or not all(description.done() for description in self._descriptions.values())
        ):
            return []
        answered = [
            (partition, answer.result().offset) for partition, answer in self._answers if not answer.exception()
        ]
        self._answers = []
        ids = {topic: id_of(each.result()) for topic, each in self._descriptions.items() if not each.exception()}
        for partition, high in answered:
            if partition.cursor and is_recreated(partition.cursor, ids.get(partition.topic, "")):
                partition.inbox.rewound_to, partition.inbox.is_open = 0, False
            partition.high, partition.high_at_ms = high, self._asked_ms
            partition.note_quiet()
        return [partition for partition, _ in answered]

"""Brings newly assigned partitions to the point where they can be read, without holding up the others."""

import logging
import time
from concurrent.futures import Future
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.coordinator import WindowCoordinator
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.restore import Fetched, StoredPartition, fetch_stored, starting_state
from gatekeeper.service.state.view import UNKNOWN_FORMAT, StateView
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class Restorer:
    def __init__(
        self,
        clients: Clients,
        admin: AdminClient,
        settings: ServiceSettings,
        view: StateView,
        consumer: GroupConsumer,
    ) -> None:
        self._fetch_stored = partial(fetch_stored, clients, admin, settings)
        self._from_latest = settings.start_from == "latest"
        self._view = view
        self._consumer = consumer
        self._executor = DaemonExecutor("restore")
        self._fetching: tuple[list[OwnedPartition], Future[Fetched]] | None = None
        self._stored: dict[OwnedPartition, StoredPartition] = {}
        self._retry_at = 0.0

    def advance(self, tasks: dict[str, TopicTask]) -> None:
        if self._fetching and self._fetching[1].done():
            self._collect(*self._fetching, tasks)
            self._fetching = None
        self._stored = {
            partition: stored for partition, stored in self._stored.items() if self._consumer.owns(partition)
        }
        unfetched = []
        for partition in (each for each in self._consumer if not each.state):
            task = tasks.get(partition.topic)
            if not task or not task.may_run or partition.number >= task.route.partitions:
                continue
            if partition not in self._stored:
                unfetched.append(partition)
            elif self._view.has_read(partition.topic, self._stored[partition].state_ends):
                self._start(partition, task)
        if unfetched and not self._fetching and time.monotonic() >= self._retry_at:
            self._fetching = unfetched, self._executor.submit(self._fetch_stored, [each.id for each in unfetched])

    def close(self) -> None:
        self._executor.shutdown()

    def _collect(self, partitions: list[OwnedPartition], fetch: Future[Fetched], tasks: dict[str, TopicTask]) -> None:
        try:
            results = fetch.result()
        except (KafkaException, UnavailableError, ValueError) as fault:
            log.warning("partitions wait, as their state could not be restored yet: %s", describe(fault))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        for partition in partitions:
            if isinstance(stored := results[partition.id], StoredPartition):
                self._stored[partition] = stored
            elif task := tasks.get(partition.topic):
                task.wait(f"partition {partition.number} can't be restored: {describe(stored)}")

    def _start(self, partition: OwnedPartition, task: TopicTask) -> None:
        stored, windows = self._stored[partition], self._view.topics[partition.topic]
        try:
            checkpoints, emitted = windows.checkpoints(), windows.emitted()
        except ValueError:
            task.wait(UNKNOWN_FORMAT)
            return
        state = starting_state(
            stored,
            partition.number,
            checkpoints,
            task.route.partitions,
            now_ms(),
            from_latest=self._from_latest,
            rewound_to=partition.rewound_to,
        )
        if not self._consumer.seek(partition, state.offset):
            return
        if state.keys_are_stale:
            log.warning(
                "%s [%d]: its log was deleted or truncated; reading on from offset %d", *partition.id, state.offset
            )
        partition.start(
            state,
            range(stored.low, stored.high),
            WindowCoordinator(emitted) if partition.number == 0 else None,
            is_stored=state.checkpoint == checkpoints.get(partition.number) and state.offset == stored.committed,
        )
        del self._stored[partition]

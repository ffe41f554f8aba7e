"""Brings newly assigned partitions to the point where they can be read, without holding up the others."""

import logging
import time
from concurrent.futures import Future
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.admin import PartitionId
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.restore import StoredPartition, find, starting_point
from gatekeeper.service.state.view import StateView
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
        membership: GroupConsumer,
    ) -> None:
        self._find = partial(find, clients, admin, settings)
        self._from_latest = settings.start_from == "latest"
        self._view = view
        self._membership = membership
        self._errands = DaemonExecutor("restore")
        self._search: tuple[list[OwnedPartition], Future[dict[PartitionId, StoredPartition | Exception]]] | None = None
        self._found: dict[OwnedPartition, StoredPartition] = {}
        self._retry_at = 0.0

    def advance(self, waiting: list[OwnedPartition], gates: dict[str, TopicTask]) -> None:
        if self._search and self._search[1].done():
            self._collect(*self._search, gates)
            self._search = None
        self._found = {partition: found for partition, found in self._found.items() if self._membership.owns(partition)}
        sought = []
        for partition in waiting:
            gate = gates.get(partition.topic)
            if not gate or not gate.is_open or partition.number >= gate.route.partitions:
                continue
            if partition not in self._found:
                sought.append(partition)
            elif self._view.has_read(partition.topic, self._found[partition].state_ends):
                self._start(partition, gate)
        if sought and not self._search and time.monotonic() >= self._retry_at:
            self._search = (
                sought,
                self._errands.submit(partial(self._find, [partition.place for partition in sought])),
            )

    def close(self) -> None:
        self._errands.close()

    def _collect(
        self,
        partitions: list[OwnedPartition],
        search: Future[dict[PartitionId, StoredPartition | Exception]],
        gates: dict[str, TopicTask],
    ) -> None:
        try:
            results = search.result()
        except (KafkaException, ValueError) as fault:
            log.warning("state is not yet restored: %s", _cause(fault))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        for partition in partitions:
            if isinstance(found := results[partition.place], StoredPartition):
                self._found[partition] = found
            elif gate := gates.get(partition.topic):
                gate.fail(f"partition {partition.number} can't be restored: {_cause(found)}")

    def _start(self, partition: OwnedPartition, gate: TopicTask) -> None:
        found, state = self._found[partition], self._view.topics[partition.topic]
        try:
            cursors, ledger = state.cursors(), state.ledger()
        except ValueError:
            gate.fail("its stored state is in a format that this release doesn't know")
            return
        start = starting_point(
            found,
            partition.number,
            cursors,
            gate.route.partitions,
            now_ms(),
            from_latest=self._from_latest,
            rewound_to=partition.rewound_to,
        )
        if not self._membership.start(partition, start.offset):
            return
        if start.replaced:
            log.warning(
                "%s [%d]: its log was deleted or truncated; reading on from offset %d",
                *partition.place,
                start.offset,
            )
        partition.cursor, partition.ledger, partition.memories = start.cursor, ledger, found.memories
        partition.low, partition.high, partition.replaced = found.low, found.high, start.replaced
        partition.unsaved = start.cursor != cursors.get(partition.number) or start.offset != found.committed
        gate.closed_revision = -1
        del self._found[partition]


def _cause(fault: Exception) -> str:
    return describe(fault) if isinstance(fault, KafkaException) else str(fault)

"""Brings newly assigned partitions to the point where they can be read, without holding up the others."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.partition import PartitionState
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.keystore.topic import TopicKeys
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.coordinator import WindowCoordinator
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.chunk_records import new_secret
from gatekeeper.service.state.key_cache import KeyCache
from gatekeeper.service.state.key_load import KeyLoad, WantedKeys
from gatekeeper.service.state.restore import Fetched, StoredPartition, fetch_stored, starting_state
from gatekeeper.service.state.view import UNKNOWN_FORMAT, StateView
from gatekeeper.service.task import Flow, TopicTask

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class _Prepared(NamedTuple):
    """A partition that needs only its keys."""

    state: PartitionState
    keys: TopicKeys | None
    coordinator: WindowCoordinator | None
    is_stored: bool


class Restorer:
    """Each partition takes three steps: its offsets are fetched, its checkpoint is read, and its keys are loaded."""

    def __init__(
        self,
        clients: Clients,
        admin: AdminClient,
        settings: ServiceSettings,
        view: StateView,
        consumer: GroupConsumer,
        cache: KeyCache,
        now_ms: Callable[[], int],
    ) -> None:
        self._fetch_stored = partial(fetch_stored, clients, admin, settings)
        self._new_load = partial(KeyLoad, clients, settings)
        self._from_latest = settings.start_from == "latest"
        self._view = view
        self._consumer = consumer
        self._cache = cache
        self._now_ms = now_ms
        self._executor = DaemonExecutor("restore")
        self._fetching: tuple[list[OwnedPartition], Future[Fetched]] | None = None
        self._stored: dict[OwnedPartition, StoredPartition] = {}
        self._prepared: dict[OwnedPartition, _Prepared] = {}
        self._loads: list[KeyLoad] = []
        self._retry_at = 0.0

    @property
    def is_loading(self) -> bool:
        return bool(self._loads)

    def advance(self, tasks: dict[str, TopicTask], owned: list[OwnedPartition]) -> None:
        """`owned` may leave out partitions that are restored."""
        if self._fetching and self._fetching[1].done():
            self._collect(*self._fetching, tasks)
            self._fetching = None
        self._stored = {each: stored for each, stored in self._stored.items() if self._consumer.owns(each)}
        self._prepared = {each: prepared for each, prepared in self._prepared.items() if each in self._stored}
        for load in self._loads:
            load.step(self._consumer.owns)
        self._loads = [load for load in self._loads if load.is_open]
        unfetched, wanted = [], list[WantedKeys]()
        for partition in [each for each in owned if not each.state]:
            task = tasks.get(partition.topic)
            if not task or not task.may_restore or partition.number >= task.route.partitions:
                continue
            if partition not in self._stored:
                unfetched.append(partition)
            elif self._consumer.owns(partition):
                with task.containing_faults():
                    wanted += self._step(partition, task)
        if wanted:
            self._loads.append(self._new_load(wanted))
        if unfetched and not self._fetching and time.monotonic() >= self._retry_at:
            self._fetching = unfetched, self._executor.submit(self._fetch_stored, [each.id for each in unfetched])

    def close(self) -> None:
        self._executor.shutdown()
        for load in self._loads:
            load.close()

    def _collect(self, partitions: list[OwnedPartition], fetch: Future[Fetched], tasks: dict[str, TopicTask]) -> None:
        try:
            results = fetch.result()
        except KafkaException as fault:
            log.warning("partitions wait, as their state could not be restored yet: %s", describe(fault))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        for partition in partitions:
            if isinstance(stored := results[partition.id], StoredPartition):
                self._stored[partition] = stored
            elif task := tasks.get(partition.topic):
                task.wait(f"partition {partition.number} can't be restored: {describe(stored)}")

    def _step(self, partition: OwnedPartition, task: TopicTask) -> list[WantedKeys]:
        """Starts the partition if it can. Returns the keys that must be loaded first, unless that is under way."""
        stored = self._stored[partition]
        if partition not in self._prepared:
            if not self._view.has_read(partition.topic, stored.state_end):
                return []
            if not (prepared := self._prepare(partition, task, stored)):
                return []
            self._prepared[partition] = prepared
        state, keys, coordinator, is_stored = self._prepared[partition]
        if keys and keys.partitions[partition.number].position < stored.keys_end:
            is_loading = any(load.is_for(partition) for load in self._loads)
            return [] if is_loading else [WantedKeys(partition, task, keys, state.checkpoint, stored.keys_end)]
        if self._consumer.seek(partition, state.offset):
            partition.start(state, keys, range(stored.low, stored.high), coordinator, is_stored=is_stored)
            partition.needs_commit |= task.flow is Flow.WAITING  # Only a commit ends that.
            del self._stored[partition]
        return []

    def _prepare(self, partition: OwnedPartition, task: TopicTask, stored: StoredPartition) -> _Prepared | None:
        windows = self._view.topics[partition.topic]
        try:
            checkpoints, emitted = windows.checkpoints(), windows.emitted()
        except ValueError:
            task.wait(UNKNOWN_FORMAT)
            return None
        before, rewind, keys = checkpoints.get(partition.number), partition.rewind, None
        state = starting_state(
            stored,
            partition.number,
            checkpoints,
            task.route.partitions,
            self._now_ms(),
            from_latest=self._from_latest,
            rewound_to=rewind.offset if rewind and before and before.key_epoch <= rewind.key_epoch else None,
        )
        if before and before.key_epoch != state.checkpoint.key_epoch:
            log.warning(
                "%s [%d]: its log was deleted or truncated; reading on from offset %d", *partition.id, state.offset
            )
        if not before and not task.is_beside_old_workers:
            state.checkpoint = state.checkpoint.model_copy(update={"key_epoch": 1})
        if task.lacks_secret(state.checkpoint):
            state.checkpoint = state.checkpoint.model_copy(update={"key_secret": new_secret()})
        # Keys that no rule needs any more are loaded too, in order to be deleted.
        if task.rulebook.horizons or (state.checkpoint.key_secret and not self._cache.problem()):
            if self._cache.holds_another(partition, state.checkpoint, stored):
                self._cache.delete(partition.topic)
                for other in list(self._consumer.partitions[partition.topic].values()):
                    if other.keys or other in self._prepared:
                        self._consumer.restart(other)
            has_none = not before or (bool(before.key_epoch) and not before.key_secret)
            keys = self._cache.open(partition, state.checkpoint, stored, stored.keys_end if has_none else 0)
        is_stored = state.checkpoint == before and state.offset == stored.committed and not before.overrides_offsets
        return _Prepared(state, keys, WindowCoordinator(emitted) if partition.number == 0 else None, is_stored)

"""The worker's disk: whether it can be trusted for a partition, how far it is up to date, and how much room it has."""

import logging
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from os.path import expanduser
from pathlib import Path

from confluent_kafka import KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.contract import key_of
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.errors import UsageError
from gatekeeper.keystore.database import Database, KeyStoreError
from gatekeeper.keystore.store import KeyStore
from gatekeeper.keystore.topic import CachedPartition, TopicKeys
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.layout import keys_partition
from gatekeeper.service.state.restore import StoredPartition
from gatekeeper.service.task import TopicTask
from gatekeeper.service.topic_admin import TopicAdmin, TopicError
from gatekeeper.service.topic_configs import is_compacted

log = logging.getLogger(__name__)

MIN_FREE_BYTES = 256 * 2**20
"""RocksDB needs it to compact, which is how expired keys give their space back."""

_CHECK_SECONDS = 1.0
_KEPT_SECONDS = 3600.0
"""A topic that has moved away may well come back, as in a rolling restart."""


class KeyCache:
    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        """The disk is not touched until there are keys to keep."""
        self._folder = Path(expanduser(settings.state_dir), settings.group)  # noqa: PTH111 - It needs no home folder.
        self._max_keys_in_memory = settings.max_remembered_keys
        self._metrics = metrics
        self._store: KeyStore | None = None
        self._problem = ""
        self._check_at = 0.0
        self._owned_at: dict[str, float] = {}

    @property
    def id(self) -> str:
        return self._store.id if self._store else uuid.uuid4().hex[:8]

    def require(self) -> None:
        if (problem := self.problem()) and not self._store:
            raise UsageError(problem)

    def problem(self) -> str:
        """Why no key can be kept now, if none can."""
        if time.monotonic() >= self._check_at:
            self._check_at = time.monotonic() + _CHECK_SECONDS
            try:
                self._problem = self._check()
            except KeyStoreError as fault:
                self._problem = (
                    f"unique keys are kept on disk, but {fault}; set state_dir to a folder that can be written"
                )
        return self._problem

    def usable_database(self) -> Database | None:
        return None if self.problem() or not self._store else self._store.database

    def note_used(self, name: str) -> None:
        """So that `tidy` will delete what is stored under it."""
        self._owned_at[name] = time.monotonic()

    def holds_another(self, partition: OwnedPartition, checkpoint: Checkpoint, stored: StoredPartition) -> bool:
        """Whether the disk has keys for it that are of another log, or of state that is gone."""
        cached = self._opened.open(partition.topic).partitions.get(partition.number)
        return bool(cached and (cached.counts or cached.outdated)) and not _is_current(cached, checkpoint, stored)

    def open(self, partition: OwnedPartition, checkpoint: Checkpoint, stored: StoredPartition, start: int) -> TopicKeys:
        """The partition has no chunk before `start` in the keys topic."""
        keys = self._opened.open(partition.topic)
        if not _is_current(keys.partitions.get(partition.number), checkpoint, stored):
            keys.partitions[partition.number] = CachedPartition(_identity(checkpoint, stored), start)
        self.note_used(partition.topic)
        return keys

    def delete(self, topic: str) -> None:
        self._opened.delete(topic)

    def close_topic(self, topic: str) -> None:
        """Frees its memory. It is read from disk when it is needed again."""
        if self._store:
            self._store.open_topics.pop(topic, None)

    def bound_memory(self, tasks: Mapping[str, TopicTask]) -> None:
        if self._store and (excess := self._store.excess()) and (task := tasks.get(excess[0])):
            with task.containing_faults():
                self._store.open(task.topic).move_some(excess[1])

    def note_ends(self, partitions: Collection[OwnedPartition], ends: Mapping[int, int]) -> None:
        """Up to these offsets of the keys topic, none but this worker has written for these partitions."""
        positions: dict[TopicKeys, dict[int, int]] = {}
        for each in partitions:
            if each.keys:
                positions.setdefault(each.keys, {})[each.number] = ends[keys_partition(*each.id)]
        with suppress(KeyStoreError):  # Then more is read again.
            for keys, moved in positions.items():
                keys.advance(moved)

    def tidy(self, owned: Collection[str]) -> None:
        """Deletes the keys of topics that went to other workers long ago, or at once if there is no room."""
        now = time.monotonic()
        for topic, owned_at in list(self._owned_at.items()):
            if topic in owned:
                self._owned_at[topic] = now
                continue
            self.close_topic(topic)
            if self._problem or now > owned_at + _KEPT_SECONDS:
                del self._owned_at[topic]
                with suppress(KeyStoreError):
                    self.delete(topic)

    def close(self) -> None:
        with suppress(KeyStoreError):
            if self._store:
                self._store.close()

    @property
    def _opened(self) -> KeyStore:
        if not self._store:
            raise KeyStoreError(self.problem())
        return self._store

    def _check(self) -> str:
        if self._store and self._store.database.is_damaged:
            # Each topic that still uses it fails at its next write, and is restored.
            log.warning("%s is damaged, so its keys are read from Kafka again", self._store.database.folder)
            self._store.database.destroy()
            self._store = None
        if not self._store:
            self._store = KeyStore(self._folder, self._max_keys_in_memory)
            self._owned_at = dict.fromkeys(self._store.topics(), time.monotonic())
            log.info("unique keys are kept in %s", self._store.database.folder)
        used, free = self._store.database.space()
        self._metrics.disk.labels("used").set(used)
        self._metrics.disk.labels("free").set(free)
        if free >= MIN_FREE_BYTES:
            return ""
        return f"there is no room for its unique keys: under {MIN_FREE_BYTES >> 20} MiB is free in {self._folder}"


def needs_keys(contract: TopicContract, topics: TopicAdmin) -> bool:
    """A changelog's primary key needs none remembered, and only the topic's configuration may show that it is one."""
    as_stream, as_changelog = (
        any(
            key_of(rule) or rule.foreign_key
            for major in contract.majors
            for rule in major.topic.active_rules(compacted=compacted)
        )
        for compacted in (False, True)
    )
    try:
        return as_changelog or (as_stream and not is_compacted(topics.config(contract.topic)))
    except (TopicError, KafkaException):
        return True


def _identity(checkpoint: Checkpoint, stored: StoredPartition) -> str:
    return f"{checkpoint.started_ms}/{checkpoint.key_epoch}/{stored.keys_topic_id}"


def _is_current(cached: CachedPartition | None, checkpoint: Checkpoint, stored: StoredPartition) -> bool:
    return (
        cached is not None and cached.identity == _identity(checkpoint, stored) and cached.position <= stored.keys_end
    )

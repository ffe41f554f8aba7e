"""The topics that the service writes: what they should look like, and making them so."""

import logging
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    ClusterMetadata,
    NewPartitions,
    NewTopic,
)

from gatekeeper.config import Mode, ServiceSettings
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import topic_config
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe
from gatekeeper.service.state.layout import STATE_PARTITIONS

log = logging.getLogger(__name__)

_PARALLEL_REQUESTS = 16
_DAY_MS = 86_400_000
_MONTH_MS = 30 * _DAY_MS
_MEBIBYTE = 2**20
_FOREVER = str(2**63 - 1)
_INHERITED = (
    "cleanup.policy",
    "retention.ms",
    "retention.bytes",
    "delete.retention.ms",
    "min.compaction.lag.ms",
    "min.insync.replicas",
)
# Short segments, since the active one is never compacted and every restore reads it.
_STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.ms": "600000",
    "segment.bytes": str(16 * _MEBIBYTE),
    "min.cleanable.dirty.ratio": "0.2",
    "delete.retention.ms": "3600000",
    "max.message.bytes": str(8 * _MEBIBYTE),
}


class TopicError(Exception):
    """One topic can't be served for now."""


@dataclass(frozen=True)
class Route:
    """A source topic, and where its records go. An output is None in a mode that doesn't write it."""

    topic: str
    partitions: int = 0
    compacted: bool = False
    valid: str | None = None
    dlq: str | None = None
    dlq_partitions: int = 0
    problem: str = ""


def valid_config(source: Mapping[str, str]) -> dict[str, str]:
    """Records keep their own timestamps, however old, so none may be refused for one."""
    limits = (
        "message.timestamp.before.max.ms",
        "message.timestamp.after.max.ms",
        "message.timestamp.difference.max.ms",
    )
    return {
        **{name: source[name] for name in _INHERITED if name in source},
        **{name: _FOREVER for name in limits if name in source},  # Each is known to some broker versions only.
        "message.timestamp.type": "CreateTime",
        "max.message.bytes": _roomy(source),
    }


def dlq_config(source: Mapping[str, str]) -> dict[str, str]:
    retention = int(source.get("retention.ms", 0))
    longer = -1 if retention < 0 else min(max(2 * retention, _MONTH_MS), 2**62)
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(longer),
        "retention.bytes": "-1",
        "max.message.bytes": _roomy(source),
    }


def _roomy(source: Mapping[str, str]) -> str:
    limit = int(source.get("max.message.bytes", _MEBIBYTE))
    return str(min(max(2 * limit, limit + _MEBIBYTE), 2**31 - 1))


class TopicAdmin:
    def __init__(self, admin: AdminClient, settings: ServiceSettings) -> None:
        self._admin = admin
        self._settings = settings
        self._configs: dict[str, dict[str, str]] = {}
        self._unchecked_modes = set(settings.topics)

    def prepare_own(self) -> None:
        """The state, key and verdict topics, without which nothing can be served."""
        settings, names = self._settings, self._settings.topic_names
        try:
            cluster = self._admin.list_topics(timeout=REQUEST_SECONDS)
            replicas = min(3, len(cluster.brokers))
            verdicts_config = {"cleanup.policy": "delete", "retention.ms": str(_MONTH_MS)}
            self._ensure(cluster, settings.name(names.verdicts), 1, replicas, verdicts_config)
            for name in map(settings.name, (names.state, names.keys)):
                partitions = self._ensure(cluster, name, STATE_PARTITIONS, replicas, _STATE_CONFIG)
                policy = self._config(name).get("cleanup.policy", "compact") if name in cluster.topics else "compact"
                if partitions < STATE_PARTITIONS or policy != "compact":
                    raise UsageError(
                        f"{name} needs {STATE_PARTITIONS} partitions and cleanup.policy=compact, or state is lost"
                    )
        except TopicError as fault:
            raise UnavailableError(str(fault)) from None
        except KafkaException as fault:
            raise UnavailableError(f"can't prepare the service's topics: {describe(fault)}") from None

    def survey(self, topics: Collection[str], known: Mapping[str, Route]) -> dict[str, Route]:
        """Raises KafkaException when the cluster can't be asked."""
        cluster = self._admin.list_topics(timeout=REQUEST_SECONDS)
        self._admin.poll(0)
        # A misspelt name would leave its topic in the default mode, unnoticed.
        for topic in sorted(self._unchecked_modes.difference(topics)):
            log.warning("the settings give a mode for %s, but no contract served here has that topic", topic)
        self._unchecked_modes.clear()

        def route(topic: str) -> Route:
            try:
                return self._route(cluster, topic, topics)
            except TopicError as fault:
                self._configs.pop(topic, None)
                return replace(known.get(topic, Route(topic)), problem=str(fault))

        # A new topic takes several requests, and no window closes until the survey ends.
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            new = {each.topic: each for each in pool.map(route, set(topics) - self._configs.keys())}
        return {topic: new.get(topic) or route(topic) for topic in topics}

    def forget_configs(self) -> None:
        self._configs.clear()

    def _route(self, cluster: ClusterMetadata, topic: str, sources: Collection[str]) -> Route:
        settings, mode = self._settings, self._settings.mode_of(topic)
        if not (source := self._partitions(cluster, topic)):
            raise TopicError("the topic doesn't exist, or may not be described")
        count, replicas, config = len(source), len(source[0].replicas), self._config(topic)
        valid = settings.name(settings.topic_names.valid, topic) if mode is Mode.ENFORCE else None
        dlq = settings.name(settings.topic_names.dlq, topic) if mode is not Mode.OBSERVE else None
        if valid in sources or dlq in sources:
            raise TopicError("one of its output topics is itself under contract")
        if valid and self._ensure(cluster, valid, count, replicas, valid_config(config)) < count:
            raise TopicError(f"{valid} has fewer partitions than the topic's {count}")
        dlq_partitions = self._ensure(cluster, dlq, count, replicas, dlq_config(config)) if dlq else 0
        return Route(topic, count, "compact" in config.get("cleanup.policy", ""), valid, dlq, dlq_partitions)

    def _partitions(self, cluster: ClusterMetadata, topic: str) -> dict[int, Any]:
        if topic not in cluster.topics:
            # Asking by name creates it, where the operator has set allow.auto.create.topics.
            cluster = self._admin.list_topics(topic, timeout=REQUEST_SECONDS)
        return cluster.topics[topic].partitions

    def _ensure(
        self, cluster: ClusterMetadata, name: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> int:
        """Creates or grows the topic where that is allowed, and returns its number of partitions."""
        present = len(self._partitions(cluster, name))
        if not self._settings.create_topics and not present:
            raise TopicError(f"{name} doesn't exist, and creating topics is turned off")
        if present >= partitions or not self._settings.create_topics:
            return present
        if present:
            done = self._admin.create_partitions([NewPartitions(name, partitions)], request_timeout=REQUEST_SECONDS)
        else:
            done = self._admin.create_topics(
                [NewTopic(name, partitions, replicas, config=config)], request_timeout=REQUEST_SECONDS
            )
        # Another worker may have been first.
        with _explaining(f"create or grow {name}", (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)):
            done[name].result()
        return partitions

    def _config(self, topic: str) -> dict[str, str]:
        if self._settings.read_topic_configs and topic not in self._configs:
            with _explaining(f"read the configuration of {topic}"):
                self._configs[topic] = topic_config(self._admin, topic)
        return self._configs.get(topic, {})


@contextmanager
def _explaining(action: str, harmless: tuple[int, ...] = ()) -> Iterator[None]:
    """A refusal is one topic's trouble. A broker that doesn't answer is everyone's."""
    try:
        yield
    except KafkaException as fault:
        if fault.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise
        if fault.args[0].code() not in harmless:
            raise TopicError(f"can't {action}: {describe(fault)}") from None

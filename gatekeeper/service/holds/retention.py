"""How near retention has come to the records that wait. It asks Kafka, as a topic that waits may have no owner."""

import time
from bisect import bisect_left
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import closing, suppress
from itertools import chain
from typing import NamedTuple

from cachetools import LRUCache, TTLCache
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.windows.timeline import ANCIENT_MS
from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import Records
from gatekeeper.kafka.admin import retention_bytes, retention_ms, topic_config
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients
from gatekeeper.kafka.positions import GroupPosition, group_positions
from gatekeeper.kafka.scan import Scan

_INTERVAL_SECONDS = 2.0
_CONFIG_SECONDS = 30
_SAMPLE = 50
_FRAMING_BYTES = 70
"""The most that Kafka adds to a record, which is when it has a batch to itself."""


class _Head(NamedTuple):
    """A partition's first waiting records."""

    time_ms: int
    record_bytes: float
    records: int


class Exposure(NamedTuple):
    oldest_ms: int = 0
    retention_ms: int | None = None
    bytes_used: float = 0.0
    """The share of `retention.bytes` that waits in the fullest partition."""

    def used(self, now_ms: int) -> float:
        return max(self.bytes_used, (now_ms - self.oldest_ms) / self.retention_ms if self.retention_ms else 0)


class RetentionWatch:
    def __init__(
        self, clients: Clients, admin: AdminClient, settings: ServiceSettings, now_ms: Callable[[], int]
    ) -> None:
        self._clients, self._admin, self._settings, self._now_ms = clients, admin, settings, now_ms
        self._executor = DaemonExecutor("retention")
        self._answer: Future[dict[str, Exposure]] | None = None
        self._due = 0.0
        self._configs = TTLCache[str, dict[str, str]](100_000, _CONFIG_SECONDS)
        self._heads = LRUCache[tuple[str, int, int], _Head | None](100_000)
        self.exposures: dict[str, Exposure] = {}

    def advance(self, waiting: Collection[str]) -> None:
        """An answer is dropped once its topic has flowed, as the next wait has other records."""
        if self._answer and self._answer.done():
            answer, self._answer, self._due = self._answer, None, time.monotonic() + _INTERVAL_SECONDS
            with suppress(KafkaException, UnavailableError):  # Meanwhile the last answer ages by the clock.
                self.exposures |= answer.result()
        self.exposures = {topic: each for topic, each in self.exposures.items() if topic in waiting}
        if waiting and not self._answer and time.monotonic() >= self._due:
            self._answer = self._executor.submit(self._measure, [*waiting])

    def _measure(self, topics: list[str]) -> dict[str, Exposure]:
        cluster = self._admin.list_topics(timeout=REQUEST_SECONDS)
        positions, found = group_positions(self._admin, self._settings.group, cluster, topics), {}
        for topic in topics:
            try:
                found[topic] = self._exposure(topic, positions.get(topic, {}))
            except (KafkaException, UnavailableError):  # It may be why the topic waits, which has its own alert.
                found[topic] = self.exposures.get(topic, Exposure())
        return found

    def _exposure(self, topic: str, positions: dict[int, GroupPosition]) -> Exposure:
        skips_old = self._settings.start_from == "latest"
        behind = {n: each for n, each in positions.items() if each.lag and not (skips_old and each.committed is None)}
        if not behind or not self._settings.read_topic_configs:
            return Exposure()
        if (config := self._configs.get(topic)) is None:
            config = self._configs[topic] = topic_config(self._admin, topic)
        most_ms, most_bytes = retention_ms(config), retention_bytes(config)
        if not (most_ms or most_bytes) or not (heads := self._read_heads(topic, behind)):
            return Exposure()
        waiting_bytes = max(each.record_bytes * behind[number].lag for number, each in heads.items())
        oldest_ms = min(each.time_ms for each in heads.values())
        return Exposure(oldest_ms, most_ms, waiting_bytes / most_bytes if most_bytes else 0)

    def _read_heads(self, topic: str, positions: dict[int, GroupPosition]) -> dict[int, _Head]:
        known = {number: self._heads.get((topic, number, each.next_offset)) for number, each in positions.items()}
        spans = {
            number: range(max(each.log.start, each.next_offset - _SAMPLE), each.log.stop)
            for number, each in positions.items()
            if not (head := known[number]) or head.records < _SAMPLE
        }
        read: dict[int, list[Records]] = {number: [] for number in spans}
        if spans:
            with closing(self._clients.consumer(self._settings.group)) as consumer:
                # Aborted records and compaction leave gaps, so it reads on until it has enough.
                for batch in chain.from_iterable(scan := Scan(consumer, topic, spans, batch_records=2 * _SAMPLE)):
                    read[batch.partition].append(batch.records)
                    if sum(map(len, read[batch.partition])) >= 2 * _SAMPLE:
                        scan.leave(batch.partition)
        for number, parts in read.items():
            offset, before = positions[number].next_offset, known[number]
            known[number] = _head(parts, offset, before.time_ms if before else self._now_ms())
            self._heads[topic, number, offset] = known[number]
        return {number: head for number, head in known.items() if head}


def _head(parts: list[Records], next_offset: int, seen_ms: int) -> _Head | None:
    """Kafka deletes a segment by its newest timestamp, so a late record lasts as long as those before it."""
    offsets, timestamps = [o for part in parts for o in part.offsets], [t for part in parts for t in part.timestamps]
    if (first := bisect_left(offsets, next_offset)) == len(offsets):
        return None
    sizes = [
        len(key or b"") + len(value or b"") + sum(len(name) + len(content or b"") for name, content in headers or ())
        for part in parts
        for key, value, headers in zip(part.keys, part.values, part.headers, strict=True)
    ][first:]
    time_ms = max(timestamps[: first + 1])
    return _Head(time_ms if time_ms > ANCIENT_MS else seen_ms, _FRAMING_BYTES + sum(sizes) / len(sizes), len(sizes))

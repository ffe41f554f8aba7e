"""Follows one target's source topic, a step at a time, and keeps proof of how far it has been read."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.rules import Target
from gatekeeper.engine.references.orphans import AFTER_ALL, Parents
from gatekeeper.engine.references.parent_records import ParentDecoder
from gatekeeper.engine.references.waiting import LONG_AGO, Standing
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records
from gatekeeper.kafka.clients import BATCH_BYTES, Clients
from gatekeeper.kafka.pump import PartitionBuffer, Poller
from gatekeeper.keystore.database import Database
from gatekeeper.keystore.parents import ParentKeys, ParentLog
from gatekeeper.parents.loader import ParentLoader, identity, is_outdated, may_be_stale
from gatekeeper.parents.survey import denial, stable_ends, survey

_BATCH_RECORDS = 4_000
_POLL_SECONDS = 0.1
_SURVEY_SECONDS = 1.0
_IDLE_SURVEY_SECONDS = 5.0
_SMALL_FETCHES = {"max.partition.fetch.bytes": 2**17, "queued.min.messages": _BATCH_RECORDS}
"""Parents are small, and the client takes several times their size for each that it holds."""
_BEHIND_SECONDS = 3 * _IDLE_SURVEY_SECONDS


class OutdatedError(Exception):
    """The topic is no longer the one that was read. A new reader starts again."""


@dataclass(frozen=True)
class ParentSource:
    clients: Clients
    settings: ServiceSettings
    target: Target
    versions: Sequence[Topic]
    """Those that have the target, newest first."""
    writers_for: Callable[[Records], Writers]
    now_ms: Callable[[], int]


class _Mark(NamedTuple):
    """Once these ends are reached, all is read that was there at that time."""

    asked_at: float
    asked_ms: int
    ends: Mapping[int, int]


def store_name(target: Target) -> str:
    """No topic can have it."""
    return f"parents of {target.contract_id}#{target.event_type} {target}"


class ParentReader:
    """A step may be tried again after a KafkaException or a RegistryError. After any other, it must be closed."""

    def __init__(self, source: ParentSource, database: Database) -> None:
        self._source, self._name = source, source.target.topic
        self.decoder = ParentDecoder(source.target, source.versions)
        self._admin = source.clients.unconnected_admin()
        self._written: _Mark | None = None
        self._committed: _Mark | None = None
        self._current_at = self._complete_at = self._asked_at = self._surveyed_at = LONG_AGO
        self._topic = survey(self._admin, self._name, reads_configs=source.settings.read_topic_configs)
        self._keys = self._open(database)
        self._loader = ParentLoader(self._keys, self.decoder, source.now_ms)
        self._buffers: dict[int, PartitionBuffer] = {}
        self._consumer = source.clients.consumer(source.settings.group, _SMALL_FETCHES)
        self._poller = Poller(self._consumer, {self._name: self._buffers})

    @property
    def standing(self) -> Standing:
        unprovable_until_ms = AFTER_ALL if self.doubt else self._keys.log.erasure.until_ms
        return Standing(Parents(self._keys, unprovable_until_ms), self._current_at, self._complete_at)

    @property
    def doubt(self) -> str:
        """Why a value's absence proves nothing, if it doesn't."""
        if self._keys.log.has_ciphertext:
            return f"{self._source.target} is encrypted"
        if self._keys.log.erasure.unprovable_until_ms == AFTER_ALL:
            return f"compaction may have left of a parent in {self._name} only a record that doesn't have its value"
        if self._topic.is_whole:
            return ""
        policy = "isn't purely compacted" if self._topic.config else "its cleanup.policy can't be read"
        return f"records have been deleted from {self._name}, and {'it ' * bool(self._topic.config)}{policy}"

    @property
    def count(self) -> int:
        return self._keys.log.count

    @property
    def progress(self) -> tuple[int, int]:
        """The number of offsets read, and the number in all."""
        logs, positions = self._topic.logs, self._keys.log.positions
        unread = sum(len(range(max(log.start, positions.get(each, 0)), log.stop)) for each, log in logs.items())
        return (total := sum(map(len, logs.values()))) - unread, total

    @property
    def blocked(self) -> list[int]:
        """The partitions in which reading stands still before an open transaction."""
        ends = self._written.ends if self._written else {}
        return [each for each, end in ends.items() if (it := self._buffers[each]).met_end and it.read_until < end]

    def step(self, *, is_awaited: bool) -> None:
        """Blocks for a moment. Unless it `is_awaited`, the topic's ends are asked for only now and then."""
        now = time.monotonic()
        is_due = now >= self._surveyed_at + (_SURVEY_SECONDS if is_awaited else _IDLE_SURVEY_SECONDS)
        try:
            if is_due:
                self._survey()
            if not self._committed and (is_due or (is_awaited and now >= self._asked_at + _POLL_SECONDS)):
                self._asked_at, asked_ms = time.monotonic(), self._source.now_ms()
                ends = stable_ends(self._admin, self._name, [*self._buffers])
                self._committed = _Mark(self._asked_at, asked_ms, ends)
        except KafkaException:
            # After a broker is lost, librdkafka can go on asking that one for minutes. A new client doesn't.
            self._admin, self._surveyed_at = self._source.clients.unconnected_admin(), LONG_AGO
            raise
        if not self._reach_marks():
            self._read()
            self._reach_marks()
        if is_due:
            self._keys.save()

    def close(self) -> None:
        self._consumer.close()

    def _open(self, database: Database) -> ParentKeys:
        topic, now_ms, name = self._topic, self._source.now_ms(), store_name(self._source.target)
        keys = ParentKeys(database, name)
        if not (is_outdated(keys.log, topic, self.decoder) or may_be_stale(keys.log, topic, now_ms)):
            keys.warm_up()
            return keys
        keys.erase()
        keys, began = ParentKeys(database, name), sum(each.start for each in topic.logs.values())
        keys.log = ParentLog(identity(topic, self.decoder), began=began, current_ms=now_ms)
        return keys

    def _survey(self) -> None:
        self._surveyed_at, asked_ms, log = time.monotonic(), self._source.now_ms(), self._keys.log
        self._topic = topic = survey(self._admin, self._name, reads_configs=self._source.settings.read_topic_configs)
        marks = (mark.ends for mark in (self._written, self._committed) if mark)
        if is_outdated(log, topic, self.decoder) or any(
            end > topic.logs[n].stop for it in marks for n, end in it.items()
        ):
            raise OutdatedError
        for number in topic.logs.keys() - self._buffers.keys():
            self._buffers[number], offset = PartitionBuffer(), log.positions.setdefault(number, 0)
            self._buffers[number].open(offset)
            self._consumer.incremental_assign([TopicPartition(self._name, number, offset or OFFSET_BEGINNING)])
        ends = {number: each.stop for number, each in topic.logs.items()}
        self._written = self._written or _Mark(self._surveyed_at, asked_ms, ends)

    def _read(self) -> None:
        is_retry = any(each.records for each in self._buffers.values())
        for event in () if is_retry else self._poller.poll(_BATCH_RECORDS, BATCH_BYTES // 4, _POLL_SECONDS):
            is_denied = event.error().code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            raise denial(self._name) if is_denied else KafkaException(event.error())
        for number, buffer in self._buffers.items():
            if buffer.rewound_to >= 0:
                self._keys.log.identity = ""
                self._keys.save()
                raise OutdatedError
            if buffer.read_until > self._keys.log.positions[number]:
                records, is_behind = buffer.records, time.monotonic() > self._current_at + _BEHIND_SECONDS
                self._note_start(number)
                writers = self._source.writers_for(records)
                self._loader.load(self._topic, number, records, buffer.read_until, writers, is_behind=is_behind)
                buffer.discard(len(records))

    def _note_start(self, partition: int) -> None:
        """Retention may have deleted unread records since the survey. The last fetch shows that, at no cost."""
        start, _ = self._consumer.get_watermark_offsets(TopicPartition(self._name, partition), cached=True)
        if start > (log := self._topic.logs[partition]).start:
            self._topic = replace(self._topic, logs={**self._topic.logs, partition: range(start, log.stop)})

    def _reach_marks(self) -> bool:
        """True if there is new proof."""
        log, before = self._keys.log, (self._current_at, self._complete_at)
        for mark in filter(None, (self._written, self._committed)):
            if all(log.positions[number] >= end for number, end in mark.ends.items()):
                self._current_at, log.current_ms = max(self._current_at, mark.asked_at), mark.asked_ms
                if mark is self._written:
                    self._complete_at, self._written = mark.asked_at, None
                else:
                    self._committed = None
        if time.monotonic() <= self._current_at + _BEHIND_SECONDS:
            log.gapped = []
        return before != (self._current_at, self._complete_at)

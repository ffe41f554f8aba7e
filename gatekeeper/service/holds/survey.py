"""Reads and judges a stretch of all a topic's partitions, whoever owns them, and commits nothing.

One worker's batch can't show a topic's share: it may hold one partition of many, or one that is far ahead of the rest.
"""

import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from cachetools import LRUCache
from confluent_kafka import Consumer, TopicPartition

from gatekeeper.config import ALL_DENIED
from gatekeeper.controls.stored import Hold
from gatekeeper.engine.floods.criteria import Blame, Blamer, Criterion
from gatekeeper.engine.floods.ruling import Clearance, Doubt, Flood, Stretch, rule_on
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.kafka.clients import BATCH_BYTES, REQUEST_SECONDS, Clients
from gatekeeper.kafka.positions import GroupPosition
from gatekeeper.kafka.scan import Scan, committed_span
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.resolver import SchemaResolver

_RECORDS = 2_000
"""On either side of the doubt, in all partitions together."""
_ON_TIME_MS = 15_000
_MOST_LOOKUPS = 10
_REGISTRY_REST_SECONDS = 30.0
_at_once = threading.Semaphore(4)


class GuardTerms(NamedTuple):
    """When any of these changes, all that has been learned of a topic's rejections is void."""

    rulebook: Rulebook
    criteria: list[Criterion]
    last_hold: Hold | None
    """Lifted, or else accepted."""
    waived_until: Mapping[str, int]
    """By rule, when its last waiver ends or has ended."""
    partitions: int


@dataclass(frozen=True)
class SurveyQuestion:
    partitions: int
    doubts: Mapping[int, Doubt]
    record_bytes: int
    writers: Writers
    known: Mapping[int, Mapping[int, Blame]]
    """By partition and offset, the rejections that take state to find."""
    judged_until: Mapping[int, int] | None
    """If such rejections are in doubt, only what this worker has judged can be counted."""


@dataclass(frozen=True)
class SurveyTools:
    clients: Clients
    group: str
    new_resolver: Callable[[str], SchemaResolver]
    positions: Callable[[str], Mapping[int, GroupPosition]]
    now_ms: Callable[[], int]


class Surveyor:
    """Answers one question at a time, in a thread. Raises KafkaException or UnavailableError."""

    def __init__(self, tools: SurveyTools, topic: str, terms: GuardTerms, criterion: Criterion) -> None:
        self._tools, self._topic, self._criterion, self._waived_until = tools, topic, criterion, terms.waived_until
        self._rulebook, last_hold = terms.rulebook.limited_to(terms.rulebook.majors), terms.last_hold
        self._blamer = Blamer(criterion, self._rulebook)
        self._rejudged_until = last_hold.rejudged_until if last_hold else {}
        self._accepted = last_hold.offsets if last_hold and not last_hold.is_lifted else None
        self._resolver = tools.new_resolver(topic)
        self._writers = LRUCache[SchemaRef, WriterSchema](1_000)
        self._lookups_left = 0
        self._registry_due = 0.0

    def answer(self, question: SurveyQuestion) -> Flood | Clearance:
        self._lookups_left, numbers = _MOST_LOOKUPS, list(question.judged_until or range(question.partitions))
        wanted = min(_RECORDS, BATCH_BYTES // question.record_bytes) // len(numbers)
        wanted = max(wanted, 3 * self._criterion.span // 2)
        with _at_once, closing(self._tools.clients.consumer(self._tools.group)) as consumer:
            logs = {number: committed_span(consumer, self._topic, number) for number in numbers}
            if deleted := {n: logs[n].start for n, each in question.doubts.items() if each.offset < logs[n].start}:
                return Clearance(deleted, {})  # Only this worker's memory has them, so they can't wait.
            delays = {number: each.delay_ms for number, each in question.doubts.items() if each.delay_ms}
            stretches = self._stretches(consumer, question, logs, wanted, delays)
            # A clock is corrected only against partitions that are on time. All may carry the time of old events.
            latest = (each.timestamps[-1] for n, each in stretches.items() if n not in delays and each.timestamps)
            if delays and max(latest, default=0) < self._tools.now_ms() - _ON_TIME_MS:
                stretches = self._stretches(consumer, question, logs, wanted, {})
        # An offset beyond the log is of a topic that has been deleted since.
        accepted = self._accepted and {n: each for n, each in self._accepted.items() if n in logs and each in logs[n]}
        return rule_on(self._criterion, stretches, question.doubts, accepted)

    def _stretches(
        self,
        consumer: Consumer,
        question: SurveyQuestion,
        logs: Mapping[int, range],
        wanted: int,
        delays: Mapping[int, int],
    ) -> dict[int, Stretch]:
        """Around the time of the earliest record in doubt."""
        doubts = question.doubts
        time_ms, first = min((each.timestamp_ms + delays.get(number, 0), number) for number, each in doubts.items())
        fixed = {number: doubts[number].offset for number in (first, *delays)}
        read = partial(self._read, consumer, question, logs, wanted=wanted)
        asked = [TopicPartition(self._topic, each, max(0, time_ms)) for each in logs if each not in fixed]
        answers = consumer.offsets_for_times(asked, timeout=REQUEST_SECONDS) if asked else []
        by_time = {each.partition: each.offset if each.offset >= 0 else logs[each.partition].stop for each in answers}
        stretches = read(by_time | fixed)
        # The broker points far back if a stray date lies there, or if very many records have this one.
        if astray := [number for number in by_time if stretches[number].end_ms <= time_ms]:
            places = {number: each.next_offset for number, each in self._tools.positions(self._topic).items()}
            places |= {number: each.offset for number, each in doubts.items()}
            stretches |= read({number: max(by_time[number], places.get(number, 0)) for number in astray})
            stretches |= read({number: logs[number].stop for number in astray if stretches[number].end_ms < time_ms})
        for number, delay_ms in delays.items():
            stretches[number].timestamps = [each + delay_ms for each in stretches[number].timestamps]
        return stretches

    def _read(
        self,
        consumer: Consumer,
        question: SurveyQuestion,
        logs: Mapping[int, range],
        anchors: Mapping[int, int],
        wanted: int,
    ) -> dict[int, Stretch]:
        ends = question.judged_until or {number: log.stop for number, log in logs.items()}
        spans = {
            n: range(max(log.start, min(anchors[n], ends[n]) - wanted), ends[n])
            for n, log in logs.items()
            if n in anchors
        }
        stretches = {n: Stretch([], [], {}, has_earlier=span.start > logs[n].start) for n, span in spans.items()}
        scan = Scan(consumer, self._topic, spans, batch_records=wanted)
        # Compaction and transaction markers leave gaps, so those after the doubt are counted as they come.
        for batch in chain.from_iterable(scan):
            stretch, number = stretches[batch.partition], batch.partition
            stretch.offsets += batch.records.offsets
            stretch.timestamps += batch.records.timestamps
            stretch.blames |= self._blames(batch, question.writers, anchors[number])
            if len(stretch.offsets) - bisect_left(stretch.offsets, anchors[number]) >= wanted:
                stretch.has_later = batch.next_offset < ends[number]
                scan.leave(number)
        for number in stretches.keys() & question.known.keys():
            stretches[number].blames |= question.known[number]
        return stretches

    def _blames(self, batch: PartitionBatch, given: Writers, anchor: int) -> dict[int, Blame]:
        records, now_ms = batch.records, self._tools.now_ms()
        named = named_schemas(records.schemas)
        unknown = Counter(each for each in records.schemas if each in named and each not in given)
        unanswered = self._look_up([each for each, _ in unknown.most_common() if each not in self._writers])
        writers = {each: given.get(each) or self._writers.get(each) or missing_schema(each) for each in named}
        rejudged = range(bisect_left(records.offsets, self._rejudged_until.get(batch.partition, 0)))
        screening = screen(self._rulebook, records, writers, now_ms, rejudged=[rejudged])
        screening.explain()
        blames = self._blamer.blames(records, screening.violations_in(slice(0, len(records))), writers, now_ms)
        return {
            records.offsets[row]: each
            for row, each in blames.items()
            if records.schemas[row] not in unanswered
            and not (records.offsets[row] < anchor and self._was_waived(each, records.timestamps[row]))
        }

    def _was_waived(self, blame: Blame, time_ms: int) -> bool:
        return all(rule in self._waived_until and time_ms < self._waived_until[rule] for rule in blame.rules)

    def _look_up(self, schemas: list[SchemaRef]) -> set[SchemaRef]:
        """Returns those that the registry can't say of. Garbage can name any id, so the rare ones count as missing."""
        if time.monotonic() < self._registry_due:
            return set(schemas)
        asked = schemas[: self._lookups_left]
        self._lookups_left -= len(asked)
        try:
            answers = self._resolver.resolve(asked, [ALL_DENIED]) if asked else {}
        except RegistryError:
            self._registry_due = time.monotonic() + _REGISTRY_REST_SECONDS
            return set(schemas)
        self._writers.update({each: answer or missing_schema(each) for each, answer in answers.items()})
        return set()

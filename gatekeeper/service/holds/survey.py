"""Reads a stretch of all a topic's partitions, whoever owns them, and commits nothing.

One worker's batch can't show a topic's share: it may hold one partition of many, or one that is far ahead of the rest.
"""

import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

from confluent_kafka import Consumer, TopicPartition

from gatekeeper.engine.floods.criteria import Blame, Criterion
from gatekeeper.engine.floods.ruling import Clearance, Flood, rule_on
from gatekeeper.engine.floods.stretch import Doubt, Stretch
from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.clients import BATCH_BYTES, REQUEST_SECONDS, Clients
from gatekeeper.kafka.positions import GroupPosition
from gatekeeper.kafka.scan import Scan, committed_span
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.service.holds.survey_judge import GuardTerms, SurveyJudge

_RECORDS = 2_000
"""On either side of the doubt, in all partitions together."""
_ON_TIME_MS = 15_000
_at_once = threading.Semaphore(4)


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
        self._tools, self._topic, self._criterion, hold = tools, topic, criterion, terms.last_hold
        self._judge = SurveyJudge(terms, criterion, tools.new_resolver(topic), tools.now_ms)
        self._accepted = hold.offsets if hold and not hold.is_lifted else None

    def answer(self, question: SurveyQuestion) -> Flood | Clearance:
        self._judge.begin_survey()
        numbers = list(question.judged_until or range(question.partitions))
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
        # An offset outside the log has been deleted since, or its whole topic has.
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
        stretches = read(anchors := by_time | fixed)
        for number in delays:
            stretches[number].set_clock(doubts[number])
        time_ms = stretches[first].written_ms(doubts[first].offset, default=time_ms)  # Its own date may be a stray one.
        # The broker points far back if a stray date lies there, or if very many records have this one.
        if astray := [number for number in by_time if stretches[number].end_ms <= time_ms]:
            places = {number: each.next_offset for number, each in self._tools.positions(self._topic).items()}
            places |= {number: each.offset for number, each in doubts.items()}
            anchors |= (guesses := {number: max(by_time[number], places.get(number, 0)) for number in astray})
            stretches |= read(guesses)
        # Bisects for what is still at another time: without it, the doubted partition would be counted alone.
        spans, sought = {number: logs[number] for number in by_time}, set[int]()
        while spans := {n: rest for n, it in spans.items() if (rest := stretches[n].narrow(it, anchors[n], time_ms))}:
            anchors = {number: span[len(span) // 2] for number, span in spans.items()}
            stretches |= read(anchors)
            sought.update(spans)
        return stretches | read({number: stretches[number].offset_at(time_ms, logs[number].stop) for number in sought})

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
            stretch.blames |= self._judge.blames(batch, question.writers, anchors[number])
            if len(stretch.offsets) - bisect_left(stretch.offsets, anchors[number]) >= wanted:
                stretch.has_later = batch.next_offset < ends[number]
                scan.leave(number)
        for number in stretches.keys() & question.known.keys():
            stretches[number].blames |= question.known[number]
        return stretches

"""Reading fixed spans of a topic. Partitions are assigned, so no group is joined and nothing is committed."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from gatekeeper.engine.duplicates.in_step import LOOKAHEAD, counts_in_step, written_times
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, REQUEST_SECONDS
from gatekeeper.kafka.pump import CROWDED_BYTES, PartitionBuffer, Poller

_PATIENCE_SECONDS = 30

Progress = Callable[[int, int], None]
"""Takes the number of offsets read, and the number in all."""
ProgressBar = Callable[[str], AbstractContextManager[Progress]]
"""Takes a title."""


class Scan:
    """Yields batches of a bounded size. Only a partition's last can be empty, and it goes on to its span's end.

    Raises KafkaException or UnavailableError.
    """

    def __init__(
        self,
        consumer: Consumer,
        topic: str,
        spans: Mapping[int, range],
        progress: Progress = lambda *_: None,
        batch_records: int = BATCH_RECORDS,
        *,
        awaits_transactions: bool = False,
        in_step: bool = False,
    ) -> None:
        """Unless it awaits them, a span ends early at an open transaction. In step, batches come in order of time."""
        self._consumer = consumer
        self._topic = topic
        self._spans = spans
        self._progress = progress
        self._batch_records = batch_records
        self._awaits_transactions = awaits_transactions
        self._in_step = in_step
        self._paused: set[int] = set()
        self._buffers = {number: PartitionBuffer() for number, span in spans.items() if span}
        for number, buffer in self._buffers.items():
            buffer.open(spans[number].start)

    def __iter__(self) -> Iterator[list[PartitionBatch]]:
        topic, spans, buffers = self._topic, self._spans, self._buffers
        self._consumer.incremental_assign(
            [TopicPartition(topic, each, spans[each].start or OFFSET_BEGINNING) for each in buffers]
        )
        poller, total = Poller(self._consumer, {topic: buffers}), sum(map(len, spans.values()))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while buffers:
            for event in poller.poll(min(self._batch_records, self._unread()), BATCH_BYTES, 0.1):
                raise KafkaException(event.error())
            if batches := self._take():
                yield batches
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise UnavailableError(f"Kafka sent no record of {topic} for {_PATIENCE_SECONDS} s")
            self._progress(total - self._unread(), total)

    def leave(self, partition: int) -> None:
        """Reads no more of it."""
        if self._buffers.pop(partition, None):
            if partition in self._paused:  # The client would remember it.
                self._consumer.resume([TopicPartition(self._topic, partition)])
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])

    def _unread(self) -> int:
        return sum(max(0, self._spans[number].stop - buffer.read_until) for number, buffer in self._buffers.items())

    def _take(self) -> list[PartitionBatch]:
        buffers, spans, limit = self._buffers, self._spans, self._batch_records
        if any(buffer.rewound_to >= 0 for buffer in buffers.values()):
            raise UnavailableError(f"{self._topic} was truncated or recreated while it was read; try again")
        held = {number: bisect_left(each.records.offsets, spans[number].stop) for number, each in buffers.items()}
        ended = {
            number
            for number, each in buffers.items()
            if each.read_until >= spans[number].stop or (each.met_end and not self._awaits_transactions)
        }
        counts = held
        looked_at = {number: min(count, limit + LOOKAHEAD) for number, count in held.items()} if self._in_step else held
        times = {each: written_times(buffers[each].records.timestamps[:count]) for each, count in looked_at.items()}
        if self._in_step:
            counts = counts_in_step(times, looked_at, {each for each in ended if looked_at[each] == held[each]}, limit)
            self._bound(counts, ended)
        return [
            self._batch(number, count, times[number], is_last=is_last)
            for number, count in counts.items()
            if (is_last := number in ended and count == held[number]) or count
        ]

    def _bound(self, counts: Mapping[int, int], ended: set[int]) -> None:
        is_crowded = sum(buffer.size for buffer in self._buffers.values()) > CROWDED_BYTES
        for number, buffer in self._buffers.items():
            is_full = number in ended or buffer.is_full(counts[number], number in self._paused, is_crowded)
            if is_full != (number in self._paused):
                (self._consumer.pause if is_full else self._consumer.resume)([TopicPartition(self._topic, number)])
                self._paused ^= {number}

    def _batch(self, number: int, count: int, times: list[int], *, is_last: bool) -> PartitionBatch:
        buffer = self._buffers[number]
        next_offset = self._spans[number].stop if is_last else buffer.offset_after(count)
        records = buffer.first(count)
        buffer.discard(count)
        log_start, _ = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
        if is_last:
            self.leave(number)
        return PartitionBatch(number, records, next_offset, log_start, written_ms=times[:count])


def committed_span(consumer: Consumer, topic: str, partition: int) -> range:
    """It ends before any open transaction."""
    return range(*consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=REQUEST_SECONDS))


def spans_since(consumer: Consumer, topic: str, spans: Mapping[int, range], time_ms: int) -> dict[int, range]:
    """Cuts off only records from before this time. Older ones may remain, as times can go back in a log."""
    if time_ms <= 0:
        return dict(spans)
    pointed = _offsets_at(consumer, topic, spans, time_ms)
    # A broker that finds nothing even at time 0 has no index of times, as the sandbox's hasn't.
    indexed = _offsets_at(consumer, topic, {each: spans[each] for each in spans.keys() - pointed.keys()}, 0)
    starts = {each: spans[each].stop for each in indexed} | pointed
    return {each: span[max(0, starts.get(each, 0) - span.start) :] for each, span in spans.items()}


def _offsets_at(consumer: Consumer, topic: str, spans: Mapping[int, range], time_ms: int) -> dict[int, int]:
    asked = [TopicPartition(topic, number, time_ms) for number, span in spans.items() if span]
    answers = consumer.offsets_for_times(asked, timeout=REQUEST_SECONDS) if asked else []
    if error := next((each.error for each in answers if each.error), None):
        raise KafkaException(error)
    return {each.partition: each.offset for each in answers if each.offset >= 0}

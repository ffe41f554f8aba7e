"""Reading fixed spans of a topic. Partitions are assigned, so no group is joined and nothing is committed."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, REQUEST_SECONDS
from gatekeeper.kafka.pump import PartitionBuffer, Poller

_PATIENCE_SECONDS = 30

Progress = Callable[[int, int], None]
"""Takes the number of offsets read, and the number in all."""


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
    ) -> None:
        """Unless it awaits them, a span ends early at an open transaction."""
        self._consumer = consumer
        self._topic = topic
        self._spans = spans
        self._progress = progress
        self._batch_records = batch_records
        self._awaits_transactions = awaits_transactions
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
            if batches := [batch for number in list(buffers) if (batch := self._take(number))]:
                yield batches
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise UnavailableError(f"Kafka sent no record of {topic} for {_PATIENCE_SECONDS} s")
            self._progress(total - self._unread(), total)

    def leave(self, partition: int) -> None:
        """Reads no more of it."""
        if self._buffers.pop(partition, None):
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])

    def _unread(self) -> int:
        return sum(self._spans[number].stop - buffer.read_until for number, buffer in self._buffers.items())

    def _take(self, number: int) -> PartitionBatch | None:
        buffer, stop = self._buffers[number], self._spans[number].stop
        if buffer.rewound_to >= 0:
            raise UnavailableError(f"{self._topic} was truncated or recreated while it was read; try again")
        is_last = buffer.read_until >= stop or (buffer.met_end and not self._awaits_transactions)
        if not (records := buffer.records) and not is_last:
            return None
        buffer.discard(len(records))
        log_start, _ = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
        if is_last:
            self.leave(number)
        within = records.part(0, bisect_left(records.offsets, stop))
        return PartitionBatch(number, within, stop if is_last else buffer.read_until, log_start)


def committed_span(consumer: Consumer, topic: str, partition: int) -> range:
    """It ends before any open transaction."""
    return range(*consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=REQUEST_SECONDS))

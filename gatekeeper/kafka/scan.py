"""Reading fixed spans of a topic. Partitions are assigned, so no group is joined and nothing is committed."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError
from gatekeeper.formats.records import Records
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, REQUEST_SECONDS, describe
from gatekeeper.kafka.pump import PartitionBuffer, sort_messages

_PATIENCE_SECONDS = 30

Progress = Callable[[int, int], None]
"""Takes the number of offsets read, and the number in all."""


class Piece(NamedTuple):
    """One partition's next records. Only its last piece can be empty."""

    partition: int
    records: Records
    is_last: bool
    log_start: int
    """Retention has deleted all before this offset. Negative when the broker has not said."""


class Scan:
    """Yields batches of a bounded size. Raises KafkaException or UnavailableError."""

    def __init__(
        self,
        consumer: Consumer,
        topic: str,
        spans: Mapping[int, range],
        progress: Progress = lambda *_: None,
        batch_records: int = BATCH_RECORDS,
    ) -> None:
        self._consumer = consumer
        self._topic = topic
        self._spans = spans
        self._progress = progress
        self._batch_records = batch_records
        self._record_bytes = BATCH_BYTES // 16
        self._inboxes = {number: PartitionBuffer() for number, span in spans.items() if span}
        for number, inbox in self._inboxes.items():
            inbox.is_open, inbox.read_until = True, spans[number].start

    def __iter__(self) -> Iterator[list[Piece]]:
        spans, inboxes = self._spans, self._inboxes
        self._consumer.incremental_assign([TopicPartition(self._topic, each, spans[each].start) for each in inboxes])
        total, deadline = sum(map(len, spans.values())), time.monotonic() + _PATIENCE_SECONDS
        while inboxes:
            ended = self._fill()
            if batch := [piece for number in list(inboxes) if (piece := self._take(number, number in ended))]:
                yield batch
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise UnavailableError(f"Kafka sent nothing of {self._topic} for {_PATIENCE_SECONDS} s")
            self._progress(total - sum(spans[number].stop - each.read_until for number, each in inboxes.items()), total)

    def leave(self, partition: int) -> None:
        """Reads no more of it."""
        if self._inboxes.pop(partition, None):
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])

    def _fill(self) -> set[int | None]:
        """Returns the partitions that have no more to give."""
        # Sized by the records seen so far, since the client limits a batch only by count.
        unread = sum(self._spans[number].stop - inbox.read_until for number, inbox in self._inboxes.items())
        messages = self._consumer.consume(
            max(1, min(self._batch_records, BATCH_BYTES // self._record_bytes, unread)), 0.1
        )
        events: list[Message] = []
        if size := sort_messages(messages, {self._topic: self._inboxes}, events):
            self._record_bytes = size // len(messages) + 1
        for event in events:
            if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
        return {event.partition() for event in events}

    def _take(self, number: int, has_ended: bool) -> Piece | None:
        inbox, stop = self._inboxes[number], self._spans[number].stop
        if inbox.rewound_to >= 0:
            raise UnavailableError(f"{self._topic} was truncated or recreated while it was read")
        is_last = has_ended or inbox.read_until >= stop
        if not inbox.records and not is_last:
            return None
        records, inbox.records = inbox.records, Records()
        log_start, _ = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
        if is_last:
            self.leave(number)
        return Piece(number, records.part(0, bisect_left(records.offsets, stop)), is_last, log_start)


def committed_span(consumer: Consumer, topic: str, partition: int) -> range:
    """It ends before any open transaction."""
    return range(*consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=REQUEST_SECONDS))


def cleanup_policy(admin: AdminClient, settings: ServiceSettings, topic: str) -> str | None:
    """None where the settings forbid asking."""
    if not settings.read_topic_configs:
        return None
    resource = ConfigResource(ResourceType.TOPIC, topic)
    described = admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
    return str(described[resource].result()["cleanup.policy"].value)


@contextmanager
def reporting_faults(topic: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as fault:
        raise UnavailableError(f"Kafka could not be used for {topic}: {describe(fault)}") from None

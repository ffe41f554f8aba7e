"""This worker's place in the consumer group: the partitions that it owns, and reading them."""

import logging
import time
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from gatekeeper.errors import UnavailableError
from gatekeeper.kafka import pump
from gatekeeper.kafka.clients import BATCH_BYTES, describe
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.service.partition import OwnedPartition

log = logging.getLogger(__name__)

LINGER_SECONDS = 0.1
_MAX_CHUNK_RECORDS = 1_000


class GroupConsumer:
    def __init__(self, consumer: Consumer) -> None:
        self.consumer = consumer
        self.partitions: dict[str, dict[int, OwnedPartition]] = {}
        self.joined = False
        self.changed = False
        """Set whenever the partitions change; the worker clears it."""
        self.token: bytes | None = None
        """The group generation in which the last batch was read. It fences that batch's commit."""
        self.denied: dict[str, str] = {}
        """Topics that the consumer has just been refused, and why; the worker clears it."""
        self._inboxes: dict[str, dict[int, PartitionBuffer]] = {}
        self._subscribed: set[str] = set()
        self._record_bytes = BATCH_BYTES // 16

    def __iter__(self) -> Iterator[OwnedPartition]:
        return (partition for owned in self.partitions.values() for partition in owned.values())

    def owns(self, partition: OwnedPartition) -> bool:
        return self.partitions.get(partition.topic, {}).get(partition.number) is partition

    def subscribe(self, topics: set[str]) -> None:
        if topics == self._subscribed:
            return
        self._subscribed, self.joined = topics, False
        if topics:
            self.consumer.subscribe(sorted(topics), on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)
        else:
            self.consumer.unsubscribe()

    def read(self, records: int, size: int, seconds: float) -> None:
        """Fills the inboxes until one of the limits is reached. Rebalances happen only in here."""
        deadline = time.monotonic() + seconds
        while True:
            # In chunks sized by the records seen so far, since the client limits a batch only by count.
            wanted = max(1, min(records, size // self._record_bytes, _MAX_CHUNK_RECORDS))
            messages = self.consumer.consume(wanted, max(0.0, deadline - time.monotonic()))
            events: list[Any] = []
            taken = pump.sort_messages(messages, self._inboxes, events)
            for event in events:
                self._handle(event)
            if taken:
                self._record_bytes = taken // len(messages) + 1
            records, size = records - len(messages), size - taken
            if len(messages) < wanted or records <= 0 or size <= 0 or (seconds and time.monotonic() > deadline):
                break
        token = self.consumer.consumer_group_metadata()
        # An evicted member's token is blank, and a broker accepts a blank token without fencing.
        self.token = token if self.consumer.memberid() else None

    def start(self, partition: OwnedPartition, offset: int) -> bool:
        """False while the client is not yet able to seek."""
        try:
            self.consumer.seek(TopicPartition(*partition.place, offset))
        except KafkaException:
            return False
        partition.committed = partition.inbox.read_until = offset
        partition.inbox.is_open = True
        return True

    def restart(self, partition: OwnedPartition, rewound_to: int | None = None) -> None:
        """Drops all that is known of the partition, so that it is restored from Kafka."""
        self.set_paused(partition, paused=True)
        self._add(OwnedPartition(*partition.place, rewound_to=rewound_to))

    def set_paused(self, partition: OwnedPartition, *, paused: bool) -> None:
        if partition.paused != paused:
            (self.consumer.pause if paused else self.consumer.resume)([TopicPartition(*partition.place)])
            partition.paused = paused

    def log_start(self, partition: OwnedPartition) -> int:
        """As of the last fetch, which costs no request."""
        low, _ = self.consumer.get_watermark_offsets(TopicPartition(*partition.place), cached=True)
        return max(low, partition.low)

    def _handle(self, event: Any) -> None:
        error = event.error()
        if error.code() == KafkaError._PARTITION_EOF:
            # Markers and aborted records take offsets too; this is how they are passed.
            inbox = self._inboxes.get(event.topic(), {}).get(event.partition())
            if inbox and inbox.is_open:
                inbox.read_until = max(inbox.read_until, event.offset())
        elif error.fatal() or error.code() in (KafkaError._FATAL, KafkaError.GROUP_AUTHORIZATION_FAILED):
            raise UnavailableError(f"the consumer can't go on: {describe(error)}")
        elif event.topic() and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self.denied[event.topic()] = describe(error)
        else:
            log.warning("reading %s: %s", event.topic() or "Kafka", describe(error))

    def _add(self, partition: OwnedPartition) -> None:
        self.partitions.setdefault(partition.topic, {})[partition.number] = partition
        self._inboxes.setdefault(partition.topic, {})[partition.number] = partition.inbox
        self.changed = True

    def _assign(self, consumer: Consumer, added: list[TopicPartition]) -> None:
        # Held at a placeholder offset until their state is restored.
        held = [TopicPartition(each.topic, each.partition, 0) for each in added]
        consumer.incremental_assign(held)
        consumer.pause(held)
        for each in added:
            self._add(OwnedPartition(each.topic, each.partition))
        self.joined = True
        if added:
            log.info("partitions newly assigned: %d", len(added))

    def _revoke(self, _: Consumer, removed: list[TopicPartition]) -> None:
        """No transaction is open here, and what was read but not committed is the next owner's to read."""
        for each in removed:
            self.partitions.get(each.topic, {}).pop(each.partition, None)
            self._inboxes.get(each.topic, {}).pop(each.partition, None)
        self.changed = True

    def _lose(self, consumer: Consumer, removed: list[TopicPartition]) -> None:
        log.warning("the group took this worker for dead, and moved its partitions (%d)", len(removed))
        self.joined = False
        self._revoke(consumer, removed)

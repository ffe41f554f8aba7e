"""This worker's place in the consumer group: the partitions that it owns, and polling them."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.pump import PartitionBuffer, Poller
from gatekeeper.service.partition import OwnedPartition, Rewind

log = logging.getLogger(__name__)

# After each of these the client tries the same batch again, for ever.
_UNREADABLE = (KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError.INVALID_MSG, KafkaError.MSG_SIZE_TOO_LARGE)


class GroupConsumer:
    def __init__(self, client: Consumer) -> None:
        self.client = client
        self.partitions: dict[str, dict[int, OwnedPartition]] = {}
        self._joined = False
        self.group_metadata: bytes | None = None
        """The group's generation when the last batch was read. It fences that batch's commit."""
        self._buffers: dict[str, dict[int, PartitionBuffer]] = {}
        self._poller = Poller(client, self._buffers)
        self.subscribed: set[str] = set()
        self._resumed: set[OwnedPartition] = set()
        self._faults: dict[str, str] = {}
        self._reassigned: set[str] = set()
        self.has_read = False
        """Whether the last poll brought anything, if only the end of a partition."""

    def __iter__(self) -> Iterator[OwnedPartition]:
        return (partition for owned in self.partitions.values() for partition in owned.values())

    def of(self, topics: Iterable[str]) -> list[OwnedPartition]:
        return [partition for topic in topics for partition in self.partitions.get(topic, {}).values()]

    @property
    def count(self) -> int:
        return sum(map(len, self.partitions.values()))

    def owns(self, partition: OwnedPartition) -> bool:
        return self.partitions.get(partition.topic, {}).get(partition.number) is partition

    @property
    def is_joining(self) -> bool:
        return bool(self.subscribed) and not self._joined

    @property
    def is_drained(self) -> bool:
        return self._poller.is_drained

    def subscribe(self, topics: set[str]) -> None:
        if topics == self.subscribed:
            return
        self.subscribed, self._joined = topics, False
        if topics:
            self.client.subscribe(sorted(topics), on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)
        else:
            self.client.unsubscribe()

    def poll(self, records: int, size: int, seconds: float) -> None:
        """Fills the partitions' buffers until one of the limits is reached. Rebalances happen only in here."""
        before = self._poller.messages
        for event in self._poller.poll(records, size, seconds):
            self._handle(event)
        self.has_read = self._poller.messages > before
        metadata = self.client.consumer_group_metadata()
        # An evicted member's metadata is blank, and a broker accepts blank metadata without fencing.
        self.group_metadata = metadata if self.client.memberid() else None

    def take_reassigned(self) -> set[str]:
        """The topics of which a partition has come, gone or been restarted since the last call."""
        topics, self._reassigned = self._reassigned, set()
        return topics

    def take_faults(self) -> dict[str, str]:
        """The topics that it has been unable to read since the last call, and why."""
        faults, self._faults = self._faults, {}
        return faults

    def seek(self, partition: OwnedPartition, offset: int) -> bool:
        """False while the client is not yet able to."""
        try:
            self.client.seek(TopicPartition(*partition.id, offset))
        except KafkaException:
            return False
        return True

    def restart(self, partition: OwnedPartition) -> None:
        """Drops all that is known of the partition, so that it is restored from Kafka."""
        self.set_paused(partition, paused=True)
        rewind = partition.rewind  # That its log went backwards can't always be seen again.
        if partition.state and partition.buffer.rewound_to >= 0:
            rewind = Rewind(partition.buffer.rewound_to, partition.state.checkpoint.key_epoch)
        self._add(OwnedPartition(*partition.id, rewind))

    def is_paused(self, partition: OwnedPartition) -> bool:
        return partition not in self._resumed

    def set_paused(self, partition: OwnedPartition, *, paused: bool) -> None:
        if self.is_paused(partition) != paused:
            (self.client.pause if paused else self.client.resume)([TopicPartition(*partition.id)])
            self._resumed ^= {partition}
            partition.buffer.met_end = False

    def log_start(self, partition: OwnedPartition) -> int:
        """As of the last fetch, which costs no request."""
        low, _ = self.client.get_watermark_offsets(TopicPartition(*partition.id), cached=True)
        return low

    def may_have_more(self, partition: OwnedPartition) -> bool:
        """As of the last fetch too. The records of an open transaction show in no other way."""
        try:
            _, high = self.client.get_watermark_offsets(TopicPartition(*partition.id), cached=True)
        except KafkaException:
            return True
        return high > partition.buffer.read_until

    def close(self) -> None:
        self.client.close()

    def _handle(self, event: Any) -> None:
        error = event.error()
        if error.fatal() or error.code() in (KafkaError._FATAL, KafkaError.GROUP_AUTHORIZATION_FAILED):
            raise UnavailableError(f"the consumer can't go on: {describe(error)}")
        partition = self.partitions.get(event.topic(), {}).get(event.partition())
        if partition and error.code() in _UNREADABLE:
            partition.unreadable_at, partition.buffer.met_end = partition.buffer.read_until, False
            self._faults[partition.topic] = f"partition {partition.number} can't be read: {describe(error)}"
        elif event.topic() and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self._faults[event.topic()] = describe(error)
        else:
            log.warning("an error came while reading %s: %s", event.topic() or "from Kafka", describe(error))

    def _add(self, partition: OwnedPartition) -> None:
        self.partitions.setdefault(partition.topic, {})[partition.number] = partition
        self._buffers.setdefault(partition.topic, {})[partition.number] = partition.buffer
        self._reassigned.add(partition.topic)

    def _assign(self, client: Consumer, added: list[TopicPartition]) -> None:
        # Held at a placeholder offset until their state is restored.
        held = [TopicPartition(each.topic, each.partition, 0) for each in added]
        client.incremental_assign(held)
        client.pause(held)
        for each in added:
            self._add(OwnedPartition(each.topic, each.partition))
        self._joined = True
        if added:
            log.info("partitions newly assigned: %d", len(added))

    def _revoke(self, _: Consumer, removed: list[TopicPartition]) -> None:
        """No transaction is open here, and what was read but not committed is the next owner's to read."""
        for each in removed:
            self.partitions.get(each.topic, {}).pop(each.partition, None)
            self._buffers.get(each.topic, {}).pop(each.partition, None)
            self._reassigned.add(each.topic)
        self.partitions = {topic: owned for topic, owned in self.partitions.items() if owned}
        self._resumed = set(filter(self.owns, self._resumed))

    def _lose(self, client: Consumer, removed: list[TopicPartition]) -> None:
        log.warning("the group took this worker for dead, and moved its partitions (%d)", len(removed))
        self._joined = False
        self._revoke(client, removed)

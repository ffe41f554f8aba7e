"""Where a consumer group stands in many topics, in three requests."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AdminClient, ClusterMetadata, OffsetSpec

from gatekeeper.kafka.admin import ask_offsets
from gatekeeper.kafka.clients import REQUEST_SECONDS


class GroupPosition(NamedTuple):
    log: range
    committed: int | None
    metadata: str
    """What was committed with the offset."""

    @property
    def next_offset(self) -> int:
        return self.committed if self.committed is not None and self.committed >= self.log.start else self.log.start

    @property
    def lag(self) -> int:
        return max(0, self.log.stop - self.next_offset)


def group_positions(
    admin: AdminClient, group: str, cluster: ClusterMetadata, topics: Iterable[str]
) -> dict[str, dict[int, GroupPosition]]:
    """Raises KafkaException. It leaves out partitions that can't be asked about, and waits for no transaction."""
    listed = (topic for topic in topics if topic in cluster.topics)
    places = [(topic, number) for topic in listed for number in cluster.topics[topic].partitions]
    if not places:
        return {}
    request = ConsumerGroupTopicPartitions(group, [TopicPartition(*each) for each in places])
    answer = admin.list_consumer_group_offsets([request], request_timeout=REQUEST_SECONDS)[group]
    lows, highs = (ask_offsets(admin, places, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest()))
    found: dict[str, dict[int, GroupPosition]] = defaultdict(dict)
    for each in answer.result().topic_partitions:
        low, high = lows[each.topic, each.partition], highs[each.topic, each.partition]
        if not (each.error or low.exception() or high.exception()):
            log, committed = range(low.result().offset, high.result().offset), each.offset if each.offset >= 0 else None
            found[each.topic][each.partition] = GroupPosition(log, committed, each.metadata or "")
    return dict(found)


def topic_positions(admin: AdminClient, group: str, topic: str) -> dict[int, GroupPosition]:
    return group_positions(admin, group, admin.list_topics(topic, timeout=REQUEST_SECONDS), [topic]).get(topic, {})

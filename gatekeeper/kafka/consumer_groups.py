"""Which consumer groups read a topic."""

from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import ConsumerGroupState, ConsumerGroupTopicPartitions, KafkaException

from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients, describe
from gatekeeper.kafka.groups import GroupDescriber


class ReadingGroup(NamedTuple):
    group: str
    topic: str
    is_active: bool
    """If not, it has no member now, and only its offsets are left."""

    def __str__(self) -> str:
        return f"{self.group} (reads {self.topic}{', idle' * (not self.is_active)})"


def reading_groups(clients: Clients, topics: Collection[str], without: str) -> list[ReadingGroup]:
    """Those with an offset or a partition of one of the topics, among the groups that the login may describe."""
    admin = clients.admin()
    try:
        listing = admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result()
        for error in listing.errors:
            raise KafkaException(error)
        states = {each.group_id: each.state for each in listing.valid if each.group_id != without}
        asked = {
            name: admin.list_consumer_group_offsets(
                [ConsumerGroupTopicPartitions(name)], request_timeout=REQUEST_SECONDS
            )
            for name in states
        }
        found = []
        with closing(GroupDescriber(clients)) as describer:
            for name, state in states.items():
                read = {each.topic for each in asked[name][name].result().topic_partitions if each.offset >= 0}
                if is_active := state is not ConsumerGroupState.EMPTY:
                    read.update(*(member.partitions for member in describer.describe(name).members))
                found += [ReadingGroup(name, topic, is_active) for topic in topics if topic in read]
    except KafkaException as fault:
        raise UnavailableError(f"Kafka could not list its consumer groups: {describe(fault)}") from None
    return sorted(found)

"""What a parent topic is like now, and what its log can prove."""

from collections.abc import Mapping
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.admin import ask_offsets, describe_topics, topic_config, topic_id
from gatekeeper.kafka.clients import REQUEST_SECONDS

_DEFAULT_TOMBSTONE_MS = 86_400_000


class ParentTopicError(UnavailableError):
    """It is missing or denied, and will stay so until someone acts."""


@dataclass(frozen=True)
class ParentTopic:
    id: str
    logs: Mapping[int, range]
    """By partition, with any open transaction."""
    config: Mapping[str, str]
    """Empty if it may not be read."""

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.config.get("cleanup.policy", "")

    @property
    def may_be_compacted(self) -> bool:
        return self.is_compacted or not self.config

    @property
    def is_whole(self) -> bool:
        return self.config.get("cleanup.policy") == "compact" or not any(each.start for each in self.logs.values())

    @property
    def tombstone_ms(self) -> int:
        """For how long compaction keeps a tombstone."""
        return int(self.config.get("delete.retention.ms", _DEFAULT_TOMBSTONE_MS))


def survey(admin: AdminClient, topic: str, *, reads_configs: bool) -> ParentTopic:
    """Raises ParentTopicError, or KafkaException if the cluster can't say."""
    found = admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
    admin.poll(0)
    if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise denial(topic)
    if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
        raise KafkaException(found.error)
    if not found.partitions:
        raise ParentTopicError(f"the parent topic {topic} doesn't exist")
    places = [(topic, number) for number in found.partitions]
    starts, ends = (ask_offsets(admin, places, each) for each in (OffsetSpec.earliest(), OffsetSpec.latest()))
    logs = {place[1]: range(starts[place].result().offset, ends[place].result().offset) for place in places}
    if not reads_configs:
        return ParentTopic("", logs, {})
    return ParentTopic(topic_id(describe_topics(admin, [topic])[topic].result()), logs, _config(admin, topic))


def stable_ends(admin: AdminClient, topic: str, partitions: list[int]) -> dict[int, int]:
    """Where each partition ends, or its first open transaction begins."""
    answers = ask_offsets(admin, [(topic, each) for each in partitions], OffsetSpec.latest(), is_committed=True)
    return {number: answer.result().offset for (_, number), answer in answers.items()}


def denial(topic: str) -> ParentTopicError:
    return ParentTopicError(f"this login may not read the parent topic {topic}; grant Read on it")


def _config(admin: AdminClient, topic: str) -> dict[str, str]:
    try:
        return topic_config(admin, topic)
    except KafkaException as fault:
        if fault.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise
        return {}

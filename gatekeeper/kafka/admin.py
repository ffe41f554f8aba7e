"""What the cluster is asked about partitions and topics. Each request raises KafkaException, or its future does."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource, OffsetSpec, ResourceType, TopicDescription
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from gatekeeper.kafka.clients import REQUEST_SECONDS

_DENIED = KafkaError.TOPIC_AUTHORIZATION_FAILED
_SET_ON_TOPIC = ConfigSource.DYNAMIC_TOPIC_CONFIG

PartitionId = tuple[str, int]
"""A topic and a partition."""

until_listed = Retrying(
    retry=retry_if_exception(lambda fault: isinstance(fault, KafkaException) and fault.args[0].code() != _DENIED),
    stop=stop_after_delay(REQUEST_SECONDS),
    wait=wait_fixed(0.05),
    reraise=True,
)
"""Makes a call again while it fails, as a topic that was created a moment ago has no leaders yet."""


def ask_offsets(
    admin: AdminClient, partitions: Collection[PartitionId], spec: OffsetSpec, *, is_committed: bool = False
) -> dict[PartitionId, Future[Any]]:
    """The latest offset is the partition's true end, beyond any open transaction, unless it `is_committed`."""
    request = {TopicPartition(*each): spec for each in partitions}
    level = IsolationLevel.READ_COMMITTED if is_committed else IsolationLevel.READ_UNCOMMITTED
    answers = admin.list_offsets(request, isolation_level=level, request_timeout=REQUEST_SECONDS)
    return {(partition.topic, partition.partition): answer for partition, answer in answers.items()}


def end_offsets(admin: AdminClient, partitions: Collection[PartitionId]) -> dict[PartitionId, int]:
    answers = ask_offsets(admin, partitions, OffsetSpec.latest())
    return {partition: answer.result().offset for partition, answer in answers.items()}


def describe_topics(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    return admin.describe_topics(TopicCollection(sorted(set(topics))), request_timeout=REQUEST_SECONDS)


def topic_id(description: TopicDescription) -> str:
    """In base64. Empty for a broker without ids, whose zeros are all A."""
    text = str(description.topic_id or "")
    return text if text.strip("A") else ""


def retention_ms(config: Mapping[str, str]) -> int | None:
    """None where time deletes no record."""
    return _retention(config, "retention.ms")


def retention_bytes(config: Mapping[str, str]) -> int | None:
    """For each partition. None where size deletes no record."""
    return _retention(config, "retention.bytes")


def _retention(config: Mapping[str, str], name: str) -> int | None:
    limit = int(config.get(name, -1))
    return limit if limit > 0 and "delete" in config.get("cleanup.policy", "") else None


def topic_config(admin: AdminClient, topic: str, *, own_only: bool = False) -> dict[str, str]:
    return config_in(ask_configs(admin, [topic])[topic], own_only=own_only)


def ask_configs(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    answers = admin.describe_configs(resources, request_timeout=REQUEST_SECONDS)
    return {resource.name: answer for resource, answer in answers.items()}


def config_in(answer: Future[Any], *, own_only: bool = False) -> dict[str, str]:
    """`own_only` leaves out what comes from the cluster's defaults, or is the platform's to set."""
    entries = answer.result().values()
    own = (each for each in entries if ConfigSource(each.source) is _SET_ON_TOPIC and not each.is_read_only)
    return {each.name: each.value for each in (own if own_only else entries) if each.value is not None}

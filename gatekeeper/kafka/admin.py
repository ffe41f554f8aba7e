"""Partitions' true ends, beyond any open transaction."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.kafka.clients import REQUEST_SECONDS

PartitionId = tuple[str, int]
"""A topic and a partition."""


def ask_offsets(
    admin: AdminClient, places: Collection[PartitionId], spec: OffsetSpec
) -> dict[PartitionId, Future[Any]]:
    request = {TopicPartition(*place): spec for place in places}
    answers = admin.list_offsets(
        request, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=REQUEST_SECONDS
    )
    return {(partition.topic, partition.partition): answer for partition, answer in answers.items()}


def end_offsets(admin: AdminClient, places: Collection[PartitionId]) -> dict[PartitionId, int]:
    """Raises KafkaException."""
    return {place: answer.result().offset for place, answer in ask_offsets(admin, places, OffsetSpec.latest()).items()}

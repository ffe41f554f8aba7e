"""Kafka's ids for topics. Offsets alone can't show a recreated topic: its new log may be longer than the old."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient, TopicDescription

from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.clients import REQUEST_SECONDS


def describe_topics(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    return admin.describe_topics(TopicCollection(sorted(set(topics))), request_timeout=REQUEST_SECONDS)


def id_of(description: TopicDescription) -> str:
    """In base64, where the zeros of a broker without ids are all A."""
    text = str(description.topic_id or "")
    return text if text.strip("A") else ""


def is_recreated(cursor: Checkpoint, topic_id: str) -> bool:
    return bool(cursor.topic_id and topic_id) and cursor.topic_id != topic_id

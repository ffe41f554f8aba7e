"""How the commands read topics: what a topic is like, and the records that it holds now."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager

from confluent_kafka import Consumer, KafkaError, KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.admin import topic_config
from gatekeeper.kafka.clients import BATCH_RECORDS, REQUEST_SECONDS, Clients, describe
from gatekeeper.kafka.scan import Progress, Scan, committed_span


class TopicReader:
    """Its methods raise KafkaException, which `reporting_faults` puts into words."""

    def __init__(self, clients: Clients, settings: ServiceSettings) -> None:
        self.clients = clients
        self.settings = settings
        self.admin = clients.admin()

    def consumer(self) -> AbstractContextManager[Consumer]:
        return closing(self.clients.consumer(self.settings.group))

    def partitions(self, topic: str) -> list[int]:
        """Empty if the topic doesn't exist."""
        found = self.admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise UnavailableError(f"can't read {topic}: {describe(found.error)}")
        return list(found.partitions)

    def cleanup_policy(self, topic: str) -> str | None:
        """None where the settings forbid asking."""
        return self.config(topic).get("cleanup.policy")

    def config(self, topic: str) -> dict[str, str]:
        """Empty where the settings forbid asking."""
        return topic_config(self.admin, topic) if self.settings.read_topic_configs else {}

    def is_compacted(self, topic: str) -> bool:
        return "compact" in (self.cleanup_policy(topic) or "")

    def scan(
        self,
        topic: str,
        spans: Mapping[int, range] | None = None,
        progress: Progress = lambda *_: None,
        batch_records: int = BATCH_RECORDS,
        *,
        in_step: bool = False,
    ) -> Iterator[list[PartitionBatch]]:
        """With no spans, all that is committed when reading starts."""
        with self.consumer() as consumer:
            if spans is None:
                spans = {number: committed_span(consumer, topic, number) for number in self.partitions(topic)}
            yield from Scan(consumer, topic, spans, progress, batch_records, in_step=in_step)


@contextmanager
def reporting_faults(topic: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as fault:
        raise UnavailableError(f"Kafka could not be used for {topic}: {describe(fault)}") from None

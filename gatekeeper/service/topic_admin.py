"""Describing, creating and growing topics. All of it blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata, NewPartitions, NewTopic, OffsetSpec

from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import ask_offsets, topic_config
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe
from gatekeeper.service.state.layout import STATE_PARTITIONS
from gatekeeper.service.topic_configs import CLAIMS_CONFIG, STATE_CONFIG, VERDICTS_CONFIG


class TopicError(Exception):
    """One topic can't be used for now."""

    def __init__(self, message: str, *, is_denied: bool = False) -> None:
        super().__init__(message)
        self.is_denied = is_denied


class TopicAdmin:
    """Its methods raise TopicError, or KafkaException when the cluster can't be asked."""

    def __init__(self, admin: AdminClient, settings: ServiceSettings) -> None:
        self._admin = admin
        self._settings = settings

    def cluster(self) -> ClusterMetadata:
        cluster = self._admin.list_topics(timeout=REQUEST_SECONDS)
        self._admin.poll(0)
        return cluster

    def prepare_own(self) -> None:
        """The state, key and verdict topics, without which nothing can be served."""
        settings, names = self._settings, self._settings.topic_names
        try:
            cluster = self.cluster()
            replicas = min(3, len(cluster.brokers))
            self.ensure(cluster, settings.name(names.verdicts), 1, replicas, VERDICTS_CONFIG)
            for name in map(settings.name, (names.state, names.keys)):
                partitions = self.ensure(cluster, name, STATE_PARTITIONS, replicas, STATE_CONFIG)
                policy = self.config(name).get("cleanup.policy", "compact") if name in cluster.topics else "compact"
                if partitions < STATE_PARTITIONS or policy != "compact":
                    raise UsageError(
                        f"{name} needs {STATE_PARTITIONS} partitions and cleanup.policy=compact, or state is lost"
                    )
        except TopicError as fault:
            raise UnavailableError(str(fault)) from None
        except KafkaException as fault:
            raise UnavailableError(f"can't prepare the service's topics: {describe(fault)}") from None

    def prepare_claims(self) -> None:
        cluster = self.cluster()
        self.ensure(cluster, self._settings.topic_names.claims, 1, min(3, len(cluster.brokers)), CLAIMS_CONFIG)

    def partitions(self, cluster: ClusterMetadata, topic: str) -> dict[int, Any]:
        if topic not in cluster.topics:
            # Asking by name creates it, where the operator has set allow.auto.create.topics.
            cluster = self._admin.list_topics(topic, timeout=REQUEST_SECONDS)
        return cluster.topics[topic].partitions

    def ensure(
        self, cluster: ClusterMetadata, name: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> int:
        """Creates or grows the topic where that is allowed, and returns its number of partitions."""
        present = len(self.partitions(cluster, name))
        if not self._settings.create_topics and not present:
            raise TopicError(f"{name} doesn't exist, and creating topics is turned off")
        if present >= partitions or not self._settings.create_topics:
            return present
        if present:
            done = self._admin.create_partitions([NewPartitions(name, partitions)], request_timeout=REQUEST_SECONDS)
        else:
            done = self._admin.create_topics(
                [NewTopic(name, partitions, replicas, config=config)], request_timeout=REQUEST_SECONDS
            )
        # Another worker may have been first.
        with _explaining(f"create or grow {name}", (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)):
            done[name].result()
        return partitions

    def config(self, topic: str) -> dict[str, str]:
        """Empty where the settings forbid asking."""
        with _explaining(f"read the configuration of {topic}"):
            return topic_config(self._admin, topic) if self._settings.read_topic_configs else {}

    def has_records(self, topic: str, partitions: int) -> bool:
        if not (places := [(topic, number) for number in range(partitions)]):
            return False
        with _explaining(f"read the offsets of {topic}"):
            lows, highs = (
                ask_offsets(self._admin, places, each) for each in (OffsetSpec.earliest(), OffsetSpec.latest())
            )
            return any(highs[place].result().offset > lows[place].result().offset for place in places)


@contextmanager
def _explaining(action: str, harmless: tuple[int, ...] = ()) -> Iterator[None]:
    """A refusal is one topic's trouble. A broker that doesn't answer is everyone's."""
    try:
        yield
    except KafkaException as fault:
        if fault.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise
        if fault.args[0].code() not in harmless:
            is_denied = fault.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            raise TopicError(f"can't {action}: {describe(fault)}", is_denied=is_denied) from None

"""Describing, creating and growing topics. All of it blocks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata, NewPartitions, OffsetSpec

from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import ask_configs, ask_offsets, config_in, topic_config
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe
from gatekeeper.service.state.layout import STATE_PARTITIONS
from gatekeeper.service.topic_configs import CLAIMS_SPEC, STATE_SPEC, STATUS_SPEC, VERDICTS_SPEC, TopicSpec
from gatekeeper.service.topic_creation import REFUSED_SETTING, MissingTopic, TopicCreator

log = logging.getLogger(__name__)

_CONFIGS_IN_A_REQUEST = 100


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
        self._creator = TopicCreator(admin)

    def cluster(self) -> ClusterMetadata:
        cluster = self._admin.list_topics(timeout=REQUEST_SECONDS)
        self._admin.poll(0)
        return cluster

    def prepare_own(self) -> None:
        """The state, key and verdict topics, without which nothing can be served."""
        settings = self._settings
        try:
            cluster = self.cluster()
            self.ensure(cluster, "verdicts", 1, lambda: VERDICTS_SPEC)
            for kind in ("state", "keys"):
                name = settings.output(kind)
                partitions = self.ensure(cluster, kind, STATE_PARTITIONS, lambda: STATE_SPEC)
                policy = self.config(name).get("cleanup.policy", "compact") if name in cluster.topics else "compact"
                if partitions < STATE_PARTITIONS or policy != "compact":
                    raise UsageError(
                        f"{name} needs {STATE_PARTITIONS} partitions and cleanup.policy=compact, or state is lost"
                    )
            self._warn_of_lone_replica(cluster, settings.output("state"))
        except TopicError as fault:
            raise UnavailableError(str(fault)) from None
        except KafkaException as fault:
            raise UnavailableError(f"can't prepare the service's topics: {describe(fault)}") from None

    def prepare_optional(self, kind: Literal["controls", "status"]) -> None:
        """Records can be routed without these. Raises UnavailableError, or UsageError if controls could expire."""
        name = self._settings.output(kind)
        try:
            cluster = self.cluster()
            self.ensure(cluster, kind, 1, lambda: STATE_SPEC if kind == "controls" else STATUS_SPEC)
            is_checked = kind == "controls" and name in cluster.topics
            if is_checked and self.config(name).get("cleanup.policy", "compact") != "compact":
                raise UsageError(f"{name} needs cleanup.policy=compact, or a pause would end by itself")
        except (TopicError, KafkaException) as fault:
            raise UnavailableError(describe(fault)) from None

    def prepare_claims(self) -> None:
        self.ensure(self.cluster(), "claims", 1, lambda: CLAIMS_SPEC)

    def partitions(self, cluster: ClusterMetadata, topic: str) -> dict[int, Any]:
        if topic not in cluster.topics:
            # Asking by name creates it, where the operator has set allow.auto.create.topics.
            cluster = self._admin.list_topics(topic, timeout=REQUEST_SECONDS)
        return cluster.topics[topic].partitions

    def ensure(
        self,
        cluster: ClusterMetadata,
        kind: str,
        partitions: int,
        spec: Callable[[], TopicSpec],
        source: str = "",
        later: list[MissingTopic] | None = None,
    ) -> int:
        """Creates or grows the topic of this kind where that is allowed, and returns its number of partitions.

        Given `later`, it only adds a missing topic to that, for `try_creating`.
        """
        name = self._settings.output(kind, source)

        def missing() -> MissingTopic:
            return MissingTopic(name, partitions, spec().overridden(getattr(self._settings.topic_configs, kind)))

        if later is not None and self._settings.create_topics and name not in cluster.topics:
            later.append(missing())
            return partitions
        present = len(self.partitions(cluster, name))
        if not self._settings.create_topics and not present:
            raise TopicError(f"{name} doesn't exist, and creating topics is turned off")
        if present >= partitions or not self._settings.create_topics:
            return present
        # Another worker may have been first.
        harmless = KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS
        with _explaining(f"create or grow {name}", harmless, f"; create it yourself, or set topic_configs.{kind}"):
            if present:
                more = [NewPartitions(name, partitions)]
                self._admin.create_partitions(more, request_timeout=REQUEST_SECONDS)[name].result()
            else:
                self._creator.create(missing())
        return partitions

    def try_creating(self, topics: Sequence[MissingTopic]) -> set[str]:
        """Returns the names that are left, which `ensure` may yet create or else will say why not."""
        return self._creator.try_all(topics)

    def config(self, topic: str, *, own_only: bool = False) -> dict[str, str]:
        """Empty where the settings forbid asking."""
        with _explaining(f"read the configuration of {topic}"):
            return topic_config(self._admin, topic, own_only=own_only) if self._settings.read_topic_configs else {}

    def configs(self, topics: Sequence[str]) -> dict[str, dict[str, str]]:
        """In few requests. It leaves out those that can't be read, of which `config` will say why."""
        found = {}
        for start in range(0, len(topics) if self._settings.read_topic_configs else 0, _CONFIGS_IN_A_REQUEST):
            for topic, answer in ask_configs(self._admin, topics[start : start + _CONFIGS_IN_A_REQUEST]).items():
                with suppress(TopicError), _explaining("read the topics' configurations"):
                    found[topic] = config_in(answer)
        return found

    def has_records(self, topic: str, partitions: int) -> bool:
        if not (places := [(topic, number) for number in range(partitions)]):
            return False
        with _explaining(f"read the offsets of {topic}"):
            lows, highs = (
                ask_offsets(self._admin, places, each) for each in (OffsetSpec.earliest(), OffsetSpec.latest())
            )
            return any(highs[place].result().offset > lows[place].result().offset for place in places)

    def _warn_of_lone_replica(self, cluster: ClusterMetadata, name: str) -> None:
        """Apache Kafka's default is one replica, however many brokers there are."""
        if len(cluster.brokers) > 1 and any(
            len(each.replicas) == 1 for each in self.partitions(cluster, name).values()
        ):
            log.warning("%s has one replica, so losing a broker loses state; give the service's topics more", name)


@contextmanager
def _explaining(action: str, harmless: tuple[int, ...] = (), if_refused: str = "") -> Iterator[None]:
    """A refusal is one topic's trouble. A broker that doesn't answer is everyone's."""
    try:
        yield
    except KafkaException as fault:
        if fault.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise
        if fault.args[0].code() not in harmless:
            is_denied = fault.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            remedy = if_refused * (fault.args[0].code() in REFUSED_SETTING)
            raise TopicError(f"can't {action}: {describe(fault)}{remedy}", is_denied=is_denied) from None

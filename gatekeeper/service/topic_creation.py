"""Creating topics, on a broker that may refuse some settings.

Platforms word their refusals differently, so the broker is asked about one setting at a time, in dry runs.
"""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from gatekeeper.kafka.admin import end_offsets, until_listed
from gatekeeper.kafka.clients import REQUEST_SECONDS
from gatekeeper.service.topic_configs import MAX_MESSAGE_BYTES, MEBIBYTE, TopicSpec

log = logging.getLogger(__name__)

REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)

# A controller refuses a request that needs over 10,000 records: one for each topic, setting and partition.
_TOPICS_IN_A_REQUEST = 100

Config = dict[str, str]


class MissingTopic(NamedTuple):
    name: str
    partitions: int
    spec: TopicSpec

    def with_config(self, config: Config) -> NewTopic:
        return NewTopic(self.name, self.partitions, self.spec.replicas, config=config)


def negotiated(spec: TopicSpec, accepts: Callable[[Config], bool]) -> Config:
    """The required settings, each wish that is accepted beside them, and the largest messages that are."""
    config = dict(spec.required)
    for name, value in spec.wishes.items():
        if accepts(config | {name: value}):
            config[name] = value
        elif name == MAX_MESSAGE_BYTES:
            sizes = range(MEBIBYTE, int(value))
            if allowed := bisect_left(sizes, True, key=lambda size: not accepts(config | {name: str(size)})):
                config[name] = str(sizes[allowed - 1])
    return config


def concessions(spec: TopicSpec, config: Mapping[str, str]) -> str:
    dropped = ", ".join(f"{name}={value}" for name, value in spec.wishes.items() if name not in config)
    capped = [f"with {name} capped at {config[name]}" for name in config if config[name] != _wanted(spec)[name]]
    return ", and ".join(filter(None, [dropped and f"without {dropped}", *capped]))


def _wanted(spec: TopicSpec) -> Config:
    return {**spec.wishes, **spec.required}


class TopicCreator:
    def __init__(self, admin: AdminClient) -> None:
        self._admin = admin
        self._lock = threading.Lock()
        self._agreed: dict[frozenset[tuple[str, str]], Config] = {}
        """By the settings that were wanted, which hundreds of topics may share."""

    def try_all(self, topics: Sequence[MissingTopic]) -> set[str]:
        """In few requests, as the controller commits each by itself. Returns the names that were not created."""
        answers: dict[str, Future[None]] = {}
        for start in range(0, len(topics), _TOPICS_IN_A_REQUEST):
            some = topics[start : start + _TOPICS_IN_A_REQUEST]
            request = [each.with_config(self._likely_config(each.spec)) for each in some]
            answers |= self._admin.create_topics(request, request_timeout=REQUEST_SECONDS)
        left = {name for name, answer in answers.items() if answer.exception()}
        # Brokers take seconds to make so many logs, and a commit that waited for one would hold up every topic.
        if made := [(it.name, number) for it in topics if it.name not in left for number in range(it.partitions)]:
            with suppress(KafkaException):
                until_listed(end_offsets, self._admin, made[-1:])  # They go in order, and this is cheap to repeat.
                until_listed(end_offsets, self._admin, made)
        return left

    def create(self, topic: MissingTopic) -> None:
        """Without the wishes that the broker refuses. Raises KafkaException."""
        name, spec = topic.name, topic.spec

        def send(config: Config, *, validate_only: bool = False) -> None:
            request = [topic.with_config(config)]
            answers = self._admin.create_topics(request, request_timeout=REQUEST_SECONDS, validate_only=validate_only)
            answers[name].result()

        def accepts(config: Config, *, validate_only: bool = True) -> bool:
            try:
                send(config, validate_only=validate_only)
            except KafkaException as fault:
                if fault.args[0].code() not in REFUSED_SETTING:
                    raise
                return False
            return True

        if accepts(tried := self._likely_config(spec), validate_only=False):
            return
        with self._lock:
            if is_first := (config := self._likely_config(spec)) == tried:
                send(dict(spec.required), validate_only=True)
                config = negotiated(spec, accepts)
            if not accepts(config, validate_only=False):  # Its policy doesn't apply to dry runs.
                send(config := dict(spec.required))
            self._agreed[frozenset(_wanted(spec).items())] = config
        if is_first and (given_up := concessions(spec, config)):
            log.warning("as the broker demands, %s and topics like it are created %s", name, given_up)

    def _likely_config(self, spec: TopicSpec) -> Config:
        return self._agreed.get(frozenset(_wanted(spec).items()), _wanted(spec))

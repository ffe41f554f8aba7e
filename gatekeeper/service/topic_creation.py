"""Creating a topic on a broker that refuses some settings.

Platforms word their refusals differently, so the broker is asked about one setting at a time, in dry runs.
"""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from gatekeeper.kafka.clients import REQUEST_SECONDS
from gatekeeper.service.topic_configs import MAX_MESSAGE_BYTES, MEBIBYTE, TopicSpec

log = logging.getLogger(__name__)

REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)

Config = dict[str, str]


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

    def create(self, name: str, partitions: int, spec: TopicSpec) -> None:
        """Raises KafkaException."""

        def send(config: Config, *, validate_only: bool = False) -> None:
            topic = NewTopic(name, partitions, spec.replicas, config=config)
            answers = self._admin.create_topics([topic], request_timeout=REQUEST_SECONDS, validate_only=validate_only)
            answers[name].result()

        def accepts(config: Config, *, validate_only: bool = True) -> bool:
            try:
                send(config, validate_only=validate_only)
            except KafkaException as fault:
                if fault.args[0].code() not in REFUSED_SETTING:
                    raise
                return False
            return True

        kind = frozenset(_wanted(spec).items())
        if accepts(tried := self._agreed.get(kind, _wanted(spec)), validate_only=False):
            return
        with self._lock:
            if is_first := (config := self._agreed.get(kind, tried)) == tried:
                send(dict(spec.required), validate_only=True)
                config = negotiated(spec, accepts)
            if not accepts(config, validate_only=False):  # Its policy doesn't apply to dry runs.
                send(config := dict(spec.required))
            self._agreed[kind] = config
        if is_first and (given_up := concessions(spec, config)):
            log.warning("as the broker demands, %s and topics like it are created %s", name, given_up)

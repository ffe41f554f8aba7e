"""Kafka clients, with the settings that the guarantees rest on."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from gatekeeper.config import SECRET
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka import msk_iam

T = TypeVar("T")
OnFailure = Callable[[KafkaError, Any], None]

log = logging.getLogger(__name__)

REQUEST_SECONDS = 10
BATCH_RECORDS = 10_000
BATCH_BYTES = 16 * 2**20
LINGER_SECONDS = 0.1

# Defaults, which `kafka:` overrides. Timeouts are short, as a killed worker holds up others until they pass.
_COMMON = {
    "client.id": "gatekeeper",
    "allow.auto.create.topics": False,
    "log_level": 0,
    "retry.backoff.ms": 5,
    "reconnect.backoff.max.ms": 1000,
}
# A request for offsets believes a cached "no leader" until the entry expires, by default for 15 minutes.
_ADMIN = {"metadata.max.age.ms": 2_000}
_CONSUMER = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1_000,
    "topic.metadata.refresh.interval.ms": 10_000,
    "fetch.wait.max.ms": 250,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 20_000,
    "queued.max.messages.kbytes": 16_384,
}
_PRODUCER = {
    "compression.type": "lz4",
    "linger.ms": 100,
    "message.max.bytes": 64 * 2**20,
    "transaction.timeout.ms": 15_000,
}

_FIXED_CONSUMER = {
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
}
_FIXED_PRODUCER = {"enable.idempotence": True, "acks": "all"}
_RESERVED = {
    *_FIXED_CONSUMER,
    *_FIXED_PRODUCER,
    "group.id",
    "transactional.id",
    "request.required.acks",
    "auto.commit.enable",
    "delivery.report.only.error",
}


def describe(fault: Exception | KafkaError) -> str:
    error = fault.args[0] if isinstance(fault, KafkaException) else fault
    if not isinstance(error, KafkaError):
        return " ".join(str(error).split())
    hint = "; if it expands beyond receive.message.max.bytes, raise that under the setting kafka"
    return " ".join(error.str().split()) + hint * (error.code() == KafkaError._BAD_COMPRESSION)


class Clients:
    def __init__(self, bootstrap_servers: str, options: Mapping[str, Any]) -> None:
        if options.keys() & {"bootstrap.servers", "metadata.broker.list"}:
            raise UsageError("kafka: name the brokers in the setting bootstrap_servers, outside this block")
        if reserved := sorted(_RESERVED & options.keys()):
            raise UsageError(f"kafka: {reserved[0]} is set by the service, and its guarantees depend on that")
        self._servers = bootstrap_servers
        self._options = options
        self._msk_tokens: msk_iam.MskTokens | None = None
        if msk_iam.is_chosen(options):
            self._options = msk_iam.as_oauthbearer(options)
            self._msk_tokens = msk_iam.MskTokens(msk_iam.find_region(bootstrap_servers))
        self._last_error = ""
        self._connected = False

    def admin(self) -> AdminClient:
        """Raises UnavailableError unless a broker answers."""
        admin = self.unconnected_admin()
        try:
            admin.list_topics(timeout=REQUEST_SECONDS)
        except KafkaException as fault:
            admin.poll(0)
            raise UnavailableError(
                f"can't reach Kafka at {self._servers}: {self._last_error or describe(fault)}"
            ) from None
        self._connected = True
        return admin

    def unconnected_admin(self) -> AdminClient:
        return self._create(AdminClient, _ADMIN, {})

    def admin_config(self) -> dict[str, Any]:
        """For a client in another process. JSON can't hold an `oauth_cb`, so `msk.region` stands for it."""
        login = {"msk.region": self._msk_tokens.region} if self._msk_tokens else {}
        return {**_COMMON, **self._options, **login, "bootstrap.servers": self._servers}

    def consumer(self, group: str, defaults: Mapping[str, Any] | None = None) -> Consumer:
        return self._create(Consumer, {**_CONSUMER, **(defaults or {})}, {**_FIXED_CONSUMER, "group.id": group})

    def member(self, group: str, name: str) -> Consumer:
        """A consumer that will join the group. Its client id ends in the name, which the other members can see."""
        client_id = f"{self._options.get('client.id', _COMMON['client.id'])}{name}"
        return self._create(Consumer, _CONSUMER, {**_FIXED_CONSUMER, "group.id": group, "client.id": client_id})

    def exclusive_producer(self, transactional_id: str) -> Producer:
        """It fences any earlier producer with this id."""
        return self._create(Producer, _PRODUCER, {**_FIXED_PRODUCER, "transactional.id": transactional_id})

    def producer(self, on_failure: OnFailure | None = None) -> Producer:
        defaults = {**_PRODUCER, "message.timeout.ms": _PRODUCER["transaction.timeout.ms"]}
        reports = {"on_delivery": on_failure, "delivery.report.only.error": True} if on_failure else {}
        return self._create(Producer, defaults, {**_FIXED_PRODUCER, **reports})

    def _create(self, kind: Callable[[dict[str, Any]], T], defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> T:
        config = {**_COMMON, **defaults, **self._options, **fixed}
        if "debug" not in config:  # A trace is wanted whole, and the log's rate limit would cut it.
            config["logger"] = log
        if self._msk_tokens:
            config["oauth_cb"] = self._msk_tokens
        try:
            return kind({**config, "bootstrap.servers": self._servers, "error_cb": self._on_error})
        except (KafkaException, ValueError, TypeError) as fault:
            cause = describe(fault) if isinstance(fault, KafkaException) else str(fault)
            for name, value in self._options.items():
                if SECRET.search(name) and str(value):
                    cause = cause.replace(str(value), "(hidden)")
            raise UsageError(f"the kafka settings are wrong: {cause}") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = describe(error)
            if self._connected:
                log.warning("Kafka: %s", self._last_error)

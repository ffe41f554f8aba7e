"""Outputs, state and offsets, committed together. The order of the steps is the guarantee."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import Headers, Records
from gatekeeper.kafka import pump
from gatekeeper.kafka.clients import Clients, describe

log = logging.getLogger(__name__)

# Calls are short and repeated, so that signals are handled in between.
_CALL_SECONDS = 1.0
_PATIENCE_SECONDS = 20.0

_patiently = Retrying(
    retry=retry_if_exception(lambda fault: isinstance(fault, KafkaException) and fault.args[0].retriable()),
    stop=stop_after_delay(_PATIENCE_SECONDS),
    wait=wait_fixed(0.01),
    reraise=True,
)


class OutgoingRecord(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


class Forward(NamedTuple):
    """Records for the valid topic. Those that were rejected are skipped."""

    topic: str
    partition: int
    records: Records
    outcomes: list[int]


@dataclass
class CommitContents:
    forwards: list[Forward] = field(default_factory=list)
    reports: list[OutgoingRecord] = field(default_factory=list)
    """Dead letters and verdicts."""
    keys: list[OutgoingRecord] = field(default_factory=list)
    state: list[OutgoingRecord] = field(default_factory=list)
    offsets: list[TopicPartition] = field(default_factory=list)


class CommitError(Exception):
    def __init__(self, error: KafkaError, *, uncertain: bool) -> None:
        super().__init__(describe(error))
        self.code = error.code()
        self.uncertain = uncertain
        """Whether Kafka may hold some of the state, so that it must be read again."""


class Committer(Protocol):
    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        """Raises CommitError."""


class ExactlyOnce:
    def __init__(self, clients: Clients, group: str) -> None:
        self._new_producer = partial(clients.transactional_producer, group)
        self._producer: Producer | None = None
        self._executor = DaemonExecutor("offsets")
        try:
            self._connect()
        except KafkaException as fault:
            raise UnavailableError(
                f"can't start transactions: {describe(fault)}; without them, use --guarantee at-least-once"
            ) from None

    def _connect(self) -> Producer:
        if self._producer is None:
            producer = self._new_producer()
            _patiently(producer.init_transactions, _CALL_SECONDS)
            self._producer = producer
        return self._producer

    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        uncertain = False
        try:
            producer = self._connect()
            producer.begin_transaction()
            _send_outputs(producer, contents)
            _send(producer, contents.keys + contents.state)
            _flush(producer)
            # This fences a worker whose partitions have moved, so unchanged offsets are sent too.
            self._send_offsets(producer, contents.offsets, group_metadata)
            uncertain = True
            _patiently(producer.commit_transaction, _CALL_SECONDS)
        except KafkaException as fault:
            raise CommitError(self._abort(fault.args[0]), uncertain=uncertain) from None

    def _send_offsets(self, producer: Producer, offsets: list[TopicPartition], group_metadata: bytes) -> None:
        """With no broker connected, librdkafka ignores this call's timeout and waits for a connection that
        it doesn't always make. So it runs in a thread, while asking for metadata makes it connect."""
        send = partial(producer.send_offsets_to_transaction, offsets, group_metadata, _CALL_SECONDS)
        sent: Future[None] = self._executor.submit(lambda: _patiently(send))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not wait([sent], _CALL_SECONDS).done:
            if time.monotonic() > deadline:
                self._executor.shutdown()
                self._executor, self._producer = DaemonExecutor("offsets"), None
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the group's coordinator doesn't answer"))
            with suppress(KafkaException):
                producer.list_topics(offsets[0].topic, _CALL_SECONDS)
        sent.result()

    def _abort(self, error: KafkaError) -> KafkaError:
        """Returns the cause: once a transaction has failed, `produce` only says that its state is wrong."""
        producer, self._producer = self._producer, None
        if producer is None:
            return error
        try:
            if error.code() == KafkaError._STATE:
                producer.commit_transaction(_CALL_SECONDS)
        except KafkaException as cause:
            error = cause.args[0]
        try:
            _patiently(producer.abort_transaction, _CALL_SECONDS)
            self._producer = producer
        except KafkaException:
            producer.purge(blocking=False)  # The broker ends its transaction when that times out.
        return error


class AtLeastOnce:
    """Each step is delivered before the next, so whatever is recorded as done is done."""

    def __init__(self, clients: Clients, consumer: Consumer) -> None:
        self._consumer = consumer
        self._failures: list[KafkaError] = []
        self._new_producer = partial(clients.producer, lambda error, _: self._failures.append(error))
        self._producer = self._new_producer()

    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        uncertain = False
        try:
            _send_outputs(self._producer, contents)
            self._deliver()
            uncertain = True
            for messages in (contents.keys, contents.state):
                _send(self._producer, messages)
                self._deliver()
        except KafkaException as fault:
            # A producer that has lost a record would go on after the gap.
            self._producer.purge(blocking=False)
            self._producer = self._new_producer()
            self._failures.clear()
            raise CommitError(fault.args[0], uncertain=uncertain) from None
        try:
            self._consumer.commit(offsets=contents.offsets, asynchronous=False)
        except KafkaException as fault:
            log.warning("offsets were not committed, so records may be written twice: %s", describe(fault))

    def _deliver(self) -> None:
        _flush(self._producer)
        if self._failures:
            raise KafkaException(self._failures[0])


def _send_outputs(producer: Producer, contents: CommitContents) -> None:
    for topic, partition, records, outcomes in contents.forwards:
        row = 0
        while (row := pump.forward(producer, topic, partition, records, outcomes, row)) < len(outcomes):
            _flush(producer)
    _send(producer, contents.reports)


def _send(producer: Producer, messages: list[OutgoingRecord]) -> None:
    produce: Callable[..., None] = producer.produce
    for topic, partition, key, value, headers in messages:
        try:
            produce(topic, value, key, partition, None, None, 0, headers)
        except BufferError:
            _flush(producer)
            produce(topic, value, key, partition, None, None, 0, headers)


def _flush(producer: Producer) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # Under 200 ms the client waits in one piece, and keeps sending without lingering.
    while producer.flush(0.15):
        if time.monotonic() > deadline:
            raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))

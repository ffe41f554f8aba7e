"""Outputs, state and offsets, committed together. The order of the steps is the guarantee."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import Records
from gatekeeper.kafka import pump
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.kafka.dead_letters import OutgoingRecord

log = logging.getLogger(__name__)

# Calls are short and repeated, so that signals are handled in between.
_CALL_SECONDS = 1.0
_PATIENCE_SECONDS = 20.0


class Forward(NamedTuple):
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
    def commit(self, delivery: CommitContents, membership: bytes) -> None:
        """Raises CommitError."""


class ExactlyOnce:
    def __init__(self, clients: Clients, group: str) -> None:
        self._new_producer = partial(clients.transactional_producer, group)
        self._producer: Producer | None = None
        self._aside = DaemonExecutor("offsets")

    def connect(self) -> Producer:
        if self._producer is None:
            producer = self._new_producer()
            _patiently(producer.init_transactions)
            self._producer = producer
        return self._producer

    def commit(self, delivery: CommitContents, membership: bytes) -> None:
        uncertain = False
        try:
            producer = self.connect()
            producer.begin_transaction()
            _send_outputs(producer, delivery)
            _send(producer, delivery.keys + delivery.state)
            _flush(producer)
            # This fences a worker whose partitions have moved, so unchanged offsets are sent too.
            self._send_offsets(producer, delivery.offsets, membership)
            uncertain = True
            _patiently(producer.commit_transaction)
        except KafkaException as fault:
            raise CommitError(self._abort(fault.args[0]), uncertain=uncertain) from None

    def _send_offsets(self, producer: Producer, offsets: list[TopicPartition], membership: bytes) -> None:
        """With no broker connected, librdkafka ignores this call's timeout and waits for a connection that
        it doesn't always make. So it runs aside, while asking for metadata makes it connect."""
        send = partial(producer.send_offsets_to_transaction, offsets, membership)
        sent = self._aside.submit(partial(_patiently, send))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not wait([sent], _CALL_SECONDS).done:
            if time.monotonic() > deadline:
                self._aside.close()
                self._aside, self._producer = DaemonExecutor("offsets"), None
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
            _patiently(producer.abort_transaction)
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

    def commit(self, delivery: CommitContents, membership: bytes) -> None:
        uncertain = False
        try:
            _send_outputs(self._producer, delivery)
            self._deliver()
            uncertain = True
            for messages in (delivery.keys, delivery.state):
                _send(self._producer, messages)
                self._deliver()
        except KafkaException as fault:
            # A producer that has lost a record would go on after the gap.
            self._producer.purge(blocking=False)
            self._producer = self._new_producer()
            self._failures.clear()
            raise CommitError(fault.args[0], uncertain=uncertain) from None
        try:
            self._consumer.commit(offsets=delivery.offsets, asynchronous=False)
        except KafkaException as fault:
            log.warning("offsets were not committed, so records may repeat: %s", describe(fault))

    def _deliver(self) -> None:
        _flush(self._producer)
        if self._failures:
            raise KafkaException(self._failures[0])


def _send_outputs(producer: Producer, delivery: CommitContents) -> None:
    for topic, partition, records, outcomes in delivery.forwards:
        row = 0
        while (row := pump.forward(producer, topic, partition, records, outcomes, row)) < len(outcomes):
            _flush(producer)
    _send(producer, delivery.reports)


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


def _patiently(call: Callable[[float], Any]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            call(_CALL_SECONDS)
        except KafkaException as fault:
            if not fault.args[0].retriable() or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return

"""Outputs, state and offsets, committed together. The order of the steps is the guarantee."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import Headers, Records
from gatekeeper.kafka import pump
from gatekeeper.kafka.clients import Clients, describe

log = logging.getLogger(__name__)

REBALANCING = (
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError._FENCED,
)

# Calls are short and repeated, so that signals are handled in between.
_CALL_SECONDS = 1.0
_PATIENCE_SECONDS = 20.0
_SHARED_PATIENCE_SECONDS = 4.0
_TIMEOUTS = (KafkaError._MSG_TIMED_OUT, KafkaError._TIMED_OUT)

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
    timestamp_ms: int = 0
    """For all but the forwards. 0 leaves it to the client."""

    def extend(self, other: "CommitContents") -> None:
        self.forwards += other.forwards
        self.reports += other.reports
        self.keys += other.keys
        self.state += other.state
        self.offsets += other.offsets


class CommitError(Exception):
    def __init__(self, error: KafkaError, *, uncertain: bool, topics: Collection[str] = ()) -> None:
        super().__init__(describe(error))
        self.code = error.code()
        self.uncertain = uncertain
        """Whether Kafka may hold some of the state, so that it must be read again."""
        self.topics = topics
        """Those that didn't take their records, where that is known."""


class _Failures:
    """Delivery reports. Once one record has failed, the client purges the others, through no fault of their topics."""

    def __init__(self) -> None:
        self._errors: dict[str, KafkaError] = {}
        self._purged: set[str] = set()

    def __call__(self, error: KafkaError | None, message: Any) -> None:
        if error is None:
            return
        if error.code() in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
            self._purged.add(message.topic())
        else:
            self._errors.setdefault(message.topic(), error)

    @property
    def first(self) -> KafkaError | None:
        return next(iter(self._errors.values()), None)

    def take_topics(self) -> set[str]:
        topics, self._errors, self._purged = set(self._errors) or self._purged, {}, set()
        return topics


class Committer(Protocol):
    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        """Raises CommitError."""


class ExactlyOnce:
    def __init__(self, clients: Clients, group: str, *, is_shared: bool) -> None:
        """One that topics share gives up soon on a record that isn't taken. The others wait as long as Kafka allows."""
        self._clients = clients
        self._group = group
        self._is_shared = is_shared
        self._producer: Producer | None = None
        self._id, self._failures = "", _Failures()
        self._executor = DaemonExecutor("offsets")
        try:
            if is_shared:
                self._connect()
        except KafkaException as fault:
            raise UnavailableError(
                f"can't start transactions: {describe(fault)}; without them, use --guarantee at-least-once"
            ) from None

    def _connect(self) -> Producer:
        if self._producer is None:
            # Unique to this producer: fencing comes from the consumer group's generation.
            self._id, self._failures = f"{self._group}-{uuid.uuid4()}", _Failures()
            producer = self._clients.exclusive_producer(self._id)
            _patiently(producer.init_transactions, _CALL_SECONDS)
            self._producer = producer
        return self._producer

    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        uncertain = False
        try:
            producer = self._connect()
            producer.begin_transaction()
            sender = _Sender(producer, self._failures, contents.timestamp_ms, is_shared=self._is_shared)
            sender.send_outputs(contents)
            if not self._is_shared:
                sender.deliver()  # A transaction that hangs must not hold up the readers of the state topics.
            sender.send(contents.keys + contents.state)
            sender.flush()
            # This fences a worker whose partitions have moved, so unchanged offsets are sent too.
            self._send_offsets(producer, contents.offsets, group_metadata)
            uncertain = True
            _patiently(producer.commit_transaction, _CALL_SECONDS)
        except Exception as fault:  # Whatever it is, the transaction must not stay open.
            error = self._abort(_kafka_error(fault))
            raise CommitError(error, uncertain=uncertain, topics=self._failures.take_topics()) from None

    def _send_offsets(self, producer: Producer, offsets: list[TopicPartition], group_metadata: bytes) -> None:
        """With no broker connected, librdkafka ignores this call's timeout and waits for a connection that
        it doesn't always make. So it runs in a thread, while asking for metadata makes it connect."""
        send = partial(producer.send_offsets_to_transaction, offsets, group_metadata, _CALL_SECONDS)
        sent: Future[None] = self._executor.submit(lambda: _patiently(send))
        # It also keeps dialling a group coordinator that is dead, so a new producer is quicker than patience.
        deadline = time.monotonic() + _SHARED_PATIENCE_SECONDS
        while not wait([sent], _CALL_SECONDS).done:
            if time.monotonic() > deadline:
                self._executor.shutdown()
                self._executor = DaemonExecutor("offsets")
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
        except (KafkaException, SystemError) as cause:
            error = _kafka_error(cause)
        if error.code() not in _TIMEOUTS:
            with suppress(KafkaException, SystemError):
                producer.abort_transaction(2 * _CALL_SECONDS)
                # After a refused record, the client can hang in its next transaction, or misnumber its batches.
                self._producer = producer if error.code() in REBALANCING else None
                return error
        # A partition that takes no record takes no abort marker, for which this producer's next commit would wait.
        _give_up(producer)
        threading.Thread(target=self._fence, args=(self._id,), name="abort", daemon=True).start()
        return error

    def _fence(self, transactional_id: str) -> None:
        """Has the broker abort at once. Until it does, the consumers of every topic in the transaction wait."""
        with suppress(KafkaException):
            self._clients.exclusive_producer(transactional_id).init_transactions(_SHARED_PATIENCE_SECONDS)


class AtLeastOnce:
    """Each step is delivered before the next, so whatever is recorded as done is done."""

    def __init__(self, clients: Clients, consumer: Consumer, *, is_shared: bool) -> None:
        self._consumer = consumer
        self._is_shared = is_shared
        self._failures = _Failures()
        self._new_producer = partial(clients.producer, self._failures)
        self._producer = self._new_producer()

    def commit(self, contents: CommitContents, group_metadata: bytes) -> None:
        uncertain, sender = (
            False,
            _Sender(self._producer, self._failures, contents.timestamp_ms, is_shared=self._is_shared),
        )
        try:
            sender.send_outputs(contents)
            sender.deliver()
            uncertain = True
            for messages in (contents.keys, contents.state):
                sender.send(messages)
                sender.deliver()
        except Exception as fault:
            # A producer that has lost a record would go on after the gap.
            _give_up(self._producer)
            self._producer = self._new_producer()
            raise CommitError(_kafka_error(fault), uncertain=uncertain, topics=self._failures.take_topics()) from None
        try:
            self._consumer.commit(offsets=contents.offsets, asynchronous=False)
        except KafkaException as fault:
            log.warning("offsets were not committed, so records may be written twice: %s", describe(fault))


class _Sender:
    def __init__(self, producer: Producer, failures: _Failures, timestamp_ms: int, *, is_shared: bool) -> None:
        self._producer = producer
        self._failures = failures
        self._timestamp_ms = timestamp_ms
        self._patience_seconds = _SHARED_PATIENCE_SECONDS if is_shared else _PATIENCE_SECONDS

    def send_outputs(self, contents: CommitContents) -> None:
        for topic, partition, records, outcomes in contents.forwards:
            row, forward = 0, partial(pump.forward, self._producer, topic, partition, records, outcomes)
            while (row := forward(row, self._failures)) < len(outcomes):
                self.flush()
        self.send(contents.reports)

    def send(self, messages: list[OutgoingRecord]) -> None:
        produce: Callable[..., None] = self._producer.produce
        lasts = {*{message[:2]: number for number, message in enumerate(messages)}.values()}
        for number, (topic, partition, key, value, headers) in enumerate(messages):
            report = self._failures if number in lasts else None
            try:
                produce(topic, value, key, partition, report, None, self._timestamp_ms, headers)
            except BufferError:
                self.flush()
                produce(topic, value, key, partition, report, None, self._timestamp_ms, headers)

    def deliver(self) -> None:
        """A flush also ends when a record has failed. What is sent after that would fail too, and be blamed."""
        self.flush()
        if error := self._failures.first:
            raise KafkaException(error)

    def flush(self) -> None:
        deadline = time.monotonic() + self._patience_seconds
        # Under 200 ms the client waits in one piece, and keeps sending without lingering.
        while self._producer.flush(0.15):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))


def _kafka_error(fault: Exception) -> KafkaError:
    """After a fatal error, the client calls back with its exception still set, and Python wraps that."""
    cause = fault.__cause__ if isinstance(fault, SystemError) else fault
    if isinstance(cause, KafkaException):
        error: KafkaError = cause.args[0]
        return error
    return KafkaError(KafkaError._FAIL, f"the client raised {type(fault).__name__}")


def _give_up(producer: Producer) -> None:
    """Drops what it still holds, and takes in the reports that say which topics that was for."""
    with suppress(KafkaException, SystemError):
        producer.purge(blocking=False)
        producer.flush(0.15)

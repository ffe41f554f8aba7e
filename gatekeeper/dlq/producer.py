"""Writing records to their source topic again, each with its receipt, and the receipts of dismissals."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from gatekeeper.dlq.receipts import RECEIPT
from gatekeeper.dlq.states import receipt_key
from gatekeeper.errors import UnavailableError
from gatekeeper.formats.records import REPLAYED_HEADER
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.dead_letters import DeadLetter

_PATIENCE_SECONDS = 30
_RECORD_FAULTS = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE, KafkaError.INVALID_RECORD)
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)


class _UndeliveredError(KafkaException):
    """A transaction was aborted, through no fault of its records."""


class ReplayProducer:
    def __init__(self, clients: Clients, receipts_topic: str, *, transactional: bool) -> None:
        """Ends an earlier replay's or dismissal's transaction and fences it, so receipts read later are complete."""
        self._receipts_topic = receipts_topic
        self._transactional = transactional
        self._failures: dict[bytes, KafkaError] = {}
        if transactional:
            self._producer = clients.exclusive_producer(receipts_topic)
            self._producer.init_transactions(_PATIENCE_SECONDS)
        else:
            self._producer = clients.producer(lambda *_: None)

    def send(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        """Returns those that the topic refuses. Halving finds them, so that they hold up no other."""
        if not letters:
            return []
        with self._reporting_fencing("nothing was sent twice"):
            unsent = self._together(letters) if self._transactional else self._in_turn(letters)
        if len(letters) == 1:
            return unsent
        half = len(unsent) // 2
        return self.send(unsent[:half]) + self.send(unsent[half:])

    def send_receipts(self, keys: Collection[bytes], receipt: bytes) -> None:
        """With no record."""
        if not keys:
            return
        with self._reporting_fencing("no receipt was overwritten"):
            if not self._transactional:
                self._produce_receipts(keys, receipt)
                return
            with self._transaction():
                self._produce_receipts(keys, receipt)
                self._producer.commit_transaction(_PATIENCE_SECONDS)

    @contextmanager
    def _reporting_fencing(self, comfort: str) -> Iterator[None]:
        self._failures.clear()
        try:
            yield
        except KafkaException as fault:
            if any(error.code() in _FENCED for error in (fault.args[0], *self._failures.values())):
                cause = "another replay of this topic took over, or a dismissal did, or the transaction timed out"
                raise UnavailableError(f"{cause}; {comfort}") from None
            raise

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._producer.begin_transaction()
        try:
            yield
        except BaseException:
            with suppress(KafkaException, SystemError):  # An open transaction would hold up the topic's consumers.
                self._producer.abort_transaction(5)
            raise

    # The client can purge the first transaction after an abort, too.
    @retry(retry=retry_if_exception_type(_UndeliveredError), stop=stop_after_attempt(4), reraise=True)
    def _together(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        self._failures.clear()
        with self._transaction():
            self._write_records(letters)
            if not self._failures:
                self._write_receipts(letters)
                self._producer.commit_transaction(_PATIENCE_SECONDS)
                return []
        self._producer.abort_transaction(_PATIENCE_SECONDS)
        # What follows a refused record fails too, with errors of its own.
        if any(error.code() in _RECORD_FAULTS for error in self._failures.values()):
            return letters
        raise _UndeliveredError(next(iter(self._failures.values())))

    def _in_turn(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        """Records go before their receipts, so a crash in between repeats them and loses none."""
        self._write_records(letters)
        unsent = [letter for letter in letters if receipt_key(letter) in self._failures]
        self._write_receipts([letter for letter in letters if receipt_key(letter) not in self._failures])
        for error in self._failures.values():
            if error.code() not in _RECORD_FAULTS:
                raise KafkaException(error)
        return unsent

    def _write_records(self, letters: list[DeadLetter]) -> None:
        for letter in letters:
            note = partial(self._note, receipt_key(letter))
            headers = [*letter.headers, (REPLAYED_HEADER, (letter.replay_of or letter.origin).encode())]
            try:
                self._producer.produce(
                    letter.topic, letter.value, letter.key, letter.partition, on_delivery=note, headers=list(headers)
                )
            except KafkaException as fault:
                note(fault.args[0], None)
        self._flush()

    def _write_receipts(self, letters: list[DeadLetter]) -> None:
        self._produce_receipts(map(receipt_key, letters), RECEIPT)

    def _produce_receipts(self, keys: Iterable[bytes], receipt: bytes) -> None:
        errors: list[KafkaError | None] = []
        for key in keys:
            self._producer.produce(self._receipts_topic, receipt, key, 0, on_delivery=lambda why, _: errors.append(why))
        self._flush()
        if failure := next(filter(None, errors), None):
            raise KafkaException(failure)

    def _note(self, key: bytes, error: KafkaError | None, _: object) -> None:
        if error:
            self._failures[key] = error

    def _flush(self) -> None:
        try:
            unsent = self._producer.flush(_PATIENCE_SECONDS)
        except SystemError as fault:
            # After a fatal error the client calls the next callback with its exception still set.
            # Or it loses the exception, and fencing is the fatal error that a replay can meet.
            raise fault.__cause__ or KafkaException(KafkaError(KafkaError._FENCED)) from None
        if unsent:
            raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))

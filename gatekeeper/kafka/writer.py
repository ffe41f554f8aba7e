"""Writing single records, outside any transaction. It blocks."""

from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients
from gatekeeper.kafka.commit import OutgoingRecord


class RecordWriter:
    def __init__(self, clients: Clients, now_ms: Callable[[], int]) -> None:
        self._producer = clients.producer()
        self._now_ms = now_ms

    def write(self, records: Iterable[OutgoingRecord]) -> list[Any]:
        """Returns them as delivered. Raises KafkaException."""
        reports: list[tuple[KafkaError | None, Any]] = []
        for topic, partition, key, value, _ in records:
            self._producer.produce(
                topic, value, key, partition, on_delivery=lambda *each: reports.append(each), timestamp=self._now_ms()
            )
        if self._producer.flush(REQUEST_SECONDS):
            self._producer.purge(blocking=False)
            raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))
        if error := next((error for error, _ in reports if error), None):
            raise KafkaException(error)
        return [message for _, message in reports]

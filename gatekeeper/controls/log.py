"""Reading a group's controls topic, and its status topic. All of it blocks."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from confluent_kafka import Consumer, KafkaError, KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.controls.stored import NO_CONTROLS, Control, TopicControls
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.kafka.scan import Scan, committed_span


class LogTail:
    """Follows partition 0 of a topic that may not exist yet. Raises KafkaException or UnavailableError."""

    def __init__(self, clients: Clients, group: str, topic: str) -> None:
        self.topic = topic
        self.exists = False
        self.position = 0
        self._clients, self._group = clients, group
        self._consumer: Consumer | None = None

    def read(self) -> Iterator[tuple[str, bytes | None]]:
        """The keys and values that are new. If the topic has been created again, an empty key comes first."""
        self._consumer = consumer = self._consumer or self._clients.consumer(self._group)
        try:
            if not self._is_there(consumer):
                return
            end = committed_span(consumer, self.topic, 0).stop
            if end < self.position:
                self.position = 0
                yield "", None
            if end > self.position:
                for batch in chain.from_iterable(Scan(consumer, self.topic, {0: range(self.position, end)})):
                    pairs = zip(batch.records.keys, batch.records.values, strict=True)
                    yield from ((key.decode(errors="replace"), value) for key, value in pairs if key)
                    self.position = batch.next_offset
        except BaseException:
            self.close()  # It may be in the middle of a scan, or go on asking a broker that is dead.
            raise

    def close(self) -> None:
        if consumer := self._consumer:
            self._consumer = None
            consumer.close()

    def _is_there(self, consumer: Consumer) -> bool:
        if not self.exists:
            error = consumer.list_topics(self.topic, timeout=REQUEST_SECONDS).topics[self.topic].error
            if error and error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
            self.exists = not error
        return self.exists


class ControlLog(LogTail):
    def __init__(self, clients: Clients, settings: ServiceSettings) -> None:
        super().__init__(clients, settings.group, settings.output("controls"))
        self.topics: dict[str, TopicControls] = {}
        """Replaced whole by a refresh that finds anything."""

    def refresh(self) -> None:
        for key, value in self.read():
            topic, _, path = key.partition("/")
            self.topics = self.topics | {topic: self.of(topic).after(path, value)} if key else {}

    def of(self, topic: str) -> TopicControls:
        return self.topics.get(topic, NO_CONTROLS)

    def record(self, topic: str, control: Control) -> OutgoingRecord:
        return OutgoingRecord(self.topic, 0, control.key(topic).encode(), control.encode())


def read_controls(clients: Clients, settings: ServiceSettings) -> ControlLog:
    with closing(ControlLog(clients, settings)) as log:
        log.refresh()
    return log

"""Reading a topic's dead letters. Partitions are assigned, so no group is joined and nothing is committed."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from gatekeeper.dlq.letter import Filter, Letter, own_headers, read_letter, replay_of
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.records.batch import Records
from gatekeeper.stream.clients import REQUEST_SECONDS, Clients, describe
from gatekeeper.stream.config import ServiceSettings
from gatekeeper.stream.pump import Inbox, sort_messages

BATCH_LETTERS = 1_000
_PATIENCE_SECONDS = 30

Progress = Callable[[int, int], None]
"""Takes the number of offsets read, and the number in all."""


class Mailbox:
    def __init__(self, clients: Clients, settings: ServiceSettings, topic: str) -> None:
        self.clients = clients
        self.settings = settings
        self.topic = topic
        self.dlq = settings.name(settings.topic_names.dlq, topic)
        self.admin = clients.admin()
        self.strays = 0
        """Records met in the dead-letter topic that are not this topic's dead letters."""

    def partitions(self, topic: str) -> list[int]:
        """Empty if the topic doesn't exist."""
        found = self.admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise UnavailableError(f"can't read {topic}: {describe(found.error)}")
        return list(found.partitions)

    def require_dlq(self) -> None:
        if not self.partitions(self.dlq):
            raise UsageError(f"{self.dlq} doesn't exist: name the source topic, and use the service's settings")

    def batches(self, wanted: Filter, progress: Progress = lambda *_: None) -> Iterator[list[Letter]]:
        self.require_dlq()
        for records in self.read(self.dlq, progress):
            letters = [read_letter(self.topic, records, row) for row in range(len(records))]
            self.strays += letters.count(None)
            yield [letter for letter in letters if letter and wanted.takes(letter)]

    def read(self, topic: str, progress: Progress = lambda *_: None) -> Iterator[Records]:
        """What is committed when reading starts. Later records are left, so a replay never meets its own."""
        with closing(self.clients.consumer(self.settings.group)) as consumer:
            spans = {number: _span(consumer, topic, number) for number in self.partitions(topic)}
            yield from _scan(consumer, topic, spans, progress)

    def fetched(self, letter: Letter) -> Letter:
        """A pointer with its record's contents, or as it is if the source no longer has them."""
        if not letter.is_pointer or letter.partition not in self.partitions(self.topic):
            return letter
        with closing(self.clients.consumer(self.settings.group)) as consumer:
            if letter.offset not in _span(consumer, self.topic, letter.partition):
                return letter
            span = range(letter.offset, letter.offset + 1)
            for records in _scan(consumer, self.topic, {letter.partition: span}, lambda *_: None):
                # A recreated topic has another record at that offset.
                if (records.offsets[0], records.timestamps[0]) == (letter.offset, letter.timestamp_ms):
                    headers = records.headers[0]
                    whole = replace(letter, key=records.keys[0], value=records.values[0], is_pointer=False)
                    return replace(whole, headers=own_headers(headers), replay_of=replay_of(headers))
        return letter


@contextmanager
def opened(clients: Clients, settings: ServiceSettings, topic: str) -> Iterator[Mailbox]:
    try:
        yield Mailbox(clients, settings, topic)
    except KafkaException as fault:
        raise UnavailableError(f"Kafka could not be used for {topic}: {describe(fault)}") from None


def _span(consumer: Consumer, topic: str, partition: int) -> range:
    """It ends before any open transaction."""
    return range(*consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=REQUEST_SECONDS))


def _scan(consumer: Consumer, topic: str, spans: Mapping[int, range], progress: Progress) -> Iterator[Records]:
    inboxes = {number: Inbox() for number, span in spans.items() if span}
    for number, inbox in inboxes.items():
        inbox.is_open, inbox.read_until = True, spans[number].start
    consumer.assign([TopicPartition(topic, number, spans[number].start) for number in inboxes])
    total, deadline = sum(map(len, spans.values())), time.monotonic() + _PATIENCE_SECONDS
    while inboxes:
        events: list[Message] = []
        sort_messages(consumer.consume(BATCH_LETTERS, 0.1), {topic: inboxes}, events)
        for event in events:
            if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
        ended = {event.partition() for event in events}
        for number, inbox in list(inboxes.items()):
            if inbox.rewound_to >= 0:
                raise UnavailableError(f"{topic} was truncated or recreated while it was read")
            records, inbox.records = inbox.records, Records()
            if count := sum(offset < spans[number].stop for offset in records.offsets):
                yield records.part(0, count)
                deadline = time.monotonic() + _PATIENCE_SECONDS
            if number in ended or inbox.read_until >= spans[number].stop:
                consumer.pause([TopicPartition(topic, number)])
                del inboxes[number]
        progress(total - sum(spans[number].stop - inbox.read_until for number, inbox in inboxes.items()), total)
        if inboxes and time.monotonic() > deadline:
            raise UnavailableError(f"Kafka sent nothing of {topic} for {_PATIENCE_SECONDS} s")

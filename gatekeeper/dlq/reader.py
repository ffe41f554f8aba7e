"""Reading a topic's dead letters. Partitions are assigned, so no group is joined and nothing is committed."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

from confluent_kafka import Consumer, KafkaError

from gatekeeper.config import ServiceSettings
from gatekeeper.dlq.selection import DeadLetter, Filter, own_headers, read_letter, replay_of
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.formats.records import Records
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients, describe
from gatekeeper.kafka.scan import Progress, Scan, committed_span, reporting_faults

BATCH_LETTERS = 1_000


class DeadLetterReader:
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

    def batches(self, wanted: Filter, progress: Progress = lambda *_: None) -> Iterator[list[DeadLetter]]:
        self.require_dlq()
        for records in self.read(self.dlq, progress):
            letters = [read_letter(self.topic, records, row) for row in range(len(records))]
            self.strays += letters.count(None)
            yield [letter for letter in letters if letter and wanted.takes(letter)]

    def read(self, topic: str, progress: Progress = lambda *_: None) -> Iterator[Records]:
        """What is committed when reading starts. Later records are left, so a replay never meets its own."""
        with closing(self.clients.consumer(self.settings.group)) as consumer:
            spans = {number: committed_span(consumer, topic, number) for number in self.partitions(topic)}
            yield from _scan(consumer, topic, spans, progress)

    def fetched(self, letter: DeadLetter) -> DeadLetter:
        """A pointer with its record's contents, or as it is if the source no longer has them."""
        if not letter.is_pointer or letter.partition not in self.partitions(self.topic):
            return letter
        for records in self.source_records(letter.partition, range(letter.offset, letter.offset + 1), limit=1):
            # A recreated topic has another record at that offset.
            if (records.offsets[0], records.timestamps[0]) == (letter.offset, letter.timestamp_ms):
                headers = records.headers[0]
                whole = replace(letter, key=records.keys[0], value=records.values[0], is_pointer=False)
                return replace(whole, headers=own_headers(headers), replay_of=replay_of(headers))
        return letter

    def source_records(self, partition: int, offsets: range, limit: int) -> list[Records]:
        """At the last `limit` of these offsets that the source topic holds."""
        with closing(self.clients.consumer(self.settings.group)) as consumer:
            held = committed_span(consumer, self.topic, partition)
            span = range(max(offsets.start, held.start), min(offsets.stop, held.stop))[-limit:]
            return list(_scan(consumer, self.topic, {partition: span}, lambda *_: None))


@contextmanager
def opened(clients: Clients, settings: ServiceSettings, topic: str) -> Iterator[DeadLetterReader]:
    with reporting_faults(topic):
        yield DeadLetterReader(clients, settings, topic)


def _scan(consumer: Consumer, topic: str, spans: Mapping[int, range], progress: Progress) -> Iterator[Records]:
    batches = Scan(consumer, topic, spans, progress, BATCH_LETTERS)
    return (piece.records for batch in batches for piece in batch if piece.records)

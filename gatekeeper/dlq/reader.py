"""Reading a topic's dead letters, and the source records that they point to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

from confluent_kafka import Consumer

from gatekeeper.config import ServiceSettings
from gatekeeper.dlq.selection import Filter
from gatekeeper.errors import UsageError
from gatekeeper.formats.records import Records
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.dead_letters import (
    DeadLetter,
    LetterOutline,
    outline_letters,
    own_headers,
    replay_of,
    whole_letter,
)
from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.scan import Progress, Scan, committed_span, spans_since

BATCH_LETTERS = 1_000


class DeadLetterReader(TopicReader):
    def __init__(self, clients: Clients, settings: ServiceSettings, topic: str) -> None:
        super().__init__(clients, settings)
        self.topic = topic
        self.dlq = settings.name(settings.topic_names.dlq, topic)
        self.strays = 0
        """Records met in the dead-letter topic that are not this topic's dead letters."""

    def require_dlq(self) -> None:
        if not self.partitions(self.dlq):
            raise UsageError(f"{self.dlq} doesn't exist: name the source topic, and use the service's settings")

    def committed_spans(self, topic: str) -> dict[int, range]:
        with self.consumer() as consumer:
            return {number: committed_span(consumer, topic, number) for number in self.partitions(topic)}

    def letter_spans(self, consumer: Consumer, wanted: Filter) -> dict[int, range]:
        """What is committed now, less what is too old for the filter."""
        self.require_dlq()
        spans = {number: committed_span(consumer, self.dlq, number) for number in self.partitions(self.dlq)}
        return spans_since(consumer, self.dlq, spans, wanted.since_ms or 0)

    def batches(
        self, wanted: Filter, progress: Progress = lambda *_: None, spans: Mapping[int, range] | None = None
    ) -> Iterator[list[DeadLetter]]:
        """With no spans, those committed when reading starts. Later ones are left, so a replay never meets its own."""
        for records in self._letter_records(wanted, progress, spans):
            yield [whole_letter(outline, records) for outline in self.matching(records, wanted)]

    def outlines(self, wanted: Filter, progress: Progress) -> Iterator[list[LetterOutline]]:
        return (self.matching(records, wanted) for records in self._letter_records(wanted, progress, None))

    def matching(self, records: Records, wanted: Filter) -> list[LetterOutline]:
        outlines = outline_letters(self.topic, records)
        self.strays += len(records) - len(outlines)
        return list(filter(wanted.takes, outlines))

    def fetched(self, letter: DeadLetter) -> DeadLetter:
        """A pointer with its record's contents, or as it is if the source no longer has them."""
        if not letter.is_pointer or letter.partition not in self.partitions(self.topic):
            return letter
        for records in self.source_records(letter.partition, range(letter.offset, letter.offset + 1), limit=1):
            # A recreated topic has another record at that offset.
            is_in_place = (records.offsets[0], records.timestamps[0]) == (letter.offset, letter.timestamp_ms)
            if is_in_place and letter.key in (None, records.keys[0]):  # A pointer leaves out a long key.
                headers = records.headers[0]
                whole = replace(letter, key=records.keys[0], value=records.values[0], is_pointer=False)
                return replace(whole, headers=own_headers(headers), replay_of=replay_of(headers))
        return letter

    def source_records(self, partition: int, offsets: range, limit: int) -> list[Records]:
        """At the last `limit` of these offsets that the source topic holds."""
        with self.consumer() as consumer:
            held = committed_span(consumer, self.topic, partition)
            span = range(max(offsets.start, held.start), min(offsets.stop, held.stop))[-limit:]
            batches = chain.from_iterable(Scan(consumer, self.topic, {partition: span}))
            return [batch.records for batch in batches if batch.records]

    def records(
        self, topic: str, progress: Progress = lambda *_: None, spans: Mapping[int, range] | None = None
    ) -> Iterator[Records]:
        batches = chain.from_iterable(self.scan(topic, spans, progress, BATCH_LETTERS))
        return (batch.records for batch in batches if batch.records)

    def _letter_records(
        self, wanted: Filter, progress: Progress, spans: Mapping[int, range] | None
    ) -> Iterator[Records]:
        self.strays = 0
        with self.consumer() as consumer:
            spans = self.letter_spans(consumer, wanted) if spans is None else spans
            batches = chain.from_iterable(Scan(consumer, self.dlq, spans, progress, BATCH_LETTERS))
            yield from (batch.records for batch in batches if batch.records)

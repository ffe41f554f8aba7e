"""Searching the source topic for records that are newer than the letters being replayed."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from confluent_kafka import TopicPartition

from gatekeeper.dlq.history import (
    BehindNewerCount,
    ChangelogHistory,
    LetterPosition,
    first_offsets,
    times_from_elsewhere,
)
from gatekeeper.dlq.policy import ReplayResult
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.kafka.clients import REQUEST_SECONDS
from gatekeeper.kafka.dead_letters import CHECKED_HEADER, DeadLetter
from gatekeeper.kafka.scan import Progress, Scan

TRANSACTION_SECONDS = 30
FRESH_SECONDS = 5


class ChangelogSearch:
    """Reads each of the source's records at most once, however many batches of letters ask."""

    def __init__(
        self,
        reader: DeadLetterReader,
        positions: Collection[LetterPosition],
        progress: Progress,
        *,
        has_truncates: bool,
    ) -> None:
        self._reader = reader
        self._history = ChangelogHistory(positions, has_truncates=has_truncates)
        # A key moves when partitions are added, so with letters elsewhere a partition is read from its start.
        firsts = first_offsets(positions)
        self._read_until = firsts if len(firsts) == 1 else {}
        self._looked_at = float("inf")
        if positions:
            self._read_on(progress)

    def refresh(self) -> None:
        """Reads what was written meanwhile. The service guards the valid topic, but not the source's own readers."""
        if time.monotonic() - self._looked_at > FRESH_SECONDS:
            before = self._read_until
            self._read_on(lambda *_: None)
            if any(self._read_until.get(number, -1) < offset for number, offset in before.items()):
                raise UnavailableError(f"{self._reader.topic} was truncated or recreated while it was read; try again")

    def reason_to_skip(self, letter: DeadLetter) -> ReplayResult | None:
        return self._history.reason_to_skip(letter)

    def stamped(self, letter: DeadLetter) -> DeadLetter:
        """With the offset from which the service must look for a newer record."""
        return replace(letter, headers=[*letter.headers, (CHECKED_HEADER, b"%d" % self._read_until[letter.partition])])

    def _read_on(self, progress: Progress) -> None:
        self._looked_at, held = time.monotonic(), self._settled_spans()
        spans = {number: _from(span, self._read_until.get(number, 0)) for number, span in held.items()}
        for batches in self._reader.scan(self._reader.topic, spans, progress):
            for batch in batches:
                self._history.note(batch.partition, batch.records)
        self._read_until = {number: span.stop for number, span in held.items()}

    def _settled_spans(self) -> dict[int, range]:
        """They take in all that is written by now. An open transaction hides its records, and all behind them."""
        reader, topic = self._reader, self._reader.topic
        ends = end_offsets(reader.admin, [(topic, number) for number in reader.partitions(topic)])
        deadline = time.monotonic() + TRANSACTION_SECONDS
        while True:
            spans = reader.committed_spans(topic)
            blocked = [number for number, span in spans.items() if span.stop < ends.get((topic, number), 0)]
            if not blocked:
                return spans
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"a transaction has been open on {topic} [{blocked[0]}] for over {TRANSACTION_SECONDS} s, "
                    "and could hide a newer record; try again when it has ended"
                )
            time.sleep(0.2)


def count_behind_newer(
    reader: DeadLetterReader, positions: Collection[LetterPosition], held: Mapping[int, range], progress: Progress
) -> int:
    """Among the records in `held`, of which it reads only those that can be newer."""
    count, topic = BehindNewerCount(positions), reader.topic
    starts = {number: offset + 1 for number, offset in first_offsets(positions).items()}
    with reader.consumer() as consumer:
        if times := [TopicPartition(topic, *each) for each in times_from_elsewhere(positions, held).items()]:
            for found in consumer.offsets_for_times(times, timeout=REQUEST_SECONDS):
                if found.offset >= 0:
                    starts[found.partition] = min(found.offset, starts.get(found.partition, found.offset))
        spans = {number: _from(span, starts.get(number, span.stop)) for number, span in held.items()}
        for batches in Scan(consumer, topic, spans, progress):
            for batch in batches:
                count.note(batch.partition, batch.records)
            if count.is_final:
                break
    return count.total()


def _from(span: range, offset: int) -> range:
    return range(max(span.start, offset), span.stop)

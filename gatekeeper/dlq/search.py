"""Finding the newest dead letters that match a filter, without reading them all."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from itertools import chain, zip_longest

from confluent_kafka import Consumer

from gatekeeper.dlq import spot_checks
from gatekeeper.dlq.reader import BATCH_LETTERS, DeadLetterReader
from gatekeeper.dlq.selection import Filter
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients
from gatekeeper.kafka.dead_letters import AnyLetter, DeadLetter, LetterOutline, outline_letters, whole_letter
from gatekeeper.kafka.scan import Progress, Scan, spans_since

SHORT_WAITS = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 1}
"""For a client that jumps about: a fetch that waits at a partition's end holds up the next one."""
SMALL_FETCHES = {**SHORT_WAITS, "max.partition.fetch.bytes": 16_384, "queued.min.messages": 1}

FIRST_CHUNK = 500
SCANNED_WHOLE = 50_000
"""So few offsets are read in about the time that spot checks would take."""


class NewestSearch:
    def __init__(self, reader: DeadLetterReader, wanted: Filter, limit: int, progress: Progress) -> None:
        self._reader = reader
        self._wanted = wanted
        self._limit = limit
        self._progress = progress

    def run(self, spot_clients: Clients | None) -> list[DeadLetter]:
        """Oldest first. With no clients for spot checks, only what the broker's index of times rules out is skipped."""
        reader = self._reader
        with reader.consumer() as consumer:
            spans = reader.letter_spans(consumer, self._wanted)
            if spot_clients and _size(spans) > SCANNED_WHOLE:
                likely = self._likely(consumer, spot_clients, spans)
                # Spot checks are no proof that there is no match.
                if likely != spans and (found := self._newest(consumer, likely, margin=spot_checks.STRIDE)):
                    return found
            return self._newest(consumer, spans)

    def _newest(self, consumer: Consumer, spans: Mapping[int, range], margin: int = 0) -> list[DeadLetter]:
        """Reads backwards in growing chunks. The last `margin` offsets of a span probably hold no match."""
        reader, total, chunk = self._reader, _size(spans), FIRST_CHUNK
        newest: list[DeadLetter] = []
        reader.strays = 0
        while unread := _size(spans):
            ends = {number: span[-chunk - margin :] for number, span in spans.items()}
            scan = Scan(consumer, reader.dlq, ends, _after(total - unread, total, self._progress), BATCH_LETTERS)
            for batch in chain.from_iterable(scan):
                best = heapq.nlargest(self._limit, reader.matching(batch.records, self._wanted), key=_recency)
                newest += [whole_letter(each, batch.records) for each in best]
                if len(newest) > 2 * self._limit:
                    newest = heapq.nlargest(self._limit, newest, key=_recency)
            newest = heapq.nlargest(self._limit, newest, key=_recency)
            spans = {number: span[: -chunk - margin] for number, span in spans.items()}
            if len(newest) == self._limit:
                # Times may go back in the log, but the broker knows the first record that could still be newer.
                spans = spans_since(consumer, reader.dlq, spans, newest[-1].rejected_ms)
            chunk *= 4
        return newest[::-1]

    def _likely(self, consumer: Consumer, clients: Clients, spans: Mapping[int, range]) -> Mapping[int, range]:
        wanted = self._wanted
        if wanted.partition is not None and wanted.offsets is not None:
            return spot_checks.around_offsets(spans, self._spots(clients, spans), wanted.partition, wanted.offsets)
        if wanted.until_ms is not None:
            from_then = spans_since(consumer, self._reader.dlq, spans, wanted.until_ms)
            late = {number: span[spot_checks.STRIDE :] for number, span in from_then.items()}
            return spot_checks.before_time(spans, late, self._spots(clients, late), wanted.until_ms)
        return spans

    def _spots(self, clients: Clients, spans: Mapping[int, range]) -> spot_checks.Spots:
        reader = self._reader
        letters: dict[int, list[LetterOutline]] = defaultdict(list)
        with closing(clients.consumer(reader.settings.group)) as consumer:
            # A client that doesn't know the leaders yet waits half a second before it asks again.
            consumer.list_topics(reader.dlq, timeout=REQUEST_SECONDS)
            for spots in zip_longest(*map(spot_checks.spots_in, spans.values()), fillvalue=range(0)):
                for batch in chain.from_iterable(Scan(consumer, reader.dlq, dict(zip(spans, spots, strict=True)))):
                    letters[batch.partition] += outline_letters(reader.topic, batch.records)
        return letters


def _recency(letter: AnyLetter) -> tuple[int, int, int, int]:
    return letter.rejected_ms, letter.partition, letter.offset, letter.timestamp_ms


def _size(spans: Mapping[int, range]) -> int:
    return sum(map(len, spans.values()))


def _after(done: int, total: int, progress: Progress) -> Progress:
    return lambda more, _: progress(done + more, total)

"""How many records a topic got in each span of time, by their Kafka timestamps. No worker need have been running."""

from collections import Counter
from itertools import chain, pairwise
from typing import NamedTuple

from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.scan import Progress, Scan, committed_span, spans_since

MOST_COUNTED = 20_000
_END_OF_TIME_MS = 2**62


class Arrivals(NamedTuple):
    counts: list[int]
    is_estimate: bool
    """Offsets were counted, among which are transactions' markers and aborted records."""


def arrivals(reader: TopicReader, topic: str, starts: range, progress: Progress) -> Arrivals:
    """`starts` holds each span's first millisecond. Raises KafkaException or UnavailableError."""
    with reader.consumer() as consumer:
        whole = {number: committed_span(consumer, topic, number) for number in reader.partitions(topic)}

        def offsets_since(time_ms: int) -> int:
            return sum(map(len, spans_since(consumer, topic, whole, time_ms).values()))

        has_time_index = not offsets_since(_END_OF_TIME_MS)
        if has_time_index and offsets_since(starts.start) > MOST_COUNTED:
            later = [*map(offsets_since, (*starts, starts.stop))]
            return Arrivals([max(0, before - after) for before, after in pairwise(later)], is_estimate=True)
        batches = chain.from_iterable(
            Scan(consumer, topic, spans_since(consumer, topic, whole, starts.start), progress)
        )
        found = Counter((time - starts.start) // starts.step for each in batches for time in each.records.timestamps)
    return Arrivals([found[index] for index in range(len(starts))], is_estimate=False)

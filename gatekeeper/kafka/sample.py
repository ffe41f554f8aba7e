"""A topic's recent records, fixed when they are found, and read as often as needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from confluent_kafka import Consumer

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.rules import DEFAULT_GRACE_MS
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.errors import UsageError
from gatekeeper.kafka.admin import end_offsets, retention_ms
from gatekeeper.kafka.clients import REQUEST_SECONDS
from gatekeeper.kafka.newest import newest
from gatekeeper.kafka.reader import TopicReader, reporting_faults
from gatekeeper.kafka.scan import Progress, Scan, committed_span, spans_since


@dataclass(frozen=True)
class SampledPartition:
    """One partition's part in a sample."""

    span: range
    log_start: int
    is_blocked: bool = False
    """Whether an open transaction hides what follows the span."""

    @property
    def is_cut(self) -> bool:
        return self.span.start > self.log_start


@dataclass(frozen=True)
class Sample:
    topic: str
    partitions: Mapping[int, SampledPartition]
    taken_ms: int
    """When the ends were asked for."""
    compacted: bool = False
    whole_from_ms: int = 0
    """What was left out of the sample is older than this."""
    retention_ms: int | None = None

    @property
    def spans(self) -> dict[int, range]:
        return {number: sampled.span for number, sampled in self.partitions.items()}

    def narrowed(self, spans: Mapping[int, range], whole_from_ms: int) -> "Sample":
        partitions = {number: replace(sampled, span=spans[number]) for number, sampled in self.partitions.items()}
        return replace(self, partitions=partitions, whole_from_ms=max(whole_from_ms, self.whole_from_ms))


class Sampler(TopicReader):
    def existing_partitions(self, topic: str) -> list[int]:
        with reporting_faults(topic):
            # Asking by name would create it, where the operator has set allow.auto.create.topics.
            found = self.admin.list_topics(timeout=REQUEST_SECONDS).topics.get(topic)
        if not found or not found.partitions:
            raise UsageError(f"the topic {topic} doesn't exist, or this login may not describe it")
        return sorted(found.partitions)

    def find(self, topic: str, *, since_ms: int | None = None, limit: int | None = None) -> Sample:
        numbers = self.existing_partitions(topic)
        with reporting_faults(topic), self.consumer() as consumer:
            compacted, retention = self.is_compacted(topic), retention_ms(self.config(topic))
            taken_ms = now_ms()
            ends = end_offsets(self.admin, [(topic, number) for number in numbers])
            spans = {number: committed_span(consumer, topic, number) for number in numbers}
            partitions = {
                each: SampledPartition(span, span.start, span.stop < ends[topic, each]) for each, span in spans.items()
            }
            sample = Sample(topic, partitions, taken_ms, compacted, retention_ms=retention)
            ceiling_ms = taken_ms + DEFAULT_GRACE_MS
            if since_ms is not None:
                sample = sample.narrowed(_since(consumer, topic, spans, range(since_ms, ceiling_ms + 1)), since_ms)
            if limit is not None and sum(map(len, sample.spans.values())) > limit:
                cut = newest(sample.spans, limit, lambda stretches: _stamps(consumer, topic, stretches), ceiling_ms)
                sample = sample.narrowed(*cut)
        return sample

    def read(self, sample: Sample, progress: Progress = lambda *_: None) -> Iterator[list[PartitionBatch]]:
        with reporting_faults(sample.topic):
            yield from self.scan(sample.topic, sample.spans, progress, in_step=True)


def _stamps(consumer: Consumer, topic: str, spans: Mapping[int, range]) -> Iterator[tuple[int, list[int], list[int]]]:
    for batch in chain.from_iterable(Scan(consumer, topic, spans)):
        yield batch.partition, batch.records.offsets, batch.records.timestamps


def _since(consumer: Consumer, topic: str, spans: Mapping[int, range], times: range) -> dict[int, range]:
    """Each partition from its first record in that time. The broker may point at a marker, or a date far ahead."""
    starts: dict[int, int] = {}
    scan = Scan(consumer, topic, spans_since(consumer, topic, spans, times.start))
    for batch in chain.from_iterable(scan):
        stamps = zip(batch.records.offsets, batch.records.timestamps, strict=True)
        if (first := next((offset for offset, timestamp in stamps if timestamp in times), None)) is not None:
            starts[batch.partition] = first
            scan.leave(batch.partition)
    return {number: range(starts.get(number, span.stop), span.stop) for number, span in spans.items()}

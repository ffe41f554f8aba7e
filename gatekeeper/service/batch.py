"""One topic's part in a commit: its records judged, what to write for them, and what changes once that is written."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from confluent_kafka import TopicPartition

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.duplicates.chunks import Chunks
from gatekeeper.engine.judge import BatchResult, judge, with_totals
from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, VALID
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import SchemaRef, is_apicurio_id
from gatekeeper.kafka.commit import CommitContents, Forward
from gatekeeper.kafka.dead_letters import dead_letters
from gatekeeper.keystore.topic import TopicKeys
from gatekeeper.registry.mirror import Forwarded, Sources
from gatekeeper.service.coordinator import verdict_record
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.references.view import ParentView
from gatekeeper.service.state import layout
from gatekeeper.service.state.chunk_records import chunk_record
from gatekeeper.service.task import TopicTask


class TopicBatch:
    def __init__(
        self, task: TopicTask, started: Mapping[int, OwnedPartition], parents: ParentView, *, is_topic_wide: bool
    ) -> None:
        """`started` holds the topic's partitions that this worker has restored."""
        self.task = task
        self.partitions: dict[int, OwnedPartition] = {}
        """Those that the commit would change."""
        self.writers: Writers = {}
        self.parents = parents
        self._rulebook = task.rulebook
        self._started = started
        self._is_topic_wide = is_topic_wide
        self._states: dict[int, PartitionState] = {}
        self._batches: list[PartitionBatch] = []
        self._emission: WindowEmission | None = None
        self._expired: Chunks = {}
        self._outdated: Chunks = {}
        self._result: BatchResult

    @property
    def counts(self) -> dict[int, int]:
        """Of records, by partition."""
        return {batch.partition: len(batch.records) for batch in self._batches if batch.records}

    @property
    def keys(self) -> TopicKeys | None:
        return next((each.keys for each in self._started.values() if each.keys), None)

    def add_records(self, partition: OwnedPartition, batch: PartitionBatch) -> None:
        self._include(partition)
        self._batches.append(batch)

    def add_verdicts(self, partition_zero: OwnedPartition, emission: WindowEmission) -> None:
        self._include(partition_zero)
        self._emission = emission

    def add_key_upkeep(self) -> None:
        """Deletes the chunks that have expired, and writes again those that have no secret."""
        if not (keys := self.keys):
            return
        times = {number: each.time_ms for number, each in self._started.items() if each.keys and each.is_stored}
        if self._is_topic_wide:  # A partition that is behind may yet repeat another's keys.
            times = dict.fromkeys(times, min(each.time_ms for each in self._started.values()))
        rulebook = self._rulebook
        cutoffs = {number: partial(rulebook.keys_expire_before, time_ms) for number, time_ms in times.items()}
        # A changelog's value takes up to four entries.
        entries_per_record = len(rulebook.horizons) + 3 * len(rulebook.held_keys)
        self._expired = keys.expired(cutoffs, entries_per_record * sum(self.counts.values()))
        outdated = keys.outdated([number for number in times if self._secret(number)])
        self._outdated = {chunk: entries for chunk, entries in outdated.items() if chunk not in self._expired}
        for chunk in (*self._expired, *self._outdated):
            self._include(self._started[chunk.partition])

    def judge(self, now_ms: int) -> None:
        known = self._rulebook, self._states, self._batches, self.writers, now_ms, self.keys
        result = judge(*known, topic_wide=self._is_topic_wide, parents=self.parents.parents)
        self._result = with_totals(result, self.task.route.mode, now_ms)

    def defer_flood(self, now_ms: int) -> bool:
        """True if rejections must wait, as they may be a flood. If not, they count as let through."""
        return self.task.guard is not None and self.task.guard.defers(self._result.partitions, self.writers, now_ms)

    def defer_orphans(self) -> bool:
        """True if a child's parent may yet come, and so the batch must be made again without it."""
        results, standings = self._result.partitions, self.parents.standings
        deferred = [self.partitions[each.batch.partition].children.defers(each.orphans, standings) for each in results]
        return any(deferred) or self.parents.is_outdated

    def defer_contested(self) -> bool:
        """True if a duplicate must wait a little, and so the batch must be made again without it."""
        deferred = [self.partitions[each.batch.partition].defer(each.contested) for each in self._result.partitions]
        return any(deferred)

    def contents(self, settings: ServiceSettings) -> CommitContents:
        contents, topic, names = CommitContents(), self.task.topic, settings.topic_names
        state_topic, keys_topic = settings.name(names.state), settings.name(names.keys)
        # An offset is sent even when it is unchanged, since that is what fences verdicts and chunks.
        offsets = {number: (state.offset, state.checkpoint) for number, state in self._states.items()}
        for result in self._result.partitions:
            self._write_records(contents, result)
            contents.state += layout.checkpoint_records(state_topic, topic, result)
            offsets[result.batch.partition] = result.batch.next_offset, result.checkpoint
        for chunk, entries in (dict.fromkeys(self._expired, b"") | self._outdated | self._result.keys.chunks).items():
            contents.keys.append(chunk_record(keys_topic, topic, chunk, entries, self._secret(chunk.partition)))
        if self._emission:
            origin = settings.name(names.verdicts), settings.group, self.task.contract.contract_id, topic
            contents.reports += [verdict_record(*origin, verdict) for verdict in self._emission.verdicts]
            contents.state += layout.emission_records(state_topic, topic, self._emission)
        for number, (offset, checkpoint) in offsets.items():
            # `status` reads the totals from here, as the state topic is long and holds secrets.
            totals = checkpoint.totals.model_dump_json() if checkpoint.totals else ""
            contents.offsets.append(TopicPartition(topic, number, offset, totals))
        return contents

    def count(self) -> None:
        """Only after the commit."""
        buffers = (self.partitions[each.batch.partition].buffer for each in self._result.partitions)
        self.task.reporter.count(self._result, sum(buffer.dropped_headers for buffer in buffers))

    def advance(self) -> None:
        """Only after the commit: until then, a retry needs everything as it was."""
        if keys := self.keys:
            is_plain = {chunk: not self._secret(chunk.partition) for chunk in self._result.keys.chunks}
            keys.commit(self._result.keys, self._expired, dict.fromkeys(self._outdated, False) | is_plain)
        for result in self._result.partitions:
            self.partitions[result.batch.partition].advance(result)
        if self._is_topic_wide and any(result.outcomes for result in self._result.partitions):
            for waiting in (each for each in self._started.values() if each.buffer.records):
                waiting.judged_at = time.monotonic()  # It is only waiting for its turn.
        if self._emission and (coordinator := self.partitions[0].coordinator):
            coordinator.advance(self._emission)
            self.task.reporter.show_verdicts(self._emission.verdicts)

    def mark_oversized(self) -> bool:
        """Its one record. False if that was marked already, so that even a pointer to it was refused."""
        batch = next(each for each in self._batches if each.records)
        self.partitions[batch.partition].oversized = batch.records.offsets[0]
        return not batch.is_oversized

    def forwarded_schemas(self) -> Sources:
        values: set[SchemaRef | None] = set()
        keys: set[SchemaRef] = set()
        for result in self._result.partitions:
            records, outcomes = result.batch.records, result.outcomes
            keys |= records.key_schemas(outcomes, REJECTED)
            if len(self.writers) > 1:
                values |= {each for each, outcome in zip(records.schemas, outcomes, strict=True) if outcome != REJECTED}
            elif VALID in outcomes or (
                TOMBSTONE in outcomes and self.task.rulebook.has_truncates
            ):  # Deletes have values.
                values.update(self.writers)
        return self._sources(values) | {Forwarded(schema, is_key=True): None for schema in keys}

    def rejected_schemas(self) -> Sources:
        results = (each for each in self._result.partitions if each.rejections)
        pairs = (pair for each in results for pair in zip(each.batch.records.schemas, each.outcomes, strict=True))
        return self._sources({schema for schema, outcome in pairs if outcome == REJECTED})

    def _sources(self, values: set[SchemaRef | None]) -> dict[Forwarded, Any]:
        # Apicurio's deserializers go by the id alone, and look under no subject.
        values = {each for each in values if not is_apicurio_id(each)}
        readable = {schema: writer for schema, writer in self.writers.items() if schema in values and writer.format}
        return {Forwarded(schema, is_key=False): writer.source for schema, writer in readable.items()}

    def _include(self, partition: OwnedPartition) -> None:
        assert partition.state
        self.partitions[partition.number], self._states[partition.number] = partition, partition.state

    def _secret(self, partition: int) -> str:
        state = self._started[partition].state
        return state.checkpoint.key_secret if state else ""

    def _write_records(self, contents: CommitContents, result: PartitionResult) -> None:
        route, batch = self.task.route, result.batch
        if route.valid:
            contents.forwards.append(Forward(route.valid, batch.partition, batch.records, result.outcomes))
        if route.dlq and result.rejections:
            contents.reports += dead_letters(
                self.task.contract.contract_id,
                route.topic,
                result,
                (route.dlq, batch.partition % route.dlq_partitions),
                as_copies=not route.valid,
            )

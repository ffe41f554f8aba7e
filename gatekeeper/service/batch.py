"""One topic's part in a commit: its records judged, what to write for them, and what changes once that is written."""

from collections.abc import Callable

from confluent_kafka import TopicPartition

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.judge import BatchResult, judge
from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.engine.windows.timeline import REJECTED, VALID
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import SchemaRef
from gatekeeper.kafka.commit import CommitContents, Forward
from gatekeeper.kafka.dead_letters import dead_letters
from gatekeeper.service.coordinator import verdict_record
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state import layout
from gatekeeper.service.task import TopicTask


class TopicBatch:
    def __init__(self, task: TopicTask) -> None:
        self.task = task
        self.partitions: dict[int, OwnedPartition] = {}
        """Those that the commit would change."""
        self.writers: Writers = {}
        self._states: dict[int, PartitionState] = {}
        self._batches: list[PartitionBatch] = []
        self._emission: WindowEmission | None = None
        self._result: BatchResult

    @property
    def record_count(self) -> int:
        return sum(len(batch.records) for batch in self._batches)

    @property
    def first_record(self) -> tuple[int, int] | None:
        return next(((each.partition, each.records.offsets[0]) for each in self._batches if each.records), None)

    def add_records(self, partition: OwnedPartition, batch: PartitionBatch, writers: Writers) -> None:
        self._include(partition)
        self._batches.append(batch)
        self.writers = {**writers, **self.writers}

    def add_verdicts(self, partition_zero: OwnedPartition, emission: WindowEmission) -> None:
        self._include(partition_zero)
        self._emission = emission

    def judge(self, now_ms: int, key_room: Callable[[PartitionState], int]) -> None:
        self._result = judge(self.task.rulebook, self._states, self._batches, self.writers, now_ms, key_room)

    def write_to(self, contents: CommitContents, settings: ServiceSettings) -> None:
        topic, names = self.task.topic, settings.topic_names
        state_topic, keys_topic = settings.name(names.state), settings.name(names.keys)
        # The coordinator's offset is sent even when it is unchanged, since that is what fences its verdicts.
        offsets = {number: state.offset for number, state in self._states.items()}
        for result in self._result.partitions:
            self._write_records(contents, result)
            contents.keys += layout.key_records(keys_topic, topic, result)
            contents.state += layout.checkpoint_records(state_topic, topic, result)
            offsets[result.batch.partition] = result.batch.next_offset
        if self._emission:
            origin = settings.name(names.verdicts), settings.group, self.task.contract.contract_id, topic
            contents.reports += [verdict_record(*origin, verdict) for verdict in self._emission.verdicts]
            contents.state += layout.emission_records(state_topic, topic, self._emission)
        contents.offsets += [TopicPartition(topic, number, offset) for number, offset in offsets.items()]

    def advance(self) -> None:
        """Only after the commit: until then, a retry needs everything as it was."""
        results, reporter = self._result.partitions, self.task.reporter
        buffers = (self.partitions[each.batch.partition].buffer for each in results)
        reporter.count(self._result, sum(buffer.dropped_headers for buffer in buffers))
        for result in results:
            self.partitions[result.batch.partition].advance(result)
        if self._emission and (coordinator := self.partitions[0].coordinator):
            coordinator.advance(self._emission)
            reporter.show_verdicts(self._emission.verdicts)
        self.task.committed()

    def forwarded_schemas(self) -> Writers:
        forwarded: set[SchemaRef | None] = set()
        for result in self._result.partitions:
            if len(self.writers) > 1:
                pairs = zip(result.batch.records.schemas, result.outcomes, strict=True)
                forwarded |= {schema for schema, outcome in pairs if outcome != REJECTED}
            elif VALID in result.outcomes:
                return self.writers
        return {schema: writer for schema, writer in self.writers.items() if schema in forwarded}

    def _include(self, partition: OwnedPartition) -> None:
        assert partition.state
        self.partitions[partition.number], self._states[partition.number] = partition, partition.state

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

"""Chooses what goes into the next commits, and decides what a failed commit means."""

import logging

from confluent_kafka import KafkaError

from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS
from gatekeeper.kafka.commit import CommitError
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.state.view import UNKNOWN_FORMAT, StateView
from gatekeeper.service.task import TopicTask
from gatekeeper.service.task_manager import TaskManager

log = logging.getLogger(__name__)

_REBALANCING = (
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError._FENCED,
)


class Scheduler:
    def __init__(self, tasks: TaskManager, consumer: GroupConsumer, schemas: SchemaCache, view: StateView) -> None:
        self._tasks = tasks
        self._consumer = consumer
        self._schemas = schemas
        self._view = view
        self.is_behind = False
        """Whether records that could be judged were left for a later commit."""

    def next_commits(self, *, emits_windows: bool) -> list[list[TopicBatch]]:
        """At most two: all topics together, and one that is isolated."""
        active = [partition for partition in list(self._consumer) if self._tend(partition)]
        if self._consumer.group_metadata is None:
            return []
        self.is_behind = False
        batches: dict[str, TopicBatch] = {}
        for partition in active:
            self._add_records(partition, batches)
        for task in self._tasks.by_topic.values() if emits_windows else ():
            self._add_verdicts(task, batches)
        isolated = [batch for batch in batches.values() if batch.task.is_isolated]
        self.is_behind |= len(isolated) > 1
        together = [batch for batch in batches.values() if not batch.task.is_isolated]
        return [commit for commit in (together, isolated[:1]) if commit]

    def failed(self, batches: list[TopicBatch], fault: CommitError) -> None:
        if fault.uncertain:
            for partition in (partition for batch in batches for partition in batch.partitions.values()):
                state = partition.state
                self._consumer.restart(partition, state.offset if state and state.keys_are_stale else None)
        if fault.code in _REBALANCING:
            log.info("the group changed during a commit, which is tried again")
            return
        log.warning("a commit failed, and is tried again: %s", fault)
        for batch in batches:
            batch.task.isolate()
            if len(batches) == 1:
                batch.task.failed_alone(fault, batch.record_count, batch.first_record)

    def _tend(self, partition: OwnedPartition) -> bool:
        """Restarts, pauses or resumes the partition as needed. True if it has something to commit now."""
        buffer, consumer = partition.buffer, self._consumer
        if buffer.rewound_to >= 0 and not buffer.records:
            consumer.restart(partition, buffer.rewound_to)
            return False
        has_work = partition.needs_commit or bool(buffer.records)
        if not partition.state or not (has_work or consumer.is_paused(partition)):
            return False
        may_run = bool((task := self._tasks.by_topic.get(partition.topic)) and task.may_run)
        is_full = len(buffer.records) >= BATCH_RECORDS or buffer.size >= BATCH_BYTES
        consumer.set_paused(partition, paused=not may_run or (is_full and self._schemas.holds_up(partition)))
        return has_work and may_run

    def _add_records(self, partition: OwnedPartition, batches: dict[str, TopicBatch]) -> None:
        task = self._tasks.by_topic[partition.topic]
        batch, ready = batches.get(task.topic) or TopicBatch(task), len(partition.buffer.records)
        writers: Writers = {}
        if ready and task.rulebook.majors:
            ready, writers = self._schemas.ready(partition, task.contract.contract_id)
        count = min(ready, task.record_limit - batch.record_count)
        self.is_behind |= count < ready
        if count or partition.needs_commit:
            log_start = self._consumer.log_start(partition)
            batch.add_records(partition, partition.batch(count, log_start, task), writers)
            batches[task.topic] = batch

    def _add_verdicts(self, task: TopicTask, batches: dict[str, TopicBatch]) -> None:
        first = self._consumer.partitions.get(task.topic, {}).get(0)
        if not first or not (coordinator := first.coordinator) or not task.may_run:
            return
        stored = self._view.topics[task.topic]
        try:
            emission = coordinator.due(task.rulebook, stored, task.route.partitions, self._tasks.surveyed_ms)
        except ValueError:
            task.wait(UNKNOWN_FORMAT)
            return
        if coordinator.is_behind:
            self._tasks.hurry()
        if emission:
            batches.setdefault(task.topic, TopicBatch(task)).add_verdicts(first, emission)

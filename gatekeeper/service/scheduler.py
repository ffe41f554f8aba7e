"""Chooses what goes into the next commits, and which partitions are fetched meanwhile."""

import time
from collections.abc import Callable
from typing import NamedTuple

from pydantic import ValidationError

from gatekeeper.engine.duplicates.in_step import LOOKAHEAD, counts_in_step, written_times
from gatekeeper.kafka.clients import LINGER_SECONDS
from gatekeeper.kafka.pump import CROWDED_BYTES
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.group import GroupWatcher
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.references.view import ParentView
from gatekeeper.service.replays import ReplayGuard
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.state.view import UNKNOWN_FORMAT, StateView
from gatekeeper.service.task import Flow, TopicTask
from gatekeeper.service.task_manager import TaskManager

Owned = dict[int, OwnedPartition]


class Backlog(NamedTuple):
    """Records that could have been judged, and were left for a later commit."""

    records: int = 0
    size: int = 0


class Scheduler:
    def __init__(
        self,
        tasks: TaskManager,
        consumer: GroupConsumer,
        group: GroupWatcher,
        schemas: SchemaCache,
        mirrors: Mirrors,
        replays: ReplayGuard,
        view: StateView,
        now_ms: Callable[[], int],
    ) -> None:
        self._tasks = tasks
        self._consumer = consumer
        self._group = group
        self._schemas = schemas
        self._mirrors = mirrors
        self._replays = replays
        self._view = view
        self._now_ms = now_ms
        self.backlog = Backlog()

    def next_batches(self, topics: list[str], free_lanes: int, *, is_upkeep: bool) -> list[TopicBatch]:
        """One for each of these owned topics that has something to commit. An isolated one also needs a free lane."""
        consumer, tasks, batches = self._consumer, self._tasks.by_topic, list[TopicBatch]()
        self.backlog, is_crowded = Backlog(), sum(each.buffer.size for each in consumer.of(topics)) > CROWDED_BYTES
        # Those that failed longest ago are tried first, and the last lane is kept for topics that are only suspected.
        for topic in sorted(topics, key=lambda each: tasks[each].retry_at if each in tasks else 0):
            task, owned, taken = tasks.get(topic), consumer.partitions[topic], dict[int, int]()
            has_room = task and (not task.is_isolated or free_lanes > (task.flow is Flow.WAITING))
            may_commit = consumer.group_metadata is not None and not self._mirrors.holds_up(topic)
            if task and has_room and task.may_run and may_commit:
                with task.containing_faults():
                    if batch := self._batch(task, owned, is_upkeep):
                        batches.append(batch)
                        taken, free_lanes = batch.counts, free_lanes - task.is_isolated
            is_wanted = bool(task and (task.may_run or task.is_committing))
            is_tight = is_crowded or bool(task and task.is_loading_parents)
            for number, partition in owned.items():
                # Records that a commit has failed to take still wait, or each retry would fetch more.
                leaving = 0 if partition.tries > 1 else taken.get(number, 0)
                is_full = partition.buffer.is_full(leaving, consumer.is_paused(partition), is_tight)
                consumer.set_paused(partition, paused=not partition.state or not is_wanted or is_full)
        return batches

    def _batch(self, task: TopicTask, owned: Owned, is_upkeep: bool) -> TopicBatch | None:
        for partition in [each for each in owned.values() if _is_outdated(each, task)]:
            self._consumer.restart(partition)
        started = {number: each for number, each in owned.items() if each.state}
        has_all = len(owned) >= task.route.partitions
        is_topic_wide = task.is_topic_wide and (has_all or not self._group.is_blind)
        if is_topic_wide and not (has_all and len(started) == len(owned)):
            return None
        needed = task.rulebook.needed_targets(self._now_ms()) if task.rulebook.targets else set()
        batch = TopicBatch(task, started, ParentView(task.parents, needed), is_topic_wide=is_topic_wide)
        if any(each.needs_commit or each.buffer.records for each in started.values()):
            self._add_records(batch, started, in_step=is_topic_wide and len(owned) > 1)
        if is_upkeep or batch.partitions:
            batch.add_key_upkeep()
        if is_upkeep or task.is_isolated:  # Its verdicts may be what failed.
            self._add_verdicts(batch, started.get(0))
        return batch if batch.partitions else None

    def _add_records(self, batch: TopicBatch, started: Owned, *, in_step: bool) -> None:
        task, limit = batch.task, batch.task.record_limit
        ready = {number: self._ready(each, batch) for number, each in started.items()}
        looked_at = limit + LOOKAHEAD if task.rulebook.horizons else 0
        times = {number: written_times(each.buffer.records.timestamps[:looked_at]) for number, each in started.items()}
        if in_step:
            # On a changelog, a record that is still on its way may free a value, so only end offsets are believed.
            is_drained = self._consumer.is_drained and not task.rulebook.held_keys
            ended = {
                number
                for number, each in started.items()
                if each.is_read_to_end(is_drained=is_drained) and len(each.buffer.records) <= looked_at
            }
            ready = counts_in_step(times, ready, ended, sum(ready.values()))
            counts = counts_in_step(times, ready, ended, limit)
            # A small remainder isn't worth a commit of its own while more is pouring in.
            has_just_committed = time.monotonic() < max(each.judged_at for each in started.values()) + LINGER_SECONDS
            if has_just_committed and not self._consumer.is_drained and sum(counts.values()) < limit * 3 // 4:
                return
        else:
            counts = {}
            for number in sorted(ready, key=lambda each: started[each].judged_at):
                counts[number] = min(ready[number], limit - sum(counts.values()))
        # In step, records become ready in lumps. Polling less for a small remainder would only shrink the next batch.
        is_backlog = not in_step or sum(ready.values()) >= 2 * limit
        for number, partition in started.items():
            if is_backlog and (left := ready[number] - counts[number]):
                size = partition.buffer.size * left // len(partition.buffer.records)
                self.backlog = Backlog(self.backlog.records + left, self.backlog.size + size)
            if counts[number] or partition.needs_commit:
                log_start = self._consumer.log_start(partition)
                batch.add_records(partition, partition.batch(counts[number], log_start, task, times[number]))

    def _ready(self, partition: OwnedPartition, batch: TopicBatch) -> int:
        """How many of its records can be judged now."""
        task, ready = batch.task, len(partition.buffer.records)
        if ready and task.rulebook.targets:
            ready = partition.with_parents_known(batch.parents.standings, task.rulebook)
            batch.parents.hurry()
        if ready and task.rulebook.majors:
            known, writers = self._schemas.ready(partition, task.contract)
            ready, batch.writers = min(ready, known), {**writers, **batch.writers}
        if task.guard:
            ready = min(ready, task.guard.ready(partition.number, partition.buffer))
        return min(ready, partition.uncontested, self._replays.ready(partition, task))

    def _add_verdicts(self, batch: TopicBatch, first: OwnedPartition | None) -> None:
        if not first or not (coordinator := first.coordinator):
            return
        task = batch.task
        stored = self._view.topics[task.topic]
        try:
            emission = coordinator.due(task.rulebook, stored, task.route.partitions, self._tasks.surveyed_ms)
        except ValidationError:
            task.wait(UNKNOWN_FORMAT)
            return
        if coordinator.is_behind:
            self._tasks.hurry()
        if emission:
            batch.add_verdicts(first, emission)


def _is_outdated(partition: OwnedPartition, task: TopicTask) -> bool:
    """Whether its log was replaced, or it was restored without the keys or the secret that it needs now."""
    if not partition.state:
        return False
    lacks_keys = bool(task.rulebook.horizons) and not partition.keys
    return partition.buffer.rewound_to >= 0 or lacks_keys or task.lacks_secret(partition.state.checkpoint)

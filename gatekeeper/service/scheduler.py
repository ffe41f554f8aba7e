"""Chooses what goes into the next commit, and decides what a failed commit means."""

import logging
from collections.abc import Iterable

from confluent_kafka import KafkaError

from gatekeeper.engine.duplicates.store import key_room
from gatekeeper.engine.windows.emission import close
from gatekeeper.kafka.commit import CommitError
from gatekeeper.service.batch import TopicBatch, share
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.state.view import StateView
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
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class Scheduler:
    def __init__(
        self, gates: TaskManager, membership: GroupConsumer, schemas: SchemaCache, view: StateView, key_cap: int
    ) -> None:
        self._gates = gates
        self._membership = membership
        self._schemas = schemas
        self._view = view
        self._key_cap = key_cap
        self.is_behind = False
        """Whether records that could be judged were left for a later commit."""

    def next_works(self, active: Iterable[OwnedPartition], *, closes_windows: bool) -> list[TopicBatch]:
        works: dict[str, TopicBatch] = {}
        self.is_behind = False
        active = list(active)
        sizes = self._memory_sizes() if active else []
        for partition in active:
            gate = self._gates.by_topic.get(partition.topic)
            if not gate or not gate.is_open:
                continue
            work = works.get(gate.topic) or TopicBatch(gate)
            ready = len(partition.inbox.records)
            if ready and gate.rulebook.majors:
                ready = self._schemas.ready(partition, gate.listing.contract_id, work.writers)
            count = min(ready, gate.record_limit - work.record_count)
            self.is_behind |= count < ready
            if count or partition.unsaved:
                room = key_room(self._key_cap, partition.memories, sizes)
                work.shares.append(share(gate, partition, count, self._membership.log_start(partition), room))
                works[gate.topic] = work
        if closes_windows:
            for gate in self._gates.by_topic.values():
                self._add_closing(gate, works)
        # A suspect commits alone, so that its trouble can't be another topic's.
        suspects = [work for work in works.values() if work.gate.is_suspect]
        self.is_behind |= len(suspects) > 1
        return [work for work in works.values() if not work.gate.is_suspect] + suspects[:1]

    def failed(self, works: list[TopicBatch], fault: CommitError) -> None:
        if fault.code in _REBALANCING:
            log.info("the group changed during a commit, which is tried again")
        else:
            log.warning("a commit failed, and is tried again: %s", fault)
        for work in works:
            work.gate.closed_revision = -1
            if fault.uncertain:
                for partition in filter(None, {work.referee, *(each.partition for each in work.shares)}):
                    self._membership.restart(partition, partition.committed if partition.replaced else None)
            work.gate.is_suspect |= fault.code not in _REBALANCING
        if len(works) == 1 and fault.code not in _REBALANCING:
            self._blame(works[0], fault)

    def _blame(self, work: TopicBatch, fault: CommitError) -> None:
        if fault.code == KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER:
            return  # An earlier refused batch left a gap in the producer's numbering, which this abort has reset.
        gate = work.gate
        places = [(each.partition.number, each.run.records.offsets[0]) for each in work.shares if each.run.records]
        if fault.code in _TOO_LARGE and work.record_count > 1:
            gate.record_limit = work.record_count // 2
        elif fault.code in _TOO_LARGE and places and places[0] != gate.oversized:
            gate.record_limit, gate.oversized = 1, places[0]
        else:
            gate.fail(f"its records can't be written: {fault}")

    def _add_closing(self, gate: TopicTask, works: dict[str, TopicBatch]) -> None:
        referee, state = self._membership.partitions.get(gate.topic, {}).get(0), self._view.topics[gate.topic]
        if not referee or not referee.cursor or not gate.is_open or gate.closed_revision == state.revision:
            return
        try:
            cursors = state.cursors()
            if not cursors.keys() >= set(range(gate.route.partitions)):
                return
            current = {number: cursors[number] for number in range(gate.route.partitions)}
            closing = close(gate.rulebook, current, state.sealed(), referee.ledger, self._gates.surveyed_ms)
        except ValueError:
            gate.fail("its stored state is in a format that this release doesn't know")
            return
        if closing.unfinished:
            self._gates.hurry()
        if closing.ledger != referee.ledger or closing.spent:
            work = works.setdefault(gate.topic, TopicBatch(gate))
            work.referee, work.closing = referee, closing
        elif not closing.unfinished:
            gate.closed_revision = state.revision

    def _memory_sizes(self) -> list[int]:
        return [len(memory) for partition in self._membership for memory in partition.memories.values()]

"""One topic's part in a commit: what to write, and what to change in memory once it is written."""

import logging
from bisect import bisect_left
from dataclasses import dataclass, field

from confluent_kafka import TopicPartition

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.engine.duplicates.store import DuplicateStore
from gatekeeper.engine.judge import BatchResult, PartitionResult, Run, judge
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.engine.windows.timeline import REJECTED, VALID
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.kafka.commit import CommitContents, Forward
from gatekeeper.kafka.dead_letters import Origin, OutgoingRecord, dead_letters, verdict_message
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.schemas import Known
from gatekeeper.service.state import layout
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Share:
    partition: OwnedPartition
    run: Run
    unread: int
    """Records that retention deleted before they were read."""


def share(gate: TopicTask, partition: OwnedPartition, count: int, log_start: int, key_room: int) -> Share:
    """The partition's first `count` waiting records."""
    assert partition.cursor
    waiting, cursor = partition.inbox.records, partition.cursor
    if partition.replaced:  # Its keys are dropped in a commit of their own.
        return Share(partition, Run(Records(), partition.committed, cursor, partition.memories, key_room=0), 0)
    records = waiting.part(0, count)
    next_offset = waiting.offsets[count] if count < len(waiting) else partition.inbox.read_until
    first_new, deleted_until = max(partition.committed, cursor.next_offset), min(log_start, next_offset)
    present = bisect_left(records.offsets, deleted_until) - bisect_left(records.offsets, first_new)
    unread = deleted_until - first_new - present if deleted_until > first_new else 0
    run = Run(
        records,
        next_offset,
        with_gap(cursor, deleted_until) if unread else cursor,
        partition.memories,
        partition.quiet_ms,
        key_room,
        first_is_oversized=bool(gate.route.valid) and _is_oversized(gate, partition, records),
    )
    return Share(partition, run, unread)


def _is_oversized(gate: TopicTask, partition: OwnedPartition, records: Records) -> bool:
    return len(records) == 1 and gate.oversized == (partition.number, records.offsets[0])


@dataclass
class TopicBatch:
    gate: TopicTask
    shares: list[Share] = field(default_factory=list)
    writers: Known = field(default_factory=dict)
    referee: OwnedPartition | None = None
    """Partition 0, when there are windows to close."""
    closing: WindowEmission | None = None
    judgement: BatchResult = field(init=False)

    @property
    def record_count(self) -> int:
        return sum(len(each.run.records) for each in self.shares)

    def decide(self, now_ms: int) -> None:
        self.judgement = judge(self.gate.rulebook, [each.run for each in self.shares], self.writers, now_ms)

    def add_to(self, delivery: CommitContents, settings: ServiceSettings) -> None:
        topic, names = self.gate.topic, settings.topic_names
        state: list[tuple[bytes, str | None]] = []
        offsets = {0: self.referee.committed} if self.referee else {}
        for each, outcome in zip(self.shares, self.judgement.outcomes, strict=True):
            number = each.partition.number
            self._add_outputs(delivery, each, outcome)
            delivery.keys += _key_messages(settings.name(names.keys), each.partition, outcome)
            # Windows go before the cursor that says they are complete.
            state += [
                (layout.window_key(topic, *key, number), sealed.model_dump_json())
                for key, sealed in outcome.sealed.items()
            ]
            state.append((layout.cursor_key(topic, number), outcome.cursor.model_dump_json()))
            offsets[number] = each.run.next_offset
        if closing := self.closing:
            verdicts, contract_id = settings.name(names.verdicts), self.gate.listing.contract_id
            delivery.reports += [
                verdict_message(verdicts, settings.group, contract_id, topic, each) for each in closing.verdicts
            ]
            state.append((layout.ledger_key(topic), closing.ledger.model_dump_json()))
            state += [(layout.window_key(topic, *key), None) for key in closing.spent]
        place = settings.name(names.state), layout.state_partition(topic)
        delivery.state += [OutgoingRecord(*place, key, value.encode() if value else None) for key, value in state]
        delivery.offsets += [TopicPartition(topic, number, offset) for number, offset in offsets.items()]

    def _add_outputs(self, delivery: CommitContents, share: Share, outcome: PartitionResult) -> None:
        route, partition, records = self.gate.route, share.partition, share.run.records
        if route.valid:
            delivery.forwards.append(Forward(route.valid, partition.number, records, outcome.outcomes))
        if route.dlq and outcome.rejections:
            delivery.reports += dead_letters(
                Origin(self.gate.listing.contract_id, *partition.place),
                records,
                outcome.rejections,
                route.dlq,
                partition.number % route.dlq_partitions,
                as_pointers=_is_oversized(self.gate, partition, records),
                as_copies=not route.valid,
            )

    def forwarded_schemas(self) -> set[SchemaRef | None]:
        forwarded = set()
        for each, outcome in zip(self.shares, self.judgement.outcomes, strict=True):
            schemas = each.run.records.schemas
            if len(self.writers) > 1:
                forwarded |= {
                    schema for schema, result in zip(schemas, outcome.outcomes, strict=True) if result != REJECTED
                }
            elif VALID in outcome.outcomes:
                forwarded |= self.writers.keys()
        return forwarded

    def apply(self) -> None:
        """Only after the commit: until then, a retry needs everything as it was."""
        metrics = self.gate.metrics
        metrics.count_violations(self.judgement.violations)
        batch = [(each.partition.number, each.run.records) for each in self.shares]
        self.gate.board.count(batch, self.judgement, now_ms())
        for each, outcome in zip(self.shares, self.judgement.outcomes, strict=True):
            self._count(each, outcome)
            _advance(each, outcome)
        if self.closing and self.referee:
            self.referee.ledger = self.closing.ledger
            metrics.show(self.closing.verdicts)
            self.gate.board.show(self.closing.verdicts)
            if failed := [verdict for verdict in self.closing.verdicts if not verdict.passed]:
                self.gate.log_failure(failed[-1])

    def _count(self, share: Share, outcome: PartitionResult) -> None:
        metrics, partition = self.gate.metrics, share.partition
        metrics.count_outcomes(outcome.outcomes)
        metrics.add(metrics.all.late, outcome.late)
        metrics.add(metrics.all.future, outcome.future)
        metrics.add(metrics.all.lost, share.unread)
        metrics.add(metrics.all.damaged_headers, partition.inbox.dropped_headers)
        if share.unread:
            log.warning("%s [%d]: retention deleted %d records before they were read", *partition.place, share.unread)
        if not partition.replaced and (early := sum(change.dropped_early for change in outcome.memories.values())):
            metrics.add(metrics.all.forgotten, early)
            log.warning(
                "%s: at max_remembered_keys, so the duplicate horizon is shorter than promised",
                partition.topic,
            )
        if outcome.rejections:
            row, violations, _ = outcome.rejections[0]
            self.gate.log_violation(partition.number, share.run.records.offsets[row], violations[0])


def _key_messages(keys_topic: str, partition: OwnedPartition, outcome: PartitionResult) -> list[OutgoingRecord]:
    place, messages = (keys_topic, layout.keys_partition(*partition.place)), []
    for name, change in outcome.memories.items():
        values: dict[int, bytes | None] = dict.fromkeys(chunk.first_offset for chunk in change.dropped)
        if change.chunk:
            values[change.chunk.first_offset] = layout.encode_chunk(change.chunk)
        messages += [
            OutgoingRecord(*place, layout.chunk_key(*partition.place, offset, name), value)
            for offset, value in values.items()
        ]
    return messages


def _advance(share: Share, outcome: PartitionResult) -> None:
    partition, inbox, taken = share.partition, share.partition.inbox, len(share.run.records)
    for name, change in outcome.memories.items():
        partition.memories.setdefault(name, DuplicateStore()).apply(change)
    inbox.size -= inbox.size * taken // max(1, len(inbox.records))
    inbox.records = inbox.records.part(taken, len(inbox.records)) if taken < len(inbox.records) else Records()
    inbox.dropped_headers = 0
    partition.cursor, partition.committed = outcome.cursor, share.run.next_offset
    partition.unsaved = partition.replaced = False
    partition.note_quiet()

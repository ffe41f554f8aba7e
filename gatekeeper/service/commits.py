"""Commits batches, and decides what a failed commit means.

Topics share one transaction, in the worker's loop. One that may have made it fail commits alone, in a lane: a thread
with a producer of its own. So it can wait for a broker without holding up the others.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaError

from gatekeeper.config import Guarantee, ServiceSettings
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.commit import REBALANCING, AtLeastOnce, CommitContents, CommitError, Committer, ExactlyOnce
from gatekeeper.registry.mirror_names import names_by_record
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.task import Flow

log = logging.getLogger(__name__)

_LANES = 4
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


@dataclass
class _Lane:
    committer: Committer
    executor: DaemonExecutor
    work: tuple[TopicBatch, Future[None]] | None = None


class Commits:
    def __init__(
        self,
        settings: ServiceSettings,
        clients: Clients,
        consumer: GroupConsumer,
        mirrors: Mirrors,
        metrics: Metrics,
        now_ms: Callable[[], int],
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._mirrors = mirrors
        self._metrics = metrics
        self._now_ms = now_ms
        self._new_committer: Callable[..., Committer] = (
            partial(ExactlyOnce, clients, settings.group)
            if settings.guarantee is Guarantee.EXACTLY_ONCE
            else partial(AtLeastOnce, clients, consumer.client)
        )
        self._shared = self._new_committer(is_shared=True)
        self._lanes: list[_Lane] = []

    @property
    def free_lanes(self) -> int:
        return _LANES - sum(bool(lane.work) for lane in self._lanes)

    @property
    def is_trying(self) -> bool:
        """Whether a lane is likely to finish soon."""
        return any(lane.work and lane.work[0].task.flow is Flow.FLOWING for lane in self._lanes)

    def commit(self, batches: list[TopicBatch]) -> None:
        began, together = time.perf_counter(), list[TopicBatch]()
        shared, metadata = CommitContents(timestamp_ms=self._now_ms()), self._consumer.group_metadata
        assert metadata is not None
        for batch in batches:
            with batch.task.containing_faults():
                batch.judge(now_ms := self._now_ms())
                is_deferred = batch.defer_orphans() or batch.defer_contested()
                if is_deferred or not self._is_mirrored(batch) or batch.defer_flood(now_ms):
                    continue
                contents = batch.contents(self._settings)
                if batch.task.is_isolated:
                    contents.timestamp_ms, lane = shared.timestamp_ms, self._free_lane()
                    lane.work = batch, lane.executor.submit(lane.committer.commit, contents, metadata)
                    batch.task.is_committing = True
                else:
                    shared.extend(contents)
                    together.append(batch)
        if not together:
            return
        has_records = any(batch.counts for batch in together)
        try:
            self._shared.commit(shared, metadata)
        except CommitError as fault:
            self._failed(together, fault)
            return
        for batch in together:
            self._succeeded(batch)
        if has_records:
            self._metrics.batch_seconds.observe(time.perf_counter() - began)

    def collect(self) -> None:
        """Takes in the commits that lanes have finished."""
        for lane in self._lanes:
            if lane.work and lane.work[1].done():
                (batch, done), lane.work = lane.work, None
                batch.task.is_committing = False
                with batch.task.containing_faults():
                    try:
                        done.result()
                    except CommitError as fault:
                        self._failed([batch], fault)
                    except Exception:  # It may have been committed.
                        batch.task.needs_restore = True
                        raise
                    else:
                        self._succeeded(batch)

    def close(self) -> None:
        wait([lane.work[1] for lane in self._lanes if lane.work], timeout=3)

    def _is_mirrored(self, batch: TopicBatch) -> bool:
        route = batch.task.route
        majors = batch.task.contract.majors
        if route.valid and not self._mirrors.admits(route.topic, route.valid, batch.forwarded_schemas(), majors):
            return False
        if not (route.dlq and names_by_record(majors)):
            return True
        return self._mirrors.admits(route.topic, route.dlq, batch.rejected_schemas(), majors, is_dlq=True)

    def _free_lane(self) -> _Lane:
        if not (lane := next((each for each in self._lanes if not each.work), None)):
            self._lanes.append(lane := _Lane(self._new_committer(is_shared=False), DaemonExecutor("lane")))
        return lane

    def _succeeded(self, batch: TopicBatch) -> None:
        task, owned = batch.task, self._consumer.partitions.get(batch.task.topic, {})
        task.committed()
        was_due, task.needs_restore = task.needs_restore, True  # Unless all of this is done.
        with task.containing_faults():
            batch.count()
            # The group can have moved on during a lane's commit.
            if all(map(self._consumer.owns, batch.partitions.values())):
                batch.advance()
                task.needs_restore = was_due
            task.reporter.show_states(owned.values())
            if not any(each.is_unreadable for each in owned.values()):
                task.recover()

    def _failed(self, batches: list[TopicBatch], fault: CommitError) -> None:
        self._metrics.aborts.inc()
        for partition in (each for batch in batches for each in batch.partitions.values()):
            if fault.uncertain and self._consumer.owns(partition):
                self._consumer.restart(partition)
        if fault.code in REBALANCING:
            log.info("the group changed during a commit, which is tried again")
            return
        log.warning("a commit failed, and is tried again: %s", fault)
        if batches[0].task.is_isolated:
            _failed_alone(batches[0], fault)
            return
        named = [each for each in batches if {each.task.route.valid, each.task.route.dlq} & {*fault.topics}]
        for batch in named or batches:
            batch.task.is_isolated = True


def _failed_alone(batch: TopicBatch, fault: CommitError) -> None:
    task, records = batch.task, sum(batch.counts.values())
    if fault.code == KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER:
        return  # A refused batch left a gap in the producer's numbering, and the next try has a new producer.
    if fault.code in _TOO_LARGE and records > 1:
        task.record_limit = records // 2
    elif fault.code in _TOO_LARGE and records and batch.mark_oversized():
        task.record_limit = 1
    else:
        for partition in batch.partitions.values():
            partition.oversized = None  # The limit may be raised before the next try.
        where = f" to {', '.join(sorted(fault.topics))}" if fault.topics else ""
        task.wait(f"its records can't be written{where}: {fault}")

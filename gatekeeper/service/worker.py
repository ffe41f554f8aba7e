"""The worker's loop: poll a batch, judge it, commit it, and only then change what is held in memory."""

import logging
import threading
import time

from gatekeeper.clock import now_ms
from gatekeeper.config import Guarantee, ServiceSettings
from gatekeeper.engine.partition import KeyBudget, PartitionState
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, Clients
from gatekeeper.kafka.commit import AtLeastOnce, CommitContents, CommitError, Committer, ExactlyOnce
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.catch_up import CatchUp
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.end_offsets import EndOffsetPoller
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.server import Health
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.routes import TopicAdmin
from gatekeeper.service.scheduler import Scheduler
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.state.restorer import Restorer
from gatekeeper.service.state.view import StateView
from gatekeeper.service.task import Flow
from gatekeeper.service.task_manager import TaskManager

log = logging.getLogger(__name__)

LINGER_SECONDS = 0.1
_UPKEEP_SECONDS = 0.25
_WAITING_SECONDS = 0.01


class Worker:
    def __init__(
        self,
        settings: ServiceSettings,
        clients: Clients,
        registry: Registry,
        metrics: Metrics,
        health: Health,
        board: StatusBoard,
    ) -> None:
        """Raises UnavailableError if Kafka or the registry can't be used at the start."""
        self._settings, self._metrics, self._health = settings, metrics, health
        self._catalog = ContractCatalog(ContractStore(registry), settings.contracts)
        self._catalog.refresh()
        self._admin = admin = clients.admin()
        topics = TopicAdmin(admin, settings)
        topics.prepare_own()
        self._consumer = GroupConsumer(clients.consumer(settings.group))
        self._committer: Committer = (
            ExactlyOnce(clients, settings.group)
            if settings.guarantee is Guarantee.EXACTLY_ONCE
            else AtLeastOnce(clients, self._consumer.client)
        )
        self._view = StateView(clients.consumer(settings.group), settings.name(settings.topic_names.state))
        self._tasks = TaskManager(self._catalog, topics, metrics, board)
        self._schemas = SchemaCache(registry, self._catalog, metrics)
        self._restorer = Restorer(clients, admin, settings, self._view, self._consumer)
        self._end_offsets = EndOffsetPoller(admin, reads_ids=settings.read_topic_configs)
        self._scheduler = Scheduler(self._tasks, self._consumer, self._schemas, self._view)
        self._polled_at = 0.0

    def run(self, stop: threading.Event, *, until_caught_up: bool = False) -> None:
        self._announce()
        catch_up = CatchUp(self._admin) if until_caught_up else None
        upkeep_at = 0.0
        try:
            while not stop.is_set():
                self._poll()
                self._take_news()
                if is_upkeep := time.monotonic() >= upkeep_at:
                    self._keep_up()
                for batches in self._scheduler.next_commits(emits_windows=is_upkeep):
                    self._commit(batches)
                if is_upkeep:
                    upkeep_at = time.monotonic() + _UPKEEP_SECONDS
                    if catch_up and catch_up.is_done(self._tasks, self._consumer, self._view):
                        log.info("caught up")
                        break
        finally:
            for part in (self._schemas, self._tasks, self._restorer, self._view, self._consumer):
                part.close()

    def _poll(self) -> None:
        """Waits for a batch to gather, unless there is already something to do."""
        consumer, schemas = self._consumer, self._schemas
        ready = [
            each.buffer
            for each in consumer
            if each.buffer.records and not consumer.is_paused(each) and not schemas.holds_up(each)
        ]
        # Records gather during a commit too, so its time counts towards the wait.
        seconds = max(0.0, self._polled_at + LINGER_SECONDS - time.monotonic())
        if self._scheduler.is_behind:
            seconds = 0
        elif ready or schemas.expects_answer:
            seconds = _WAITING_SECONDS
        records, size = sum(len(buffer.records) for buffer in ready), sum(buffer.size for buffer in ready)
        consumer.poll(BATCH_RECORDS - records, BATCH_BYTES - size, seconds)
        self._polled_at = time.monotonic()

    def _commit(self, batches: list[TopicBatch]) -> None:
        began, contents = time.perf_counter(), CommitContents()
        budget = KeyBudget(self._settings.max_remembered_keys, (each.state for each in self._consumer if each.state))
        for batch in batches:
            batch.judge(now_ms(), budget.room)
            batch.write_to(contents, self._settings)
        assert self._consumer.group_metadata is not None
        try:
            self._committer.commit(contents, self._consumer.group_metadata)
        except CommitError as fault:
            self._metrics.aborts.inc()
            self._scheduler.failed(batches, fault)
            return
        for batch in batches:
            task = batch.task
            if task.route.valid:
                self._schemas.mirror(task.route.valid, batch.forwarded_schemas())
            batch.advance()
            task.reporter.show_states(self._states(task.topic))
        if any(batch.record_count for batch in batches):
            self._metrics.batch_seconds.observe(time.perf_counter() - began)

    def _take_news(self) -> None:
        """Takes in what the background threads and the state topic have to say."""
        consumer, tasks = self._consumer, self._tasks.by_topic
        self._schemas.collect(consumer.owns)
        if self._tasks.follow():
            consumer.subscribe({topic for topic, task in tasks.items() if task.route.partitions})
        self._view.poll()
        self._restorer.advance(tasks)
        for partition, end in self._end_offsets.collect().items():
            if consumer.owns(partition) and (task := tasks.get(partition.topic)):
                partition.note_end(*end, task.rulebook)
                task.reporter.show_lag(partition.number, partition.lag)
        if self._end_offsets.is_due:
            self._end_offsets.ask([each for each in consumer if each.state and self._flow(each) is not Flow.PAUSED])

    def _keep_up(self) -> None:
        """What need not happen on every turn."""
        consumer, tasks = self._consumer, self._tasks.by_topic
        self._schemas.keep_fresh()
        for topic, reason in consumer.take_denied().items():
            if topic in tasks:
                tasks[topic].wait(reason)
        for topic, task in tasks.items():
            owned = consumer.partitions.get(topic, {})
            task.reporter.show_partitions(owned, self._states(topic))
            if any(number >= task.route.partitions for number in owned):
                self._tasks.hurry()
        waits = {
            "topics": not self._tasks.is_complete,
            "the consumer group": not consumer.joined and any(task.route.partitions for task in tasks.values()),
            "state": any(not each.state and self._flow(each) is Flow.FLOWING for each in consumer),
        }
        self._health.beat(next((what for what, waiting in waits.items() if waiting), ""))

    def _flow(self, partition: OwnedPartition) -> Flow:
        task = self._tasks.by_topic.get(partition.topic)
        return task.flow if task else Flow.PAUSED

    def _states(self, topic: str) -> list[PartitionState]:
        return [each.state for each in self._consumer.partitions.get(topic, {}).values() if each.state]

    def _announce(self) -> None:
        found = {contract.contract_id for contract in self._catalog.topics.values()}
        for contract_id in sorted(set(self._settings.contracts) - found):
            log.warning("the contract %s is not registered; it is picked up when it is", contract_id)
        for subject in self._catalog.unreadable:
            log.warning("%s holds no entry that this release can read, so nothing is enforced for it", subject)
        if not found:
            log.info("no contract is registered yet")

"""The worker's loop: poll a batch, judge it, commit it, and only then change what is held in memory."""

import logging
import threading
import time
from functools import partial

from confluent_kafka import KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, LINGER_SECONDS, Clients, describe
from gatekeeper.kafka.positions import topic_positions
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.broker_clock import BrokerClock
from gatekeeper.service.catch_up import CatchUp
from gatekeeper.service.claims.claimer import Claimer
from gatekeeper.service.claims.log import ClaimsTopic
from gatekeeper.service.commits import Commits
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.controls.follower import ControlFollower
from gatekeeper.service.controls.publisher import ReportPublisher
from gatekeeper.service.controls.supervisor import Supervisor
from gatekeeper.service.end_offsets import EndOffsetPoller
from gatekeeper.service.group import GroupWatcher, worker_name
from gatekeeper.service.holds.keeper import HoldKeeper
from gatekeeper.service.holds.retention import RetentionWatch
from gatekeeper.service.holds.survey import SurveyTools
from gatekeeper.service.judging import judging
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.checks import SkippedChecks
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.reporter import TopicReporter
from gatekeeper.service.monitoring.server import Health
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.polling_admin import PollingAdmin
from gatekeeper.service.publications import PublicationWatch
from gatekeeper.service.references.follower import FollowerTools
from gatekeeper.service.references.keeper import ParentKeeper
from gatekeeper.service.registry_upkeep import RegistryUpkeep
from gatekeeper.service.replays import ReplayGuard
from gatekeeper.service.resting import RestingTopics
from gatekeeper.service.routes import Router
from gatekeeper.service.scheduler import Scheduler
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.state.key_cache import KeyCache, needs_keys
from gatekeeper.service.state.key_positions import KeyPositions
from gatekeeper.service.state.restorer import Restorer
from gatekeeper.service.state.view import StateView
from gatekeeper.service.subscription import Subscription
from gatekeeper.service.task import Flow, TopicTask
from gatekeeper.service.task_manager import TaskManager
from gatekeeper.service.topic_admin import TopicAdmin
from gatekeeper.service.topic_ids import confirmed

log = logging.getLogger(__name__)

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
        """Raises UnavailableError if Kafka or the registry can't be used at the start, or UsageError for the disk."""
        self._settings, self._health = settings, health
        store = ContractStore(registry)
        self._catalog = ContractCatalog(store, settings.contracts)
        self._catalog.refresh()
        self._admin = admin = clients.admin()
        self._id_admin = PollingAdmin(clients)
        self._cache = cache = KeyCache(settings, metrics)
        topics = TopicAdmin(admin, settings)
        if any(needs_keys(contract, topics) for contract in self._catalog.topics.values()):
            cache.require()
        topics.prepare_own()
        for kind in ("controls", "status"):
            try:
                topics.prepare_optional(kind)
            except UnavailableError as fault:
                log.warning("%s", fault)
        try:
            self._view = view = StateView(clients, admin, settings)
        except KafkaException as fault:
            raise UnavailableError(f"can't read the state topic: {describe(fault)}") from None
        self._clock = clock = BrokerClock(metrics)
        checks, writer, name = SkippedChecks(metrics), RecordWriter(clients, clock.now_ms), worker_name(cache.id)
        claimer = Claimer(ClaimsTopic(clients, admin, settings, writer), writer, topics, settings, clock, checks)
        router, new_reporter = Router(topics, claimer, settings, checks), partial(TopicReporter, metrics, board)
        self._tasks = tasks = TaskManager(settings, self._catalog, router, view, new_reporter, clock.passed_ms)
        self._consumer = consumer = GroupConsumer(clients.member(settings.group, name))
        self._group = group = GroupWatcher(clients, settings.group, checks)
        self._subscription = Subscription(name, consumer, group, view, cache)
        pacer = Pacer()
        self._schemas = SchemaCache(registry, pacer, self._catalog, settings, metrics)
        self._mirrors = mirrors = Mirrors(registry, pacer, metrics)
        publications = PublicationWatch(store, self._catalog, metrics, clock.now_ms)
        rounds = self._schemas.rounds + mirrors.rounds + publications.rounds
        self._registry_upkeep = RegistryUpkeep(registry, self._catalog, metrics, pacer.clock, rounds)
        self._replays = ReplayGuard(clients, settings.group)
        self._commits = Commits(settings, clients, consumer, mirrors, metrics, clock.now_ms)
        self._restorer = Restorer(clients, admin, settings, view, consumer, cache, clock.passed_ms)
        self._end_offsets = EndOffsetPoller(
            PollingAdmin(clients), clock.passed_ms, reads_ids=settings.read_topic_configs
        )
        self._key_positions = KeyPositions(admin, settings.name(settings.topic_names.keys), cache, group)
        self._scheduler = Scheduler(tasks, consumer, group, self._schemas, mirrors, self._replays, view, clock.now_ms)
        self._controls = controls = ControlFollower(clients, settings, RecordWriter(clients, clock.now_ms), checks)
        resolver, positions = (
            partial(SchemaResolver, registry, pacer=pacer),
            partial(topic_positions, admin, settings.group),
        )
        tools = SurveyTools(clients, settings.group, resolver, positions, clock.now_ms)
        self._parents = ParentKeeper(FollowerTools(clients, settings, self._catalog, resolver, clock.now_ms), cache)
        keeper = HoldKeeper(settings, admin, controls, tools)
        retention = RetentionWatch(clients, admin, settings, clock.now_ms)
        self._supervisor = Supervisor(tasks, consumer, controls, keeper, retention, clock.now_ms)
        self._publisher = ReportPublisher(clients, settings, name, board, checks, clock.now_ms)
        self._resting = RestingTopics(consumer)
        self._polled_at = 0.0

    def run(self, stop: threading.Event, *, until_caught_up: bool = False) -> None:
        self._announce()
        catch_up = CatchUp(self._admin, self._clock.passed_ms, self._supervisor.stays_stopped)
        upkeep_at = 0.0
        try:
            while not stop.is_set():
                self._poll()
                is_upkeep = time.monotonic() >= upkeep_at
                self._take_news(is_upkeep=is_upkeep)
                if is_upkeep:
                    self._keep_up()
                self._commit(is_upkeep=is_upkeep)
                self._cache.bound_memory(self._tasks.by_topic)
                if is_upkeep:
                    upkeep_at = time.monotonic() + _UPKEEP_SECONDS
                    if until_caught_up and catch_up.is_done(self._tasks, self._consumer, self._view):
                        self._say_caught_up()
                        break
        finally:
            parts = self._commits, self._schemas, self._registry_upkeep, self._replays, self._tasks, self._restorer
            for part in (
                *parts,
                self._parents,
                self._controls,
                self._publisher,
                self._view,
                self._consumer,
                self._cache,
            ):
                part.close()

    def _poll(self) -> None:
        """Waits for a batch to gather, unless there is already something to do."""
        backlog, expects_answer = self._scheduler.backlog, self._schemas.expects_answer or self._mirrors.expects_answer
        # Records gather during a commit too, so its time counts towards the wait.
        seconds = max(0.0, self._polled_at + LINGER_SECONDS - time.monotonic())
        if backlog.records:
            seconds = 0
        elif expects_answer or self._restorer.is_loading or self._commits.is_trying:
            seconds = _WAITING_SECONDS
        self._consumer.poll(BATCH_RECORDS - backlog.records, BATCH_BYTES - backlog.size, seconds)
        self._polled_at = time.monotonic()

    def _take_news(self, *, is_upkeep: bool) -> None:
        """Takes in what the background threads and the state topic have to say."""
        consumer, tasks, resting = self._consumer, self._tasks.by_topic, self._resting
        self._commits.collect()
        self._schemas.collect(consumer.owns)
        self._view.poll()
        resting.note_poll()
        resting.wake(self._view.take_changed())
        has_changed = self._tasks.follow()
        if self._supervisor.advance(resting.awake, has_changed=has_changed, is_upkeep=is_upkeep):
            resting.wake(tasks)
        if has_changed | self._group.poll(is_joining=consumer.is_joining):
            self._subscription.review(tasks)
        for topic in [topic for topic, each in self._awake.items() if each.needs_restore and not each.is_committing]:
            tasks[topic].needs_restore = False
            self._cache.close_topic(topic)
            for partition in consumer.of([topic]):
                consumer.restart(partition)
        self._restorer.advance(tasks, consumer.of(resting.awake))
        self._follow_end_offsets()

    @property
    def _awake(self) -> dict[str, TopicTask]:
        return {topic: task for topic in self._resting.awake if (task := self._tasks.by_topic.get(topic))}

    def _follow_end_offsets(self) -> None:
        for partition, end in self._end_offsets.collect().items():
            if self._consumer.owns(partition) and (task := self._tasks.by_topic.get(partition.topic)):
                self._resting.wake([partition.topic])
                with task.containing_faults():
                    partition.note_end(*end, task.rulebook)
                    task.reporter.show_lag(partition.number, partition.lag)
        if self._end_offsets.is_due:
            self._resting.wake_due(self._clock.passed_ms())
            self._end_offsets.ask([each for each in self._consumer.of(self._resting.awake) if each.state])

    def _commit(self, *, is_upkeep: bool) -> None:
        owned = [topic for topic in self._resting.awake if topic in self._consumer.partitions]
        batches = self._scheduler.next_batches(owned, self._commits.free_lanes, is_upkeep=is_upkeep)
        if is_upkeep:
            busy = {batch.task for batch in batches}
            done = (task for topic, task in self._awake.items() if not self._mirrors.holds_up(topic))
            self._resting.offer(task for task in done if task not in busy)
        if batches := confirmed(self._id_admin, batches):
            self._commits.commit(batches)

    def _keep_up(self) -> None:
        """What need not happen on every turn."""
        consumer, faults = self._consumer, self._consumer.take_faults()
        self._resting.wake(faults)
        tasks = self._awake
        self._registry_upkeep.advance()
        self._parents.advance(tasks, consumer.partitions)
        for topic, reason in faults.items():
            if topic in tasks:
                tasks[topic].wait(reason)
        for topic, task in tasks.items():
            owned = consumer.partitions.get(topic, {})
            if not owned:
                task.recover()  # Its trouble is now another worker's, or nobody's.
            with task.containing_faults():
                task.reporter.show_owned(owned.values())
                task.reporter.show_judging(
                    *judging(task, owned.values(), self._group, self._schemas, self._mirrors, self._tasks.surveyed_at)
                )
            if any(number >= task.route.partitions for number in owned):
                self._tasks.hurry()
        committing = (topic for topic, task in tasks.items() if task.is_committing)
        self._cache.tidy({*consumer.partitions, *committing, *self._parents.store_names})
        self._key_positions.advance(consumer, consumer.client.memberid(), self._is_settled)
        self._publisher.advance(self._supervisor.applied_offset)
        waits = {
            "topics": not self._tasks.is_complete,
            "the consumer group": consumer.is_joining or not self._group.is_known,
            "state": any(not each.state and self._flow(each) is Flow.FLOWING for each in consumer.of(tasks)),
        }
        self._health.beat(next((what for what, waiting in waits.items() if waiting), ""))

    def _flow(self, partition: OwnedPartition) -> Flow:
        task = self._tasks.by_topic.get(partition.topic)
        return task.flow if task else Flow.PAUSED

    def _is_settled(self, partition: OwnedPartition) -> bool:
        task = self._tasks.by_topic.get(partition.topic)
        return self._consumer.owns(partition) and task is not None and not (task.is_committing or task.needs_restore)

    def _say_caught_up(self) -> None:
        tasks = sorted(self._tasks.by_topic.items())
        left = [f"{topic} is {'held' if task.hold else 'paused'}" for topic, task in tasks if not task.may_run]
        log.info("caught up%s", f", except that {', '.join(left)}" * bool(left))

    def _announce(self) -> None:
        found = {contract.contract_id for contract in self._catalog.topics.values()}
        for contract_id in sorted(set(self._settings.contracts) - found):
            log.warning("the contract %s is not registered; it is picked up when it is", contract_id)
        for subject in self._catalog.unreadable:
            log.warning("%s holds no entry that this release can read, so nothing is enforced for it", subject)
        if not found:
            log.info("no contract is registered yet, or this login may not read any")

"""The worker's loop: read a batch, judge it, commit it, and only then change what is held in memory."""

import logging
import threading
import time

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.config import Guarantee, ServiceSettings
from gatekeeper.engine.judge import forgets_keys
from gatekeeper.engine.windows.aggregation import is_due
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import BATCH_BYTES, BATCH_RECORDS, Clients, describe
from gatekeeper.kafka.commit import AtLeastOnce, CommitContents, CommitError, Committer, ExactlyOnce
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.catch_up import CatchUp
from gatekeeper.service.consumer import LINGER_SECONDS, GroupConsumer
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
from gatekeeper.service.task import TopicTask
from gatekeeper.service.task_manager import TaskManager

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
        """Raises UnavailableError if Kafka or the registry can't be used at the start."""
        self._settings, self._metrics, self._health = settings, metrics, health
        self._catalog = ContractCatalog(ContractStore(registry), settings.contracts)
        self._catalog.refresh()
        self._admin = admin = clients.admin()
        topics = TopicAdmin(admin, settings)
        topics.prepare_own()
        self._membership = GroupConsumer(clients.consumer(settings.group))
        self._committer = self._connect(clients)
        self._view = StateView(clients.consumer(settings.group), settings.name(settings.topic_names.state))
        self._gates = TaskManager(self._catalog, topics, metrics, board)
        self._schemas = SchemaCache(registry, self._catalog, metrics)
        self._restorer = Restorer(clients, admin, settings, self._view, self._membership)
        self._probe = EndOffsetPoller(admin, reads_ids=settings.read_topic_configs)
        self._read_at = 0.0
        self._scheduler = Scheduler(
            self._gates, self._membership, self._schemas, self._view, settings.max_remembered_keys
        )

    def _connect(self, clients: Clients) -> Committer:
        if self._settings.guarantee is Guarantee.AT_LEAST_ONCE:
            return AtLeastOnce(clients, self._membership.consumer)
        committer = ExactlyOnce(clients, self._settings.group)
        try:
            committer.connect()
        except KafkaException as fault:
            raise UnavailableError(
                f"can't start transactions: {describe(fault)}; without them, use --guarantee at-least-once"
            ) from None
        return committer

    def run(self, stop: threading.Event, *, until_caught_up: bool = False) -> None:
        self._announce()
        catch_up = CatchUp(self._admin) if until_caught_up else None
        upkeep_at = 0.0
        try:
            while not stop.is_set():
                self._read()
                upkeep = time.monotonic() >= upkeep_at
                self._follow(upkeep=upkeep)
                self._step(closes_windows=upkeep)
                if upkeep:
                    upkeep_at = time.monotonic() + _UPKEEP_SECONDS
                    if catch_up and catch_up.is_done(self._gates, self._membership, self._view):
                        log.info("caught up")
                        break
        finally:
            for part in (self._schemas, self._gates, self._restorer, self._view, self._membership.consumer):
                part.close()

    def _announce(self) -> None:
        found = {listing.contract_id for listing in self._catalog.topics.values()}
        for contract_id in sorted(set(self._settings.contracts) - found):
            log.warning("the contract %s is not registered; it is picked up when it is", contract_id)
        for subject in self._catalog.unreadable:
            log.warning("%s holds no entry that this release can read, so nothing is enforced for it", subject)
        if not found:
            log.info("no contract is registered yet")

    def _read(self) -> None:
        """Waits for a batch to gather, unless there is already something to do."""
        flowing = [each for each in self._membership if each.inbox.records and not each.paused and not each.question]
        records = BATCH_RECORDS - sum(len(each.inbox.records) for each in flowing)
        size = BATCH_BYTES - sum(each.inbox.size for each in flowing)
        expects_answer = any(
            each.question and each.question.answers is None for each in self._membership if each.inbox.records
        )
        # Records gather during a commit too, so its time counts towards the wait.
        seconds = max(0.0, self._read_at + LINGER_SECONDS - time.monotonic())
        if self._scheduler.is_behind:
            seconds = 0
        elif expects_answer or flowing:
            seconds = _WAITING_SECONDS
        self._membership.read(records, size, seconds)
        self._read_at = time.monotonic()

    def _follow(self, *, upkeep: bool) -> None:
        """Takes in what the background threads and the state topic have to say."""
        membership, gates = self._membership, self._gates
        for partition in membership:
            if partition.question:
                self._schemas.collect(partition)
        if gates.follow():
            membership.subscribe({topic for topic, gate in gates.by_topic.items() if gate.route.partitions})
        self._view.poll()
        restoring = [partition for partition in membership if not partition.cursor]
        self._restorer.advance(restoring, gates.by_topic)
        if answered := self._probe.collect():
            self._note_ends(answered)
        elif self._probe.is_due:
            self._probe.ask(
                [each for each in membership if each.cursor and (gate := self._gate(each)) and not gate.obstacle]
            )
        if upkeep:
            self._schemas.keep_fresh()
            self._tend(restoring)

    def _gate(self, partition: OwnedPartition) -> TopicTask | None:
        return self._gates.by_topic.get(partition.topic)

    def _note_ends(self, partitions: list[OwnedPartition]) -> None:
        """Silence is only worth a commit when it closes a window, expires keys or passes markers."""
        for partition in filter(self._membership.owns, partitions):
            if not (gate := self._gate(partition)) or not partition.cursor:
                continue
            gate.metrics.set(self._metrics.lag, max(0, partition.high - partition.committed), str(partition.number))
            quiet = partition.quiet_ms
            if quiet != UNKNOWN and quiet == partition.high_at_ms:
                partition.unsaved |= is_due(gate.rulebook, partition.cursor, quiet) or forgets_keys(
                    gate.rulebook, partition.memories, quiet
                )
            partition.unsaved |= not partition.inbox.records and partition.inbox.read_until > partition.committed

    def _tend(self, restoring: list[OwnedPartition]) -> None:
        membership, metrics = self._membership, self._metrics
        for topic, reason in membership.denied.items():
            if gate := self._gates.by_topic.get(topic):
                gate.fail(reason)
        membership.denied.clear()
        for topic, gate in self._gates.by_topic.items():
            owned = membership.partitions.get(topic, {})
            gate.board.hold(owned)
            if membership.changed:
                gate.metrics.drop(metrics.lag, metrics.newest, metrics.keys, keep=[(str(number),) for number in owned])
                if 0 not in owned:
                    gate.metrics.drop_windows()
                if owned:
                    self._show_sizes(gate)
            if any(number >= gate.route.partitions for number in owned):
                self._gates.hurry()
        membership.changed = False
        subscribed = any(gate.route.partitions for gate in self._gates.by_topic.values())
        waits = {
            "topics": not self._gates.is_complete,
            "the consumer group": subscribed and not membership.joined,
            "state": any((gate := self._gate(each)) and not gate.trouble for each in restoring),
        }
        self._health.last_turn = time.monotonic()
        self._health.waiting_for = next((what for what, waiting in waits.items() if waiting), "")

    def _step(self, *, closes_windows: bool) -> None:
        membership, active = self._membership, []
        for partition in list(membership):
            inbox = partition.inbox
            if inbox.rewound_to >= 0 and not inbox.records:
                membership.restart(partition, inbox.rewound_to)
            elif partition.cursor and (partition.paused or partition.unsaved or inbox.records):
                active += [partition] if partition.unsaved or inbox.records else []
                gate, is_full = (
                    self._gate(partition),
                    len(inbox.records) >= BATCH_RECORDS or inbox.size >= BATCH_BYTES,
                )
                membership.set_paused(
                    partition, paused=not gate or not gate.is_open or (is_full and bool(partition.question))
                )
        if membership.token is None:
            return
        works = self._scheduler.next_works(active, closes_windows=closes_windows)
        together = [work for work in works if not work.gate.is_suspect]
        for batch in filter(None, (together, works[len(together) :])):
            self._commit(batch, membership.token)

    def _commit(self, works: list[TopicBatch], token: bytes) -> None:
        began, delivery = time.perf_counter(), CommitContents()
        for work in works:
            work.decide(now_ms())
            work.add_to(delivery, self._settings)
        try:
            self._committer.commit(delivery, token)
        except CommitError as fault:
            self._metrics.aborts.inc()
            self._scheduler.failed(works, fault)
            return
        for work in works:
            gate = work.gate
            if gate.route.valid:
                self._schemas.mirror(gate.route.valid, work.writers, work.forwarded_schemas())
            work.apply()
            gate.succeed()
            self._show_sizes(gate)
        if any(work.record_count for work in works):
            self._metrics.batch_seconds.observe(time.perf_counter() - began)

    def _show_sizes(self, gate: TopicTask) -> None:
        owned = self._membership.partitions[gate.topic].values()
        gate.metrics.set(self._metrics.keys, sum(partition.remembered_keys for partition in owned))
        if (newest := max(each.cursor.newest_ms if each.cursor else UNKNOWN for each in owned)) != UNKNOWN:
            gate.metrics.set(self._metrics.newest, newest / 1000)

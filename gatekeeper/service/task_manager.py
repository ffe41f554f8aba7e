"""The topics being served, kept in step with the registry's contracts, the cluster's topics and the group's modes."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future

from confluent_kafka import KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import describe
from gatekeeper.registry.catalog import ContractCatalog, TopicContract
from gatekeeper.service.claims.admission import GroupRecord, admits
from gatekeeper.service.claims.stored import standing
from gatekeeper.service.monitoring.reporter import TopicReporter
from gatekeeper.service.routes import Route, Router
from gatekeeper.service.state.view import UNKNOWN_FORMAT, StateView
from gatekeeper.service.task import Flow, TopicTask

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 5.0
_HURRIED_SURVEY_SECONDS = 0.5
_OVERDUE_SECONDS = 30.0
_UNSURVEYED = "output topics are still being created, or Kafka has not answered about it or the group's state"


class TaskManager:
    def __init__(
        self,
        settings: ServiceSettings,
        catalog: ContractCatalog,
        router: Router,
        view: StateView,
        new_reporter: Callable[[str, str], TopicReporter],
        passed_ms: Callable[[], int],
    ) -> None:
        self.by_topic: dict[str, TopicTask] = {}
        self.surveyed_ms = 0
        """When the routes' partition counts were last known to be right."""
        self.surveyed_at = time.monotonic()
        self._settings = settings
        self._catalog = catalog
        self._router = router
        self._view = view
        self._new_reporter = new_reporter
        self._passed_ms = passed_ms
        self._executor = DaemonExecutor("topics")
        self._contracts: dict[str, TopicContract] = {}
        self._routes: dict[str, Route] = {}
        self._survey: Future[tuple[int, dict[str, Route]]] | None = None
        self._survey_began = float("-inf")
        self._hurried = False

    @property
    def is_complete(self) -> bool:
        """Whether it is settled, for every contract's topics, if they can be served."""
        is_surveyed = bool(self.surveyed_ms) and self._contracts.keys() <= self._routes.keys()
        return is_surveyed and all(
            (task.is_admitted and task.is_controlled) or task.flow is Flow.PAUSED for task in self.by_topic.values()
        )

    def hurry(self) -> None:
        """Has the cluster's topics looked at again soon."""
        self._hurried = True

    def follow(self) -> bool:
        """True if anything changed. Call it whenever the state topic has been read, before any record is judged."""
        # A task must not be replaced while a lane commits for it, or its successor would take the same records.
        latest = self._catalog.topics
        changed = latest is not self._contracts and not any(
            task.is_committing and not _governs(latest.get(topic), task) for topic, task in self.by_topic.items()
        )
        if changed:
            self._contracts, self._hurried = latest, True
        if self._survey and self._survey.done():
            survey, self._survey = self._survey, None
            try:
                (self.surveyed_ms, routes), self.surveyed_at = survey.result(), time.monotonic()
                changed, self._routes = changed or routes != self._routes, routes
            except KafkaException as fault:
                log.warning("can't list Kafka's topics: %s", describe(fault))
                self._hurried = True
        if new_modes := self._view.take_new_modes():
            # The survey words the refusal of a topic, and routes one that is admitted again.
            self._hurried |= any(self._is_routed(topic) != self._admits(topic) for topic in new_modes)
        pause = _HURRIED_SURVEY_SECONDS if self._hurried else _SURVEY_SECONDS
        if not self._survey and self._view.is_current and time.monotonic() > self._survey_began + pause:
            self._survey_began, self._hurried = time.monotonic(), False
            self._survey = self._executor.submit(self._look, {topic: self._record(topic) for topic in self._contracts})
        changed |= self._is_overdue and len(self.by_topic) < len(self._contracts)
        if changed or new_modes:
            self._rebuild()
        return changed or bool(new_modes)

    def close(self) -> None:
        self._executor.shutdown()

    @property
    def _is_overdue(self) -> bool:
        return time.monotonic() > self.surveyed_at + _OVERDUE_SECONDS

    def _record(self, topic: str) -> GroupRecord | None:
        """None if it can't be read."""
        stored = self._view.topics[topic]
        try:
            return GroupRecord(standing(stored.modes()), stored.has_checkpoints)
        except ValueError:
            return None

    def _admits(self, topic: str) -> bool:
        return (record := self._record(topic)) is not None and admits(record.mode, self._settings, topic)

    def _is_routed(self, topic: str) -> bool:
        return topic in self._routes and bool(self._routes[topic].partitions)

    def _look(self, records: dict[str, GroupRecord | None]) -> tuple[int, dict[str, Route]]:
        began_ms, readable = self._passed_ms(), {topic: each for topic, each in records.items() if each}
        routes = {topic: Route(topic, problem=UNKNOWN_FORMAT) for topic in records.keys() - readable.keys()}
        routes |= self._router.survey(readable, self._routes)
        return min(began_ms, self._passed_ms()), routes  # The survey may have set the clock back.

    def _rebuild(self) -> None:
        for topic, task in list(self.by_topic.items()):
            if not _governs(self._contracts.get(topic), task):
                log.warning("%s: the contract %s no longer governs it", topic, task.contract.contract_id)
                self.by_topic.pop(topic).reporter.close()
        for topic, contract in self._contracts.items():
            # Without a task, nothing would show that the topic is not being judged.
            if not (route := self._routes.get(topic)) and not self._is_overdue:
                continue
            route = route or Route(topic, problem=_UNSURVEYED)
            if topic in self.by_topic:
                self.by_topic[topic].update(contract, route)
            else:
                reporter = self._new_reporter(contract.contract_id, topic)
                is_narrowed = topic in self._settings.unique_by_partition
                self.by_topic[topic] = TopicTask(contract, route, reporter, is_narrowed=is_narrowed)
            self.by_topic[topic].is_admitted = self._is_routed(topic) and self._admits(topic)


def _governs(contract: TopicContract | None, task: TopicTask) -> bool:
    return contract is not None and contract.contract_id == task.contract.contract_id

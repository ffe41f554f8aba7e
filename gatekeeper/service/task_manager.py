"""The topics being served, kept in step with the registry's contracts and the cluster's topics."""

import logging
import time
from concurrent.futures import Future

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import describe
from gatekeeper.registry.catalog import ContractCatalog, TopicContract
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.reporter import TopicReporter
from gatekeeper.service.routes import Route, TopicAdmin
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 5.0
_HURRIED_SURVEY_SECONDS = 0.5
_CONFIG_SECONDS = 300.0


class TaskManager:
    def __init__(self, catalog: ContractCatalog, topics: TopicAdmin, metrics: Metrics, board: StatusBoard) -> None:
        self.by_topic: dict[str, TopicTask] = {}
        self.surveyed_ms = 0
        """When the routes' partition counts were last known to be right."""
        self._catalog = catalog
        self._topics = topics
        self._metrics = metrics
        self._board = board
        self._executor = DaemonExecutor("topics")
        self._contracts: dict[str, TopicContract] = {}
        self._routes: dict[str, Route] = {}
        self._survey: Future[tuple[int, dict[str, Route]]] | None = None
        self._survey_began = float("-inf")
        self._configs_read = time.monotonic()
        self._hurried = False

    @property
    def is_complete(self) -> bool:
        """Whether every contract's topics have been looked at."""
        return bool(self.surveyed_ms) and self._contracts.keys() <= self.by_topic.keys()

    def hurry(self) -> None:
        """Has the cluster's topics looked at again soon."""
        self._hurried = True

    def follow(self) -> bool:
        """True if anything changed."""
        changed = self._catalog.topics is not self._contracts
        if changed:
            self._contracts, self._hurried = self._catalog.topics, True
        if self._survey and self._survey.done():
            survey, self._survey = self._survey, None
            try:
                self.surveyed_ms, routes = survey.result()
                changed, self._routes = changed or routes != self._routes, routes
            except KafkaException as fault:
                log.warning("can't list Kafka's topics: %s", describe(fault))
        pause = _HURRIED_SURVEY_SECONDS if self._hurried else _SURVEY_SECONDS
        if not self._survey and time.monotonic() > self._survey_began + pause:
            self._survey_began, self._hurried = time.monotonic(), False
            self._survey = self._executor.submit(self._look)
        if changed:
            self._rebuild()
        return changed

    def close(self) -> None:
        self._executor.shutdown()

    def _look(self) -> tuple[int, dict[str, Route]]:
        if time.monotonic() > self._configs_read + _CONFIG_SECONDS:
            self._configs_read = time.monotonic()
            self._topics.forget_configs()
        return now_ms(), self._topics.survey(self._contracts.keys(), self._routes)

    def _rebuild(self) -> None:
        for topic, task in list(self.by_topic.items()):
            if topic not in self._contracts or self._contracts[topic].contract_id != task.contract.contract_id:
                log.warning("%s: the contract %s no longer governs it", topic, task.contract.contract_id)
                self.by_topic.pop(topic).reporter.close()
        for topic in self._contracts.keys() & self._routes.keys():
            contract, route = self._contracts[topic], self._routes[topic]
            if topic in self.by_topic:
                self.by_topic[topic].update(contract, route)
            else:
                reporter = TopicReporter(self._metrics, self._board, contract.contract_id, topic)
                self.by_topic[topic] = TopicTask(contract, route, reporter)

"""Watches for a major that has taken effect while its schema is still held back, as `register` has not run since."""

import logging
from collections.abc import Callable
from functools import partial

from prometheus_client import Gauge

from gatekeeper.registry.catalog import ContractCatalog, TopicContract
from gatekeeper.registry.publication import due_major, overdue_major
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.registry_upkeep import REFRESH_SECONDS, Errand, Round, reporting

log = logging.getLogger(__name__)

_Labels = tuple[str, str, str]


class PublicationWatch:
    def __init__(
        self, store: ContractStore, catalog: ContractCatalog, metrics: Metrics, now_ms: Callable[[], int]
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._metrics = metrics
        self._now_ms = now_ms
        self._shown: set[_Labels] = set()
        self._is_overdue: dict[tuple[TopicContract, _Labels], bool] = {}
        """Once it is not, the registry is asked no more until the contract changes."""

    @property
    def rounds(self) -> list[Round]:
        return [Round(REFRESH_SECONDS, self._errands)]

    def _errands(self) -> list[Errand]:
        gauge, now_ms = self._metrics.schema_overdue, self._now_ms()
        due = {
            (contract.contract_id, topic, major.contract.major): contract
            for topic, contract in self._catalog.topics.items()
            if (major := due_major(contract, now_ms))
        }
        for labels in self._shown - due.keys():
            gauge.remove(*labels)
        self._shown = set(due)
        self._is_overdue = {key: each for key, each in self._is_overdue.items() if due.get(key[1]) is key[0]}
        return [
            partial(self._check, contract, labels, gauge.labels(*labels))
            for labels, contract in due.items()
            if self._is_overdue.get((contract, labels), True)
        ]

    def _check(self, contract: TopicContract, labels: _Labels, series: Gauge) -> None:
        with reporting(self._metrics, f"the subject of {contract.topic} is not checked"):
            major = overdue_major(self._store, contract, self._now_ms())
        if major and not self._is_overdue.get((contract, labels)):
            message = "%s: %s has taken effect, but its schema is not published; run `gatekeeper register` on it"
            log.warning(message, contract.topic, major.contract.version)
        self._is_overdue[contract, labels] = bool(major)
        series.set(bool(major))

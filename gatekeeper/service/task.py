"""One topic as the worker serves it: its rules, where its records go, and whether they flow."""

import re
import time
from enum import Enum, auto

from confluent_kafka import KafkaError

from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.kafka.clients import BATCH_RECORDS
from gatekeeper.kafka.commit import CommitError
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.service.monitoring.reporter import TopicReporter
from gatekeeper.service.routes import Route

RETRY_SECONDS = 5.0

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class Flow(Enum):
    """In any state but FLOWING, records stay in the source topic, and monitoring shows the topic as paused."""

    FLOWING = auto()
    WAITING = auto()
    """A read or a write failed. It is tried again every few seconds, and flows once a commit succeeds."""
    PAUSED = auto()
    """Its contract can't be read, or a topic is missing. Nothing is tried until the registry or the cluster changes."""


class TopicTask:
    def __init__(self, contract: TopicContract, route: Route, reporter: TopicReporter) -> None:
        self.topic = contract.topic
        self.contract = contract
        self.route = route
        self.reporter = reporter
        self.rulebook = self._load()
        self.flow = Flow.FLOWING
        self.is_isolated = False
        """Whether it was in a commit that failed. It then commits alone, so that its trouble can't be another's."""
        self.record_limit = BATCH_RECORDS
        """Halved until the record that an output topic finds too large stands alone."""
        self.oversized: tuple[int, int] | None = None
        """That record's partition and offset."""
        self._retry_at = 0.0
        self._enter(Flow.FLOWING)
        self.update(contract, route)

    @property
    def may_run(self) -> bool:
        return self.flow is Flow.FLOWING or (self.flow is Flow.WAITING and time.monotonic() >= self._retry_at)

    def update(self, contract: TopicContract, route: Route) -> None:
        rules_changed = contract is not self.contract or route.compacted != self.route.compacted
        self.contract, self.route = contract, route
        if rules_changed:
            self.rulebook = self._load()
        if reason := contract.problem or route.problem:
            self._enter(Flow.PAUSED, reason)
        elif self.flow is Flow.PAUSED:
            self._enter(Flow.FLOWING)

    def wait(self, reason: str) -> None:
        if self.flow is Flow.PAUSED:
            return
        # Without the client's timing, a retry that fails in the same way is not logged as news.
        reason = re.sub(r" \(after \d+ ?ms[^)]*\)", "", reason)
        if "Topic authorization failed" in reason:  # The client doesn't say for which topic.
            reason += f"; check the ACLs on {', '.join(filter(None, (self.topic, self.route.valid, self.route.dlq)))}"
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self._enter(Flow.WAITING, reason)

    def committed(self) -> None:
        self.is_isolated, self.record_limit = False, min(2 * self.record_limit, BATCH_RECORDS)
        self._enter(Flow.FLOWING)

    def isolate(self) -> None:
        self.is_isolated = True

    def failed_alone(self, fault: CommitError, records: int, first: tuple[int, int] | None) -> None:
        """A commit of this topic alone has failed. `first` is the partition and offset of its first record."""
        if fault.code == KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER:
            return  # An earlier refused batch left a gap in the producer's numbering, which this abort has reset.
        if fault.code in _TOO_LARGE and records > 1:
            self.record_limit = records // 2
        elif fault.code in _TOO_LARGE and first and first != self.oversized:
            self.record_limit, self.oversized = 1, first
        else:
            self.wait(f"its records can't be written: {fault}")

    def _load(self) -> Rulebook:
        rulebook = Rulebook(self.contract.majors, compacted=self.route.compacted)
        self.reporter.show_rules(rulebook, is_readable=not self.contract.problem)
        return rulebook

    def _enter(self, flow: Flow, reason: str = "") -> None:
        self.flow = flow
        self.reporter.show_pause(reason)

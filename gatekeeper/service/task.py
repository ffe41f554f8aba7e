"""One topic as the worker serves it: its rules, its route, and whatever holds it up."""

import logging
import re
import time

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.kafka.clients import BATCH_RECORDS
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics, TopicMetrics, only_written
from gatekeeper.service.routes import Route

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0


class TopicTask:
    def __init__(self, listing: TopicContract, route: Route, metrics: Metrics, board: StatusBoard) -> None:
        self.metrics = TopicMetrics(metrics, listing.contract_id, listing.topic)
        self.board = board.add(listing.contract_id, listing.topic)
        self._show_command = board.show_command
        self.listing = listing
        self.route = route
        self.rulebook = self._load()
        self.is_suspect = False
        """Whether it was in a commit that failed, so that it must commit alone until it is cleared."""
        self.record_limit = BATCH_RECORDS
        """Halved until the record that an output topic finds too large stands alone."""
        self.oversized: tuple[int, int] | None = None
        """That record's partition and offset."""
        self.closed_revision = -1
        self._fault = ""
        self._retry_at = 0.0
        self._reported: str | None = None

    @property
    def topic(self) -> str:
        return self.listing.topic

    @property
    def obstacle(self) -> str:
        """What no retry of a commit can mend."""
        return self.listing.trouble or self.route.trouble

    @property
    def trouble(self) -> str:
        return self.obstacle or self._fault

    @property
    def is_open(self) -> bool:
        return not self.obstacle and time.monotonic() >= self._retry_at

    def update(self, listing: TopicContract, route: Route) -> None:
        changed = listing is not self.listing or route.compacted != self.route.compacted
        self.listing, self.route = listing, route
        if changed:
            self.rulebook = self._load()
            self.closed_revision = -1
        self._report()

    def fail(self, reason: str) -> None:
        # Without the client's timing, a retry that fails in the same way is not logged as news.
        reason = re.sub(r" \(after \d+ ?ms[^)]*\)", "", reason)
        if "Topic authorization failed" in reason:  # The client doesn't say for which topic.
            reason += f"; check the ACLs on {', '.join(filter(None, (self.topic, self.route.valid, self.route.dlq)))}"
        self._fault, self._retry_at = reason, time.monotonic() + RETRY_SECONDS
        self._report()

    def succeed(self) -> None:
        self._fault, self.is_suspect = "", False
        self.record_limit = min(2 * self.record_limit, BATCH_RECORDS)
        self._report()

    def log_violation(self, partition: int, offset: int, violation: RuleViolation) -> None:
        """Never its message, which may quote the record."""
        field = self.board.standing.disclosure.field(violation)
        broken = f"{violation.rule} in {field}" if field else violation.rule
        command = self._show_command(self.topic, partition, offset)
        log.info("%s [%d] offset %d broke %s; see: %s", self.topic, partition, offset, broken, command)

    def log_failure(self, verdict: Verdict) -> None:
        value = self.board.standing.disclosure.verdict(verdict).value
        ending = rfc3339(verdict.end_ms) + ("" if value is None else f", at {value}")
        log.warning("%s: %s failed for the window ending %s", self.topic, verdict.rule.id, ending)

    def _load(self) -> Rulebook:
        listing = self.listing
        rulebook = Rulebook(listing.majors, compacted=self.route.compacted)
        self.metrics.describe(rulebook)
        self.board.describe(listing.majors)
        if listing.majors:
            versions = ", ".join(str(major.contract.version) for major in listing.majors)
            written = only_written(listing.majors[-1])
            log.info(
                "%s: judged by %s %s; promises only written: %d",
                self.topic,
                listing.contract_id,
                versions,
                written,
            )
        elif not listing.trouble:
            log.warning("%s: no major of %s is live, so records pass unchecked", self.topic, listing.contract_id)
        return rulebook

    def _report(self) -> None:
        if (trouble := self.trouble) == self._reported:
            return
        self.metrics.set(self.metrics.all.paused, bool(trouble))
        self.board.set_trouble(trouble, now_ms())
        if trouble:
            log.warning("%s is paused: %s", self.topic, trouble)
        elif self._reported:
            log.info("%s flows again", self.topic)
        self._reported = trouble

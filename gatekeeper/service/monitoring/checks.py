"""The safety checks that a worker can't make. It goes on routing without them, and says so."""

import logging

from gatekeeper.service.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

CHECKS = ("claims", "clock", "controls", "members", "output-settings", "status")


class SkippedChecks:
    def __init__(self, metrics: Metrics) -> None:
        self._gauge = metrics.skipped_checks
        self.reasons = dict.fromkeys(CHECKS, "")
        for check in CHECKS:
            self._gauge.labels(check)

    def report(self, check: str, reason: str) -> None:
        """The reason is empty for a check that was made."""
        if reason == self.reasons[check]:
            return
        self.reasons[check] = reason
        self._gauge.labels(check).set(bool(reason))
        if reason:
            log.warning("the %s check is skipped: %s", check, reason)
        else:
            log.info("the %s check is made again", check)

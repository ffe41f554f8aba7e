"""The time by the broker's clock, so that a worker whose own is wrong blames no record for that."""

import logging
import time
from collections.abc import Callable

from gatekeeper import clock
from gatekeeper.service.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

_NOTABLE_SKEW_MS = 1_000


class BrokerClock:
    """Between checks it follows the monotonic clock, so the worker's may even jump."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._bounds: tuple[int, int] | None = None
        """The least and the most by which the broker's time is ahead of the monotonic clock."""

    def set_by(self, ask_broker: Callable[[], int | None]) -> bool:
        asked_ms, broker_ms, answered_ms = _monotonic_ms(), ask_broker(), _monotonic_ms()
        if broker_ms is None:
            return False
        self._bounds = broker_ms - answered_ms, broker_ms - asked_ms + 1
        skew_ms = clock.now_ms() - self.now_ms()
        self._metrics.clock_skew.set(skew_ms / 1000)
        if abs(skew_ms) >= _NOTABLE_SKEW_MS:
            side = "ahead of" if skew_ms > 0 else "behind"
            log.warning(
                "this worker's clock is %d s %s the broker's, which it goes by", round(abs(skew_ms) / 1000), side
            )
        return True

    def now_ms(self) -> int:
        """The worker's own time, for as long as that agrees with the broker's."""
        if not self._bounds:
            return clock.now_ms()
        earliest, latest = (_monotonic_ms() + bound for bound in self._bounds)
        return min(max(clock.now_ms(), earliest), latest)

    def passed_ms(self) -> int:
        """A time that both clocks have reached. Silence counts only until then, as either may be the wrong one."""
        return min(clock.now_ms(), self.now_ms())


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000

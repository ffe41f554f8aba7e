"""Backing off when a registry answers 429, or names a time in Retry-After."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

TOO_MANY_REQUESTS = 429
PATIENCE_SECONDS = 60.0

_UNAVAILABLE = 503
_SHORTEST_SECONDS = 1.0
_LONGEST_SECONDS = 3_600.0


def retry_after(header: str, now: float) -> float:
    """The seconds to wait. The header holds either those or a date."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = float(header) if header.strip().isdecimal() else parsedate_to_datetime(header).timestamp() - now
    return min(max(seconds, _SHORTEST_SECONDS), _LONGEST_SECONDS)


class Throttle:
    """The HTTP client's hooks. One thread's 429 holds back every thread, since they share the quota."""

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self._clock = clock
        self._sleep = sleep
        self._open_at: dict[bytes, float] = {}
        """By node, so that one which is down for upkeep holds back no other."""
        self._thread = threading.local()

    @property
    def requests(self) -> int:
        """How many the calling thread has made."""
        return getattr(self._thread, "requests", 0)

    def before(self, request: Any) -> None:
        while (seconds := self._open_at.get(request.url.netloc, float("-inf")) - self._clock()) > 0:
            if seconds > PATIENCE_SECONDS:
                raise TimeoutError(f"it asked for no more requests in the next {seconds:.0f} s (Retry-After)")
            self._sleep(seconds)
        self._thread.requests = self.requests + 1

    def after(self, response: Any) -> None:
        header, node = response.headers.get("Retry-After", ""), response.request.url.netloc
        if response.status_code == TOO_MANY_REQUESTS or (response.status_code == _UNAVAILABLE and header):
            until = self._clock() + retry_after(header, time.time())
            self._open_at[node] = max(until, self._open_at.get(node, until))

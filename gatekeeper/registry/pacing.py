"""How fast a process may ask the registry about schema ids, shared fairly among its topics."""

import threading
import time
from collections.abc import Callable

_GAP_SECONDS = 0.01
_SLOW_GAP_SECONDS = 0.05


class Pacer:
    """Two queues: 100 requests a second, and 20 for askers whose ids turn out not to exist.

    Each asker books one turn at a time, so askers alternate, however many ids one of them has.
    """

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self.clock = clock
        self.sleep = sleep
        self._lock = threading.Lock()
        self._free_at = {False: float("-inf"), True: float("-inf")}

    def wait(self, *, slow: bool) -> None:
        self.sleep(self.book(slow=slow))

    def book(self, *, slow: bool) -> float:
        """Takes the next turn, and returns the seconds until then."""
        with self._lock:
            now = self.clock()
            turn = max(now, self._free_at[slow])
            self._free_at[slow] = turn + (_SLOW_GAP_SECONDS if slow else _GAP_SECONDS)
        return turn - now

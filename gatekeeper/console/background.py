"""Slow reads run beside the requests, so that a page shows at once and fills in when they are done."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from cachetools import LRUCache
from confluent_kafka import KafkaException

from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.edit.document import EditError
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.scan import Progress

T = TypeVar("T")

EXPECTED_FAULTS = (UsageError, UnavailableError, KafkaException, RefusalError, EditError)

_KEPT_READS = 200
_MOST_RUNNING = 16
_ABANDONED_SECONDS = 60
_RETRY_SECONDS = 5
_PROBLEM_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """With neither a value nor a problem, it is still being read."""

    value: T | None = None
    problem: str = ""
    progress: float | None = None
    is_being_renewed: bool = False

    @property
    def is_loading(self) -> bool:
        return self.value is None and not self.problem


@dataclass
class _Read:
    outcome: Outcome[Any] = field(default_factory=Outcome)
    ended_at: float = -float("inf")
    asked_at: float = 0
    progress: float | None = None
    thread: threading.Thread | None = None


class BackgroundReads:
    def __init__(self) -> None:
        self._reads = LRUCache[Hashable, _Read](_KEPT_READS)
        self._lock = threading.Lock()
        self._places = threading.Semaphore(_MOST_RUNNING)

    def ask(
        self, key: Hashable, read: Callable[[Progress], T], *, fresh: float, usable: float, patience: float | None
    ) -> Outcome[T]:
        """An outcome is read again after `fresh` seconds, and stands in meanwhile until it is `usable` seconds old.

        A problem stands in for longer, or a page would swing between it and its loading state all through an outage.
        """
        with self._lock:
            known = self._reads.setdefault(key, _Read())
            known.asked_at = time.monotonic()
            age = known.asked_at - known.ended_at
            if not known.thread and age > (min(fresh, _RETRY_SECONDS) if known.outcome.problem else fresh):
                known.thread = threading.Thread(target=self._run, args=(known, read), name="console-read", daemon=True)
                known.thread.start()
            thread = known.thread
        if known.outcome.problem and patience is not None:
            usable = max(usable, _PROBLEM_SECONDS)
        if thread and age > usable:
            thread.join(patience)
            if thread.is_alive():
                return Outcome(progress=known.progress)
            return known.outcome
        return replace(known.outcome, is_being_renewed=thread is not None)

    def forget(self) -> None:
        """After a write, which anything that was read may now belie."""
        with self._lock:
            self._reads.clear()

    def _run(self, known: _Read, read: Callable[[Progress], object]) -> None:
        def progress(done: int, total: int) -> None:
            if time.monotonic() > known.asked_at + _ABANDONED_SECONDS:
                raise CancelledError
            known.progress = done / total if total else None

        outcome: Outcome[Any] = Outcome()
        try:
            with self._places:
                outcome = Outcome(read(progress))
        except CancelledError:
            pass
        except BaseException as fault:  # A panic in polars is no Exception.
            outcome = Outcome(problem=explained(fault))
        with self._lock:
            known.outcome, known.progress, known.thread = outcome, None, None
            known.ended_at = -float("inf") if outcome.is_loading else time.monotonic()


def explained(fault: BaseException) -> str:
    """A bug is logged with its type and its stack alone, as a library's message may quote a record."""
    if isinstance(fault, EXPECTED_FAULTS):
        return f"Kafka could not be used: {describe(fault)}" if isinstance(fault, KafkaException) else str(fault)
    log.error("%s in %s", type(fault).__name__, "".join(traceback.format_tb(fault.__traceback__)))
    return f"the console has a bug ({type(fault).__name__}); its log says where"

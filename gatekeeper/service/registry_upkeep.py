"""What a worker asks the registry while no record needs it. Idle, that is under 2 requests a second.

News comes from the index and the list of subjects, at one request each. A patrol, whose pace is fixed, checks all
else in turn, so with more contracts a round takes longer and costs no more each second.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from gatekeeper.executor import DaemonExecutor
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.service.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

REFRESH_SECONDS = 15.0
RECHECK_SECONDS = 300.0

_INDEX_SECONDS = 5.0
_PATROL_SECONDS_A_REQUEST = 0.65

Errand = Callable[[], None]


@contextmanager
def reporting(metrics: Metrics, consequence: str) -> Iterator[None]:
    try:
        yield
    except RegistryError as fault:
        metrics.registry_errors.inc()
        log.warning("%s: %s", consequence, fault)
        raise


@dataclass
class Round:
    seconds: float
    """The least between two starts."""
    errands: Callable[[], Iterable[Errand]]
    """Called in the worker's loop. The errands run on another thread."""
    left: deque[Errand] = field(default_factory=deque)
    due_at: float = 0.0


class _Rota:
    """Runs one errand of each round in turn. After each, it rests for the requests that it made."""

    def __init__(
        self, registry: Registry, clock: Callable[[], float], rounds: Iterable[Round], seconds_a_request: float
    ) -> None:
        self._throttle = registry.throttle
        self._clock = clock
        self._rounds = deque(rounds)
        self._seconds_a_request = seconds_a_request
        self._executor = DaemonExecutor("registry-upkeep")
        self._free_at: Future[float] | None = None
        for each in self._rounds:
            each.due_at = clock() + each.seconds

    def advance(self) -> None:
        # A fault other than the registry's is a bug, and is raised here so that it doesn't pass unseen.
        if self._free_at and not (self._free_at.done() and self._clock() >= self._free_at.result()):
            return
        for _ in range(len(self._rounds)):
            turn = self._rounds[0]
            self._rounds.rotate(-1)
            if not turn.left and self._clock() >= turn.due_at:
                turn.left, turn.due_at = deque(turn.errands()), self._clock() + turn.seconds
            if turn.left:
                self._free_at = self._executor.submit(self._run, turn.left.popleft())
                return

    def close(self) -> None:
        self._executor.shutdown()

    def _run(self, errand: Errand) -> float:
        began, before, rest = self._clock(), self._throttle.requests, self._seconds_a_request
        try:
            errand()
        except RegistryError:  # The errand has reported it. The client's retries now triple what the news costs.
            rest *= 2
        return began + (self._throttle.requests - before) * rest


class RegistryUpkeep:
    def __init__(
        self,
        registry: Registry,
        catalog: ContractCatalog,
        metrics: Metrics,
        clock: Callable[[], float],
        more: Iterable[Round],
    ) -> None:
        def refresh(call: Errand) -> Errand:
            return reporting(metrics, "contracts are not refreshed")(call)

        def contracts() -> list[Errand]:
            return [refresh(partial(catalog.refresh_subjects, [each])) for each in catalog.subjects]

        news = [
            Round(_INDEX_SECONDS, lambda: [refresh(catalog.follow_index)]),
            Round(REFRESH_SECONDS, lambda: [refresh(catalog.follow_listing)]),
        ]
        patrol = [Round(REFRESH_SECONDS, contracts), *more]
        self._rotas = _Rota(registry, clock, news, 0), _Rota(registry, clock, patrol, _PATROL_SECONDS_A_REQUEST)

    def advance(self) -> None:
        for rota in self._rotas:
            rota.advance()

    def close(self) -> None:
        for rota in self._rotas:
            rota.close()

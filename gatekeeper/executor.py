"""A thread for calls that may block, so that a slow registry or admin request never holds up records."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class DaemonExecutor(Executor):
    """Runs calls in order, on one thread. ThreadPoolExecutor's would keep a stopped worker alive until they return."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, call: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, partial(call, *arguments, **keywords)))
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Never waits."""
        self._jobs.put(None)

    def _work(self) -> None:
        while item := self._jobs.get():
            future, job = item
            try:
                future.set_result(job())
            except Exception as fault:  # Whoever reads the future decides what it means.
                future.set_exception(fault)
            del item, future, job  # A result can hold a million keys.


def in_background(name: str, call: Callable[[], T]) -> Future[T]:
    """On a thread that ends with the call."""
    executor = DaemonExecutor(name)
    future = executor.submit(call)
    executor.shutdown()
    return future

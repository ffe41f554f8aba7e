"""Threads for all that may block, so that a slow registry or admin call never holds up records."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonExecutor:
    """Runs jobs in order on one thread which, unlike an executor's, doesn't keep the process alive."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, job))
        return future

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while item := self._jobs.get():
            future, job = item
            try:
                future.set_result(job())
            except Exception as fault:  # Whoever reads the future decides what it means.
                future.set_exception(fault)
            del item, future, job  # A result can hold a million keys.

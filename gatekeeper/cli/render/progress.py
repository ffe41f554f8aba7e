"""A progress bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gatekeeper.cli.render.output import printable, remark

if TYPE_CHECKING:
    from gatekeeper.kafka.scan import Progress

LINE_SECONDS = 3


@contextmanager
def progress_bar(title: str, *, stays: bool = False) -> Iterator["Progress"]:
    """It shows only on a terminal, unless it stays: then a log gets its last state."""
    if not stays and not _is_watched():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), redirect_stdout=False, transient=not stays) as bar:
        task = bar.add_task(escape(printable(title)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
        bar.update(task, completed=1, total=1)


@contextmanager
def scan_progress(topic: str) -> Iterator["Progress"]:
    """A bar on a terminal. Elsewhere a line now and then, so that a short scan says nothing."""
    if _is_watched():
        with progress_bar(topic) as progress:
            yield progress
        return
    started = time.monotonic()
    due = started + LINE_SECONDS

    def report(done: int, total: int) -> None:
        nonlocal due
        if total and (now := time.monotonic()) >= due:
            due = now + max(LINE_SECONDS, (now - started) / 4)  # Ever rarer, to keep a log short.
            remark(f"Reading {topic}: {done / total:.0%}")

    yield report


def _is_watched() -> bool:
    return bool(sys.stderr) and sys.stderr.isatty()  # It is None where it was closed.

"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bar

from gatekeeper.kafka.scan import Progress


@contextmanager
def progress_bar(title: str, *, stays: bool = False) -> Iterator[Progress]:
    """It shows only on a terminal, unless it stays: then a log gets its last state."""
    hidden = not stays and not sys.stderr.isatty()
    with Bar(console=Console(stderr=True), redirect_stdout=False, transient=not stays, disable=hidden) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
        bar.update(task, completed=1, total=1)

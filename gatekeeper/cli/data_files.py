"""Opening the data files that `check` is given, and telling the user how each was read."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from gatekeeper.cli.render.output import remark
from gatekeeper.cli.render.progress import progress_bar
from gatekeeper.contract.model.contract import Topic
from gatekeeper.errors import UsageError, file_errors
from gatekeeper.files.readers.any_file import read_parts
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.readers.parts import Parts, StartOver, copy_of
from gatekeeper.files.table import Table

_STANDARD_INPUT = Path("-")
_PIECE_BYTES = 2**20


@contextmanager
def opened(paths: list[Path], topic: Topic, options: TextOptions) -> Iterator[list[Parts]]:
    """A file is opened when its turn comes. A pipe is copied at once, so that no row is newer than the clock."""
    if paths.count(_STANDARD_INPUT) > bool(sys.stdin):
        raise UsageError("standard input can be read only once" if sys.stdin else "standard input is closed")
    with ExitStack() as cleanup:
        copies = [_copy_of_pipe(path, cleanup) for path in paths]
        readers = (_parts(path, copy, topic, options) for path, copy in zip(paths, copies, strict=True))
        yield [cleanup.enter_context(closing(each)) for each in readers]


def _copy_of_pipe(path: Path, cleanup: ExitStack) -> IO[bytes] | None:
    with _naming(path):
        if path != _STANDARD_INPUT and path.is_file():
            return None
        with nullcontext(sys.stdin.buffer) if path == _STANDARD_INPUT else path.open("rb") as pipe:
            return copy_of(iter(partial(pipe.read, _PIECE_BYTES), b""), cleanup)


def _parts(
    path: Path, copy: IO[bytes] | None, topic: Topic, options: TextOptions
) -> Generator[Table | StartOver, None, None]:
    notes: tuple[str, ...] = ()
    with _naming(path), copy or path.open("rb") as stream, progress_bar(path.name) as progress:
        for part in read_parts(path.name, stream, topic, options, progress):
            notes = part.notes if isinstance(part, Table) else ()
            yield part
    for note in notes:
        remark(f"{path}: {note}")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    with file_errors("read", path):
        try:
            yield
        except UsageError as fault:
            raise UsageError(f"{path}: {fault}") from None

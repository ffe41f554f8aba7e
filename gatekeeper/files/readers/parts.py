"""A file is read as parts: tables that each hold the next few rows. No result depends on where they end."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from gatekeeper.contract.model.fields import Field
from gatekeeper.errors import UsageError
from gatekeeper.files.table import Table

PART_BYTES = 8 * 2**20
PART_ROWS = 125_000

_PART_CELLS = 1_500_000
_TEXT_CELLS = 600_000  # Each may be a fault, with a message of its own.


class StartOver:
    """The file's parts so far are void: its reader has learned something that changes them, and begins again."""


Parts = Iterator[Table | StartOver]
"""At least one table, in the order of their rows. Each has the faults of the whole file, and the last has its notes."""


class PartSize(NamedTuple):
    """A part ends at whichever comes first. It may run over, to the end of a row or a block."""

    rows: int
    lines: int
    data_bytes: int

    @classmethod
    def of(cls, record: Field) -> "PartSize":
        width = len(list(record.walk()))
        rows, lines = (max(1, min(PART_ROWS, cells // width)) for cells in (_PART_CELLS, _TEXT_CELLS))
        return cls(rows, lines, PART_BYTES)


@dataclass(frozen=True)
class OpenFile:
    stream: IO[bytes]
    part: PartSize
    cleanup: ExitStack
    """Closes the copies that are made of it."""
    progress: Callable[[int, int], None]
    """Takes how much has been read, and how much there is."""

    def start(self, size: int) -> bytes:
        self.stream.seek(0)
        return self.stream.read(size)

    def pieces(self) -> Iterator[bytes]:
        """From where the stream stands. Many of them make a part."""
        return iter(lambda: self.stream.read(max(1, self.part.data_bytes // 64)), b"")

    def holding(self, pieces: Iterable[bytes]) -> "OpenFile":
        return replace(self, stream=copy_of(pieces, self.cleanup))


def copy_of(pieces: Iterable[bytes], cleanup: ExitStack) -> IO[bytes]:
    """One that can be read in any order. A large one is a temporary file, which has no name. Raises UsageError."""
    copy: IO[bytes] = BytesIO()
    for piece in pieces:
        try:
            if isinstance(copy, BytesIO) and copy.tell() > 4 * PART_BYTES:
                start, copy = copy.getvalue(), cleanup.enter_context(TemporaryFile())  # noqa: SIM115
                copy.write(start)
            copy.write(piece)
            copy.flush()
        except OSError as fault:
            with suppress(OSError):  # Closing tries the write again.
                copy.close()
            raise UsageError(
                f"it needs a temporary copy, which can't be written: {fault.strerror}. Set TMPDIR to another folder"
            ) from None
    copy.seek(0)
    return copy

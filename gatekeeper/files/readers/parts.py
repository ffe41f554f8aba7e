"""A file is read as parts: tables that each hold the next few rows. No result depends on where they end."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from gatekeeper.contract.model.fields import Field
from gatekeeper.errors import UsageError
from gatekeeper.files.table import Table

PART_BYTES = 8 * 2**20
PART_ROWS = 125_000

_PART_CELLS = 2_000_000


class StartOver:
    """The file's parts so far are void: its reader has learned something that changes them, and begins again."""


Parts = Iterator[Table | StartOver]
"""At least one table, in the order of their rows. Each has the faults of the whole file, and the last has its notes."""


class PartSize(NamedTuple):
    """A part ends at whichever comes first. It may run over, to the end of a row or a block."""

    rows: int
    data_bytes: int

    @classmethod
    def of(cls, record: Field) -> "PartSize":
        return cls(max(1, min(PART_ROWS, _PART_CELLS // len(list(record.walk())))), PART_BYTES)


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
        """A copy that can be read in any order. A large one is a temporary file, which has no name."""
        copy: IO[bytes] = BytesIO()
        for piece in pieces:
            try:
                if isinstance(copy, BytesIO) and copy.tell() > 4 * self.part.data_bytes:
                    piece, copy = copy.getvalue() + piece, self.cleanup.enter_context(TemporaryFile())  # noqa: PLW2901, SIM115
                copy.write(piece)
                copy.flush()
            except OSError as fault:
                raise UsageError(
                    f"it needs a temporary copy, which can't be written: {fault.strerror}. Set TMPDIR to another folder"
                ) from None
        copy.seek(0)
        return replace(self, stream=copy)

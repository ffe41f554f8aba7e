"""A text file as blocks of whole lines."""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain

from gatekeeper.errors import UsageError
from gatekeeper.files.readers.parts import OpenFile, PartSize


class WrongEncodingError(UsageError):
    def __init__(self, line: int, encoding: str, data: bytes) -> None:
        super().__init__(f"line {line} is not {encoding.upper()}: name the file's encoding with --encoding")
        self.line = line
        self.data = data
        """The bytes around the fault."""


def rewound(file: OpenFile, encoding: str) -> OpenFile:
    """To the start of its text: after any byte order mark that the codec itself would keep."""
    mark = "\ufeff".encode(encoding, errors="ignore")
    file.stream.seek(len(mark) if file.start(len(mark)) == mark else 0)
    return file


def as_utf8(file: OpenFile, encoding: str) -> Iterator[bytes]:
    """Raises WrongEncodingError."""
    codec = codecs.lookup(encoding).name
    if codec in ("utf-16", "utf-32") and json.detect_encoding(file.start(4)) != codec:
        codec += "-le"  # A stream's decoder won't begin without a byte order mark.
    decoder, line = codecs.getincrementaldecoder(codec)(), 1
    for piece in chain(rewound(file, encoding).pieces(), [b""]):
        _, byte_order = decoder.getstate()
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeDecodeError as fault:
            decoder.setstate((b"", byte_order))
            line += decoder.decode(fault.object[: fault.start]).count("\n")
            raise WrongEncodingError(line, encoding, fault.object) from None
        line += text.count("\n")
        yield text.encode(errors="replace")


def line_blocks(pieces: Iterable[bytes], size: PartSize) -> Iterator[bytes]:
    """Each but the last ends with a line break, and none ends between CR and LF. None is empty."""
    held: list[bytes] = []
    length = lines = 0
    for piece in pieces:
        length, lines = length + len(piece), lines + (piece.count(b"\n") or piece.count(b"\r"))
        is_full = length >= size.data_bytes or lines >= size.lines
        if is_full and (end := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1):
            block, held, length, lines = b"".join((*held, piece[:end])), [piece[end:]], len(piece) - end, 0
            yield block
        else:
            held.append(piece)
    if length:
        yield b"".join(held)

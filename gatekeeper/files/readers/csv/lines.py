"""A CSV file's lines, a block at a time. A reader may look beyond its block, as a quoted cell may run on."""

import io
from collections import deque
from collections.abc import Iterator
from itertools import chain, count, islice


def lines_of(block: bytes) -> list[str]:
    """As an editor counts them."""
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="").readlines()


class LineBuffer:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        """Takes whole lines in UTF-8."""
        # Old Windows tools end a file with Ctrl-Z. Any block but the last ends with a line break.
        self._blocks = filter(None, (block.removesuffix(b"\x1a") for block in blocks))
        self._held: deque[bytes] = deque()
        self.line = 0
        """The number of the last line that was consumed."""
        self.last_character = ""

    @property
    def block(self) -> bytes:
        """The next lines. Empty at the end of the file."""
        return next(self._from(0), b"")

    def first(self, lines: int) -> list[str]:
        return list(islice(self._lines_from(0), lines))

    def lines_after_block(self) -> Iterator[str]:
        return self._lines_from(1)

    def has_more_than(self, delimiter: str) -> bool:
        """Whether anything but this and white space is left."""
        return any(block.decode().replace(delimiter, "").strip() for block in self._from(0))

    def consume(self, lines: list[str]) -> None:
        """They must be the next ones."""
        size = len("".join(lines).encode())
        while size and size >= len(self._held[0]):
            size -= len(self._held.popleft())
        if size:
            self._held[0] = self._held[0][size:]
        self.line += len(lines)
        self.last_character = lines[-1][-1] if lines else self.last_character

    def consume_block(self, lines: int) -> None:
        self.last_character = chr(self._held.popleft()[-1])
        self.line += lines

    def _lines_from(self, start: int) -> Iterator[str]:
        return chain.from_iterable(
            io.TextIOWrapper(io.BytesIO(each), "utf-8", newline="") for each in self._from(start)
        )

    def _from(self, start: int) -> Iterator[bytes]:
        for index in count(start):
            if index >= len(self._held):
                if not (block := next(self._blocks, b"")):
                    return
                self._held.append(block)
            yield self._held[index]

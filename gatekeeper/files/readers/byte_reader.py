"""Bytes and variable-length numbers, as Avro and Thrift both write them."""

import re
from io import SEEK_END
from typing import IO

_NUMBER = re.compile(rb"[\x80-\xff]{0,9}[\x00-\x7f]")
_SEARCHED_BYTES = 2**16


class ByteReader:
    """Raises ValueError where the data is not what it should be."""

    def __init__(self, data: bytes, at: int) -> None:
        self._data = data
        self.at = at
        self.size = len(data)

    def peek(self, start: int, size: int) -> bytes:
        return self._data[start : start + size]

    def unsigned(self) -> int:
        if not (found := _NUMBER.match(self.peek(self.at, 10))):
            raise ValueError("a length can't be read")
        self.at += found.end()
        return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(found[0]))

    def number(self) -> int:
        zigzag = self.unsigned()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def skip(self, size: int) -> None:
        if not 0 <= size <= self.size - self.at:
            raise ValueError("the file ends too early, or a length is wrong")
        self.at += size

    def take(self, size: int) -> bytes:
        self.skip(size)
        return self.peek(self.at - size, size)


class StreamReader(ByteReader):
    def __init__(self, stream: IO[bytes], at: int) -> None:
        self._stream = stream
        self.at = at
        self.size = stream.seek(0, SEEK_END)

    def peek(self, start: int, size: int) -> bytes:
        self._stream.seek(start)
        return self._stream.read(size)

    def move_past(self, mark: bytes, start: int) -> None:
        """Past its first place from `start` on, or else to the end."""
        for at in range(start, self.size, _SEARCHED_BYTES):
            if (found := self.peek(at, _SEARCHED_BYTES + len(mark)).find(mark)) >= 0:
                self.at = at + found + len(mark)
                return
        self.at = self.size

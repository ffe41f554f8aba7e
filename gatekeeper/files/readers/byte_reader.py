"""Bytes and variable-length numbers, as Avro and Thrift both write them."""

import re

_NUMBER = re.compile(rb"[\x80-\xff]{0,9}[\x00-\x7f]")


class ByteReader:
    """Raises ValueError where the data is not what it should be."""

    def __init__(self, data: bytes, at: int) -> None:
        self.data = data
        self.at = at

    def unsigned(self) -> int:
        if not (found := _NUMBER.match(self.data, self.at)):
            raise ValueError("a length can't be read")
        self.at = found.end()
        return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(found[0]))

    def number(self) -> int:
        zigzag = self.unsigned()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.data) - self.at:
            raise ValueError("the file ends too early, or a length is wrong")
        self.at += size
        return self.data[self.at - size : self.at]

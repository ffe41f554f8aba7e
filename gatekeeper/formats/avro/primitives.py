"""Avro's primitive values, appended to a buffer without making an object for each.

Compiled by mypyc where a compiler exists. Nothing here may depend on i64 wrapping round.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from gatekeeper.contract.values.decimals import unscaled_bytes

_SHORT: Final = 128
"""Up to this many bytes, a compiled loop is quicker than making a slice."""
_HIGH_BITS: Final = -0x7F7F7F7F7F7F7F80


def write_long(out: BytesWriter, number: i64) -> None:
    rest = ~number if number < 0 else number
    byte = (rest & 0x3F) << 1 | (1 if number < 0 else 0)
    rest >>= 6
    while rest:
        out.append(byte | 0x80)
        byte = rest & 0x7F
        rest >>= 7
    out.append(byte)


def write_decimal(out: BytesWriter, unscaled: int) -> None:
    if not -(2**55) < unscaled < 2**55:
        data = unscaled_bytes(unscaled)
        write_bytes(out, data, 0, len(data))
        return
    number: i64 = unscaled
    magnitude = -number if number < 0 else number
    size: i64 = 1
    while magnitude >> (8 * size - 1):
        size += 1
    out.append(2 * size)
    while size:
        size -= 1
        out.append(number >> (8 * size) & 0xFF)


def write_bytes(out: BytesWriter, data: bytes, start: i64, end: i64) -> None:
    write_long(out, end - start)
    copy(out, data, start, end)


def copy(out: BytesWriter, data: bytes, start: i64, end: i64) -> None:
    if end - start > _SHORT or not COMPILED:
        out.write(data[start:end])
        return
    while start + 8 <= end:
        write_i64_le(out, read_i64_le(data, start))
        start += 8
    while start < end:
        out.append(data[start])
        start += 1


def is_utf8(data: bytes, start: i64, end: i64) -> bool:
    if end - start <= _SHORT and COMPILED:
        while start + 8 <= end and not read_i64_le(data, start) & _HIGH_BITS:
            start += 8
        while start < end and i64(data[start]) < 0x80:
            start += 1
        if start == end:
            return True
    try:
        data[start:end].decode()
    except UnicodeDecodeError:
        return False
    return True


COMPILED: Final[bool] = not hasattr(copy, "__code__")

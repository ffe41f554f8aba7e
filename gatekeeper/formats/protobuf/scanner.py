"""A sound message's bytes straight to Avro's, without building the message.

It never finds a fault. Whatever is wrong, or merely unusual, raises ValueError, and that record is then read by
Google's library. Where it does give a value, that is the one which the library would give.

Compiled by mypyc where a compiler exists. Nothing here may depend on i64 wrapping round.
"""

from collections.abc import Callable
from typing import Any, Final

from librt.strings import BytesWriter, read_i32_le, read_i64_le
from mypy_extensions import i64

from gatekeeper.contract.values.decimals import LARGEST
from gatekeeper.formats.avro.primitives import copy, is_utf8, write_bytes, write_decimal, write_long

VARINT: Final = 0
FIXED_64: Final = 1
DELIMITED: Final = 2
FIXED_32: Final = 5

# What is written of a value.
NOTHING: Final = 0
UNSUPPORTED: Final = 1
PLACEHOLDER: Final = 2
SAME_BYTES: Final = 3
SIZED: Final = 4
BOOLEAN: Final = 5
LONG: Final = 6
WHOLE_DECIMAL: Final = 7
SYMBOL: Final = 8
FIELDS: Final = 9
TIMESTAMP: Final = 10
DECIMAL: Final = 11
CONVERTED: Final = 12

_MAX_DEPTH: Final = 50
_LISTED_NUMBERS: Final = 1024
_ZEROS: Final = bytes(8)
_LEAST: Final[i64] = -(2**63)
_LARGEST: Final[int] = LARGEST
_POWERS: Final[list[int]] = [10**exponent for exponent in range(39)]


class WireField:
    def __init__(self, wire_type: int) -> None:
        self.wire_type: i64 = wire_type
        self.is_repeated = False
        self.is_text = False
        self.is_zigzag = False
        self.oneof_bit: i64 = 0
        self.message: WireMessage | None = None
        self.output: i64 = NOTHING
        # What is written if a message lacks it. None stands for its zero.
        self.absent: bytes | None = None
        self.is_nullable = False
        self.low: i64 = _LEAST
        self.high: i64 = 2**63 - 1
        self.scale: i64 = 0
        self.symbols: dict[int, bytes] = {}
        # Takes a number, or a message's bytes.
        self.convert: Callable[[Any], int] | None = None
        # Its values in the message that is being written.
        self.start: i64 = -1
        self.end: i64 = 0
        self.count: i64 = 0
        self.is_packed = False


class WireMessage:
    def __init__(self) -> None:
        self.is_supported = True
        self.written: list[WireField] = []
        self.listed: list[WireField | None] = []
        self.others: dict[int, WireField] = {}

    def add(self, number: int, field: WireField) -> None:
        if number >= _LISTED_NUMBERS:
            self.others[number] = field
        else:
            self.listed += [None] * (number + 1 - len(self.listed))
            self.listed[number] = field


def scan(
    root: WireMessage, values: list[bytes | None], body_starts: list[int], rows: list[int]
) -> tuple[bytes, list[int]]:
    """The records that it could write, as one body, and the rows of the others."""
    scanner, others = _MessageScanner(), []
    for row in rows:
        data, size = values[row] or b"", len(scanner.out)
        try:
            scanner.write_fields(root, data, body_starts[row], len(data), 0)
        except (ValueError, IndexError):
            scanner.out.truncate(size)
            others.append(row)
    return scanner.out.getvalue(), others


def all_name_the_first_message(values: list[bytes | None], body_starts: list[int], rows: list[int]) -> bool:
    """In Confluent's framing, as most records do."""
    for row in rows:
        value, start = values[row], body_starts[row]
        if value is None or not 0 < start < len(value) or value[start]:
            return False
    return True


class _MessageScanner:
    """A method that takes a position returns the next one."""

    def __init__(self) -> None:
        self.out = BytesWriter()
        self.number: i64 = 0

    def varint(self, data: bytes, at: i64) -> i64:
        """Leaves the value in `number`."""
        byte: i64 = data[at]
        number = byte & 0x7F
        shift: i64 = 7
        while byte >= 0x80:
            at += 1
            byte = data[at]
            if byte == 0 or (shift == 63 and byte != 1):
                raise ValueError
            number |= _LEAST if shift == 63 else (byte & 0x7F) << shift
            shift += 7
        self.number = number
        return at + 1

    def span(self, wire_type: i64, data: bytes, at: i64) -> i64:
        """Returns where a value's own bytes start, and leaves their end in `number`."""
        if wire_type == VARINT:
            self.number = self.varint(data, at)
        elif wire_type == DELIMITED:
            at = self.varint(data, at)
            if not 0 <= self.number <= len(data):
                raise ValueError
            self.number += at
        else:
            self.number = at + (8 if wire_type == FIXED_64 else 4)
        return at

    def locate(self, message: WireMessage, data: bytes, at: i64, end: i64, depth: i64) -> None:
        """Checks a message, but for those within it that will be written, and notes where its written fields are."""
        if depth > _MAX_DEPTH or not message.is_supported:
            raise ValueError
        for each in message.written:
            each.start, each.count = -1, 0
        oneofs: i64 = 0
        while at < end:
            value_at = self.varint(data, at)
            number, wire_type = self.number >> 3, self.number & 7
            field = message.listed[number] if 0 <= number < len(message.listed) else message.others.get(number)
            if field is None or field.oneof_bit & oneofs:
                raise ValueError
            oneofs |= field.oneof_bit
            is_packed = wire_type != field.wire_type
            if is_packed and not (field.is_repeated and wire_type == DELIMITED):
                raise ValueError
            start = self.span(wire_type, data, value_at)
            stop = self.number
            if stop > end or (field.is_text and not is_utf8(data, start, stop)):
                raise ValueError
            if field.message is not None and field.output < FIELDS:
                self.locate(field.message, data, start, stop, depth + 1)
            count = self.count_packed(field, data, start, stop) if is_packed else 1
            if field.output != NOTHING:
                if field.start < 0:
                    field.start, field.is_packed = start if is_packed else value_at, is_packed
                elif field.end != at or is_packed or field.is_packed or not field.is_repeated:
                    raise ValueError
                field.end = stop
                field.count += count
            at = stop

    def count_packed(self, field: WireField, data: bytes, at: i64, end: i64) -> i64:
        count: i64 = 0
        while at < end:
            self.span(field.wire_type, data, at)
            at = self.number
            count += 1
        if at > end:
            raise ValueError
        return count

    def write_fields(self, message: WireMessage, data: bytes, start: i64, end: i64, depth: i64) -> None:
        self.locate(message, data, start, end, depth)
        out = self.out
        for field in message.written:
            if field.count == 0:
                if field.absent is None:
                    self.write_value(field, _ZEROS, 0, depth)
                else:
                    out.write(field.absent)
                continue
            if field.is_repeated or field.is_nullable:
                write_long(out, field.count)
            at = self.write_value(field, data, field.start, depth)
            while at < field.end:
                at = self.write_value(field, data, at if field.is_packed else self.varint(data, at), depth)
            if field.is_repeated:
                out.append(0)

    def write_value(self, field: WireField, data: bytes, at: i64, depth: i64) -> i64:
        out, output = self.out, field.output
        start = self.span(field.wire_type, data, at)
        end = self.number
        if output == SIZED:
            write_bytes(out, data, start, end)
        elif output >= FIELDS and field.message is not None:
            self.write_message(field, field.message, data, start, end, depth + 1)
        elif output >= BOOLEAN:
            self.write_number(field, self.integer(field, data, at))
        elif output == SAME_BYTES:
            copy(out, data, start, end)
        elif output == PLACEHOLDER:
            out.append(0)
        else:
            raise ValueError
        return end

    def integer(self, field: WireField, data: bytes, at: i64) -> i64:
        """An unsigned one whose top bit is set reads as negative, and so is out of its range."""
        if field.wire_type == VARINT:
            self.varint(data, at)
            number = self.number
        else:
            number = read_i64_le(data, at) if field.wire_type == FIXED_64 else i64(read_i32_le(data, at))
        if field.is_zigzag:
            if number < 0:
                raise ValueError
            number = ~(number >> 1) if number & 1 else number >> 1
        if not field.low <= number <= field.high:
            raise ValueError
        return number

    def write_number(self, field: WireField, number: i64) -> None:
        if field.output == LONG:
            write_long(self.out, number if field.convert is None else field.convert(number))
        elif field.output == BOOLEAN:
            self.out.append(number)
        elif field.output == WHOLE_DECIMAL:
            write_decimal(self.out, number)
        elif (symbol := field.symbols.get(number)) is not None:
            write_bytes(self.out, symbol, 0, len(symbol))
        else:
            raise ValueError

    def write_message(
        self, field: WireField, message: WireMessage, data: bytes, start: i64, end: i64, depth: i64
    ) -> None:
        if field.output == FIELDS:
            self.write_fields(message, data, start, end, depth)
            return
        self.locate(message, data, start, end, depth)
        if field.convert is not None:
            write_long(self.out, field.convert(data[start:end]))
            return
        whole, part = message.written[0], message.written[1]
        fraction = self.integer(part, data, part.start) if part.count else 0
        if field.output == TIMESTAMP:
            seconds = self.integer(whole, data, whole.start) if whole.count else 0
            write_long(self.out, seconds * i64(_POWERS[field.scale]) + fraction // i64(_POWERS[9 - field.scale]))
        else:
            unscaled = self.big_endian(data, whole.start) * _POWERS[field.scale - fraction] if whole.count else 0
            if abs(unscaled) > _LARGEST:
                raise ValueError
            write_decimal(self.out, unscaled)

    def big_endian(self, data: bytes, at: i64) -> int:
        start = self.span(DELIMITED, data, at)
        if not 0 < self.number - start <= 16:
            raise ValueError
        number = -1 if data[start] >= 0x80 else 0
        for place in range(start, self.number):
            number = number * 256 + data[place]
        return number

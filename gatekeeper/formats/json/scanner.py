"""A sound JSON document's bytes straight to Avro's, without building its values.

It never finds a fault. Whatever is wrong, or merely unusual, raises ValueError or IndexError, and the transcoder then
parses that document. Where it does give bytes, they are those that the transcoder would give.

Compiled by mypyc where a compiler exists. Nothing here may depend on i64 wrapping round.
"""

from datetime import date
from typing import Final

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64

from gatekeeper.contract.values.decimals import LARGEST
from gatekeeper.formats.avro.primitives import copy, is_utf8, write_bytes, write_decimal, write_long
from gatekeeper.formats.json.documents import MAX_DEPTH, parse_document
from gatekeeper.formats.json.slots import BOOLEAN, DECIMAL, DOUBLE, INTEGER, TEXT, TIMESTAMP, Slot

_QUOTE: Final = 0x22
_PLUS: Final = 0x2B
_COMMA: Final = 0x2C
_MINUS: Final = 0x2D
_POINT: Final = 0x2E
_ZERO: Final = 0x30
_COLON: Final = 0x3A
_ARRAY: Final = 0x5B
_BACKSLASH: Final = 0x5C
_ARRAY_END: Final = 0x5D
_OBJECT: Final = 0x7B
_OBJECT_END: Final = 0x7D

_MOST_DIGITS: Final = 18
_MAX_DEPTH: Final[int] = MAX_DEPTH
_LARGEST: Final[int] = LARGEST
_POWERS: Final[list[int]] = [10**exponent for exponent in range(39)]
_MONTH_STARTS: Final[list[int]] = [
    (date(year, month, 1) - date(1970, 1, 1)).days for year in range(1970, 2200) for month in range(1, 13)
]


class DocumentScanner:
    """Each method takes the position of a value, and returns the one after it."""

    def __init__(self, rejects_unknown: bool) -> None:
        self.rejects_unknown = rejects_unknown
        self.has_drifted = False
        # The last string, if it had an escape.
        self.unescaped: str | None = None
        # Of the last number. It has no places if it has an exponent or too many digits.
        self.digits: i64 = 0
        self.places: i64 = 0

    def document(self, root: Slot, data: bytes, start: i64, is_payload: bool) -> bytes:
        """A payload is the last member of its wrapper."""
        self.has_drifted = False
        out = BytesWriter()
        end = self.fields(root, data, _spaces(data, start), out, 2 if is_payload else 1)
        if (is_payload or end < len(data)) and data[end:].strip(b" \t\r\n") != (b"}" if is_payload else b""):
            raise ValueError
        return out.getvalue()

    def value(self, slot: Slot, data: bytes, at: i64, out: BytesWriter, depth: i64) -> i64:
        first: i64 = data[at]
        if first == 0x6E:
            out.append(0)
            return _word(data, at, b"null")
        if slot.has_prefix:
            out.append(2)
        encoder = slot.scalar
        if encoder is None:
            if slot.is_record:
                return self.fields(slot, data, at, out, depth + 1)
            return self.items(slot, data, at, out, depth + 1)
        end = self.skip(data, at, depth)
        if first == _QUOTE:
            if slot.shortcut == TEXT and self.unescaped is None:
                write_bytes(out, data, at + 1, end - 1)
            elif slot.shortcut != TIMESTAMP or not _write_timestamp(out, slot.scale, data, at + 1, end - 1):
                out.write(encoder.encode(self.text(data, at, end)))
        elif slot.shortcut == BOOLEAN and (first == 0x74 or first == 0x66):
            out.append(1 if first == 0x74 else 0)
        elif first > _ZERO + 9 or not self.write_number(out, slot, data, at, end):
            out.write(encoder.encode(parse_document(data[at:end])))
        return end

    def write_number(self, out: BytesWriter, slot: Slot, data: bytes, start: i64, end: i64) -> bool:
        places = self.places
        if slot.shortcut == INTEGER and places == 0 and slot.low <= self.digits <= slot.high:
            write_long(out, self.digits)
        elif slot.shortcut == DOUBLE and places >= 0:
            write_f64_le(out, float(data[start:end]) if places else float(self.digits))
        elif slot.shortcut == DECIMAL and 0 <= places <= slot.scale:
            unscaled = int(self.digits) * _POWERS[slot.scale - places]
            if abs(unscaled) > _LARGEST:
                return False
            write_decimal(out, unscaled)
        else:
            return False
        return True

    def fields(self, slot: Slot, data: bytes, at: i64, out: BytesWriter, depth: i64) -> i64:
        """Members come in any order, so they are gathered first."""
        gathered = BytesWriter()
        for each in slot.children:
            each.start = -1
        others: set[str] | None = None
        child = slot.first
        at = _first(data, at, _OBJECT, depth)
        while i64(data[at]) != _OBJECT_END:
            if child is not None and _starts_with(data, at, child.quoted):
                at = _after_colon(data, at + len(child.quoted))
            else:
                end = self.string(data, at)
                name = self.text(data, at, end)
                child, at = slot.by_name.get(name), _after_colon(data, end)
                if child is None:
                    others = self.note_other(slot, name, others)
                    at = _next(data, self.skip(data, at, depth), _OBJECT_END)
                    continue
            if child.start >= 0:
                raise ValueError
            child.start = len(gathered)
            at = _next(data, self.value(child, data, at, gathered, depth), _OBJECT_END)
            child.end = len(gathered)
            child = child.following
        values = gathered.getvalue()
        for each in slot.children:
            if each.start < 0:
                out.write(each.default)
            else:
                copy(out, values, each.start, each.end)
        if slot.keeps_unlisted:
            out.write(b"\2\0")
        return at + 1

    def note_other(self, slot: Slot, name: str, others: set[str] | None) -> set[str]:
        if name in slot.known or slot.keeps_unlisted or (self.rejects_unknown and not slot.is_envelope):
            raise ValueError
        if not slot.is_envelope and name not in slot.declared:
            self.has_drifted = True
        return _with_new(name, others)

    def items(self, slot: Slot, data: bytes, at: i64, out: BytesWriter, depth: i64) -> i64:
        """Of an array or a map. Their count goes before them."""
        gathered, item = BytesWriter(), slot.children[-1]
        keys: set[str] | None = None
        count: i64 = 0
        closing: i64 = _ARRAY_END if slot.is_array else _OBJECT_END
        at = _first(data, at, _ARRAY if slot.is_array else _OBJECT, depth)
        while i64(data[at]) != closing:
            if not slot.is_array:
                end = self.string(data, at)
                key = self.text(data, at, end)
                keys, encoded, at = _with_new(key, keys), key.encode(), _after_colon(data, end)
                write_bytes(gathered, encoded, 0, len(encoded))
            at = _next(data, self.value(item, data, at, gathered, depth), closing)
            count += 1
        if count:
            write_long(out, count)
            out.write(gathered.getvalue())
        out.append(0)
        return at + 1

    def skip(self, data: bytes, at: i64, depth: i64) -> i64:
        first: i64 = data[at]
        if first == _QUOTE:
            return self.string(data, at)
        if first in (_OBJECT, _ARRAY):
            return self.skip_container(data, at, first, depth + 1)
        if first <= _ZERO + 9:
            return self.number(data, at)
        return _word(data, at, b"true" if first == 0x74 else b"false" if first == 0x66 else b"null")

    def skip_container(self, data: bytes, at: i64, opening: i64, depth: i64) -> i64:
        names: set[str] | None = None
        closing: i64 = _OBJECT_END if opening == _OBJECT else _ARRAY_END
        at = _first(data, at, opening, depth)
        while i64(data[at]) != closing:
            if opening == _OBJECT:
                end = self.string(data, at)
                names, at = _with_new(self.text(data, at, end), names), _after_colon(data, end)
            at = _next(data, self.skip(data, at, depth), closing)
        return at + 1

    def string(self, data: bytes, start: i64) -> i64:
        if i64(data[start]) != _QUOTE:
            raise ValueError
        is_escaped = False
        bits: i64 = 0
        at = start + 1
        while (byte := i64(data[at])) != _QUOTE:
            if byte == _BACKSLASH:
                is_escaped = True
                at += 1
            elif byte < 0x20:
                raise ValueError
            bits |= byte
            at += 1
        if bits >= 0x80 and not is_utf8(data, start, at):
            raise ValueError
        self.unescaped = str(parse_document(data[start : at + 1])) if is_escaped else None
        return at + 1

    def text(self, data: bytes, start: i64, end: i64) -> str:
        """Of the last string."""
        return data[start + 1 : end - 1].decode() if self.unescaped is None else self.unescaped

    def number(self, data: bytes, start: i64) -> i64:
        first = start + 1 if i64(data[start]) == _MINUS else start
        point = first + 1 if i64(data[first]) == _ZERO else _digits_end(data, first)
        end = _digits_end(data, point + 1) if i64(data[point]) == _POINT else point
        if i64(data[end]) | 0x20 == 0x65 or end - first > _MOST_DIGITS:
            while (byte := i64(data[end])) | 0x20 == 0x65 or byte in (_PLUS, _MINUS) or _is_digit(byte):
                end += 1
            parse_document(data[start:end])
            self.places = -1
            return end
        digits: i64 = 0
        for at in range(first, end):
            if at != point:
                digits = digits * 10 + i64(data[at]) - _ZERO
        self.digits = -digits if first > start else digits
        self.places = end - point - 1 if end > point else 0
        return end


def _spaces(data: bytes, at: i64) -> i64:
    while (byte := i64(data[at])) <= 0x20 and (byte == 0x20 or byte == 0x0A or byte == 0x09 or byte == 0x0D):
        at += 1
    return at


def _first(data: bytes, at: i64, opening: i64, depth: i64) -> i64:
    """Where a container's first member is, or else its closing bracket."""
    if i64(data[at]) != opening or depth > _MAX_DEPTH:
        raise ValueError
    return _spaces(data, at + 1)


def _next(data: bytes, at: i64, closing: i64) -> i64:
    at = _spaces(data, at)
    has_comma = i64(data[at]) == _COMMA
    if has_comma:
        at = _spaces(data, at + 1)
    if has_comma == (i64(data[at]) == closing):
        raise ValueError
    return at


def _after_colon(data: bytes, at: i64) -> i64:
    at = _spaces(data, at)
    if i64(data[at]) != _COLON:
        raise ValueError
    return _spaces(data, at + 1)


def _starts_with(data: bytes, at: i64, prefix: bytes) -> bool:
    place: i64 = 0
    while place < len(prefix) and i64(data[at + place]) == i64(prefix[place]):
        place += 1
    return place == len(prefix)


def _word(data: bytes, at: i64, word: bytes) -> i64:
    if not _starts_with(data, at, word):
        raise ValueError
    return at + len(word)


def _with_new(name: str, names: set[str] | None) -> set[str]:
    if names is None:
        return {name}
    if name in names:
        raise ValueError
    names.add(name)
    return names


def _is_digit(byte: i64) -> bool:
    return _ZERO <= byte <= _ZERO + 9


def _digits_end(data: bytes, start: i64) -> i64:
    """Of at least one."""
    at = start
    while _is_digit(data[at]):
        at += 1
    if at == start:
        raise ValueError
    return at


def _write_timestamp(out: BytesWriter, scale: i64, data: bytes, start: i64, end: i64) -> bool:
    """Only one such as 2030-01-31T09:30:00.5Z or 2030-01-31T09:30:00+01:00, in the years 1970 to 2199."""
    if end - start < 20 or not _has_shape(data, start, b"0000-00-00T00:00:00"):
        return False
    month, day = _two(data, start + 5), _two(data, start + 8)
    months = (_two(data, start) * 100 + _two(data, start + 2) - 1970) * 12 + month - 1
    if not (1 <= month <= 12 and day >= 1 and 0 <= months < len(_MONTH_STARTS) - 1):
        return False
    days = i64(_MONTH_STARTS[months]) + day - 1
    minutes, second = _minutes(data, start + 11), _two(data, start + 17)
    if days >= _MONTH_STARTS[months + 1] or minutes < 0 or second > 59:
        return False
    zone = _digits_end(data, start + 20) if i64(data[start + 19]) == _POINT else start + 19
    sign: i64 = data[zone]
    if zone + 6 == end and sign in (_PLUS, _MINUS) and _has_shape(data, zone + 1, b"00:00"):
        if (offset := _minutes(data, zone + 1)) < 0:
            return False
        minutes += offset if sign == _MINUS else -offset
    elif zone + 1 != end or sign != 0x5A:
        return False
    ticks = (days * 1440 + minutes) * 60 + second
    for at in range(start + 20, start + 20 + scale):
        ticks = ticks * 10 + (i64(data[at]) - _ZERO if at < zone else 0)
    write_long(out, ticks)
    return True


def _has_shape(data: bytes, at: i64, shape: bytes) -> bool:
    """A zero stands for any digit."""
    for place in range(i64(len(shape))):
        byte: i64 = data[at + place]
        if (_ZERO if _is_digit(byte) else byte) != i64(shape[place]):
            return False
    return True


def _two(data: bytes, at: i64) -> i64:
    return (i64(data[at]) - _ZERO) * 10 + i64(data[at + 1]) - _ZERO


def _minutes(data: bytes, at: i64) -> i64:
    """Of hh:mm, or -1."""
    hour, minute = _two(data, at), _two(data, at + 3)
    return hour * 60 + minute if hour < 24 and minute < 60 else -1

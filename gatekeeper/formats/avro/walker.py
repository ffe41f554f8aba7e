"""A strict walk over Avro bytes, which builds no values.

No library decoder is strict enough to judge a record: each accepts some malformed ones, and hangs or
crashes on others. The walk checks every length, index and range, and copies out the parts that
rules read, so the columnar decoder only ever sees well-formed data in shapes that it knows.

Compiled by mypyc where a compiler exists. Nothing here may depend on i64 wrapping round.
"""

from collections.abc import Callable
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from gatekeeper.contract.values import decimals
from gatekeeper.formats.avro.primitives import copy, is_utf8

NULL: Final = 0
BOOLEAN: Final = 1
LONG: Final = 2
BOUNDED: Final = 3
BYTES: Final = 5
STRING: Final = 6
UUID: Final = 7
DECIMAL: Final = 8
ENUM: Final = 9
RECORD: Final = 10
ARRAY: Final = 11
UNION: Final = 12
REPLACE: Final = 13
KEEP: Final = 14
"""Cuts a value out, and sets its bytes aside."""
LIST_KEPT: Final = 15
"""Writes the last `size` values that were set aside, as an array of bytes without the nulls."""
CONVERT: Final = 16
"""Puts what `convert` gives in the place of a value, unless that is a number from `low` to `high`."""

MAX_DEPTH: Final = 300
SPARE_ITEMS: Final = 1024
"""An array of nulls takes no bytes for its items, so its length needs a limit of its own."""

_FAILED: Final = -1
_ENDS_EARLY: Final = "the record ends too early"
_DECIMAL_BYTES: Final = 16
_MAX_DECIMAL_BYTES: Final = 512
_LARGEST: Final = decimals.LARGEST


class Step:
    """How to check one value, and what to copy of it."""

    def __init__(self, operation: int) -> None:
        self.operation: i64 = operation
        self.children: list[Step] = []
        self.names: list[str] = []
        self.low: i64 = 0
        self.high: i64 = 0
        self.size: i64 = -1
        self.limit: int = 0
        # Set where the value is copied and its encoding must change on the way.
        self.rewrites: bool = False
        self.replacements: list[bytes] = []
        # Takes a value's bytes and the last number in them. Raises ValueError, with the demand.
        self.convert: Callable[[bytes, int], bytes] | None = None


class Walk:
    """What a walk over many records found."""

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.body: bytes = b""
        self.faults: dict[int, tuple[str, str]] = {}
        # The faults in which the bytes are sound, but hold no value of their field's type.
        self.unfit: set[int] = set()


def varint(number: int) -> bytes:
    zigzag = number * 2 if number >= 0 else -number * 2 - 1
    encoded = bytearray()
    while zigzag > 0x7F:
        encoded.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    encoded.append(zigzag)
    return bytes(encoded)


def walk(root: Step, values: list[bytes | None], body_starts: list[int], rows: list[int]) -> Walk:
    """Joins the well-formed rows into one body, and gives each other row's field and fault."""
    result = Walk()
    walker = _Walker()
    for row in rows:
        if not walker.record(root, values[row] or b"", body_starts[row]):
            result.faults[row] = ("".join(reversed(walker.trail)).removeprefix(".")[:200], walker.fault)
            if walker.is_unfit:
                result.unfit.add(row)
    result.rows = [row for row in rows if row not in result.faults] if result.faults else rows
    result.body = walker.output.getvalue()
    return result


class _Walker:
    """Each method takes a position and returns the next one, or _FAILED."""

    def __init__(self) -> None:
        self.output = BytesWriter()
        self.data: bytes = b""
        self.end: i64 = 0
        self.copied_until: i64 = 0
        self.number: i64 = 0
        self.items_left: i64 = 0
        self.fields_left: i64 = 0
        self.fault: str = ""
        self.is_unfit: bool = False
        self.trail: list[str] = []
        self.kept: list[bytes] = []

    def record(self, root: Step, data: bytes, start: i64) -> bool:
        self.data = data
        self.end = len(data)
        self.copied_until = start
        self.items_left = self.end + SPARE_ITEMS
        self.fields_left = self.items_left * 64
        kept = len(self.output)
        at = self.value(root, start, 0)
        if at == self.end:
            self.replace(at, at, b"")
            return True
        if at != _FAILED:
            self.fail(f"{self.end - at} bytes are left over after the last field")
        self.output.truncate(kept)
        self.kept = []
        return False

    def fail(self, fault: str) -> i64:
        self.fault = fault
        self.is_unfit = False
        self.trail = []
        return _FAILED

    def replace(self, start: i64, end: i64, replacement: bytes) -> None:
        if self.copied_until < start:
            copy(self.output, self.data, self.copied_until, start)
        self.copied_until = end
        if len(replacement) > 0:
            self.output.write(replacement)

    def value(self, step: Step, at: i64, depth: i64) -> i64:
        operation = step.operation
        if operation == STRING:
            return self.string(at)
        if operation == REPLACE:
            end = self.value(step.children[0], at, depth)
            if end != _FAILED:
                self.replace(at, end, step.replacements[0])
            return end
        if operation == BOUNDED:
            end = self.integer(at)
            if end != _FAILED and (self.number < step.low or self.number > step.high):
                return self.fail("the number is out of range for its type")
            return end if end - at <= step.size else self.fail("an int is wider than 32 bits")
        if operation == LONG:
            return self.integer(at)
        if operation >= KEEP:
            if operation == CONVERT:
                return self.converted(step, at, depth)
            return self.keep(step, at, depth) if operation == KEEP else self.list_kept(step, at)
        if operation >= RECORD:
            if depth > MAX_DEPTH:
                return self.fail(f"values nest more than {MAX_DEPTH} levels deep")
            if operation == RECORD:
                return self.fields(step, at, depth + 1)
            return self.array(step, at, depth + 1) if operation == ARRAY else self.union(step, at, depth + 1)
        return self.scalar(step, at)

    def converted(self, step: Step, at: i64, depth: i64) -> i64:
        end = self.value(step.children[0], at, depth)
        convert = step.convert
        if end == _FAILED or convert is None or (step.low <= self.number and self.number <= step.high):
            return end
        try:
            self.replace(at, end, convert(self.data[at:end], self.number))
        except ValueError as fault:
            self.fail(str(fault))
            self.is_unfit = True
            return _FAILED
        return end

    def keep(self, step: Step, at: i64, depth: i64) -> i64:
        """Its replacements are its field's name, and then each way to write a null."""
        end = self.value(step.children[0], at, depth)
        if end != _FAILED:
            value = self.data[at:end]
            self.kept.append(b"" if value in step.replacements[1:] else step.replacements[0] + value)
            self.replace(at, end, b"")
        return end

    def list_kept(self, step: Step, at: i64) -> i64:
        start = len(self.kept) - step.size
        values = [varint(len(each)) + each for each in self.kept[start:] if each]
        del self.kept[start:]
        self.replace(at, at, (varint(len(values)) if values else b"") + b"".join(values) + b"\0")
        return at

    def scalar(self, step: Step, at: i64) -> i64:
        operation = step.operation
        if operation == NULL:
            return at
        if operation == BOOLEAN:
            if at >= self.end:
                return self.fail(_ENDS_EARLY)
            return at + 1 if self.data[at] <= 1 else self.fail("a boolean is neither 0 nor 1")
        if operation == ENUM:
            end = self.index(at, step.size, "enum")
            if end != _FAILED and step.rewrites:
                self.replace(at, end, step.replacements[self.number])
            return end
        if operation == UUID:
            return self.uuid(at)
        start = self.span(at, step.size)
        if start == _FAILED:
            return _FAILED
        end = start + self.number
        if operation == DECIMAL:
            return self.decimal(step, at, start, end)
        if step.rewrites:
            self.replace(at, at, step.replacements[0])
        return end

    def integer(self, at: i64) -> i64:
        """Leaves the value in `number`."""
        data = self.data
        if at >= self.end:
            return self.fail(_ENDS_EARLY)
        byte: i64 = data[at]
        negative = byte & 1
        magnitude: i64 = (byte & 0x7F) >> 1
        shift: i64 = 6
        at += 1
        while byte >= 0x80:
            if at >= self.end:
                return self.fail(_ENDS_EARLY)
            byte = data[at]
            if shift == 62 and byte > 1:
                return self.fail("a number is wider than 64 bits")
            magnitude |= (byte & 0x7F) << shift
            shift += 7
            at += 1
        self.number = ~magnitude if negative else magnitude
        return at

    def short_integer(self, at: i64) -> i64:
        """Lengths and indexes are 32-bit to Java's readers, which refuse a sixth byte."""
        end = self.integer(at)
        return self.fail("a length or an index is wider than 32 bits") if end - at > 5 else end

    def index(self, at: i64, choices: i64, what: str) -> i64:
        at = self.short_integer(at)
        if at != _FAILED and (self.number < 0 or self.number >= choices):
            return self.fail(f"the {what} index is not one of its {choices} choices")
        return at

    def span(self, at: i64, size: i64) -> i64:
        """Returns where the bytes start, and leaves their count in `number`."""
        if size >= 0:
            self.number = size
        else:
            at = self.short_integer(at)
            if at == _FAILED:
                return _FAILED
            if self.number < 0:
                return self.fail("a length is negative")
        return at if self.number <= self.end - at else self.fail(_ENDS_EARLY)

    def string(self, at: i64) -> i64:
        start = self.span(at, -1)
        if start == _FAILED:
            return _FAILED
        end = start + self.number
        return end if is_utf8(self.data, start, end) else self.fail("a string is not valid UTF-8")

    def uuid(self, at: i64) -> i64:
        start = self.span(at, -1)
        if start == _FAILED:
            return _FAILED
        if self.number != 36:
            return self.fail("a uuid is not 36 characters long")
        for place in range(i64(36)):
            byte: i64 = self.data[start + place]
            if place == 8 or place == 13 or place == 18 or place == 23:
                fits = byte == 0x2D
            else:
                fits = 0x30 <= byte <= 0x39 or 0x61 <= byte | 0x20 <= 0x66
            if not fits:
                return self.fail("a uuid is not in the 8-4-4-4-12 hexadecimal form")
        return start + 36

    def decimal(self, step: Step, at: i64, start: i64, end: i64) -> i64:
        count = end - start
        if count == 0:
            return self.fail("a decimal has no bytes")
        if count > step.high and (
            count > _MAX_DECIMAL_BYTES or abs(int.from_bytes(self.data[start:end], "big", signed=True)) >= step.limit
        ):
            return self.fail("a decimal has more digits than its precision")
        if step.rewrites and count >= _DECIMAL_BYTES and step.limit > _LARGEST + 1:
            unscaled = decimals.saturated(int.from_bytes(self.data[start:end], "big", signed=True))
            self.replace(at, end, varint(_DECIMAL_BYTES) + unscaled.to_bytes(_DECIMAL_BYTES, "big", signed=True))
        elif step.rewrites and (step.size >= 0 or count > _DECIMAL_BYTES):
            # Within its precision, all but the last 16 bytes are padding.
            kept = count if count < _DECIMAL_BYTES else _DECIMAL_BYTES
            self.replace(at, end - kept, varint(kept))
        return end

    def fields(self, step: Step, at: i64, depth: i64) -> i64:
        children = step.children
        count: i64 = len(children)
        self.fields_left -= count
        if self.fields_left < 0:
            return self.fail("the record has far more fields than bytes")
        for index in range(count):
            at = self.value(children[index], at, depth)
            if at == _FAILED:
                self.trail.append(step.names[index])
                return _FAILED
        return at

    def union(self, step: Step, at: i64, depth: i64) -> i64:
        end = self.index(at, len(step.children), "union")
        if end == _FAILED:
            return _FAILED
        branch = self.number
        if step.rewrites:
            self.replace(at, end, step.replacements[branch])
        return self.value(step.children[branch], end, depth)

    def array(self, step: Step, at: i64, depth: i64) -> i64:
        item = step.children[0]
        seen: i64 = 0
        while True:
            block = at
            at = self.integer(at)
            count = self.number
            if at == _FAILED or count == 0:
                return at
            if count > self.items_left or count < -self.items_left:
                return self.fail("an array or a map claims more items than the record can hold")
            block_end: i64 = -1
            if count < 0:  # Such a block also states its size in bytes.
                count = -count
                at = self.span(at, -1)
                if at == _FAILED:
                    return _FAILED
                block_end = at + self.number
                if step.rewrites:
                    self.replace(block, at, varint(count))
            self.items_left -= count
            for index in range(count):
                at = self.value(item, at, depth)
                if at == _FAILED:
                    self.trail.append(f"[{seen + index}]")
                    return _FAILED
            seen += count
            if block_end >= 0 and block_end != at:
                return self.fail("a block's stated size is not the size of its items")

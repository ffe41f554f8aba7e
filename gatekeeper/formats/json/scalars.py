"""A JSON value of each simple type to its Avro bytes. A value of another type raises ValueError, with the demand.

Compiled by mypyc where a compiler exists: this runs once for every value.
"""

import binascii
import json
import math
from collections.abc import Callable
from decimal import ROUND_05UP, Context, Decimal, Inexact, InvalidOperation
from struct import Struct
from typing import Final

from gatekeeper.contract.model.fields import TIMES, Epoch, Field, Kind, Type
from gatekeeper.contract.values import epochs, times
from gatekeeper.contract.values.physical_types import parse_physical
from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.json.documents import canonical

_SHORT_VARINTS: Final = [varint(number) for number in range(1024)]


def number(value: int) -> bytes:
    return _SHORT_VARINTS[value] if 0 <= value < 1024 else varint(value)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def mismatch(wanted: str, value: object) -> ValueError:
    """Names the value's type and never the value, which may be classified."""
    names = {str: "a string", bool: "a boolean", int: "an integer", list: "an array", dict: "an object"}
    found = "null" if value is None else names.get(type(value), "a number with a fraction or an exponent")
    return ValueError(f"must be {wanted}, found {found}")


class ScalarEncoder:
    def encode(self, value: object) -> bytes:
        raise NotImplementedError


class Respelled(ScalarEncoder):
    """For modules that are not compiled, and so can't have encoders of their own."""

    def __init__(self, encode: Callable[[object], bytes]) -> None:
        self.function = encode

    def encode(self, value: object) -> bytes:
        return self.function(value)


class _Text(ScalarEncoder):
    def encode(self, value: object) -> bytes:
        if not isinstance(value, str):
            raise mismatch("a string", value)
        try:
            return sized(value.encode())
        except UnicodeEncodeError:
            raise ValueError("must be Unicode text, found half of a surrogate pair") from None


class _Untyped(ScalarEncoder):
    """A container whose contents the contract leaves open."""

    def encode(self, value: object) -> bytes:
        if not isinstance(value, (dict, list)):
            raise mismatch("an object or an array", value)
        return sized(json.dumps(value, separators=(",", ":"), default=float).encode())


class Canonical(ScalarEncoder):
    """The same, where such containers may be compared with each other."""

    def encode(self, value: object) -> bytes:
        if not isinstance(value, (dict, list)):
            raise mismatch("an object or an array", value)
        return sized(canonical(value))


class _Bytes(ScalarEncoder):
    def encode(self, value: object) -> bytes:
        if not isinstance(value, str):
            raise mismatch("a string of base64", value)
        try:
            return sized(binascii.a2b_base64(value, strict_mode=True))
        except ValueError:
            raise ValueError("must be base64") from None


class _Boolean(ScalarEncoder):
    def encode(self, value: object) -> bytes:
        if not isinstance(value, bool):
            raise mismatch("true or false", value)
        return b"\1" if value else b"\0"


class _Opaque(ScalarEncoder):
    """Any value. A boolean says that there is one."""

    def encode(self, value: object) -> bytes:
        return b"\0"


class _Integer(ScalarEncoder):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.limit: int = 1 << (bits - 1)

    def encode(self, value: object) -> bytes:
        if isinstance(value, bool) or not isinstance(value, int):
            raise mismatch("an integer", value)
        if not -self.limit <= value < self.limit:
            raise ValueError(f"must fit in {self.bits} bits")
        return number(value)


class _Float(ScalarEncoder):
    def __init__(self, layout: str) -> None:
        self.layout = Struct(layout)

    def encode(self, value: object) -> bytes:
        try:
            if math.isfinite(nearest := float(_exact(value))):
                return self.layout.pack(nearest)
        except OverflowError:
            pass
        raise ValueError(f"must fit in a {self.layout.size * 8}-bit float")


class DecimalEncoder(ScalarEncoder):
    """A variable scale is rounded so that the last digit is never 0 or 5, which keeps its order to shorter numbers."""

    def __init__(self, type_: Type) -> None:
        self.scale = type_.scale
        self.quantum = Decimal(1).scaleb(-type_.scale)
        self.context = Context(
            prec=type_.precision,
            rounding=ROUND_05UP,
            traps=[InvalidOperation] if type_.is_variable else [Inexact, InvalidOperation],
        )

    def encode(self, value: object) -> bytes:
        unscaled = self.unscaled(_exact(value))
        return sized(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, "big", signed=True))

    def unscaled(self, value: Decimal) -> int:
        context = self.context
        try:
            return int(context.scaleb(context.quantize(value, self.quantum), self.scale))
        except Inexact:
            raise ValueError(f"must have at most {self.scale} decimal places") from None
        except InvalidOperation:
            raise ValueError("has more digits than its precision") from None


def _exact(value: object) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if isinstance(value, bool) or not isinstance(value, int):
        raise mismatch("a number", value)
    return Decimal(value)


class Moment(ScalarEncoder):
    def __init__(self, field: Field) -> None:
        self.field = field

    def encode(self, value: object) -> bytes:
        if not isinstance(value, str):
            raise mismatch(times.wanted(self.field), value)
        return number(times.ticks(self.field, value))


class Count(ScalarEncoder):
    """A time as a number."""

    def __init__(self, type_: Type, epoch: Epoch) -> None:
        self.type = type_
        self.unit = epoch.unit
        self.takes_fractions = epoch.number is Kind.DOUBLE
        self.wanted = epochs.wanted(epoch)
        self.low, self.high = epochs.unchanged(type_, epoch.unit)

    def encode(self, value: object) -> bytes:
        if isinstance(value, int) and not isinstance(value, bool):
            return number(value if self.low <= value <= self.high else epochs.ticks(self.type, self.unit, value))
        if not isinstance(value, Decimal) or not self.takes_fractions:
            raise mismatch(self.wanted, value)
        return number(epochs.ticks(self.type, self.unit, epochs.exact(value)))


class _Union(ScalarEncoder):
    """Its bytes start with the branch, counted from 1: the branch before is null."""

    def __init__(self, type_: Type) -> None:
        self.wanted = " or ".join(type_.symbols)
        self.branches = [scalar(parse_physical(name).type or type_) for name in type_.symbols]

    def encode(self, value: object) -> bytes:
        for index, branch in enumerate(self.branches):
            try:
                return number(index + 1) + branch.encode(value)
            except ValueError:
                pass
        raise mismatch(self.wanted, value)


def scalar(type_: Type) -> ScalarEncoder:
    kind = type_.kind
    if kind is Kind.STRING:
        return _Untyped() if type_.json else _Text()
    if kind in (Kind.INT, Kind.LONG):
        return _Integer(32 if kind is Kind.INT else 64)
    if kind in (Kind.FLOAT, Kind.DOUBLE):
        return _Float("<f" if kind is Kind.FLOAT else "<d")
    if kind in TIMES:
        return Moment(Field((), type_))
    if kind is Kind.DECIMAL:
        return DecimalEncoder(type_)
    if kind is Kind.UNION:
        return _Union(type_)
    if kind is Kind.OPAQUE:
        return _Opaque()
    return _Boolean() if kind is Kind.BOOLEAN else _Bytes()

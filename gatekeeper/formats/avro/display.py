"""An Avro record as plain data, with its classified values hidden."""

import io
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from fastavro.io.binary_decoder import BinaryDecoder

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, TIMES, Kind, Type
from gatekeeper.contract.values import decimals, times
from gatekeeper.formats.avro.steps import StepBuilder
from gatekeeper.formats.avro.walker import walk
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.protocol import HIDDEN, escaped
from gatekeeper.formats.readable import readable_count


def displayed(body: bytes, writer: WriterShape, place: Place) -> object:
    """Raises ValueError."""
    # A decoder can hang or crash on bytes that have not been walked.
    if faults := walk(StepBuilder().step(writer), [body], [0], [0]).faults:
        raise ValueError(": ".join(filter(None, faults[0])))
    return _read(BinaryDecoder(io.BytesIO(body)), writer, place)  # type: ignore[no-untyped-call]


def _read(decoder: Any, shape: WriterShape, place: Place) -> object:
    if shape.type is None:
        return None
    value: object
    hides = place.is_hidden
    match shape.type.kind:
        case Kind.UNION:
            return _read(decoder, shape.branches[decoder.read_long()], place)
        case Kind.RECORD if shape.logical:
            scale, data = decoder.read_long(), decoder.read_bytes()
            value, hides = _decimal(data, scale) or {"scale": scale, "value": escaped(data)}, place.holds_hidden
        case Kind.BYTES if shape.logical and not shape.is_ciphertext:
            data = decoder.read_bytes()
            value, hides = _decimal(data, shape.logical.meant.scale) or escaped(data), place.holds_hidden
        case Kind.RECORD:
            value = {name: _read(decoder, child, place.child(name)) for name, child in shape.children.items()}
        case Kind.ARRAY:
            item = place.child(ITEM)
            value = [_read(decoder, shape.contents, item) for _ in _items(decoder)]
        case Kind.MAP:
            item = place.child(MAP_VALUE)
            value = {decoder.read_utf8(): _read(decoder, shape.contents, item) for _ in _items(decoder)}
            hides = hides or place.child(MAP_KEY).is_hidden
        case _:
            value = readable_count(_scalar(decoder, shape.wire_type or shape.type, shape.size), place, shape.logical)
            hides = place.holds_hidden
    return HIDDEN if hides else value


def _decimal(data: bytes, scale: int) -> str | None:
    try:
        return decimals.shown(decimals.from_unscaled(data, scale))
    except ValueError:
        return None


def _items(decoder: Any) -> Iterator[int]:
    while count := decoder.read_long():
        if count < 0:
            decoder.read_long()  # The block's size in bytes.
        yield from range(abs(count))


def _scalar(decoder: Any, type_: Type, size: int | None) -> object:
    match type_.kind:
        case Kind.BOOLEAN:
            return decoder.read_boolean()
        case Kind.STRING:
            return decoder.read_utf8()
        case Kind.ENUM:
            return type_.symbols[decoder.read_long()]
        case Kind.FLOAT | Kind.DOUBLE:
            number = decoder.read_float() if type_.kind is Kind.FLOAT else decoder.read_double()
            return number if math.isfinite(number) else str(number)  # JSON has no NaN.
        case Kind.BYTES | Kind.DECIMAL:
            data = decoder.read_bytes() if size is None else decoder.read_fixed(size)
            if type_.kind is Kind.BYTES:
                return escaped(data)
            return f"{Decimal(f'{int.from_bytes(data, signed=True)}e-{type_.scale}'):f}"
    return times.show(type_, decoder.read_long()) if type_.kind in TIMES else decoder.read_long()

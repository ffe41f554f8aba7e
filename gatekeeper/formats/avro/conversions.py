"""Values that a writer spells in another way than Avro's own, such as a time as text, and the steps that read them."""

import struct
from collections.abc import Callable
from functools import partial

from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.contract.model.fields import FLOATS, INTEGERS, EpochUnit, Field, Kind, Type
from gatekeeper.contract.values import decimals, epochs, times
from gatekeeper.contract.values.connect_types import LogicalType, own_text_type, text_reader, text_ticks
from gatekeeper.formats.avro import walker
from gatekeeper.formats.avro.steps import StepBuilder, parent
from gatekeeper.formats.avro.walker import Step, varint
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.json.scalars import DecimalEncoder, sized
from gatekeeper.formats.lenient import roomy

Convert = Callable[[bytes, int], bytes]


def spelling(field: Field, shape: WriterShape) -> LogicalType | EpochUnit | None:
    """How the writer's value stands for the field's, if not as it is. The writer's own word comes first."""
    if not shape.type:
        return None
    wire, logical = shape.type.kind, shape.logical
    if wire is field.type.kind is Kind.DECIMAL:
        is_rescaled = field.type.is_variable and field.type.scale != shape.type.scale
        return LogicalType(Kind.BYTES, shape.type) if is_rescaled else None
    if logical and logical.fits(field.type):
        return epochs.unit_of(logical.meant) if logical.wire in INTEGERS else logical
    if field.epoch and wire in (INTEGERS | FLOATS if field.epoch.number is Kind.DOUBLE else INTEGERS):
        return None if logical else field.epoch.unit
    return own_text_type(field) if wire is Kind.STRING and not logical else None


def can_fail(field: Field, shape: WriterShape) -> bool:
    """Whether well-formed bytes may yet hold no value of the field's type."""
    if shape.is_ciphertext or not shape.type or not (spelled := spelling(field, shape)):
        return False
    if isinstance(spelled, LogicalType) or shape.type.kind in FLOATS:
        return True
    return field.type.kind is Kind.TIME or spelled is not epochs.unit_of(field.type)


def conversion(field: Field, shape: WriterShape, *, has_placeholders: bool) -> Step | None:
    """Leaves ticks, or a decimal's bytes at the field's scale."""
    if not shape.type or not (spelled := spelling(field, shape)):
        return None
    step = parent(walker.CONVERT, [StepBuilder().step(shape)])
    step.low, step.high = 0, -1
    if isinstance(spelled, LogicalType):
        is_text = spelled.wire is Kind.STRING
        step.convert = _text(field, spelled, has_placeholders) if is_text else _decimal(field.type, spelled, shape.size)
    elif shape.type.kind in FLOATS:
        step.convert = partial(_fractional_count, field.type, spelled)
    else:
        step.low, step.high = epochs.unchanged(field.type, spelled)
        step.convert = partial(_count, field.type, spelled)
    return step


def _count(type_: Type, unit: EpochUnit, _: bytes, count: int) -> bytes:
    return varint(epochs.ticks(type_, unit, count))


def _fractional_count(type_: Type, unit: EpochUnit, data: bytes, _: int) -> bytes:
    (count,) = struct.unpack("<f" if len(data) == 4 else "<d", data)
    return varint(epochs.float_ticks(type_, unit, count))


def _text(field: Field, written: LogicalType, has_placeholders: bool) -> Convert:
    reader = text_reader(field, written)

    def convert(data: bytes, _: int) -> bytes:
        text = _after_number(data)[1].decode()
        is_unavailable = has_placeholders and text == UNAVAILABLE
        return varint(times.unavailable(field.type) if is_unavailable else text_ticks(reader, written, text))

    return convert


def _decimal(type_: Type, written: LogicalType, size: int | None) -> Convert:
    encoder = DecimalEncoder(roomy(type_))

    def convert(data: bytes, _: int) -> bytes:
        scale, data = _after_number(data) if written.wire is Kind.RECORD else (written.meant.scale, data)
        value = decimals.from_unscaled(data if size is not None else _after_number(data)[1], scale)
        unscaled = encoder.unscaled(value)
        return sized(decimals.unscaled_bytes(decimals.saturated(unscaled)))

    return convert


def _after_number(data: bytes) -> tuple[int, bytes]:
    """The number that walked bytes start with, and the rest."""
    length = next(index for index, byte in enumerate(data, 1) if byte < 0x80)
    zigzag = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[:length]))
    return zigzag >> 1 ^ -(zigzag & 1), data[length:]

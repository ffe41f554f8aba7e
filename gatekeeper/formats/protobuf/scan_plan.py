"""How the scanner reads a message. The columns that Google's library would give say what it writes."""

from collections.abc import Collection
from functools import partial
from typing import Any

import polars as pl
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.contract.model.fields import UNLISTED, Field, Kind, Path
from gatekeeper.contract.model.protobuf import DECIMAL, INTEGER_RANGES, TIMESTAMP, WRAPPERS
from gatekeeper.formats.avro.blocks import RecordLayouts
from gatekeeper.formats.protobuf import scanner
from gatekeeper.formats.protobuf.fit import counterpart, parts, unlisted
from gatekeeper.formats.protobuf.scanner import WireField, WireMessage
from gatekeeper.formats.protobuf.schema.types import oneof_of, written_type
from gatekeeper.formats.protobuf.values import OF_MESSAGES, TIMESTAMP_SECONDS, conversion, integer_range

_WIRE_TYPES = {
    **dict.fromkeys(("double", "fixed64", "sfixed64"), scanner.FIXED_64),
    **dict.fromkeys(("float", "fixed32", "sfixed32"), scanner.FIXED_32),
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "sint32", "sint64", "bool", "enum"), scanner.VARINT),
}
_LAYOUTS: dict[object, str] = {
    pl.String: "string",
    pl.Binary: "bytes",
    pl.Boolean: "boolean",
    pl.Float32: "float",
    pl.Float64: "double",
    pl.Int64: "long",
}
_MOST_ONEOFS = 62
_MOST_LONG = 2**63 - 1


class ScanPlanner:
    """Gives each field its way to be written, and the Avro type of the result."""

    def __init__(self, values: Collection[Path], ciphertext: Collection[Path]) -> None:
        self._values, self._ciphertext = set(values), ciphertext
        self._checked: dict[str, WireMessage] = {}
        self._unfilled: list[tuple[WireMessage, Descriptor]] = []
        self._record_layout = RecordLayouts()

    def plan(self, record: Field, descriptor: Descriptor, columns: pl.Schema) -> tuple[WireMessage, Any]:
        planned = self._record(record, descriptor, pl.Struct(columns))
        while self._unfilled:  # Messages may refer to each other in long chains.
            self._fill(*self._unfilled.pop(), {})
        return planned

    def _record(self, record: Field, descriptor: Descriptor, dtype: pl.Struct) -> tuple[WireMessage, Any]:
        message, layouts = WireMessage(), {}
        planned: dict[int, WireField | None] = {}
        for name, inner in dtype:
            child = record.by_name.get(name)
            if child and name != UNLISTED and (written := counterpart(child, descriptor)):
                wire, layouts[name] = self._field(child, written, inner)
                message.is_supported &= written.number not in planned  # By an alias, two of a key's may share one.
                planned[written.number] = wire
            else:
                wire, layout = WireField(scanner.VARINT), self._layout(inner)
                wire.absent, layouts[name] = b"\0", ["null", layout] if child and name != UNLISTED else layout
            message.written.append(wire)
        if UNLISTED in layouts:
            planned |= dict.fromkeys(each.number for each in unlisted(record, descriptor))
        self._fill(message, descriptor, planned)
        return message, self._record_layout(layouts)

    def _field(self, field: Field, written: FieldDescriptor, dtype: Any) -> tuple[WireField, Any]:
        if field.type.kind is Kind.MAP:
            wire, layout = self._unread(written), self._layout(dtype)
            wire.output = scanner.UNSUPPORTED
        elif field.type.kind is Kind.ARRAY:
            wire, items = self._single(*parts(field, written)[0], dtype.inner)
            layout = {"type": "array", "items": items}
        else:
            wire, layout = self._single(field, written, dtype)
            wire.is_nullable = written.has_presence and not field.protobuf.is_plain
        if wire.is_nullable or wire.is_repeated:
            wire.absent = b"\0"
        elif written.has_default_value or not _is_supported(written):
            wire.output = scanner.UNSUPPORTED
        return wire, ["null", layout] if wire.is_nullable else layout

    def _single(self, field: Field, written: FieldDescriptor, dtype: Any) -> tuple[WireField, Any]:
        wire, name, inner = self._unread(written), written_type(written), written.message_type
        if field.type.kind is Kind.RECORD and inner:
            wire.output, (wire.message, layout) = scanner.FIELDS, self._record(field, inner, dtype)
            return wire, layout
        layout, (convert, can_fail) = self._layout(dtype), conversion(field, written, is_checked_text=True)
        if layout == "boolean" and (field.path in self._ciphertext or not (can_fail or field.path in self._values)):
            wire.output = scanner.PLACEHOLDER
        elif inner and name in WRAPPERS:
            value, _ = self._single(field, inner.fields[0], dtype)
            wire.output, wire.message = scanner.FIELDS, WireMessage()
            wire.message.written.append(value)
            self._fill(wire.message, inner, {1: value})
        elif inner and name in (TIMESTAMP, DECIMAL) and layout != "boolean":
            wire.output = scanner.TIMESTAMP if name == TIMESTAMP else scanner.DECIMAL
            wire.scale, wire.message = field.type.scale, self._in_two_parts(inner, field.type.scale)
        elif inner and convert and name in OF_MESSAGES and layout == "long":
            wire.output, wire.convert = scanner.CONVERTED, partial(_converted, convert, GetMessageClass(inner))
        elif written.enum_type and convert and layout == "string":
            wire.output = scanner.SYMBOL
            wire.symbols = {each.number: convert(each.number).encode() for each in written.enum_type.values}
        elif name in INTEGER_RANGES and (layout == "long" or isinstance(dtype, pl.Decimal)):
            wire.output = scanner.LONG if layout == "long" else scanner.WHOLE_DECIMAL
            _limit(wire, *INTEGER_RANGES[name])
            if field.epoch:
                wire.convert = convert
            else:
                _limit(wire, *integer_range(field))
        elif (name, layout) == ("bool", "boolean"):
            wire.output, wire.low, wire.high = scanner.BOOLEAN, 0, 1
        elif name == layout:
            wire.output = scanner.SIZED if wire.wire_type == scanner.DELIMITED else scanner.SAME_BYTES
        else:
            wire.output = scanner.UNSUPPORTED
        return wire, layout

    def _in_two_parts(self, descriptor: Descriptor, scale: int) -> WireMessage:
        """A timestamp's seconds and nanos, or a decimal's value and scale."""
        message, fields = WireMessage(), (descriptor.fields[0], descriptor.fields[-1])
        whole, part = message.written = [self._unread(each) for each in fields]
        whole.output = part.output = scanner.LONG
        _limit(part, 0, 10**9 - 1 if descriptor.full_name == TIMESTAMP else scale)
        _limit(whole, TIMESTAMP_SECONDS[0], TIMESTAMP_SECONDS[-1])
        _limit(whole, -(_MOST_LONG // 10**scale), _MOST_LONG // 10**scale - 1)
        self._fill(message, descriptor, {fields[0].number: whole, fields[1].number: part})
        return message

    def _fill(self, message: WireMessage, descriptor: Descriptor, planned: dict[int, WireField | None]) -> None:
        """A record that has a field which is left out here is not scanned."""
        # A map's value that is left out is still there, and lacks what it requires.
        value = descriptor.fields[-1].message_type if descriptor.GetOptions().map_entry else None
        message.is_supported &= not any(each.is_required for each in (value or descriptor).fields)
        oneofs = [*dict.fromkeys(filter(None, map(oneof_of, descriptor.fields)))][:_MOST_ONEOFS]
        for each in filter(_is_supported, descriptor.fields):
            wire, oneof = planned[each.number] if each.number in planned else self._unread(each), oneof_of(each)
            if wire and (not oneof or oneof in oneofs):
                wire.oneof_bit = 1 << oneofs.index(oneof) if oneof else 0
                message.add(each.number, wire)

    def _unread(self, written: FieldDescriptor) -> WireField:
        name = written_type(written)
        wire = WireField(_WIRE_TYPES.get(name, scanner.DELIMITED))
        wire.is_repeated, wire.is_text, wire.is_zigzag = written.is_repeated, name == "string", name.startswith("sint")
        if inner := written.message_type:
            if inner.full_name not in self._checked:
                self._unfilled.append((self._checked.setdefault(inner.full_name, WireMessage()), inner))
            wire.message = self._checked[inner.full_name]
        return wire

    def _layout(self, dtype: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return self._record_layout({name: self._layout(each) for name, each in dtype})
        if isinstance(dtype, pl.List):
            return {"type": "array", "items": self._layout(dtype.inner)}
        if isinstance(dtype, pl.Decimal):
            return {"type": "bytes", "logicalType": "decimal", "precision": dtype.precision, "scale": dtype.scale}
        return _LAYOUTS[dtype.base_type()]


def _is_supported(written: FieldDescriptor) -> bool:
    return written_type(written) != "group" and not (written.enum_type and written.enum_type.is_closed)


def _limit(wire: WireField, low: int, high: int) -> None:
    wire.low, wire.high = max(wire.low, low), min(wire.high, high)


def _converted(convert: Any, class_: Any, data: bytes) -> Any:
    return convert(class_.FromString(data))

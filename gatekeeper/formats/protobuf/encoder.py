"""A Python record to a message's bytes. A value that can't be written is named by its place."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import INTEGERS, MAP_KEY, TIMES, Field, Kind, Type
from gatekeeper.contract.model.protobuf import DATE, DECIMAL, INTEGER_RANGES, TIMESTAMP, WRAPPERS
from gatekeeper.contract.values import decimals
from gatekeeper.formats.avro.python_values import Unfit, for_avro
from gatekeeper.formats.json.encoder import exact_ticks
from gatekeeper.formats.protobuf.fit import counterpart, paired_records, parts
from gatekeeper.formats.protobuf.reader import ProtobufReader
from gatekeeper.formats.protobuf.schema.types import oneof_of, written_type
from gatekeeper.formats.protobuf.values import EPOCH_ORDINAL, TIMESTAMP_SECONDS
from gatekeeper.formats.protobuf.writer import own_message
from gatekeeper.formats.protocol import UNKNOWN_FIELD, UnwritableError
from gatekeeper.formats.rows import DOUBTS, Read, RowBuilder, doubt, exactly, integer, text

_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "bytes": (bytes, bytearray),
    "bool": bool,
    "float": float,
    "double": (float, int),
}
_KEY_FLAGS = {"true": True, "false": False}

_Faults = list[tuple[str, str]]


class ProtobufEncoder:
    """Takes the values that an Avro topic takes, or an instance of a generated class."""

    def __init__(self, topic: Topic) -> None:
        self._topic, own = topic, own_message(topic)
        self._descriptor = own.descriptor
        self.reader = ProtobufReader(topic, own)
        self._class = GetMessageClass(own.descriptor)
        self._arguments = _Arguments(topic, own.descriptor).reader(topic.record)

    def encode(self, record: object) -> bytes:
        faults: _Faults = []
        if not isinstance(record, Message) and isinstance(record, Mapping):
            try:
                record = self._class(**self._arguments(record))
            except (*DOUBTS, TypeError):  # The long way takes more, and names each fault's place.
                members = for_avro(self._topic.record, record)
                record = self._message(self._topic.record, self._descriptor, members, "", faults)
        if faults or not isinstance(record, Message):
            raise UnwritableError(faults or [("", f"must be a mapping or a message, found {type(record).__name__}")])
        # Its bytes don't name it, so the serializer would send it as this type.
        given, own = type(record).DESCRIPTOR.name, self._topic.record
        if self._topic.event_type and given not in (own.type_name, *(each.rpartition(".")[2] for each in own.aliases)):
            raise UnwritableError([("", f"must be a {own.type_name}, found a {given}")])
        return type(record).SerializePartialToString(record, deterministic=True)

    def _message(
        self, record: Field, descriptor: Descriptor, members: Mapping[Any, Any], place: str, faults: _Faults
    ) -> Message:
        given: dict[str, Any] = {}
        oneofs: dict[str, str] = {}
        for child in record.children:
            if (value := members.get(child.name)) is not None and (written := counterpart(child, descriptor)):
                inner = f"{place}.{child.name}"
                given[written.name] = self._field(child, written, value, inner, faults)
                if (oneof := oneof_of(written)) and oneofs.setdefault(oneof, child.name) != child.name:
                    faults.append((inner, f"can't be set with {oneofs[oneof]}, since they share the oneof {oneof}"))
        for name in members if self._topic.rejects_unknown_fields else ():
            if name not in record.by_name:
                # A name is data too, and a record may be keyed by a classified value.
                step = "" if any(each.hidden for each in record.walk()) else f".{str(name)[:100]}"
                faults.append((place + step, UNKNOWN_FIELD))
        return GetMessageClass(descriptor)(**({} if faults else given))

    def _field(self, field: Field, written: FieldDescriptor, value: Any, place: str, faults: _Faults) -> Any:
        kind, pairs = field.type.kind, parts(field, written)
        if kind is Kind.ARRAY and isinstance(value, list):
            return [self._single(*pairs[0], each, f"{place}[{index}]", faults) for index, each in enumerate(value)]
        if kind is Kind.MAP and isinstance(value, Mapping):
            keys = [self._single(*pairs[0], key, place + MAP_KEY, faults) for key in value]
            return dict(
                zip(
                    keys,
                    [self._single(*pairs[1], each, f"{place}{{}}", faults) for each in value.values()],
                    strict=True,
                )
            )
        if written.is_repeated:
            faults.append((place, _demand(field, value)))
            return None
        return self._single(field, written, value, place, faults)

    def _single(self, field: Field, written: FieldDescriptor, value: Any, place: str, faults: _Faults) -> Any:
        if field.type.kind is Kind.RECORD and written.message_type and isinstance(value, Mapping):
            return self._message(field, written.message_type, value, place, faults)
        try:
            return _written_value(field, written, value)
        except ValueError as fault:
            faults.append((place, str(fault)))
            return None


class _Arguments(RowBuilder):
    """The usual records as arguments for their class, with each field's conversion chosen only once."""

    def __init__(self, topic: Topic, descriptor: Descriptor) -> None:
        super().__init__(rejects_unknown_fields=True)  # The class takes no others.
        self._written = {
            part.path: inner
            for record, message in paired_records(topic.record, descriptor)
            for child in record.children
            if (written := counterpart(child, message))
            for part, inner in [(child, written), *parts(child, written)]
        }

    def record(self, field: Field) -> Read:
        if any(each.path not in self._written or self._written[each.path].name != each.name for each in field.children):
            return doubt
        read, oneofs = super().record(field), defaultdict(list)
        for child in field.children:
            oneofs[oneof_of(self._written[child.path])].append(child.name)
        groups = [names for oneof, names in oneofs.items() if oneof]

        def read_exclusive(given: Any) -> Any:
            row = read(given)
            return doubt() if any(sum(row.get(name) is not None for name in each) > 1 for each in groups) else row

        return read_exclusive if groups else read

    def keeps_ascii(self, field: Field) -> bool:
        return field.type.kind is Kind.STRING and written_type(self._written[field.path]) == "string"

    def default(self, field: Field) -> Any:
        return doubt()

    def null_item(self) -> Any:
        return doubt()

    def scalar(self, field: Field) -> Read:
        written = self._written[field.path]
        name, kind = written_type(written), field.type.kind

        def converted(value: Any) -> Any:
            return _written_value(field, written, for_avro(field, value))

        if name == "string":
            return text(Type(Kind.STRING), converted)
        if name in INTEGER_RANGES and kind in INTEGERS:
            return integer(INTEGER_RANGES[name], converted)
        if name == TIMESTAMP:
            return lambda it: (
                _time_members(field, name, exact_ticks(field, it)) if type(it) is datetime else converted(it)
            )
        if name == DECIMAL and not field.type.is_variable:
            return lambda value: decimals.with_own_scale(exactly(Decimal, for_avro(field, value)))
        return converted


def _demand(field: Field, value: object) -> str:
    if value is None:
        return "can't be null in Protobuf"
    if isinstance(value, Unfit):
        return value.demand
    return f"must fit the type {field.type}, which this {type(value).__name__} doesn't"


def _written_value(field: Field, written: FieldDescriptor, value: Any) -> Any:
    """Raises ValueError, with a demand that quotes no value."""
    name = written_type(written)
    if written.enum_type:
        return _enum_number(field, written, value)
    if not written.message_type:
        return _scalar(field, name, _key(name, value) if field.name == MAP_KEY else value)
    class_: Any = GetMessageClass(written.message_type)
    if name in WRAPPERS and not isinstance(value, Message):
        return class_(value=_scalar(field, WRAPPERS[name], value))
    if name == DECIMAL and isinstance(value, Decimal | dict):
        try:
            return class_(**(decimals.with_own_scale(value) if isinstance(value, Decimal) else value))
        except (TypeError, ValueError):
            raise ValueError(_demand(field, value)) from None
    if field.type.kind in TIMES and type(value) is int:
        return class_(**_time_members(field, name, value))
    try:
        if isinstance(value, Message):  # Its class is from another pool.
            return class_.FromString(type(value).SerializePartialToString(value))
        if field.type.kind is Kind.BYTES and not isinstance(value, Unfit) and value is not None:
            return class_.FromString(value) if isinstance(value, bytes) else ParseDict(value, class_())
    except (DecodeError, ParseError, TypeError, ValueError, AttributeError, SystemError):  # The last: a surrogate.
        pass
    raise ValueError(_demand(field, value))


def _key(name: str, key: str) -> object:
    if name == "bool":
        return _KEY_FLAGS.get(key.lower(), key)
    return int(key) if name in INTEGER_RANGES and key.isascii() and key.removeprefix("-").isdigit() else key


def _scalar(field: Field, name: str, value: Any) -> Any:
    if name in INTEGER_RANGES and isinstance(value, int) and not isinstance(value, bool):
        low, high = INTEGER_RANGES[name]
        if not low <= value <= high:
            raise ValueError(f"must be between {low} and {high}, to fit the type {name}")
    elif not isinstance(value, _PYTHON_TYPES.get(name, ())) or isinstance(value, bool) != (name == "bool"):
        raise ValueError(f"must be a {name}" if field.name == MAP_KEY else _demand(field, value))
    elif isinstance(value, str) and not value.isascii() and value.encode(errors="replace").decode() != value:
        raise ValueError("must be Unicode text, found half of a surrogate pair")
    return bytes(value) if isinstance(value, bytearray) else value


def _enum_number(field: Field, written: FieldDescriptor, value: Any) -> int:
    assert written.enum_type
    if isinstance(value, int) and not isinstance(value, bool):
        return int(_scalar(field, "int32", value))
    if not isinstance(value, str):
        raise ValueError(_demand(field, value))
    if not (value.isascii() and (found := written.enum_type.values_by_name.get(value))):
        raise ValueError(f"must be one of {', '.join(field.type.symbols)}")
    return int(found.number)


def _time_members(field: Field, name: str, ticks: int) -> dict[str, int]:
    if name == DATE:
        if not 0 < ticks + EPOCH_ORDINAL <= date.max.toordinal():
            raise ValueError("must be in the years 1 to 9999")
        day = date.fromordinal(ticks + EPOCH_ORDINAL)
        return {"year": day.year, "month": day.month, "day": day.day}
    seconds, nanos = divmod(ticks * 10 ** (9 - field.type.scale), 10**9)
    if name == TIMESTAMP:
        if seconds not in TIMESTAMP_SECONDS:
            raise ValueError("must be in the years 1 to 9999")
        return {"seconds": seconds, "nanos": nanos}
    if not 0 <= seconds <= 86_400:
        raise ValueError("must be a time of day")
    return {"hours": seconds // 3600, "minutes": seconds // 60 % 60, "seconds": seconds % 60, "nanos": nanos}

"""Bytes to messages, with Google's library, and what that library passes over in silence.

It sets a field with the wrong wire type aside as unknown, so a consumer would read a zero in its place.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.formats.protobuf.fit import counterpart, parts
from gatekeeper.formats.protobuf.schema.types import is_map, map_parts, spelled_type
from gatekeeper.formats.protocol import UNKNOWN_FIELD, Fault
from gatekeeper.formats.records import Records

DAMAGED = "the bytes are not a Protobuf message: they are cut short or damaged, or hold a string that is not UTF-8"
MAX_FAULTS = 10
_VARINT, _DELIMITED = 0, 2
_DRIFT: Fault = ("", "", "")


@dataclass
class ParsedBatch:
    messages: list[Any] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    faults: dict[int, list[Fault]] = field(default_factory=dict)
    with_unknown_fields: set[int] = field(default_factory=set)
    """The rows that carry a number which their own schema lacks, as those that a newer producer first wrote do."""
    drifted: set[int] = field(default_factory=set)
    """Those in which the contract lacks such a number too."""

    def fail(self, row: int, fault: Fault) -> None:
        faults = self.faults.setdefault(row, [])
        if len(faults) < MAX_FAULTS and fault not in faults:
            faults.append(fault)


def parse(topic: Topic, descriptor: Descriptor, records: Records, rows: list[int]) -> ParsedBatch:
    batch, class_ = ParsedBatch(), GetMessageClass(descriptor)
    # Taken from the class, since a field may have a method's name.
    read, discard_unknown, write = class_.FromString, class_.DiscardUnknownFields, class_.SerializeToString
    values, starts = records.values, records.body_starts
    for row in rows:
        body = (values[row] or b"")[starts[row] :]
        try:
            message = read(body)
            discard_unknown(message)
            # Most records are written just as the library would write them, which proves that nothing was set aside.
            if (known := write(message)) != body and len(write(whole := read(body))) != len(known):
                message = whole
                _note_unknown_fields(topic, whole, batch, row)
        except DecodeError:
            batch.fail(row, ("malformed", "", DAMAGED))
        except EncodeError:
            for place in class_.FindInitializationErrors(message) or [""]:  # type: ignore[attr-defined]
                batch.fail(row, ("malformed", place.partition("[")[0], "lacks a field that its schema requires"))
        if row not in batch.faults:
            batch.messages.append(message)
            batch.rows.append(row)
    return batch


def set_aside(message: Any) -> list[Any]:
    """The fields that the library could not place."""
    found = UnknownFieldSet(message)
    return [found[index] for index in range(len(found))]


def readable_keys(map_: Any) -> list[Any]:
    """Outside proto3, a key may not be UTF-8. The library then gives it as bytes, and raises if it is looked up."""
    return [key for key in map_ if not isinstance(key, bytes)]


def _note_unknown_fields(topic: Topic, message: Any, batch: ParsedBatch, row: int) -> None:
    batch.with_unknown_fields.add(row)
    for rule, place, why in _unknown_fields(topic.record, message, "", rejects=topic.rejects_unknown_fields):
        if rule:
            batch.fail(row, (rule, place.removeprefix(".")[:200], why))
        else:
            batch.drifted.add(row)


def _unknown_fields(record: Field | None, message: Any, place: str, *, rejects: bool) -> Iterator[Fault]:
    """`record` is None where the contract doesn't describe the message."""
    descriptor = type(message).DESCRIPTOR
    children = record.children if record else ()
    listed = {written.number: each for each in children if (written := counterpart(each, descriptor))}
    stated = {each.protobuf.number for each in children}
    for number, wire_type in dict.fromkeys((each.field_number, each.wire_type) for each in set_aside(message)):
        if written := descriptor.fields_by_number.get(number):
            inner = f"{place}.{listed.get(number, written).name}"
            # A number that a closed enum lacks is set aside too: in a map, with its whole entry.
            held, expected = (map_parts(written)[1], _DELIMITED) if is_map(written) else (written, _VARINT)
            if not (held.enum_type and held.enum_type.is_closed and wire_type == expected):
                yield "malformed", inner, f"is not written as {spelled_type(written)}, as its schema says"
            elif number in listed:
                yield "schema", inner, "holds a number that its closed enum lacks, so consumers find no value"
        elif record and number not in stated:
            yield ("schema", place, f"has the field number {number}, but {UNKNOWN_FIELD}") if rejects else _DRIFT
    for written, value in type(message).ListFields(message):
        if not written.message_type:
            continue
        child = listed.get(written.number)
        part = parts(child, written)[-1][0] if child else None
        inner = f"{place}.{(child or written).name}"
        if is_map(written):
            keys = readable_keys(value) if map_parts(written)[1].message_type else ()
            items = [(f"{inner}{{}}", value[key]) for key in keys]
        else:
            items = (
                [(f"{inner}[{i}]", each) for i, each in enumerate(value)] if written.is_repeated else [(inner, value)]
            )
        for where, each in items:
            described = part if part and part.type.kind is Kind.RECORD else None
            yield from _unknown_fields(described, each, where, rejects=rejects)

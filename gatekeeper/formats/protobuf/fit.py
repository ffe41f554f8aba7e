"""Whether a producer's message fits a contract: by its fields' numbers, whatever they and it are called."""

from collections.abc import Iterator

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import (
    FLOATS,
    INTEGERS,
    TEXTS,
    UNLISTED,
    Field,
    Kind,
    Path,
    Type,
    show_path,
)
from gatekeeper.contract.model.protobuf import SCALARS, VALUE_MESSAGES
from gatekeeper.formats.protobuf.schema.types import (
    field_type,
    is_map,
    item_type,
    map_parts,
    oneof_of,
    share_bytes,
    spelled_type,
    written_type,
)
from gatekeeper.formats.protocol import UNKNOWN_FIELD


def counterpart(field: Field, message: Descriptor) -> FieldDescriptor | None:
    if field.protobuf.number is not None:
        return message.fields_by_number.get(field.protobuf.number)
    return next(filter(None, map(message.fields_by_name.get, (field.name, *field.aliases))), None)


def parts(field: Field, written: FieldDescriptor) -> list[tuple[Field, FieldDescriptor]]:
    """What holds single values: the field itself, an array's items, or a map's key and value."""
    if field.type.kind is Kind.MAP:
        return list(zip(field.children, map_parts(written), strict=True))
    return [(field.children[0] if field.type.kind is Kind.ARRAY else field, written)]


def paired_records(record: Field, message: Descriptor) -> Iterator[tuple[Field, Descriptor]]:
    """The record and each within it that the message has too, as far as they fit."""
    yield record, message
    for child in record.children:
        if (written := counterpart(child, message)) and _fits(child, written):
            for part, inner in parts(child, written):
                if part.type.kind is Kind.RECORD and inner.message_type:
                    yield from paired_records(part, inner.message_type)


def unlisted(record: Field, message: Descriptor) -> list[FieldDescriptor]:
    listed = {written.number for child in record.children if (written := counterpart(child, message))}
    return [each for each in message.fields if each.number not in listed]


def undeclared_fields(topic: Topic, message: Descriptor) -> Iterator[tuple[Path, Type | None]]:
    for record, written in paired_records(topic.record, message):
        for each in unlisted(record, written):
            if (path := (*record.path, each.name)) not in topic.declared_elsewhere:
                yield path, field_type(each)


def misfits(topic: Topic, message: Descriptor) -> list[tuple[str, str]]:
    found: list[tuple[Path, str]] = []
    for record, written in paired_records(topic.record, message):
        found += [(child.path, why) for child in record.children if (why := _misfit(child, written))]
        found += _oneof_misfits(record, written)
        for each in unlisted(record, written) if topic.rejects_unknown_fields else ():
            path = (*record.path, each.name)
            found.append((path, f"it has the field {show_path(path)} = {each.number}, but {UNKNOWN_FIELD}"))
    return [(show_path(path), why) for path, why in found]


def _misfit(field: Field, message: Descriptor) -> str:
    name, number = show_path(field.path), field.protobuf.number
    namesake = message.fields_by_name.get(field.name)
    if namesake and number not in (None, namesake.number):
        return f"it gives {name} the number {namesake.number}, but the contract says {number}"
    if not (written := counterpart(field, message)):
        return "" if field.may_be_absent or field.name == UNLISTED else f"it lacks the required field {name}"
    if not _fits(field, written):
        return f"it writes {name} as {spelled_type(written)}, but the contract says {_promised(field)}"
    for part, inner in parts(field, written):
        for symbol, stated in part.protobuf.values:
            value = inner.enum_type.values_by_name.get(symbol) if inner.enum_type else None
            if value and value.number != stated:
                return (
                    f"it gives the value {symbol} of {name} the number {value.number}, but the contract says {stated}"
                )
    return ""


def _oneof_misfits(record: Field, message: Descriptor) -> Iterator[tuple[Path, str]]:
    """A consumer would keep only the last of two members that are set."""
    firsts: dict[str, FieldDescriptor] = {}
    for child in record.children:
        if (oneof := child.protobuf.oneof) and (written := counterpart(child, message)):
            first = firsts.setdefault(oneof, written)
            if first.number != written.number and not (oneof_of(first) and oneof_of(first) == oneof_of(written)):
                yield child.path, f"it can set both {first.name} and {written.name}, which share the oneof {oneof}"


def _fits(field: Field, written: FieldDescriptor) -> bool:
    kind = field.type.kind
    if (written.is_repeated, is_map(written)) != (kind in (Kind.ARRAY, Kind.MAP), kind is Kind.MAP):
        return False
    if field.protobuf.number is None:
        return all(_gives(part, inner) for part, inner in parts(field, written))
    return all(_is_read_as(part, written_type(inner)) for part, inner in parts(field, written))


def _is_read_as(field: Field, written: str) -> bool:
    """By a consumer whose classes come from the compiled schema."""
    stated = field.protobuf.type
    if stated in SCALARS | VALUE_MESSAGES:
        return share_bytes(stated, written)
    return written == ("enum" if field.type.kind is Kind.ENUM else "message")


def _gives(field: Field, written: FieldDescriptor) -> bool:
    """Where the contract doesn't own the schema, only the kind of value is promised."""
    promised, found = field.type.kind, item_type(written).kind
    if field.epoch:
        promised = field.epoch.number
    is_akin = any({promised, found} <= family for family in (TEXTS, INTEGERS, FLOATS))
    return promised is found or is_akin or (promised, found) == (Kind.BYTES, Kind.RECORD)


def _promised(field: Field) -> str:
    if field.type.kind is Kind.MAP:
        return "map<{}, {}>".format(*map(_promised, field.children))
    if field.type.kind is Kind.ARRAY:
        return f"repeated {_promised(field.children[0])}"
    if field.protobuf.type in SCALARS | VALUE_MESSAGES:
        return field.protobuf.type
    return "an enum" if field.type.kind is Kind.ENUM else "a message"

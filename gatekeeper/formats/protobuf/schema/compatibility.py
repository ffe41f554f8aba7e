"""Whether the readers of two schemas can read each other's bytes."""

from collections.abc import Iterator, Sequence

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from gatekeeper.formats.protobuf.schema.loader import ProtoSchema, load_schema
from gatekeeper.formats.protobuf.schema.types import is_map, oneof_of, share_bytes, spelled_type, written_type

_Pair = tuple[Descriptor, Descriptor]


def conflicts(new: str, olds: Sequence[str]) -> list[str]:
    """Why `new` is not wire-compatible with the others. Messages pair by name; with none in common, the first do."""
    try:
        schema = load_schema(new)
    except ValueError as fault:
        return [f"the new schema can't be used: {fault}"]
    reasons: list[str] = []
    for text in olds:
        try:
            old = load_schema(text)
        except ValueError as fault:
            reasons.append(f"an earlier schema can't be used: {fault}")
        else:
            reasons += _schema_conflicts(old, schema)
    return list(dict.fromkeys(reasons))


def _schema_conflicts(old: ProtoSchema, new: ProtoSchema) -> Iterator[str]:
    by_name = {each.name: each for each in new.top_messages}
    pending = [(each, by_name[each.name]) for each in old.top_messages if each.name in by_name]
    pending = pending or list(zip(old.top_messages[:1], new.top_messages[:1], strict=False))
    seen: set[_Pair] = set()
    for pair in pending:
        if pair not in seen:
            seen.add(pair)
            yield from _message_conflicts(*pair, pending)


def _message_conflicts(old: Descriptor, new: Descriptor, pending: list[_Pair]) -> Iterator[str]:
    shared = [(each, after) for each in old.fields if (after := new.fields_by_number.get(each.number))]
    for before, after in shared:
        if not _are_alike(before, after):
            change = f"from {spelled_type(before)} to {spelled_type(after)}"
            yield f"field {after.number} of {new.name} ({after.name}) changed {change}"
        elif before.message_type and after.message_type and "." not in written_type(after):
            pending.append((before.message_type, after.message_type))
        elif before.enum_type and after.enum_type:
            for value in before.enum_type.values:
                if (now := after.enum_type.values_by_name.get(value.name)) and now.number != value.number:
                    yield f"{after.enum_type.name}.{value.name} changed its number from {value.number} to {now.number}"
    for before in old.fields:
        if (after := new.fields_by_name.get(before.name)) and after.number != before.number:
            yield f"{new.name}.{after.name} changed its number from {before.number} to {after.number}"
    for one, other in ((old, new), (new, old)):
        for each in one.fields:
            if each.is_required and each.number not in other.fields_by_number:
                yield f"only one schema has the required field {one.name}.{each.name}"
    for pairs in (shared, [pair[::-1] for pair in shared]):
        firsts: dict[str, FieldDescriptor] = {}
        for member, twin in pairs:
            first = firsts.setdefault(oneof_of(member), twin)
            if oneof_of(member) and first is not twin and not (oneof_of(first) and oneof_of(first) == oneof_of(twin)):
                yield f"{first.name} and {twin.name} of {new.name} share a oneof in only one schema"


def _are_alike(old: FieldDescriptor, new: FieldDescriptor) -> bool:
    is_shaped_alike = (old.is_repeated, is_map(old)) == (new.is_repeated, is_map(new))
    return is_shaped_alike and share_bytes(written_type(old), written_type(new))

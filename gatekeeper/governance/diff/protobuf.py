"""Changes that only Protobuf's own rules show."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.contract.model.protobuf import SCALARS, VALUE_MESSAGES, ProtobufDetail
from gatekeeper.governance.changes import Change, ChangeCode

_Found = Iterator[tuple[ChangeCode, str]]


def protobuf_changes(old: Topic, new: Topic) -> Iterator[Change]:
    """For two versions of one object, both in Protobuf."""
    return _changes(old.record, new.record)


def _changes(old: Field, new: Field) -> Iterator[Change]:
    found = [*_field_changes(old, new)]
    if old.type.kind is new.type.kind:
        found += [*_value_changes(old, new), *_reservation_changes(old.protobuf, new.protobuf)]
    for code, message in found:
        yield Change(code, new.position, f"{show_path(new.path) or 'the record'} {message}", (old.path,))
    if old.type.kind is not new.type.kind:
        return
    owners = {child.protobuf.number: child for child in old.children}
    for child in new.children:
        number, name = child.protobuf.number, show_path(child.path)
        if before := old.by_name.get(child.name):
            yield from _changes(before, child)
        if number is None:
            continue
        if (owner := owners.get(number)) and child.name != owner.name and not _is_renamed(owner, child):
            message = f"{name} took the number {number}, which {show_path(owner.path)} had"
            yield Change(ChangeCode.FIELD_NUMBER_REUSED, child.position, message, (owner.path,))


def _is_renamed(old: Field, new: Field) -> bool:
    """Only where the contract says so: a new field in an old one's place looks the same."""
    return old.label == new.label or old.name in new.aliases


def _field_changes(old: Field, new: Field) -> _Found:
    before, after = old.protobuf, new.protobuf
    if before.number != after.number:
        yield ChangeCode.FIELD_NUMBER_CHANGED, f"changed its number from {before.number} to {after.number}"
    if before.oneof != after.oneof:
        moves = [f"left the oneof {before.oneof}"] * bool(before.oneof)
        yield ChangeCode.ONEOF_CHANGED, " and ".join(moves + [f"joined the oneof {after.oneof}"] * bool(after.oneof))
    elif str(old.type) != str(new.type):
        return
    elif before.type != after.type and not new.has_type_name:
        is_renamed = not {before.type, after.type} & (SCALARS | VALUE_MESSAGES)
        code = ChangeCode.TYPE_RENAMED if is_renamed else ChangeCode.TYPE_CHANGED
        yield code, f"changed its Protobuf type from {before.type} to {after.type}"
    elif before.is_plain != after.is_plain and old.required == new.required:
        yield ChangeCode.DEFAULT_CHANGED, f"is now {'its zero' if after.is_plain else 'null'} where it is absent"


def _value_changes(old: Field, new: Field) -> _Found:
    """The allowed values themselves are compared as a rule."""
    before, after = dict(old.protobuf.values), dict(new.protobuf.values)
    for name, number in after.items():
        holders = [each for each in before if before[each] == number]
        if before.get(name, number) != number:
            yield ChangeCode.FIELD_NUMBER_CHANGED, f"changed the number of {name} from {before[name]} to {number}"
        elif holders and not any(after.get(each) == number for each in holders):
            yield ChangeCode.FIELD_NUMBER_REUSED, f"gave {name} the number {number}, which {holders[0]} had"
    if (before.keys() ^ after.keys()) - {*old.type.symbols, *new.type.symbols}:
        yield ChangeCode.SCHEMA_ADJUSTED, "changed the values that its enum has and the contract doesn't allow"


def _reservation_changes(old: ProtobufDetail, new: ProtobufDetail) -> _Found:
    """A number that is let go could be reused by the next minor, and no comparison of those two would show it."""
    for first, last in old.reserved_numbers:
        if not any(start <= first and last <= end for start, end in new.reserved_numbers):
            numbers = f"the number {first}" if first == last else f"all the numbers from {first} to {last}"
            yield ChangeCode.FIELD_NUMBER_REUSED, f"no longer reserves {numbers}"
            return
    if (old.reserved_numbers, old.reserved_names) != (new.reserved_numbers, new.reserved_names):
        yield ChangeCode.SCHEMA_ADJUSTED, "changed what it reserves"

"""The members of a document that the contract doesn't list."""

from collections.abc import Iterator

from gatekeeper.contract.model.fields import CONTAINERS, Field, Kind, Path, Type
from gatekeeper.formats.json.wrapper import Part, inner_parts, kind_of, logical_type_of

_KINDS: dict[type, Kind] = {str: Kind.STRING, bool: Kind.BOOLEAN, int: Kind.LONG, dict: Kind.RECORD, list: Kind.ARRAY}
_SPELLED_AS = {Kind.BYTES: Kind.STRING, Kind.MAP: Kind.RECORD}


def undeclared_members(field: Field, value: object, part: Part) -> Iterator[tuple[Path, Type | None]]:
    """`part` is what Connect's wrapper says of the value, if it has one."""
    parts = inner_parts(part) if part else {}
    if field.type.kind is Kind.RECORD and isinstance(value, dict):
        known = {name: child for child in field.children for name in (*child.aliases, child.name)}
        for name, member in value.items():
            if name in known:
                yield from undeclared_members(known[name], member, parts.get(name, {}))
            else:
                yield (*field.path, name), _type_of(member, parts.get(name, {}))
    elif field.children and isinstance(value, dict | list):
        contents = field.children[-1]
        for each in value.values() if isinstance(value, dict) else value:
            yield from undeclared_members(contents, each, parts.get(contents.path[-1], {}))


def _type_of(value: object, part: Part) -> Type | None:
    if logical := logical_type_of(part):
        return logical.meant
    if (kind := kind_of(part)) and (value is None or kind not in CONTAINERS):
        return Type(_SPELLED_AS.get(kind, kind))
    return None if value is None else Type(_KINDS.get(type(value), Kind.DOUBLE))

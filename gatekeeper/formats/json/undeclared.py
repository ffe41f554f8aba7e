"""The members of a document that the contract doesn't list."""

from collections.abc import Iterator

from gatekeeper.contract.model.fields import Field, Kind, Path, Type

_KINDS: dict[type, Kind] = {str: Kind.STRING, bool: Kind.BOOLEAN, int: Kind.LONG, dict: Kind.RECORD, list: Kind.ARRAY}


def undeclared_members(field: Field, value: object) -> Iterator[tuple[Path, Type | None]]:
    if field.type.kind is Kind.RECORD and isinstance(value, dict):
        known = {name: child for child in field.children for name in (*child.aliases, child.name)}
        for name, member in value.items():
            if name in known:
                yield from undeclared_members(known[name], member)
            else:
                yield (*field.path, name), None if member is None else Type(_KINDS.get(type(member), Kind.DOUBLE))
    elif field.children and isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from undeclared_members(field.children[-1], each)

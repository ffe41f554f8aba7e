"""Debezium's envelope, as fields around the table's row."""

from dataclasses import replace

from gatekeeper.contract.model.fields import Field, Kind, Path, Type

OPERATION = "op"
BEFORE = "before"
AFTER = "after"
PAYLOAD = "payload"
"""Where Connect's JSON wrapper holds the value."""
UNAVAILABLE = "__debezium_unavailable_value"
"""Stands for a large column that an update left alone, as the database's log doesn't repeat it."""


def moved(field: Field, path: Path) -> Field:
    """The field at another place, with all that it holds."""
    return replace(field, path=path, children=tuple(moved(child, (*path, child.name)) for child in field.children))


def holding(row: Field, *members: Field) -> Field:
    """A record of these members, under a name that none of the row's types has."""
    name = f"{row.type_name}ChangeEvent"
    children = tuple(moved(each, each.path) for each in members)
    return Field((), Type(Kind.RECORD), children=children, type_name=name, namespace=row.namespace)


def row_as(name: str, row: Field) -> Field:
    return replace(row, path=(name,), required=False)


def text_field(name: str, *, required: bool = False) -> Field:
    return Field((name,), Type(Kind.STRING), required)

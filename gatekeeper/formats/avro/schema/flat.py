"""Avro schemas in a flat form, where a named type is only its full name and its definition is kept aside.

In that form two spellings of one type are equal, wherever each happens to be defined.
"""

from collections.abc import Iterator
from typing import Any

from gatekeeper.contract.values.physical_types import PRIMITIVES

Definitions = dict[str, dict[str, Any]]
"""Each named type by its full name. The types of a record's fields are flat too."""

CONTENTS_KEYS = {"array": "items", "map": "values"}
NAMED_KINDS = ("record", "error", "enum", "fixed")

_NEEDS = {"record": ("fields", list), "error": ("fields", list), "enum": ("symbols", list), "fixed": ("size", int)}


def full_name(name: str, namespace: str) -> str:
    return (name if "." in name else f"{namespace}.{name}").removeprefix(".")


def is_name(type_: Any) -> bool:
    return isinstance(type_, str) and type_ not in PRIMITIVES


def branches(type_: Any) -> list[Any]:
    return type_ if isinstance(type_, list) else [type_]


def flatten(schema: Any, namespace: str, definitions: Definitions) -> Any:
    """Adds the types that the schema defines. Raises ValueError for one that is malformed."""
    if isinstance(schema, list):
        return [flatten(branch, namespace, definitions) for branch in schema]
    if isinstance(schema, str):
        return full_name(schema, namespace) if is_name(schema) else schema
    if schema is None:
        raise ValueError('a type is missing, or is null without the quotes of "null"')
    if not isinstance(schema, dict) or "type" not in schema:
        raise ValueError(f"{str(schema)[:60]} is not a type")
    kind = schema["type"]
    if kind in NAMED_KINDS:
        return _flatten_named(schema, namespace, definitions)
    key = _inner_key(schema)
    if key not in schema:
        raise ValueError(f"a type {kind!r} has no {key}")
    inner = flatten(schema[key], namespace, definitions)
    if len(schema) == 1:
        return inner
    # Attributes beside a whole type are not that type's own.
    return schema | {key: inner if isinstance(kind, str) else {"type": inner}}


def _flatten_named(schema: dict[str, Any], namespace: str, definitions: Definitions) -> str:
    kind, stated = schema["type"], schema.get("namespace")
    if not isinstance(schema.get("name"), str) or not is_name(schema["name"]) or not schema["name"]:
        raise ValueError(f"a type {kind!r} needs a name of its own")
    name = full_name(schema["name"], stated if isinstance(stated, str) else namespace)
    key, shape = _NEEDS[kind]
    if type(schema.get(key)) is not shape:
        raise ValueError(f"the {kind} {name} has no {key}")
    definition = {each: value for each, value in schema.items() if each != "namespace"} | {"name": name}
    if key == "fields":
        definition[key] = [_flatten_field(field, name, definitions) for field in schema[key]]
    define(definition, definitions)
    return name


def _flatten_field(field: Any, record: str, definitions: Definitions) -> dict[str, Any]:
    if not isinstance(field, dict) or not isinstance(field.get("name"), str):
        raise ValueError(f"a field of {record} has no name")
    try:
        return field | {"type": flatten(field.get("type"), record.rpartition(".")[0], definitions)}
    except ValueError as fault:
        raise ValueError(f"{field['name']}: {fault}") from None


def define(definition: dict[str, Any], definitions: Definitions) -> None:
    """A name may be defined again, in the same way. The first definition's docs are kept."""
    first = definitions.setdefault(definition["name"], definition)
    if first is not definition and without_docs(first) != without_docs(definition):
        raise ValueError(f"two different types are named {definition['name']}")


def nest(type_: Any, namespace: str, definitions: Definitions, defined: set[str]) -> Any:
    """The type as Avro writes it: each name that is not yet in `defined` is defined at its first use."""
    if isinstance(type_, list):
        return [nest(branch, namespace, definitions, defined) for branch in type_]
    if isinstance(type_, dict):
        key = _inner_key(type_)
        return type_ | {key: nest(type_[key], namespace, definitions, defined)}
    if not is_name(type_):
        return type_
    space, _, name = type_.rpartition(".")
    if type_ in defined or type_ not in definitions:
        return name if space == namespace else f"{space}.{name}"
    defined.add(type_)
    definition = definitions[type_]
    schema = {"type": definition["type"], "name": name} | ({"namespace": space} if space != namespace else {})
    schema |= definition | {"name": name}
    if fields := fields_of(definition):
        schema["fields"] = [each | {"type": nest(each["type"], space, definitions, defined)} for each in fields]
    return schema


def fields_of(definition: dict[str, Any]) -> list[dict[str, Any]]:
    return definition["fields"] if definition["type"] in ("record", "error") else []


def names_in(type_: Any) -> Iterator[str]:
    """The named types that a flat type uses itself, without those that they use."""
    for branch in branches(type_):
        if is_name(branch):
            yield branch
        elif not isinstance(branch, str):
            yield from names_in(branch if isinstance(branch, list) else branch[_inner_key(branch)])


def without_docs(part: Any) -> Any:
    """Takes a type, a definition or a field. A default or an attribute may hold a `doc` that is data."""
    if isinstance(part, list):
        return [without_docs(each) for each in part]
    if not isinstance(part, dict):
        return part
    nested = ("type", "items", "values", "fields")
    return {key: without_docs(value) if key in nested else value for key, value in part.items() if key != "doc"}


def _inner_key(type_: dict[str, Any]) -> str:
    return CONTENTS_KEYS.get(type_["type"], "type") if isinstance(type_["type"], str) else "type"

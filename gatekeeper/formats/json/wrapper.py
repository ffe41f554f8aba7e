"""The wrapper that Kafka Connect's JSON converter puts around a value: `{"schema": ..., "payload": ...}`."""

from typing import Any

from gatekeeper.contract.model.change_events import PAYLOAD
from gatekeeper.contract.model.fields import ITEM, MAP_VALUE, Field, Kind
from gatekeeper.contract.values.connect_types import LogicalType, connect_type

SCHEMA = "schema"

Part = dict[str, Any]
"""The wrapper's schema, or its part for one value. Empty where it says nothing. A producer wrote it: trust no key."""

_KINDS = {
    **dict.fromkeys(("int8", "int16", "int32"), Kind.INT),
    "int64": Kind.LONG,
    "float": Kind.FLOAT,
    "double": Kind.DOUBLE,
    "boolean": Kind.BOOLEAN,
    "string": Kind.STRING,
    "bytes": Kind.BYTES,
    "struct": Kind.RECORD,
    "array": Kind.ARRAY,
    "map": Kind.MAP,
}


def schema_of(document: object) -> Part | None:
    """None if the document is no wrapper. As for Connect, a wrapper has these two members and no other."""
    if not isinstance(document, dict) or len(document) != 2 or PAYLOAD not in document:
        return None
    schema = document.get(SCHEMA, False)
    return schema if isinstance(schema, dict) else {} if schema is None else None


def payload_of(document: object) -> object:
    """The document itself if it is no wrapper."""
    return document[PAYLOAD] if isinstance(document, dict) and schema_of(document) is not None else document


def kind_of(part: Part) -> Kind | None:
    return _KINDS.get(name) if isinstance(name := part.get("type"), str) else None


def logical_type_of(part: Part) -> LogicalType | None:
    return connect_type(part.get("name"), kind_of(part), part.get("parameters"))


def inner_parts(part: Part) -> dict[str, Part]:
    """A struct's by their names, and an array's or a map's by their step in a path."""
    inner = {ITEM: part.get("items"), MAP_VALUE: part.get("values")}
    if isinstance(fields := part.get("fields"), list):
        inner = {name: each for each in fields if isinstance(each, dict) and isinstance(name := each.get("field"), str)}
    return {name: each for name, each in inner.items() if isinstance(each, dict)}


def part_for(field: Field, parts: dict[str, Part]) -> Part:
    """By its name, or else by an alias."""
    return next((parts[name] for name in (field.name, *field.aliases) if name in parts), {})

"""The `schema` of Kafka Connect's JSON wrapper to a draft."""

from decimal import Decimal
from typing import Any

from gatekeeper.contract.model.change_events import AFTER
from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import CONTAINERS, ITEM, MAP_VALUE, Kind, Type
from gatekeeper.contract.odcs.fields.personal import marked
from gatekeeper.contract.odcs.fields.properties import is_addressable
from gatekeeper.errors import UsageError
from gatekeeper.formats.json.connect_values import decimal_of
from gatekeeper.formats.json.wrapper import Part, inner_parts, kind_of, logical_type_of
from gatekeeper.importers.connect.change_events import ENVELOPE_SETTING, is_change_event, table_name
from gatekeeper.importers.connect.types import meant_default, meant_type, type_keys
from gatekeeper.importers.draft import Draft, Element, add_custom, kafka_servers, stated

_MAX_LEVELS = 20


def connect_draft(schema: dict[str, Any], *, topic: str) -> Draft:
    """Raises UsageError for the schema of anything but a struct with fields."""
    if kind_of(schema) is not Kind.RECORD:
        raise UsageError(f"the payloads of {topic} are not structs, but a contract describes a record")
    members, name = inner_parts(schema), _text(schema, "name")
    is_change = is_change_event(members) and kind_of(members[AFTER]) is Kind.RECORD
    row, left_out = members[AFTER] if is_change else schema, list[str]()
    if not (properties := _properties(row, "", left_out)):
        raise UsageError(f"the schema of {topic} has no field that a contract can describe")
    described = {"name": table_name(name, topic), "physicalName": topic, **stated(description=_text(row, "doc"))}
    add_custom(described, ENVELOPE_SETTING, (Envelope.DEBEZIUM if is_change else Envelope.CONNECT).value)
    return Draft(topic, [described | {"properties": properties}], {"servers": kafka_servers("json")}, left_out)


def _properties(struct: Part, outer: str, left_out: list[str]) -> list[Element]:
    found = []
    for name, part in inner_parts(struct).items():
        if not is_addressable(name):
            left_out.append(f"The field {outer + name!r}: a contract can't have that name.")
        elif typed := _typed(part, outer + name, left_out):
            keys, contents = typed
            element = {"name": name, **keys, **stated(required=part.get("optional") is not True)}
            parameters = part.get("parameters")
            classification = marked("", [parameters]) if isinstance(parameters, dict) else ""
            element |= stated(description=_text(part, "doc"), classification=classification)
            if "required" in element and (default := _default(part)) is not None:
                add_custom(element, "avroDefault", default)  # For the records from before the field was added.
            found.append(element | contents)
    return found


def _typed(part: Part, place: str, left_out: list[str], level: int = 0) -> tuple[Element, Element] | None:
    """A type's own keys, and its contents."""
    if not (type_ := _type(part)):
        left_out.append(f"The field {place}: its type is none of Connect's.")
        return None
    if type_.kind not in CONTAINERS:
        return type_keys(type_), {}
    keys = part.get("keys")
    if level + place.count(".") > _MAX_LEVELS:
        why = "it nests too deeply"
    elif type_.kind is Kind.MAP and not (isinstance(keys, dict) and kind_of(keys) is Kind.STRING):
        why = "its keys are not strings"
    elif contents := _contents(type_.kind, part, place, left_out, level):
        return type_keys(type_), contents
    else:
        why = "it holds nothing that a contract can describe"
    left_out.append(f"The field {place}: {why}.")
    return None


def _contents(kind: Kind, part: Part, place: str, left_out: list[str], level: int) -> Element:
    if kind is Kind.RECORD:
        return stated(properties=_properties(part, f"{place}.", left_out))
    step = ITEM if kind is Kind.ARRAY else MAP_VALUE
    inner = inner_parts(part).get(step, {})
    if not (typed := _typed(inner, place + step, left_out, level + 1)):
        return {}
    entry = typed[0] | ({"required": False} if inner.get("optional") is True else {}) | typed[1]
    return {"items": entry} if kind is Kind.ARRAY else {"map": {"key": {"logicalType": "string"}, "value": entry}}


def _type(part: Part) -> Type | None:
    return meant_type(Type(kind), logical_type_of(part), part.get("name")) if (kind := kind_of(part)) else None


def _default(part: Part) -> object:
    type_, logical, default = _type(part), logical_type_of(part), part.get("default")
    if logical and logical.meant.kind is Kind.DECIMAL:
        try:
            default = decimal_of(default, logical.meant.scale)
        except ValueError:
            return None
        default = Decimal(default) if type(default) is int else default
    return meant_default(type_, logical, default) if type_ and type_.kind is not Kind.BYTES else None


def _text(part: Part, key: str) -> str:
    return value.strip() if isinstance(value := part.get(key), str) else ""

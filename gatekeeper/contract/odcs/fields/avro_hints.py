"""The custom properties that say what Avro can and ODCS can't, so that a producer's schema compiles back as it was."""

import json
from dataclasses import replace

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import MAP_KEY, REPEATED_STEPS, AvroDetail, Field, Kind, Union
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.names import AVRO_NAME
from gatekeeper.contract.odcs.custom import EXACT_AVRO_HINTS, CustomProperties
from gatekeeper.contract.values.connect_types import connect_type
from gatekeeper.contract.values.defaults import completed
from gatekeeper.contract.values.physical_types import PRIMITIVES
from gatekeeper.contract.yaml.node import Node

_OF_A_FIELD = ("avroFieldAttributes", "avroHasDefault")
_OF_AN_OBJECT = ("avroName", "avroAttributes")


def with_avro_detail(field: Field, custom: CustomProperties, *, avro_topic: bool) -> Field:
    """The field's type, children and `avroDefault` are already read."""
    stated = {name: custom[name] for name in EXACT_AVRO_HINTS if name in custom.own}
    for name, node in stated.items():
        if not node:
            node.error(Code.MISSING_KEY, f"{name} has no value", 'add one; Avro\'s null is written "null", in quotes')
        elif reason := _misplaced(name, field, custom, avro_topic=avro_topic):
            node.error(Code.INVALID_VALUE, f"{name} {reason}", "remove it")
    detail = AvroDetail(
        owns_name=not field.path or bool(custom["avroName"]),
        size=_size(custom["avroSize"], field),
        union=_union(custom["avroUnion"], field),
        has_default=custom["avroHasDefault"].flag() is not False,
        schema_json=_schema(custom["avroSchema"], field),
        attributes_json=_attributes(custom["avroAttributes"]),
        field_attributes_json=_attributes(custom["avroFieldAttributes"]),
        positions={name: node.position for name, node in stated.items()},
    )
    connect_name = detail.attributes.get("connect.name")
    if not field.epoch and (text := connect_type(connect_name, Kind.STRING)) and text.fits(field.type):
        detail = replace(detail, time_text=str(connect_name))
    field = _named(replace(field, avro=detail), custom["avroName"])
    return _with_exact_default(field, custom, avro_topic=avro_topic)


def _misplaced(name: str, field: Field, custom: CustomProperties, *, avro_topic: bool) -> str:
    kind = field.type.kind
    if not field.path:
        return "" if name in _OF_AN_OBJECT else "belongs on a property, not on the object"
    if field.name == MAP_KEY:
        return "can't change a map's keys, which are strings"
    if name in _OF_A_FIELD and field.name in REPEATED_STEPS:
        return "belongs on a property, not on its items or values"
    if name == "avroSchema" and not avro_topic:
        return "can't be checked on a JSON topic"
    if name == "avroName" and kind not in (Kind.RECORD, Kind.ENUM) and not custom["avroSize"]:
        return f"names a record, an enum or a fixed, but this is a {field.type}"
    if name == "avroSize" and (kind not in (Kind.BYTES, Kind.DECIMAL) or field.type.is_variable):
        return f"is for bytes and decimals, but this is a {field.type}"
    if name in ("avroAttributes", "avroUnion") and kind in (Kind.UNION, Kind.OPAQUE):
        return f"doesn't apply to a {field.type}"
    return ""


def _named(field: Field, node: Node) -> Field:
    if not node:
        return field
    namespace, _, name = node.text().rpartition(".")
    if name in PRIMITIVES or not all(map(AVRO_NAME.fullmatch, node.text().split("."))):
        node.error(Code.INVALID_NAME, f"{node.text()!r} is not a legal name for an Avro type", "use letters and digits")
        return field
    return replace(field, type_name=name, namespace=namespace or field.namespace)


def _size(node: Node, field: Field) -> int | None:
    size = node.parsed(literals.count)
    least = (10**field.type.precision - 1).bit_length() // 8 + 1 if field.type.kind is Kind.DECIMAL else 0
    if size is not None and not least <= size < 2**31:
        node.error(Code.INVALID_VALUE, f"a {field.type} can't be fixed at {size} bytes", f"use {least} or more")
    return size


def _union(node: Node, field: Field) -> Union | None:
    if not node:
        return None
    fitting = [Union.SINGLE] if field.required else [Union.NULL_FIRST, Union.NULL_LAST]
    if node.text() in fitting:
        return Union(node.text())
    message = f"avroUnion can only be {' or '.join(fitting)} on {'a required' if field.required else 'an optional'}"
    node.error(Code.INVALID_VALUE, f"{message} property", "correct it, or remove it")
    return None


def _json(node: Node) -> object:
    """JSON may be written as YAML, or inside a string."""
    if not node.prose().startswith(("{", "[")):
        return node.json()
    try:
        return json.loads(node.text())
    except (ValueError, RecursionError) as fault:
        node.error(Code.INVALID_VALUE, f"{node.key} is not JSON: {fault}", "correct it")
        return {}


def _schema(node: Node, field: Field) -> str:
    if not node:
        return ""
    schema = _json(node)
    if field.required and "null" in (schema if isinstance(schema, list) else [schema]):
        fix = 'remove "null", or set required: false'
        node.error(Code.INVALID_VALUE, "avroSchema allows null, but the property is required", fix)
    return json.dumps(schema)


def _attributes(node: Node) -> str:
    attributes = _json(node) if node else {}
    if isinstance(attributes, dict):
        return json.dumps(attributes)
    node.error(Code.INVALID_VALUE, f"{node.key} must be a mapping", "write it as key: value lines")
    return "{}"


def _with_exact_default(field: Field, custom: CustomProperties, *, avro_topic: bool) -> Field:
    attributes, node = field.avro.field_attributes, custom["avroFieldAttributes"]
    if ("default" in attributes) + (custom["avroDefault"].tree is not None) + (not field.avro.has_default) > 1:
        message = "only one of avroDefault, avroHasDefault and a default in avroFieldAttributes can be set"
        (custom["avroHasDefault"] or node).error(Code.INVALID_DEFAULT, message, "keep one")
    if attributes.get("default") is None:
        return field
    if not avro_topic or field.type.kind is Kind.UNION:
        message = f"a {field.type if avro_topic else 'JSON topic'} can't take a default from avroFieldAttributes"
        node.error(Code.INVALID_DEFAULT, message, "use avroSchema" if avro_topic else "use avroDefault")
    try:
        return replace(field, default_json=json.dumps(completed(field, attributes["default"])))
    except ValueError as fault:
        node.error(Code.INVALID_DEFAULT, f"the default in avroFieldAttributes is not valid: {fault}", "correct it")
        return field

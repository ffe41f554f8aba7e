"""A property's `logicalType`, `physicalType` and Avro hints to one type."""

from dataclasses import replace

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import CONTAINERS, INTEGERS, MAX_PRECISION, NUMBERS, TEXTS, TIMES, Kind, Type
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.values.physical_types import PhysicalType, parse_physical
from gatekeeper.contract.yaml.node import Node, suggestion

CONTENTS_KEYS = {Kind.RECORD: "properties", Kind.ARRAY: "items", Kind.MAP: "map"}

# Each logical type's default, the kinds that a physical type may refine it to, and its first ODCS version.
_LOGICAL: dict[str, tuple[Type, frozenset[Kind], tuple[int, int]]] = {
    "string": (Type(Kind.STRING), TEXTS | {Kind.BYTES}, (3, 0)),
    "integer": (Type(Kind.INT), INTEGERS | {Kind.DECIMAL}, (3, 0)),
    "number": (Type(Kind.DOUBLE), NUMBERS, (3, 0)),
    "boolean": (Type(Kind.BOOLEAN), frozenset(), (3, 0)),
    "date": (Type(Kind.DATE), TIMES, (3, 0)),
    "timestamp": (Type(Kind.TIMESTAMP, 3), frozenset({Kind.TIMESTAMP}), (3, 1)),
    "time": (Type(Kind.TIME, 3), frozenset({Kind.TIME}), (3, 1)),
    "object": (Type(Kind.RECORD), frozenset({Kind.MAP}), (3, 0)),
    "array": (Type(Kind.ARRAY), frozenset(), (3, 0)),
    "map": (Type(Kind.MAP), frozenset(), (3, 2)),
    "vector": (Type(Kind.ARRAY), frozenset(), (3, 2)),
}


def read_physical(node: Node, custom: CustomProperties) -> PhysicalType:
    """Avro hints outrank `physicalType`, as they do for the tool that writes them."""
    for hint in (custom["avroLogicalType"], custom["avroType"]):
        if hint:
            if (physical := parse_physical(hint.text())).type:
                return physical
            hint.error(Code.UNKNOWN_TYPE, f"{hint.key} {hint.text()!r} is not supported", "name an Avro type")
    return parse_physical(node["physicalType"].text())


def read_type(node: Node, custom: CustomProperties, physical: PhysicalType) -> Type | None:
    if custom["avroSchema"]:
        return Type(Kind.OPAQUE)
    hinted = custom["avroLogicalType"] or custom["avroType"]
    found = physical.type if hinted and physical.type else _declared(node, physical.type)
    if found is None:
        return None
    options = node["logicalTypeOptions"]
    form = options["format"].word()
    if physical.type is None and found.kind in NUMBERS:
        if custom["precision"] and found.kind is Kind.DOUBLE:
            found = Type(Kind.DECIMAL)
        elif form in ("i128", "u128"):
            options["format"].error(Code.UNKNOWN_TYPE, f"Avro has no {form}", "use physicalType: decimal(39,0)")
    if found.kind is Kind.INT and form in ("i64", "u32", "u64"):
        return Type(Kind.LONG)
    if found.kind is Kind.DOUBLE and form == "f32" and physical.type is None:
        return Type(Kind.FLOAT)
    if found.kind is Kind.STRING and form in ("uuid", "binary"):
        return Type(Kind.BYTES) if form == "binary" else Type(Kind.STRING, uuid=True)
    if found.kind is Kind.TIMESTAMP and options["timezone"].flag() is False:
        return replace(found, local=True)
    return _decimal(node, custom, found) if found.kind is Kind.DECIMAL and not found.is_variable else found


def _declared(node: Node, physical: Type | None) -> Type | None:
    place = node["logicalType"]
    logical = place.word()
    if logical in _LOGICAL:
        default, refinements, since = _LOGICAL[logical]
        place.needs_api(since, f"logicalType {logical}")
        if physical and physical.kind in refinements:
            return physical
        if logical == "date" and physical == Type(Kind.LONG):
            return Type(Kind.TIMESTAMP, 3)  # How 3.0 contracts drafted from Avro spell a timestamp.
        return default
    if logical:
        if not (meant := parse_physical(logical).type):
            fix = suggestion(logical, _LOGICAL) or f"use one of {', '.join(_LOGICAL)}"
            place.error(Code.UNKNOWN_TYPE, f"unknown logicalType {logical!r}", fix)
            return None
        place.warn(Code.NONSTANDARD, f"{logical!r} is not a logical type in ODCS", "move it to physicalType")
        return physical if physical and physical.kind is meant.kind else meant
    if physical:
        return physical
    for kind, key in CONTENTS_KEYS.items():
        if node[key]:
            return Type(kind)
    spelled = node["physicalType"].word()
    if spelled in _LOGICAL:
        return _LOGICAL[spelled][0]
    name = node["name"].prose() or node.key
    message = f"physicalType {spelled!r} has no Avro equivalent" if spelled else f"{name!r} has no type"
    node["physicalType"].error(Code.UNKNOWN_TYPE, message, "add a logicalType, such as string")
    return None


def _decimal(node: Node, custom: CustomProperties, found: Type) -> Type | None:
    precision, scale = found.precision, found.scale
    if not precision and custom["precision"]:
        precision = custom["precision"].parsed(literals.count) or -1
        scale = custom["scale"].parsed(literals.count) or 0
    elif not precision:
        stated = custom["scale"].parsed(literals.count)
        whole = node["logicalType"].word() == "integer"
        precision, scale = 38, stated if stated is not None else 0 if whole else 9
        message = f"a decimal without a precision is read as decimal(38,{scale})"
        node["physicalType"].warn(Code.ASSUMED_TYPE, message, "state a precision and a scale, such as decimal(12,2)")
    if not (0 < precision <= MAX_PRECISION and 0 <= scale <= precision):
        message = f"a decimal needs a precision from 1 to {MAX_PRECISION}, and a scale from 0 to its precision"
        node["physicalType"].error(Code.UNKNOWN_TYPE, message, "use a type such as decimal(12,2)")
        return None
    return Type(Kind.DECIMAL, scale, precision)


def without_contents(node: Node, found: Type, physical: PhysicalType) -> Type:
    """The type of a container that doesn't say what it holds."""
    assert found.kind in CONTAINERS
    if physical.type == Type(Kind.BYTES):
        return Type(Kind.BYTES)
    key = CONTENTS_KEYS[found.kind]
    message = f"{node['name'].prose() or node.key!r} has no {key}, so it becomes a string holding JSON"
    node.warn(Code.ASSUMED_TYPE, message, f"add {key} to have its contents typed and checked")
    return Type(Kind.STRING, json=True)

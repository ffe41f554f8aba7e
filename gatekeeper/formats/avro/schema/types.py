"""What a type written in Avro means, and which defaults it can hold."""

from typing import Any

from gatekeeper.contract.model.fields import MAX_PRECISION, TIME_UNITS, Kind, Type
from gatekeeper.contract.values.connect_types import VARIABLE_DECIMAL_NAME, LogicalType, connect_type
from gatekeeper.formats.avro.schema.flat import Definitions, is_name

_TIMES = {
    ("int", "date"): Type(Kind.DATE),
    ("int", "time-millis"): Type(Kind.TIME, 3),
    ("long", "time-micros"): Type(Kind.TIME, 6),
    **{
        ("long", str(type_)): type_
        for scale in TIME_UNITS
        for type_ in (Type(Kind.TIMESTAMP, scale), Type(Kind.TIMESTAMP, scale, local=True))
    },
}
VARIABLE_DECIMAL_FIELDS = [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]
_BITS = {"int": 31, "long": 63}
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def logical_type(schema: Any) -> Type | None:
    """As Avro says, a logical type that is unknown or invalid is ignored."""
    kind, logical = schema["type"], str(schema.get("logicalType"))
    if (kind, logical) == ("string", "uuid"):
        return Type(Kind.STRING, uuid=True)
    if kind in ("bytes", "fixed") and logical == "decimal":
        precision, scale = schema.get("precision"), schema.get("scale", 0)
        whole = isinstance(precision, int) and isinstance(scale, int)
        valid = whole and 0 <= scale <= precision and 0 < precision <= MAX_PRECISION
        return Type(Kind.DECIMAL, scale, precision) if valid else None
    return _TIMES.get((kind, logical))


def connect_logical_type(schema: dict[str, Any], full_name: str = "") -> LogicalType | None:
    """What Kafka Connect's attributes say of a type that is spelled out."""
    if schema["type"] != "record":
        wire = Kind(schema["type"]) if schema["type"] in ("int", "long", "string", "bytes") else None
        return connect_type(schema.get("connect.name"), wire, schema.get("connect.parameters"))
    fields = [{"name": each["name"], "type": each["type"]} for each in schema["fields"]]
    is_decimal = VARIABLE_DECIMAL_NAME in (full_name, schema.get("connect.name")) and fields == VARIABLE_DECIMAL_FIELDS
    return connect_type(VARIABLE_DECIMAL_NAME, Kind.RECORD) if is_decimal else None


def spelled_out(type_: Any, definitions: Definitions) -> dict[str, Any]:
    """A flat type that is no union, as a mapping."""
    return definitions[type_] if is_name(type_) else type_ if isinstance(type_, dict) else {"type": type_}


def model_type(schema: dict[str, Any]) -> Type | None:
    """Takes a type that is spelled out. None is Avro's null."""
    kind = schema["type"]
    if kind == "enum":
        return Type(Kind.ENUM, symbols=tuple(map(str, schema["symbols"])))
    if kind == "null":
        return None
    return logical_type(schema) or Type(Kind({"fixed": "bytes", "error": "record"}.get(kind, kind)))


def holds(type_: Any, default: Any, definitions: Definitions) -> bool:
    """Since Avro 1.12, a union's default may belong to any of its branches."""
    if isinstance(type_, list):
        return any(holds(branch, default, definitions) for branch in type_)
    schema = spelled_out(type_, definitions)
    match schema["type"], default:
        case ("null", None) | ("boolean", bool()) | ("string", str()):
            return True
        case _, bool():
            return False
        case (("int" | "long") as kind, int()):
            return bool(-(2 ** _BITS[kind]) <= default < 2 ** _BITS[kind])
        case (("float" | "double"), _):
            return default in _NOT_FINITE or (isinstance(default, int | float) and abs(default) < 2**1024)
        case (("bytes" | "fixed") as kind, str()):
            return max(default, default="") <= "\xff" and (kind == "bytes" or len(default) == schema["size"])
        case "enum", str():
            return default in schema["symbols"]
        case "array", list():
            return all(holds(schema["items"], item, definitions) for item in default)
        case "map", dict():
            return all(holds(schema["values"], value, definitions) for value in default.values())
        case "record", dict():
            return all(
                holds(field["type"], default[field["name"]], definitions)
                if field["name"] in default
                else "default" in field
                for field in schema["fields"]
            )
    return False

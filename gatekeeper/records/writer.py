"""A producer's Avro schema as a graph of shapes, with names resolved."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.compiler.avro import avro_schema
from gatekeeper.contract.fields import TIME_UNITS, Kind, Type
from gatekeeper.contract.model import Topic
from gatekeeper.contract.physical import PRIMITIVES

_MAX_PRECISION = 1000
_MAX_NESTING = 200
# Java's parser allows comments, and some registries keep a schema's text as it came.
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)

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


@dataclass(eq=False)
class Shape:
    type: Type | None
    """None is Avro's null."""
    children: dict[str, "Shape"] = field(default_factory=dict)
    """A record's fields, a union's branches, or the one shape that an array or a map holds."""
    size: int | None = None
    """Of a `fixed`."""

    @property
    def branches(self) -> list["Shape"]:
        return list(self.children.values()) if self.type and self.type.kind is Kind.UNION else [self]

    @property
    def contents(self) -> "Shape":
        return self.children[""]


def parse_writer(text: str) -> Shape:
    """Raises ValueError for a schema that no record can be read with. Defaults play no part in reading."""
    try:
        return _shape(json.loads(without_comments(text)), "", {}, 0)
    except (KeyError, TypeError, AttributeError, RecursionError) as fault:
        raise ValueError(f"it is not valid Avro ({fault!r})") from None


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or " ", text)


def own_shape(topic: Topic) -> Shape:
    """The shape of a producer who uses the compiled schema."""
    return parse_writer(json.dumps(avro_schema(topic, docs=False)))


def _shape(schema: Any, namespace: str, names: dict[str, Shape], depth: int) -> Shape:
    if depth > _MAX_NESTING:
        raise ValueError(f"it nests more than {_MAX_NESTING} levels deep")

    def inner(child: Any) -> Shape:
        return _shape(child, namespace, names, depth + 1)

    if isinstance(schema, list):
        return Shape(Type(Kind.UNION), {str(index): inner(branch) for index, branch in enumerate(schema)})
    if isinstance(schema, str):
        schema = {"type": schema}
    kind = schema["type"]
    if not isinstance(kind, str):
        return inner(kind)
    if kind in ("array", "map"):
        return Shape(Type(Kind(kind)), {"": inner(schema["items" if kind == "array" else "values"])})
    if kind in PRIMITIVES:
        return Shape(None if kind == "null" else _logical(schema) or Type(Kind(kind)))
    if kind not in ("record", "error", "enum", "fixed"):
        if not (known := names.get(f"{namespace}.{kind}") or names.get(kind) or names.get(f".{kind}")):
            raise ValueError(f"it uses the undefined type {kind[:100]!r}")
        return known
    qualifier, _, name = schema["name"].rpartition(".")
    namespace = qualifier or schema.get("namespace", namespace) or ""
    shape = names[f"{namespace}.{name}"] = _named(schema)
    if kind in ("record", "error"):
        shape.children = {str(each["name"]): inner(each["type"]) for each in schema["fields"]}
        if len(shape.children) != len(schema["fields"]):
            raise ValueError(f"the record {name[:100]!r} repeats a field name")
    return shape


def _named(schema: Any) -> Shape:
    if schema["type"] == "enum":
        return Shape(Type(Kind.ENUM, symbols=tuple(map(str, schema["symbols"]))))
    if schema["type"] != "fixed":
        return Shape(Type(Kind.RECORD))
    if not isinstance(schema["size"], int) or not 0 <= schema["size"] < 2**31:
        raise ValueError("a fixed type has an impossible size")
    return Shape(_logical(schema) or Type(Kind.BYTES), size=schema["size"])


def _logical(schema: Any) -> Type | None:
    """As Avro says, a logical type that is unknown or invalid is ignored."""
    kind, logical = schema["type"], str(schema.get("logicalType"))
    if (kind, logical) == ("string", "uuid"):
        return Type(Kind.STRING, uuid=True)
    if kind in ("bytes", "fixed") and logical == "decimal":
        precision, scale = schema.get("precision"), schema.get("scale", 0)
        whole = isinstance(precision, int) and isinstance(scale, int)
        valid = whole and 0 <= scale <= precision and 0 < precision <= _MAX_PRECISION
        return Type(Kind.DECIMAL, scale, precision) if valid else None
    return _TIMES.get((kind, logical))

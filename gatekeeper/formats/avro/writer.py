"""A producer's Avro schema as a graph of shapes, with names resolved."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Kind, Type
from gatekeeper.contract.values.connect_types import LogicalType
from gatekeeper.contract.values.physical_types import PRIMITIVES
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.schema.flat import CONTENTS_KEYS, NAMED_KINDS
from gatekeeper.formats.avro.schema.types import connect_logical_type, model_type
from gatekeeper.formats.protocol import IsEncrypted

_MAX_NESTING = 200
# Java's parser allows comments, and some registries keep a schema's text as it came.
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)


@dataclass(eq=False)
class WriterShape:
    type: Type | None
    """None is Avro's null."""
    children: dict[str, "WriterShape"] = field(default_factory=dict)
    """A record's fields, a union's branches, or the one shape that an array or a map holds."""
    size: int | None = None
    """Of a `fixed`."""
    name: str = ""
    """Of a named type."""
    namespace: str = ""
    is_ciphertext: bool = False
    logical: LogicalType | None = None
    """What Kafka Connect says that its values mean."""

    @property
    def wire_type(self) -> Type | None:
        """Ciphertext is no uuid or decimal, whatever it stands for."""
        if self.type and self.is_ciphertext:
            return Type(Kind.STRING if self.type.kind is Kind.STRING else Kind.BYTES)
        return self.type

    @property
    def branches(self) -> list["WriterShape"]:
        return list(self.children.values()) if self.type and self.type.kind is Kind.UNION else [self]

    @property
    def contents(self) -> "WriterShape":
        return self.children[""]


def parse_writer(text: str, is_encrypted: IsEncrypted | None = None) -> WriterShape:
    """Raises ValueError for a schema that no record can be read with. Defaults play no part in reading."""
    try:
        return _shape(json.loads(without_comments(text)), "", {}, 0, is_encrypted)
    except (KeyError, TypeError, AttributeError, RecursionError) as fault:
        raise ValueError(f"it is not valid Avro ({fault!r})") from None


def without_comments(text: str) -> str:
    """Each comment becomes spaces, so that lines and columns stay true."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def own_shape(topic: Topic) -> WriterShape:
    """The shape of a producer who uses the compiled schema."""
    return parse_writer(json.dumps(avro_schema(topic, docs=False)))


def _shape(
    schema: Any, namespace: str, names: dict[str, WriterShape], depth: int, is_encrypted: IsEncrypted | None
) -> WriterShape:
    if depth > _MAX_NESTING:
        raise ValueError(f"it nests more than {_MAX_NESTING} levels deep")

    def inner(child: Any) -> WriterShape:
        return _shape(child, namespace, names, depth + 1, is_encrypted)

    if isinstance(schema, list):
        return WriterShape(Type(Kind.UNION), {str(index): inner(branch) for index, branch in enumerate(schema)})
    if isinstance(schema, str):
        schema = {"type": schema}
    kind = schema["type"]
    if not isinstance(kind, str):
        return inner(kind)
    if kind in CONTENTS_KEYS:
        return WriterShape(model_type(schema), {"": inner(schema[CONTENTS_KEYS[kind]])})
    if kind in PRIMITIVES:
        return WriterShape(model_type(schema), logical=connect_logical_type(schema))
    if kind not in NAMED_KINDS:
        if not (known := names.get(f"{namespace}.{kind}") or names.get(kind) or names.get(f".{kind}")):
            raise ValueError(f"it uses the undefined type {kind[:100]!r}")
        return known
    qualifier, _, name = schema["name"].rpartition(".")
    namespace = qualifier or schema.get("namespace", namespace) or ""
    shape = names[f"{namespace}.{name}"] = WriterShape(model_type(schema), name=name[:100], namespace=namespace[:200])
    if kind == "fixed":
        shape.size = schema["size"]
        if not isinstance(shape.size, int) or not 0 <= shape.size < 2**31:
            raise ValueError("a fixed type has an impossible size")
    if kind in ("record", "error"):
        shape.children = {str(each["name"]): inner(each["type"]) for each in schema["fields"]}
        if len(shape.children) != len(schema["fields"]):
            raise ValueError(f"the record {name[:100]!r} repeats a field name")
        shape.logical = connect_logical_type(schema, f"{namespace}.{name}")
        for each in schema["fields"]:
            full_name = f"{namespace}.{name}.{each['name']}".removeprefix(".")
            if is_encrypted and is_encrypted(full_name, each.get("confluent:tags") or ()):
                _encrypt(shape.children[str(each["name"])])
    return shape


def _encrypt(shape: WriterShape) -> None:
    """Only strings and bytes are encrypted, in arrays and maps too. A record's fields go by their own tags."""
    if shape.type and not shape.name:
        shape.is_ciphertext = shape.type.kind in (Kind.STRING, Kind.BYTES, Kind.DECIMAL)
        for child in shape.children.values():
            _encrypt(child)

"""A topic's fields to an Avro schema. The same fields always give the same text."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gatekeeper.contract.fields import REPEATED_STEPS, Field, Kind, Path
from gatekeeper.contract.findings import Code, Finding, error
from gatekeeper.contract.model import Topic
from gatekeeper.contract.read_fields import AVRO_NAME, legal_name

_NAMED = (Kind.RECORD, Kind.ENUM)
_STEP_NAMES = dict(zip(REPEATED_STEPS, ("item", "key", "value"), strict=True))


def schema_text(topic: Topic) -> str:
    """What `compile` writes and `register` stores; some registries match it character by character."""
    return json.dumps(avro_schema(topic), indent=2)


def avro_schema(topic: Topic, *, docs: bool = True) -> dict[str, Any]:
    schema: dict[str, Any] = _Compiler(topic.record, docs=docs).type(topic.record, "")
    return schema


def illegal_names(topic: Topic) -> Iterator[Finding]:
    """A JSON topic may name its fields as it likes, but then it has no Avro schema."""
    for field in topic.record.walk():
        if field.path and field.name not in REPEATED_STEPS and not AVRO_NAME.fullmatch(field.name):
            message = f"{field.name!r} is not a legal Avro name, so this JSON topic has no Avro schema"
            yield error(field.position, Code.INVALID_NAME, message, f"set physicalName: {legal_name(field.name)}")


def same_wire_shape(old: Topic, new: Topic) -> bool:
    return avro_schema(old, docs=False) == avro_schema(new, docs=False)


def scalar_type(field: Field) -> Any:
    type_ = field.type
    match type_.kind:
        case Kind.DECIMAL:
            return {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": type_.precision,
                "scale": type_.scale,
            }
        case Kind.DATE | Kind.TIME | Kind.TIMESTAMP:
            narrow = str(type_) in ("date", "time-millis")
            return {"type": "int" if narrow else "long", "logicalType": str(type_)}
        case _:
            return {"type": "string", "logicalType": "uuid"} if type_.uuid else type_.kind.value


class _Compiler:
    def __init__(self, record: Field, *, docs: bool) -> None:
        self._docs = docs
        self._namespaces = _namespaces(record)

    def type(self, field: Field, enclosing: str) -> Any:
        kind = field.type.kind
        if kind is Kind.ARRAY:
            return {"type": "array", "items": self._nullable(field.children[0], enclosing)}
        if kind is Kind.MAP:
            return {"type": "map", "values": self._nullable(field.children[-1], enclosing)}
        if kind not in _NAMED:
            return scalar_type(field)
        namespace = self._namespaces[field.path]
        schema: dict[str, Any] = {"type": kind.value, "name": field.type_name}
        if namespace != enclosing:
            schema["namespace"] = namespace
        if kind is Kind.ENUM:
            return schema | {"symbols": list(field.type.symbols)}
        if not field.path or field.name in REPEATED_STEPS:
            # Python's compatibility checker only follows aliases that are fully qualified.
            aliases = [name if "." in name else f"{namespace}.{name}".lstrip(".") for name in field.aliases]
            schema |= self._annotations(field, aliases)
        return schema | {"fields": [self._field(child, namespace) for child in field.children]}

    def _nullable(self, field: Field, enclosing: str) -> Any:
        if field.type.kind is Kind.UNION:
            return list(dict.fromkeys(field.type.symbols if field.required else ("null", *field.type.symbols)))
        type_ = self.type(field, enclosing)
        if field.required:
            return type_
        # A union's default belongs to its first branch.
        return ["null", type_] if field.default_json is None else [type_, "null"]

    def _field(self, field: Field, enclosing: str) -> dict[str, Any]:
        schema = {"name": field.name, "type": self._nullable(field, enclosing)}
        if field.may_be_absent:
            schema["default"] = json.loads(field.default_json or "null")
        return schema | self._annotations(field, list(field.aliases))

    def _annotations(self, field: Field, aliases: list[str]) -> dict[str, Any]:
        found = {"doc": field.description if self._docs else "", "aliases": aliases}
        return {key: value for key, value in found.items() if value}


def _namespaces(record: Field) -> dict[Path, str]:
    """Where names clash, a lone shallowest type keeps its namespace and the others take their path's."""
    namespaces: dict[Path, str] = {}
    claims: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for field in record.walk():
        namespaces[field.path] = field.namespace or namespaces.get(field.path[:-1], "")
        if field.type.kind in _NAMED:
            claims[namespaces[field.path], field.type_name].append(field.path)
    taken = set(claims)
    for (namespace, name), paths in sorted(claims.items()):
        paths.sort(key=lambda path: (len(path), path))
        keeps = len(paths) == 1 or len(paths[0]) < len(paths[1])
        for path in paths[keeps:]:
            steps = (_STEP_NAMES.get(step, step) for step in path)
            moved = ".".join(filter(None, (namespace, record.type_name, *steps)))
            while (moved, name) in taken:
                moved += "_"
            taken.add((moved, name))
            namespaces[path] = moved
    # Libraries disagree on an empty namespace within another, so what a moved type holds moves with it.
    for field in record.walk():
        if not namespaces[field.path] and (moved := namespaces[field.path[:-1]]):
            while field.type.kind in _NAMED and (moved, field.type_name) in taken:
                moved += "_"
            namespaces[field.path] = moved
    return namespaces

"""A topic's fields to an Avro schema. The same fields always give the same text."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import REPEATED_STEPS, Field, Kind, Path, Union
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.values.connect_types import VARIABLE_DECIMAL_NAME
from gatekeeper.contract.values.defaults import on_the_wire
from gatekeeper.formats.avro.schema.flat import (
    Definitions,
    branches,
    define,
    fields_of,
    flatten,
    full_name,
    names_in,
    nest,
    without_docs,
)
from gatekeeper.formats.avro.schema.types import VARIABLE_DECIMAL_FIELDS, logical_type, spelled_out

_STEP_NAMES = dict(zip(REPEATED_STEPS, ("item", "key", "value"), strict=True))


def schema_text(topic: Topic) -> str:
    """What `compile` writes and `register` stores; some registries match it character by character."""
    return json.dumps(avro_schema(topic), indent=2)


def avro_schema(topic: Topic, *, docs: bool = True) -> dict[str, Any]:
    compiled = Compiled(topic.record)
    schema: dict[str, Any] = nest(compiled.types[()], "", compiled.definitions, set())
    return schema if docs else without_docs(schema)


def illegal_names(topic: Topic) -> Iterator[Finding]:
    """A JSON topic or a file may name its fields as it likes, but then it has no Avro schema."""
    for field in topic.record.walk():
        if field.path and field.name not in REPEATED_STEPS and not AVRO_NAME.fullmatch(field.name):
            message = f"{field.name!r} is not a legal Avro name, so this object has no Avro schema"
            yield error(field.position, Code.INVALID_NAME, message, f"set physicalName: {legal_name(field.name)}")


def same_wire_shape(old: Topic, new: Topic) -> bool:
    return avro_schema(old, docs=False) == avro_schema(new, docs=False)


def scalar_type(field: Field) -> Any:
    type_ = field.type
    if field.epoch or field.avro.time_text:
        return field.epoch.number.value if field.epoch else "string"
    match type_.kind:
        case Kind.DECIMAL if type_.is_variable:
            return {"type": "record", "name": VARIABLE_DECIMAL_NAME, "fields": VARIABLE_DECIMAL_FIELDS}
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


class Compiled:
    """A record's types in flat form. Where there are `faults`, they are not what the contract means."""

    def __init__(self, record: Field) -> None:
        self.definitions: Definitions = {}
        self.types: dict[Path, Any] = {}
        self.faults: list[Finding] = []
        self._namespaces = _namespaces(record, taken=set())
        opaque = [field for field in record.walk() if field.type.kind is Kind.OPAQUE]
        self._opaque = {field.path: self._flattened(field) for field in opaque}
        referable = set(self.definitions)
        if referable:
            self._namespaces = _namespaces(record, taken={name.rpartition(".")[::2] for name in referable})
        self._nullable(record)
        referable |= {self._name(field) for field in record.walk() if field.avro.owns_name}
        for field in opaque:
            self._check_names(field, referable)

    def standalone(self, path: Path) -> Any:
        """A field's type with all that it names, meaning the same in any namespace."""
        return nest(self.types[path], ".", self.definitions, set())

    def _fault(self, field: Field, hint: str, code: Code, message: str, fix: str) -> None:
        self.faults.append(error(field.avro.positions.get(hint, field.position), code, message, fix))

    def _flattened(self, field: Field) -> tuple[Any, list[str]]:
        """An opaque field's type, and the names that it uses at any depth."""
        own: Definitions = {}
        try:
            type_ = flatten(json.loads(field.avro.schema_json), self._namespaces[field.path], own)
            for definition in own.values():
                define(definition, self.definitions)
        except (ValueError, RecursionError) as fault:
            self._fault(field, "avroSchema", Code.INVALID_SCHEMA, f"avroSchema: {fault}", "correct it")
            return "null", []
        inner = [each["type"] for definition in own.values() for each in fields_of(definition)]
        return type_, list(names_in([type_, *inner]))

    def _check_names(self, field: Field, referable: set[str]) -> None:
        for name in sorted(set(self._opaque[field.path][1]) - referable):
            fix = "define it here, or give a property that avroName"
            self._fault(field, "avroSchema", Code.UNKNOWN_TYPE, f"avroSchema uses the undefined type {name}", fix)

    def _name(self, field: Field) -> str:
        return full_name(field.type_name, self._namespaces[field.path])

    def _nullable(self, field: Field) -> Any:
        type_: Any
        if field.type.kind is Kind.UNION:
            type_ = list(dict.fromkeys(field.type.symbols if field.required else ("null", *field.type.symbols)))
        else:
            type_ = self._opaque[field.path][0] if field.type.kind is Kind.OPAQUE else self._type(field)
        if not field.required and "null" not in branches(type_):
            # A union's default belongs to its first branch.
            union = field.avro.union or (Union.NULL_FIRST if field.default_json is None else Union.NULL_LAST)
            type_ = ["null", *branches(type_)] if union is Union.NULL_FIRST else [*branches(type_), "null"]
        elif field.avro.union is Union.SINGLE:
            type_ = [type_]
        self.types[field.path] = type_
        return type_

    def _type(self, field: Field) -> Any:
        schema = self._with_attributes(field, self._own_keys(field))
        if field.type.kind is Kind.RECORD:
            schema["fields"] = [self._field(child) for child in field.children]
        if not field.has_type_name and not field.type.is_variable:
            return schema if len(schema) > 1 else schema["type"]
        try:
            define(schema, self.definitions)
        except ValueError as fault:
            fix = "make the same change wherever it is used, or give this one another avroName"
            self._fault(field, "avroName", Code.DUPLICATE_NAME, str(fault), fix)
        return schema["name"]

    def _own_keys(self, field: Field) -> dict[str, Any]:
        kind = field.type.kind
        if kind is Kind.ARRAY:
            return {"type": "array", "items": self._nullable(field.children[0])}
        if kind is Kind.MAP:
            return {"type": "map", "values": self._nullable(field.children[-1])}
        if kind is Kind.ENUM:
            return {"type": "enum", "name": self._name(field), "symbols": list(field.type.symbols)}
        if kind is Kind.RECORD:
            # Python's compatibility checker only follows aliases that are fully qualified.
            aliases = [full_name(name, self._namespaces[field.path]) for name in field.aliases]
            is_field = field.path and field.name not in REPEATED_STEPS
            return {"type": "record", "name": self._name(field)} | ({} if is_field else _annotations(field, aliases))
        schema = spelled_out(scalar_type(field), {})
        if field.avro.size is not None:
            schema |= {"type": "fixed", "name": self._name(field), "size": field.avro.size}
        return schema

    def _with_attributes(self, field: Field, schema: dict[str, Any]) -> dict[str, Any]:
        attributes = field.avro.attributes
        later = {"namespace": field.has_type_name, "fields": field.type.kind is Kind.RECORD}
        refused = {key for key in attributes if key in schema or later.get(key)}
        if not refused and logical_type(schema | attributes) != logical_type(schema):
            refused = {"logicalType"}
        self._refuse(field, "avroAttributes", refused)
        return schema if refused else schema | attributes

    def _field(self, field: Field) -> dict[str, Any]:
        schema = {"name": field.name, "type": self._nullable(field)}
        if field.may_be_absent and field.avro.has_default:
            schema["default"] = on_the_wire(field, json.loads(field.default_json or "null"))
        schema |= _annotations(field, list(field.aliases))
        attributes = field.avro.field_attributes
        refused = attributes.keys() & {"name", "type", "doc", "aliases"}
        self._refuse(field, "avroFieldAttributes", refused)
        return schema if refused else schema | attributes

    def _refuse(self, field: Field, hint: str, keys: set[str]) -> None:
        for key in sorted(keys):
            message = f"{hint} can't set {key}, which the property itself decides"
            self._fault(field, hint, Code.INVALID_VALUE, message, "remove it from there")


def _annotations(field: Field, aliases: list[str]) -> dict[str, Any]:
    return {key: value for key, value in {"doc": field.description, "aliases": aliases}.items() if value}


def _namespaces(record: Field, taken: set[tuple[str, str]]) -> dict[Path, str]:
    """Where names clash, owners or else a lone shallowest type keep their namespace. The others take their path's."""
    namespaces: dict[Path, str] = {}
    claims: dict[tuple[str, str], list[Path]] = defaultdict(list)
    owned = set(taken)
    for field in record.walk():
        namespaces[field.path] = field.namespace or namespaces.get(field.path[:-1], "")
        if field.avro.owns_name:
            owned.add((namespaces[field.path], field.type_name))
        elif field.has_type_name:
            claims[namespaces[field.path], field.type_name].append(field.path)
    taken = owned | set(claims)
    for (namespace, name), paths in sorted(claims.items()):
        paths.sort(key=lambda path: (len(path), path))
        keeps = (namespace, name) not in owned and (len(paths) == 1 or len(paths[0]) < len(paths[1]))
        for path in paths[keeps:]:
            steps = (_STEP_NAMES.get(step, step) for step in path)
            moved = ".".join(filter(None, (namespace, record.type_name, *steps)))
            while (moved, name) in taken:
                moved += "_"
            taken.add((moved, name))
            namespaces[path] = moved
    # Libraries disagree on an empty namespace within another, so what a moved type holds moves with it.
    for field in record.walk():
        if not namespaces[field.path] and not field.avro.owns_name and (moved := namespaces[field.path[:-1]]):
            while field.has_type_name and (moved, field.type_name) in taken:
                moved += "_"
            namespaces[field.path] = moved
    return namespaces

"""An Avro schema to a draft that compiles back to it. Custom properties appear only where ODCS falls short."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from gatekeeper.contract.model.fields import CONTAINERS, TEXTS, Kind, Type, Union
from gatekeeper.contract.odcs.fields.personal import marked
from gatekeeper.contract.odcs.fields.properties import type_name
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.schema.flat import Definitions, branches, fields_of, is_name, names_in, nest
from gatekeeper.formats.avro.schema.types import logical_type, model_type, spelled_out
from gatekeeper.importers.avro.source import read_source
from gatekeeper.importers.draft import Draft, Element, stated

# Beyond these, a type is carried as Avro. Each use of a record is written out, which can multiply without end.
_MAX_LEVELS = 20
_MAX_REPEATED_PROPERTIES = 1000
_MAX_YAML_LEVELS = 30

_STRUCTURE = {
    "record": {"name", "fields"},
    "enum": {"name", "symbols"},
    "fixed": {"name", "size"},
    "array": {"items"},
    "map": {"values"},
}
_IMPLIED = ("string", "boolean", "int", "double", "date", "time-millis", "timestamp-millis", "record", "array", "map")


def avro_draft(schema_text: str, *, topic: str | None = None) -> Draft:
    """Raises UsageError for text that is not the schema of a record."""
    try:
        root, definitions, repairs = read_source(schema_text)
        name = root.rpartition(".")[2]
        topic = topic or re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name).lower()[:249]
        return Draft(topic, [_Drafter(root, definitions).object(topic)], left_out=repairs)
    except RecursionError:
        raise UsageError("the schema nests too deeply to be imported") from None


@dataclass(frozen=True)
class _Nesting:
    namespace: str = ""
    field: str = ""
    """Empty for the items of an array and the values of a map."""
    records: tuple[str, ...] = ()
    level: int = 0
    shared: bool = False
    """Whether a type around it is used more than once."""
    is_reuse: bool = False


class _Drafter:
    def __init__(self, root: str, definitions: Definitions) -> None:
        self._root, self._definitions = root, definitions
        types = [field["type"] for each in definitions.values() for field in fields_of(each)]
        self._uses = Counter(names_in([root, *types]))
        self._written: set[str] = set()
        self._repeated_properties = 0

    def object(self, topic: str) -> Element:
        namespace, _, name = self._root.rpartition(".")
        schema = self._definitions[self._root]
        hints = {"avroName": name} if type_name(name) != name else {}
        hints |= stated(avroNamespace=namespace, avroAliases=schema.get("aliases"))
        hints |= stated(avroAttributes=_attributes(schema, {"doc", "aliases"}))
        return {
            "name": name,
            "physicalName": topic,
            "logicalType": "object",
            **stated(description=_doc(schema), customProperties=_custom(hints)),
            "properties": self._properties(schema, _Nesting()),
        }

    def _properties(self, record: dict[str, Any], outer: _Nesting) -> list[Element]:
        name = record["name"]
        is_reuse = outer.is_reuse or name in self._written
        shared = outer.shared or (bool(outer.records) and self._uses[name] > 1)
        self._written.add(name)
        self._repeated_properties += len(record["fields"]) * is_reuse
        place = _Nesting(name.rpartition(".")[0], "", (*outer.records, name), outer.level + 1, shared, is_reuse)
        return [self._property(field, replace(place, field=field["name"])) for field in record["fields"]]

    def _property(self, field: dict[str, Any], place: _Nesting) -> Element:
        attributes = {key: field[key] for key in field if key not in ("name", "type", "doc", "aliases", "default")}
        default, sole = field.get("default"), self._sole_type(field["type"], place)
        element, hints, contents = self._typed(field["type"], place, null_leads=default is None)
        if "null" not in branches(field["type"]):
            element["required"] = True
        elif "default" not in field:
            hints["avroHasDefault"] = False
        if default is not None and (plain := _plain_default(default, sole)) is not None:
            hints["avroDefault"] = plain
        elif default is not None:
            attributes["default"] = default
        hints |= stated(avroAliases=field.get("aliases"), avroFieldAttributes=attributes)
        # Such as Confluent's tags, on the field or on its type.
        marks = {key: value for key, value in attributes.items() if key != "default"}
        classification = marked("", [marks, _attributes(sole, {"doc", "aliases", "default"}) if sole else {}])
        described = stated(description=_doc(field), classification=classification, customProperties=_custom(hints))
        return {"name": field["name"], **element, **described, **contents}

    def _entry(self, type_: Any, outer: _Nesting) -> Element:
        element, hints, contents = self._typed(type_, replace(outer, field="", level=outer.level + 1), null_leads=True)
        if "null" in branches(type_):
            element["required"] = False
        return element | stated(customProperties=_custom(hints)) | contents

    def _sole_type(self, type_: Any, place: _Nesting) -> dict[str, Any] | None:
        """The one type beside null, if ODCS can describe it here."""
        others = [branch for branch in branches(type_) if branch != "null"]
        if len(others) != 1:
            return None
        schema = spelled_out(others[0], self._definitions)
        kind, name = schema["type"], others[0] if is_name(others[0]) else ""
        if kind == "null" or (kind in ("record", "array", "map") and place.level > _MAX_LEVELS):
            return None
        if name and place.namespace and "." not in name:  # A contract's types inherit the namespace around them.
            return None
        if kind == "record":
            too_many = name in self._written and self._repeated_properties > _MAX_REPEATED_PROPERTIES
            return None if name in place.records or too_many or not schema["fields"] else schema
        return None if kind == "enum" and not schema["symbols"] else schema

    def _typed(self, type_: Any, place: _Nesting, *, null_leads: bool) -> tuple[Element, Element, Element]:
        """A type's own keys, its custom properties, and its contents."""
        usual = Union.NULL_FIRST if null_leads else Union.NULL_LAST
        if not (schema := self._sole_type(type_, place)):
            return self._opaque(type_, place, usual)
        found = model_type(schema)
        assert found
        element = {"logicalType": found.logical_type}
        if str(found) not in _IMPLIED:
            element["physicalType"] = str(found)
        hints: Element = {}
        if schema["type"] in ("record", "enum", "fixed"):
            naming, hints = self._naming(schema, place)
            element = naming | element if "name" in naming else element | naming
        if schema["type"] == "fixed":
            hints["avroSize"] = schema["size"]
        if isinstance(type_, list) and (union := _union(type_)) is not usual:
            hints["avroUnion"] = union.value
        is_described = found.kind is Kind.RECORD and not place.field
        hints |= stated(avroAttributes=_attributes(schema, {"doc"} if is_described else set()))
        return element | stated(description=is_described and _doc(schema)), hints, self._contents(schema, place)

    def _naming(self, schema: dict[str, Any], place: _Nesting) -> tuple[Element, Element]:
        namespace, _, name = schema["name"].rpartition(".")
        is_local, is_plain = namespace == place.namespace, type_name(name) == name
        if is_plain and not place.shared and self._uses[schema["name"]] == 1:
            hints = {} if is_local else {"avroNamespace": namespace}
            if name == place.field:
                return {}, hints
            if not place.field or schema["type"] == "enum":
                return {"businessName" if place.field else "name": name}, hints
        return {}, {"avroName": name if is_local else schema["name"]}

    def _contents(self, schema: dict[str, Any], place: _Nesting) -> Element:
        match schema["type"]:
            case "record":
                return {"properties": self._properties(schema, place)}
            case "array":
                return {"items": self._entry(schema["items"], place)}
            case "map":
                return {"map": {"key": {"logicalType": "string"}, "value": self._entry(schema["values"], place)}}
            case "enum" | "fixed":
                self._written.add(schema["name"])
        return {"enum": [{"value": symbol} for symbol in schema["symbols"]]} if schema["type"] == "enum" else {}

    def _opaque(self, type_: Any, place: _Nesting, usual: Union) -> tuple[Element, Element, Element]:
        others = [branch for branch in branches(type_) if branch != "null"]
        if others and type_ == (["null", *others] if usual is Union.NULL_FIRST else [*others, "null"]):
            type_ = others if len(others) > 1 else others[0]  # The property's being optional says the rest.
        schema = nest(type_, place.namespace, self._definitions, self._written)
        element = {"logicalType": "object"} | ({"physicalType": "union"} if len(others) > 1 else {})
        return element, {"avroSchema": schema}, {}


def _union(choices: list[Any]) -> Union:
    return Union.SINGLE if len(choices) == 1 else Union.NULL_FIRST if choices[0] == "null" else Union.NULL_LAST


def _attributes(schema: dict[str, Any], said: set[str]) -> Element:
    said = said | {"type"} | _STRUCTURE.get(schema["type"], set())
    if found := logical_type(schema):
        said |= {"logicalType", "precision", "scale"} if found.kind is Kind.DECIMAL else {"logicalType"}
    return {key: value for key, value in schema.items() if key not in said}


def _plain_default(default: Any, schema: dict[str, Any] | None) -> Any:
    """The default as `avroDefault` takes it, or None where that would not give it back exactly."""
    if not schema or not (type_ := model_type(schema)) or type_.uuid:
        return None
    if type_.kind in CONTAINERS:
        return default if not default and type_.kind is not Kind.RECORD else None
    if type_.kind is Kind.DECIMAL:
        return _decimal_default(default, type_, schema.get("size"))
    if type_.kind in TEXTS or type_.kind is Kind.BYTES:
        return None if default.lower() == "null" else default
    return None if isinstance(default, str) or not math.isfinite(default) else default


def _decimal_default(default: str, type_: Type, size: int | None) -> str | None:
    unscaled = int.from_bytes(default.encode("latin-1"), signed=True)
    is_exact = len(default) == (size or unscaled.bit_length() // 8 + 1) and abs(unscaled) < 10**type_.precision
    return f"{Decimal(f'{unscaled}e-{type_.scale}'):f}" if is_exact else None


def _doc(element: dict[str, Any]) -> str:
    return str(element.get("doc") or "").strip()


def _custom(hints: Element) -> list[Element]:
    return [
        {"property": name, "value": value if _suits_yaml(value, _MAX_YAML_LEVELS) else json.dumps(value)}
        for name, value in hints.items()
    ]


def _suits_yaml(value: Any, levels: int) -> bool:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return levels > 0 and all(_suits_yaml(part, levels - 1) for part in parts)
    return not isinstance(value, float) or math.isfinite(value)

"""An Avro schema to a draft that compiles back to it. Custom properties appear only where ODCS falls short."""

import json
import math
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from gatekeeper.contract.model.change_events import AFTER
from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import CONTAINERS, INTEGERS, TEXTS, Kind, Type, Union
from gatekeeper.contract.odcs.fields.personal import marked
from gatekeeper.contract.odcs.fields.properties import type_name
from gatekeeper.contract.values import decimals, epochs
from gatekeeper.contract.values.connect_types import VARIABLE_DECIMAL_NAME, LogicalType
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.schema.flat import Definitions, branches, fields_of, is_name, names_in, nest
from gatekeeper.formats.avro.schema.types import (
    VARIABLE_DECIMAL_FIELDS,
    connect_logical_type,
    logical_type,
    model_type,
    spelled_out,
)
from gatekeeper.importers.avro.source import read_source
from gatekeeper.importers.connect.change_events import ENVELOPE_SETTING, is_change_event, qualifier_of, table_name
from gatekeeper.importers.connect.types import meant_default, meant_type, type_keys
from gatekeeper.importers.draft import AboutTopic, Draft, Element, stated, topic_named_after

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
_VARIABLE_DECIMAL = VARIABLE_DECIMAL_NAME, VARIABLE_DECIMAL_FIELDS
# All that a row needs, as Debezium owns its schema.
_ROW_HINTS = ("avroSchema", "avroDefault", "avroAliases")


def avro_draft(schema_text: str, *, topic: str | None = None, is_event_type: bool = False) -> Draft:
    """Raises UsageError for text that is not the schema of a record, or of a union of records."""
    try:
        roots, definitions, repairs = read_source(schema_text, may_be_empty=is_event_type)
        if len(roots) == 1 and (row := _changed_row(roots[0], definitions)):
            topic = topic or qualifier_of(roots[0])[:249]
            table = _AvroDrafter(row, definitions, is_row=True).row(table_name(roots[0], topic), topic)
            return Draft(topic, [table])
        return _draft(roots, definitions, topic, repairs)
    except RecursionError:
        raise UsageError("the schema nests too deeply to be imported") from None


def _draft(roots: list[str], definitions: Definitions, stated_topic: str | None, repairs: list[str]) -> Draft:
    names = [root.rpartition(".")[2] for root in roots]
    title = names[0] if len(roots) == 1 else roots[0].rpartition(".")[0].rpartition(".")[2] or "events"
    topic = stated_topic or topic_named_after(title)
    objects = [
        _AvroDrafter(root, definitions).object(topic, has_namesake=names.count(name) > 1)
        for root, name in zip(roots, names, strict=True)
    ]
    draft = Draft(topic, objects, left_out=repairs)
    if len(roots) > 1 and not stated_topic:
        draft.assumed.append(AboutTopic(f"The topic is {topic}, because a union has no name."))
    return draft


def _changed_row(root: str, definitions: Definitions) -> str | None:
    """The row's record, if the root is Debezium's envelope. MongoDB's connector has text in its place."""
    types = {field["name"]: field["type"] for field in fields_of(definitions[root])}
    after = [each for each in branches(types[AFTER]) if each != "null"] if is_change_event(types) else []
    is_row = len(after) == 1 and is_name(after[0]) and fields_of(definitions[after[0]])
    return str(after[0]) if is_row else None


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


class _AvroDrafter:
    def __init__(self, root: str, definitions: Definitions, *, is_row: bool = False) -> None:
        self._root, self._definitions, self._is_row = root, definitions, is_row
        self._uses, unread = Counter([root]), [root]
        while unread:
            used = [*names_in([field["type"] for field in fields_of(definitions[unread.pop()])])]
            unread += {name for name in used if name not in self._uses}
            self._uses.update(used)
        self._written: set[str] = set()
        self._repeated_properties = 0

    def row(self, table: str, topic: str) -> Element:
        schema = self._definitions[self._root]
        settings = _custom({ENVELOPE_SETTING: Envelope.DEBEZIUM.value})
        described = {"name": table, "physicalName": topic, **stated(description=_doc(schema))}
        return described | {"customProperties": settings, "properties": self._properties(schema, _Nesting())}

    def object(self, topic: str, *, has_namesake: bool) -> Element:
        namespace, _, name = self._root.rpartition(".")
        schema = self._definitions[self._root]
        hints = {"avroName": name} if type_name(name) != name or has_namesake else {}
        hints |= stated(avroNamespace=namespace, avroAliases=schema.get("aliases"))
        hints |= stated(avroAttributes=_attributes(schema, {"doc", "aliases"}))
        return {
            "name": self._root if has_namesake else name,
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
        if default is not None and (plain := self._default(default, sole)) is not None:
            hints["avroDefault"] = plain
        elif default is not None:
            attributes["default"] = default
        hints |= stated(avroAliases=field.get("aliases"), avroFieldAttributes=attributes)
        if self._is_row:  # A default only serves the records from before a required column was added.
            needless = () if "required" in element else ("avroDefault",)
            hints = {name: hint for name, hint in hints.items() if name in _ROW_HINTS and name not in needless}
        # Such as Confluent's tags, on the field or on its type.
        marks = {key: value for key, value in attributes.items() if key != "default"}
        classification = marked("", [marks, _attributes(sole, {"doc", "aliases", "default"}) if sole else {}])
        described = stated(description=_doc(field), classification=classification, customProperties=_custom(hints))
        return {"name": field["name"], **element, **described, **contents}

    def _default(self, default: Any, schema: dict[str, Any] | None) -> Any:
        if not schema or not (logical := self._logical(schema)):
            return _plain_default(default, schema)
        if not self._is_row:
            return default if logical.wire in INTEGERS and _plain_count(logical, default) else None
        if logical.meant.kind is Kind.DECIMAL:
            default = _exact_decimal(default, logical)
        return meant_default(self._type(schema), logical, default)

    def _logical(self, schema: dict[str, Any]) -> LogicalType | None:
        """What Connect says, where Avro doesn't say it too and the contract can."""
        logical = None if logical_type(schema) else connect_logical_type(schema, schema.get("name", ""))
        if not logical or self._is_row:
            return logical
        if logical.wire is Kind.RECORD:
            return logical if (schema["name"], schema["fields"]) == _VARIABLE_DECIMAL else None
        return None if logical.wire is Kind.BYTES else logical  # A decimal would compile to one of Avro's.

    def _type(self, schema: dict[str, Any]) -> Type:
        found, logical = model_type(schema), self._logical(schema)
        assert found
        if self._is_row:
            return meant_type(found, logical, schema.get("connect.name"))
        return logical.meant if logical else found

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
        found, logical = self._type(schema), self._logical(schema)
        element, hints = type_keys(found), {}
        if self._is_row:
            return element, {}, {} if logical else self._contents(schema, place)
        if logical and logical.wire in INTEGERS:
            hints["gatekeeper.epochUnit"] = epochs.unit_of(found).value
        if schema["type"] in ("record", "enum", "fixed") and not logical:
            naming, hints = self._naming(schema, place)
            element = naming | element if "name" in naming else element | naming
        if schema["type"] == "fixed":
            hints["avroSize"] = schema["size"]
        if isinstance(type_, list) and (union := _union(type_)) is not usual:
            hints["avroUnion"] = union.value
        is_described = found.kind is Kind.RECORD and not place.field
        hints |= stated(avroAttributes=_attributes(schema, {"doc"} if is_described else set()))
        contents = {} if logical else self._contents(schema, place)
        return element | stated(description=is_described and _doc(schema)), hints, contents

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
        # A row's types lose their names, so each verbatim type must stand alone.
        namespace, written = (".", set[str]()) if self._is_row else (place.namespace, self._written)
        schema = nest(type_, namespace, self._definitions, written)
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


def _plain_count(logical: LogicalType, default: int) -> bool:
    """Infinity has several spellings, of which `avroDefault` gives back only one."""
    low, high = epochs.unchanged(logical.meant, epochs.unit_of(logical.meant))
    return low <= default <= high


def _exact_decimal(default: Any, logical: LogicalType) -> Decimal | None:
    scale, data = (default["scale"], default["value"]) if isinstance(default, dict) else (logical.meant.scale, default)
    try:
        return decimals.from_unscaled(data.encode("latin-1"), scale)
    except ValueError:
        return None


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

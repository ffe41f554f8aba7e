"""An Avro schema's text to flat definitions that a contract can compile back to.

Registries and Java's parser let through some faults that stricter libraries refuse. Those are repaired, and named.
"""

import json
from collections import defaultdict
from typing import Any

from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.values.physical_types import PRIMITIVES
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.schema.compatibility import refusal
from gatekeeper.formats.avro.schema.flat import CONTENTS_KEYS, Definitions, fields_of, flatten, is_name, names_in, nest
from gatekeeper.formats.avro.schema.types import holds, logical_type
from gatekeeper.formats.avro.writer import without_comments

# Often many times longer than the rest of the schema.
_TEST_DATA = "arg.properties"


def read_source(text: str, *, may_be_empty: bool = False) -> tuple[list[str], Definitions, list[str]]:
    """The names of the records that it chooses between, their types, and a note on each repair.

    Raises UsageError, or RecursionError if it is too deep.
    """
    definitions: Definitions = {}
    try:
        root = flatten(_parsed(text), "", definitions)
    except ValueError as fault:
        raise UsageError(f"the schema is not valid Avro: {fault}") from None
    roots, skipped = _records(root, definitions, may_be_empty)
    _check(definitions)
    repairer = _Repairer(definitions)
    roots = [_legal(each) for each in roots]
    if cause := refusal(json.dumps(nest(roots if roots[1:] else roots[0], "", repairer.definitions, set()))):
        raise UsageError(f"the schema is not valid Avro: {cause}")
    return roots, repairer.definitions, [*skipped, *repairer.notes()]


def _parsed(text: str) -> Any:
    if not text.strip():
        raise UsageError("the schema is empty")
    try:
        return json.loads(without_comments(text), strict=False)
    except json.JSONDecodeError as fault:
        cause = fault.msg[0].lower() + fault.msg[1:].removesuffix(" at")
        raise UsageError(f"the schema is not JSON: {cause} at line {fault.lineno}, column {fault.colno}") from None


def _records(root: Any, definitions: Definitions, may_be_empty: bool) -> tuple[list[str], list[str]]:
    """Those that an object can describe, and a note on each other branch of a union."""
    if not isinstance(root, list):
        if why := _no_object(root, definitions):
            raise UsageError(why)
        if not (definitions[root]["fields"] or may_be_empty):
            raise UsageError(f"the record {root} has no fields, so there is nothing to promise")
        return [root], []
    for name in (each for each in root if is_name(each) and each not in definitions):
        fix = "define it in the schema, or import a subject that has it as a reference"
        raise UsageError(f"the schema's union has the undefined type {name}; {fix}")
    reasons = [(each, _no_object(each, definitions, "a branch")) for each in root if each != "null"]
    records = [each for each, why in reasons if not why]
    if not any(definitions[each]["fields"] for each in records):
        raise UsageError("the schema is a union with no record that has fields, but a contract describes records")
    return records, [f"A branch of the union, whose records are rejected: {why}." for _, why in reasons if why]


def _no_object(type_: Any, definitions: Definitions, what: str = "the schema") -> str:
    kind = "union" if isinstance(type_, list) else type_["type"] if isinstance(type_, dict) else type_
    kind = definitions[type_]["type"] if isinstance(type_, str) and type_ in definitions else kind
    is_record = kind in ("record", "error") and type_ in definitions
    return "" if is_record else f"{what}'s type is {kind!r}, but a contract describes a record"


def _check(definitions: Definitions) -> None:
    for name, definition in definitions.items():
        for field in fields_of(definition):
            if not AVRO_NAME.fullmatch(field["name"]):
                raise UsageError(f"the schema is not valid Avro: {field['name']!r} in {name} is not a legal field name")
            for used in names_in(field["type"]):
                if used not in definitions:
                    fix = "define it in the schema, or import a subject that has it as a reference"
                    raise UsageError(f"the field {field['name']} of {name} has the undefined type {used}; {fix}")


def _legal(full_name: str) -> str:
    return ".".join(legal_name(part) for part in full_name.split(".") if part)


class _Repairer:
    def __init__(self, definitions: Definitions) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)
        self.definitions = {_legal(name): self._definition(each) for name, each in definitions.items()}
        if len(self.definitions) < len(definitions):
            raise UsageError("the schema is not valid Avro: two types differ only in characters that names can't hold")
        for name, definition in self.definitions.items():
            for field in fields_of(definition):
                if "default" in field and not holds(field["type"], field["default"], self.definitions):
                    self._drop(field, "default", f"{_short(name)}.{field['name']}", "it doesn't fit the field's type")

    def notes(self) -> list[str]:
        return [note.replace("{}", first_few(list(dict.fromkeys(places))), 1) for note, places in self._places.items()]

    def _drop(self, element: dict[str, Any], key: str, place: str, reason: str) -> None:
        del element[key]
        self._places[f"The attribute {key} of {{}}: {reason}."].append(place)

    def _definition(self, definition: dict[str, Any]) -> dict[str, Any]:
        name = _legal(definition["name"])
        place, repaired = _short(name), definition | {"name": name}
        if name != definition["name"]:
            self._places["The name of {}: characters that Avro forbids become _."].append(definition["name"])
        if definition["type"] == "error":
            self._places["That {} is an error type: on a topic it is a record."].append(place)
            repaired["type"] = "record"
        if definition["type"] == "enum" and "default" in repaired and repaired["default"] not in repaired["symbols"]:
            self._drop(repaired, "default", place, "it is not one of the symbols")
        if fields := fields_of(definition):
            repaired["fields"] = [self._field(field, f"{place}.{field['name']}") for field in fields]
        return self._attributes(repaired, place, is_type=True)

    def _field(self, field: dict[str, Any], place: str) -> dict[str, Any]:
        return self._attributes(field | {"type": self._type(field["type"], place)}, place, is_type=False)

    def _type(self, type_: Any, place: str) -> Any:
        if isinstance(type_, list):
            return [self._type(branch, place) for branch in type_]
        if isinstance(type_, str):
            return _legal(type_) if is_name(type_) else type_
        kind, repaired = type_["type"], dict(type_)
        if not isinstance(kind, str) or kind not in PRIMITIVES | CONTENTS_KEYS.keys():
            for key in sorted(type_.keys() - {"type"}):
                self._drop(repaired, key, place, "it stands beside a type, where Avro ignores it")
            return self._type(kind, place)
        if kind in CONTENTS_KEYS:
            repaired[CONTENTS_KEYS[kind]] = self._type(type_[CONTENTS_KEYS[kind]], place)
        return repaired if len(self._attributes(repaired, place, is_type=True)) > 1 else kind

    def _attributes(self, element: dict[str, Any], place: str, *, is_type: bool) -> dict[str, Any]:
        if _TEST_DATA in element:
            self._drop(element, _TEST_DATA, place, "it only steers a generator of test data")
        if is_type and element.get("logicalType") == "decimal" and not logical_type(element):
            self._drop(element, "logicalType", place, "Avro ignores a decimal that is not valid")
        if not isinstance(element.get("doc") or "", str):
            self._drop(element, "doc", place, "it is not text")
        aliases = element.get("aliases", [])
        if not isinstance(aliases, list) or not all(each and each == _legal(str(each)) for each in aliases):
            self._drop(element, "aliases", place, "it is not a list of legal names")
        return element


def _short(full_name: str) -> str:
    return full_name.rpartition(".")[2]

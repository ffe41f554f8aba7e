"""The custom properties that say what Protobuf needs and ODCS can't."""

import re
from dataclasses import replace

from gatekeeper.contract.model.fields import MAP_KEY, REPEATED_STEPS, TIMES, UNREADABLE, Field, Kind, Path, show_path
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.model.protobuf import (
    BUILT_IN_PACKAGES,
    DATE,
    DECIMAL,
    INTEGER_RANGES,
    MAX_ENUM_NUMBER,
    MAX_NUMBER,
    PROTOBUF_HINTS,
    SCALARS,
    TIME_OF_DAY,
    TIMESTAMP,
    VALUE_MESSAGES,
    WRAPPERS,
    ProtobufDetail,
)
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.odcs.fields.properties import Declaration, listed
from gatekeeper.contract.yaml.node import Node, suggestion

_LISTS = (Kind.ARRAY, Kind.MAP)
_KEPT_BY_PROTOBUF = range(19_000, 20_000)
# What can hold each kind. The first is the default.
_TYPES: dict[Kind, tuple[str, ...]] = {
    Kind.STRING: ("string",),
    Kind.BYTES: ("bytes",),
    Kind.BOOLEAN: ("bool",),
    Kind.INT: ("int32", "sint32", "sfixed32"),
    Kind.LONG: ("int64", "sint64", "sfixed64", "uint32", "fixed32", "uint64", "fixed64"),
    Kind.FLOAT: ("float",),
    Kind.DOUBLE: ("double",),
    Kind.DECIMAL: (DECIMAL,),
    Kind.DATE: (DATE,),
    Kind.TIME: (TIME_OF_DAY,),
    Kind.TIMESTAMP: (TIMESTAMP,),
}
_KEY_TYPES = ("string", "bool", *INTEGER_RANGES)
_RANGE = re.compile(r"(-?[0-9]{1,10})(?:\s+to\s+(-?[0-9]{1,10}|max))?")


def with_protobuf_detail(record: Field, declarations: dict[Path, Declaration], format_: str) -> Field:
    """The record's fields are already read."""
    if format_ == "protobuf":
        return _HintReader(declarations).field(record, holder="")
    stated = (
        node for each in declarations.values() for name, node in each.custom.own.items() if name in PROTOBUF_HINTS
    )
    if node := next(stated, None):
        message = f"{node.key} has no effect, since the format is {format_}"
        node.warn(Code.FORMAT, message, "set format: protobuf on the Kafka server")
    return record


class _HintReader:
    def __init__(self, declarations: dict[Path, Declaration]) -> None:
        self._declarations = declarations
        custom = declarations[()].custom
        self._package = _dotted(custom.nearest("protobufPackage"))
        if custom.parent:
            _check_names(custom.parent, None)

    def field(self, field: Field, holder: str, siblings: frozenset[str] = frozenset()) -> Field:
        """`holder` is the name of the message that has the field."""
        declared = self._declarations[field.path]
        custom = declared.custom
        _check_names(custom, field)
        _check_shape(field, declared.node, custom)
        type_ = _type(field, declared, self._package) or _own_name(field, holder, siblings)
        oneof = _dotted(custom["protobufOneof"], most_parts=1)
        numbers, names = _reserved(custom["protobufReserved"], is_enum=field.type.kind is Kind.ENUM)
        detail = ProtobufDetail(
            number=self._number(field, declared),
            type=type_,
            is_plain=_is_plain(field, custom, type_),
            oneof=oneof,
            values=self._values(field, declared),
            reserved_numbers=numbers,
            reserved_names=names,
            package=self._package,
        )
        if field.type.kind is Kind.RECORD:
            holder, siblings = type_, frozenset(field.by_name)
        children = tuple(self.field(child, holder, siblings) for child in field.children)
        field = replace(field, protobuf=detail, children=children)
        self._check_numbers(field)
        if field.has_type_name:
            namespace, _, name = f"{self._package}.{type_}".strip(".").rpartition(".")
            return replace(field, type_name=name, namespace=namespace)
        return field

    def _number(self, field: Field, declared: Declaration) -> int | None:
        node = declared.custom["protobufNumber"]
        if not field.path or field.name in REPEATED_STEPS:
            return None
        if "protobufNumber" not in declared.custom.own:
            fix = "add the custom property protobufNumber; it is never taken from the order of the fields"
            declared.node.error(Code.MISSING_KEY, f"{show_path(field.path)} has no field number", fix)
        return node.parsed(_field_number)

    def _values(self, field: Field, declared: Declaration) -> tuple[tuple[str, int], ...]:
        node = declared.custom["protobufEnum"]
        if field.type.kind is not Kind.ENUM:
            return ()
        example = f"such as {{{field.type.symbols[0]}: 1}}"
        if node and not node.is_mapping:
            node.error(Code.INVALID_VALUE, "protobufEnum must be a mapping", f"give each value its number, {example}")
        elif lacking := [symbol for symbol in field.type.symbols if not node[symbol]]:
            message = f"the value {lacking[0]} of {show_path(field.path)} has no number"
            fix = f"give each value its number in the custom property protobufEnum, {example}"
            (node or declared.node).error(Code.MISSING_KEY, message, fix)
        for name in (each for each in node.names() if not AVRO_NAME.fullmatch(each)):
            node[name].error(Code.INVALID_NAME, f"{name!r} is not a legal name for an enum's value")
        numbers = ((name, node[name].parsed(_enum_number)) for name in node.names())
        return tuple((name, number) for name, number in numbers if number is not None)

    def _check_numbers(self, holder: Field) -> None:
        detail = holder.protobuf
        owners: dict[int, str] = {}
        for child in holder.children:
            if (number := child.protobuf.number) is None:
                continue
            node = self._declarations[child.path].custom["protobufNumber"]
            if owners.setdefault(number, child.name) != child.name:
                message = f"{child.name} and {owners[number]} both have the number {number}"
                node.error(Code.DUPLICATE_NAME, message, "give the newer field a number that was never used")
            elif detail.reserves(number):
                node.error(Code.INVALID_VALUE, f"the number {number} is reserved", "choose one that was never used")
            elif child.name in detail.reserved_names:
                node.error(Code.INVALID_NAME, f"the name {child.name} is reserved", "choose another")
        for name, number in detail.values:
            if detail.reserves(number) or name in detail.reserved_names:
                node = self._declarations[holder.path].custom["protobufEnum"][name]
                node.error(Code.INVALID_VALUE, f"{name} or its number is reserved", "choose one that was never used")


def _check_names(custom: CustomProperties, field: Field | None) -> None:
    """With no field, the custom properties are the contract's."""
    for name, node in custom.own.items():
        if name not in PROTOBUF_HINTS:
            if name.lower().startswith("protobuf"):
                node.error(Code.UNKNOWN_SETTING, f"there is no setting {name!r}", suggestion(name, PROTOBUF_HINTS))
        elif not node:
            node.error(Code.MISSING_KEY, f"{name} has no value", "add one, or remove it")
        elif place := _proper_place(name, field):
            node.error(Code.INVALID_VALUE, f"{name} belongs on {place}", "move it, or remove it")


def _proper_place(name: str, field: Field | None) -> str:
    """Empty if the hint is in it."""
    kind = field.type.kind if field else None
    is_property = bool(field and field.path and field.name not in REPEATED_STEPS)
    fits, place = {
        "protobufNumber": (is_property, "a property"),
        "protobufType": (kind and kind not in _LISTS, "an object or a property, or on its items, key or value"),
        "protobufPresence": (not field or not field.path or is_property, "the contract, an object or a property"),
        "protobufOneof": (is_property and kind not in _LISTS, "a property that is no array or map"),
        "protobufEnum": (kind is Kind.ENUM, "a property with physicalType: enum, and its values under enum"),
        "protobufReserved": (kind in (Kind.RECORD, Kind.ENUM), "an object, or a property that is an object or an enum"),
        "protobufPackage": (not field or not field.path, "the contract or an object"),
    }[name]
    return "" if fits else place


def _check_shape(field: Field, node: Node, custom: CustomProperties) -> None:
    if field.type.kind in UNREADABLE:
        node.error(Code.UNKNOWN_TYPE, f"Protobuf has no {field.type}", "use a property for each, with protobufOneof")
    if field.default_json is not None:
        message = "a Protobuf field can't have a default other than its zero"
        custom["avroDefault"].error(Code.INVALID_DEFAULT, message, "remove it")
    if not field.path:
        return
    if field.name not in REPEATED_STEPS:
        if not AVRO_NAME.fullmatch(field.name):
            fix = f"set physicalName: {legal_name(field.name)}"
            node.error(Code.INVALID_NAME, f"{field.name!r} is not a legal Protobuf name", fix)
    elif field.type.kind in _LISTS:
        fix = "put the inner one in a property of an object"
        node.error(Code.UNKNOWN_TYPE, "in Protobuf, an array or a map can't hold an array or a map", fix)
    elif field.name == MAP_KEY and field.type.kind is Kind.ENUM:
        node.error(Code.UNKNOWN_TYPE, "in Protobuf, a map's keys can't be an enum", "remove physicalType")


def _type(field: Field, declared: Declaration, package: str) -> str:
    """Empty where a message or an enum is left to take its field's name, and for an array or a map."""
    kind, node = field.type.kind, declared.custom["protobufType"]
    is_key = field.path[-1:] == (MAP_KEY,)
    choices = _KEY_TYPES if is_key else _TYPES.get(field.epoch.number if field.epoch else kind, ())
    if kind in _LISTS or not (stated := _dotted(node)):
        if (physical := declared.node["physicalType"].word()) in choices:
            return physical
        if kind in TIMES and not field.epoch and physical in SCALARS | {"long", "bigint"}:
            fix = "for a number, set gatekeeper.epochUnit; for text, use logicalType: string"
            declared.node["physicalType"].error(Code.UNKNOWN_TYPE, f"a {kind} in Protobuf is a {choices[0]}", fix)
        return "uint64" if kind is Kind.LONG and declared.physical.is_uint64 else "".join(choices[:1])
    if stated not in SCALARS | VALUE_MESSAGES and kind in (Kind.RECORD, Kind.ENUM, Kind.BYTES):
        return stated if stated.startswith(BUILT_IN_PACKAGES) else stated.removeprefix(f"{package}.")
    if (stated if is_key else WRAPPERS.get(stated, stated)) not in choices:
        fix = f"use {', '.join(choices) or 'a name of your own'}, or change the property's type"
        node.error(Code.UNKNOWN_TYPE, f"{stated} doesn't suit this property's type, which is {field.type}", fix)
    return stated


def _own_name(field: Field, holder: str, siblings: frozenset[str]) -> str:
    """Declared within its holder, where no other message's types can clash with it."""
    if not field.has_type_name:
        return ""
    if not field.path:
        return field.type_name
    own = next(step for step in reversed(field.path) if step not in REPEATED_STEPS)
    name = legal_name("".join(word[:1].upper() + word[1:] for word in own.split("_")))
    return f"{holder}.{name}{'Type' * (name in siblings)}"


def _is_plain(field: Field, custom: CustomProperties, type_: str) -> bool:
    if field.type.kind in _LISTS or not field.path or field.name in REPEATED_STEPS:
        return True
    is_implicit = custom.nearest("protobufPresence").parsed(_is_implicit)
    if (type_ in SCALARS or field.type.kind is Kind.ENUM) and not custom["protobufOneof"]:
        return field.required if is_implicit is None else is_implicit
    if is_implicit and custom["protobufPresence"] and field.type.kind is not Kind.RECORD:
        message = "a message, or a member of a oneof, always has explicit presence"
        custom["protobufPresence"].error(Code.INVALID_VALUE, message, "remove protobufPresence")
    return False


def _reserved(node: Node, *, is_enum: bool) -> tuple[tuple[tuple[int, int], ...], tuple[str, ...]]:
    least, most = (-MAX_ENUM_NUMBER - 1, MAX_ENUM_NUMBER) if is_enum else (1, MAX_NUMBER)
    ranges, names = [], set()
    for entry in listed(node) if node.is_list or node.prose().startswith("[") else [node] if node else []:
        text = entry.text()
        found = _RANGE.fullmatch(text)
        first, last = (int(found[1]), most if found[2] == "max" else int(found[2] or found[1])) if found else (1, 0)
        if least <= first <= last <= most:
            ranges.append((first, last))
        elif AVRO_NAME.fullmatch(text):
            names.add(text)
        else:
            fix = "list numbers, ranges and names, as in [4, 9 to 11, coupon]"
            entry.error(Code.INVALID_VALUE, f"{text!r} can't be reserved", fix)
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):  # protoc refuses ranges that overlap.
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged), tuple(sorted(names))


def _dotted(node: Node, most_parts: int = 100) -> str:
    text = node.text().removeprefix(".")
    parts = text.split(".")
    if node and (len(parts) > most_parts or not all(map(AVRO_NAME.fullmatch, parts))):
        node.error(Code.INVALID_NAME, f"{text!r} is not a legal Protobuf name", "use letters, digits and '_'")
        return ""
    return text


def _is_implicit(text: str) -> bool:
    if text.strip().lower() not in ("explicit", "implicit"):
        raise ValueError(f"{text!r} is neither explicit nor implicit")
    return text.strip().lower() == "implicit"


def _field_number(text: str) -> int:
    number = _whole(text, 1, MAX_NUMBER)
    if number in _KEPT_BY_PROTOBUF:
        raise ValueError("Protobuf keeps the numbers from 19000 to 19999 for itself")
    return number


def _enum_number(text: str) -> int:
    return _whole(text, -MAX_ENUM_NUMBER - 1, MAX_ENUM_NUMBER)


def _whole(text: str, least: int, most: int) -> int:
    if not (re.fullmatch(r"-?[0-9]{1,10}", text.strip()) and least <= int(text) <= most):
        raise ValueError(f"{text!r} is not a whole number from {least} to {most}")
    return int(text)

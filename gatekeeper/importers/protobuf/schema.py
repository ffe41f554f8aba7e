"""A Protobuf schema to a draft that compiles back to the same bytes on the wire."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, EnumDescriptorProto

from gatekeeper.contract.model.fields import Kind
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.model.protobuf import DATE, DECIMAL, MAX_ENUM_NUMBER, MAX_NUMBER, SCALARS, WRAPPERS
from gatekeeper.contract.odcs.fields.personal import RESTRICTED, marked
from gatekeeper.contract.odcs.fields.properties import type_name
from gatekeeper.errors import UsageError
from gatekeeper.formats.protobuf.schema.built_in import BUILT_IN_FILES
from gatekeeper.formats.protobuf.schema.compiler import holder_name, json_name
from gatekeeper.formats.protobuf.schema.loader import PARAMS_OPTION, ProtoSchema, load_schema
from gatekeeper.formats.protobuf.schema.types import is_map, item_type, map_parts, oneof_of, written_type
from gatekeeper.importers.draft import Draft, Element, kafka_servers, stated, topic_named_after

# Beyond these, a message is not described. Each use of one is written out, which can multiply without end.
_MAX_LEVELS = 20
_MAX_REPEATED_PROPERTIES = 1000
_IMPLIED = ("string", "bool", "int32", "double")
_UNREAD = ("Any", "Struct", "Value", "ListValue")
_RULE_OPTION = re.compile(r"(buf\.)?validate\b|google\.api\.field_behavior|confluent\.\w+_meta\.rules")


def protobuf_draft(text: str, *, topic: str | None = None, messages: Collection[str] | None = None) -> Draft:
    """`messages` are full names. Without them, it drafts those that no other message holds. Raises UsageError."""
    try:
        schema = load_schema(text)
    except ValueError as fault:
        raise UsageError(f"this Protobuf schema can't be read: {fault}") from None
    chosen = _outermost(schema) if messages is None else _named(schema, messages)
    if not chosen:
        raise UsageError("this Protobuf schema has no message with a field")
    words = chosen[0].name if len(chosen) == 1 else schema.own.descriptor.package or chosen[0].name
    topic = topic or topic_named_after(words)
    draft = Draft(topic, [], {"servers": kafka_servers("protobuf")})
    if messages is None and len(chosen) > 1:
        names = first_few([each.name for each in chosen])
        draft.assumed.append(
            f"{names} are the topic's event types, as no other message holds them. Delete any that isn't."
        )
    if any(file.has_extensions for file in schema.files.values()):
        draft.left_out.append("Extensions: a field that one adds is read as an unknown field.")
    drafter, namesakes = _MessageDrafter(schema, draft), Counter(each.name for each in chosen)
    draft.objects += [drafter.object(each, topic, is_namesake=namesakes[each.name] > 1) for each in chosen]
    return draft


def _outermost(schema: ProtoSchema) -> list[Descriptor]:
    def held(message: Descriptor) -> Iterator[str]:
        for field in message.fields:
            inner = (map_parts(field)[1] if is_map(field) else field).message_type
            if inner and not f"{message.full_name}.".startswith(f"{inner.full_name}."):
                yield inner.full_name

    used = {name for message in schema.messages for name in held(message)}
    filled = [each for each in schema.top_messages if each.fields]
    return (
        [each for each in filled if each.full_name not in used]
        or filled[:1]
        or [each for each in schema.messages if each.fields][:1]
    )


def _named(schema: ProtoSchema, names: Collection[str]) -> list[Descriptor]:
    known = {each.full_name: each for each in schema.messages}
    if missing := sorted(set(names) - known.keys()):
        raise UsageError(f"this Protobuf schema has no message {missing[0]}; it has {first_few(list(known)) or 'none'}")
    return [each for name, each in known.items() if name in names]


class _MessageDrafter:
    def __init__(self, schema: ProtoSchema, draft: Draft) -> None:
        self._schema, self._draft = schema, draft
        self._package = schema.own.descriptor.package
        self._is_implicit = schema.own.descriptor.syntax == "proto3"
        self._holders: dict[str, str] = {}
        self._written: set[str] = set()
        self._repeated_properties = 0

    def object(self, message: Descriptor, topic: str, *, is_namesake: bool) -> Element:
        own = self._name(message)
        name = own.replace(".", "_") if is_namesake else message.name
        hints = stated(
            protobufPackage=self._package,
            protobufType=own != type_name(name) and own,
            protobufPresence=self._is_implicit and "implicit",
            protobufReserved=_reserved(message),
        )
        return {
            "name": name,
            "physicalName": topic,
            "logicalType": "object",
            **stated(description=self._schema.comment(message), customProperties=_custom(hints)),
            "properties": self._properties(message, ()),
        }

    def _properties(self, message: Descriptor, around: tuple[str, ...]) -> list[Element]:
        self._repeated_properties += len(message.fields) * (message.full_name in self._written)
        self._written.add(message.full_name)
        self._note_rules(message)
        properties, spellings = [], set()
        for field in message.fields:
            if written_type(field) == "group":
                self._draft.left_out.append(f"{message.name}.{field.name} is a group, which proto3 can't write.")
                continue
            # Only proto2 allows both a_b and aB. No name is sent, so one can give way.
            renamed = json_name(field.name) in spellings and f"{field.name}_{field.number}"
            spellings.add(json_name(field.name))
            element = self._property(field, (*around, message.full_name))
            properties.append({"name": field.name} | stated(physicalName=renamed) | element)
        return properties

    def _property(self, field: FieldDescriptor, around: tuple[str, ...]) -> Element:
        hints: Element = {"protobufNumber": field.number} | stated(protobufOneof=oneof_of(field))
        if is_map(field):
            key, value = map_parts(field)
            key_hints = stated(protobufType=written_type(key) != "string" and written_type(key))
            keys = {"logicalType": "string"} | stated(customProperties=_custom(key_hints))
            element, contents = {"logicalType": "map"}, {"map": {"key": keys, "value": self._entry(value, around)}}
        elif field.is_repeated:
            element, contents = {"logicalType": "array"}, {"items": self._entry(field, around)}
        else:
            element, own, contents = self._typed(field, around)
            hints |= own
            is_implied = not field.has_presence if self._is_implicit else field.has_presence and not field.is_required
            if not (field.message_type or oneof_of(field) or is_implied):
                hints["protobufPresence"] = "explicit" if field.has_presence else "implicit"
        self._note_rules(field)
        is_redacted = ("debug_redact", "true") in self._schema.options(field) or field.GetOptions().debug_redact
        described = stated(
            required=field.is_required,
            description=self._schema.comment(field),
            deprecated=field.GetOptions().deprecated,
            classification=marked("", self._schema.tags(field)) or RESTRICTED * is_redacted,
            customProperties=_custom(hints),
        )
        return element | described | contents

    def _entry(self, field: FieldDescriptor, around: tuple[str, ...]) -> Element:
        element, hints, contents = self._typed(field, (*around, ""))
        return element | stated(customProperties=_custom(hints)) | contents

    def _typed(self, field: FieldDescriptor, around: tuple[str, ...]) -> tuple[Element, Element, Element]:
        """One value's own keys, its custom properties, and its contents."""
        name, type_ = written_type(field), item_type(field)
        element: Element = {"logicalType": type_.logical_type}
        if enum := field.enum_type:
            numbers = {value.name: value.number for value in enum.values}
            hints = stated(protobufType=self._name(enum), protobufEnum=numbers, protobufReserved=_reserved(enum))
            return element | {"physicalType": "enum"}, hints, {"enum": [{"value": symbol} for symbol in numbers]}
        if field.message_type and type_.kind is Kind.RECORD:
            return self._message(field, field.message_type, around)
        if (scalar := WRAPPERS.get(name, name)) in SCALARS:
            physical = stated(physicalType=scalar not in _IMPLIED and scalar)
            return element | physical, stated(protobufType=name in WRAPPERS and name), {}
        if name == DATE:
            self._draft.assumed.append(
                f"{field.name} is a whole date, though {DATE} may leave out its year or its day."
            )
            return element, {}, {}
        return element | {"physicalType": self._decimal(field) if name == DECIMAL else str(type_)}, {}, {}

    def _decimal(self, field: FieldDescriptor) -> str:
        options = self._schema.options(field)
        keys, values = ([it for name, it in options if name == f"{PARAMS_OPTION}.{part}"] for part in ("key", "value"))
        params = dict(zip(keys, values, strict=False))
        precision, scale = params.get("precision", "38"), params.get("scale", "")
        if re.fullmatch("[1-9][0-9]{0,2},[0-9]{1,3}", f"{precision},{scale}") and int(scale) <= int(precision):
            return f"decimal({precision},{scale})"
        return str(item_type(field))

    def _message(
        self, field: FieldDescriptor, message: Descriptor, around: tuple[str, ...]
    ) -> tuple[Element, Element, Element]:
        hints: Element = {"protobufType": self._name(message)}
        if message.file.name.startswith("google/protobuf/") and message.name in _UNREAD:
            why = "its type doesn't say what it holds"
        elif message.full_name in around:
            why = f"{message.name} holds itself"
        elif len(around) > _MAX_LEVELS:
            why = "it nests too deeply"
        elif message.full_name in self._written and self._repeated_properties > _MAX_REPEATED_PROPERTIES:
            why = f"{message.name} is used too often to be written out each time"
        elif properties := self._properties(message, around):
            hints |= stated(protobufReserved=_reserved(message))
            return {"logicalType": "object"}, hints, {"properties": properties}
        else:
            why = ""
        if why:
            self._draft.left_out.append(f"The fields within {field.full_name}, since {why}. No rule can read them.")
        return {"logicalType": "object", "physicalType": "bytes"}, hints, {}

    def _name(self, type_: Descriptor | EnumDescriptor) -> str:
        """A contract compiles to one file, so another package's types move into a message that stands for it."""
        package, name = type_.file.package, str(type_.full_name)
        if type_.file.name in BUILT_IN_FILES:
            return name
        within = name.removeprefix(f"{package}.")
        if package == self._package:
            return name if within.startswith(f"{package}.") else within
        if package not in self._holders:
            holder = holder_name(package)
            while holder in self._holders.values() or self._is_declared(holder):
                holder += "_"
            self._holders[package] = holder
            source = f"the package {package}" if package else "files with no package"
            self._draft.assumed.append(
                f"A contract compiles to one .proto file, so the types of {source} move into a message {holder}. "
                "That changes no bytes."
            )
        return f"{self._holders[package]}.{within}"

    def _is_declared(self, name: str) -> bool:
        files = (each.descriptor for each in self._schema.files.values() if each.descriptor.package == self._package)
        return any(name in {it.name for it in file.message_type} | {it.name for it in file.enum_type} for file in files)

    def _note_rules(self, element: Descriptor | FieldDescriptor) -> None:
        names = [name for name, _ in self._schema.options(element)]
        if "default" in names:
            self._draft.left_out.append(f"The default of {element.full_name}: where it is not set, it is null.")
        if rules := [name for name in dict.fromkeys(names) if _RULE_OPTION.match(name)]:
            self._draft.left_out.append(f"The rules in the options of {element.full_name}: {first_few(rules)}.")


def _reserved(type_: Descriptor | EnumDescriptor) -> list[int | str]:
    is_enum = isinstance(type_, EnumDescriptor)
    declared: Any = EnumDescriptorProto() if is_enum else DescriptorProto()
    type_.CopyToProto(declared)
    least, most = (-MAX_ENUM_NUMBER - 1, MAX_ENUM_NUMBER) if is_enum else (1, MAX_NUMBER)
    # Only an enum's range includes its end.
    spans = [(max(each.start, least), min(each.end - (not is_enum), most)) for each in declared.reserved_range]
    numbers = [a if a == b else f"{a} to {'max' if b == most else b}" for a, b in spans if a <= b]
    return [*numbers, *(name for name in declared.reserved_name if name.isascii() and name.isidentifier())]


def _custom(hints: Element) -> list[Element]:
    return [{"property": name, "value": value} for name, value in hints.items()]

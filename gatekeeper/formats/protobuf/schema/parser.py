"""A `.proto` file's text to a descriptor, which Google's library then checks.

protoc would do the same, but only from files on a disk, and it refuses text that registries hold: map entries that
are written out, as Confluent's Java client writes them, and options whose own file is not at hand.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.descriptor_pb2 import (
    EDITION_2023,
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from gatekeeper.contract.model.protobuf import MAX_ENUM_NUMBER, MAX_NUMBER, SCALARS
from gatekeeper.formats.protobuf.schema.tokens import Token, tokens

MAX_NESTING = 64
MAX_NAME_LENGTH = 500
_LABELS = ("optional", "required", "repeated")
_WIRE_FEATURES = ("field_presence", "enum_type", "repeated_field_encoding", "utf8_validation", "message_encoding")
_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19}")

Options = list[tuple[str, str]]
"""Each value that is set, under its whole dotted name."""


@dataclass
class ProtoFile:
    """Beside the descriptor, each element is known by its name within the package."""

    descriptor: FileDescriptorProto
    comments: dict[str, str] = field(default_factory=dict)
    options: dict[str, Options] = field(default_factory=dict)
    """Of fields and messages."""
    places: dict[str, Token] = field(default_factory=dict)
    """Where each field's type is named."""
    implied_entries: set[str] = field(default_factory=set)
    """The messages that only `map<>` declares."""
    has_extensions: bool = False


def parse_proto(text: str) -> ProtoFile:
    """Types are named as they are written. Raises ProtoSyntaxError."""
    return _ProtoParser(tokens(text)).file()


def entry_name(field_name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in field_name.split("_")) + "Entry"


class _ProtoParser:
    def __init__(self, found: list[Token]) -> None:
        self._tokens, self._at = found, 0
        self._file = ProtoFile(FileDescriptorProto())

    def file(self) -> ProtoFile:
        file = self._file.descriptor
        while self._peek().text:
            if self._take("syntax") or self._take("edition"):
                self._syntax(file)
            elif self._take("package"):
                file.package = self._name()
                self._need(";")
            elif self._take("import"):
                _ = self._take("public") or self._take("weak") or self._take("option")
                file.dependency.append(self._text())
                self._need(";")
            elif self._take("option"):
                _set_features(file, self._option_statement())
            elif self._take("service"):
                self._skip_block()
            elif not (self._take(";") or self._declaration(file.message_type, file.enum_type, "")):
                raise self._peek().fault(f"expected a message, an enum or an import, found {self._peek()}")
        return self._file

    def _syntax(self, file: FileDescriptorProto) -> None:
        self._need("=")
        place, version = self._peek(), self._text()
        if version in ("2023", "2024"):  # They write the same bytes.
            file.syntax, file.edition = "editions", EDITION_2023
        elif version in ("proto2", "proto3"):
            file.syntax = version
        else:
            raise place.fault(f"{place} is not proto2, proto3, or the edition 2023 or 2024")
        self._need(";")

    def _declaration(self, messages: Any, enums: Any, scope: str) -> bool:
        start, skipped = self._peek(), int(self._peek().text in ("export", "local"))
        keyword = self._peek(skipped).text
        if keyword == "extend" and self._peek(2).text != "=":
            self._file.has_extensions = True
            self._skip_block()
            return True
        if keyword not in ("message", "enum") or self._peek(skipped + 2).text == "=":
            return False
        self._at += skipped + 1
        name = self._word()
        self._file.comments[scope + name] = start.above or self._peek().beside
        if keyword == "enum":
            self._enum(enums.add(name=name))
        else:
            self._message(messages.add(name=name), f"{scope}{name}.")
        return True

    def _statements(self) -> Iterator[None]:
        opening = self._need("{")
        while not self._take("}"):
            if not self._peek().text:
                raise opening.fault("this brace is never closed")
            if not self._take(";"):
                yield

    def _message(self, message: DescriptorProto, scope: str) -> None:
        if scope.count(".") > MAX_NESTING:
            raise self._peek().fault(f"messages nest more than {MAX_NESTING} levels deep")
        self._check_length(scope)
        for _ in self._statements():
            if self._take("option"):
                options = self._option_statement()
                self._file.options.setdefault(scope[:-1], []).extend(options)
                if ("map_entry", "true") in options:
                    message.options.map_entry = True
            elif self._take("reserved"):
                self._reserved(message, MAX_NUMBER)
            elif self._take("extensions"):
                for first, last in self._ranges(MAX_NUMBER):
                    message.extension_range.add(start=first, end=last + 1)
                self._field_options()
                self._need(";")
            elif self._peek().text == "oneof" and self._peek(2).text == "{":
                self._oneof(message, scope)
            elif not self._declaration(message.nested_type, message.enum_type, scope):
                self._field(message, scope)
        taken = {each.name for each in (*message.field, *message.oneof_decl)}  # type: ignore[attr-defined]
        for optional in (each for each in message.field if each.proto3_optional):
            # A descriptor gives each a oneof of its own, after the real ones.
            name = f"_{optional.name.removeprefix('_')}"
            while name in taken:
                name = f"X{name}"
            taken.add(name)
            optional.oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=name)

    def _oneof(self, message: DescriptorProto, scope: str) -> None:
        self._need("oneof")
        message.oneof_decl.add(name=self._word())
        for _ in self._statements():
            if self._take("option"):
                self._option_statement()
            else:
                member = self._field(message, scope)
                member.oneof_index = len(message.oneof_decl) - 1
                member.ClearField("proto3_optional")

    def _field(self, message: DescriptorProto, scope: str) -> FieldDescriptorProto:
        start = self._peek()
        label = next((each for each in _LABELS if self._take(each)), "")
        found = message.field.add(label=f"LABEL_{label.upper() or 'OPTIONAL'}")
        if label == "optional" and self._file.descriptor.syntax == "proto3":
            found.proto3_optional = True
        place, type_, entry = self._peek(), self._name(), None
        if type_ == "map" and self._take("<"):
            entry = self._map_entry(message)
        found.name = self._word()
        self._need("=")
        found.number = self._integer(1, MAX_NUMBER)
        options = self._field_options()
        if entry is not None:
            entry.name = found.type_name = entry_name(found.name)
            found.label = FieldDescriptorProto.LABEL_REPEATED
            self._file.implied_entries.add(scope + entry.name)
            self._file.places[f"{scope}{entry.name}.value"] = place
        elif type_ == "group" and self._peek().text == "{":
            found.type, found.type_name, found.name = FieldDescriptorProto.TYPE_GROUP, found.name, found.name.lower()
        else:
            _set_type(found, type_)
        if found.type == FieldDescriptorProto.TYPE_GROUP:
            self._message(message.nested_type.add(name=found.type_name), f"{scope}{found.type_name}.")
        else:
            beside = self._need(";").beside
            self._file.comments[scope + found.name] = start.above or beside
        self._file.places[scope + found.name], self._file.options[scope + found.name] = place, options
        for name, value in options:
            if name in ("packed", "deprecated"):
                setattr(found.options, name, value == "true")
        _set_features(found, options)
        return found

    def _map_entry(self, message: DescriptorProto) -> DescriptorProto:
        entry = message.nested_type.add()
        entry.options.map_entry = True
        for number, name, end in ((1, "key", ","), (2, "value", ">")):
            _set_type(entry.field.add(name=name, number=number, label="LABEL_OPTIONAL"), self._name())
            self._need(end)
        return entry

    def _enum(self, enum: EnumDescriptorProto) -> None:
        for _ in self._statements():
            is_value = self._peek(1).text == "="
            if not is_value and self._take("option"):
                _set_features(enum, self._option_statement())
            elif not is_value and self._take("reserved"):
                self._reserved(enum, MAX_ENUM_NUMBER)
            else:
                name = self._word()
                self._need("=")
                enum.value.add(name=name, number=self._integer(-MAX_ENUM_NUMBER - 1, MAX_ENUM_NUMBER))
                self._field_options()
                self._need(";")
        if len({each.number for each in enum.value}) < len(enum.value):
            enum.options.allow_alias = True

    def _reserved(self, holder: DescriptorProto | EnumDescriptorProto, most: int) -> None:
        if self._peek().kind in ("text", "word"):
            while True:
                holder.reserved_name.append(self._text() if self._peek().kind == "text" else self._word())
                if not self._take(","):
                    break
        else:
            for first, last in self._ranges(most):  # Only an enum's range includes its end.
                holder.reserved_range.add(start=first, end=last + isinstance(holder, DescriptorProto))
        self._need(";")

    def _ranges(self, most: int) -> Iterator[tuple[int, int]]:
        while True:
            first = last = self._integer(1 if most == MAX_NUMBER else -most - 1, most)
            if self._take("to"):
                last = most if self._take("max") else self._integer(first, most)
            yield first, last
            if not self._take(","):
                return

    def _option_statement(self) -> Options:
        options = self._option()
        self._need(";")
        return options

    def _field_options(self) -> Options:
        options: Options = []
        if self._take("["):
            options += self._option()
            while self._take(","):
                options += self._option()
            self._need("]")
        return options

    def _option(self) -> Options:
        parts = []
        while True:
            if self._take("("):
                parts.append(self._name().removeprefix("."))
                self._need(")")
            else:
                parts.append(self._word())
            if not self._take("."):
                break
        self._need("=")
        return list(self._value(".".join(parts), 0))

    def _value(self, name: str, depth: int) -> Iterator[tuple[str, str]]:
        """An option's, which may be a message in Protobuf's text format."""
        if depth > MAX_NESTING:
            raise self._peek().fault(f"an option nests more than {MAX_NESTING} levels deep")
        name, end = name[:MAX_NAME_LENGTH], {"{": "}", "<": ">", "[": "]"}.get(self._peek().text)
        if not end:
            sign = "-" if self._take("-") else ""
            if self._peek().kind == "number":
                self._at += 1
                yield name, sign + self._peek(-1).text
            else:
                yield name, self._text() if self._peek().kind == "text" else sign + self._name()
            return
        self._at += 1
        while not self._take(end):
            yield from self._value(name if end == "]" else f"{name}.{self._key()}", depth + 1)
            _ = self._take(",") or self._take(";")

    def _key(self) -> str:
        if self._take("["):
            key = self._name()
            while self._take("/"):
                key = self._name()
            self._need("]")
        else:
            key = self._word()
        self._take(":")
        return key

    def _skip_block(self) -> None:
        """Services and extensions say nothing about a message's own fields."""
        start, depth = self._peek(), 0
        while text := self._peek().text:
            self._at += 1
            depth += (text == "{") - (text == "}")
            if text == "}" and depth <= 0:
                return
        raise start.fault("this block is never closed")

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def _take(self, text: str) -> bool:
        is_next = self._peek().text == text
        self._at += is_next
        return is_next

    def _need(self, text: str) -> Token:
        if not self._take(text):
            raise self._peek().fault(f"expected {text!r}, found {self._peek()}")
        return self._peek(-1)

    def _next(self, kind: str, wanted: str) -> str:
        token = self._peek()
        if token.kind != kind:
            raise token.fault(f"expected {wanted}, found {token}")
        self._at += 1
        return token.text

    def _word(self) -> str:
        self._check_length(self._peek().text)
        return self._next("word", "a name")

    def _name(self) -> str:
        name = "." * self._take(".") + self._word()
        while self._take("."):
            name += f".{self._word()}"
            self._check_length(name)
        return name

    def _check_length(self, name: str) -> None:
        if len(name) > MAX_NAME_LENGTH:
            raise self._peek().fault(f"a name is longer than {MAX_NAME_LENGTH} characters")

    def _text(self) -> str:
        parts = [self._next("text", "a string in quotes")]
        while self._peek().kind == "text":
            parts.append(self._next("text", ""))
        return "".join(part[1:-1] for part in parts)

    def _integer(self, least: int, most: int) -> int:
        place, sign = self._peek(), -1 if self._take("-") else 1
        text = self._next("number", "a number")
        base = 16 if text[:2].lower() == "0x" else 8 if text.startswith("0") else 10
        if not (_INTEGER.fullmatch(text) and least <= sign * int(text, base) <= most):
            raise place.fault(f"expected a whole number from {least} to {most}, found {self._peek(-1)}")
        return sign * int(text, base)


def _set_type(found: FieldDescriptorProto, name: str) -> None:
    if name in SCALARS:
        found.type = FieldDescriptorProto.Type.Value(f"TYPE_{name.upper()}")
    else:
        found.type_name = name


def _set_features(holder: FileDescriptorProto | FieldDescriptorProto | EnumDescriptorProto, options: Options) -> None:
    for name, value in options:
        if name.startswith("features.") and (feature := name.removeprefix("features.")) in _WIRE_FEATURES:
            setattr(holder.options.features, feature, value)

"""A topic's fields to a `.proto` file. The same fields always give the same text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import REPEATED_STEPS, Field, Kind, show_path
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.contract.model.literals import escape_unprintable
from gatekeeper.contract.model.protobuf import BUILT_IN_PACKAGES, SCALARS, ProtobufDetail
from gatekeeper.formats.protobuf.schema.built_in import file_declaring

_INDENT = "  "


def proto_text(topic: Topic, *, docs: bool = True) -> str:
    """What `compile` writes and `register` stores. The messages of the topic's objects come first, in their order."""
    return CompiledProto(topic, docs=docs).text


def message_name(topic: Topic, chosen: Topic) -> str:
    """The full name that one of the topic's objects has in `proto_text(topic)`."""
    records = dict(zip((each.event_type for each in topic.objects), _in_one_package(topic), strict=True))
    return f"{topic.objects[0].record.protobuf.package}.{records[chosen.event_type].protobuf.type}".removeprefix(".")


def holder_name(package: str) -> str:
    """Of the message that stands for another package, since a file has only one."""
    return "".join(word[:1].upper() + word[1:] for word in re.split("[._]", package)) + "Types"


def _in_one_package(topic: Topic) -> list[Field]:
    """The first object's. Another package's own messages stay at the top, where their names are free."""
    records = [each.record for each in topic.objects]
    own = records[0].protobuf.package
    fields = [*(each for record in records if record.protobuf.package == own for each in record.walk()), *records]
    owners = {each.protobuf.type.partition(".")[0]: each.protobuf.package for each in reversed(fields)}

    def moved(field: Field) -> Field:
        name, package = field.protobuf.type, field.protobuf.package
        is_declared = name and name not in SCALARS and not name.startswith(BUILT_IN_PACKAGES)
        if is_declared and owners.get(name.partition(".")[0]) != package:
            name = f"In{holder_name(package)}.{name}"
        return replace(field, protobuf=replace(field.protobuf, type=name), children=tuple(map(moved, field.children)))

    return [each if each.protobuf.package == own else moved(each) for each in records]


def json_name(name: str) -> str:
    """protoc refuses two fields of a message that have the same."""
    return re.sub(r"_+(.?)", lambda found: found[1].upper(), name)


def enum_values(enum: Field) -> list[tuple[str, int]]:
    """With a zero first, as proto3 demands."""
    values = sorted(enum.protobuf.values, key=lambda value: value[1] != 0)
    if values and values[0][1] == 0:
        return values
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", enum.type_name).upper() + "_UNSPECIFIED"
    while name in dict(values) or name in enum.protobuf.reserved_names:
        name += "_"
    return [(name, 0), *values]


@dataclass
class _Declared:
    """A message or an enum. One that no field describes is an empty message, which holds others or is not read."""

    source: Field | None = None
    nested: dict[str, "_Declared"] = field(default_factory=dict)


class CompiledProto:
    """Where there are `faults`, the text is not what the contract means."""

    def __init__(self, topic: Topic, *, docs: bool = True) -> None:
        self.faults: list[Finding] = []
        self._package = topic.objects[0].record.protobuf.package
        self._file = _Declared()
        self._imports: set[str] = set()
        self._inner_names: set[str] = set()
        self.records = _in_one_package(topic)
        for record in self.records:
            self._declaration(record.protobuf.type).source = record
        for record in self.records:
            self._declare(record)
        sections = [
            ['syntax = "proto3";'],
            [f"package {self._package};"] * bool(self._package),
            [f'import "{name}";' for name in sorted(self._imports)],
            *(self._lines(name, each, docs=docs) for name, each in self._file.nested.items()),
        ]
        self.text = "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    def _declaration(self, name: str) -> _Declared:
        found = self._file
        self._inner_names.update(name.split(".")[1:])
        for part in name.split("."):
            found = found.nested.setdefault(part, _Declared())
        return found

    def _declare(self, field: Field) -> None:
        name = field.protobuf.type
        if name.startswith(BUILT_IN_PACKAGES) and field.path:
            if file := file_declaring(name):
                self._imports.add(file)
            else:
                self._fault(field, Code.UNKNOWN_TYPE, f"there is no built-in type {name}", "correct protobufType")
            return
        if name and name not in SCALARS:
            declared = self._declaration(name)
            if field.has_type_name:
                declared.source = first = declared.source or field
                if first is not field and _shape(first) != _shape(field):
                    message = f"the type {name} is described otherwise on line {first.position.line}"
                    fix = "make the same change wherever it is used, or give this one another protobufType"
                    self._fault(field, Code.DUPLICATE_NAME, message, fix)
        for child in field.children:
            self._declare(child)

    def _fault(self, field: Field, code: Code, message: str, fix: str) -> None:
        self.faults.append(error(field.position, code, f"{show_path(field.path) or field.label}: {message}", fix))

    def _lines(self, name: str, declared: _Declared, *, docs: bool, scope: str = "") -> list[str]:
        source, scope = declared.source, f"{scope}{name}."
        if source and source.type.kind is Kind.ENUM:
            return _block(f"enum {name}", _enum_lines(source))
        # Types come before fields, so that a message has the same index whether or not maps' entries are counted.
        inner = [
            line
            for inner_name, each in declared.nested.items()
            for line in (*self._lines(inner_name, each, docs=docs, scope=scope), "")
        ]
        if not source:
            return _block(f"message {name}", inner[:-1])
        own = [*_reserved_lines(source.protobuf), *self._field_lines(source, scope, docs=docs)]
        is_described = docs and (not source.path or source.name in REPEATED_STEPS)
        return [*(_comment(source) if is_described else ()), *_block(f"message {name}", inner + own)]

    def _field_lines(self, record: Field, scope: str, *, docs: bool) -> Iterator[str]:
        groups: dict[str, list[Field]] = {}
        for child in record.children:
            groups.setdefault(child.protobuf.oneof or f".{child.name}", []).append(child)
        for oneof, members in groups.items():
            lines = []
            for each in members:
                option = " [deprecated = true]" * (docs and each.deprecated)
                lines += _comment(each) if docs else []
                lines.append(f"{self._labelled_type(each, scope)} {each.name} = {each.protobuf.number}{option};")
            yield from lines if oneof.startswith(".") else _block(f"oneof {oneof}", lines)

    def _labelled_type(self, field: Field, scope: str) -> str:
        if field.type.kind is Kind.ARRAY:
            return f"repeated {self._reference(field.children[0], scope)}"
        if field.type.kind is Kind.MAP:
            return "map<{}, {}>".format(*(self._reference(each, scope) for each in field.children))
        detail = field.protobuf
        is_optional = (detail.type in SCALARS or field.type.kind is Kind.ENUM) and not (detail.is_plain or detail.oneof)
        return "optional " * is_optional + self._reference(field, scope)

    def _reference(self, field: Field, scope: str) -> str:
        """The shortest name that surely means the type, within that message."""
        name = field.protobuf.type
        if name in SCALARS:
            return name
        if name.startswith(BUILT_IN_PACKAGES):
            is_shadowed = name.partition(".")[0] in {*self._package.split("."), *self._inner_names, *self._file.nested}
            return "." * is_shadowed + name
        # A name in lower case may be a keyword, or a field's.
        if name.startswith(scope) and name[len(scope)].isupper():
            return name.removeprefix(scope)
        if name[:1].isupper() and name.partition(".")[0] not in self._inner_names:
            return name
        return f".{self._package}.{name}" if self._package else f".{name}"


def _shape(field: Field) -> object:
    """All that the type's declaration says."""
    members = {
        (child.name, child.protobuf.number, child.protobuf.oneof, child.protobuf.is_plain, child.protobuf.type)
        + ((child.type.kind, *(part.protobuf.type for part in child.children)) if not child.protobuf.type else ())
        for child in field.children
    }
    detail = field.protobuf
    return field.type.kind, members, set(detail.values), detail.reserved_numbers, detail.reserved_names


def _block(opening: str, lines: list[str]) -> list[str]:
    lines = lines[:-1] if lines[-1:] == [""] else lines
    return [f"{opening} {{", *(line and _INDENT + line for line in lines), "}"] if lines else [f"{opening} {{}}"]


def _enum_lines(enum: Field) -> list[str]:
    values = enum_values(enum)
    has_aliases = len({number for _, number in values}) < len(values)
    declared = [f"{name} = {number};" for name, number in values]
    return [*["option allow_alias = true;"] * has_aliases, *_reserved_lines(enum.protobuf), *declared]


def _reserved_lines(detail: ProtobufDetail) -> list[str]:
    numbers = [str(first) if first == last else f"{first} to {last}" for first, last in detail.reserved_numbers]
    names = [f'"{name}"' for name in detail.reserved_names]
    return [f"reserved {', '.join(each)};" for each in (numbers, names) if each]


def _comment(field: Field) -> list[str]:
    return [f"// {escape_unprintable(line)}".rstrip() for line in field.description.splitlines()]

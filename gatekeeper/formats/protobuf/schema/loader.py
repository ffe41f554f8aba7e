"""A schema, as a file or a registry has it, to the descriptors of Google's library. Nothing else is ever read."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.formats.protobuf.references import unbundled
from gatekeeper.formats.protobuf.schema.built_in import BUILT_IN_FILES, built_in_file
from gatekeeper.formats.protobuf.schema.parser import MAX_NAME_LENGTH, Options, ProtoFile, parse_proto

MAX_SCHEMA_CHARACTERS = 4 * 2**20
TAGS_OPTION = "confluent.field_meta.tags"
PARAMS_OPTION = "confluent.field_meta.params"

_OWN_NAME = "(the schema)"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_ENTRY_SHAPE = [(1, FieldDescriptorProto.LABEL_OPTIONAL), (2, FieldDescriptorProto.LABEL_OPTIONAL)]
_CONFLUENT_OPTIONS = """
    syntax = "proto3";
    message FieldOptions { Meta field_meta = 1088; }
    message Meta { map<string, string> params = 2; repeated string tags = 3; }
"""

Element = Descriptor | EnumDescriptor | FieldDescriptor


@dataclass(frozen=True, eq=False)
class ProtoSchema:
    pool: DescriptorPool
    files: Mapping[str, ProtoFile]
    """By name, with all that is imported."""

    @property
    def own(self) -> ProtoFile:
        return self.files[_OWN_NAME]

    @property
    def top_messages(self) -> list[Descriptor]:
        """In the order of the file, which message indexes go by."""
        file = self.own.descriptor
        return [self.message(f"{file.package}.{each.name}".removeprefix(".")) for each in file.message_type]

    @property
    def messages(self) -> list[Descriptor]:
        """Nested ones too, but no map's entry."""
        found = _messages(self.own.descriptor)
        return [self.message(name[1:]) for name, each in found if not each.options.map_entry]

    def message(self, full_name: str) -> Descriptor:
        found: Descriptor = self.pool.FindMessageTypeByName(full_name)
        return found

    def comment(self, element: Element) -> str:
        file, name = self._source(element)
        return file.comments.get(name, "")

    def options(self, element: Element) -> Options:
        file, name = self._source(element)
        return file.options.get(name, [])

    def tags(self, field: FieldDescriptor) -> list[str]:
        return [value for name, value in self.options(field) if name == TAGS_OPTION]

    def is_implied(self, message: Descriptor) -> bool:
        """Whether it is a map's entry that the text doesn't spell out."""
        file, name = self._source(message)
        return name in file.implied_entries

    def file_of(self, element: Element) -> ProtoFile:
        holder = element.containing_type if isinstance(element, FieldDescriptor) else element
        assert holder
        return self.files[holder.file.name]

    def _source(self, element: Element) -> tuple[ProtoFile, str]:
        file = self.file_of(element)
        return file, element.full_name.removeprefix(f"{file.descriptor.package}.")


def load_schema(text: str) -> ProtoSchema:
    """Takes a `.proto`, a descriptor in base64, or either with its imports as `bundled` gives them.

    Raises ValueError, which is a ProtoSyntaxError for a fault with a place in the schema's own text.
    """
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise ValueError(f"it is larger than {MAX_SCHEMA_CHARACTERS // 2**20} MiB, with what it imports")
    own, imports = unbundled(text)
    linker = _Linker(imports)
    try:
        linker.add(_OWN_NAME, _read(own))
    except RecursionError:
        raise ValueError("its imports nest too deeply") from None
    return ProtoSchema(linker.pool, linker.files)


def imported_names(text: str) -> list[str]:
    """Those that are not built in. Raises ValueError."""
    return [name for name in _read(text).descriptor.dependency if name not in BUILT_IN_FILES]


def _read(text: str) -> ProtoFile:
    if not _BASE64.fullmatch(text.strip()):
        return parse_proto(text)
    try:
        file = ProtoFile(FileDescriptorProto.FromString(base64.b64decode(text)))
        for name, message in _messages(file.descriptor):
            for field in message.field:
                within = f"{name}.{field.name}"[1:].removeprefix(f"{file.descriptor.package}.")
                file.options[within] = _stated_options(field)
    except (DecodeError, ValueError):
        raise ValueError("it is neither a .proto file nor a descriptor in base64") from None
    return file


def _stated_options(field: FieldDescriptorProto) -> Options:
    found = [("default", field.default_value)] if field.HasField("default_value") else []
    if field.HasField("options"):
        meta = _options_class().FromString(field.options.SerializeToString()).field_meta  # type: ignore[attr-defined]
        found += [(TAGS_OPTION, tag) for tag in meta.tags]
        for key, value in meta.params.items():
            found += [(f"{PARAMS_OPTION}.key", key), (f"{PARAMS_OPTION}.value", value)]
    return found


@cache
def _options_class() -> type[Message]:
    return GetMessageClass(load_schema(_CONFLUENT_OPTIONS).top_messages[0])


def _messages(file: FileDescriptorProto) -> Iterator[tuple[str, DescriptorProto]]:
    """Each with its full name, which starts with a dot."""

    def within(scope: str, message: DescriptorProto) -> Iterator[tuple[str, DescriptorProto]]:
        if len(name := f"{scope}.{message.name}") > MAX_NAME_LENGTH:
            raise ValueError(f"a name is longer than {MAX_NAME_LENGTH} characters")
        yield name, message
        for inner in message.nested_type:
            yield from within(name, inner)

    for message in file.message_type:
        yield from within(_scope(file), message)


def _scope(file: FileDescriptorProto) -> str:
    return f".{file.package}" if file.package else ""


class _Linker:
    def __init__(self, imports: Mapping[str, str]) -> None:
        self.pool = DescriptorPool()
        self.files: dict[str, ProtoFile] = {}
        self._imports = imports
        self._started: set[str] = set()
        self._missing: list[str] = []
        self._types: dict[str, FieldDescriptorProto.Type.ValueType] = {}

    def add(self, name: str, file: ProtoFile) -> None:
        """An import that is missing only matters if a field needs it. Many only declare options."""
        self._started.add(name)
        descriptor = file.descriptor
        present = [each for each in dict.fromkeys(descriptor.dependency) if self._import(each)]
        for unused in (
            "dependency",
            "public_dependency",
            "weak_dependency",
            "service",
            "extension",
            "source_code_info",
        ):
            descriptor.ClearField(unused)
        descriptor.name = name
        descriptor.dependency.extend(present)
        messages = list(_messages(descriptor))
        self._types |= {
            f"{_scope(descriptor)}.{each.name}": FieldDescriptorProto.TYPE_ENUM for each in descriptor.enum_type
        }
        for scope, message in messages:
            self._types[scope] = FieldDescriptorProto.TYPE_MESSAGE
            self._types |= {f"{scope}.{each.name}": FieldDescriptorProto.TYPE_ENUM for each in message.enum_type}
        for scope, message in messages:
            message.ClearField("extension")
            shape = [(each.number, each.label) for each in message.field]
            if message.options.map_entry and (sorted(shape) != _ENTRY_SHAPE or message.oneof_decl):
                raise ValueError(f"the map entry {scope[1:200]} is not one key and one value")
            for field in message.field:
                field.ClearField("default_value")
                field.json_name = str(field.name)  # So that foo_bar and fooBar don't clash.
                if field.type_name:
                    self._resolve(field, scope, file)
        try:
            self.pool.AddSerializedFile(descriptor.SerializeToString())
        except (TypeError, DecodeError) as fault:
            cause = str(fault).rpartition("descriptor pool: ")[2]
            raise ValueError(f"it is not valid Protobuf: {cause[:200]}") from None
        self.files[name] = file

    def _import(self, name: str) -> bool:
        if name in self.files:
            return True
        if name in self._started:
            raise ValueError(f"{name[:200]} imports itself")
        if name in BUILT_IN_FILES:
            self.add(name, ProtoFile(built_in_file(name)))
        elif name in self._imports:
            try:
                self.add(name, _read(self._imports[name]))
            except ValueError as fault:
                raise ValueError(f"in {name[:200]}: {str(fault)[-500:]}") from None
        else:
            self._missing.append(str(name)[:200])
        return name in self.files

    def _resolve(self, field: FieldDescriptorProto, scope: str, file: ProtoFile) -> None:
        """From the innermost scope outwards."""
        name = str(field.type_name)
        outer = "" if name.startswith(".") else scope
        while (found := f"{outer}.{name.removeprefix('.')}") not in self._types and outer:
            outer = outer.rpartition(".")[0]
        if found not in self._types:
            cause = f"the type {name[:200]} is not defined"
            cause += f", and the import {self._missing[-1]} was not found" if self._missing else ""
            place = file.places.get(f"{scope}.{field.name}".removeprefix(f"{_scope(file.descriptor)}."))
            raise place.fault(cause) if place else ValueError(cause)
        field.type_name = found
        if field.type != FieldDescriptorProto.TYPE_GROUP:
            field.type = self._types[found]

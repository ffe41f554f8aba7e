"""The files that a schema may import with no reference: Google's well-known types, and Confluent's."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from gatekeeper.formats.protobuf.schema.parser import parse_proto

_GOOGLE = {
    "google/protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
    "google/type": "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text "
    "money month phone_number postal_address quaternion timeofday",
}
_CONFLUENT = {
    "confluent/meta.proto": "package confluent;",  # It only declares options.
    "confluent/type/decimal.proto": "package confluent.type; "
    "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    "confluent/types/decimal.proto": 'import "confluent/type/decimal.proto";',
    "confluent/type/variant.proto": "package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }",
}
BUILT_IN_FILES = frozenset(
    [*(f"{folder}/{name}.proto" for folder, names in _GOOGLE.items() for name in names.split()), *_CONFLUENT]
)


def built_in_file(name: str) -> FileDescriptorProto:
    """One of BUILT_IN_FILES."""
    if name in _CONFLUENT:
        return parse_proto(f'syntax = "proto3"; {_CONFLUENT[name]}').descriptor
    module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def file_declaring(full_name: str) -> str | None:
    return next((file for name, file in _declarations().items() if f"{full_name}.".startswith(f"{name}.")), None)


@cache
def _declarations() -> dict[str, str]:
    def names(file: FileDescriptorProto) -> Iterator[str]:
        yield from (f"{file.package}.{each.name}" for each in file.message_type)
        yield from (f"{file.package}.{each.name}" for each in file.enum_type)

    return {name: file for file in sorted(BUILT_IN_FILES) for name in names(built_in_file(file))}

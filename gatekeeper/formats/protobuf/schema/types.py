"""What a field of a producer's schema holds, and which types share their bytes."""

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from gatekeeper.contract.model.fields import VARIABLE_DECIMAL, Kind, Type
from gatekeeper.contract.model.protobuf import DATE, DECIMAL, TIME_OF_DAY, TIMESTAMP, VALUE_MESSAGES, WRAPPERS
from gatekeeper.formats.protobuf.schema.built_in import BUILT_IN_FILES

_SAME_BYTES = (
    {"int32", "int64", "uint32", "uint64"},
    {"sint32", "sint64"},
    {"fixed32", "sfixed32"},
    {"fixed64", "sfixed64"},
    {name for name, scalar in WRAPPERS.items() if "int" in scalar},
)
_TYPES = {
    **{name: Type(Kind(name)) for name in ("string", "bytes", "float", "double", "enum")},
    **dict.fromkeys(("int32", "sint32", "sfixed32"), Type(Kind.INT)),
    **dict.fromkeys(("message", "group"), Type(Kind.RECORD)),
    "bool": Type(Kind.BOOLEAN),
    TIMESTAMP: Type(Kind.TIMESTAMP, 6),  # Nanoseconds would end in the year 2262.
    DATE: Type(Kind.DATE),
    TIME_OF_DAY: Type(Kind.TIME, 6),
    DECIMAL: VARIABLE_DECIMAL,
}


def written_type(field: FieldDescriptor) -> str:
    """A scalar, one of VALUE_MESSAGES, `enum`, `message` or `group`. Of a repeated field, each item's."""
    message = field.message_type
    is_value = message and message.full_name in VALUE_MESSAGES and is_built_in(message)
    if message and is_value and field.type == FieldDescriptor.TYPE_MESSAGE:
        return str(message.full_name)
    return FieldDescriptorProto.Type.Name(FieldDescriptorProto.Type.ValueType(field.type)).removeprefix("TYPE_").lower()


def is_built_in(message: Descriptor) -> bool:
    return message.file.name in BUILT_IN_FILES


def is_map(field: FieldDescriptor) -> bool:
    return bool(field.is_repeated and field.message_type and field.message_type.GetOptions().map_entry)


def map_parts(field: FieldDescriptor) -> tuple[FieldDescriptor, FieldDescriptor]:
    assert field.message_type
    return field.message_type.fields_by_number[1], field.message_type.fields_by_number[2]


def oneof_of(field: FieldDescriptor) -> str:
    """Empty also for the oneof that a descriptor makes up for an `optional` field."""
    oneof = field.containing_oneof
    is_made_up = oneof and len(oneof.fields) == 1 and oneof.name.lstrip("X").startswith("_")
    return oneof.name if oneof and not is_made_up else ""


def share_bytes(first: str, second: str) -> bool:
    """Whether each reads the other's values, while they are in its range."""
    return first == second or any({first, second} <= family for family in _SAME_BYTES)


def item_type(field: FieldDescriptor) -> Type:
    name = written_type(field)
    return _TYPES.get(WRAPPERS.get(name, name), Type(Kind.LONG))


def field_type(field: FieldDescriptor) -> Type:
    return Type(Kind.MAP if is_map(field) else Kind.ARRAY) if field.is_repeated else item_type(field)


def spelled_type(field: FieldDescriptor) -> str:
    """For messages."""
    if is_map(field):
        return "map<{}, {}>".format(*map(spelled_type, map_parts(field)))
    named = field.message_type or field.enum_type
    name = written_type(field)
    return "repeated " * field.is_repeated + (f"{name} {named.name}" if named and "." not in name else name)

"""What a contract says about its Protobuf alone."""

from dataclasses import dataclass

PROTOBUF_HINTS = frozenset(
    "protobufNumber protobufType protobufPresence protobufOneof protobufEnum protobufReserved protobufPackage".split()
)
"""The names of the custom properties."""

MAX_NUMBER = 2**29 - 1
MAX_ENUM_NUMBER = 2**31 - 1

INTEGER_RANGES = {
    **dict.fromkeys(("int32", "sint32", "sfixed32"), (-(2**31), 2**31 - 1)),
    **dict.fromkeys(("int64", "sint64", "sfixed64"), (-(2**63), 2**63 - 1)),
    **dict.fromkeys(("uint32", "fixed32"), (0, 2**32 - 1)),
    **dict.fromkeys(("uint64", "fixed64"), (0, 2**64 - 1)),
}
SCALARS = frozenset({*INTEGER_RANGES, "string", "bytes", "bool", "float", "double"})
WRAPPERS = {
    f"google.protobuf.{name}Value": name.lower()
    for name in "String Bytes Bool Float Double Int32 Int64 UInt32 UInt64".split()
}
"""Each with the scalar that it holds."""
TIMESTAMP = "google.protobuf.Timestamp"
DATE = "google.type.Date"
TIME_OF_DAY = "google.type.TimeOfDay"
DECIMAL = "confluent.type.Decimal"
VALUE_MESSAGES = frozenset({*WRAPPERS, TIMESTAMP, DATE, TIME_OF_DAY, DECIMAL})
"""The messages that stand for one value."""
BUILT_IN_PACKAGES = ("google.protobuf.", "google.type.", "confluent.type.")
"""Every registry and client knows their files, so a schema imports them with no reference."""


@dataclass(frozen=True)
class ProtobufDetail:
    """How a field is written in Protobuf, beyond what its values are."""

    number: int | None = None
    """None where the contract doesn't own the schema, as for a Kafka key's. The field is then found by its name."""
    type: str = ""
    """A scalar, a built-in message's full name, or else a name within the package. Empty for an array or a map."""
    is_plain: bool = False
    """Whether it has no presence, so that it is its zero, or empty, when a record leaves it out."""
    oneof: str = ""
    values: tuple[tuple[str, int], ...] = ()
    """An enum's, also those that the contract doesn't allow."""
    reserved_numbers: tuple[tuple[int, int], ...] = ()
    """The first and the last of each range."""
    reserved_names: tuple[str, ...] = ()
    package: str = ""

    def reserves(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.reserved_numbers)

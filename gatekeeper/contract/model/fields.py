"""The shape of a topic's records."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Any

from gatekeeper.contract.model.findings import Position
from gatekeeper.contract.model.protobuf import ProtobufDetail

Path = tuple[str, ...]
"""Field names from the record's root, with a marker for each step into an array or a map."""

ITEM = "[]"
MAP_KEY = "{key}"
MAP_VALUE = "{}"
REPEATED_STEPS = (ITEM, MAP_KEY, MAP_VALUE)

UNLISTED = "gatekeeper.unlisted"
"""A made-up member of an object that a rule takes as a whole. It lists each other member that the contract lacks."""

MAX_PRECISION = 1000
MAX_COMPARABLE_PRECISION = 38
MAX_WIDE_SCALE = 18
"""With more decimal places, 38 digits leave too few before the point to stand for a wider decimal."""
MAX_LEVELS = 32

Value = str | bool | Fraction
"""A value as rules hold it. Dates and times are exact seconds since the epoch, or since midnight."""


def show_path(path: Path) -> str:
    return "".join(step if step in REPEATED_STEPS else f".{step}" for step in path).removeprefix(".")


def is_repeated(path: Path) -> bool:
    return any(step in REPEATED_STEPS for step in path)


def innermost_list(path: Path) -> Path:
    """The path up to its last step into an array or a map."""
    return path[: max((index for index, step in enumerate(path, 1) if step in REPEATED_STEPS), default=0)]


class Kind(StrEnum):
    STRING = "string"
    ENUM = "enum"
    BYTES = "bytes"
    BOOLEAN = "boolean"
    INT = "int"
    LONG = "long"
    FLOAT = "float"
    DOUBLE = "double"
    DECIMAL = "decimal"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    RECORD = "record"
    ARRAY = "array"
    MAP = "map"
    UNION = "union"
    OPAQUE = "verbatim Avro type"
    """What ODCS can't describe. Its bytes are checked, and rules can only ask whether it is null."""


TEXTS = frozenset({Kind.STRING, Kind.ENUM})
INTEGERS = frozenset({Kind.INT, Kind.LONG})
FLOATS = frozenset({Kind.FLOAT, Kind.DOUBLE})
NUMBERS = INTEGERS | FLOATS | {Kind.DECIMAL}
INSTANTS = frozenset({Kind.DATE, Kind.TIMESTAMP})
TIMES = INSTANTS | {Kind.TIME}
CONTAINERS = frozenset({Kind.RECORD, Kind.ARRAY, Kind.MAP})
UNREADABLE = frozenset({Kind.UNION, Kind.OPAQUE})

TIME_UNITS = {3: "millis", 6: "micros", 9: "nanos"}
_LOGICAL_TYPES = {
    Kind.ENUM: "string",
    Kind.BYTES: "string",
    Kind.RECORD: "object",
    Kind.DECIMAL: "number",
    **dict.fromkeys(INTEGERS, "integer"),
    **dict.fromkeys(FLOATS, "number"),
}


@dataclass(frozen=True)
class Type:
    """One level of a type: a container's contents are its field's children."""

    kind: Kind
    scale: int = 0
    """Decimal places: of a decimal, or of the seconds in a time."""
    precision: int = 0
    local: bool = False
    uuid: bool = False
    json: bool = False
    symbols: tuple[str, ...] = ()
    """An enum's symbols, or the primitive types that a union chooses between."""
    is_variable: bool = False
    """Whether each decimal has a scale of its own. `scale` is then what rules read of it."""

    @property
    def is_wide(self) -> bool:
        """Whether it has more digits than a column holds."""
        return self.precision > MAX_COMPARABLE_PRECISION

    @property
    def comparable(self) -> bool:
        """Whether rules can read its values."""
        is_too_fine = self.is_wide and self.scale > MAX_WIDE_SCALE
        return self.kind not in CONTAINERS | UNREADABLE | {Kind.BYTES} and not is_too_fine

    @property
    def logical_type(self) -> str:
        """What a contract calls it."""
        return _LOGICAL_TYPES.get(self.kind, self.kind.value)

    @property
    def is_wall_clock(self) -> bool:
        """Whether its values need a zone to be instants."""
        return self.local or self.kind is Kind.DATE

    def __str__(self) -> str:
        if self.kind is Kind.DECIMAL:
            return "variable-scale-decimal" if self.is_variable else f"decimal({self.precision},{self.scale})"
        if self.kind in (Kind.TIME, Kind.TIMESTAMP):
            return f"{'local-' * self.local}{self.kind}-{TIME_UNITS[self.scale]}"
        if self.kind is Kind.UNION:
            return f"union of {', '.join(self.symbols)}"
        return "uuid" if self.uuid else "string holding JSON" if self.json else self.kind.value


VARIABLE_DECIMAL = Type(Kind.DECIMAL, 12, MAX_PRECISION, is_variable=True)


class EpochUnit(StrEnum):
    DAYS = "days"
    SECONDS = "seconds"
    MILLISECONDS = "milliseconds"
    MICROSECONDS = "microseconds"
    NANOSECONDS = "nanoseconds"

    @property
    def scale(self) -> int:
        """Its decimal places of a second."""
        return _EPOCH_SCALES.get(self, 0)


_EPOCH_SCALES = {EpochUnit.MILLISECONDS: 3, EpochUnit.MICROSECONDS: 6, EpochUnit.NANOSECONDS: 9}


@dataclass(frozen=True)
class Epoch:
    """How a time is written as a plain number."""

    unit: EpochUnit
    number: Kind = Kind.LONG
    """An int, a long, or a double, which alone may have a fraction."""


class Union(StrEnum):
    NULL_FIRST = "nullFirst"
    NULL_LAST = "nullLast"
    SINGLE = "single"


@dataclass(frozen=True)
class AvroDetail:
    """How a field is written in Avro, beyond what its values are."""

    owns_name: bool = False
    """Its type's name never yields to a clash: all that own one name are one type."""
    size: int | None = None
    """Of a `fixed`."""
    union: Union | None = None
    has_default: bool = True
    """False where an optional field goes without the default null."""
    schema_json: str = ""
    """An opaque field's type."""
    time_text: str = ""
    """The `connect.name` of a time that is written as a string."""
    attributes_json: str = "{}"
    field_attributes_json: str = "{}"
    positions: dict[str, Position] = field(default_factory=dict, compare=False)
    """By custom property."""

    @property
    def attributes(self) -> dict[str, Any]:
        return dict(json.loads(self.attributes_json))

    @property
    def field_attributes(self) -> dict[str, Any]:
        return dict(json.loads(self.field_attributes_json))


@dataclass(frozen=True)
class Field:
    """A field at any depth. The record itself is the field with the empty path."""

    path: Path
    type: Type
    required: bool = True
    children: tuple["Field", ...] = ()
    default_json: str | None = None
    """The default as Avro writes it for the field's type, where one is stated. So a time's is always in ticks."""
    label: str = ""
    """The contract's `name`, which `physicalName` replaces on the wire."""
    element_id: str = field(default="", compare=False)
    """The contract's `id`, by which other contracts may refer to it."""
    type_name: str = ""
    namespace: str = ""
    aliases: tuple[str, ...] = ()
    timezone: str = "UTC"
    stated_zone: str = field(default="", compare=False)
    """Empty where `timezone` is UTC only for want of another."""
    zoneless: bool = False
    """Whether a time of day takes no offset. A timestamp says so in its type."""
    time_format: str = ""
    """How a time is spelled in JSON and CSV, as the contract writes it."""
    epoch: Epoch | None = None
    description: str = ""
    meaning: str = ""
    has_open_values: bool = False
    """Whether consumers are told that its list of allowed values may grow."""
    classification: str = ""
    """As stated, in lower case."""
    hidden: bool = False
    deprecated: bool = False
    notes: str = ""
    avro: AvroDetail = AvroDetail()
    protobuf: ProtobufDetail = field(default_factory=ProtobufDetail)
    position: Position = field(default=Position(), compare=False)

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def full_type_name(self) -> str:
        return f"{self.namespace}.{self.type_name}".removeprefix(".")

    @property
    def may_be_absent(self) -> bool:
        return not self.required or self.default_json is not None

    @property
    def has_type_name(self) -> bool:
        return self.type.kind in (Kind.RECORD, Kind.ENUM) or self.avro.size is not None

    @cached_property
    def by_name(self) -> dict[str, "Field"]:
        return {child.name: child for child in self.children}

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def find(self, path: Path) -> "Field | None":
        if not path:
            return self
        child = self.by_name.get(path[0])
        return child.find(path[1:]) if child else None

    def at(self, path: Path) -> "Field":
        return self.by_name[path[0]].at(path[1:]) if path else self

    def lookup(self, dotted: str) -> "Field | None":
        """Finds a field as a person names it: by wire name or label, in any letter case."""
        found = self
        for step in dotted.replace(ITEM, f".{ITEM}").split("."):
            loose = (c for c in found.children if step.lower() in (c.name.lower(), c.label.lower()))
            if not (child := found.by_name.get(step) or next(loose, None)):
                return None
            found = child
        return found

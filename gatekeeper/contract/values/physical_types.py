"""Type names of databases, file formats and languages, as Avro sees them."""

import re
from dataclasses import dataclass

from gatekeeper.contract.model.fields import VARIABLE_DECIMAL, Kind, Type

_KINDS = {
    name: kind
    for kind, names in {
        Kind.STRING: "string str text tinytext mediumtext longtext ntext citext varchar varchar2 nvarchar "
        "nvarchar2 char nchar bpchar character character_varying clob nclob utf8 xml json jsonb variant "
        "uuid uniqueidentifier guid",
        Kind.ENUM: "enum",
        Kind.BYTES: "bytes binary varbinary bytea blob tinyblob mediumblob longblob raw fixed",
        Kind.BOOLEAN: "boolean bool",
        Kind.INT: "int integer smallint tinyint mediumint short byte byteint int2 int4 int16 int32 sint32 "
        "uint8 uint16 i8 i16 i32 u8 u16 serial serial4 smallserial sfixed32 utinyint usmallint",
        Kind.LONG: "long bigint int8 int64 sint64 uint32 uint64 i64 u32 u64 bigserial "
        "serial8 fixed32 fixed64 sfixed64 uint ulong uinteger ubigint",
        Kind.FLOAT: "float f32 float4 float32 real binary_float",
        Kind.DOUBLE: "double double_precision f64 float8 float64 binary_double",
        Kind.DECIMAL: "decimal numeric dec bignumeric bigdecimal",
        Kind.DATE: "date date32",
        Kind.RECORD: "object record struct message row",
        Kind.ARRAY: "array list repeated vector",
        Kind.MAP: "map",
    }.items()
    for name in names.split()
}
PRIMITIVES = frozenset({"null", "boolean", "int", "long", "float", "double", "bytes", "string"})
_SIZED_TEXT = re.compile(r"n?(var|bp)?char2?|character(_varying)?")
_ARGUMENTS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_GENERIC = re.compile(r"(\w+)\s*<(.*)>", re.DOTALL)
_WRAPPER = re.compile(r"(?:nullable|lowcardinality|optional)\s*[(<\[](.*)[)>\]]", re.DOTALL)
_QUALIFIERS = re.compile(r"\b(?:not null|null|signed|unsigned|zerofill|identity|auto_increment|primary key)\b")
_TIME = re.compile(r"(local_)?(timestamp|(?:small)?datetime|instant|time)((?:[nl]?tz|2|64|offset)?(?:_.*)?)")


@dataclass(frozen=True)
class PhysicalType:
    type: Type | None = None
    """None for a name that says nothing that Avro can use."""
    max_length: int | None = None
    contents: str = ""
    """The item type of `array<...>`, or the value type of `map<...>`."""
    is_uint64: bool = False


def parse_physical(spelling: str) -> PhysicalType:
    text = spelling.strip().lower()
    for _ in range(2):  # As in LowCardinality(Nullable(String)).
        text = wrapped[1].strip() if (wrapped := _WRAPPER.fullmatch(text)) else text
    if generic := _GENERIC.fullmatch(text):
        if generic[1] == "union":
            return _union([branch.strip() for branch in generic[2].split(",")])
        kind = _KINDS.get(generic[1])
        contents = generic[2].partition(",")[2] if kind is Kind.MAP else generic[2]
        return PhysicalType(Type(kind), contents=contents.strip()) if kind else PhysicalType()
    if text.endswith("[]"):
        return PhysicalType(Type(Kind.ARRAY), contents=text[:-2])
    arguments = [part.strip() for found in _ARGUMENTS.findall(text) for part in found.split(",")]
    numbers = [int(found[0]) for part in arguments if (found := re.match(r"-?[0-9]{1,10}", part))]
    name = "_".join(re.findall(r"\w+", _QUALIFIERS.sub(" ", _ARGUMENTS.sub(" ", text))))
    if name == "variable_scale_decimal":
        return PhysicalType(VARIABLE_DECIMAL)
    if time := _TIME.fullmatch(name):
        return PhysicalType(_time(time, arguments, numbers))
    kind = Kind.DECIMAL if name == "number" and numbers else _KINDS.get(name)
    if kind is Kind.DECIMAL:
        precision, scale = [*numbers, 0, 0][:2]
        # A precision of 0 stands for "not stated", so a stated 0 must stay wrong.
        return PhysicalType(Type(kind, scale, precision or -bool(numbers)))
    if name in ("int", "integer", "int4") and "unsigned" in text:
        kind = Kind.LONG
    if kind is Kind.FLOAT and len(numbers) == 1 and numbers[0] > 24:
        kind = Kind.DOUBLE  # SQL counts float(n) in bits.
    if kind is Kind.STRING:
        length = numbers[0] if numbers and _SIZED_TEXT.fullmatch(name) else None
        return PhysicalType(Type(kind, uuid=name in ("uuid", "uniqueidentifier", "guid")), length)
    is_uint64 = name in ("uint64", "u64", "ulong", "ubigint", "fixed64") or (name == "bigint" and "unsigned" in text)
    return PhysicalType(Type(kind) if kind else None, is_uint64=is_uint64)


def _union(branches: list[str]) -> PhysicalType:
    if len(set(branches)) < len(branches) or not set(branches) <= PRIMITIVES:
        return PhysicalType()
    return (
        parse_physical(branches[0]) if len(branches) == 1 else PhysicalType(Type(Kind.UNION, symbols=tuple(branches)))
    )


def _time(name: re.Match[str], arguments: list[str], numbers: list[int]) -> Type:
    words = {*name[3].split("_"), *arguments}
    digits = numbers[0] if numbers else 3
    scale = 9 if words & {"nanos", "ns"} else 6 if words & {"micros", "us"} or digits > 3 else 3
    if name[2] == "time":
        return Type(Kind.TIME, min(scale, 6))
    return Type(Kind.TIMESTAMP, scale, local=bool(name[1] or words & {"ntz", "without"}))

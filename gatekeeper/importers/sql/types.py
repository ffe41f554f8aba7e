"""A SQL type as the keys of a property. The type on the topic holds every value that the column can."""

from collections.abc import Callable
from typing import Any

from sqlglot import Dialect, exp

from gatekeeper.contract.model.names import AVRO_NAME
from gatekeeper.importers.draft import Element, typed
from gatekeeper.importers.sql.collations import CITEXT, UNKNOWN, UNORDERED, Collation
from gatekeeper.importers.sql.dialects import FALLBACKS
from gatekeeper.importers.sql.nodes import shown
from gatekeeper.importers.sql.patterns import escaped

Note = Callable[[str], None]

_INTEGERS: dict[str, tuple[str, Element]] = {
    "TINYINT": ("tinyint", {"format": "i8"}),
    "UTINYINT": ("int", {"format": "u8"}),
    **dict.fromkeys(("SMALLINT", "SMALLSERIAL", "YEAR"), ("smallint", {"format": "i16"})),
    "USMALLINT": ("int", {"format": "u16"}),
    "MEDIUMINT": ("int", {"minimum": -(2**23), "maximum": 2**23 - 1}),
    "UMEDIUMINT": ("int", {"minimum": 0, "maximum": 2**24 - 1}),
    **dict.fromkeys(("INT", "SERIAL"), ("int", {})),
    "UINT": ("bigint", {"format": "u32"}),
    **dict.fromkeys(("BIGINT", "BIGSERIAL"), ("bigint", {})),
    "UBIGINT": ("decimal(20,0)", {"format": "u64"}),
}
_PLAIN = {
    name: keys
    for names, keys in {
        "BOOLEAN": ("boolean", ""),
        "DATE DATE32": ("date", ""),
        "DOUBLE": ("number", "double"),
        "MONEY": ("number", "decimal(19,4)"),
        "SMALLMONEY": ("number", "decimal(10,4)"),
        "UUID": ("string", "uuid"),
        "JSON JSONB VARIANT SUPER": ("string", "json"),
        "TINYTEXT MEDIUMTEXT LONGTEXT XML INET NAME": ("string", ""),
        "BLOB TINYBLOB MEDIUMBLOB LONGBLOB IMAGE ROWVERSION": ("string", "bytes"),
    }.items()
    for name in names.split()
}
# Names that sqlglot leaves to the user, or only knows in one dialect.
_OTHER_NAMES = {
    **dict.fromkeys(("citext", "ntext", "nclob", "clob", "sysname"), "TEXT"),
    **dict.fromkeys(("bytes", "bytea"), "BLOB"),
    **dict.fromkeys(("float64", "binary_double", "binary_float"), "DOUBLE"),
    "raw": "VARBINARY",
    "uniqueidentifier": "UUID",
    "number": "DECIMAL",
}
_TEXTS = ("TEXT", "CHAR", "NCHAR", "BPCHAR", "VARCHAR", "NVARCHAR", "FIXEDSTRING")
_LOCAL_TIMESTAMPS = ("postgres", "oracle", "snowflake", "bigquery")  # sqlglot reads BigQuery's DATETIME as TIMESTAMP.
_WIDE_INTEGERS = ("bigquery", "snowflake", "sqlite", "oracle")
_NARROW_FLOATS = ("mysql", "spark", "spark2", "databricks", "hive", "duckdb", "clickhouse", "postgres")
_BARE_DECIMALS = dict.fromkeys(("mysql", "spark", "databricks", "hive"), (10, 0)) | {
    "tsql": (18, 0),
    "bigquery": (38, 9),
}


def scalar_keys(type_: Any, dialect: str, assume: Note) -> Element:
    """For any type but a struct, an array or a map."""
    kind = _kind(type_)
    sizes = [int(each.name) for each in type_.expressions if each.name.removeprefix("-").isdecimal()]
    if (kind, dialect) == ("TIME", "mysql"):
        assume("a string, because MySQL's TIME is a duration, from -838:59:59 to 838:59:59")
        return typed("string")
    if (kind, dialect) == ("BIT", "mysql") and sizes > [1]:
        return typed("string", "bytes", maxLength=(sizes[0] + 7) // 8)
    if kind == "SET" and (members := "|".join(escaped(each.name) for each in type_.expressions)):
        return typed("string", pattern=f"^(?:(?:{members})(?:,(?:{members}))*)?$")
    if (kind, dialect) == ("MONEY", "postgres"):  # It has two more digits before the point than SQL Server's.
        return typed("number", "decimal(21,4)")
    if (kind, dialect) == ("SERIAL", "mysql"):
        kind = "UBIGINT"
    if (kind, dialect) == ("DATE", "oracle"):  # It holds a time of day too.
        return typed("timestamp", "local-timestamp-millis")
    if kind == "UDOUBLE":
        return typed("number", "double", minimum=0)
    if kind in _PLAIN:
        return typed(*_PLAIN[kind])
    if kind in _INTEGERS:
        physical, options = _INTEGERS["BIGINT" if dialect in _WIDE_INTEGERS else kind]
        return typed("integer", physical, **options)
    if kind in _TEXTS:
        is_sized = sizes and dialect != "sqlite" and (kind, dialect) != ("TEXT", "mysql")
        return typed("string", f"varchar({sizes[0]})" if is_sized else "")
    if kind in ("BINARY", "VARBINARY"):
        return typed("string", "bytes", **({"maxLength": sizes[0]} if sizes else {}))
    if kind == "VECTOR" and sizes:
        return typed("vector", dimensions=sizes[0])
    if kind == "BIT" and sizes in ([], [1]):
        return typed("boolean")
    if kind == "FLOAT":
        is_narrow = sizes[0] <= 24 if len(sizes) == 1 else dialect in _NARROW_FLOATS
        is_narrow &= dialect not in _WIDE_INTEGERS
        return typed("number", "float" if is_narrow else "double")
    if kind in ("DECIMAL", "UDECIMAL", "BIGDECIMAL"):
        return _decimal(kind, sizes, dialect, assume)
    if kind.startswith(("TIME", "DATETIME", "SMALLDATETIME")):
        return _time(kind, sizes, dialect, assume)
    if kind == "ENUM" and (values := list(dict.fromkeys(each.name for each in type_.expressions))):
        is_legal = all(map(AVRO_NAME.fullmatch, values))
        return typed("string", "enum" if is_legal else "") | {"enum": [{"value": value} for value in values]}
    assume(f"a string, because Avro has no type for {shown(type_)}")
    return typed("string")


def type_collation(type_: Any, dialect: str) -> Collation | None:
    """How a string's values compare, if its type decides that."""
    if own_name(type_) == "citext":
        return CITEXT
    if (kind := _kind(type_)) in ("ENUM", "SET", "UUID"):
        return None if dialect in ("mysql", "tsql") else UNORDERED
    return None if kind.endswith(_TEXTS) else UNKNOWN


def is_padded(type_: Any, dialect: str) -> bool:
    return _kind(type_) in ("CHAR", "NCHAR", "BPCHAR") and dialect not in ("mysql", "sqlite", "snowflake")


def _decimal(kind: str, sizes: list[int], dialect: str, assume: Note) -> Element:
    stated = (*sizes, 0)[:2] if sizes else (76, 38) if kind == "BIGDECIMAL" else _BARE_DECIMALS.get(dialect)
    if not stated:
        assume("decimal(38,9), because the source gives no precision")
    precision, scale = stated or (38, 9)
    precision, scale = precision - min(scale, 0), max(scale, 0)  # Oracle's NUMBER(5,-2) counts hundreds.
    precision = max(precision, scale)  # Avro has no NUMBER(2,5), whose digits all lie far behind the point.
    options = {"minimum": 0} if kind == "UDECIMAL" else {}
    return typed("number", f"decimal({precision},{scale})", **options)


def _time(kind: str, sizes: list[int], dialect: str, assume: Note) -> Element:
    is_coarse = dialect == "mysql" or (dialect == "tsql" and kind.endswith("DATETIME"))
    digits = sizes[0] if sizes else 3 if is_coarse else 6
    if digits > 6:
        assume("microseconds, because nanoseconds only reach the year 2262")
    unit = "micros" if digits > 3 else "millis"
    if kind in ("TIME", "TIMETZ", "TIME_NS"):
        return typed("time", f"time-{unit}", **({"timezone": True} if kind == "TIMETZ" else {}))
    is_local = kind == "TIMESTAMPNTZ" or "DATETIME" in kind or (kind == "TIMESTAMP" and dialect in _LOCAL_TIMESTAMPS)
    return typed("timestamp", f"{'local-' * is_local}timestamp-{unit}")


def _kind(type_: Any) -> str:
    """A script that was written by hand may use another dialect's name for a type."""
    if not (name := own_name(type_)) or type_.this is not exp.DType.USERDEFINED:
        return str(type_.this.name) if isinstance(type_.this, exp.DType) else ""
    for dialect in map(Dialect.get_or_raise, FALLBACKS):
        token = dialect.tokenizer_class.KEYWORDS.get(name.upper())
        if name not in _OTHER_NAMES and token in dialect.parser_class.TYPE_TOKENS:
            return str(token.name)
    return _OTHER_NAMES.get(name, "")


def own_name(type_: Any) -> str:
    """The name of a type that is not built in, without its schema."""
    kind = type_.args.get("kind")
    return "" if not kind else (kind if isinstance(kind, str) else kind.name).rpartition(".")[2].lower()

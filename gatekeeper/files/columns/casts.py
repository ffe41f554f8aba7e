"""One column of simple values to its field's layout. No value is changed to make it fit."""

from functools import partial

import polars as pl

from gatekeeper.contract.model.fields import NUMBERS, TEXTS, TIMES, Field, Kind
from gatekeeper.contract.values import times
from gatekeeper.engine.rules.columns import Transform
from gatekeeper.files.columns.dtypes import UUID, Cast, on_leaves, stored_as
from gatekeeper.files.columns.layout import dtype_of, is_opaque
from gatekeeper.files.columns.number_casts import number_cast
from gatekeeper.files.columns.time_casts import time_cast, type_of

_UUID_GROUPS = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def cast_for(field: Field, dtype: pl.DataType) -> Cast | None:
    """None if the column holds another kind of value."""
    kind = field.type.kind
    if stored_as(dtype) == UUID and kind in (Kind.STRING, Kind.BYTES):
        return Cast(_uuid_text if kind is Kind.STRING else lambda value: value).after(lambda value: value.ext.storage())
    if kind in NUMBERS:
        return number_cast(field, dtype)
    if kind in TIMES:
        return time_cast(field, dtype)
    if kind in TEXTS:
        return _text(field, dtype)
    if is_opaque(field):
        return Cast(lambda value: pl.when(value.is_not_null()).then(False)) if _may_hold(field, dtype) else None
    return Cast(lambda value: value) if dtype == dtype_of(field) else None


def _may_hold(field: Field, dtype: pl.DataType) -> bool:
    if field.type.kind is not Kind.UNION:
        return True
    held = {
        "string": _is_text(dtype),
        "bytes": dtype == pl.Binary,
        "boolean": dtype == pl.Boolean,
        **dict.fromkeys(("int", "long"), dtype.is_integer()),
        **dict.fromkeys(("float", "double"), dtype.is_numeric()),
    }
    return any(held.get(symbol) for symbol in field.type.symbols)


def _is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def _text(field: Field, dtype: pl.DataType) -> Cast | None:
    if _is_text(dtype):
        return Cast(lambda value: value.cast(pl.String))
    if field.type.json and dtype.is_nested():
        return as_json(dtype)
    if dtype != pl.Binary:
        return None
    # Parquet's own JSON type arrives as bytes, and so does any text from Impala or an old Hive.
    if field.type.uuid:
        return Cast(
            lambda value: (
                pl.when(value.bin.size() == 16)
                .then(_uuid_text(value))
                .otherwise(_decoded(pl.when(value.bin.size() != 16).then(value)))
            ),
            "must be 16 bytes long, or text",
        )
    return Cast(_decoded, "must be UTF-8")


def _uuid_text(value: pl.Expr) -> pl.Expr:
    return value.bin.encode("hex").str.replace(_UUID_GROUPS, "$1-$2-$3-$4-$5")


def as_json(dtype: pl.DataType) -> Cast:
    cast = Cast(_as_json)
    return cast.after(change) if (change := on_leaves(dtype, _for_json)) else cast


def _as_json(value: pl.Expr) -> pl.Expr:
    # Only a struct can be encoded, so the value is wrapped as {"":value}.
    return pl.when(value.is_not_null()).then(pl.struct(value.alias("")).struct.json_encode().str.slice(4).str.head(-1))


def _for_json(dtype: pl.DataType) -> Transform | None:
    """polars can't encode bytes, nor a time beyond its calendar."""
    if isinstance(dtype, pl.BaseExtension):
        inner = _for_json(storage) if isinstance(storage := dtype.ext_storage(), pl.DataType) else None
        return lambda value: inner(value.ext.storage()) if inner else value.ext.storage()
    if dtype == pl.Binary:
        return lambda value: value.bin.encode("base64")
    if isinstance(dtype, pl.Date | pl.Datetime):
        return lambda value: value.to_physical().map_elements(partial(times.show, type_of(dtype)), pl.String)
    return None


def _decoded(value: pl.Expr) -> pl.Expr:
    def text(data: bytes) -> str | None:
        try:
            return data.decode()
        except UnicodeDecodeError:
            return None

    return value.map_elements(text, pl.String)

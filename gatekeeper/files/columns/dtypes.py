"""What the casts of columns are made of: types that polars lacks, and a way to reach the values within a column."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.engine.rules.columns import Transform

_PREFIX = "gatekeeper."


class Cast(NamedTuple):
    convert: Transform
    """Gives null for a value that doesn't fit."""
    requirement: str = ""
    """The message for such a value. Empty if every value fits."""

    def after(self, step: Transform) -> "Cast":
        return Cast(lambda value: self.convert(step(value)), self.requirement)


class StoredType(NamedTuple):
    """A Parquet type that polars can't hold whole. A column carries it as an extension type."""

    name: str
    """TIME and TIMESTAMP are held as ticks, DECIMAL as text, and any other as bytes."""
    scale: int = 0

    def label(self, value: pl.Expr, storage: pl.DataType) -> pl.Expr:
        return value.cast(storage).ext.to(pl.Extension(_PREFIX + self.name, storage, str(self.scale)))


UUID = StoredType("UUID")
VARIANT = StoredType("VARIANT")


def stored_as(dtype: pl.DataType) -> StoredType | None:
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name().startswith(_PREFIX):
        return StoredType(dtype.ext_name().removeprefix(_PREFIX), int(dtype.ext_metadata() or 0))
    return None


def on_leaves(dtype: Any, leaf: Callable[[pl.DataType], Transform | None]) -> Transform | None:
    """Asks `leaf` about each simple type within, depth first. None, from either, means that nothing changes."""
    if isinstance(dtype, pl.Struct):
        found = {name: change for name, inner in dtype if (change := on_leaves(inner, leaf))}

        def members(value: pl.Expr) -> pl.Expr:
            # By position, as polars takes names such as `*` for patterns.
            names = {str(at): name for at, (name, _) in enumerate(dtype)}
            given = value.struct.rename_fields(list(names))
            parts = (found.get(name, _same)(given.struct.field(at)).alias(at) for at, name in names.items())
            return pl.when(value.is_not_null()).then(pl.struct(parts).struct.rename_fields(list(names.values())))

        return members if found else None
    if isinstance(dtype, pl.Map):
        pairs = on_leaves(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})), leaf)
        # polars can do little with a map whose keys aren't text.
        return (lambda value: (pairs or _same)(value.map.entries())) if pairs or dtype.key != pl.String else None
    if isinstance(dtype, pl.Array):
        listed = on_leaves(pl.List(dtype.inner), leaf)
        return (lambda value: listed(value.arr.to_list())) if listed else None
    if isinstance(dtype, pl.List):
        item = on_leaves(dtype.inner, leaf)
        return (lambda value: value.list.eval(item(pl.element()))) if item else None
    return leaf(dtype)


def _same(value: pl.Expr) -> pl.Expr:
    return value

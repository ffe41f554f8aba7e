"""The polars dtype that a user would choose for a field."""

import polars as pl

from gatekeeper.contract.model.fields import CONTAINERS, UNLISTED, Field, Kind
from gatekeeper.files.columns.layout import PAIR, dtype_of, is_opaque


def natural_dtype(field: Field) -> pl.DataType | None:
    """None if no one dtype holds all its values, as for a union."""
    type_ = field.type
    if any(map(is_opaque, field.walk())):
        return None
    if type_.kind in CONTAINERS:
        inner = {child.name: natural_dtype(child) or pl.Null() for child in field.children if child.name != UNLISTED}
        if type_.kind is Kind.ARRAY:
            return pl.List(*inner.values())
        # pandera doesn't support polars' Map.
        return (
            pl.Struct(inner)
            if type_.kind is Kind.RECORD
            else pl.List(pl.Struct(dict(zip(PAIR, inner.values(), strict=True))))
        )
    if type_.kind is Kind.DECIMAL:
        return pl.Decimal(type_.precision, type_.scale)
    return {Kind.INT: pl.Int32(), Kind.TIME: pl.Time()}.get(type_.kind) or dtype_of(field)

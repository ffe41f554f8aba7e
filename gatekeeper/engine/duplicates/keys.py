"""A record's unique key as bytes. Hashes of these bytes are stored, so their form must never change."""

import polars as pl

from gatekeeper.contract.model.fields import FLOATS, TEXTS, Field, Kind
from gatekeeper.contract.model.rules import Key
from gatekeeper.engine.rules.columns import column


def key_bytes(key: Key, record: Field) -> pl.Expr:
    """Null if any part is."""
    return joined([key_text(column(path), record.at(path)) for path in key.reads])


def joined(parts: list[pl.Expr]) -> pl.Expr:
    if len(parts) > 1:
        parts = [piece for part in parts for piece in (part.str.len_bytes().cast(pl.String), pl.lit(":"), part)]
    return (pl.concat_str(parts) if len(parts) > 1 else parts[0]).cast(pl.Binary)


def key_text(value: pl.Expr, field: Field) -> pl.Expr:
    kind = field.type.kind
    if kind in TEXTS:
        return value
    if kind is Kind.BYTES:
        return value.bin.encode("hex")
    if kind in FLOATS:
        # Its bits, as polars' text for a float may change. -0.0 is 0.0.
        bits = value.cast(pl.Float64).reinterpret(dtype=pl.Int64)
        return pl.when(value == 0).then(0).otherwise(bits).cast(pl.String)
    if kind is Kind.TIME:
        return value.to_physical().mul(10 ** (9 - field.type.scale)).cast(pl.String)
    return value.to_physical().cast(pl.String)

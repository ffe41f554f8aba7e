"""The values by which a child names its parent, as hashes that are equal whatever type each side gives them."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from xxhash import xxh3_128_digest

from gatekeeper.contract.model.fields import REPEATED_STEPS, Field, Kind, Path, innermost_list, is_repeated
from gatekeeper.engine.duplicates.keys import joined, key_text
from gatekeeper.engine.rules.columns import integer, over_values

_POSITION = "gatekeeper.position"


class KeyValues(NamedTuple):
    """One for each tuple with no null, so several for a row whose field lies in an array."""

    positions: Sequence[int]
    """In the frame."""
    digests: list[bytes]


def key_values(frame: pl.DataFrame, fields: Sequence[Field], unless: pl.Expr | None = None) -> KeyValues:
    """`unless` is true for the rows to leave out."""
    if frame.is_empty():
        return KeyValues((), [])
    position = pl.int_range(pl.len()) if unless is None else pl.when(~unless).then(pl.int_range(pl.len()))
    found = tuples(frame.lazy(), [each.path for each in fields], position.alias(_POSITION))
    value = joined([_spelled(pl.col(str(index)), field) for index, field in enumerate(fields)])
    positions, values = found.select(_POSITION, value.alias("value")).collect().get_columns()
    is_one_each = len(positions) == frame.height and not any(is_repeated(each.path) for each in fields)
    return KeyValues(
        range(frame.height) if is_one_each else positions.to_list(), [*map(xxh3_128_digest, values.to_list())]
    )


def tuples(frame: pl.LazyFrame, paths: Sequence[Path], row: pl.Expr) -> pl.LazyFrame:
    """Has `row`, and the columns `0`, `1` and so on. The paths that enter an array must all enter the same one."""
    lists = {str(index): innermost_list(path) for index, path in enumerate(paths)}
    values = (over_values(path, lambda value: value, lambda each: each) for path in paths)
    frame = frame.select(row, **dict(zip(lists, values, strict=True)))
    for _ in (step for step in max(lists.values()) if step in REPEATED_STEPS):
        frame = frame.explode([name for name, path in lists.items() if path])
    return frame.drop_nulls()


def _spelled(value: pl.Expr, field: Field) -> pl.Expr:
    type_ = field.type
    if type_.kind is Kind.DECIMAL and type_.scale:
        return value.cast(pl.String).str.strip_chars_end("0").str.strip_chars_end(".")
    if type_.kind is Kind.TIMESTAMP:
        return (value.to_physical().cast(pl.Int128) * integer(10 ** (9 - type_.scale))).cast(pl.String)
    return key_text(value, field)

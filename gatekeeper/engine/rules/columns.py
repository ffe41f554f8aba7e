"""Reaching a field's values in a frame, and reading them exactly."""

from collections.abc import Callable

import polars as pl

from gatekeeper.contract.model.fields import ITEM, MAP_KEY, REPEATED_STEPS, Path

Transform = Callable[[pl.Expr], pl.Expr]

CLOCK_COLUMN = "gatekeeper.now"
"""Epoch milliseconds, for SQL that asks the time. No Avro field can have this name."""


def column(path: Path) -> pl.Expr:
    """For a path that passes through no array or map."""
    expression = pl.col(path[0])
    for step in path[1:]:
        expression = expression.struct.field(step)
    return expression


def over_values(path: Path, leaf: Transform, gather: Transform) -> pl.Expr:
    """Applies `leaf` to each value at the path, and `gather` to each list of results. Null where a parent is."""

    def descend(expression: pl.Expr, steps: Path) -> pl.Expr:
        if not steps:
            return leaf(expression)
        step, rest = steps[0], steps[1:]
        if step not in REPEATED_STEPS:
            return pl.when(expression.is_not_null()).then(descend(expression.struct.field(step), rest))
        item = pl.element() if step == ITEM else pl.element().struct.field("key" if step == MAP_KEY else "value")
        return gather(expression.list.eval(descend(item, rest)))

    return descend(pl.col(path[0]), path[1:])


def integer(value: int) -> pl.Expr:
    """A literal no wider than it must be, so that a comparison doesn't widen the whole column."""
    value = max(-(2**127), min(value, 2**127 - 1))
    return pl.lit(value, pl.Int64 if abs(value) < 2**63 else pl.Int128)

"""A SQL expression after checking: a closed set of operations on the object's own fields."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from gatekeeper.contract.model.fields import Path

INFINITE_SECONDS = 864 * 10**17
"""Whole days, and beyond any finite value of any time type."""


class Family(StrEnum):
    """What may be compared with what. All but text, truth and float are scaled integers."""

    TEXT = "text"
    TRUTH = "truth value"
    EXACT = "number"
    FLOAT = "floating-point number"
    INSTANT = "date or timestamp"
    CLOCK = "time of day"
    INTERVAL = "interval"
    NULL = "null"
    OTHER = "structure"


@dataclass(frozen=True)
class Term:
    operation: str
    family: Family
    arguments: tuple["Term", ...] = ()
    scale: int = 0
    constant: str | int | bool | None = None
    path: Path = ()
    own_zone: str | None = field(default=None, compare=False)
    """For a column or a literal that is a wall-clock time."""

    @property
    def zone(self) -> str | None:
        """The zone on whose wall clock a date or a timestamp is counted. None for an instant."""
        if self.own_zone or self.operation == "to_utc":
            return self.own_zone
        return next((each.zone for each in self.arguments if each.family is Family.INSTANT), None)

    @cached_property
    def weight(self) -> int:
        """The size of its polars expression, in which some operations repeat their operands."""
        repeats = 3 if self.operation in ("mod", "div", "round") else 1
        return 1 + repeats * sum(argument.weight for argument in self.arguments)

    @cached_property
    def depth(self) -> int:
        return 1 + max((argument.depth for argument in self.arguments), default=0)

    @property
    def reads(self) -> tuple[Path, ...]:
        below = tuple(path for argument in self.arguments for path in argument.reads)
        return (self.path, *below) if self.path else below

"""A SQL expression after checking: a closed set of operations on the object's own fields."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from gatekeeper.contract.fields import Path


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

"""How a CSV file writes numbers and dates. The file's own cells decide, or the user does: nothing is guessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import INTEGERS, Field, show_path
from gatekeeper.contract.values.time_formats import TimeFormat
from gatekeeper.errors import UsageError
from gatekeeper.files.columns.time_text import NUMERIC_DAY
from gatekeeper.files.table import ROW

SPACES = " \u00a0\u202f'\u2019"
"""Thousands separators that are never a decimal mark."""


@dataclass(frozen=True)
class Stated:
    """What the user says of the text files. None leaves it to each file."""

    encoding: str | None = None
    decimal_comma: bool | None = None
    day_first: bool | None = None


class Ambiguity(NamedTuple):
    yes: str
    no: str
    option: str


DECIMAL_COMMA = Ambiguity("with a decimal comma", "with a decimal point", "--decimal-mark comma or point")
DAY_FIRST = Ambiguity("with the day first", "with the month first", "--date-order dmy or mdy")


class Signs(NamedTuple):
    """A column's cells that can be read in only one way, and its first that can be read in both."""

    yes: int
    no: int
    doubtful: tuple[int, str] | None
    settled: bool | None = None
    """The contract's own answer for the column."""


def number_pattern(*, decimal_comma: bool) -> str:
    mark, group = (",", r"\.") if decimal_comma else (r"\.", ",")
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{each}[0-9]{{3}})+" for each in (group, f"[{SPACES}]"))
    indian = "" if decimal_comma else r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"^[-+\u2212]?(?:(?:[0-9]+|{grouped}{indian})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?$"


def number_signs(field: Field, cells: pl.DataFrame, delimiter: str) -> Signs:
    text = pl.col("text")
    marked = cells.filter(text.str.contains("[.,]"))
    comma, point = (text.str.contains(number_pattern(decimal_comma=each)) for each in (True, False))
    if delimiter == ",":  # That is the standard's own form, in which 1.234 has one meaning.
        comma &= ~(point & ~text.str.contains(",", literal=True))
    # A fraction among integers is a bad cell, and no sign of anything.
    telling = ~text.str.contains(r"[.,][0-9]{0,2}[1-9]$|[.,][1-9]0?$") if field.type.kind in INTEGERS else pl.lit(True)
    telling |= text.str.contains("[.,].*[.,]")
    return _signs(marked, comma & ~point & telling, point & ~comma & telling, comma & point)


def date_signs(cells: pl.DataFrame, stated: TimeFormat | None) -> Signs:
    first, second = (pl.col("text").str.extract(NUMERIC_DAY, group).cast(pl.Int8) for group in (1, 2))
    dated = cells.filter(pl.col("text").str.contains(NUMERIC_DAY)).with_columns(first=first, second=second)
    dmy, mdy = (
        pl.col(day).is_between(1, 31) & pl.col(month).is_between(1, 12)
        for day, month in (("first", "second"), ("second", "first"))
    )
    signs = _signs(dated, dmy & ~mdy, mdy & ~dmy, dmy & mdy & (pl.col("first") != pl.col("second")))
    return signs._replace(settled=stated.day_first if stated else None)


def _signs(cells: pl.DataFrame, yes: pl.Expr, no: pl.Expr, both: pl.Expr) -> Signs:
    flags = cells.with_columns(yes=yes, no=no, both=both)
    doubtful = flags.filter("both").select(ROW, "text").head(1).rows()
    return Signs(int(flags["yes"].sum()), int(flags["no"].sum()), (*doubtful, None)[0])


def answers(
    question: Ambiguity, columns: Mapping[Field, Signs], stated: bool | None
) -> tuple[dict[Field, bool], list[str]]:
    """By the contract, the user, most of a column's own cells, or most of the file's. With notes on the last two."""
    overall = sum(signs.yes - signs.no for signs in columns.values())
    found, notes = {}, []
    for field, signs in columns.items():
        if (known := stated if signs.settled is None else signs.settled) is not None:
            found[field] = known
            continue
        name, lean = show_path(field.path), signs.yes - signs.no or overall
        if signs.doubtful and not lean:
            line, text = signs.doubtful
            shown = name if field.hidden else f"{name} is {text[:60]!r}, which"
            raise UsageError(
                f"on line {line}, {shown} can be read {question.yes} or {question.no}: pass {question.option}"
            )
        found[field] = lean > 0
        if signs.doubtful:
            notes.append(f"{name} is read {question.yes if lean > 0 else question.no}, as other cells are written so")
    return found, notes

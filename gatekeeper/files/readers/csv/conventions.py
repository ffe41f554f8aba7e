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
class TextOptions:
    """What the user says of the text files. None leaves it to each file."""

    encoding: str | None = None
    decimal_comma: bool | None = None
    day_first: bool | None = None

    @classmethod
    def stated(cls, encoding: str | None, decimal_mark: str | None, date_order: str | None) -> "TextOptions":
        """From the values of `check`'s flags. Raises UsageError."""
        try:
            b"a".decode(encoding or "utf-8", errors="replace")
        except (LookupError, ValueError):
            raise UsageError(f"--encoding: {encoding!r} is not an encoding such as cp1252") from None
        comma = None if decimal_mark is None else decimal_mark == "comma"
        return cls(encoding, comma, None if date_order is None else date_order == "dmy")


class Ambiguity(NamedTuple):
    yes: str
    no: str
    option: str


DECIMAL_COMMA = Ambiguity("with a decimal comma", "with a decimal point", "--decimal-mark comma or point")
DAY_FIRST = Ambiguity("with the day first", "with the month first", "--date-order dmy or mdy")


class Evidence(NamedTuple):
    """A column's cells that can be read in only one way, and its first that can be read in both."""

    yes: int
    no: int
    ambiguous: tuple[int, str] | None
    by_contract: bool | None = None
    """The contract's own answer for the column."""

    def after(self, earlier: "Evidence | None") -> "Evidence":
        """Together with that of the rows before."""
        if not earlier:
            return self
        ambiguous = earlier.ambiguous or self.ambiguous
        return self._replace(yes=earlier.yes + self.yes, no=earlier.no + self.no, ambiguous=ambiguous)


def number_pattern(*, decimal_comma: bool) -> str:
    mark, group = (",", r"\.") if decimal_comma else (r"\.", ",")
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:{each}[0-9]{{3}})+" for each in (group, f"[{SPACES}]"))
    indian = "" if decimal_comma else r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"^[-+\u2212]?(?:(?:[0-9]+|{grouped}{indian})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?$"


def number_evidence(field: Field, cells: pl.DataFrame, delimiter: str) -> Evidence:
    text = pl.col("text")
    marked = cells.filter(text.str.contains("[.,]"))
    marked = marked.with_columns(
        comma=text.str.contains(number_pattern(decimal_comma=True)),
        point=text.str.contains(number_pattern(decimal_comma=False)),
    )
    comma, point = pl.col("comma"), pl.col("point")
    if delimiter == ",":  # That is the standard's own form, in which 1.234 has one meaning.
        comma &= ~(point & ~text.str.contains(",", literal=True))
    # A fraction among integers is a bad cell, and no evidence of anything.
    counts = pl.lit(True)
    if field.type.kind in INTEGERS:
        counts = ~text.str.contains(r"[.,][0-9]{0,2}[1-9]$|[.,][1-9]0?$") | text.str.contains("[.,].*[.,]")
    return _evidence(marked, comma & ~point & counts, point & ~comma & counts, comma & point)


def date_evidence(cells: pl.DataFrame, stated: TimeFormat | None) -> Evidence:
    first, second = (pl.col("text").str.extract(NUMERIC_DAY, group).cast(pl.Int8) for group in (1, 2))
    dated = cells.filter(pl.col("text").str.contains(NUMERIC_DAY)).with_columns(first=first, second=second)
    dmy, mdy = (
        pl.col(day).is_between(1, 31) & pl.col(month).is_between(1, 12)
        for day, month in (("first", "second"), ("second", "first"))
    )
    evidence = _evidence(dated, dmy & ~mdy, mdy & ~dmy, dmy & mdy & (pl.col("first") != pl.col("second")))
    return evidence._replace(by_contract=stated.day_first if stated else None)


def _evidence(cells: pl.DataFrame, yes: pl.Expr, no: pl.Expr, both: pl.Expr) -> Evidence:
    flags = cells.with_columns(yes=yes, no=no, both=both)
    ambiguous = flags.filter("both").select(ROW, "text").head(1).rows()
    return Evidence(int(flags["yes"].sum()), int(flags["no"].sum()), (*ambiguous, None)[0])


def likeliest(columns: Mapping[Field, Evidence], stated: bool | None) -> dict[Field, bool]:
    """By the contract, the user, most of a column's own cells, or most of the file's."""
    given = {field: stated if each.by_contract is None else each.by_contract for field, each in columns.items()}
    votes = _votes(columns)
    return {field: votes[field] > 0 if known is None else known for field, known in given.items()}


def settle(question: Ambiguity, columns: Mapping[Field, Evidence], stated: bool | None) -> list[str]:
    """Takes the whole file's evidence. Notes where it decided a cell, and raises UsageError where it can't."""
    notes = []
    for field, votes in _votes(columns).items():
        name, evidence = show_path(field.path), columns[field]
        if not evidence.ambiguous or stated is not None or evidence.by_contract is not None:
            continue
        if not votes:
            line, text = evidence.ambiguous
            shown = name if field.hidden else f"{name} is {text[:60]!r}, which"
            raise UsageError(
                f"on line {line}, {shown} can be read {question.yes} or {question.no}: pass {question.option}"
            )
        way = question.yes if votes > 0 else question.no
        notes.append(f"{name} has cells that can be read in two ways; they are read {way}, like the file's others")
    return notes


def _votes(columns: Mapping[Field, Evidence]) -> dict[Field, int]:
    overall = sum(evidence.yes - evidence.no for evidence in columns.values())
    return {field: evidence.yes - evidence.no or overall for field, evidence in columns.items()}

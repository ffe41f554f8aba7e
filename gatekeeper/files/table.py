"""Rows in the contract's layout, with what could not be read of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field, Path, show_path
from gatekeeper.files.columns.layout import empty_frame

ROW = "gatekeeper.row"
"""A row's number in its file, from 1. In a table of several files it also tells the file: see `place`."""
WHOLE_FILE = 0

_ROWS_PER_FILE = 2**40
_FAULT_TYPES = {ROW: pl.Int64, **dict.fromkeys(("rule", "field", "message", "unread"), pl.String)}


class Fault(NamedTuple):
    """A violation of `schema` or `malformed`."""

    row: int
    rule: str
    field: str
    message: str
    unread: str | None = None
    """The path whose value is null only for this fault. Rules that read it leave the row alone."""


def misfit(path: Path, why: str) -> Fault:
    return Fault(WHOLE_FILE, "schema", show_path(path), why, show_path(path))


def unchecked_columns(names: Sequence[str]) -> list[str]:
    """The note on them, if there are any."""
    listed = ", ".join(name[:100] for name in names[:20])
    return [f"the contract has no field for these columns, so they are not checked: {listed}"] if names else []


def fault_frame(faults: Iterable[Fault] = ()) -> pl.DataFrame:
    return pl.DataFrame([tuple(fault) for fault in faults], schema=_FAULT_TYPES, orient="row")


def type_faults(frame: pl.DataFrame, path: Path, failed: pl.Expr, message: pl.Expr) -> pl.DataFrame:
    name = pl.lit(show_path(path))
    return frame.filter(failed).select(ROW, rule=pl.lit("schema"), field=name, message=message, unread=name)


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """Without the rows of which nothing could be read."""
    faults: pl.DataFrame
    rows: int
    notes: tuple[str, ...] = ()
    """What was assumed in reading."""
    from_avro: bool = False
    """Whether the bytes of opaque fields were checked, as only Avro's can be."""

    @property
    def misfits(self) -> pl.DataFrame:
        """The faults of whole files."""
        return self.faults.filter(pl.col(ROW) % _ROWS_PER_FILE == WHOLE_FILE)

    @property
    def row_faults(self) -> pl.DataFrame:
        return self.faults.filter(pl.col(ROW) % _ROWS_PER_FILE != WHOLE_FILE)

    def with_faults(self, *faults: pl.DataFrame) -> "Table":
        return replace(self, faults=pl.concat([self.faults, *faults]))


def touched(faults: pl.DataFrame) -> pl.Expr:
    """True for the rows that have one of these faults, or whose file has."""
    rows = faults.get_column(ROW).unique().implode()
    return pl.col(ROW).is_in(rows) | (pl.col(ROW) - pl.col(ROW) % _ROWS_PER_FILE).is_in(rows)


def empty_table(record: Field, faults: Iterable[Fault] = (), rows: int = 0) -> Table:
    return Table(empty_frame(record).with_columns(pl.Series(ROW, [], pl.Int64)), fault_frame(faults), rows)


def unreadable(record: Field, why: str) -> Table:
    return empty_table(record, [Fault(WHOLE_FILE, "malformed", "", why, unread="")])


def stacked(parts: Sequence[Table]) -> Table:
    """Parts that each hold other rows, in any order."""
    frame = pl.concat(part.frame for part in parts)
    return Table(
        frame if frame.get_column(ROW).is_sorted() else frame.sort(ROW),
        pl.concat(part.faults for part in parts).sort(ROW, maintain_order=True),
        sum(part.rows for part in parts),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        all(part.from_avro for part in parts),
    )


def in_file(part: Table, index: int) -> Table:
    """With row numbers that also tell which of several files it is of."""
    moved = pl.col(ROW) + index * _ROWS_PER_FILE
    return replace(part, frame=part.frame.with_columns(moved), faults=part.faults.with_columns(moved))


def place(row: int) -> tuple[int, int]:
    """Of a row from `in_file`: the file's index, and the row's number in it."""
    return divmod(row, _ROWS_PER_FILE)


def overlaps(unread: str, reads: Iterable[Path]) -> bool:
    """Whether any of these paths is, holds or lies within the one that could not be read."""

    def holds(outer: str, inner: str) -> bool:
        return not outer or (inner.startswith(outer) and inner[len(outer) : len(outer) + 1] in ("", ".", "[", "{"))

    return any(holds(unread, path) or holds(path, unread) for path in map(show_path, reads))

"""Parquet files from any writer. Only the columns that the contract lists are read."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.engine.rules.columns import Transform
from gatekeeper.files.columns.conform import conform, numbered
from gatekeeper.files.columns.dtypes import StoredType, on_leaves
from gatekeeper.files.readers.parquet.footer import Footer, Struct, without_rows
from gatekeeper.files.readers.parquet.types import INT96, BareSchema, Column, bare_schema, with_int96_as_bytes
from gatekeeper.files.readers.parts import OpenFile, Parts, StartOver
from gatekeeper.files.table import ROW, WHOLE_FILE, Fault, fault_frame, misfit, unchecked_columns, unreadable
from gatekeeper.formats.protocol import UNKNOWN_FIELD

_JULIAN_DAY_OF_EPOCH = 2_440_588
_FIRST_ROWS = 1_000

_RowGroups = list[tuple[int, int]]


class _DamageError(Exception):
    """Says why the file can't be read."""


def read_parquet(file: OpenFile, topic: Topic) -> Parts:
    try:
        with _as_damage():
            footer = Footer(without_rows(file.stream))
            schema = bare_schema(footer.elements)
        known = {name: field for field in topic.record.children for name in (field.name, *field.aliases)}
        listed = {each.name: (index, each) for index, each in enumerate(schema.columns) if each.name in known}
        counts = Counter(each.name for each in schema.columns)
        faults = [misfit(known[name].path, "two columns hold this field") for name in listed if counts[name] > 1]
        ignored = [name for name in counts if name not in known]
        if topic.rejects_unknown_fields:
            faults += [Fault(WHOLE_FILE, "schema", name[:100], UNKNOWN_FIELD) for name in ignored]
        notes = () if topic.rejects_unknown_fields else tuple(unchecked_columns(ignored))
        for part in _parts(file, footer, schema, dict(listed.values()), topic):
            yield part if isinstance(part, StartOver) else replace(part.with_faults(fault_frame(faults)), notes=notes)
    except _DamageError as fault:
        yield StartOver()
        yield unreadable(topic.record, str(fault))


def _parts(file: OpenFile, footer: Footer, schema: BareSchema, columns: dict[int, Column], topic: Topic) -> Parts:
    def under(elements: list[Struct]) -> Parts:
        return _conformed(file, _scan(file, footer, elements, columns), footer.row_groups(), columns, topic)

    as_bytes = with_int96_as_bytes(schema.elements)
    try:
        yield from under(as_bytes)
    except _DamageError as fault:
        if as_bytes == schema.elements or not isinstance(fault.__cause__, pl.exceptions.ComputeError):
            raise
        # fastparquet pads its pages, which polars won't take of bytes. It writes no INT96 that nanoseconds can't hold.
        yield StartOver()
        yield from under(schema.elements)


def _scan(file: OpenFile, footer: Footer, elements: list[Struct], columns: dict[int, Column]) -> pl.LazyFrame:
    """Of the file itself if these elements change nothing that is read, or else of a copy that ends with them."""

    def scan(source: IO[bytes]) -> pl.LazyFrame:
        source.seek(0)
        # The index keeps the count of rows where no column is listed.
        rows = pl.scan_parquet(source, row_index_name=ROW)
        return rows.select(ROW, *(pl.nth(index + 1).alias(str(index)) for index in columns))

    with _as_damage():
        bare = scan(BytesIO(footer.file_with(elements, footer.rows or 1)))
        # polars takes no slice beyond the stated number of rows. With a filter it counts the row groups' own,
        # unless that number is 0.
        rows = bare.filter(pl.col(ROW) >= 0).select(pl.len()).collect().item()
    if rows == footer.rows and not any(leaf for column in columns.values() for leaf in column.leaves):
        with suppress(_DamageError), _as_damage():
            if (own := scan(file.stream)).collect_schema() == bare.collect_schema():
                return own
    file.stream.seek(0)
    copy = file.holding(chain(file.pieces(), [footer.file_with(elements, rows)]))
    with _as_damage():
        return scan(copy.stream)


def _conformed(
    file: OpenFile, scan: pl.LazyFrame, groups: _RowGroups, columns: dict[int, Column], topic: Topic
) -> Parts:
    unfit: set[str] = set()
    while True:
        for index, frame in enumerate(_slices(file, scan, groups, columns)):
            table = conform(frame, topic, unfit=unfit)
            # A column of another type fits for as long as it holds only nulls.
            found = set(table.misfits["field"]) - unfit
            unfit |= found
            if found and index:
                break
            yield table
        else:
            return
        yield StartOver()


def _slices(
    file: OpenFile, scan: pl.LazyFrame, groups: _RowGroups, columns: dict[int, Column]
) -> Iterator[pl.DataFrame]:
    """polars' own batches would hold whole row groups. The footer tells only the least that a row takes."""
    with _as_damage():
        total = scan.select(pl.len()).collect().item()
    done, wanted = 0, min(_FIRST_ROWS, file.part.rows)
    while True:
        wanted = min(wanted, _rows_within(groups, done, 4 * file.part.data_bytes))
        with _as_damage():
            bare = scan.slice(done, wanted).collect().rechunk()  # Lists in pieces are slower to judge.
            frame = _typed(numbered(bare, done + 1), columns)
        yield frame
        done += bare.height
        file.progress(done, total)
        if bare.height < wanted:
            return
        wanted = max(1, min(file.part.rows, int(2 * file.part.data_bytes * bare.height // bare.estimated_size())))


def _rows_within(groups: _RowGroups, start: int, size: float) -> int:
    """How many rows from `start` fit in so many bytes. They may be far larger than those before."""
    first = 0
    for rows, group_bytes in groups:
        if (left := min(rows, first + rows - start)) > 0:
            if (needed := group_bytes * left / rows) > size:
                return max(1, max(0, first - start) + int(size * rows / group_bytes))
            size -= needed
        first += rows
    return sys.maxsize


def _typed(bare: pl.DataFrame, columns: dict[int, Column]) -> pl.DataFrame:
    typed = []
    for index, column in columns.items():
        change = on_leaves(bare.schema[str(index)], partial(_leaf, iter(column.leaves)))
        typed.append((change(pl.col(str(index))) if change else pl.col(str(index))).alias(column.name))
    return bare.select(*typed, ROW)


def _leaf(leaves: Iterator[StoredType | None], dtype: pl.DataType) -> Transform | None:
    if not (stored := next(leaves, None)):
        return None
    if stored == INT96:
        ticks = _nanoseconds if dtype == pl.Binary else pl.Expr.to_physical
        return lambda value: StoredType("TIMESTAMP", 9).label(ticks(value), pl.Int128())
    if stored.name == "DECIMAL":
        digits = partial(_decimal_text, stored.scale)
        return lambda value: stored.label(value.map_elements(digits, pl.String), pl.String())
    return lambda value: stored.label(value, dtype)


def _nanoseconds(int96: pl.Expr) -> pl.Expr:
    within_day = int96.bin.slice(0, 8).bin.reinterpret(dtype=pl.Int64).cast(pl.Int128)
    day = int96.bin.slice(8, 4).bin.reinterpret(dtype=pl.Int32).cast(pl.Int128)
    return (day - _JULIAN_DAY_OF_EPOCH) * (DAY_SECONDS * 10**9) + within_day


def _decimal_text(scale: int, unscaled: bytes | int) -> str:
    number = int.from_bytes(unscaled, signed=True) if isinstance(unscaled, bytes) else unscaled
    whole, fraction = divmod(abs(number), 10**scale)
    return f"{'-' * (number < 0)}{whole}.{str(fraction).zfill(scale)}"


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        with _without_panic_text():
            yield
    except (ValueError, pl.exceptions.PolarsError, OSError) as fault:
        raise _DamageError(f"the Parquet data can't be read: {str(fault).partition(chr(10))[0][:200]}") from fault
    except (pl.exceptions.PanicException, RecursionError) as fault:
        raise _DamageError("the Parquet data is damaged") from fault


@contextmanager
def _without_panic_text() -> Iterator[None]:
    """On some damage polars writes a Rust panic straight to the descriptor, before it raises."""
    if not sys.stderr:  # It is closed.
        yield
        return
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)

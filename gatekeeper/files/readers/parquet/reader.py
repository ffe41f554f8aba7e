"""Parquet files from any writer. Only the columns that the contract lists are read."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.engine.rules.columns import Transform
from gatekeeper.files.columns.conform import conform, numbered
from gatekeeper.files.columns.dtypes import StoredType, on_leaves
from gatekeeper.files.readers.parquet.footer import Footer, Struct
from gatekeeper.files.readers.parquet.types import INT96, BareSchema, Column, bare_schema, with_int96_as_bytes
from gatekeeper.files.table import WHOLE_FILE, Fault, Table, fault_frame, misfit, unchecked_columns, unreadable
from gatekeeper.formats.protocol import UNKNOWN_FIELD

_JULIAN_DAY_OF_EPOCH = 2_440_588


def read_parquet(data: bytes, topic: Topic) -> Table:
    known = {name: field for field in topic.record.children for name in (field.name, *field.aliases)}
    try:
        footer = Footer(data)
        schema = bare_schema(footer.elements)
        listed = {each.name: (index, each) for index, each in enumerate(schema.columns) if each.name in known}
        with _without_panic_text():
            frame = _read(footer, schema, dict(listed.values()))
    except (ValueError, pl.exceptions.PolarsError, OSError) as fault:
        return unreadable(topic.record, f"the Parquet data can't be read: {str(fault).partition(chr(10))[0][:200]}")
    except (pl.exceptions.PanicException, RecursionError):
        return unreadable(topic.record, "the Parquet data is damaged")
    counts = Counter(each.name for each in schema.columns)
    faults = [misfit(known[name].path, "two columns hold this field") for name in listed if counts[name] > 1]
    ignored = [name for name in counts if name not in known]
    if topic.rejects_unknown_fields:
        faults += [Fault(WHOLE_FILE, "schema", name[:100], UNKNOWN_FIELD) for name in ignored]
    table = conform(frame, topic).with_faults(fault_frame(faults))
    return replace(table, notes=() if topic.rejects_unknown_fields else tuple(unchecked_columns(ignored)))


def _read(footer: Footer, schema: BareSchema, columns: dict[int, Column]) -> pl.DataFrame:
    def scanned(elements: list[Struct]) -> pl.DataFrame:
        # The index keeps the count of rows where no column is listed.
        scan = pl.scan_parquet(footer.file_with(elements), row_index_name="index")
        return scan.select("index", *map(str, columns)).collect()

    try:
        bare = scanned(with_int96_as_bytes(schema.elements))
    except pl.exceptions.ComputeError:
        # fastparquet pads its pages, which polars won't take of bytes. It writes no INT96 that nanoseconds can't hold.
        bare = scanned(schema.elements)
    typed = []
    for index, column in columns.items():
        change = on_leaves(bare.schema[str(index)], partial(_leaf, iter(column.leaves)))
        typed.append((change(pl.col(str(index))) if change else pl.col(str(index))).alias(column.name))
    return numbered(bare).select(*typed, pl.last())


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
def _without_panic_text() -> Iterator[None]:
    """On some damage polars writes a Rust panic straight to the descriptor, before it raises."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)

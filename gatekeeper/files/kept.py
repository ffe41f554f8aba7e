"""What references and SQL need of an object's rows. They need all the rows at once, so only their columns are kept."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import polars as pl

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.files.table import ROW, Table, fault_frame, overlaps
from gatekeeper.files.topic_data import queries_of, references_of, topic_named

_VIEW_BYTES = 16


def columns_needed(contract: DataContract, own: Topic, others: Collection[Topic]) -> dict[str, set[str]]:
    """By topic name. An object of which no row is needed is left out."""
    needed: dict[str, set[str]] = defaultdict(set)
    for reference in references_of(own):
        if target := topic_named({each.name: each for each in (own, *others)}.values(), reference.target):
            needed[own.name] |= {path[0] for path in reference.reads}
            needed[target.name] |= {path[0] for path in reference.target_paths} & target.record.by_name.keys()
    for query in queries_of(own).values():
        from gatekeeper.files.sql.queries import columns_read  # sqlglot is slow to load.

        for name, columns in columns_read(query, own, contract):
            needed[name] |= columns
    return dict(needed)


@dataclass(frozen=True)
class KeptRows:
    columns: Collection[str] | None
    """None to keep no row."""
    frames: tuple[pl.DataFrame, ...] = ()
    row_faults: tuple[pl.DataFrame, ...] = ()
    """Only which rows' kept values can't be read."""
    misfits: pl.DataFrame = field(default_factory=fault_frame)
    rows: int = 0
    decoded_rows: int = 0
    """Those of which anything could be read."""
    errors: int = 0
    from_avro: bool = True
    size: int = 0
    """About how many bytes it holds."""

    def unseen(self, part: Table) -> Table:
        """Without the faults of its whole file, if an earlier part brought them."""
        is_known = part.misfits[ROW].is_in(self.misfits[ROW].implode()).any()
        return replace(part, faults=part.row_faults) if is_known else part

    def plus(self, part: Table) -> "KeptRows":
        part = self.unseen(part)
        paths = [(name,) for name in self.columns or ()]
        unread = [path for path in part.faults["unread"].drop_nulls().unique() if overlaps(path, paths)]
        faults = part.row_faults.select(ROW, "unread").filter(pl.col("unread").is_in(unread))
        frame = part.frame.clear() if self.columns is None else part.frame
        frame = frame.select(ROW, *(frame[name] for name in sorted(self.columns or ())))
        return KeptRows(
            self.columns,
            (*self.frames, frame),
            (*self.row_faults, faults),
            pl.concat([self.misfits, part.misfits], rechunk=True),
            self.rows + part.rows,
            self.decoded_rows + part.frame.height,
            self.errors + part.faults.height,
            self.from_avro and part.from_avro,
            0 if self.columns is None else self.size + size_of(frame) + size_of(faults),
        )

    def table(self) -> Table:
        faults = pl.concat([self.misfits, *self.row_faults], how="diagonal", rechunk=False)
        return Table(pl.concat(self.frames, rechunk=False), faults, self.rows, from_avro=self.from_avro)


def size_of(frame: pl.DataFrame) -> int:
    """polars' estimate leaves out what points to each text."""
    texts = sum(dtype.is_nested() or dtype in (pl.String, pl.Binary) for dtype in frame.dtypes)
    return int(frame.estimated_size()) + _VIEW_BYTES * texts * frame.height

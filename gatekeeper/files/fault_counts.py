"""Counting the rows that break a rule, with the first few as examples. `schema` and `malformed` count by field."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.files.table import ROW, WHOLE_FILE, place
from gatekeeper.formats.protocol import UNKNOWN_FIELD

Example = tuple[int, str, str]
"""A `ROW`, a field and a message."""


class Offences(NamedTuple):
    rows: int = 0
    examples: tuple[Example, ...] = ()
    whole_files: bool = False
    """Whether files are among the rows."""

    def plus(self, rows: int, examples: Iterable[Example]) -> "Offences":
        return self._replace(rows=self.rows + rows, examples=(*self.examples, *examples))


class FaultGroup(NamedTuple):
    rule: str
    field: str
    is_unread: bool
    """If none of a field's faults leaves it unread, they all cost the whole row, and are listed under no field."""


FaultCounts = Mapping[FaultGroup, Offences]
"""In the order of each group's first fault."""


def with_faults(counts: FaultCounts, faults: pl.DataFrame, record: Field, limit: int) -> FaultCounts:
    """Takes the faults of later rows."""
    if faults.is_empty():
        return counts
    group, is_unread = pl.col("field").str.replace_all(r"\[\d+\]", "[]"), pl.col("unread").is_not_null()
    # Keys that the contract lacks are data, and there may be any number of them.
    is_listed = group.is_in([show_path(each.path) for each in record.walk()]) & (pl.col("message") != UNKNOWN_FIELD)
    group = pl.when(is_unread | is_listed).then(group).otherwise(pl.lit(""))
    keys = faults.select(ROW, "rule", group=group, is_unread=is_unread).with_row_index().sort(ROW, maintain_order=True)
    groups = keys.group_by("rule", "group", pl.col("is_unread") & (pl.col("group") != ""), maintain_order=True)
    counts = dict(counts)
    for *key, rows, first, indexes in groups.agg(
        pl.col(ROW).n_unique(), pl.col(ROW).first().alias("first"), pl.col("index").head(limit)
    ).rows():
        known = counts.get(FaultGroup(*key), Offences())
        shown = faults.select(pl.col(ROW, "field", "message").gather(indexes[: limit - len(known.examples)])).rows()
        whole_files = known.whole_files or place(first)[1] == WHOLE_FILE
        counts[FaultGroup(*key)] = known.plus(rows, shown)._replace(whole_files=whole_files)
    return counts


def by_field(counts: FaultCounts, rule: str, limit: int) -> dict[str, Offences]:
    """A field at a time, so that one bad column can't crowd out the others."""
    unread = {group.field for group in counts if group.is_unread}
    merged: dict[str, Offences] = {}
    for group, found in counts.items():
        if group.rule == rule:
            name = group.field if group.field in unread else ""
            known = merged.get(name, Offences())
            examples = sorted((*known.examples, *found.examples), key=lambda example: example[0])[:limit]
            merged[name] = Offences(known.rows + found.rows, tuple(examples), known.whole_files or found.whole_files)
    return merged

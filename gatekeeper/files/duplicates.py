"""Duplicate keys among rows that come in parts. Of each row, only a hash of its key is needed."""

from collections.abc import Iterator, Sequence

import polars as pl

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.rules import Key
from gatekeeper.engine.duplicates.detect import KeyColumn, KeyTable, Positions, RowHistory, find_duplicates
from gatekeeper.engine.duplicates.keys import key_bytes
from gatekeeper.files.row_flags import IS_VALID, active_rules, original_column, outcomes_of, readable
from gatekeeper.files.table import ROW

_PRIMARY_KEY = "gatekeeper.primary key"
# Two hashes of 64 bits make one as strong as the service's.
_SEEDS = (1, 2)
_SORTED_AT_ONCE = 1_000_000


class UniqueKeys:
    def __init__(self, topic: Topic) -> None:
        rules = active_rules(topic)
        self._record = topic.record
        self._keys = {original_column(key): key for key in map(key_of, rules) if key}
        self._blocking = {original_column(rule.test) for rule in rules if rule.blocks and isinstance(rule.test, Key)}
        has_history = self._keys and topic.changelog and topic.primary_key
        self._hashed = self._keys | ({_PRIMARY_KEY: Key(topic.primary_key)} if has_history else {})

    def hashes(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The columns that `with_duplicates` needs of a frame from `with_row_flags`."""
        columns = []
        for name, key in self._hashed.items():
            values = frame.select(pl.when(readable(key.reads, frame.columns)).then(key_bytes(key, self._record)))
            value = pl.first()
            hashes = (pl.when(value.is_not_null()).then(value.hash(seed)).alias(f"{name} {seed}") for seed in _SEEDS)
            columns += values.select(hashes).get_columns()
        return columns

    def with_duplicates(self, frames: Sequence[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Gives each frame an `original_column` for each key, and takes blocked duplicates out of `IS_VALID`."""
        repeated = {name: _repeated([frame[f"{name} {_SEEDS[0]}"] for frame in frames]) for name in self._hashed}
        tables = {name: KeyTable() for name in self._keys}
        for frame in frames:
            # Which of two rows is the duplicate depends on the rows before, so those that share a key go to the engine.
            shares = (_is_among(frame[f"{name} {_SEEDS[0]}"], hashes) for name, hashes in repeated.items())
            shared = frame.with_row_index().filter(pl.any_horizontal(False, *shares))
            originals = [
                pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
                .scatter(shared["index"].gather(pl.Series(list(found), dtype=pl.UInt32)), list(found.values()))
                .alias(name)
                for name, found in self._originals(shared, tables).items()
            ]
            yield frame.with_columns(originals).with_columns(
                pl.all_horizontal(IS_VALID, *(pl.col(name).is_null() for name in self._blocking))
            )

    def _originals(self, shared: pl.DataFrame, tables: dict[str, KeyTable]) -> dict[str, dict[int, int]]:
        """For each key, by a duplicate's position: the `ROW` that it repeats."""
        values = {
            name: shared.select(pl.concat_str((f"{name} {seed}" for seed in _SEEDS), separator=" ").cast(pl.Binary))
            .to_series()
            .to_list()
            for name in self._hashed
        }
        columns = {}
        for name, table in tables.items():
            table.added.clear()  # Only the service stores them.
            history = RowHistory(table, values[_PRIMARY_KEY], []) if _PRIMARY_KEY in values else None
            columns[name] = KeyColumn(values[name], table, name in self._blocking, history=history)
        histories = [column.history for column in columns.values() if column.history]
        positions = Positions.at_once(shared[ROW].to_list())
        find_duplicates(list(columns.values()), histories, positions, range(shared.height), outcomes_of(shared))
        return {name: {at: row for at, (_, row) in each.duplicates.items()} for name, each in columns.items()}


def _repeated(parts: Sequence[pl.Series]) -> pl.Series:
    """The hashes that occur twice, in order. They are sorted a range at a time, so as not to hold a copy of all."""
    ranges = min(16, 1 + sum(map(len, parts)) // _SORTED_AT_ONCE)
    found = []
    for index in range(ranges):
        low, high = (pl.lit(each, pl.UInt64) for each in (2**64 * index // ranges, 2**64 * (index + 1) // ranges - 1))
        hashes = pl.concat(parts, rechunk=False).to_frame().filter(pl.first().is_between(low, high)).to_series().sort()
        found.append(hashes.filter(hashes == hashes.shift()).unique(maintain_order=True))
    return pl.concat(found, rechunk=True)


def _is_among(hashes: pl.Series, ordered: pl.Series) -> pl.Expr:
    """`is_in` would build a table of them for each part."""
    if ordered.is_empty():
        return pl.lit(value=False)
    return pl.lit(ordered.gather(ordered.search_sorted(hashes).clip(upper_bound=len(ordered) - 1)) == hashes)

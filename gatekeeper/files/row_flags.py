"""Extra columns that say of each row whether it could be read, is a duplicate, and is valid."""

from collections.abc import Collection, Iterable

import polars as pl

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.rules import Check, Key, Rule
from gatekeeper.engine.duplicates.detect import KeyColumn, KeyTable, Positions, RowHistory, find_duplicates
from gatekeeper.engine.duplicates.keys import key_bytes
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.rules.conditions import violated
from gatekeeper.engine.windows.timeline import REJECTED, VALID
from gatekeeper.files.table import ROW, Table, overlaps

IS_DECODED = "gatekeeper.decoded"
"""Every value of the row has its field's type."""
IS_VALID = "gatekeeper.valid"
"""The row breaks no blocking rule. A fault of its whole file doesn't count."""

_UNREAD = "gatekeeper.unread "
_PRIMARY_KEY = "gatekeeper.primary key"


def active_rules(topic: Topic) -> tuple[Rule, ...]:
    """A file has no cleanup policy, so only gatekeeper.changelog makes a duplicate primary key an update."""
    return topic.active_rules(compacted=False)


def with_row_flags(table: Table, topic: Topic, now_ms: int) -> pl.DataFrame:
    masks = table.faults.drop_nulls("unread").partition_by("unread", as_dict=True)
    frame = table.frame.with_columns(
        pl.lit(now_ms, pl.Int64).alias(CLOCK_COLUMN),
        ~pl.col(ROW).is_in(table.faults.get_column(ROW).implode()).alias(IS_DECODED),
        *(table.touched(faults).alias(f"{_UNREAD}{path}") for (path,), faults in masks.items()),
    )
    blocking = [rule.test for rule in active_rules(topic) if rule.blocks and isinstance(rule.test, Check)]
    passes = (~broken(check, topic.record, frame.columns) for check in blocking)
    return _with_duplicates(frame.with_columns(pl.all_horizontal(IS_DECODED, *passes).alias(IS_VALID)), topic)


def _readable(reads: Collection[Path], columns: Iterable[str]) -> pl.Expr:
    """True for the rows in which all these paths could be read."""
    masks = [name for name in columns if name.startswith(_UNREAD) and overlaps(name.removeprefix(_UNREAD), reads)]
    return pl.all_horizontal(pl.col(ROW).is_not_null(), *(~pl.col(name) for name in masks))


def broken(test: Check | Key, record: Field, columns: Iterable[str]) -> pl.Expr:
    if isinstance(test, Key):
        return pl.col(original_column(test)).is_not_null()
    return violated(test, record) & _readable(test.reads, columns)


def original_column(key: Key) -> str:
    """The column that holds, for a duplicate, the `ROW` of the earlier row with its key."""
    return f"gatekeeper.first {key.name}"


def outcomes_of(frame: pl.DataFrame) -> list[int]:
    return frame.select(pl.when(IS_VALID).then(VALID).otherwise(REJECTED)).to_series().to_list()


def _with_duplicates(frame: pl.DataFrame, topic: Topic) -> pl.DataFrame:
    keys = {original_column(key): key for key in map(key_of, active_rules(topic)) if key}
    if not keys:
        return frame
    blocking = {
        original_column(rule.test) for rule in active_rules(topic) if rule.blocks and isinstance(rule.test, Key)
    }
    primary_key = {_PRIMARY_KEY: Key(topic.primary_key)} if topic.changelog and topic.primary_key else {}
    values = [
        pl.when(_readable(key.reads, frame.columns)).then(key_bytes(key, topic.record)).alias(name)
        for name, key in (keys | primary_key).items()
    ]
    # Which of two rows is the duplicate depends on the rows before, so the few that share a key go to the engine.
    shares = (pl.col(name).is_duplicated() & pl.col(name).is_not_null() for name in keys | primary_key)
    shared = frame.select(ROW, IS_VALID, *values).with_row_index().filter(pl.any_horizontal(shares))
    columns = {}
    for name in keys:
        table = KeyTable()
        history = RowHistory(table, shared[_PRIMARY_KEY].to_list(), []) if primary_key else None
        columns[name] = KeyColumn(shared[name].to_list(), table, name in blocking, history=history)
    histories = [column.history for column in columns.values() if column.history]
    positions, indexes = Positions.at_once(shared[ROW].to_list()), shared["index"]
    find_duplicates(list(columns.values()), histories, positions, list(range(shared.height)), outcomes_of(shared))
    firsts = [
        pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
        .scatter(
            indexes.gather(pl.Series(list(column.duplicates), dtype=pl.UInt32)),
            [row for _, row in column.duplicates.values()],
        )
        .alias(name)
        for name, column in columns.items()
    ]
    return frame.with_columns(firsts).with_columns(
        pl.all_horizontal(IS_VALID, *(pl.col(name).is_null() for name in blocking))
    )

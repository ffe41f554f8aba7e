"""Extra columns that say of each row whether it could be read, which checks it breaks, and if it is valid."""

from collections.abc import Collection, Iterable

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.rules import Check, Key, Rule
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.rules.conditions import violated
from gatekeeper.engine.windows.timeline import REJECTED, VALID
from gatekeeper.files.table import ROW, Table, overlaps, touched

IS_DECODED = "gatekeeper.decoded"
"""Every value of the row has its field's type."""
IS_VALID = "gatekeeper.valid"
"""The row breaks no blocking rule. A fault of its whole file doesn't count."""

_UNREAD = "gatekeeper.unread "


def active_rules(topic: Topic) -> tuple[Rule, ...]:
    """A file has no cleanup policy, so only gatekeeper.changelog makes a duplicate primary key an update."""
    return topic.active_rules(compacted=False)


def with_row_flags(table: Table, topic: Topic, now_ms: int) -> pl.DataFrame:
    """Duplicates are not yet known, and count as valid."""
    masks = table.faults.select(ROW, "unread").drop_nulls().partition_by("unread", as_dict=True)
    frame = table.frame.with_columns(
        pl.lit(now_ms, pl.Int64).alias(CLOCK_COLUMN),
        ~pl.col(ROW).is_in(table.faults.get_column(ROW).implode()).alias(IS_DECODED),
        *(touched(faults).alias(f"{_UNREAD}{path}") for (path,), faults in masks.items()),
    )
    broken, passes = {}, []
    for rule in active_rules(topic):
        if isinstance(rule.test, Check):
            name = broken_column(rule.id)
            broken[name] = violated(rule.test, topic.record) & readable(rule.test.reads, frame.columns)
            passes += [~pl.col(name)] * rule.blocks
    return frame.with_columns(**broken).with_columns(pl.all_horizontal(IS_DECODED, *passes).alias(IS_VALID))


def readable(reads: Collection[Path], columns: Iterable[str]) -> pl.Expr:
    """True for the rows in which all these paths could be read."""
    masks = [name for name in columns if name.startswith(_UNREAD) and overlaps(name.removeprefix(_UNREAD), reads)]
    return pl.all_horizontal(pl.col(ROW).is_not_null(), *(~pl.col(name) for name in masks))


def broken_column(rule_id: str) -> str:
    """The column that is true for the rows that break this check."""
    return f"gatekeeper.broken {rule_id}"


def original_column(key: Key) -> str:
    """The column that holds, for a duplicate, the `ROW` of the earlier row with its key."""
    return f"gatekeeper.first {key.name}"


def outcomes_of(frame: pl.DataFrame) -> list[int]:
    return frame.select(pl.when(IS_VALID).then(VALID).otherwise(REJECTED)).to_series().to_list()

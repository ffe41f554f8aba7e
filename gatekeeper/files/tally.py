"""What is known of an object's rows so far. Each part of a file adds to it, and is then let go."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.rules import Check, Key, Window
from gatekeeper.engine.rules.violations import Explainer, duplicate_message
from gatekeeper.files.duplicates import UniqueKeys
from gatekeeper.files.fault_counts import FaultCounts, Offences, with_faults
from gatekeeper.files.kept import KeptRows, size_of
from gatekeeper.files.not_run import avro_schema_fields, beyond_files, has_values
from gatekeeper.files.row_flags import IS_DECODED, IS_VALID, broken_column, original_column, readable, with_row_flags
from gatekeeper.files.table import ROW, Table, place, touched
from gatekeeper.files.topic_data import references_of
from gatekeeper.files.verdicts import FileWindow, Partials


@dataclass(frozen=True)
class Tally:
    """It is never changed, so a file that starts over goes back to an earlier one."""

    kept: KeptRows
    faults: FaultCounts = field(default_factory=dict)
    offences: Mapping[str, Offences] = field(default_factory=dict)
    """By rule id, as are the windows."""
    windows: Mapping[str, Partials] = field(default_factory=dict)
    readable: frozenset[tuple[Path, ...]] = frozenset()
    """Each rule's paths, if some row has no fault in any of them."""
    filled: frozenset[str] = frozenset()
    """Of `avro_schema_fields`, those that have a value."""
    valid_rows: int = 0
    waiting: tuple[pl.DataFrame, ...] = ()
    """A few numbers for each row that may yet prove a duplicate or an orphan."""
    waiting_size: int = 0


class RowCounter:
    def __init__(self, topic: Topic, files: list[str], now_ms: int, limit: int) -> None:
        """Each rule gets the examples of at most `limit` rows."""
        self._topic, self._files, self._now_ms, self._limit = topic, files, now_ms, limit
        beyond = beyond_files(topic)
        rules = [rule for rule in topic.rules if rule.id not in beyond]
        self._checks = {rule.id: rule.test for rule in rules if isinstance(rule.test, Check)}
        self._keys = {rule.id: rule.test for rule in rules if isinstance(rule.test, Key)}
        self._reads = {rule.test.reads for rule in rules if isinstance(rule.test, Check | Key)}
        self._unique = UniqueKeys(topic)
        self.windows = {
            rule.id: FileWindow(rule, rule.test, topic.record, now_ms)
            for rule in rules
            if isinstance(rule.test, Window)
        }
        self._late = [name for name, window in self.windows.items() if window.depends_on_duplicates]

    def add(self, tally: Tally, part: Table) -> Tally:
        frame = with_row_flags(part, self._topic, self._now_ms)
        unseen = self._reads - tally.readable
        unfilled = ((name, each) for name, each in avro_schema_fields(self._topic).items() if name not in tally.filled)
        hashes = self._unique.hashes(frame)
        flags = frame.select(ROW, IS_DECODED, IS_VALID, *(each.value for each in self.windows.values()), *hashes)
        early = self.windows.keys() - self._late
        tally = replace(
            tally,
            kept=tally.kept.plus(part),
            faults=with_faults(tally.faults, tally.kept.unseen(part).faults, self._topic.record, self._limit),
            offences={**tally.offences, **dict(self._broken_checks(tally, frame))},
            windows=self._measured(tally, flags, early),
            readable=tally.readable | {it for it in unseen if frame.select(readable(it, frame.columns).any()).item()},
            filled=tally.filled | {name for name, each in unfilled if has_values(each, frame)},
        )
        if not hashes and not references_of(self._topic):
            return self._settled(tally, flags)
        flags = pl.DataFrame([each for each in flags if each.name not in {self.windows[it].column for it in early}])
        return replace(tally, waiting=(*tally.waiting, flags), waiting_size=tally.waiting_size + size_of(flags))

    def settle(self, tally: Tally, orphans: pl.Series) -> Iterator[Tally]:
        """Once all the rows are added. Gives the tally after each part that was waiting, so the last is complete."""
        for flags in self._unique.with_duplicates(tally.waiting):
            tally = replace(tally, offences={**tally.offences, **dict(self._broken_keys(tally, flags))})
            rows = flags[ROW]
            own_orphans = orphans.filter(orphans.is_between(rows[0], rows[-1])) if len(rows) else rows
            yield (tally := self._settled(tally, flags, pl.col(ROW).is_in(own_orphans.implode())))

    def _settled(self, tally: Tally, flags: pl.DataFrame, *rejected: pl.Expr) -> Tally:
        valid = flags.select((pl.col(IS_VALID) & ~pl.any_horizontal(touched(tally.kept.misfits), *rejected)).sum())
        windows = self._measured(tally, flags, self._late)
        return replace(tally, windows=windows, valid_rows=tally.valid_rows + valid.item())

    def _measured(self, tally: Tally, flags: pl.DataFrame, names: Collection[str]) -> Mapping[str, Partials]:
        return {**tally.windows, **{name: self.windows[name].add(tally.windows.get(name, {}), flags) for name in names}}

    def _broken_checks(self, tally: Tally, frame: pl.DataFrame) -> Iterator[tuple[str, Offences]]:
        for name, check in self._checks.items():
            if not (positions := frame[broken_column(name)].arg_true()).is_empty():
                known = tally.offences.get(name, Offences())
                examples = []
                if (wanted := self._limit - known.rows) > 0:
                    explainer = Explainer(name, check, self._topic.record)
                    rows = frame[positions.head(wanted)].select(ROW, evidence=explainer.evidence).rows()
                    examples = [(row, it.field, it.message) for row, found in rows for it in explainer.explain(found)]
                yield name, known.plus(len(positions), examples)

    def _broken_keys(self, tally: Tally, flags: pl.DataFrame) -> Iterator[tuple[str, Offences]]:
        for name, key in self._keys.items():
            if not (pairs := flags.select(ROW, original_column(key)).drop_nulls()).is_empty():
                known = tally.offences.get(name, Offences())
                shown = pairs.head(self._limit - len(known.examples)).rows()
                examples = ((row, key.name, duplicate_message(self._where(first))) for row, first in shown)
                yield name, known.plus(pairs.height, examples)

    def _where(self, row: int) -> str:
        file, number = place(row)
        return f"{self._files[file]}:{number}"

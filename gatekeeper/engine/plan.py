"""Everything that one major asks of the records of one writer schema, compiled once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.rules import Bound, Check, Key, Present, Rule, Window
from gatekeeper.engine.ciphertext import is_blind
from gatekeeper.engine.duplicates.keys import key_bytes
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.rules.conditions import values_read, violated
from gatekeeper.engine.rules.violations import Explainer, RuleViolation
from gatekeeper.engine.windows.measures import contribution, listed, measured_values
from gatekeeper.formats.protocol import Fault, Reader
from gatekeeper.formats.records import Records

PRIMARY_KEY = ""

_FITS_INT = (
    Bound("value", "lower", Fraction(-(2**31)), inclusive=True, shown=str(-(2**31))),
    Bound("value", "upper", Fraction(2**31 - 1), inclusive=True, shown=str(2**31 - 1)),
)


@dataclass(frozen=True)
class KeyPlan:
    name: str
    horizon_ms: int
    is_topic_wide: bool
    is_held_by_rows: bool
    """On a changelog, a value belongs to the row that has it now."""
    rules: list[Rule]
    """Those that a duplicate violates."""
    signatures: list[str]
    """The window rules that count duplicates."""


class PlanResult(NamedTuple):
    rows: list[int]
    """The batch's rows that could be read. Positions and lists below go by this one."""
    faults: dict[int, list[Fault]]
    """For the other rows, on which no rule ran."""
    failures: list[tuple[Rule, list[int]]]
    """The rules that failed, and at which positions."""
    keys: dict[str, list[bytes | None]]
    """By key name. On a changelog the primary key is among them, as PRIMARY_KEY."""
    contributions: dict[str, list[Any]]
    """By window rule signature."""
    frame: pl.DataFrame
    drifted: Sequence[int]
    """The batch's rows that have a field which the contract lacks."""


class Plan:
    def __init__(
        self,
        reader: Reader,
        rules: Iterable[Rule],
        windows: Mapping[str, Rule],
        *,
        compacted: bool = False,
        retention_ms: int | None = None,
    ) -> None:
        """`windows` holds the window rules, by signature, that these records count in."""
        record = reader.topic.record
        # A producer may write longs where the contract has an int, while each value fits.
        rules = [
            *rules,
            *(Rule("schema", Check(path, _FITS_INT), path, "conformity") for path in reader.written_as_long),
        ]
        blind = partial(is_blind, topic=reader.topic, ciphertext=reader.ciphertext, compacted=compacted)
        self.blind_rules = {rule.id for rule in (*rules, *windows.values()) if blind(rule)}
        """The ids of those that would have to read ciphertext, and so are not applied."""
        self.blind_windows = [name for name, rule in windows.items() if blind(rule)]
        rules = [rule for rule in rules if not blind(rule)]
        windows = {name: rule for name, rule in windows.items() if name not in self.blind_windows}
        self._checks = [
            (rule, check)
            for rule in rules
            if isinstance(check := rule.test, Check)
            and not (check.conditions == (Present(),) and check.path in reader.never_null)
        ]
        self.keys = _key_plans(reader.topic, rules, windows, compacted, retention_ms)
        keys = {key.name: key for rule in (*rules, *windows.values()) if (key := key_of(rule))}
        if reader.topic.primary_key and any(key.is_held_by_rows for key in self.keys):
            keys[PRIMARY_KEY] = Key(reader.topic.primary_key)
        measures = {name: rule.test.measure for name, rule in windows.items() if isinstance(rule.test, Window)}
        contributions = {name: contribution(measure, record) for name, measure in measures.items()}
        contributed = {name: each for name, each in contributions.items() if each is not None}
        self._key_names, self._signatures = list(keys), list(contributed)
        expressions = [
            *(violated(check, record) for _, check in self._checks),
            *(key_bytes(key, record) for key in keys.values()),
            *contributed.values(),
        ]
        # The row numbers give constant expressions the frame's height.
        self._columns = [each.alias(str(number)) for number, each in enumerate([*expressions, pl.int_range(pl.len())])]
        self._explainers = {id(rule): Explainer(rule.id, check, record) for rule, check in self._checks}
        values = {path for _, check in self._checks for path in values_read(check, record)}
        values |= {path for key in keys.values() for path in key.reads}
        values |= {path for measure in measures.values() for path in measured_values(measure, record)}
        presence = {path for test in (*(check for _, check in self._checks), *measures.values()) for path in test.reads}
        self._decode = reader.decoder(values, presence)
        self._reads_clock = any(CLOCK_COLUMN in each.meta.root_names() for each in expressions)

    def run(self, records: Records, rows: list[int], now_ms: int) -> PlanResult:
        frame, readable, faults, drifted = self._decode(records, rows)
        if self._reads_clock:
            frame = frame.with_columns(pl.lit(now_ms).alias(CLOCK_COLUMN))
        columns = iter(frame.select(self._columns).get_columns())
        failures = [(rule, flag.arg_true().to_list()) for rule, _ in self._checks if (flag := next(columns)).any()]
        keys = {name: next(columns).to_list() for name in self._key_names}
        contributions = {name: listed(next(columns)) for name in self._signatures}
        return PlanResult(readable, faults, failures, keys, contributions, frame, drifted)

    def explain(self, result: PlanResult, rule: Rule, positions: list[int]) -> list[list[RuleViolation]]:
        explainer = self._explainers[id(rule)]
        # Picking rows costs as much again for each column.
        columns = explainer.evidence.meta.root_names()[:1] or result.frame.columns[:1]
        evidence = result.frame[columns][positions].select(explainer.evidence).to_series()
        return [explainer.explain(each) for each in evidence.to_list()]


def _key_plans(
    topic: Topic, rules: list[Rule], windows: Mapping[str, Rule], compacted: bool, retention_ms: int | None
) -> list[KeyPlan]:
    """Rules on the same fields share one store, with the longest of their horizons."""
    horizons: dict[str, int] = {}
    for key in filter(None, map(key_of, (*rules, *windows.values()))):
        horizons[key.name] = max(key.horizon(retention_ms), horizons.get(key.name, 0))
    return [
        KeyPlan(
            name,
            horizon_ms,
            topic.is_topic_wide(compacted=compacted),
            topic.is_changelog(compacted=compacted),
            [rule for rule in rules if isinstance(rule.test, Key) and rule.test.name == name],
            [signature for signature, rule in windows.items() if (counted := key_of(rule)) and counted.name == name],
        )
        for name, horizon_ms in horizons.items()
    ]

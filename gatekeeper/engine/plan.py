"""Everything that one major asks of the records of one writer schema, compiled once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Bound, Check, ForeignKey, Key, Present, RecordKey, Rule, Window
from gatekeeper.engine.ciphertext import is_blind
from gatekeeper.engine.duplicates.keys import key_bytes
from gatekeeper.engine.references.checks import ReferenceChecks, ReferenceResult
from gatekeeper.engine.references.orphans import ParentsByTarget
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.rules.conditions import values_read, violated
from gatekeeper.engine.rules.record_key import KeyFaults, RecordKeyCheck
from gatekeeper.engine.rules.unavailable import is_unavailable
from gatekeeper.engine.rules.violations import Explainer, RuleViolation, demand
from gatekeeper.engine.windows.measures import contribution, listed, measured_values
from gatekeeper.formats.protocol import NO_VALUE, Fault, Reader, Writers
from gatekeeper.formats.records import Records, scatter

PRIMARY_KEY = ""

_FITS_INT = (
    Bound("value", "lower", Fraction(-(2**31)), inclusive=True, shown=str(-(2**31))),
    Bound("value", "upper", Fraction(2**31 - 1), inclusive=True, shown=str(2**31 - 1)),
)


@dataclass(frozen=True)
class KeyPlan:
    name: str
    scope: str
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
    removals: list[int]
    """The batch's rows that only remove others, and pass as tombstones do."""
    truncates: Sequence[int]
    """Those of them that remove all."""
    key_faults: dict[str, KeyFaults]
    """By the id of the rule on the Kafka key."""
    references: ReferenceResult


class Plan:
    def __init__(
        self,
        reader: Reader,
        rules: Iterable[Rule],
        windows: Mapping[str, Rule],
        *,
        compacted: bool = False,
        retention_ms: int | None = None,
        has_placeholders: bool = False,
    ) -> None:
        """`windows` holds the window rules, by signature, that these records count in.

        With `has_placeholders`, a column may hold Debezium's stand-in for a value that is unknown.
        """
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
        self._record_keys = [
            (rule, RecordKeyCheck(reader.topic, rule.test)) for rule in rules if isinstance(rule.test, RecordKey)
        ]
        self.keys = _key_plans(reader.topic, rules, windows, compacted, retention_ms)
        keys = {key.name: key for rule in (*rules, *windows.values()) if (key := key_of(rule))}
        if reader.topic.primary_key and any(key.is_held_by_rows for key in self.keys):
            keys[PRIMARY_KEY] = Key(reader.topic.primary_key)
        counted = {name: rule.test for name, rule in windows.items() if isinstance(rule.test, Window)}
        measures = {name: window.measure for name, window in counted.items()}
        contributed = {name: each for name, it in counted.items() if (each := _contribution(it, record)) is not None}
        self._key_names, self._signatures = list(keys), list(contributed)
        needs = [
            *((violated(check, record), [*values_read(check, record)]) for _, check in self._checks),
            *((key_bytes(key, record), [*key.reads]) for key in keys.values()),
            *((each, [*measured_values(measures[name], record)]) for name, each in contributed.items()),
            *((check.expected, [*rule.test.reads]) for rule, check in self._record_keys),
        ]
        self._references = ReferenceChecks(record, rules, windows, has_placeholders=has_placeholders)
        expressions, values = [], {*self._references.reads}
        for expression, paths in needs:
            unavailable, more = is_unavailable(record, paths if has_placeholders else ())
            expressions.append(expression if unavailable is None else pl.when(~unavailable).then(expression))
            values.update(paths, more)
        # The row numbers give constant expressions the frame's height.
        self._columns = [each.alias(str(number)) for number, each in enumerate([*expressions, pl.int_range(pl.len())])]
        self._explainers = {id(rule): Explainer(rule.id, check, record) for rule, check in self._checks}
        presence = {path for test in (*(check for _, check in self._checks), *measures.values()) for path in test.reads}
        self._decode = reader.decoder(values, presence)
        self._reads_clock = any(CLOCK_COLUMN in each.meta.root_names() for each in expressions)

    def run(
        self,
        records: Records,
        rows: list[int],
        now_ms: int,
        writers: Writers | None = None,
        parents: ParentsByTarget | None = None,
    ) -> PlanResult:
        """`writers` holds the schemas that rules on keys need. References are judged only with `parents`."""
        frame, readable, found, drifted, truncates = self._decode(records, rows)
        faults = {row: each for row, each in found.items() if each[0][0] != NO_VALUE}
        removals = [row for row in found if row not in faults]
        if self._reads_clock:
            frame = frame.with_columns(pl.lit(now_ms).alias(CLOCK_COLUMN))
        columns = iter(frame.select(self._columns).get_columns())
        failures = [(rule, flag.arg_true().to_list()) for rule, _ in self._checks if (flag := next(columns)).any()]
        keys = {name: next(columns).to_list() for name in self._key_names}
        contributions = {name: listed(next(columns)) for name in self._signatures}
        key_faults = {
            rule.id: check.faults(records, readable, next(columns).to_list(), writers or {})
            for rule, check in self._record_keys
        }
        failures += [(rule, [*wrong]) for rule, _ in self._record_keys if (wrong := key_faults[rule.id].messages)]
        references = self._references.run(frame, readable, records.timestamps, parents)
        failures += references.failures
        for name, marks in references.contributions.items():
            scatter(contributions[name], [*marks], [*marks.values()])
        return PlanResult(
            readable, faults, failures, keys, contributions, frame, drifted, removals, truncates, key_faults, references
        )

    def explain(self, result: PlanResult, rule: Rule, positions: list[int]) -> list[list[RuleViolation]]:
        if isinstance(rule.test, ForeignKey):
            return [[RuleViolation(rule.id, rule.field_name, f"{demand(rule.test)}, but is not")]] * len(positions)
        if isinstance(rule.test, RecordKey):
            messages = result.key_faults[rule.id].messages
            return [[RuleViolation(rule.id, rule.field_name, messages[each])] for each in positions]
        explainer = self._explainers[id(rule)]
        # Picking rows costs as much again for each column.
        columns = explainer.evidence.meta.root_names()[:1] or result.frame.columns[:1]
        evidence = result.frame[columns][positions].select(explainer.evidence).to_series()
        return [explainer.explain(each) for each in evidence.to_list()]


def _contribution(window: Window, record: Field) -> pl.Expr | None:
    """One event type's window must know its records from the others, even if it takes nothing else from them."""
    found = contribution(window.measure, record)
    return pl.lit(1) if found is None and window.scope else found


def _key_plans(
    topic: Topic, rules: list[Rule], windows: Mapping[str, Rule], compacted: bool, retention_ms: int | None
) -> list[KeyPlan]:
    """Rules on the same fields share one store, with the longest of their horizons."""
    horizons: dict[tuple[str, str], int] = defaultdict(int)
    for key in filter(None, map(key_of, (*rules, *windows.values()))):
        horizons[key.name, key.scope] = max(key.horizon(retention_ms), horizons[key.name, key.scope])
    return [
        KeyPlan(
            name,
            scope,
            horizon_ms,
            topic.is_topic_wide(compacted=compacted),
            topic.is_changelog(compacted=compacted),
            [rule for rule in rules if isinstance(rule.test, Key) and rule.test.name == name],
            [signature for signature, rule in windows.items() if (counted := key_of(rule)) and counted.name == name],
        )
        for (name, scope), horizon_ms in horizons.items()
    ]

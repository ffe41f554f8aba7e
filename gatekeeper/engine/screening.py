"""Record rules and unique keys applied to a batch: which records are rejected, and why.

The service, `backtest`, `dlq`, the importer and the Python API all judge records through this.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gatekeeper.contract.model.rules import WAIVED, Key, Rule
from gatekeeper.engine.duplicates.detect import (
    KeyColumn,
    KeyTable,
    Positions,
    RowHistory,
    find_duplicates,
    order_matters,
)
from gatekeeper.engine.duplicates.ties import holders_first
from gatekeeper.engine.plan import PRIMARY_KEY, KeyPlan, Plan, PlanResult
from gatekeeper.engine.references.orphans import Orphan, ParentsByTarget
from gatekeeper.engine.rulebook import Assignment, Rulebook
from gatekeeper.engine.rules.violations import RuleViolation, duplicate_message
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, VALID
from gatekeeper.formats.protocol import NO_VALUE, Writers
from gatekeeper.formats.records import Records, SchemaRef, scatter

Label = tuple[str, str, str, str]
"""How violations are counted: rule, field, dimension and severity."""

_WATCHED = "watched"
"""In place of a version, for a key that no rule in effect asks about."""


class RecordViolations(NamedTuple):
    row: int
    violations: list[RuleViolation]
    version: str
    """Of the contract that judged it."""


def label(rule: Rule) -> Label:
    return rule.id, rule.field_name, rule.dimension, WAIVED if rule.is_waived else rule.severity


def built_in_label(rule_id: str) -> Label:
    return rule_id, "", "conformity", "error"


def screen(
    rulebook: Rulebook,
    records: Records,
    writers: Writers,
    now_ms: int,
    explained: Container[str] = (),
    rejudged: Iterable[range] = (),
    parents: ParentsByTarget | None = None,
) -> "Screening":
    """Applies to each record the rules of the major that judges it. The `rejudged` rows count as written now.

    With no `parents`, no reference is judged.
    """
    timestamps = records.timestamps
    for span in filter(None, rejudged):
        timestamps = [*timestamps[: span.start], *[now_ms] * len(span), *timestamps[span.stop :]]
    version = rulebook.versions[rulebook.in_effect(now_ms)] if rulebook.majors else ""
    screening = Screening(records, now_ms, explained, version)
    for schema, rows in records.rows_by_schema().items():
        if schema is None:
            for row in rows:
                screening.outcomes[row] = TOMBSTONE
            continue
        for group in rulebook.assign(schema, writers, records, rows, timestamps, now_ms):
            screening.by_schema[group.version, schema] += len(group.rows)
            if group.plan:
                screening.apply(group.plan, group.rows, group.version, writers, parents)
            else:
                screening.refuse(group)
    return screening


class Screening:
    """Lists are by row of the batch. Wording a violation is slow, so `explain` does it only where it is wanted."""

    def __init__(self, records: Records, now_ms: int, explained: Container[str] = (), version: str = "") -> None:
        """Rules in `explained` are worded for records that pass, too. `version` is for records that no major takes."""
        self.outcomes = [VALID] * len(records)
        self.counts: Counter[Label] = Counter()
        self.contributions: dict[str, list[Any]] = {}
        """By window rule signature."""
        self.unchecked: Counter[str] = Counter()
        """By rule id, the records in which it can't see its field."""
        self.unmeasured: dict[str, list[int]] = defaultdict(list)
        """By window rule signature, the rows in which it can't."""
        self.unverified: Counter[str] = Counter()
        """By rule id, the children whose parent can't be known."""
        self.orphans: list[Orphan] = []
        """They count as violations, but the service first waits for proof."""
        self.contested: set[int] = set()
        """A changelog's rows whose value is held in another partition, where an unread record may have freed it."""
        self.by_schema: Counter[tuple[str, SchemaRef]] = Counter()
        """Records by the version that judged them, which is empty if none took them, and by their schema."""
        self.drifted: list[tuple[str, Sequence[int]]] = []
        """Rows of one schema and type that have a field which the contract lacks, with the version that judged them."""
        self.repeated: dict[str, set[int]] = defaultdict(set)
        """By key name, the rows that repeat it, whether or not a rule minds."""
        self.truncates: set[int] = set()
        """The rows that empty a changelog's table."""
        self._records = records
        self._now_ms = now_ms
        self._explained = explained
        self._version = version
        self._applied: list[tuple[Plan, PlanResult, str]] = []
        self._violations: dict[int, list[RuleViolation]] = defaultdict(list)
        self._versions: dict[int, str] = {}
        self._keys: dict[tuple[str, str], tuple[KeyPlan, list[Any]]] = {}
        """By version and key name."""
        self._primary_keys: dict[str, list[Any]] = {}
        """By event type."""

    def apply(
        self,
        plan: Plan,
        rows: list[int],
        version: str = "",
        writers: Writers | None = None,
        parents: ParentsByTarget | None = None,
    ) -> None:
        result = plan.run(self._records, rows, self._now_ms, writers, parents)
        self._applied.append((plan, result, version))
        if result.drifted:
            self.drifted.append((version, result.drifted))
        for row in result.removals:
            self.outcomes[row] = TOMBSTONE
        self.truncates.update(result.truncates)
        for row, faults in result.faults.items():
            self.reject(row, [RuleViolation(*fault) for fault in faults])
            self._versions[row] = version
        for rule, positions in result.failures:
            self.counts[label(rule)] += len(positions)
            for position in positions if rule.blocks else ():
                self.outcomes[result.rows[position]] = REJECTED
        self.unchecked.update(dict.fromkeys(plan.blind_rules, len(result.rows)))
        self.unchecked.update({name: each.encrypted for name, each in result.key_faults.items()})
        for name in plan.blind_windows:
            self.unmeasured[name] += result.rows
        self.unverified += result.references.unverified
        self.orphans += result.references.orphans
        for key in plan.keys:
            _, known = self._keys.get((version, key.name), (key, None))
            self._keys[version, key.name] = key, self._by_row(result.keys[key.name], result.rows, known)
        for scope in {key.scope for key in plan.keys}:
            self._note_primary_keys(scope, result)
        for name, values in result.contributions.items():
            self.contributions[name] = self._by_row(values, result.rows, self.contributions.get(name))

    def watch(self, key: KeyPlan, result: PlanResult) -> None:
        """Remembers another major's key too, for `repeated` alone. A row that has it already must not meet itself."""
        if not any(each.is_held_by_rows and each.rules and each.scope == key.scope for each, _ in self._keys.values()):
            self._note_primary_keys(key.scope, result)
        silent = replace(key, rules=[], signatures=[])
        _, values = self._keys.setdefault((_WATCHED, key.name), (silent, [None] * len(self.outcomes)))
        others = [known for (_, name), (_, known) in self._keys.items() if name == key.name]
        for row, value in zip(result.rows, result.keys[key.name], strict=True):
            if all(each[row] is None for each in others):
                values[row] = value

    def refuse(self, group: Assignment) -> None:
        """For rows that no major takes. To withhold a delete would leave a ghost row downstream."""
        read = group.removals(self._records, group.rows) if group.removals else None
        self.truncates.update(read.truncates if read else ())
        for row in group.rows:
            if read and row in read.faults and read.faults[row][0][0] == NO_VALUE:
                self.outcomes[row] = TOMBSTONE
            else:
                self.reject(row, group.objections)

    def reject(self, row: int, violations: list[RuleViolation]) -> None:
        """For the built-in rules, which no contract can relax."""
        self.outcomes[row] = REJECTED
        self._violations[row] += violations
        self.counts[built_in_label(violations[0].rule)] += 1

    def find_duplicates(
        self,
        positions: Positions,
        tables: Mapping[str, KeyTable],
        held_keys: Iterable[Key],
        original: str = "the record at offset {}",
    ) -> None:
        """`tables`, by key name, gains the new keys."""
        # A batch of tombstones has no key's values, and frees some all the same.
        unknown: list[Any] = [None] * len(self.outcomes)
        histories = {
            name: RowHistory(tables[name], self._primary_keys.get(scope, unknown), positions.keys, self.truncates)
            for name, scope in {key.name: key.scope for key in held_keys}.items()
        }
        columns = [
            KeyColumn(
                values,
                tables[key.name],
                any(rule.blocks for rule in key.rules),
                key.horizon_ms,
                key.is_topic_wide and tables[key.name].topic_wide,
                histories[key.name] if key.is_held_by_rows else None,
            )
            for key, values in self._keys.values()
        ]
        order: Iterable[int] = range(len(self.outcomes))
        if histories or order_matters(columns):
            order = positions.as_written()
        judging = [column for (version, _), column in zip(self._keys, columns, strict=True) if version != _WATCHED]
        if positions.written and (shared := [each for each in judging if each.history and each.topic_wide]):
            order = holders_first(order, positions, shared)
        find_duplicates(columns, list(histories.values()), positions, order, self.outcomes)
        for ((version, _), (key, _)), column in zip(self._keys.items(), columns, strict=True):
            self.repeated[key.name].update(column.duplicates)
            for row, (partition, offset) in column.duplicates.items() if version != _WATCHED else ():
                if column.history and partition != positions.partitions[row]:
                    self.contested.add(row)
                for signature in key.signatures:
                    self.contributions[signature][row] = 1
                for rule in key.rules:
                    self.counts[label(rule)] += 1
                    if self._is_worded(rule, row):
                        elsewhere = f" of partition {partition}" * (partition != positions.partitions[row])
                        message = duplicate_message(original.format(offset) + elsewhere)
                        self._add(row, rule, [RuleViolation(rule.id, rule.field_name, message)], version)

    def explain(self) -> None:
        """Words each rejected record's failures, its warnings too. So a record's outcome must be final by now."""
        for plan, result, version in self._applied:
            for rule, positions in result.failures:
                if worded := [each for each in positions if self._is_worded(rule, result.rows[each])]:
                    for position, violations in zip(worded, plan.explain(result, rule, worded), strict=True):
                        self._add(result.rows[position], rule, violations, version)

    def violations_in(self, rows: slice) -> list[RecordViolations]:
        """In order, with rows counted from the start of the slice."""
        return [
            RecordViolations(row - rows.start, self._violations[row], self._versions.get(row, self._version))
            for row in sorted(row for row in self._violations if rows.start <= row < rows.stop)
        ]

    def _note_primary_keys(self, scope: str, result: PlanResult) -> None:
        if PRIMARY_KEY in result.keys:
            known = self._primary_keys.get(scope)
            self._primary_keys[scope] = self._by_row(result.keys[PRIMARY_KEY], result.rows, known)

    def _is_worded(self, rule: Rule, row: int) -> bool:
        return self.outcomes[row] == REJECTED or rule.id in self._explained

    def _add(self, row: int, rule: Rule, violations: list[RuleViolation], version: str) -> None:
        if rule.is_waived:
            violations = [each._replace(message=f"{each.message} ({WAIVED})") for each in violations]
        self._violations[row] += violations
        self._versions[row] = version

    def _by_row(self, values: list[Any], rows: list[int], target: list[Any] | None) -> list[Any]:
        if len(values) == len(self.outcomes):
            return values
        target = target or [None] * len(self.outcomes)
        scatter(target, rows, values)
        return target

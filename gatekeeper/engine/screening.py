"""Each record of a batch on its own: which major judges it, and which record rules it breaks."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.contract.model.rules import Rule
from gatekeeper.engine.plan import KeyPlan, Plan, PlanResult
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.measures import listed
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, VALID
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.records import UNFRAMED, Records, SchemaRef, scatter

Label = tuple[str, str, str, str]
"""How violations are counted: rule, field, dimension and severity."""

_UNFRAMED = "the value doesn't start with a schema registry's framing: a zero byte and a schema id"


@dataclass(frozen=True)
class Unusable:
    """Why a schema id names nothing that Avro records can be read with."""

    rule: str
    reason: str
    is_json: bool = False


Writers = Mapping[SchemaRef, WriterType | Unusable]


def label(rule: Rule) -> Label:
    return rule.id, rule.field_name, rule.dimension, rule.severity


def built_in_label(rule_id: str) -> Label:
    return rule_id, "", "conformity", "error"


class Screening:
    """Lists are by row of the batch."""

    def __init__(self, rulebook: Rulebook, records: Records, writers: Writers, now_ms: int) -> None:
        self._rulebook = rulebook
        self._records = records
        self._now_ms = now_ms
        self._inspections: list[tuple[int, Plan, PlanResult]] = []
        self.outcomes = [VALID] * len(records)
        self.violations: dict[int, list[RuleViolation]] = defaultdict(list)
        self.judges: dict[int, int] = {}
        """The major that rejected a row, where one did."""
        self.counts: Counter[Label] = Counter()
        self.keys: dict[tuple[int, str], tuple[KeyPlan, list[Any]]] = {}
        """By major and key name."""
        self.contributions: dict[str, list[Any]] = {}
        """By window rule signature."""
        for schema, rows in records.rows_by_schema().items():
            if schema is None:
                for row in rows:
                    self.outcomes[row] = TOMBSTONE
            elif rulebook.majors:
                self._screen(schema, rows, writers)

    def reject(self, row: int, violations: list[RuleViolation]) -> None:
        """For the built-in rules, which no contract can relax."""
        self.outcomes[row] = REJECTED
        self.violations[row] += violations
        self.counts[built_in_label(violations[0].rule)] += 1

    def explain(self) -> None:
        """Words each rejected record's failures, warnings too. Call it once repeats are known."""
        for index, plan, inspection in self._inspections:
            rows = inspection.rows
            for rule, positions in inspection.failures:
                if rejected := [each for each in positions if self.outcomes[rows[each]] == REJECTED]:
                    for position, violations in zip(rejected, plan.explain(inspection, rule, rejected), strict=True):
                        self.violations[rows[position]] += violations
                        self.judges[rows[position]] = index

    def _screen(self, schema: SchemaRef, rows: list[int], writers: Writers) -> None:
        writer = Unusable("malformed", _UNFRAMED) if schema == UNFRAMED else writers[schema]
        rulebook = self._rulebook
        if isinstance(writer, WriterType) and rulebook.reads_avro:
            candidates = rulebook.candidates(schema, writer)
            plans, objections = candidates.plans, candidates.objections[rulebook.in_effect(self._now_ms)]
        else:
            plans = rulebook.document_plans
            objections = [RuleViolation(writer.rule, "", writer.reason)] if isinstance(writer, Unusable) else []
        if plans:
            for index, judged in self._by_major(list(plans), rows):
                self._inspect(index, plans[index], judged)
        else:
            for row in rows:
                self.reject(row, objections)

    def _by_major(self, among: list[int], rows: list[int]) -> Iterator[tuple[int, list[int]]]:
        if among == [0] or (len(among) == 1 and not self._rulebook.notice(among[0], 0)):
            yield among[0], rows
            return
        groups = defaultdict(list)
        starts = sorted({0, *(self._rulebook.majors[index].effective_ms for index in among)})
        timestamps, now = self._records.timestamps, self._now_ms
        for row in rows:
            # A record can't jump a notice by being dated ahead.
            time = timestamps[row] if 0 <= timestamps[row] < now else now
            groups[starts[bisect_right(starts, time) - 1]].append(row)
        for start, grouped in groups.items():
            index = self._rulebook.in_effect(start, among)
            if early := self._rulebook.notice(index, start):
                for row in grouped:
                    self.reject(row, [early])
            else:
                yield index, grouped

    def _inspect(self, index: int, plan: Plan, rows: list[int]) -> None:
        inspection = plan.inspect(self._records, rows, self._now_ms)
        self._inspections.append((index, plan, inspection))
        for row, faults in inspection.faults.items():
            self.reject(row, [RuleViolation(*fault) for fault in faults])
            self.judges[row] = index
        for rule, positions in inspection.failures:
            self.counts[label(rule)] += len(positions)
            if rule.blocks:
                for position in positions:
                    self.outcomes[inspection.rows[position]] = REJECTED
        for key in plan.keys:
            known = self.keys.get((index, key.name))
            self.keys[index, key.name] = key, self._by_row(inspection, f"key {key.name}", known and known[1])
        for name in self._rulebook.watches:
            if f"window {name}" in inspection.columns:
                self.contributions[name] = self._by_row(inspection, f"window {name}", self.contributions.get(name))

    def _by_row(self, inspection: PlanResult, column: str, target: list[Any] | None) -> list[Any]:
        values = listed(inspection.columns.get_column(column))
        if len(values) == len(self.outcomes):
            return values
        target = target or [None] * len(self.outcomes)
        scatter(target, inspection.rows, values)
        return target

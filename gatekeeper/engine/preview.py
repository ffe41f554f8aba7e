"""What a major under notice would make of the records that pass today. It rejects none of them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from gatekeeper.contract.model.contract import key_of
from gatekeeper.contract.model.rules import Rule
from gatekeeper.engine.plan import Plan, PlanResult
from gatekeeper.engine.references.orphans import ParentsByTarget
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Screening
from gatekeeper.engine.windows.timeline import VALID
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records


class Forecast(NamedTuple):
    major: str
    would_pass: int
    would_reject: int
    misfit: int
    """Records whose schema it can't take. They stay with an older major until that is retired."""
    violations: Counter[tuple[str, str]]
    """By rule and field."""

    def plus(self, other: "Forecast") -> "Forecast":
        counts = self.would_pass + other.would_pass, self.would_reject + other.would_reject, self.misfit + other.misfit
        return Forecast(other.major, *counts, self.violations + other.violations)


class Preview:
    """Make it before the screening finds duplicates, and ask for its forecast after."""

    def __init__(
        self,
        rulebook: Rulebook,
        index: int,
        screening: Screening,
        records: Records,
        writers: Writers,
        now_ms: int,
        parents: ParentsByTarget | None,
    ) -> None:
        self._major = rulebook.majors[index].contract.major
        self._screening = screening
        judging = set(range(len(rulebook.majors))) - {index, *rulebook.coming(now_ms)}
        self._keys_in_use = {key.name for each in judging for rule in rulebook.rules[each] if (key := key_of(rule))}
        """To remember more of their values could reject a record today."""
        self._misfits: list[int] = []
        self._broken: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._unique: list[tuple[str, list[Rule], list[int]]] = []
        for schema, rows in records.rows_by_schema().items():
            if schema is None or not (passing := [row for row in rows if screening.outcomes[row] == VALID]):
                continue
            for plan, chosen in rulebook.plans_of(index, schema, writers, records, passing):
                if plan:
                    self._apply(plan, plan.run(records, chosen, now_ms, writers, parents))
                else:
                    self._misfits += chosen

    def forecast(self) -> Forecast:
        for name, rules, rows in self._unique:
            for rule in rules:
                self._broken[rule.id, rule.field_name] |= self._screening.repeated[name].intersection(rows)
        outcomes = self._screening.outcomes
        broken = {label: [row for row in rows if outcomes[row] == VALID] for label, rows in self._broken.items()}
        rejected, misfit = len(set().union(*broken.values())), sum(outcomes[row] == VALID for row in self._misfits)
        violations = Counter({label: len(rows) for label, rows in broken.items() if rows})
        return Forecast(self._major, outcomes.count(VALID) - rejected - misfit, rejected, misfit, violations)

    def _apply(self, plan: Plan, result: PlanResult) -> None:
        self._screening.orphans += [each.only_counted() for each in result.references.orphans]
        for row, ((rule_id, *_), *_) in result.faults.items():
            self._broken[rule_id, ""].add(row)  # A fault's field may be a name from the record.
        for rule, positions in result.failures:
            if rule.blocks or rule.is_waived:  # A waiver may have ended by the day.
                self._broken[rule.id, rule.field_name].update(result.rows[each] for each in positions)
        for key in plan.keys:
            if blocking := [rule for rule in key.rules if rule.blocks or rule.is_waived]:
                if key.name not in self._keys_in_use:
                    self._screening.watch(key, result)
                self._unique.append((key.name, blocking, result.rows))

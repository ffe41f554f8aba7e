"""What one rulebook made of a sample: counts by rule, and a few cases of each."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gatekeeper.contract.model.rules import PASSING_SEVERITIES
from gatekeeper.engine.judge import BatchResult, Run
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import Verdict

EXAMPLES = 3
KEPT_FAILURES = 100


class Example(NamedTuple):
    partition: int
    offset: int
    field: str
    message: str


@dataclass
class RuleScore:
    violations: int = 0
    examples: list[Example] = field(default_factory=list)
    passed_windows: int = 0
    failed_windows: int = 0
    failures: deque[Verdict] = field(default_factory=lambda: deque(maxlen=KEPT_FAILURES))
    """The newest."""


class Score:
    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self.rules: dict[str, RuleScore] = defaultdict(RuleScore)
        self.rejected = 0
        self.late_records = 0
        self.deleted_records = 0
        self.forgotten_keys = 0

    def add(self, runs: Mapping[int, Run], judgement: BatchResult, judge_by: Callable[[Rulebook], BatchResult]) -> None:
        """`runs` is by partition. `judge_by` judges the same runs by another rulebook."""
        for outcome in judgement.outcomes:
            self.rejected += len(outcome.rejections)
            self.late_records += outcome.late
            self.forgotten_keys += sum(change.dropped_early for change in outcome.memories.values())
        for (rule_id, _, _, severity), count in judgement.violations.items():
            score = self.rules[rule_id]
            score.violations += count
            if len(score.examples) < EXAMPLES:
                # Only a rejected record's violations are put into words.
                worded = judge_by(self._promoted(rule_id)) if severity in PASSING_SEVERITIES else judgement
                score.examples += _examples(rule_id, runs, worded)[: EXAMPLES - len(score.examples)]

    def add_verdicts(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            score = self.rules[verdict.rule.id]
            if verdict.passed:
                score.passed_windows += 1
            else:
                score.failed_windows += 1
                score.failures.append(verdict)

    def _promoted(self, rule_id: str) -> Rulebook:
        majors = []
        for major, active in zip(self.rulebook.majors, self.rulebook.rules, strict=True):
            rules = tuple(replace(rule, severity="error") if rule.id == rule_id else rule for rule in active)
            majors.append(replace(major, topic=replace(major.topic, rules=rules)))
        return Rulebook(majors, compacted=False)  # What compaction waives is left out already.


def _examples(rule_id: str, runs: Mapping[int, Run], judgement: BatchResult) -> list[Example]:
    return [
        Example(partition, run.records.offsets[row], found.field, found.message)
        for (partition, run), outcome in zip(runs.items(), judgement.outcomes, strict=True)
        for row, violations, _ in outcome.rejections
        if (found := next((each for each in violations if each.rule == rule_id), None))
    ]

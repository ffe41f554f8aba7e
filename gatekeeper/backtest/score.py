"""What one rulebook made of a sample: counts by rule, and a few cases of each."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from heapq import merge
from itertools import islice
from typing import NamedTuple

from gatekeeper.engine.duplicates.chunks import key_count
from gatekeeper.engine.judge import BatchResult
from gatekeeper.engine.preview import Forecast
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
        self.unchecked: Counter[str] = Counter()
        """By rule id, the records in which its field is encrypted."""
        self.unverified: Counter[str] = Counter()
        """By rule id, the children whose parent can't be known."""
        self.by_version: Counter[str] = Counter()
        """Records by the version that judged them."""
        self.forecast = Forecast("", 0, 0, 0, Counter())
        self.new_keys: Counter[str] = Counter()
        """By key name."""

    def lacking_examples(self) -> set[str]:
        ids = {rule.id for rules in self.rulebook.rules for rule in rules}
        return {each for each in ids if each not in self.rules or len(self.rules[each].examples) < EXAMPLES}

    def add(self, result: BatchResult) -> None:
        for each in result.partitions:
            self.rejected += len(each.rejections)
            self.late_records += each.late
            self.deleted_records += each.unread
        self.unchecked += result.unchecked
        self.unverified += result.unverified
        for (version, _), records in result.by_schema.items():
            self.by_version[version] += records
        self.forecast = reduce(Forecast.plus, result.forecasts, self.forecast)
        for chunk, entries in result.keys.chunks.items():
            self.new_keys[chunk.key_name] += key_count(entries)
        for (rule_id, *_), count in result.violations.items():
            score = self.rules[rule_id]
            score.violations += count
            score.examples += islice(_examples(rule_id, result), EXAMPLES - len(score.examples))

    def add_verdicts(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            score = self.rules[verdict.rule.id]
            if verdict.passed:
                score.passed_windows += 1
            else:
                score.failed_windows += 1
                score.failures.append(verdict)


def _examples(rule_id: str, result: BatchResult) -> Iterator[Example]:
    for partition in result.partitions:
        batch = partition.batch
        for row, violations, _ in merge(partition.rejections, partition.warnings):
            if found := next((each for each in violations if each.rule == rule_id), None):
                yield Example(batch.partition, batch.records.offsets[row], found.field, found.message)

"""Choosing dead letters, and counting them by rule."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from gatekeeper.dlq.states import LetterState, Receipts, state_of
from gatekeeper.kafka.dead_letters import AnyLetter


@dataclass(frozen=True)
class Filter:
    rules: Collection[str] = ()
    since_ms: int | None = None
    until_ms: int | None = None
    partition: int | None = None
    offsets: range | None = None
    state: LetterState | None = None
    receipts: Receipts = field(default_factory=dict)
    """They decide a letter's state."""

    def takes(self, letter: AnyLetter) -> bool:
        return (
            (not self.rules or not letter.rules.isdisjoint(self.rules))
            and (self.since_ms is None or letter.rejected_ms >= self.since_ms)
            and (self.until_ms is None or letter.rejected_ms < self.until_ms)
            and (self.partition is None or letter.partition == self.partition)
            and (self.offsets is None or letter.offset in self.offsets)
            and (self.state is None or state_of(letter, self.receipts) is self.state)
        )


@dataclass
class Group:
    rule: str
    states: Counter[LetterState]
    first_ms: int
    last_ms: int


def by_rule(batches: Iterable[Iterable[AnyLetter]], receipts: Receipts) -> tuple[Counter[LetterState], list[Group]]:
    """The letters in each state, and their groups, largest first. A letter counts once under each rule it broke."""
    total: Counter[LetterState] = Counter()
    groups: dict[str, Group] = {}
    for letters in batches:
        # The letters of one commit share a time, so a batch has few kinds.
        kinds = Counter([(each.rules, each.rejected_ms, state_of(each, receipts)) for each in letters])
        for (rules, time, state), count in kinds.items():
            total[state] += count
            for rule in rules:
                group = groups.get(rule) or groups.setdefault(rule, Group(rule, Counter(), time, time))
                group.states[state] += count
                group.first_ms, group.last_ms = min(group.first_ms, time), max(group.last_ms, time)
    return total, sorted(groups.values(), key=lambda group: (-group.states.total(), group.rule))

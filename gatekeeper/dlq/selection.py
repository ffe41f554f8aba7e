"""Choosing dead letters, and counting them by rule."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gatekeeper.kafka.dead_letters import DeadLetter


@dataclass(frozen=True)
class Filter:
    rules: Collection[str] = ()
    since_ms: int | None = None
    until_ms: int | None = None
    partition: int | None = None
    offsets: range | None = None

    def takes(self, letter: DeadLetter) -> bool:
        return (
            (not self.rules or not letter.rules.isdisjoint(self.rules))
            and (self.since_ms is None or letter.rejected_ms >= self.since_ms)
            and (self.until_ms is None or letter.rejected_ms < self.until_ms)
            and self.partition in (None, letter.partition)
            and (self.offsets is None or letter.offset in self.offsets)
        )


@dataclass
class Group:
    rule: str
    count: int
    first_ms: int
    last_ms: int


def by_rule(letters: Iterable[DeadLetter]) -> tuple[int, list[Group]]:
    """The number of letters, and their groups, largest first. A letter counts once under each rule that it broke."""
    total = 0
    groups: dict[str, Group] = {}
    for letter in letters:
        total += 1
        time = letter.rejected_ms
        for rule in letter.rules:
            group = groups.setdefault(rule, Group(rule, 0, time, time))
            group.count += 1
            group.first_ms, group.last_ms = min(group.first_ms, time), max(group.last_ms, time)
    return total, sorted(groups.values(), key=lambda group: (-group.count, group.rule))

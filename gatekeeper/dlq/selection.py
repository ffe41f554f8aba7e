"""A dead letter read back, and choosing and counting letters. See docs/reference/stored-formats.md."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.formats.records import REPLAYED_HEADER, Headers, Records


@dataclass(frozen=True)
class DeadLetter:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    """These four describe the record in its source topic."""
    rejected_ms: int
    version: str
    violations: list[RuleViolation]
    key: bytes | None
    value: bytes | None
    headers: Headers
    """The producer's own."""
    replay_of: str | None
    is_pointer: bool
    is_audit_copy: bool

    @property
    def origin(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"

    @property
    def rules(self) -> set[str]:
        return {each.rule for each in self.violations}


def read_letter(topic: str, records: Records, row: int) -> DeadLetter | None:
    """None for a record that is not one of this topic's dead letters."""
    headers = records.headers[row]
    stamps = {name: (value or b"").decode(errors="replace") for name, value in headers or [] if _is_ours(name)}
    try:
        letter = DeadLetter(
            stamps["gatekeeper.topic"],
            int(stamps["gatekeeper.partition"]),
            int(stamps["gatekeeper.offset"]),
            int(stamps["gatekeeper.timestamp"]),
            records.timestamps[row],
            stamps["gatekeeper.version"],
            [
                RuleViolation(*(str(each[name]) for name in RuleViolation._fields))
                for each in json.loads(stamps["gatekeeper.violations"])
            ],
            records.keys[row],
            records.values[row],
            own_headers(headers),
            replay_of(headers),
            is_pointer="gatekeeper.pointer" in stamps,
            is_audit_copy="gatekeeper.audit" in stamps,
        )
    except (KeyError, ValueError, TypeError, RecursionError):
        return None
    return letter if letter.topic == topic and min(letter.partition, letter.offset) >= 0 else None


def own_headers(headers: Headers | None) -> Headers:
    return [(name, value) for name, value in headers or [] if not _is_ours(name)]


def replay_of(headers: Headers | None) -> str | None:
    marks = ((value or b"").decode(errors="replace") for name, value in headers or [] if name == REPLAYED_HEADER)
    return next(marks, None)


def _is_ours(header: str) -> bool:
    return header.startswith("gatekeeper.")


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

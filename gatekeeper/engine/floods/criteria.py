"""Which rejections count towards a flood, and what share of a topic's records makes one."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gatekeeper.contract.model.contract import key_of
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import OVERTAKEN, TOO_LARGE
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import RecordViolations, screen
from gatekeeper.engine.windows.timeline import REJECTED
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records

NEW_MAJOR_MS = 24 * 3_600_000
NEW_MAJOR_SHARE = 0.5
LEAST_RECORDS = 100
LEAST_REJECTIONS = 10
"""A flood has more than this, however low the share is set."""


@dataclass(frozen=True)
class Criterion:
    share: float
    new_majors: frozenset[str] = frozenset()
    """Only what these reject counts, and only if an older major would pass it. If empty, every rejection counts."""

    @property
    def span(self) -> int:
        """The fewest records in a row that make a flood."""
        return max(LEAST_RECORDS, math.ceil(LEAST_REJECTIONS / self.share))


def criteria(majors: Sequence[Major], hold_above: float | None, time_ms: int, blamed: str = "") -> list[Criterion]:
    """The `blamed` major counts as new, however old it is."""
    found = [Criterion(hold_above)] if hold_above and hold_above < 1 else []
    new = frozenset(
        major.contract.major
        for major in majors[1:]
        if (major.effective_ms <= major.registered_ms and time_ms < major.registered_ms + NEW_MAJOR_MS)
        or major.contract.major == blamed
    )
    if new and all(each.share > NEW_MAJOR_SHARE for each in found):
        found.append(Criterion(NEW_MAJOR_SHARE, new))
    return found


class Blame(NamedTuple):
    """Why a record counts towards a flood."""

    rules: frozenset[str]
    major: str
    """Empty unless a new major is the cause."""
    needs_state: bool
    """Whether only its partition's owner can tell, as for a duplicate or an orphan."""


class Blamer:
    """For one thread, as its rulebook is."""

    def __init__(self, criterion: Criterion, rulebook: Rulebook) -> None:
        self._criterion, self._rulebook = criterion, rulebook
        self._alone = [rulebook.limited_to([each]) for each in rulebook.majors] if criterion.new_majors else []
        self._passing = {
            version: {rule.id for rule in rules if not rule.blocks}
            for version, rules in zip(rulebook.versions, rulebook.rules, strict=True)
        }
        self._stateful = {
            OVERTAKEN,
            TOO_LARGE,
            *(rule.id for rules in rulebook.rules for rule in rules if key_of(rule) or rule.foreign_key),
        }

    def blames(
        self, records: Records, rejections: Sequence[RecordViolations], writers: Writers, now_ms: int
    ) -> dict[int, Blame]:
        """By row, in order."""
        broken = {
            row: frozenset(each.rule for each in violations).difference(self._passing.get(version, ()))
            for row, violations, version in rejections
        }
        majors = dict.fromkeys(() if self._criterion.new_majors else broken, "")
        for index, major in enumerate(self._rulebook.majors):
            if major.contract.major in self._criterion.new_majors:
                own = {row: broken[row] for row, _, version in rejections if version == self._rulebook.versions[index]}
                majors |= dict.fromkeys(self._passed_before(index, records, own, writers, now_ms), major.contract.major)
        return {row: Blame(broken[row], majors[row], broken[row] <= self._stateful) for row in sorted(majors)}

    def _passed_before(
        self, index: int, records: Records, broken: dict[int, frozenset[str]], writers: Writers, now_ms: int
    ) -> set[int]:
        passed: set[int] = set()
        for older in range(index):
            shared = {OVERTAKEN, TOO_LARGE, *self._shared_keys(index, older)}
            rows = [row for row, rules in broken.items() if row not in passed and shared.isdisjoint(rules)]
            if rows and older not in self._rulebook.coming(now_ms):
                outcomes = screen(self._alone[older], _picked(records, rows), writers, now_ms).outcomes
                passed.update(row for row, outcome in zip(rows, outcomes, strict=True) if outcome != REJECTED)
        return passed

    def _shared_keys(self, newer: int, older: int) -> list[str]:
        """The newer major's rules whose duplicates or orphans the older would reject too."""
        rules, topics = self._rulebook.rules, self._rulebook.topics
        is_wider = topics[older].is_unique_by_partition and not topics[newer].is_unique_by_partition
        keys = [] if is_wider else [unique for rule in rules[older] if rule.blocks and (unique := key_of(rule))]
        references = {(key.reads, key.target) for rule in rules[older] if rule.blocks and (key := rule.foreign_key)}
        return [
            rule.id
            for rule in rules[newer]
            if key_of(rule) in keys or ((key := rule.foreign_key) and (key.reads, key.target) in references)
        ]


def _picked(records: Records, rows: Collection[int]) -> Records:
    picked = Records()
    for row in rows:
        picked.append(
            records.offsets[row], records.timestamps[row], records.keys[row], records.values[row], records.headers[row]
        )
    return picked

"""What this worker has committed, kept small for the status page.

Only the worker's loop writes, and it replaces a frozen `TopicSnapshot` whole, so the HTTP thread needs no lock.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import BUILT_IN_RULES, PASSING_SEVERITIES, WAIVED, Window
from gatekeeper.controls.stored import Hold, Waiver
from gatekeeper.engine.judge import BatchResult
from gatekeeper.engine.screening import RecordViolations
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.formats.records import Records
from gatekeeper.governance.coverage import Promise, promises
from gatekeeper.service.monitoring.disclosure import Disclosure

EXAMPLES = 3
VERDICTS = 60
QUIET_MS = 5 * 60_000
"""A rule that no record has broken for this long is no longer in trouble."""

STALLED_MS = 30_000
"""Long enough for a rebalance, and for a killed worker's transaction to time out."""

_GLANCE = 100
_SEARCH_EVERY_MS = 5_000
_BUILT_IN_DEMANDS = {
    "malformed": "must be well-formed",
    "schema": "must fit the contract's fields and types",
    "notice": "must not need a major that is under notice",
    "too-large": "must fit its output topic",
    "overtaken": "must not be a replay that a newer record with its key has overtaken",
}

ShowCommand = Callable[[str, int, int], str]
"""The command that shows the record at a topic, a partition and an offset."""


class RejectedRecord(NamedTuple):
    """Where a rejected record is. It holds nothing from the record's contents."""

    partition: int
    offset: int
    timestamp_ms: int
    field: str
    version: str


@dataclass(frozen=True)
class ViolationCount:
    """One record rule's violations. Times are the worker's, not the records'."""

    blocks: bool = True
    count: int = 0
    since_ms: int = 0
    """When the latest run of violations began."""
    last_ms: int = 0
    searched_ms: int = 0
    examples: tuple[RejectedRecord, ...] = ()
    """Newest first."""


@dataclass(frozen=True)
class VerdictHistory:
    """One window rule's latest verdicts, oldest first."""

    verdicts: tuple[Verdict, ...] = ()
    failing_since_ms: int | None = None


@dataclass(frozen=True)
class TopicSnapshot:
    topic: str
    contract_id: str
    mode: str
    majors: tuple[Major, ...] = ()
    promises: tuple[Promise, ...] = ()
    """Of the newest major."""
    demands: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By live version and rule id."""
    disclosure: Disclosure = field(default_factory=lambda: Disclosure.of(()))
    partitions: tuple[int, ...] = ()
    pause_reason: str = ""
    paused_ms: int = 0
    hold: Hold | None = None
    hold_used: float = 0
    waivers: Mapping[str, Waiver] = field(default_factory=dict)
    judged_ms: int | None = None
    """When its records were last judged, or found to be none."""
    obstacle: str = ""
    """What it may have been waiting for since."""
    is_narrowed: bool = False
    """Whether the operator has limited its unique keys to each partition."""
    judged: int = 0
    rejected: int = 0
    violations: Mapping[str, ViolationCount] = field(default_factory=dict)
    windows: Mapping[str, VerdictHistory] = field(default_factory=dict)
    unchecked: Counter[str] = field(default_factory=Counter)
    """By rule id, the records in which its field was encrypted."""
    notices: Mapping[str, list[str]] = field(default_factory=dict)
    """What else a reader should know, by what it is about."""

    @property
    def notes(self) -> list[str]:
        return [note for notes in self.notices.values() for note in notes]

    def is_stalled(self, now_ms: int) -> bool:
        return self.judged_ms is not None and now_ms - self.judged_ms > STALLED_MS

    def demand(self, rule_id: str, version: str = "") -> str:
        """In the contract's words. With no version given, those of the newest that has the rule."""
        versions = [version] if version else [str(major.contract.version) for major in reversed(self.majors)]
        stated = (self.demands[each, rule_id] for each in versions if (each, rule_id) in self.demands)
        return _BUILT_IN_DEMANDS.get(rule_id) or next(stated, "")


class TopicRecorder:
    def __init__(self, snapshot: TopicSnapshot) -> None:
        self.snapshot = snapshot

    def describe(self, majors: Sequence[Major], *, is_narrowed: bool = False) -> None:
        """Forgets rules that are gone, and measures of a field that has become classified."""
        old, rules = self.snapshot, [rule for major in majors for rule in major.topic.rules]
        disclosure = Disclosure.of(majors)
        known = {*BUILT_IN_RULES, *(rule.id for rule in rules if not isinstance(rule.test, Window))}
        live_windows = {(rule.id, rule.test) for rule in rules if isinstance(rule.test, Window)}
        promised = {
            str(major.contract.version): [each for each in promises(major.contract) if each.topic in ("", old.topic)]
            for major in majors
        }
        self.snapshot = replace(
            old,
            majors=tuple(majors),
            is_narrowed=is_narrowed,
            promises=tuple(next(reversed(promised.values()), [])),
            demands={(version, each.rule.id): each.detail for version, found in promised.items() for each in found},
            disclosure=disclosure,
            violations={rule: each for rule, each in old.violations.items() if rule in known},
            windows={
                rule: replace(each, verdicts=tuple(map(disclosure.verdict, each.verdicts)))
                for rule, each in old.windows.items()
                if (rule, each.verdicts[-1].rule.test) in live_windows
            },
        )

    def set_pause(self, pause_reason: str, now_ms: int) -> None:
        old = self.snapshot
        self.snapshot = replace(old, pause_reason=pause_reason, paused_ms=old.paused_ms if old.pause_reason else now_ms)

    def set_hold(self, hold: Hold | None) -> None:
        self.snapshot = replace(self.snapshot, hold=hold)

    def set_hold_used(self, share: float) -> None:
        self.snapshot = replace(self.snapshot, hold_used=round(share, 2))

    def set_waivers(self, waivers: Mapping[str, Waiver]) -> None:
        self.snapshot = replace(self.snapshot, waivers=waivers)

    def set_notices(self, about: str, notices: list[str]) -> None:
        if notices != self.snapshot.notices.get(about, []):
            self.snapshot = replace(self.snapshot, notices={**self.snapshot.notices, about: notices})

    def set_judged(self, judged_ms: int, obstacle: str) -> None:
        old = self.snapshot
        self.snapshot = replace(old, judged_ms=max(judged_ms, old.judged_ms or 0), obstacle=obstacle)

    def set_partitions(self, partitions: Iterable[int]) -> None:
        """Verdicts go with partition 0: without it, those shown here would grow stale."""
        old = self.snapshot
        if (held := tuple(sorted(partitions))) != old.partitions:
            self.snapshot = replace(old, partitions=held, windows=old.windows if 0 in held else {})

    def count(self, result: BatchResult, now_ms: int) -> None:
        old = self.snapshot
        self.snapshot = replace(
            old,
            judged=old.judged + sum(len(each.outcomes) for each in result.partitions),
            rejected=old.rejected + sum(len(each.rejections) for each in result.partitions),
            violations=_with_violations(old, result, now_ms) if result.violations else old.violations,
            unchecked=old.unchecked + result.unchecked,
        )

    def show(self, verdicts: Iterable[Verdict]) -> None:
        windows = dict(self.snapshot.windows)
        for verdict in map(self.snapshot.disclosure.verdict, verdicts):
            old = windows.get(verdict.rule.id, VerdictHistory())
            since = verdict.start_ms if old.failing_since_ms is None else old.failing_since_ms
            windows[verdict.rule.id] = VerdictHistory(
                (*old.verdicts[1 - VERDICTS :], verdict), None if verdict.passed else since
            )
        self.snapshot = replace(self.snapshot, windows=windows)


class StatusBoard:
    def __init__(self, group: str, mode_of: Callable[[str], str], show_command: ShowCommand, started_ms: int) -> None:
        self.group = group
        self.show_command = show_command
        self.started_ms = started_ms
        self._mode_of = mode_of
        self._topics: dict[str, TopicRecorder] = {}

    def add(self, contract_id: str, topic: str) -> TopicRecorder:
        added = TopicRecorder(TopicSnapshot(topic, contract_id, self._mode_of(topic)))
        self._topics = self._topics | {topic: added}
        return added

    def remove(self, topic: str) -> None:
        self._topics = {name: each for name, each in self._topics.items() if name != topic}

    def snapshots(self) -> list[TopicSnapshot]:
        return [each.snapshot for each in self._topics.values()]


def _with_violations(snapshot: TopicSnapshot, result: BatchResult, now_ms: int) -> dict[str, ViolationCount]:
    counts, blocking = Counter[str](), set()
    for (rule, _, _, severity), count in (+result.violations).items():
        counts[rule] += count
        if severity not in (*PASSING_SEVERITIES, WAIVED):
            blocking.add(rule)
    before = {rule: snapshot.violations.get(rule, ViolationCount()) for rule in counts}
    overdue = {rule for rule, old in before.items() if now_ms - old.searched_ms >= _SEARCH_EVERY_MS}
    examples = _examples(_newest_first(result), counts, overdue, snapshot.disclosure)
    return dict(snapshot.violations) | {
        rule: ViolationCount(
            blocks=rule in blocking,
            count=old.count + counts[rule],
            since_ms=old.since_ms if old.count and now_ms - old.last_ms < QUIET_MS else now_ms,
            last_ms=now_ms,
            searched_ms=now_ms if rule in overdue else old.searched_ms,
            examples=(*examples[rule], *old.examples)[:EXAMPLES],
        )
        for rule, old in before.items()
    }


def _newest_first(result: BatchResult) -> Iterator[tuple[int, Records, RecordViolations]]:
    for each in result.partitions:
        for rejection in reversed(each.rejections):
            yield each.batch.partition, each.batch.records, rejection


def _examples(
    rejections: Iterable[tuple[int, Records, RecordViolations]],
    counts: Mapping[str, int],
    overdue: set[str],
    disclosure: Disclosure,
) -> dict[str, list[RejectedRecord]]:
    """Glances at the last rejections. Only an overdue rule is looked for further, so a flood can't bury a rare one."""
    found: dict[str, list[RejectedRecord]] = {rule: [] for rule in counts}
    wanted = set(counts)
    for seen, (partition, records, (row, violations, version)) in enumerate(rejections):
        if not wanted or (seen >= _GLANCE and overdue.isdisjoint(wanted)):
            break
        for rule, violation in {each.rule: each for each in reversed(violations) if each.rule in wanted}.items():
            place = partition, records.offsets[row], records.timestamps[row]
            found[rule].append(RejectedRecord(*place, disclosure.field(violation), version))
            if len(found[rule]) == min(EXAMPLES, counts[rule]):
                wanted.remove(rule)
    return found

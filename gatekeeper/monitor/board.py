"""What this worker has committed, kept small for the status page.

Only the worker's loop writes, and it replaces a frozen `Standing` whole, so the HTTP thread needs no lock.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gatekeeper.checks.violations import Violation
from gatekeeper.contract.major import Major
from gatekeeper.contract.read_topics import BUILT_IN_RULES
from gatekeeper.contract.rules import PASSING_SEVERITIES, Aggregate, Window
from gatekeeper.judge.closing import Verdict
from gatekeeper.judge.judge import Judgement, Rejection
from gatekeeper.records.batch import Records
from gatekeeper.review.coverage import Promise, promises

EXAMPLES = 3
VERDICTS = 60
QUIET_MS = 5 * 60_000
"""A rule that no record has broken for this long is no longer in trouble."""

_MESSAGE_CHARACTERS = 400
_GLANCE = 100
_SEARCH_EVERY_MS = 5_000

Batch = Sequence[tuple[int, Records]]
"""Each partition's number and records, in the order in which they were judged."""


class Example(NamedTuple):
    partition: int
    offset: int
    timestamp_ms: int
    field: str
    message: str


@dataclass(frozen=True)
class Breach:
    """One record rule's violations. Times are the worker's, not the records'."""

    blocks: bool = True
    count: int = 0
    since_ms: int = 0
    """When the latest run of violations began."""
    last_ms: int = 0
    searched_ms: int = 0
    examples: tuple[Example, ...] = ()
    """Newest first."""


@dataclass(frozen=True)
class Series:
    """One window rule's latest verdicts, oldest first."""

    verdicts: tuple[Verdict, ...] = ()
    failing_since_ms: int | None = None


@dataclass(frozen=True)
class Standing:
    topic: str
    contract_id: str
    mode: str
    majors: tuple[Major, ...] = ()
    promises: tuple[Promise, ...] = ()
    """Of the newest major."""
    partitions: tuple[int, ...] = ()
    trouble: str = ""
    paused_ms: int = 0
    judged: int = 0
    rejected: int = 0
    breaches: Mapping[str, Breach] = field(default_factory=dict)
    series: Mapping[str, Series] = field(default_factory=dict)

    @property
    def demands(self) -> dict[str, str]:
        return {promise.rule.id: promise.detail for promise in self.promises}


class TopicBoard:
    def __init__(self, standing: Standing) -> None:
        self.standing = standing

    def describe(self, majors: Sequence[Major]) -> None:
        """Forgets rules that are gone, and every value: the new version may have classified its field."""
        old, rules = self.standing, [rule for major in majors for rule in major.topic.rules]
        known = {*BUILT_IN_RULES, *(rule.id for rule in rules if not isinstance(rule.test, Window))}
        valueless = {
            (rule.id, rule.test)
            for rule in rules
            if isinstance(rule.test, Window) and not isinstance(rule.test.measure, Aggregate)
        }
        promised = promises(majors[-1].contract) if majors else []
        self.standing = replace(
            old,
            majors=tuple(majors),
            promises=tuple(each for each in promised if each.topic in ("", old.topic)),
            breaches={
                rule: replace(each, examples=(), searched_ms=0) for rule, each in old.breaches.items() if rule in known
            },
            series={
                rule: each for rule, each in old.series.items() if (rule, each.verdicts[-1].rule.test) in valueless
            },
        )

    def set_trouble(self, trouble: str, now_ms: int) -> None:
        old = self.standing
        self.standing = replace(old, trouble=trouble, paused_ms=old.paused_ms if old.trouble else now_ms)

    def hold(self, partitions: Iterable[int]) -> None:
        """Verdicts go with partition 0: without it, those shown here would grow stale."""
        old = self.standing
        if (held := tuple(sorted(partitions))) != old.partitions:
            self.standing = replace(old, partitions=held, series=old.series if 0 in held else {})

    def count(self, batch: Batch, judgement: Judgement, now_ms: int) -> None:
        old = self.standing
        self.standing = replace(
            old,
            judged=old.judged + sum(len(records) for _, records in batch),
            rejected=old.rejected + sum(len(outcome.rejections) for outcome in judgement.outcomes),
            breaches=_with_violations(old.breaches, batch, judgement, now_ms) if judgement.violations else old.breaches,
        )

    def show(self, verdicts: Iterable[Verdict]) -> None:
        series = dict(self.standing.series)
        for verdict in verdicts:
            old = series.get(verdict.rule.id, Series())
            since = verdict.start_ms if old.failing_since_ms is None else old.failing_since_ms
            series[verdict.rule.id] = Series(
                (*old.verdicts[1 - VERDICTS :], verdict), None if verdict.passed else since
            )
        self.standing = replace(self.standing, series=series)


class Board:
    def __init__(self, group: str, mode_of: Callable[[str], str], started_ms: int) -> None:
        self.group = group
        self.started_ms = started_ms
        self._mode_of = mode_of
        self._topics: dict[str, TopicBoard] = {}

    def add(self, contract_id: str, topic: str) -> TopicBoard:
        added = TopicBoard(Standing(topic, contract_id, self._mode_of(topic)))
        self._topics = self._topics | {topic: added}
        return added

    def remove(self, topic: str) -> None:
        self._topics = {name: each for name, each in self._topics.items() if name != topic}

    def standings(self) -> list[Standing]:
        return [each.standing for each in self._topics.values()]


def _with_violations(
    breaches: Mapping[str, Breach], batch: Batch, judgement: Judgement, now_ms: int
) -> dict[str, Breach]:
    counts, blocking = Counter[str](), set()
    for (rule, _, _, severity), count in (+judgement.violations).items():
        counts[rule] += count
        if severity not in PASSING_SEVERITIES:
            blocking.add(rule)
    before = {rule: breaches.get(rule, Breach()) for rule in counts}
    overdue = {rule for rule, old in before.items() if now_ms - old.searched_ms >= _SEARCH_EVERY_MS}
    examples = _examples(_newest_first(batch, judgement), counts, overdue)
    return dict(breaches) | {
        rule: Breach(
            blocks=rule in blocking,
            count=old.count + counts[rule],
            since_ms=old.since_ms if old.count and now_ms - old.last_ms < QUIET_MS else now_ms,
            last_ms=now_ms,
            searched_ms=now_ms if rule in overdue else old.searched_ms,
            examples=(*examples[rule], *old.examples)[:EXAMPLES],
        )
        for rule, old in before.items()
    }


def _newest_first(batch: Batch, judgement: Judgement) -> Iterator[tuple[int, Records, Rejection]]:
    for (partition, records), outcome in zip(batch, judgement.outcomes, strict=True):
        for rejection in reversed(outcome.rejections):
            yield partition, records, rejection


def _examples(
    rejections: Iterable[tuple[int, Records, Rejection]], counts: Mapping[str, int], overdue: set[str]
) -> dict[str, list[Example]]:
    """Glances at the last rejections. Only an overdue rule is looked for further, so a flood can't bury a rare one."""
    found: dict[str, list[Example]] = {rule: [] for rule in counts}
    wanted = set(counts)
    for seen, (partition, records, (row, violations, _)) in enumerate(rejections):
        if not wanted or (seen >= _GLANCE and overdue.isdisjoint(wanted)):
            break
        for rule, violation in {each.rule: each for each in reversed(violations) if each.rule in wanted}.items():
            found[rule].append(Example(partition, records.offsets[row], records.timestamps[row], *_words(violation)))
            if len(found[rule]) == min(EXAMPLES, counts[rule]):
                wanted.remove(rule)
    return found


def _words(violation: Violation) -> list[str]:
    """A producer's schema can put names of any length into a violation."""
    texts = (violation.field, violation.message)
    return [text if len(text) <= _MESSAGE_CHARACTERS else text[:_MESSAGE_CHARACTERS] + "…" for text in texts]

"""What is wrong with each topic, worst first."""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple

from gatekeeper.contract.model.rules import PASSING_SEVERITIES
from gatekeeper.service.monitoring.board import QUIET_MS, TopicSnapshot, ViolationCount


class Alarm(IntEnum):
    PAUSED = auto()
    HELD = auto()
    NOT_JUDGING = auto()
    """Its records wait for something other than a pause, or it can't be told whether they do."""
    FAILING = auto()
    """A window rule's last verdict failed."""
    VIOLATED = auto()
    """Records have lately broken a blocking rule."""
    WAIVED = auto()
    WARNING = auto()
    UNCHECKED = auto()
    OK = auto()
    ELSEWHERE = auto()
    """This worker holds no partition, so it can't tell."""


class Problem(NamedTuple):
    state: Alarm
    what: str
    """A rule's id, or why the topic is not judged."""
    since_ms: int


class TopicSummary(NamedTuple):
    snapshot: TopicSnapshot
    state: Alarm
    problems: list[Problem]
    violations: list[tuple[str, ViolationCount]]
    """Those still going on, then the rest; the most frequent first."""


def summaries(snapshots: Iterable[TopicSnapshot], now_ms: int) -> list[TopicSummary]:
    found = (_summary(snapshot, now_ms) for snapshot in snapshots)
    return sorted(found, key=lambda each: (each.state, each.snapshot.contract_id, each.snapshot.topic))


def is_current(violation: ViolationCount, now_ms: int) -> bool:
    return now_ms - violation.last_ms < QUIET_MS


def _summary(snapshot: TopicSnapshot, now_ms: int) -> TopicSummary:
    violations = sorted(
        snapshot.violations.items(), key=lambda pair: (not is_current(pair[1], now_ms), -pair[1].count, pair[0])
    )
    problems = [Problem(Alarm.PAUSED, snapshot.pause_reason, snapshot.paused_ms)] if snapshot.pause_reason else []
    if snapshot.hold:
        problems.append(Problem(Alarm.HELD, snapshot.hold.rule, snapshot.hold.time_ms))
    if not problems and snapshot.is_stalled(now_ms):
        problems.append(Problem(Alarm.NOT_JUDGING, snapshot.obstacle, snapshot.judged_ms or 0))
    for rule, history in snapshot.windows.items():
        if history.failing_since_ms is not None:
            is_mild = history.verdicts[-1].rule.severity in PASSING_SEVERITIES
            problems.append(Problem(Alarm.WARNING if is_mild else Alarm.FAILING, rule, history.failing_since_ms))
    problems += [
        Problem(Alarm.VIOLATED if violation.blocks else Alarm.WARNING, rule, violation.since_ms)
        for rule, violation in violations
        if is_current(violation, now_ms) and rule not in snapshot.waivers
    ]
    problems += [Problem(Alarm.WAIVED, rule, each.time_ms) for rule, each in snapshot.waivers.items()]
    problems.sort(key=lambda problem: problem.state)
    calm = Alarm.UNCHECKED if not snapshot.majors else Alarm.OK if snapshot.partitions else Alarm.ELSEWHERE
    return TopicSummary(snapshot, problems[0].state if problems else calm, problems, violations)

"""What is wrong with each topic, worst first."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from gatekeeper.contract.model.rules import PASSING_SEVERITIES
from gatekeeper.service.monitoring.board import QUIET_MS, TopicSnapshot, ViolationCount


class Alarm(IntEnum):
    PAUSED = 0
    FAILING = 1
    """A window rule's last verdict failed."""
    VIOLATED = 2
    """Records have lately broken a blocking rule."""
    WARNING = 3
    UNCHECKED = 4
    OK = 5
    ELSEWHERE = 6
    """This worker holds no partition, so it can't tell."""


class Problem(NamedTuple):
    state: Alarm
    what: str
    """A rule's id, or why the topic is paused."""
    since_ms: int


class TopicSummary(NamedTuple):
    snapshot: TopicSnapshot
    state: Alarm
    problems: list[Problem]
    breaches: list[tuple[str, ViolationCount]]
    """Those still going on, then the rest; the most frequent first."""


def summaries(snapshots: Iterable[TopicSnapshot], now_ms: int) -> list[TopicSummary]:
    cases = (_case(snapshot, now_ms) for snapshot in snapshots)
    return sorted(cases, key=lambda case: (case.state, case.snapshot.contract_id, case.snapshot.topic))


def is_current(breach: ViolationCount, now_ms: int) -> bool:
    return now_ms - breach.last_ms < QUIET_MS


def _case(snapshot: TopicSnapshot, now_ms: int) -> TopicSummary:
    breaches = sorted(
        snapshot.breaches.items(), key=lambda pair: (not is_current(pair[1], now_ms), -pair[1].count, pair[0])
    )
    problems = [Problem(Alarm.PAUSED, snapshot.trouble, snapshot.paused_ms)] if snapshot.trouble else []
    for rule, series in snapshot.series.items():
        if series.failing_since_ms is not None:
            is_mild = series.verdicts[-1].rule.severity in PASSING_SEVERITIES
            problems.append(Problem(Alarm.WARNING if is_mild else Alarm.FAILING, rule, series.failing_since_ms))
    problems += [
        Problem(Alarm.VIOLATED if breach.blocks else Alarm.WARNING, rule, breach.since_ms)
        for rule, breach in breaches
        if is_current(breach, now_ms)
    ]
    problems.sort(key=lambda problem: problem.state)
    calm = Alarm.UNCHECKED if not snapshot.majors else Alarm.OK if snapshot.partitions else Alarm.ELSEWHERE
    return TopicSummary(snapshot, problems[0].state if problems else calm, problems, breaches)

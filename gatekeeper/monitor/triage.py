"""What is wrong with each topic, worst first."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from gatekeeper.contract.rules import PASSING_SEVERITIES
from gatekeeper.monitor.board import QUIET_MS, Breach, Standing


class State(IntEnum):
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
    state: State
    what: str
    """A rule's id, or why the topic is paused."""
    since_ms: int


class Case(NamedTuple):
    standing: Standing
    state: State
    problems: list[Problem]
    breaches: list[tuple[str, Breach]]
    """Those still going on, then the rest; the most frequent first."""


def triage(standings: Iterable[Standing], now_ms: int) -> list[Case]:
    cases = (_case(standing, now_ms) for standing in standings)
    return sorted(cases, key=lambda case: (case.state, case.standing.contract_id, case.standing.topic))


def is_current(breach: Breach, now_ms: int) -> bool:
    return now_ms - breach.last_ms < QUIET_MS


def _case(standing: Standing, now_ms: int) -> Case:
    breaches = sorted(
        standing.breaches.items(), key=lambda pair: (not is_current(pair[1], now_ms), -pair[1].count, pair[0])
    )
    problems = [Problem(State.PAUSED, standing.trouble, standing.paused_ms)] if standing.trouble else []
    for rule, series in standing.series.items():
        if series.failing_since_ms is not None:
            is_mild = series.verdicts[-1].rule.severity in PASSING_SEVERITIES
            problems.append(Problem(State.WARNING if is_mild else State.FAILING, rule, series.failing_since_ms))
    problems += [
        Problem(State.VIOLATED if breach.blocks else State.WARNING, rule, breach.since_ms)
        for rule, breach in breaches
        if is_current(breach, now_ms)
    ]
    problems.sort(key=lambda problem: problem.state)
    calm = State.UNCHECKED if not standing.majors else State.OK if standing.partitions else State.ELSEWHERE
    return Case(standing, problems[0].state if problems else calm, problems, breaches)

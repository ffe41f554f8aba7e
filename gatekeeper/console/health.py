"""What is wrong with each topic, and since when. Nothing that is unknown counts as well."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from gatekeeper.contract.model.classification import Versions, classified
from gatekeeper.contract.model.literals import counted
from gatekeeper.contract.model.rules import Rule, Window, reveals_hidden
from gatekeeper.registry.catalog import listing_of, registered_versions
from gatekeeper.status.contracts import ContractStatus, contract_statuses
from gatekeeper.status.fleet import Fleet
from gatekeeper.status.topics import UNKNOWN_STATE, TopicStatus
from gatekeeper.status.verdict_runs import VerdictRun, verdict_runs

Runs = Mapping[tuple[str, str], VerdictRun]


class HealthState(StrEnum):
    """Worst first."""

    STOPPED = "stopped"
    BREAKING = "breaking rules"
    UNKNOWN = "unknown"
    ATTENTION = "needs a look"
    HEALTHY = "healthy"


class Trouble(NamedTuple):
    rule: str
    """Empty where no rule is the cause."""
    what: str
    since_ms: int | None = None
    may_be_earlier: bool = False
    waived_until_ms: int | None = None


@dataclass(frozen=True)
class TopicHealth:
    contract: ContractStatus
    status: TopicStatus
    troubles: list[Trouble]

    @property
    def standing(self) -> HealthState:
        status = self.status
        if status.state not in ("flowing", UNKNOWN_STATE):
            return HealthState.STOPPED
        if status.state == UNKNOWN_STATE:
            return HealthState.UNKNOWN
        if status.violations or status.failing_windows:
            return HealthState.BREAKING
        return HealthState.ATTENTION if self.troubles else HealthState.HEALTHY

    @property
    def label(self) -> str:
        return self.status.state if self.standing is HealthState.STOPPED else self.standing


class WindowChart(NamedTuple):
    rule: Rule
    run: VerdictRun | None
    is_hidden: bool


def topic_healths(fleet: Fleet, runs: Runs, name: str | None = None) -> list[TopicHealth]:
    found = [
        TopicHealth(contract, status, [*_troubles(fleet, contract, status, runs)])
        for contract in contract_statuses(fleet, name)
        for status in contract.topics
    ]
    return sorted(found, key=lambda each: ([*HealthState].index(each.standing), each.status.topic))


def is_found_by(search: str, contract: ContractStatus, status: TopicStatus) -> bool:
    return search.strip().casefold() in f"{status.topic} {contract.id} {contract.owner}".casefold()


def failing_topics(fleet: Fleet) -> frozenset[str]:
    return frozenset(topic for topic, verdicts in fleet.verdicts.items() if not all(it.passed for it in verdicts))


def live_rules(fleet: Fleet, topic: str) -> dict[str, Rule]:
    listing = listing_of(topic, fleet.histories)
    return {rule.id: rule for major in (listing.majors if listing else ()) for rule in major.topic.rules}


def window_charts(fleet: Fleet, topic: str, runs: Runs, unregistered: Versions) -> list[WindowChart]:
    """A verdict may be older than its field's classification, or than its rule. Raises RefusalError."""
    versions = registered_versions(topic, fleet.histories)
    hidden = {
        rule.id
        for _, version in versions
        for each in classified(version, [*versions, *unregistered]).objects
        for rule in each.rules
        if isinstance(rule.test, Window) and reveals_hidden(rule.test.measure, each.record)
    }
    known = {**verdict_runs(fleet.verdicts.get(topic, ())), **runs}
    windows = (rule for rule in live_rules(fleet, topic).values() if isinstance(rule.test, Window))
    return [WindowChart(rule, known.get((topic, rule.id)), rule.id in hidden) for rule in windows]


def _troubles(fleet: Fleet, contract: ContractStatus, status: TopicStatus, runs: Runs) -> Iterator[Trouble]:
    if pause := status.controls.pause:
        yield Trouble("", f"paused by {pause.by}: {pause.reason}", pause.time_ms)
    if hold := status.hold:
        yield Trouble(hold.rule, f"held: {hold.reason}", hold.time_ms)
    if status.cause and not (pause or hold):
        yield Trouble("", status.cause)
    for rule, count in status.violations.most_common():
        yield Trouble(rule, f"{counted(count, 'violation')} lately", status.broken_since.get(rule))
    reported = verdict_runs(fleet.verdicts.get(status.topic, ())) if status.failing_windows else {}
    for rule in status.failing_windows:
        run, longer = reported[status.topic, rule], runs.get((status.topic, rule))
        if run.may_be_earlier and longer and longer.failing_since_ms is not None:
            run = longer
        yield Trouble(rule, "its last window failed", run.failing_since_ms, run.may_be_earlier)
    for waiver in status.controls.waivers(fleet.now_ms).values():
        yield Trouble(waiver.rule, f"waived by {waiver.by}: {waiver.reason}", waiver.time_ms, False, waiver.until_ms)
    if status.topic not in contract.history.live_topics:
        yield Trouble("", "no version is live, so its records pass unchecked")
    yield from (Trouble("", note) for note in status.notes if note != status.cause)

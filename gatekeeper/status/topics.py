"""How one topic is doing, for the whole group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gatekeeper.config import Mode
from gatekeeper.contract.model.rules import Rule, Window
from gatekeeper.controls.reports import TopicReport, VerdictReport
from gatekeeper.controls.stored import NO_CONTROLS, Hold, TopicControls
from gatekeeper.controls.wording import signed
from gatekeeper.engine.totals import Totals
from gatekeeper.registry.catalog import listing_of
from gatekeeper.registry.entries import ContractHistory
from gatekeeper.service.monitoring.disclosure import Disclosure
from gatekeeper.status.fleet import Fleet

UNKNOWN_STATE = "unknown"


@dataclass(frozen=True)
class TopicStatus:
    topic: str
    mode: str | None
    state: str
    cause: str
    lag: int | None
    rejection_rate: float | None
    """Of the last 5 to 10 minutes, as `violations` are."""
    violations: Counter[str]
    broken_since: dict[str, int]
    """For each rule of `violations`."""
    failing_windows: list[str]
    hold: Hold | None
    hold_used: float | None
    is_hold_outdated: bool
    """Whether its contract has changed since, so that the next worker to see that will lift it."""
    controls: TopicControls
    totals: list[Totals]
    """One for each partition that has them."""
    notes: list[str]


def topic_status(fleet: Fleet, history: ContractHistory, topic: str) -> TopicStatus:
    positions, controls = fleet.positions.get(topic, {}), fleet.controls.get(topic, NO_CONTROLS)
    totals = list(_totals([each.metadata for each in positions.values()]))
    periods = [period for each in totals for period in each.recent(fleet.now_ms)]
    records, partitions = sum(each.records for each in periods), fleet.partitions.get(topic, 0)
    reports = [each.topics[topic] for each in fleet.workers if topic in each.topics and each.is_fresh(fleet.now_ms)]
    serving = [each.mode for each in reports if each.partitions]
    mode = next(iter([*serving, *(each.mode for each in totals), *(each.mode for each in reports)]), None)
    hold = controls.hold if mode in (None, Mode.ENFORCE) else None
    if controls.pause or hold:
        state, cause = ("paused", signed(controls.pause)) if controls.pause else ("held", hold.reason if hold else "")
    else:
        state, cause = _reported_state(reports, partitions)
    return TopicStatus(
        topic,
        mode,
        state,
        cause,
        sum(each.lag for each in positions.values()) if len(positions) == partitions > 0 else None,
        sum(each.rejected for each in periods) / records if records else None,
        sum((Counter(each.rules) for each in periods), Counter()),
        _earliest(each.broken_lately(fleet.now_ms) for each in totals),
        _failing_windows(fleet, history, topic),
        hold,
        max((each.hold_used for each in reports), default=None),
        hold is not None and len(history.entries) > hold.basis.revision,
        controls,
        totals,
        list(dict.fromkeys(note for each in reports for note in each.notes)),
    )


def milestones(fleet: Fleet, topic: str) -> Iterator[tuple[str, str, int]]:
    """Of the live majors: each with its major, its name and its time."""
    listing = listing_of(topic, fleet.histories)
    for major in listing.majors if listing else ():
        yield from ((major.contract.major, *each) for each in major.milestones.items())


def recent_verdicts(fleet: Fleet, topic: str) -> list[VerdictReport]:
    """Of the rules that are live. A measure is left out if its field has been classified since."""
    if not (listing := listing_of(topic, fleet.histories)):
        return []
    disclosure = Disclosure.of(listing.majors)
    rules: dict[str, Rule] = {
        rule.id: rule for major in listing.majors for rule in major.topic.rules if isinstance(rule.test, Window)
    }
    return [
        each if disclosure.shows_measure(rules[each.rule]) else each.model_copy(update={"value": None})
        for each in fleet.verdicts.get(topic, ())
        if each.rule in rules
    ]


def _earliest(partitions: Iterable[dict[str, int]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for times in partitions:
        found |= {rule: min(time_ms, found.get(rule, time_ms)) for rule, time_ms in times.items()}
    return found


def _totals(texts: Sequence[str]) -> Iterator[Totals]:
    for text in filter(None, texts):
        with suppress(ValueError):  # Whoever moves a group's offsets may write any text.
            yield Totals.model_validate_json(text)


def _reported_state(reports: Sequence[TopicReport], partitions: int) -> tuple[str, str]:
    """A worker that was refused the topic calls it paused, while others may serve all of it."""
    flowing = sum(each.partitions for each in reports if each.state == "flowing")
    troubled = sorted((each for each in reports if each.state != "flowing"), key=lambda each: -each.partitions)
    if troubled and (troubled[0].partitions or not 0 < partitions <= flowing):
        return troubled[0].state, troubled[0].cause
    if flowing >= max(partitions, 1):
        return "flowing", ""
    return UNKNOWN_STATE, f"no running worker reports on {'some of its partitions' if flowing else 'it'}"


def _failing_windows(fleet: Fleet, history: ContractHistory, topic: str) -> list[str]:
    failing = [each for each in {v.rule: v for v in fleet.verdicts.get(topic, ())}.values() if not each.passed]
    # To parse a contract is slow, and needed only if it has changed since.
    if any(each.start_ms < history.entries[-1].time_ms for each in failing):
        live = {each.rule for each in recent_verdicts(fleet, topic)}
        failing = [each for each in failing if each.rule in live]
    return sorted(each.rule for each in failing)

"""What in a contract is enforced, and what is only written."""

import math
from dataclasses import dataclass
from enum import StrEnum

from gatekeeper.contract.model.calendars import ALWAYS, Deadline, LocalTime, Schedule
from gatekeeper.contract.model.contract import DataContract, Topic, key_of
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import counted, rfc3339, show_duration
from gatekeeper.contract.model.rules import (
    DIMENSIONS,
    Age,
    Aggregate,
    Check,
    ErrorRate,
    ForeignKey,
    Key,
    Measure,
    Milestone,
    Offenders,
    OneOf,
    OnlyWritten,
    RecordKey,
    RecordTest,
    Retention,
    RowCount,
    Rule,
    Throughput,
    Window,
)
from gatekeeper.engine.rules.violations import demand
from gatekeeper.formats.widening import INTEGER_RANGES, beyond, integer_limits
from gatekeeper.governance.protobuf_zeros import cannot_fail


class Enforcement(StrEnum):
    BLOCKED = "blocked per record"
    COUNTED = "counted per record"
    JUDGED = "judged per window"
    WATCHED = "watched"
    WRITTEN = "only written"


NOT_ON_DATA = (Enforcement.WATCHED, Enforcement.WRITTEN)


@dataclass(frozen=True)
class Promise:
    topic: str
    rule: Rule
    enforcement: Enforcement
    detail: str
    """What is demanded, or why nothing is."""


def promises(contract: DataContract) -> list[Promise]:
    # A service level for the whole topic is among the rules of each of its types.
    found = list(dict.fromkeys(_promise(topic, rule) for topic in contract.objects for rule in topic.rules))
    for topic in contract.topics:
        if topic.event_types or topic.event_type_field:
            rule = Rule("schema", Check((), ()), (), "conformity", position=topic.position)
            types = " or ".join(each.record.label for each in topic.objects)
            found.append(Promise(topic.name, rule, Enforcement.BLOCKED, f"its event type must be {types}"))
    for topic in contract.objects:
        if topic.rejects_unknown_fields:
            rule = Rule("schema", Check((), ()), (), "conformity", position=topic.position)
            found.append(
                Promise(
                    topic.name,
                    rule,
                    Enforcement.BLOCKED,
                    f"{topic.event_type} must have no field that the contract lacks".lstrip(),
                )
            )
    for topic in contract.topics:
        if topic.encoding:
            rule = Rule("malformed", Check((), ()), (), "conformity", position=topic.position)
            found.append(Promise(topic.name, rule, Enforcement.BLOCKED, f"text must be in {topic.encoding.upper()}"))
    written = [(rule, rule.test) for rule in contract.promises if isinstance(rule.test, OnlyWritten)]
    return found + [Promise("", rule, Enforcement.WRITTEN, test.reason) for rule, test in written]


def matrix(found: list[Promise]) -> dict[str, dict[Enforcement, int]]:
    counts = {dimension: dict.fromkeys(Enforcement, 0) for dimension in DIMENSIONS}
    for promise in found:
        counts[promise.rule.dimension][promise.enforcement] += 1
    return counts


def gaps(found: list[Promise]) -> list[str]:
    """The dimensions in which nothing is enforced on the data."""
    covered = {promise.rule.dimension for promise in found if promise.enforcement not in NOT_ON_DATA}
    return [dimension for dimension in DIMENSIONS if dimension not in covered]


def update_caveats(topic: Topic) -> list[str]:
    """When an update to a key's earlier record would be rejected as a duplicate."""
    if topic.changelog:
        return []
    why = (
        "unless the topic is compacted or gatekeeper.changelog is true"
        if topic.changelog is None
        else "as gatekeeper.changelog is false"
    )
    blocking = (rule for rule in topic.rules if rule.blocks and topic.forbids_updates(rule))
    return [f"{topic.name}: updates are rejected by {rule.id}, {why}" for rule in blocking]


def _promise(topic: Topic, rule: Rule) -> Promise:
    test = rule.test
    if isinstance(test, OnlyWritten):
        return Promise(topic.name, rule, Enforcement.WRITTEN, test.reason)
    if isinstance(test, Retention):
        return Promise(
            topic.name, rule, Enforcement.WATCHED, f"the topic's settings must keep records {kept_for(test.length_ms)}"
        )
    if isinstance(test, Milestone):
        return Promise(
            topic.name, rule, Enforcement.WATCHED, f"{rfc3339(test.time_ms)}; an alert warns of it from 30 days before"
        )
    if topic.changelog and topic.forbids_updates(rule):
        reason = "the topic is a changelog, so a record with the same key is an update"
        return Promise(topic.name, rule, Enforcement.WRITTEN, reason)
    if topic.format == "protobuf" and (reason := cannot_fail(topic, rule)):
        return Promise(topic.name, rule, Enforcement.WRITTEN, reason)
    enforcement = Enforcement.BLOCKED if rule.blocks else Enforcement.COUNTED
    if isinstance(test, RecordTest):
        detail = ", but ".join(filter(None, (demand(test), narrow_type(topic, rule))))
        detail = f"{test.fields} {detail}" if isinstance(test, RecordKey | ForeignKey) else detail
        detail += "; the list may grow (gatekeeper.openValues)" * is_open_list(topic, rule)
    else:
        limits = " and ".join(map(str, test.thresholds))
        enforcement = Enforcement.JUDGED
        detail = f"{measured(test.measure)} {limits}, {when_judged(test)}"
    if reference := rule.foreign_key:
        detail += f", after a grace of {show_duration(reference.grace_ms)} (gatekeeper.referenceGrace)"
    if key := key_of(rule):
        detail += f" {_scope(topic)}, within {show_duration(key.horizon())}"
        detail += "" if key.horizon_ms else " (the default) or the topic's retention, if that is shorter"
        detail += "; a row may keep its own value" * bool(topic.changelog)
    return Promise(topic.name, rule, enforcement, detail)


def reference_caveats(contract: DataContract) -> list[str]:
    """What a reference needs in order to be enforced, which no file shows."""
    keys = [key for rule in contract.rules if (key := rule.foreign_key)]
    places = (key.target.topic if key.target else f"the topic of {key.to}" for key in keys)
    whole = [
        f"{place} must be purely compacted, or have had no record deleted; otherwise an orphan passes as unverified"
        for place in dict.fromkeys(places)
    ]
    stored = (
        "a reference is enforced only where `register` stored its target. One that it could not resolve, or that was "
        "registered before references were enforced, stays only written until the next major, where it is an added rule"
    )
    return [stored, *whole] if keys else []


def kept_for(length_ms: float) -> str:
    return "for ever" if math.isinf(length_ms) else f"for {show_duration(int(length_ms))}"


def when_judged(window: Window) -> str:
    calendar, when = window.calendar, f"every {show_duration(window.length_ms)}"
    match calendar.edges:
        case Schedule(cron):
            when = f"at {cron}, since the time before"
        case Deadline():
            when = f"each day from midnight to {calendar.edges}"
        case LocalTime(months) if months:
            when = f"every {counted(months, 'month')}"
    if calendar.hours != ALWAYS:
        when += f", only in {calendar.hours.shown} (gatekeeper.activeHours)"
    return when + f", in {calendar.zone} (gatekeeper.timezone)" * calendar.uses_zone


def is_open_list(topic: Topic, rule: Rule) -> bool:
    test = rule.record_test
    is_list = isinstance(test, Check) and any(isinstance(each, OneOf) for each in test.conditions)
    return is_list and topic.record.at(rule.path).has_open_values


def _scope(topic: Topic) -> str:
    if topic.is_unique_by_partition:
        return "in each partition (gatekeeper.uniqueScope)"
    if topic.is_topic_wide(compacted=False):
        return "across the topic"
    return "in each partition (no key of this topic rejects records)"


def narrow_type(topic: Topic, rule: Rule) -> str:
    """Where a bound allows integers that an Avro topic's type can't hold, what it does hold."""
    if not topic.uses_avro or not (field := topic.record.find(rule.path)):
        return ""
    if not any(beyond(field.type, limit) for limit in integer_limits(rule, field)):
        return ""
    low, high = INTEGER_RANGES[field.type.kind]
    return f"the type {field.type} only holds {low} to {high}"


def measured(measure: Measure) -> str:
    match measure:
        case Age(reads=paths):
            return f"seconds since the newest {show_path(paths[0]) if paths else 'record'}"
        case Offenders(of=of, percent=percent):
            offence = "are duplicates" if isinstance(of, Key) else f"break '{demand(of)}'"
            return f"{'percent of ' * percent}records that {offence}"
        case Aggregate():
            return f"{measure.function} of {', '.join(map(show_path, measure.argument.reads))}"
        case RowCount():
            return "valid records"
        case ErrorRate():
            return "percent of records that are rejected"
        case Throughput():
            return f"valid records per {show_duration(measure.per_ms)}"


def caveats(contract: DataContract) -> list[str]:
    return [*(caveat for topic in contract.topics for caveat in update_caveats(topic)), *reference_caveats(contract)]

"""`slaProperties` to rules, and to promises that are only written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.calendars import ALWAYS
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.findings import Code, NotEnforceableError
from gatekeeper.contract.model.rules import Age, Operator, Rule, Test, Threshold
from gatekeeper.contract.model.service_levels import StatedLevel, level_kind
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.custom import CustomProperties, read_custom
from gatekeeper.contract.odcs.rules.calendars import read_schedule
from gatekeeper.contract.odcs.rules.conditions import implied_rule, only_written
from gatekeeper.contract.odcs.rules.entries import SchemaObject, labelled, with_unit
from gatekeeper.contract.odcs.rules.references import slashed_element
from gatekeeper.contract.odcs.rules.thresholds import without_findings
from gatekeeper.contract.odcs.rules.topic_levels import (
    TOPIC_LEVELS,
    UNOBSERVABLE,
    Promise,
    level_test,
    level_text,
    promised_amount,
    read_promise,
)
from gatekeeper.contract.values.calendars import deadline
from gatekeeper.contract.yaml.node import Context, Node, suggestion

_AGES = {"latency": "latency", "ly": "latency", "freshness": "freshness", "frequency": "frequency", "fy": "frequency"}
_NAMES = "latency freshness frequency errorRate throughput timeOfAvailability retention endOfSupport endOfLife".split()
_MEANING = frozenset({"id", "property", "value", "unit", "element"})
_DIMENSIONS = {"errorrate": "conformity", "throughput": "coverage", "retention": "coverage"}
_FREQUENCY_SLACK = Fraction(11, 10)


@dataclass(frozen=True)
class ServiceLevel:
    node: Node
    kind: str
    limit_ms: int
    elements: tuple[str, ...]
    promise: Promise | None = None
    """For one that limits no age."""


def fields_in(owner: SchemaObject, elements: tuple[str, ...]) -> list[Field | None]:
    """The fields of this object that a service level is about; None stands for the object as a whole."""
    if not elements:
        return [None]
    found: list[Field | None] = []
    for element in elements:
        if owner.event_type and _is_named(owner, element):
            # The topic's name is one of each type's, so the element is about those that it fits best.
            types = [each for each in owner.siblings if each.topic == owner.topic]
            fits = [each for each in types if element.lower() in each.names or _field_after_name(each, element)]
            if not fits or any(each.event_type == owner.event_type for each in fits):
                found.append(_field_after_name(owner, element))
        elif "/" in element:
            named, field = slashed_element(owner.siblings, element)
            if named is owner or not named:
                found.append(field)
        elif element.lower() in owner.names:
            found.append(None)
        elif (dotted := owner.after_name(element)) is not None:
            found.append(owner.record.lookup(dotted))
        elif all(other.after_name(f"{element}.") is None for other in owner.siblings):
            field = owner.record.lookup(element)
            if field or not any(other.record.lookup(element) for other in owner.siblings):
                found.append(field)
    return found


def _is_named(owner: SchemaObject, element: str) -> bool:
    if "/" in element:
        return slashed_element([owner], element)[0] is not None
    return owner.after_name(f"{element}.") is not None


def _field_after_name(owner: SchemaObject, element: str) -> Field | None:
    if "/" in element:
        field = slashed_element([owner], element)[1]
        return field if field and field.path else None
    rest = None if element.lower() in owner.names else owner.after_name(element)
    return owner.record.lookup(rest) if rest else None


def is_shared(owner: SchemaObject, elements: tuple[str, ...], field: Field | None) -> bool:
    """Whether a level holds for all the event types together. If it held for each, a rare one would always be late."""
    names = (each.lower().lstrip("#/").removeprefix("schema/") for each in elements)
    is_about_topic = not elements or owner.topic.lower() in names
    return bool(owner.event_type) and not field and is_about_topic


def stated_levels(root: Node, owner: SchemaObject) -> Iterator[StatedLevel]:
    """Those that are only written too. A variable that nothing else uses stays as it is written."""
    root = replace(root, context=Context(dict(root.context.used_variables)))
    for node in root["slaProperties"].mappings():
        value, unit, element = (
            each.text() or each.prose() or str(each.data() or "")
            for each in (node["value"], node["unit"], node["element"] or root["slaDefaultElement"])
        )
        name = node["property"].prose()
        spelled = level_text(level_kind(name), value, unit)
        with suppress(ValueError):
            if name.lower() in _AGES:
                spelled = max(spelled, with_unit(node["valueExt"].prose(), unit), key=literals.duration_ms)
        for field in fields_in(owner, _elements(element)):
            shared = is_shared(owner, _elements(element), field)
            level = StatedLevel(name, field.path if field else (), spelled, node["value"].position, shared)
            yield _as_enforced(level, read_custom(node, "rule", _settings_around(owner, field, shared=shared)))


def _as_enforced(level: StatedLevel, custom: CustomProperties) -> StatedLevel:
    level = replace(level, amount=promised_amount(level.kind, level.value))
    if level.kind not in (*_AGES, "errorrate", "throughput", "timeofavailability"):
        return level
    hours, zone, schedule = custom.setting("activeHours", ALWAYS), custom.setting("timezone", ""), ""
    with suppress(NotEnforceableError):
        schedule = read_schedule(custom.owner).cron * (level.kind != "timeofavailability")
    has_zone = hours != ALWAYS or bool(schedule)
    with suppress(ValueError):
        if level.kind == "timeofavailability":
            zone, has_zone = "UTC" if deadline(level.value).zone and not has_zone else zone, True
    return replace(level, hours=hours, zone=zone if has_zone else None, schedule=schedule)


def read_service_levels(root: Node) -> tuple[list[ServiceLevel], list[Rule]]:
    enforced, written = [], []
    for node in root["slaProperties"].mappings():
        node.unknown_keys(vocabulary.SERVICE_LEVEL)
        own = read_custom(node, "rule", None)
        name = node["property"].prose()
        if (kind := level_kind(name)) in TOPIC_LEVELS or name.lower() in _AGES:
            try:
                enforced.append(_level(root, node, kind) if kind in _AGES else _topic_level(root, node, kind))
                continue
            except NotEnforceableError as reason:
                test = only_written(node, reason)
        else:
            # A longer name, such as the frequencyNote of a draft, is no slip.
            meant = "" if kind in UNOBSERVABLE or name.startswith(tuple(_NAMES)) else suggestion(name, _NAMES)
            why = UNOBSERVABLE.get(kind, f"it is no service level that ODCS lists; {meant}".removesuffix("; "))
            test = only_written(node, why, expected=not meant)
        rule = implied_rule(node, (), f"sla.{name or 'unnamed'}", test, "timeliness")
        written.append(labelled(rule, node, own, _MEANING, vocabulary.SERVICE_LEVEL))
    return enforced, written


def _level(root: Node, node: Node, kind: str) -> ServiceLevel:
    spelled = with_unit(node["value"].text(), node["unit"].text()).lstrip("<= ")
    try:
        limit_ms = literals.duration_ms(spelled)
    except ValueError as fault:
        if re.fullmatch(r"[-+0-9.,]+ ?\w*", spelled):  # Meant as a duration, unlike "real-time" or a schedule.
            node["value"].error(Code.INVALID_VALUE, f"{kind}: {fault}", "correct the value or its unit")
        raise NotEnforceableError(fault) from None
    with suppress(ValueError):  # Whether it ends a range or is a rate's period, the longer of the two is promised.
        limit_ms = max(limit_ms, literals.duration_ms(with_unit(node["valueExt"].prose(), node["unit"].text())))
    if limit_ms < 1000:
        raise NotEnforceableError("the limit is under a second, which is too short to measure")
    return ServiceLevel(node, kind, limit_ms, _own_elements(root, node))


def _topic_level(root: Node, node: Node, kind: str) -> ServiceLevel:
    quiet = without_findings(node)
    text = level_text(kind, quiet["value"].text(), quiet["unit"].text())
    if unread := quiet.context.findings:
        raise NotEnforceableError(unread[0].message)
    elements = _own_elements(without_findings(root), quiet)
    return ServiceLevel(node, kind, 0, elements, read_promise(kind, text))


def _own_elements(root: Node, node: Node) -> tuple[str, ...]:
    element = (node["element"] or root["slaDefaultElement"]).text()
    if re.search(r"[^\s,]#", element):
        raise NotEnforceableError("its element is in another contract")
    return _elements(element)


def _elements(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def service_level_rule(level: ServiceLevel, owner: SchemaObject, field: Field | None) -> Rule:
    shared = is_shared(owner, level.elements, field)
    around = _settings_around(owner, field, shared=shared)
    if shared:
        owner = replace(owner, frequency_ms=level.limit_ms if level.kind == "frequency" else None)
    custom = read_custom(level.node, "rule", around)
    seconds = Fraction(level.limit_ms, 1000)
    test: Test
    if level.promise and not field and _is_stray(level.elements, owner):
        test = only_written(level.node, f"its element, {level.elements[0]}, names no object of this contract")
    elif level.promise:
        test = level_test(level.promise, owner, custom)
    elif level.kind == "frequency":
        test = owner.window(custom, Age(), (Threshold(Operator.AT_MOST, (seconds * _FREQUENCY_SLACK,)),))
    else:
        try:
            test = owner.freshness(level.node, custom, field, (Threshold(Operator.AT_MOST, (seconds,)),))
        except NotEnforceableError as reason:
            test = only_written(level.node, reason)
    path = test.reads[0] if test.reads else ()
    name = f"sla.{level.node['property'].prose()}" if level.promise else level.kind
    rule = implied_rule(level.node, path, name, test, _DIMENSIONS.get(level.kind, "timeliness"))
    return labelled(rule, level.node, custom, _MEANING, vocabulary.SERVICE_LEVEL)


def _settings_around(owner: SchemaObject, field: Field | None, *, shared: bool) -> CustomProperties | None:
    """One that is shared must come out the same for each type. Its field gives it a calendar, but no window."""
    if shared:
        return owner.custom.parent
    stated = owner.declarations[field.path].custom if field and field.path in owner.declarations else owner.custom
    own = {name: node for name in ("gatekeeper.timezone", "gatekeeper.activeHours") if (node := stated.nearest(name))}
    return CustomProperties(stated.owner, own, owner.custom)


def _is_stray(elements: tuple[str, ...], owner: SchemaObject) -> bool:
    """Whether they could be about any of several topics."""
    has_others = any(each.topic != owner.topic for each in owner.siblings)
    return has_others and bool(elements) and not any(_is_named(owner, each) for each in elements)

"""Objects that share a topic are its event types."""

from collections import Counter
from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import TEXTS, Field, Kind, Path, Type, is_repeated
from gatekeeper.contract.model.findings import Code, error
from gatekeeper.contract.model.rules import Key, Offenders, Rule, Test, Window
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.yaml.node import Context, suggestion

_SHARED_SETTINGS = {
    "changelog": "gatekeeper.changelog",
    "is_unique_by_partition": "gatekeeper.uniqueScope",
    "subject_strategy": "gatekeeper.subjectStrategy",
    "event_type_field": "gatekeeper.eventTypeField",
}


def as_event_types(objects: list[SchemaObject]) -> list[SchemaObject]:
    """Names each that shares its topic, or whose records say which type they are."""
    sharing, named = Counter(each.topic for each in objects), []
    seen: set[tuple[str, str]] = set()
    for each in objects:
        node, name = each.declarations[()].node, each.record.label or each.topic
        identities = {(each.topic, name), (each.topic, each.record.full_type_name)}
        type_field = each.custom.nearest("gatekeeper.eventTypeField")
        if not seen.isdisjoint(identities):
            message = f"two objects named {name!r} describe the topic {each.topic!r}"
            node["name"].error(Code.DUPLICATE_NAME, message, "give one another name, or another physicalName")
        elif sharing[each.topic] > 1 and each.format == "json" and each.servers and not type_field:
            message = f"{each.topic} has several event types, and nothing says which one a JSON document is"
            node.error(Code.MISSING_KEY, message, "set gatekeeper.eventTypeField to the field that names the type")
        seen |= identities
        named.append(replace(each, event_type=name) if sharing[each.topic] > 1 else each)
    return named


def event_type_field(owner: SchemaObject) -> Path:
    place = owner.custom.nearest("gatekeeper.eventTypeField")
    if not (name := place.text()):
        return ()
    field = owner.record.lookup(name)
    if owner.format != "json":
        message = f"gatekeeper.eventTypeField is for JSON; a record in {owner.format} is known by its schema's name"
        place.error(Code.INVALID_VALUE, message, "remove the setting")
    elif not field:
        if owner.event_type or "gatekeeper.eventTypeField" in owner.custom.own:
            fix = suggestion(name, owner.record.by_name) or "list it under properties"
            place.error(Code.UNKNOWN_FIELD, f"{owner.record.label} has no field {name!r}", fix)
    elif field.type.kind not in TEXTS or is_repeated(field.path):
        place.error(Code.INVALID_VALUE, f"{name} can't name a record's type", "choose a field that holds one string")
    else:
        return field.path
    return ()


def scoped(rule: Rule, event_type: str) -> Rule:
    """The rule as one type's own: its id starts with the type's name, and it sees no other type's records."""
    prefix = f"{event_type}." if event_type else ""
    own = rule.id.removeprefix(prefix) if rule.named else rule.id  # A field may have its type's name.
    return replace(rule, id=prefix + own, test=_within(rule.test, event_type))


def unscoped(topic: Topic) -> Topic:
    """One event type as if it had the topic to itself, so that it compares with a version in which it has."""
    prefix = f"{topic.event_type}." if topic.event_type else ""
    rules = (replace(rule, id=rule.id.removeprefix(prefix), test=_within(rule.test, "")) for rule in topic.rules)
    return replace(topic, event_type="", rules=tuple(rules))


def _within(test: Test, scope: str) -> Test:
    if isinstance(test, Window) and isinstance(measure := test.measure, Offenders) and isinstance(measure.of, Key):
        test = replace(test, measure=replace(measure, of=replace(measure.of, scope=scope)))
    return replace(test, scope=scope) if isinstance(test, Key | Window) else test


def by_topic(objects: list[Topic], context: Context) -> tuple[Topic, ...]:
    """One for each Kafka topic, in the order of their first objects."""
    groups = ([each for each in objects if each.name == name] for name in dict.fromkeys(it.name for it in objects))
    return tuple(_shared(types, context) if len(types) > 1 else types[0] for types in groups)


def _shared(types: list[Topic], context: Context) -> Topic:
    first = types[0]
    for attribute, setting in _SHARED_SETTINGS.items():
        for other in [each for each in types if getattr(each, attribute) != getattr(first, attribute)][:1]:
            message = f"{first.event_type} and {other.event_type} share a topic, but disagree on {setting}"
            context.findings.append(error(other.position, Code.INVALID_VALUE, message, "set it on the contract"))
    return replace(
        first,
        record=Field((), Type(Kind.RECORD), position=first.position),
        rules=tuple(dict.fromkeys(rule for each in types for rule in each.rules)),
        primary_key=(),
        service_levels=(),
        event_type="",
        event_types=tuple(types),
    )

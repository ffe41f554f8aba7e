"""The objects of a topic whose schemas name its records' types, as Avro's and Protobuf's do."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import Envelope, SubjectStrategy, Topic
from gatekeeper.contract.model.literals import first_few
from gatekeeper.errors import UsageError
from gatekeeper.formats.supported import object_misfits, undeclared_in
from gatekeeper.importers.draft import Draft, Element, add_custom, custom
from gatekeeper.importers.live.subjects import SubjectVersion, TopicSubjects
from gatekeeper.importers.live.survey import NamedType
from gatekeeper.importers.live.trial import modelled
from gatekeeper.importers.subject import registered_draft
from gatekeeper.registry.client import Registry


class _Source(NamedTuple):
    """The schema from which a type is drafted."""

    origin: str
    schema: Schema
    is_sampled: bool = False
    """Whether it is only known from the records, and no subject of the topic's has it."""


def named_types_draft(registry: Registry, topic: str, types: Mapping[str, NamedType]) -> Draft | None:
    """None if neither the records nor the registry name a schema."""
    subjects = TopicSubjects(registry, topic)
    strategy = subjects.strategy({name: each.schemas for name, each in types.items()})
    if not (sources := _sources(registry, subjects, strategy, types)):
        return None
    draft = _as_one(registry, topic, strategy, sources, types) or _merged(registry, topic, sources)
    for name, each in types.items():
        if name in sources and sources[name].is_sampled:
            draft.assumed.append(f"The schema of {name} is {each.schema}, which its newest record names.")
    if strategy is not SubjectStrategy.TOPIC:
        add_custom(draft.header, "gatekeeper.subjectStrategy", strategy.value)
    is_listed = strategy is SubjectStrategy.TOPIC_RECORD or all(
        each.branch.format == "avro" and each.branch.prefix_bytes for each in types.values()
    )
    if len(draft.objects) > 1 and not is_listed:
        draft.assumed.append("The event types are those that the sample has. Any other is rejected until you add it.")
    return draft


def _sources(
    registry: Registry, subjects: TopicSubjects, strategy: SubjectStrategy, types: Mapping[str, NamedType]
) -> dict[str, _Source]:
    """By full name. A stray record whose schema belongs to another topic makes no type."""
    formats = {each.branch.format for each in types.values()}
    names = [*types, *(subjects.listed() if strategy is SubjectStrategy.TOPIC_RECORD else ())]
    found: dict[str, SubjectVersion] = {}
    for name in dict.fromkeys(names):
        homes = dict.fromkeys((strategy, SubjectStrategy.TOPIC, SubjectStrategy.TOPIC_RECORD))
        version = next(filter(None, (subjects.newest(each, name) for each in homes)), None)
        if version and version.writer.format in (formats or ("avro", "protobuf")):
            found[name] = version
    latest = subjects.latest() if strategy is SubjectStrategy.TOPIC else None
    if latest and (not formats or latest.writer.format in formats):
        if latest.writer.format == "avro":  # A Protobuf file's other messages are mostly parts of these.
            found = dict.fromkeys(latest.names or [""], latest) | found
        elif not types:
            found = {"": latest}
    sources = {
        name: _Source(f"{each.subject}, version {each.schema.number}", each.schema.source)
        for name, each in found.items()
        if each.schema.source
    }
    total = sum(each.records for each in types.values())
    common = {name: each.schema for name, each in types.items() if not sources and 100 * each.records >= total}
    return sources | {name: _Source(f"schema {each}", registry.schema(each), True) for name, each in common.items()}


def _as_one(
    registry: Registry,
    topic: str,
    strategy: SubjectStrategy,
    sources: Mapping[str, _Source],
    types: Mapping[str, NamedType],
) -> Draft | None:
    """Where several names are one type's over time, or are tables whose change events one object must describe."""
    if len(sources) == 1:
        return None
    unsent = [name for name in sources if name not in types]
    newest = unsent[0] if unsent else max(sources, key=lambda name: types[name].last_ms)
    others = {name: types[name] for name in sources if name != newest and name in types}
    if len(others) < len(sources) - 1 or any(sources[name].origin == sources[newest].origin for name in others):
        return None
    try:
        draft = _merged(registry, topic, {newest: sources[newest]})
    except UsageError:
        return None
    if not (contract := modelled(draft)) or len(contract.objects) > 1:
        return None
    (model,) = contract.objects
    if model.envelope is Envelope.DEBEZIUM:
        draft.assumed.append(f"The change events of {first_few([*others])} have the columns of {newest}.")
    elif all(_is_earlier_name(model, each, strategy, types.get(newest)) for each in others.values()):
        draft.assumed.append(f"The topic has one type, {newest}, which was once named {first_few([*others])}.")
    else:
        return None
    return draft


def _is_earlier_name(model: Topic, old: NamedType, strategy: SubjectStrategy, new: NamedType | None) -> bool:
    """Where each name has a subject of its own, types are expected, so it takes more to show a renaming."""
    if {old.branch.name, old.branch.full_name} & {*model.record.aliases}:
        return True
    if object_misfits(model, old.branch):
        return False
    dropped = sum(len(path) == 1 for path, _ in undeclared_in(model, old.branch, b""))
    if strategy is SubjectStrategy.TOPIC:
        return not dropped or 2 * dropped < len(model.record.children)
    return not dropped and new is not None and old.last_ms < new.first_ms


def _merged(registry: Registry, topic: str, sources: Mapping[str, _Source]) -> Draft:
    drafts, faults = [], []
    for origin, schema in {each.origin: each.schema for each in sources.values()}.items():
        messages = [name for name, each in sources.items() if name and each.origin == origin]
        try:
            drafts.append(registered_draft(registry, schema, topic, origin, messages=messages or None))
        except UsageError as fault:
            faults.append(fault)
    if not drafts:
        raise faults[0]
    first, *others = drafts
    first.left_out += [f"A type whose records will be rejected: {fault}." for fault in faults]
    for each in others:
        known = {*map(_identity, first.objects)}
        first.objects += [element for element in each.objects if _identity(element) not in known]
        first.left_out += each.left_out
        first.assumed += each.assumed
    _tell_namesakes_apart(first.objects, hint="avroName" if "servers" not in first.header else "protobufType")
    return first


def _identity(element: Element) -> tuple[str, str]:
    """A type's namespace and name."""
    namespace = custom(element, "avroNamespace") or custom(element, "protobufPackage") or ""
    return namespace, custom(element, "avroName") or custom(element, "protobufType") or element["name"]


def _tell_namesakes_apart(objects: list[Element], hint: str) -> None:
    uses = Counter(each["name"] for each in objects)
    for each in objects:
        if uses[each["name"]] > 1:
            namespace, name = _identity(each)
            each["name"] = f"{namespace}.{name}".removeprefix(".")
            add_custom(each, hint, name)

"""The fields of a topic of JSON documents: from the schema that they carry or name, or else from themselves."""

from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.errors import UsageError
from gatekeeper.formats.records import SchemaRef
from gatekeeper.importers.connect.schema import connect_draft
from gatekeeper.importers.draft import Draft, Element, add_custom, json_servers
from gatekeeper.importers.json_schema.schema import json_types_draft
from gatekeeper.importers.live.documents import DocumentGroup, Documents
from gatekeeper.importers.live.inference import Seen, properties
from gatekeeper.importers.subject import add_marks, json_references, parsed_json, registered_draft
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.schemas import RegisteredSchema

_Types = tuple[Path, Mapping[str, DocumentGroup]]

_UNTYPED_COLUMNS = (
    "The change events carry no schema, so a decimal may look like base64 text, and a date or a time like a number. "
    "Correct such types, and set gatekeeper.epochUnit on a number that is a time."
)


def json_draft(registry: Registry, topic: str, documents: Documents) -> Draft:
    envelope = documents.envelope
    group = documents.by_envelope[envelope]
    if group.connect_schema:
        return connect_draft(group.connect_schema, topic=topic)
    types = documents.event_types() if envelope is Envelope.NONE else None
    latest = registry.find_version(value_subject(topic), "latest")
    named = {each: registry.schema(each) for each in group.schemas}
    schemas = [*named.values(), *([latest.source] if latest and latest.source else ())]

    def drafted(types: _Types | None) -> Draft:
        try:
            draft = _registered(registry, topic, latest, named, group, types) or _inferred(
                topic, envelope, group, types
            )
        except UsageError as fault:
            draft = _inferred(topic, envelope, group, types)
            draft.left_out.append(f"The registered schema, so the fields are inferred: {str(fault).removesuffix('.')}.")
        for each in schemas:  # Whichever gave the fields, what any of them marks stays hidden.
            add_marks(draft, registry, each)
        return draft

    draft = drafted(types)
    is_revealing = types and any(_is_classified(each, types[0]) for each in draft.objects)
    return drafted(None) if is_revealing else draft


def _registered(
    registry: Registry,
    topic: str,
    latest: RegisteredSchema | None,
    named: Mapping[SchemaRef, Schema],
    group: DocumentGroup,
    types: _Types | None,
) -> Draft | None:
    """Producers that name a schema for each type are followed. Else the topic's own subject speaks for all."""
    subject = value_subject(topic)
    if types and (schemas := _schema_of_each(types[1])):
        sources = {name: (parsed_json(named[it]), json_references(registry, named[it])) for name, it in schemas.items()}
        return json_types_draft(sources, types[0], topic)
    if latest and latest.source and latest.source.schema_type == "JSON":
        return registered_draft(registry, latest.source, topic, f"{subject}, version {latest.number}")
    if named:
        if len({_title(each) for each in named.values()}) > 1:
            raise UsageError("the records name schemas of several types, and no field tells them apart")
        ((schema, count),) = group.schemas.most_common(1)
        draft = registered_draft(registry, named[schema], topic, f"schema {schema}")
        draft.assumed.append(f"The schema is {schema}, which {count:,} of {group.count:,} documents name.")
        return draft
    if latest:
        raise UsageError(f"{subject} doesn't hold a JSON Schema")
    return None


def _schema_of_each(groups: Mapping[str, DocumentGroup]) -> dict[str, SchemaRef]:
    """Empty unless every type has schemas of its own."""
    named = [schema for each in groups.values() for schema in each.schemas]
    if len({*named}) < len(named) or not all(each.schemas for each in groups.values()):
        return {}
    return {name: each.schemas.most_common(1)[0][0] for name, each in groups.items()}


def _is_classified(element: Element, path: Path) -> bool:
    inner = (each for each in element.get("properties", ()) if path and each["name"] == path[0])
    is_marked = element.get("classification", "public") != "public" or "tags" in element
    return is_marked or any(_is_classified(each, path[1:]) for each in inner)


def _title(schema: Schema) -> str:
    """Serializers take it for the record's name."""
    with suppress(UsageError, AttributeError):
        return str(parsed_json(schema).get("title", ""))
    return ""


def _inferred(topic: str, envelope: Envelope, group: DocumentGroup, types: _Types | None) -> Draft:
    draft = Draft(topic, [], {"servers": json_servers()})
    count = f"{group.seen.kinds.total():,} {'rows' if envelope is Envelope.DEBEZIUM else 'JSON documents'}"
    draft.assumed.append(f"Fields and types are those of {count}. Other fields pass unchecked.")
    if not types:
        only: Element = {"name": topic}
        if envelope is not Envelope.NONE:
            add_custom(only, "gatekeeper.envelope", envelope.value)
        draft.assumed += [_UNTYPED_COLUMNS] * (envelope is Envelope.DEBEZIUM)
        draft.objects.append(only | {"properties": _members(topic, group.seen, draft.left_out)})
        return draft
    path, groups = types
    add_custom(draft.header, "gatekeeper.eventTypeField", show_path(path))
    draft.assumed.append(
        f"The field {show_path(path)} names each document's event type. A type that the sample lacks is rejected "
        "until you add its object."
    )
    for name, each in groups.items():
        left_out: list[str] = []
        draft.objects.append({"name": name, "physicalName": topic, "properties": _members(topic, each.seen, left_out)})
        draft.left_out += [f"{name}: {sentence}" for sentence in left_out]
    return draft


def _members(topic: str, seen: Seen, left_out: list[str]) -> list[Element]:
    if seen.is_map or not (members := properties(seen, left_out)):
        raise UsageError(f"the documents of {topic} have no steady field whose type can be told")
    return members

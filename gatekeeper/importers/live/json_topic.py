"""The fields of a topic of JSON documents: from the schema that they carry or name, or else from themselves."""

from gatekeeper.contract.model.contract import Envelope, SubjectStrategy
from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.errors import UsageError
from gatekeeper.importers.connect.schema import connect_draft
from gatekeeper.importers.draft import Draft, Element, add_custom, kafka_servers
from gatekeeper.importers.live.documents import DocumentGroup, Documents, EventTypes
from gatekeeper.importers.live.inference import Seen, properties
from gatekeeper.importers.live.json_schemas import JsonSchemas
from gatekeeper.registry.client import Registry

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
    schemas = JsonSchemas(registry, topic, group)

    def drafted(types: EventTypes | None) -> Draft:
        try:
            draft, unread = schemas.draft(types), ""
        except UsageError as fault:
            draft, unread = None, str(fault).removesuffix(".")
        draft = draft or _inferred(topic, envelope, group, types)
        draft.left_out += [f"The registered schema, so the fields are inferred: {unread}."] * bool(unread)
        schemas.add_marks(draft)
        return draft

    draft = drafted(types)
    if types and any(_is_classified(each, types[0]) for each in draft.objects):
        draft = drafted(None)
    if (strategy := schemas.strategy()) is not SubjectStrategy.TOPIC:
        add_custom(draft.header, "gatekeeper.subjectStrategy", strategy.value)
    return draft


def _is_classified(element: Element, path: Path) -> bool:
    inner = (each for each in element.get("properties", ()) if path and each["name"] == path[0])
    is_marked = element.get("classification", "public") != "public" or "tags" in element
    return is_marked or any(_is_classified(each, path[1:]) for each in inner)


def _inferred(topic: str, envelope: Envelope, group: DocumentGroup, types: EventTypes | None) -> Draft:
    draft = Draft(topic, [], {"servers": kafka_servers("json")})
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

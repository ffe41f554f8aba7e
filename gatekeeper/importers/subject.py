"""A registry's schema to a draft."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import SubjectStrategy
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.contract.odcs.fields.personal import marked
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.errors import UsageError
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.supported import writer_schema
from gatekeeper.importers.avro.schema import avro_draft
from gatekeeper.importers.draft import AboutTopic, Draft, Element, add_custom, classify
from gatekeeper.importers.json_schema.schema import json_schema_draft, marked_names
from gatekeeper.importers.protobuf.schema import protobuf_draft
from gatekeeper.registry.client import Registry, is_avro
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.schemas import RegisteredSchema


def subject_draft(registry: Registry, subject: str) -> Draft:
    """From the subject's latest version, with its references."""
    known = registry.subjects()  # It says best what is wrong with a URL.
    if not (latest := registry.find_version(subject, "latest")):
        fix = suggestion(value_subject(subject) if value_subject(subject) in known else subject, known)
        raise UsageError(f"the registry at {registry.address} has no subject {subject!r}" + (fix and f"; {fix}"))
    if subject.endswith("-key"):
        values = value_subject(subject.removesuffix("-key"))
        raise UsageError(f"{subject} is a key schema, but a contract describes values; import subject:{values}")
    strategy, topic = _naming(subject, latest)
    origin = f"{subject}, version {latest.number}"
    messages = None if strategy is SubjectStrategy.TOPIC else [subject.rpartition("-")[2]]
    draft = registered_draft(registry, registry.schema(latest.id), topic, origin, messages=messages, name=subject)
    if strategy is not SubjectStrategy.TOPIC:
        add_custom(draft.header, "gatekeeper.subjectStrategy", strategy.value)
        whole = f"`import topic:{topic or 'NAME'}` drafts them all"
        draft.assumed.append(f"The topic has no other event type, though its subject is named for one; {whole}.")
    if not topic:
        draft.assumed.append(
            AboutTopic(f"The topic is {draft.name}, because the subject {subject} doesn't name a topic.")
        )
    return draft


def _naming(subject: str, latest: RegisteredSchema) -> tuple[SubjectStrategy, str | None]:
    """The strategy that gives a subject this name, and the topic if the name holds one."""
    topic, _, suffix = subject.rpartition("-")
    writer = writer_schema(latest.id, latest.schema_type, latest.text)
    is_record = suffix in {each.full_name for each in writer.branches or (writer,)}
    named = topic if TOPIC_NAME.fullmatch(topic) and (suffix == "value" or is_record) else None
    if suffix == "value" or not is_record or (writer.branches and latest.is_avro):
        return SubjectStrategy.TOPIC, named
    return SubjectStrategy.TOPIC_RECORD if topic else SubjectStrategy.RECORD, named


def registered_draft(
    registry: Registry,
    schema: Schema,
    topic: str | None,
    origin: str,
    *,
    messages: Collection[str] | None = None,
    name: str = "",
) -> Draft:
    """`origin` starts any error. `messages` are the event types wanted. `name` is for a schema that has none."""
    try:
        if is_avro(schema):
            draft = avro_draft(registry.text(schema), topic=topic, is_event_type=bool(messages))
        elif schema.schema_type == "PROTOBUF":
            draft = protobuf_draft(registry.text(schema), topic=topic, messages=messages)
        elif schema.schema_type == "JSON":
            draft = json_schema_draft(parsed_json(schema), topic or name, json_references(registry, schema))
        else:
            raise UsageError(f"a schema of the type {schema.schema_type} can't be imported")
    except UsageError as fault:
        raise UsageError(f"{origin}: {fault}") from None
    add_metadata(draft, schema)
    return draft


def add_marks(draft: Draft, registry: Registry, schema: Schema) -> None:
    """What a JSON Schema marks as personal, for a draft whose fields may have come from elsewhere."""
    add_metadata(draft, schema)
    with suppress(UsageError):
        marks = marked_names([parsed_json(schema), *json_references(registry, schema).values()])
        for element in chain.from_iterable(map(_properties, draft.objects)):
            classify(element, marks.get(element["name"], ""))


def add_metadata(draft: Draft, schema: Schema) -> None:
    """What Confluent's registry keeps beside a schema. A tag's path is matched by its last step alone, to be safe."""
    if schema.rule_set and any(schema.rule_set.to_dict().values()):
        draft.left_out.append("The registry's rules for the schema (its ruleSet).")
    if schema.metadata and any(schema.metadata.to_dict().values()):
        draft.left_out.append("The registry's metadata for the schema, except the tags that mark personal data.")
    for path, tags in schema.metadata.tags.tags.items() if schema.metadata and schema.metadata.tags else ():
        for element in chain.from_iterable(map(_properties, draft.objects)):
            if fnmatchcase(element["name"], path.rpartition(".")[2]):
                classify(element, marked("", list(tags)))


def _properties(element: Element) -> Iterator[Element]:
    yield from element.get("properties", ())
    for inner in (*element.get("properties", ()), element.get("items"), element.get("map", {}).get("value")):
        yield from _properties(inner) if inner else ()


def parsed_json(schema: Schema) -> Any:
    try:
        return parse_document((schema.schema_str or "").encode())
    except ValueError as fault:
        raise UsageError(f"the JSON Schema can't be read: {fault}") from None


def json_references(registry: Registry, schema: Schema) -> dict[str, Any]:
    """Those that the registry itself holds for it, by name."""
    found: dict[str, Any] = {}
    pending = list(schema.references or ())
    while pending:
        reference = pending.pop()
        if (name := reference.name or "") not in found:
            source = registry.version(reference.subject or "", reference.version or 0, deleted=True).source
            assert source
            found[name] = parsed_json(source)
            pending += source.references or ()
    return found

"""A registry's schema to a draft."""

from gatekeeper.contract.node import suggestion
from gatekeeper.contract.read_topics import TOPIC_NAME
from gatekeeper.errors import UsageError
from gatekeeper.importers.avro import avro_draft
from gatekeeper.importers.draft import AboutTopic, Draft
from gatekeeper.registry.client import Registry, RegistryError, is_avro
from gatekeeper.registry.entries import value_subject


def subject_draft(registry: Registry, subject: str) -> Draft:
    """From the subject's latest version, with its references."""
    if not (versions := registry.versions(subject)):
        known = registry.subjects()
        fix = suggestion(value_subject(subject) if value_subject(subject) in known else subject, known)
        raise UsageError(f"the registry at {registry.address} has no subject {subject!r}" + (fix and f"; {fix}"))
    if subject.endswith("-key"):
        values = value_subject(subject.removesuffix("-key"))
        raise UsageError(f"{subject} describes a topic's keys, and a contract its values; import subject:{values}")
    latest = registry.version(subject, versions[-1])
    if not latest.is_avro:
        raise UsageError(f"the latest schema of {subject} is not Avro, and only Avro schemas can be imported")
    topic = subject.removesuffix("-value")
    names_topic = topic != subject and TOPIC_NAME.fullmatch(topic)
    draft = _draft(latest.text, topic if names_topic else None, f"{subject}, version {versions[-1]}")
    if not names_topic:
        draft.assumed.append(AboutTopic(f"The topic is {draft.name}, as the subject {subject} doesn't name a topic."))
    return draft


def schema_draft(registry: Registry, reference: int | str, topic: str) -> Draft:
    """From the schema with this id or GUID, whatever subject holds it."""
    try:
        schema = registry.schema(reference)
    except RegistryError as fault:
        if fault.status != 404:
            raise
        registry.subjects()  # A wrong URL answers 404 too.
        raise UsageError(f"the registry at {registry.address} has no schema {reference}") from None
    if not is_avro(schema):
        raise UsageError(f"schema {reference} is {schema.schema_type}, and only Avro schemas can be imported")
    return _draft(registry.text(schema), topic, f"schema {reference}")


def _draft(text: str, topic: str | None, origin: str) -> Draft:
    try:
        return avro_draft(text, topic=topic)
    except UsageError as fault:
        raise UsageError(f"{origin}: {fault}") from None

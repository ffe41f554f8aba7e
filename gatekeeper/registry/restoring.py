"""Which of a major's schemas its topic's subject lacks: those that were deleted, or held back for the notice."""

from dataclasses import replace

from gatekeeper.formats.languages import CompiledSchema
from gatekeeper.registry.adoption import misfit
from gatekeeper.registry.entries import ContractHistory, Entry, TopicSubject
from gatekeeper.registry.majors import subject_timing
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.subjects import SubjectPlan


def restoring(plan: SubjectPlan, release: Entry, history: ContractHistory, held: Subject, now_ms: int) -> SubjectPlan:
    """Only for the newest version of a major that is live and in effect: what is put back becomes the latest."""
    subject, schema = plan.subject, release.compiled(plan.subject)
    if not schema or plan.schema_id is None or release not in subject_timing(history, subject, now_ms).in_effect:
        return plan
    # After a hard deletion, the same schema comes back under another id.
    has_equal = plan.adopted and any(not misfit(schema.topic, each) for each in held.schemas)
    if has_equal or held.find(plan.schema_id, schema.text):
        return plan
    releases = history.majors[release.major]
    if release.time_ms < release.effective_ms:
        note = f"{subject.title}: its notice has ended, so its schema goes into {subject.name}"
        return replace(plan, missing=held_back(releases, subject, held), is_due=True, notes=[note])
    missing = _schemas(releases, subject)
    if any(map(held.find, missing)):
        missing = {plan.schema_id: schema}
    return replace(plan, missing=missing, notes=[f"{subject.title}: its schema had been deleted from {subject.name}"])


def held_back(releases: list[Entry], subject: TopicSubject, held: Subject) -> dict[int, CompiledSchema]:
    """The schemas that were registered during the notice, and follow the last that the subject has of them."""
    missing: dict[int, CompiledSchema] = {}
    for schema_id, schema in _schemas(releases, subject).items():
        missing = {} if held.find(schema_id, schema.text) else missing | {schema_id: schema}
    early = {each.schema_id(subject) for each in releases if each.time_ms < each.effective_ms}
    return {schema_id: schema for schema_id, schema in missing.items() if schema_id in early}


def _schemas(releases: list[Entry], subject: TopicSubject) -> dict[int, CompiledSchema]:
    schemas: dict[int, CompiledSchema] = {}
    for each in releases:
        if (schema_id := each.schema_id(subject)) is not None and (stated := each.compiled(subject)):
            schemas.pop(schema_id, None)
            schemas[schema_id] = stated
    return schemas

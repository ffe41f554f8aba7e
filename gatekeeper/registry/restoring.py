"""Which of a major's schemas its topic's subject lacks: those that were deleted, or held back for the notice."""

from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.majors import timing
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.subjects import SubjectPlan, misfit


def restoring(
    plan: SubjectPlan, release: Entry, history: ContractHistory, subject: Subject, now_ms: int
) -> SubjectPlan:
    """Only for the newest version of a major that is live and in effect: what is put back becomes the latest."""
    topic = release.contract.topic(plan.topic)
    if not topic or plan.schema_id is None or release not in timing(history, plan.topic, now_ms).in_effect:
        return plan
    # After a hard deletion, the same schema comes back under another id.
    has_equal = plan.adopted and any(not misfit(topic, each) for each in subject.schemas)
    if has_equal or subject.find(plan.schema_id, schema_text(topic)):
        return plan
    releases = history.majors[release.major]
    if release.time_ms < release.effective_ms:
        note = f"{plan.topic}: its notice has ended, so its schema goes into {value_subject(plan.topic)}"
        return replace(plan, missing=held_back(releases, plan.topic, subject), is_due=True, notes=[note])
    missing = _schemas(releases, plan.topic)
    if any(map(subject.find, missing)):
        missing = {plan.schema_id: topic}
    note = f"{plan.topic}: its schema had been deleted from {value_subject(plan.topic)}"
    return replace(plan, missing=missing, notes=[note])


def held_back(releases: list[Entry], name: str, subject: Subject) -> dict[int, Topic]:
    """The schemas that were registered during the notice, and follow the last that the subject has of them."""
    missing: dict[int, Topic] = {}
    for schema_id, topic in _schemas(releases, name).items():
        missing = {} if subject.find(schema_id, schema_text(topic)) else missing | {schema_id: topic}
    early = {each.schema_ids.get(name) for each in releases if each.time_ms < each.effective_ms}
    return {schema_id: topic for schema_id, topic in missing.items() if schema_id in early}


def _schemas(releases: list[Entry], name: str) -> dict[int, Topic]:
    schemas: dict[int, Topic] = {}
    for each in releases:
        if (schema_id := each.schema_ids.get(name)) is not None and (stated := each.contract.topic(name)):
            schemas.pop(schema_id, None)
            schemas[schema_id] = stated
    return schemas

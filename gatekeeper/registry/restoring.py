"""Which of a registered version's schemas have been deleted from their subjects, and are to be put back."""

from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.store import Subject
from gatekeeper.registry.subjects import SubjectPlan, misfit


def restoring(
    plan: SubjectPlan, release: Entry, history: ContractHistory, subject: Subject, now_ms: int
) -> SubjectPlan:
    """Only for the newest version of a major that is live and in effect: what is put back becomes the latest."""
    releases, topic = history.live_majors.get(release.major, []), release.contract.topic(plan.topic)
    if not topic or plan.schema_id is None or releases[-1:] != [release] or release.effective_ms > now_ms:
        return plan
    present, text = {each.id for each in subject.schemas}, schema_text(topic)
    # After a hard deletion, the same schema comes back under another id.
    has_equal = any(not misfit(topic, each) if plan.adopted else each.text == text for each in subject.schemas)
    if plan.schema_id in present or has_equal:
        return plan
    deleted: dict[int, Topic] = {}
    for each in releases:
        if (schema_id := each.schema_ids.get(plan.topic)) is not None and (stated := each.contract.topic(plan.topic)):
            deleted.pop(schema_id, None)
            deleted[schema_id] = stated
    if present.intersection(deleted):
        deleted = {plan.schema_id: topic}
    note = f"{plan.topic}: its schema had been deleted from {value_subject(plan.topic)}"
    return replace(plan, deleted=deleted, notes=[note])

"""Whether a major that gave notice has had its schema published since it took effect."""

from gatekeeper.contract.model.major import Major
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.store import ContractStore


def due_major(contract: TopicContract, now_ms: int) -> Major | None:
    """The major in effect, if its schema may have been held back."""
    in_effect = [*contract.majors[:1], *(each for each in contract.majors[1:] if not each.under_notice(now_ms))]
    return next((each for each in in_effect[-1:] if each.schema_id is not None and each.under_notice(0)), None)


def overdue_major(store: ContractStore, contract: TopicContract, now_ms: int) -> Major | None:
    """The due major, if producers can't find its schema, or another major's is still the latest."""
    if not (major := due_major(contract, now_ms)):
        return None
    text = schema_text(major.topic)
    subject = store.subject(value_subject(contract.topic), text)
    if not subject.find(major.schema_id, text):
        return major
    return major if subject.schemas[-1].id in contract.schema_ids - major.schema_ids else None

"""Whether a major that gave notice has had its schema published since it took effect."""

from gatekeeper.contract.model.major import Major
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.registry.store import ContractStore


def due_major(contract: TopicContract, now_ms: int) -> Major | None:
    """The major in effect, if its schemas may have been held back."""
    in_effect = [*contract.majors[:1], *(each for each in contract.majors[1:] if not each.under_notice(now_ms))]
    return next((each for each in in_effect[-1:] if each.schema_ids and each.under_notice(0)), None)


def overdue_major(store: ContractStore, contract: TopicContract, now_ms: int) -> Major | None:
    """The due major, if producers can't find one of its schemas, or another major's is still the latest."""
    if not (major := due_major(contract, now_ms)):
        return None
    release = contract.newest[major.contract.major]
    for subject, schema_id in release.ids_on(contract.topic).items():
        compiled = release.compiled(subject)
        held = store.subject(subject.name, compiled)
        if not held.find(schema_id, compiled.text if compiled else ""):
            return major
        # `register` never reorders a shared subject.
        if not subject.is_shared and held.schemas[-1].id in contract.schema_ids - major.schema_ids:
            return major
    return None

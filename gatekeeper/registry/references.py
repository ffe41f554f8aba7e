"""References against the registry: the targets that a registration stores, and what has become of a stored one."""

from collections.abc import Sequence
from contextlib import suppress

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import NotEnforceableError, RefusalError
from gatekeeper.contract.model.references import RUN_BY_CHECK, Versions, as_before, has_target, resolved
from gatekeeper.contract.model.rules import OnlyWritten, Target
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.majors import timing


def as_registered(contract: DataContract, baseline: Entry | None, versions: Versions) -> DataContract:
    """Each reference has the target that `register` would store, or is only written."""
    inheriting = as_before(contract, baseline.contract) if baseline else contract
    return resolved(inheriting, versions, if_unknown="is not registered, or has no live major")


def with_siblings(siblings: Sequence[DataContract], registered: Versions) -> Versions:
    """The files of a run come first, as they are about to be the newest."""
    return lambda name: [*[each for each in siblings if each.id == name][:1], *registered(name)]


def unenforced_notes(stated: DataContract, settled: DataContract) -> list[str]:
    """On the references that look enforced in the file, and are not in the registry."""
    pairs = zip(stated.rules, settled.rules, strict=True)
    return [
        f"{rule.id} stays only written in major {settled.major}: {rule.test.reason.removesuffix(RUN_BY_CHECK)}"
        for as_stated, rule in pairs
        if as_stated.foreign_key and isinstance(rule.test, OnlyWritten)
    ]


def live_versions(history: ContractHistory, now_ms: int) -> list[DataContract]:
    """Newest first, back to the one in effect. Raises RefusalError if one can't be read."""
    history.check_readable()
    live = [releases[-1] for releases in reversed(history.live_majors.values())]
    in_effect = next((index for index, each in enumerate(live) if each.effective_ms <= now_ms), len(live))
    return [each.contract for each in live[: in_effect + 1]]


def target_versions(
    history: ContractHistory, target: Target, now_ms: int, candidate: DataContract | None = None
) -> list[Topic]:
    """Every version that has the target, newest first, as the topic may hold records of any.

    Raises NotEnforceableError unless the one in effect has it. The `candidate` stands for that, if it is the contract.
    """
    name, is_tried = target.contract_id, candidate is not None and candidate.id == target.contract_id
    contracts = [candidate] if candidate and is_tried else []
    try:
        history.check_readable()
        contracts += [each.contract for each in timing(history, target.topic, now_ms).in_effect[-1:]]
    except RefusalError as refusal:
        raise NotEnforceableError(f"the contract {name} can't be read: {refusal}") from None
    if not contracts:
        state = "has no live major" if history.entries else "is not registered, or may not be read,"
        raise NotEnforceableError(f"the contract {name} {state} for the parent topic {target.topic}")
    for release in reversed(history.releases):
        with suppress(RefusalError):  # A version that no longer judges must not end the rule.
            contracts.append(release.contract)
    topics = [each.topic(target.topic) for each in contracts]
    # A version's only object may be the target's under another name, unless that name once stood beside it.
    groups = ({each.event_type for each in topic.event_types} for topic in topics if topic)
    others = {each for names in groups if target.event_type in names for each in names} - {target.event_type}
    found = [topic for topic in topics if topic and has_target(topic, target) and topic.record.label not in others]
    if not found or found[0] is not topics[0]:
        raise NotEnforceableError(f"{name} {contracts[0].version} no longer has {target}, or gives it another type")
    return found

"""Who owns the registered contracts, as their alerts will say."""

from collections.abc import Iterable

from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.registry.entries import ContractHistory, Entry


def contracts_by_owner(histories: Iterable[ContractHistory]) -> tuple[dict[str, list[str]], list[str]]:
    """The ids of each owner's contracts, and why any contract's owner is not known."""
    owned: dict[str, list[str]] = {}
    problems = []
    for history in histories:
        try:
            history.check_readable()
            for owner in {release.owner or release.contract.owner for release in _naming_releases(history)}:
                owned.setdefault(owner, []).append(history.entries[0].id)
        except RefusalError as refusal:
            problems.append(f"the owner of {history.subject} is not known: {refusal}")
    return owned, problems


def _naming_releases(history: ContractHistory) -> list[Entry]:
    """A topic takes the owner of its newest live major. With none live, its alerts keep the last one."""
    newest = {topic: releases[-1] for releases in history.live_majors.values() for topic in releases[-1].schema_ids}
    return list(newest.values()) or history.standing[-1:]

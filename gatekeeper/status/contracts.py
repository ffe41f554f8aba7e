"""The registered contracts with their topics, worst first."""

from dataclasses import dataclass

from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.status.fleet import Fleet
from gatekeeper.status.topics import TopicStatus, topic_status

_WORST_FIRST = ("held", "paused", "not judging")


@dataclass(frozen=True)
class ContractStatus:
    id: str
    owner: str | None
    live_versions: list[str]
    topics: list[TopicStatus]
    history: ContractHistory


def contract_statuses(fleet: Fleet, name: str | None = None) -> list[ContractStatus]:
    """With a name, only the contract with that id, and that topic."""
    live = {topic for history in fleet.histories for topic in history.live_topics}
    found = []
    for history in (each for each in fleet.histories if each.releases):
        newest = [releases[-1] for releases in history.live_majors.values()]
        last = (newest or history.releases)[-1]
        # A topic that no live major has is still routed, unchecked.
        topics = sorted(each for each in history.live_topics | (history.topics - live) if name in (None, last.id, each))
        if topics or name in (None, last.id):
            statuses = [topic_status(fleet, history, topic) for topic in topics]
            found.append(ContractStatus(last.id, _owner(last), [each.version for each in newest], statuses, history))
    return sorted(found, key=lambda each: (min(map(_rank, each.topics), default=len(_WORST_FIRST) + 1), each.id))


def _owner(release: Entry) -> str | None:
    try:
        return release.owner or release.contract.owner
    except RefusalError:
        return None


def _rank(status: TopicStatus) -> int:
    if status.state in _WORST_FIRST:
        return _WORST_FIRST.index(status.state)
    return len(_WORST_FIRST) + (not (status.violations or status.failing_windows))

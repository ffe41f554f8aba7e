"""Which contract governs each topic, kept up to date from the registry."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from gatekeeper.contract.model.classification import Versions, classified, versions_of
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.entries import ContractHistory, contract_subject
from gatekeeper.registry.store import ContractStore

REFRESH_SECONDS = 15


@dataclass(frozen=True, eq=False)
class TopicContract:
    """One topic's standing. The same object is served until its contract changes."""

    topic: str
    contract_id: str
    majors: tuple[Major, ...] = ()
    trouble: str = ""
    claimed_ms: int = 0


def registered_versions(
    topic: str, histories: Iterable[ContractHistory], candidate: DataContract | None = None
) -> Versions:
    """Retired ones too, of any contract that has had the topic. Raises RefusalError if one can't be read.

    A candidate counts as the next version of its contract.
    """
    pending = {contract_subject(candidate.id): [candidate]} if candidate else {}
    versions: list[tuple[str, Topic]] = []
    for history in sorted(histories, key=lambda each: [entry.time_ms for entry in each.entries[:1]]):
        if topic in _topics(history) or history.subject in pending:
            history.check_readable()
            contracts = [release.contract for release in history.releases]
            versions += versions_of(topic, contracts + pending.pop(history.subject, []))
    return [*versions, *versions_of(topic, [each for contracts in pending.values() for each in contracts])]


def topic_contracts(history: ContractHistory, histories: Sequence[ContractHistory]) -> list[TopicContract]:
    """A topic that the contract once had stays routed, so that its consumers keep their records.

    `histories` holds every contract that has had one of its topics, itself included.
    """
    first_claims = {topic: release for release in reversed(history.entries) for topic in release.schema_ids}
    found = []
    for topic, first in first_claims.items():
        try:
            history.check_readable()
            found.append(
                TopicContract(topic, first.id, tuple(_majors(history, topic, histories)), claimed_ms=first.time_ms)
            )
        except RefusalError as refusal:
            found.append(TopicContract(topic, first.id, trouble=str(refusal), claimed_ms=first.time_ms))
    return found


def listing_of(topic: str, histories: Iterable[ContractHistory]) -> TopicContract | None:
    """Parses only the contracts that have had the topic."""
    claimants = [history for history in histories if topic in _topics(history)]
    return _by_topic(listing for history in claimants for listing in topic_contracts(history, claimants)).get(topic)


def _by_topic(found: Iterable[TopicContract]) -> dict[str, TopicContract]:
    """Two jobs can race for one topic. A live claim beats a retired one, then the earlier wins."""
    ranked = sorted(found, key=lambda listing: (bool(listing.majors or listing.trouble), -listing.claimed_ms))
    return {listing.topic: listing for listing in ranked}


def _topics(history: ContractHistory) -> set[str]:
    return {topic for release in history.releases for topic in release.schema_ids}


def _majors(history: ContractHistory, name: str, histories: Sequence[ContractHistory]) -> Iterable[Major]:
    """Each hides whatever any version classifies, so nothing that judges by them can quote it."""
    live = [
        (releases, topic) for releases in history.live_majors.values() if (topic := releases[-1].contract.topic(name))
    ]
    try:
        versions = registered_versions(name, histories) if live else []
    except RefusalError:
        versions = []  # One that no longer judges must not stop the topic, but it may have classified anything.
    for releases, topic in live:
        newest = releases[-1]
        ids = frozenset(each for release in releases if (each := release.schema_ids.get(name)) is not None)
        yield Major(newest.contract, classified(topic, versions), ids, releases[0].time_ms, newest.effective_ms)


class ContractCatalog:
    """Refreshed from background threads; `topics` is replaced whole, so readers need no lock."""

    def __init__(self, store: ContractStore, only: Collection[str] = ()) -> None:
        self._store = store
        self._only = {contract_subject(contract_id) for contract_id in only}
        self._lock = threading.Lock()
        self._reading: dict[str, threading.Lock] = {}
        self._histories: dict[str, ContractHistory] = {}
        self._listed: dict[str, tuple[list[ContractHistory], list[TopicContract]]] = {}
        """For each contract served, the histories that its listings were made from."""
        self.topics: dict[str, TopicContract] = {}
        self.unreadable: list[str] = []
        """Subjects with entries that can't be read, and none that names a topic."""

    def refresh(self) -> None:
        """One contract's fault keeps no other from being read; the first is raised at the end."""
        # Those not served are read too: one may have had a topic before, and classified its fields.
        subjects = self._store.contract_subjects()
        faults = []
        for subject in subjects:
            try:
                self._read(subject)
            except RegistryError as fault:
                if not fault.status:
                    raise
                if self._serves(subject):
                    faults.append(fault)
        self._publish(subjects)
        if faults:
            raise faults[0]

    def refresh_contract(self, contract_id: str) -> None:
        self._read(contract_subject(contract_id))
        self._publish()

    def _serves(self, subject: str) -> bool:
        return subject in self._only or not self._only

    def _read(self, subject: str) -> None:
        # One reader at a time, or a slow answer could replace a newer one and bring back older rules.
        with self._reading.setdefault(subject, threading.Lock()):
            history = self._store.history(subject)
            with self._lock:
                # An empty answer may be a proxy's 404. A real deletion shows in the list of subjects.
                if history.last_number and self._histories.get(subject) != history:
                    self._histories[subject] = history

    def _publish(self, subjects: list[str] | None = None) -> None:
        with self._lock:
            if subjects is not None:
                self._histories = {name: self._histories[name] for name in subjects if name in self._histories}
            self._relist()
            topics = _by_topic(listing for _, each in self._listed.values() for listing in each)
            unlisted = (subject for subject, (_, each) in self._listed.items() if not each)
            self.unreadable = [subject for subject in unlisted if self._histories[subject].unreadable]
            if topics != self.topics:
                self.topics = topics

    def _relist(self) -> None:
        claimants = defaultdict(set)
        for subject, history in self._histories.items():
            for topic in _topics(history):
                claimants[topic].add(subject)
        listed = {}
        for subject in filter(self._serves, self._histories):
            history, known = self._histories[subject], self._listed.get(subject)
            names = {subject}.union(*(claimants[topic] for topic in _topics(history)))
            related = [self._histories[name] for name in sorted(names)]
            listed[subject] = known if known and known[0] == related else (related, topic_contracts(history, related))
        self._listed = listed

"""Which contract governs each topic, kept up to date from the registry."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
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
    """The contract that governs one topic. The same object is served until that contract changes."""

    topic: str
    contract_id: str
    majors: tuple[Major, ...] = ()
    problem: str = ""
    """Why the contract can't be read, if it can't."""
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
        if topic in history.topics or history.subject in pending:
            history.check_readable()
            contracts = [release.contract for release in history.releases]
            versions += versions_of(topic, contracts + pending.pop(history.subject, []))
    return [*versions, *versions_of(topic, [each for contracts in pending.values() for each in contracts])]


def topic_contracts(history: ContractHistory, histories: Sequence[ContractHistory]) -> Iterator[TopicContract]:
    """A topic that the contract once had stays routed, so that its consumers keep their records.

    `histories` holds every contract that has had one of its topics, itself included.
    """
    first_claims = {topic: release for release in reversed(history.entries) for topic in release.schema_ids}
    for topic, first in first_claims.items():
        try:
            history.check_readable()
            yield TopicContract(topic, first.id, tuple(_majors(history, topic, histories)), claimed_ms=first.time_ms)
        except RefusalError as refusal:
            yield TopicContract(topic, first.id, problem=str(refusal), claimed_ms=first.time_ms)
        except Exception as fault:  # One contract must not stop the others from being served.
            problem = f"a fault in Gatekeeper, please report it: {type(fault).__name__} while its contract was read"
            yield TopicContract(topic, first.id, problem=problem, claimed_ms=first.time_ms)


def listing_of(topic: str, histories: Iterable[ContractHistory]) -> TopicContract | None:
    """Parses only the contracts that have had the topic."""
    claimants = [history for history in histories if topic in history.topics]
    return _by_topic(each for history in claimants for each in topic_contracts(history, claimants)).get(topic)


def _by_topic(found: Iterable[TopicContract]) -> dict[str, TopicContract]:
    """Jobs that write no claims can both register a topic. A live claim beats a retired one, then the earlier wins."""
    ranked = sorted(found, key=lambda each: (bool(each.majors or each.problem), -each.claimed_ms))
    return {each.topic: each for each in ranked}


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
        self._read_locks: dict[str, threading.Lock] = {}
        self._histories: dict[str, ContractHistory] = {}
        self._served: dict[str, tuple[list[ContractHistory], list[TopicContract]]] = {}
        """For each contract served, its topics and the histories that they were made from."""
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
        with self._read_locks.setdefault(subject, threading.Lock()):
            history = self._store.history(subject)
            with self._lock:
                # An empty answer may be a proxy's 404. A real deletion shows in the list of subjects.
                if history.last_number and self._histories.get(subject) != history:
                    self._histories[subject] = history

    def _publish(self, subjects: list[str] | None = None) -> None:
        with self._lock:
            if subjects is not None:
                self._histories = {name: self._histories[name] for name in subjects if name in self._histories}
            self._rebuild()
            topics = _by_topic(each for _, found in self._served.values() for each in found)
            topicless = (subject for subject, (_, each) in self._served.items() if not each)
            self.unreadable = [subject for subject in topicless if self._histories[subject].unreadable]
            if topics != self.topics:
                self.topics = topics

    def _rebuild(self) -> None:
        claimants = defaultdict(set)
        for subject, history in self._histories.items():
            for topic in history.topics:
                claimants[topic].add(subject)
        served = {}
        for subject in filter(self._serves, self._histories):
            history, known = self._histories[subject], self._served.get(subject)
            names = {subject}.union(*(claimants[topic] for topic in history.topics))
            related = [self._histories[name] for name in sorted(names)]
            is_current = known is not None and known[0] == related
            served[subject] = self._served[subject] if is_current else (related, [*topic_contracts(history, related)])
        self._served = served

"""Which contract governs each topic, kept up to date from the registry."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gatekeeper.contract.model.classification import Versions, classified, versions_of
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry, contract_subject
from gatekeeper.registry.index import INDEX_SUBJECT, Stamps
from gatekeeper.registry.majors import live_majors, own_ids
from gatekeeper.registry.store import ContractStore

log = logging.getLogger(__name__)

_READS_OF_A_STAMP = 3
"""A registry's node may show the index before the entry that it points to."""
_PROMPT_WITHOUT_INDEX = 20
"""So many contracts can each be read within 30 s, at an idle worker's pace."""


@dataclass(frozen=True, eq=False)
class TopicContract:
    """The contract that governs one topic. The same object is served until that contract changes."""

    topic: str
    contract_id: str
    majors: tuple[Major, ...] = ()
    problem: str = ""
    """Why the contract can't be read, if it can't."""
    claimed_ms: int = 0
    schema_ids: frozenset[int] = frozenset()
    """What any version registered for the topic, retired ones too."""
    revision: int = 0
    """Goes up with each release and retirement."""
    newest: Mapping[str, Entry] = field(default_factory=dict)
    """Each live major's newest release."""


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
            majors, ids = tuple(_majors(history, topic, histories)), own_ids(history.releases, topic)
            newest = {major: releases[-1] for major, releases in history.live_majors.items()}
            yield TopicContract(topic, first.id, majors, "", first.time_ms, ids, len(history.entries), newest)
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
    live = live_majors(history, name)
    try:
        versions = registered_versions(name, histories) if live else []
    except RefusalError:
        versions = []  # One that no longer judges must not stop the topic, but it may have classified anything.
    return (replace(each, topic=classified(each.topic, versions)) for each in live)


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
        self._listed: set[str] = set()
        self._indexed: Stamps = {}
        self._followed: dict[str, int] = {}
        """The stamps whose changes have been read."""
        self._fruitless = Counter[str]()
        self._doubted: set[str] = set()
        self._hidden: set[str] = set()
        self._is_published = True
        self.topics: dict[str, TopicContract] = {}
        self.unreadable: list[str] = []
        """Subjects with entries that can't be read, and none that names a topic."""

    @property
    def subjects(self) -> list[str]:
        """Those not served are read too: one may have had a topic before, and classified its fields."""
        with self._lock:
            return sorted({*self._listed, *self._indexed, *self._histories})

    def history(self, contract_id: str) -> ContractHistory:
        """As it was last read, whether or not the contract is served."""
        subject = contract_subject(contract_id)
        return self._histories.get(subject) or ContractHistory(subject)

    def refresh(self) -> None:
        """Reads every contract."""
        listing = self._store.registry.listing(SUBJECT_PREFIX)
        self._listed, self._indexed = set(listing.subjects), self._store.index.read()
        self.refresh_subjects(self.subjects)
        self._followed = {subject: stamp for subject, stamp in self._indexed.items() if self._has_read(subject, stamp)}
        remedy = f"run `gatekeeper register` on every contract, and let all logins use the subject {INDEX_SUBJECT}"
        if listing.may_be_cut and (not self._indexed or self._listed - self._indexed.keys()):
            log.warning("the registry lists only some subjects, so contracts may go unfound and unenforced; %s", remedy)
        elif not self._indexed and len(self._listed) > _PROMPT_WITHOUT_INDEX:
            log.warning("there is no index of contracts, so a change takes minutes to be found; %s", remedy)

    def follow_index(self) -> None:
        """Reads the contracts that the index says have changed."""
        self._indexed = self._store.index.read()
        changed = {subject: stamp for subject, stamp in self._indexed.items() if self._followed.get(subject) != stamp}
        try:
            self.refresh_subjects(changed)
        finally:
            self._note_followed(changed)

    def follow_listing(self) -> None:
        """Reads the contracts that have come into the list of subjects, or have left it."""
        before, self._listed = self._listed, set(self._store.registry.subjects(SUBJECT_PREFIX))
        self.refresh_subjects(sorted(before ^ self._listed))

    def refresh_contract(self, contract_id: str) -> None:
        self.refresh_subjects([contract_subject(contract_id)])

    def refresh_subjects(self, subjects: Iterable[str]) -> None:
        """One contract's fault keeps no other from being read; the first is raised at the end."""
        faults = []
        try:
            for subject in subjects:
                try:
                    self._read(subject)
                except RegistryError as fault:
                    if not fault.status:
                        raise
                    if fault.is_denial and not self._is_expected(subject):
                        self._note_hidden(subject)
                    elif self._serves(subject):
                        faults.append(fault)
        finally:
            self._publish()  # What another thread has read too, as the caller may rely on it.
        if faults:
            raise faults[0]

    def _is_expected(self, subject: str) -> bool:
        """The index also names contracts that the registry hides from this login."""
        return subject in self._listed or subject in self._only or subject in self._histories

    def _note_hidden(self, subject: str) -> None:
        if subject not in self._hidden and self._serves(subject):
            log.warning("this login may not read %s, so that contract is not served", subject)
        self._hidden.add(subject)

    def _note_followed(self, changed: Stamps) -> None:
        self._fruitless.update(changed.keys())
        for subject, stamp in changed.items():
            if self._has_read(subject, stamp) or self._fruitless[subject] >= _READS_OF_A_STAMP:
                self._followed[subject] = stamp
                del self._fruitless[subject]

    def _has_read(self, subject: str, stamp: int) -> bool:
        history = self._histories.get(subject)
        return history is not None and any(entry.time_ms >= stamp for entry in history.entries)

    def _serves(self, subject: str) -> bool:
        return subject in self._only or not self._only

    def _read(self, subject: str) -> None:
        # One reader at a time, or a slow answer could replace a newer one and bring back older rules.
        with self._read_locks.setdefault(subject, threading.Lock()):
            history = self._store.history(subject)
            with self._lock:
                known = self._histories.get(subject)
                if known and history.last_number and history.precedes(known) and subject not in self._doubted:
                    # A node that lags gives the same answer as a deletion, so it takes a second reading.
                    self._doubted.add(subject)
                    self._followed.pop(subject, None)
                    return
                self._doubted.discard(subject)
                if history.last_number and history != known:
                    self._histories[subject], self._is_published = history, False
                elif known and not history.last_number and subject not in self._listed:
                    # A listing may be cut short, and a node may lag, so it is gone only if both say so.
                    del self._histories[subject]
                    self._is_published = False

    def _publish(self) -> None:
        with self._lock:
            if self._is_published:
                return
            self._is_published = True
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

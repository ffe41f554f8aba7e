"""Which contract governs each topic, kept up to date from the registry."""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gatekeeper.contract.findings import RefusalError
from gatekeeper.contract.major import Major
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.entries import History, contract_subject
from gatekeeper.registry.store import Store

REFRESH_SECONDS = 15


@dataclass(frozen=True, eq=False)
class Listing:
    """One topic's standing. The same object is served until its contract changes."""

    topic: str
    contract_id: str
    majors: tuple[Major, ...] = ()
    trouble: str = ""
    claimed_ms: int = 0


def listings(history: History) -> list[Listing]:
    """A topic that the contract once had stays routed, so that its consumers keep their records."""
    first_claims = {topic: release for release in reversed(history.entries) for topic in release.schema_ids}
    found = []
    for topic, first in first_claims.items():
        try:
            history.check_readable()
            found.append(Listing(topic, first.id, tuple(_majors(history, topic)), claimed_ms=first.time_ms))
        except RefusalError as refusal:
            found.append(Listing(topic, first.id, trouble=str(refusal), claimed_ms=first.time_ms))
    return found


def _majors(history: History, name: str) -> Iterable[Major]:
    for releases in history.live_majors.values():
        newest = releases[-1]
        if topic := newest.contract.topic(name):
            ids = frozenset(each for release in releases if (each := release.schema_ids.get(name)) is not None)
            yield Major(newest.contract, topic, ids, releases[0].time_ms, newest.effective_ms)


class Catalog:
    """Refreshed from background threads; `topics` is replaced whole, so readers need no lock."""

    def __init__(self, store: Store, only: Collection[str] = ()) -> None:
        self._store = store
        self._only = {contract_subject(contract_id) for contract_id in only}
        self._lock = threading.Lock()
        self._reading: dict[str, threading.Lock] = {}
        self._known: dict[str, tuple[History, list[Listing]]] = {}
        self.topics: dict[str, Listing] = {}
        self.unreadable: list[str] = []
        """Subjects with entries that can't be read, and none that names a topic."""

    def refresh(self) -> None:
        """One contract's fault keeps no other from being read; the first is raised at the end."""
        subjects = [each for each in self._store.contract_subjects() if each in self._only or not self._only]
        faults = []
        for subject in subjects:
            try:
                self._read(subject)
            except RegistryError as fault:
                if not fault.status:
                    raise
                faults.append(fault)
        self._publish(subjects)
        if faults:
            raise faults[0]

    def refresh_contract(self, contract_id: str) -> None:
        self._read(contract_subject(contract_id))
        self._publish()

    def _read(self, subject: str) -> None:
        # One reader at a time, or a slow answer could replace a newer one and bring back older rules.
        with self._reading.setdefault(subject, threading.Lock()):
            history = self._store.history(subject)
            with self._lock:
                known = self._known.get(subject)
                # An empty answer may be a proxy's 404. A real deletion shows in the list of subjects.
                if history.last_number and (not known or known[0] != history):
                    self._known[subject] = history, listings(history)

    def _publish(self, subjects: list[str] | None = None) -> None:
        with self._lock:
            self._known = {name: known for name, known in self._known.items() if subjects is None or name in subjects}
            found = [listing for _, each in self._known.values() for listing in each]
            # Two jobs can race for one topic. A live claim beats a retired one, then the earlier wins.
            found.sort(key=lambda listing: (bool(listing.majors or listing.trouble), -listing.claimed_ms))
            topics = {listing.topic: listing for listing in found}
            self.unreadable = [name for name, (history, each) in self._known.items() if history.unreadable and not each]
            if topics != self.topics:
                self.topics = topics

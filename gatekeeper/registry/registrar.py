"""Registration's reads and writes. A run that died anywhere is completed by running again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.registry.claiming import Claimant, ClaimLog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry, contract_subject
from gatekeeper.registry.index import IndexWriter
from gatekeeper.registry.levels import SHARED_SUBJECT_FIX
from gatekeeper.registry.planning import Registration, Submission, plan_registration, plan_retirement, subjects_to_read
from gatekeeper.registry.references import live_versions
from gatekeeper.registry.rehearsal import Rehearsal
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.settling import Settler
from gatekeeper.registry.store import ContractStore
from gatekeeper.registry.writing import SubjectWriter

_ATTEMPTS = 4

RetirementCheck = Callable[[ContractHistory, Entry], None]
"""Takes the retirement that is to follow the history. Raises RefusalError if someone still needs the major."""


class Registrar:
    def __init__(
        self,
        registry: Registry,
        clock: Callable[[], int] = now_ms,
        *,
        names: ServiceSettings | None = None,
        check_retirement: RetirementCheck = lambda *_: None,
    ) -> None:
        """`names` says what the service calls its valid topics."""
        self._registry = registry
        self._clock = clock
        self._store = ContractStore(registry)
        self._writer = SubjectWriter(self._store)
        self._settler = Settler(self._store, self._writer, (names or ServiceSettings()).valid_topic, clock)
        self._check_retirement = check_retirement
        self._rehearsal = Rehearsal()
        self._claims = ClaimLog(registry, clock)
        self._index = IndexWriter(registry)
        registry.subjects(SUBJECT_PREFIX)  # It says best what is wrong with a URL.
        # Not a cached_property: on Python 3.11 its lock is shared by all instances, and would be held during requests.
        self._all_owners: dict[str, str] | None = None

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """Wrap several changes in it: only the first is sure to be in the index before it ends."""
        try:
            yield
        except BaseException:
            with suppress(RegistryError):  # The first fault is the one to report.
                self._index.flush()
            raise
        self._index.flush()

    def history(self, contract_id: str) -> ContractHistory:
        return self._store.history(contract_subject(contract_id))

    def rehearse(self, submission: Submission) -> Registration:
        """Plans it as if those rehearsed before had been registered, and writes nothing. Raises RefusalError."""
        contract_id, rehearsal = submission.contract.id, self._rehearsal
        history = rehearsal.histories.get(contract_id) or self.history(contract_id)
        subjects = self._subjects(submission) | rehearsal.subjects
        registration = self._plan(submission, history, subjects, self._owners(submission, history) | rehearsal.owners)
        rehearsal.record(registration, history, subjects)
        return replace(registration, history=rehearsal.histories.get(contract_id, history))

    def register(self, submission: Submission) -> Registration:
        def plan(history: ContractHistory) -> Registration:
            owners = self._owners(submission, history)
            return self._plan(submission, history, self._subjects(submission), owners)

        contract = submission.contract
        registration = self._commit(contract.id, plan, contract.topics)
        history = registration.history
        if self._all_owners is not None:
            self._all_owners |= dict.fromkeys(history.live_topics, contract.id)
        if registration.action == "retired":
            return replace(registration, notes=self._settler.after_retirement(history))
        written = [each.subject for each in registration.subjects if each.missing]
        settled = self._settler.after_release(history, contract.major, written)
        return replace(registration, notes=[*registration.notes, *settled])

    def retire(self, contract_id: str, major: str, *, force: bool) -> Registration:
        def plan(history: ContractHistory) -> Registration:
            registration = plan_retirement(history, major, self._clock(), force=force, position=Position())
            if registration.entry and not force:
                self._check_retirement(history, registration.entry)
            return registration

        registration = self._commit(contract_id, plan)
        return replace(registration, notes=self._settler.after_retirement(registration.history))

    def _plan(
        self, submission: Submission, history: ContractHistory, subjects: dict[str, Subject], owners: dict[str, str]
    ) -> Registration:
        try:
            registration = plan_registration(submission, history, subjects, owners, self._clock(), self._live_versions)
        except RefusalError as refusal:
            if refusal.finding.code is Code.ADOPTION_REFUSED:  # The schema in the way may be a racing contract's.
                contract = submission.contract
                Claimant(self._claims, self.history, history, contract.id, contract.topics).check_free()
            raise
        if registration.action == "retired" and registration.entry:
            self._check_retirement(history, registration.entry)
        return registration

    def _commit(
        self, contract_id: str, plan: Callable[[ContractHistory], Registration], topics: Sequence[Topic] = ()
    ) -> Registration:
        """Reads back what it wrote. The loser of a race plans again, against the winner's version."""
        history = self.history(contract_id)
        for attempt in range(1, _ATTEMPTS + 1):
            registration = plan(history)
            taken = topics if registration.action == "registered" else ()
            claimant = Claimant(self._claims, self.history, history, contract_id, taken)
            ids = {}
            try:
                for each in registration.subjects:
                    claimant.hold()
                    ids[each.subject] = self._writer.write(each)
            except RegistryError as fault:
                if fault.status != 409:
                    raise
                if attempt == _ATTEMPTS:  # Before that, a racing job's schema or level is the likelier cause.
                    is_shared = any(each.subject.is_shared for each in registration.subjects[len(ids) :][:1])
                    fix = SHARED_SUBJECT_FIX if is_shared else "release a major"
                    raise RefusalError(Position(), Code.INCOMPATIBLE_SCHEMA, str(fault), fix) from None
                history = self.history(contract_id)
                continue
            if not registration.entry:
                if history.entries:  # A run may have died before it wrote the index.
                    self._index.note(history.subject, history.entries[-1].time_ms, is_changed=False)
                return replace(registration, history=history)
            entry = registration.entry.with_ids(ids)
            claimant.hold()
            self._registry.register(history.subject, entry.to_schema())
            history = self.history(contract_id)
            if any(each.to_schema() == entry.to_schema() for each in history.entries):
                self._index.note(history.subject, entry.time_ms, is_changed=True)
                claimant.confirm()
                notes = [*registration.notes, *(note for topic in taken for note in claimant.notes(topic.name))]
                is_indexed = not self._index.is_denied
                return replace(registration, entry=entry, notes=notes, is_indexed=is_indexed, history=history)
        raise RegistryError(f"another job keeps changing {history.subject}, or the registry drops writes; run again")

    def _live_versions(self, contract_id: str) -> list[DataContract]:
        return live_versions(self._rehearsal.histories.get(contract_id) or self.history(contract_id), self._clock())

    def _subjects(self, submission: Submission) -> dict[str, Subject]:
        return {name: self._store.subject(name, each) for name, each in subjects_to_read(submission.contract).items()}

    def _owners(self, submission: Submission, history: ContractHistory) -> dict[str, str]:
        """Reading every contract is only worth it for a topic that this one doesn't hold yet."""
        if all(topic.name in history.live_topics for topic in submission.contract.topics):
            return {}
        if self._all_owners is None:
            self._claims.catch_up()  # First, so that whoever takes a topic from now on is among the claims.
            histories = self._store.histories()
            self._all_owners = {topic: each.entries[0].id for each in histories for topic in each.live_topics}
        # An owner may have been retired since.
        owners = {each.name: self._all_owners.get(each.name) for each in submission.contract.topics}
        return {topic: owner for topic, owner in owners.items() if owner and topic in self.history(owner).live_topics}

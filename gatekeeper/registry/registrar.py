"""Registration's reads and writes. A run that died anywhere is completed by running again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from confluent_kafka.schema_registry import Schema

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.claiming import Claimant, ClaimLog
from gatekeeper.registry.client import RegisteredSchema, Registry, RegistryError, is_avro
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry, contract_subject, value_subject
from gatekeeper.registry.index import IndexWriter
from gatekeeper.registry.planning import Registration, Submission, plan_registration, plan_retirement
from gatekeeper.registry.store import ContractStore, Subject
from gatekeeper.registry.subjects import SubjectPlan, final_level, misfit

_ATTEMPTS = 4


class Registrar:
    def __init__(self, registry: Registry, clock: Callable[[], int] = now_ms) -> None:
        self._registry = registry
        self._clock = clock
        self._store = ContractStore(registry)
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

    def check(self, submissions: Sequence[Submission]) -> list[Registration | RefusalError]:
        """Plans each as if those before it had been registered, and writes nothing."""
        histories: dict[str, ContractHistory] = {}
        planned: dict[str, Subject] = {}
        claimed: dict[str, str] = {}
        results: list[Registration | RefusalError] = []
        for submission in submissions:
            contract = submission.contract
            history = histories.get(contract.id) or self.history(contract.id)
            owners, subjects = self._owners(submission, history) | claimed, self._subjects(submission) | planned
            try:
                plan = self._plan(submission, history, subjects, owners)
            except RefusalError as refusal:
                results.append(refusal)
                continue
            results.append(plan)
            if plan.entry:
                histories[contract.id] = _as_if_written(plan.entry, plan.subjects, history, subjects)
                planned |= {each.topic: subjects[each.topic] for each in plan.subjects if each.text}
                claimed |= dict.fromkeys(plan.entry.schema_ids, contract.id)
        return results

    def register(self, submission: Submission) -> Registration:
        def plan(history: ContractHistory) -> Registration:
            owners = self._owners(submission, history)
            return self._plan(submission, history, self._subjects(submission), owners)

        return self._commit(submission.contract.id, plan, submission.contract.topics)

    def retire(self, contract_id: str, major: str, *, force: bool) -> Registration:
        def plan(history: ContractHistory) -> Registration:
            return plan_retirement(history, major, self._clock(), force=force, position=Position())

        return self._commit(contract_id, plan)

    def _plan(
        self, submission: Submission, history: ContractHistory, subjects: dict[str, Subject], owners: dict[str, str]
    ) -> Registration:
        try:
            return plan_registration(submission, history, subjects, owners, self._clock())
        except RefusalError as refusal:
            if refusal.finding.code is Code.ADOPTION_REFUSED:  # The schema in the way may be a racing contract's.
                contract = submission.contract
                Claimant(self._claims, self.history, history, contract.id, contract.topics).check_free()
            raise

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
                    ids[each.topic] = self._put_back(each) if each.deleted else self._write_schema(each)
            except RegistryError as fault:
                if fault.status != 409:
                    raise
                if attempt == _ATTEMPTS:  # Before that, a racing job's schema or level is the likelier cause.
                    raise RefusalError(Position(), Code.INCOMPATIBLE_SCHEMA, str(fault), "release a major") from None
                history = self.history(contract_id)
                continue
            if not registration.entry:
                if history.entries:  # A run may have died before it wrote the index.
                    self._index.note(history.subject, history.entries[-1].time_ms, is_changed=False)
                return registration
            entry = registration.entry.model_copy(update={"schema_ids": ids})
            claimant.hold()
            self._registry.register(history.subject, entry.to_schema())
            history = self.history(contract_id)
            if any(each.to_schema() == entry.to_schema() for each in history.entries):
                self._index.note(history.subject, entry.time_ms, is_changed=True)
                claimant.confirm()
                subjects = [
                    replace(each, notes=each.notes + claimant.notes(each.topic)) for each in registration.subjects
                ]
                return replace(registration, entry=entry, subjects=subjects, is_indexed=not self._index.is_denied)
        raise RegistryError(f"another job keeps changing {history.subject}, or the registry drops writes; run again")

    def _write_schema(self, plan: SubjectPlan) -> int | None:
        subject = value_subject(plan.topic)
        if not plan.text:
            if plan.final_level:
                self._set_level(subject, plan.final_level)
            return plan.schema_id
        try:
            self._set_level(subject, plan.write_level)
            schema_id = self._add(subject, plan.text)
        except RegistryError:
            with suppress(RegistryError):  # The next run sets it, if this can't.
                self._restore_level(subject)
            raise
        self._restore_level(subject)
        return schema_id

    def _put_back(self, plan: SubjectPlan) -> int | None:
        """A soft-deleted schema keeps its id, metadata and rules. One that is gone for good is compiled again."""
        subject = value_subject(plan.topic)
        schemas = [self._deleted_schema(each, topic) or schema_text(topic) for each, topic in plan.deleted.items()]
        try:
            if not plan.adopted:  # Another major's schemas may be there, and the first registration compared them.
                self._set_level(subject, "NONE")
            for schema in schemas:
                self._registry.register(subject, schema)
        finally:
            if not plan.adopted:
                self._restore_level(subject)
        return plan.schema_id

    def _deleted_schema(self, schema_id: int, topic: Topic) -> Schema | None:
        try:
            schema = self._registry.schema(schema_id)
        except RegistryError as fault:
            if not fault.is_denial:
                raise
            return None
        # Its id may have been given to another.
        found = RegisteredSchema(schema_id, self._registry.text(schema), is_avro=is_avro(schema))
        return None if misfit(topic, found) else schema

    def _add(self, subject: str, text: str) -> int:
        try:
            return self._registry.register(subject, text)
        except RegistryError as fault:
            if fault.status != 422 or not any(each.has_references for each in self._store.schemas(subject)):
                raise
        # Apicurio 2.3 can't compare with a schema that has references. The plan has made that comparison.
        self._set_level(subject, "NONE")
        return self._registry.register(subject, text)

    def _restore_level(self, subject: str) -> None:
        """By what the subject holds now: the write may have failed, or a racing job's may have got in."""
        self._set_level(subject, final_level([each.text for each in self._store.schemas(subject)]))

    def _set_level(self, subject: str, level: str) -> None:
        if self._registry.level(subject) != level:
            self._registry.set_level(subject, level)

    def _subjects(self, submission: Submission) -> dict[str, Subject]:
        return {
            topic.name: self._store.subject(value_subject(topic.name), schema_text(topic))
            if topic.uses_avro
            else Subject()
            for topic in submission.contract.topics
        }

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


def _as_if_written(
    entry: Entry, plans: list[SubjectPlan], history: ContractHistory, subjects: dict[str, Subject]
) -> ContractHistory:
    """Adds the planned schemas to `subjects`, under ids that no registry gives."""
    ids = dict(entry.schema_ids)
    for plan in plans:
        if plan.text:
            schemas = subjects[plan.topic].schemas
            ids[plan.topic] = schema_id = -1 - len(schemas)
            subjects[plan.topic] = Subject((*schemas, RegisteredSchema(schema_id, plan.text)), plan.final_level)
    entries = (*history.entries, entry.model_copy(update={"schema_ids": ids}))
    return ContractHistory(history.subject, entries, history.last_number + 1)

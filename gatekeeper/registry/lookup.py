"""What the registry says of one topic: its contract, every version of it, and its writers' schemas."""

from collections.abc import Iterable
from functools import cached_property

from cachetools import LRUCache

from gatekeeper.clock import now_ms
from gatekeeper.config import ALL_DENIED
from gatekeeper.contract.model.classification import Versions
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.errors import UsageError
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.record_keys import key_schemas
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.registry.catalog import TopicContract, listing_of, registered_versions
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import ContractHistory, contract_subject
from gatekeeper.registry.planning import baseline_of
from gatekeeper.registry.references import as_registered, live_versions
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.registry.store import ContractStore

_MAX_CACHED_WRITERS = 10_000


class ContractLookup:
    """For one run of a command: it reads the contracts once, and doesn't see later registrations."""

    def __init__(self, registry: Registry, topic: str, histories: list[ContractHistory] | None = None) -> None:
        self._topic = topic
        self._store = ContractStore(registry)
        self._known_histories = histories
        self._resolver = SchemaResolver(registry, topic)
        self._writers = LRUCache[SchemaRef, WriterSchema](_MAX_CACHED_WRITERS)  # Garbage can name any id.

    def of_topic(self, topic: str) -> "ContractLookup":
        return ContractLookup(self._store.registry, topic, self._histories())

    def history(self, contract_id: str) -> ContractHistory:
        subject = contract_subject(contract_id)
        return next((each for each in self._histories() if each.subject == subject), ContractHistory(subject))

    def as_registered(self, candidate: DataContract) -> DataContract:
        """With only those references enforced that `register` would resolve. Raises UsageError."""
        if not any(rule.foreign_key for rule in candidate.rules):
            return candidate
        try:
            baseline = baseline_of(candidate, self.history(candidate.id))
            return as_registered(candidate, baseline, lambda name: live_versions(self.history(name), now_ms()))
        except RefusalError as refusal:
            raise UsageError(f"can't resolve the references of {candidate.id}: {refusal}") from None

    def versions(self, candidate: DataContract | None = None) -> Versions:
        """Raises UsageError if one can't be read."""
        try:
            return registered_versions(self._topic, self._histories(), candidate)
        except RefusalError as refusal:
            raise UsageError(f"can't read the contract of {self._topic}: {refusal}") from None

    def live_majors(self) -> tuple[Major, ...]:
        listing = self._listing
        if listing and listing.problem:
            raise UsageError(f"can't read the contract of {self._topic}: {listing.problem}")
        return listing.majors if listing else ()

    def schema_ids(self, topic: Topic) -> set[int]:
        """Of the schemas that it compiles to, where a version of the topic's contract has those already."""
        texts = {each.subject: each.text for each in compiled_schemas(topic)}
        owners = (each for each in self._histories() if topic.name in each.live_topics)
        found: dict[str, int] = {}
        for release in (each for history in owners for each in history.standing):
            for subject, schema_id in release.ids_on(topic.name).items():
                if (known := release.compiled(subject)) and known.text == texts.get(subject.name):
                    found.setdefault(subject.name, schema_id)
        return set(found.values())

    def writers_for(self, batches: Iterable[Records], candidates: Iterable[Topic] = ()) -> Writers:
        """All that the live majors, and the candidates, need in order to judge these records."""
        topics = [*(major.topic for major in self.live_majors()), *candidates]
        return self.writers(each for it in batches for each in (*it.schemas, *key_schemas(topics, it)))

    def value_writers(self, records: Records) -> Writers:
        return self.writers(records.schemas)

    def writers(self, schemas: Iterable[SchemaRef | None]) -> Writers:
        named = named_schemas(set(schemas))
        writers = {each: self._writers[each] for each in named if each in self._writers}
        # A command blames no record for good, so it need not wait for proof.
        for reference, answer in self._resolver.resolve(named - writers.keys(), [ALL_DENIED]).items():
            writers[reference] = self._writers[reference] = answer or missing_schema(reference)
        return writers

    @cached_property
    def _listing(self) -> TopicContract | None:
        return listing_of(self._topic, self._histories())

    def _histories(self) -> list[ContractHistory]:
        if self._known_histories is None:
            self._known_histories = list(self._store.histories())
        return self._known_histories

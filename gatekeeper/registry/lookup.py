"""What the registry says of one topic: its contract, every version of it, and its writers' schemas."""

from collections.abc import Iterable

from gatekeeper.contract.model.classification import Versions
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Unusable, Writers
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.records import UNFRAMED, SchemaRef
from gatekeeper.registry.catalog import listing_of, registered_versions
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import ContractHistory
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.registry.store import ContractStore

_MAX_CACHED_WRITERS = 10_000


class ContractLookup:
    def __init__(self, registry: Registry, topic: str) -> None:
        self._topic = topic
        self._store = ContractStore(registry)
        self._resolver = SchemaResolver(registry)
        self._writers: dict[SchemaRef, WriterType | Unusable] = {}

    def versions(self, candidate: DataContract | None = None) -> Versions:
        """Raises UsageError if one can't be read."""
        try:
            return registered_versions(self._topic, self._histories(), candidate)
        except RefusalError as refusal:
            raise UsageError(f"can't read the contract of {self._topic}: {refusal}") from None

    def live_majors(self) -> tuple[Major, ...]:
        listing = listing_of(self._topic, self._histories())
        if listing and listing.trouble:
            raise UsageError(f"can't read the contract of {self._topic}: {listing.trouble}")
        return listing.majors if listing else ()

    def rulebook(self, *, compacted: bool) -> Rulebook:
        if not (majors := self.live_majors()):
            raise UsageError(f"{self._topic} has no live contract, so its dead letters would pass unchecked")
        return Rulebook(majors, compacted=compacted)

    def writers(self, schemas: Iterable[SchemaRef | None]) -> Writers:
        named = {each for each in set(schemas) if each is not None and each != UNFRAMED}
        if len(self._writers) > _MAX_CACHED_WRITERS:  # Garbage can name a new id in each record.
            self._writers = {}
        for reference, answer in self._resolver.resolve(named - self._writers.keys()).items():
            self._writers[reference] = answer or Unusable("schema", f"the registry has no schema {reference}")
        return self._writers

    def _histories(self) -> list[ContractHistory]:
        return [self._store.history(subject) for subject in self._store.contract_subjects()]

"""Reading contracts' histories and data subjects from the registry."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from confluent_kafka.schema_registry import Schema

from gatekeeper.formats.languages import SchemaText
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry
from gatekeeper.registry.index import IndexReader
from gatekeeper.registry.schemas import RegisteredSchema, Subject
from gatekeeper.registry.versions import Numbered, read_versions

RELIST_SECONDS = 120

_PARALLEL_REQUESTS = 8


@dataclass(frozen=True)
class _Reading:
    versions: Numbered
    entries: dict[str, Entry | None]
    """By text."""
    history: ContractHistory
    listed_at: float


def request_body(schema: SchemaText) -> Schema:
    return Schema(schema.text, schema.schema_type)


class ContractStore:
    """Fetches and parses each entry once. Each holds the time of its writing, so no two are alike."""

    def __init__(self, registry: Registry, clock: Callable[[], float] = time.monotonic) -> None:
        self.registry = registry
        self.index = IndexReader(registry)
        self._clock = clock
        self._readings: dict[str, _Reading] = {}

    def history(self, subject: str) -> ContractHistory:
        """Empty only if the registry itself says that there is no such subject."""
        known, listed_at = self._readings.get(subject), self._clock()
        if not (latest := self.registry.find_version(subject, "latest")):
            self._readings.pop(subject, None)
            return ContractHistory(subject)
        if known and self._is_current(known, latest):
            return known.history
        parsed = known.entries if known else {}
        vouching = {number: each for number, each in known.versions.items() if parsed[each.text]} if known else {}
        versions = {1: latest} if latest.number == 1 else read_versions(self.registry, subject, vouching, latest)
        entries = {each.text: parsed.get(each.text) or Entry.from_schema(each.text) for each in versions.values()}
        history = ContractHistory.of(subject, ((number, entries[each.text]) for number, each in versions.items()))
        self._readings[subject] = _Reading(versions, entries, history, listed_at)
        return history

    def histories(self) -> Iterator[ContractHistory]:
        """A listing may be cut short. The index may lag, or name a contract that is hidden from this login."""
        listed = self.registry.subjects(SUBJECT_PREFIX)

        def visible(subject: str) -> ContractHistory | None:
            try:
                return self.history(subject)
            except RegistryError as fault:
                if subject in listed or not fault.is_denial:
                    raise
                return None

        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            yield from filter(None, pool.map(visible, sorted({*listed, *self.index.read()})))

    def schemas(self, subject: str) -> tuple[RegisteredSchema, ...]:
        return tuple(read_versions(self.registry, subject, {}).values())

    def subject(self, name: str, compiled: SchemaText | None) -> Subject:
        """Most registries reformat what they store. The schema that they take `compiled` for is given that text."""
        schemas = self.schemas(name)
        alike = [each.text for each in schemas if compiled and each.schema_type == compiled.schema_type]
        if compiled and alike and compiled.text not in alike:
            same = self.registry.look_up(name, request_body(compiled))
            schemas = tuple(replace(each, text=compiled.text) if each.id == same else each for each in schemas)
        return Subject(schemas, self.registry.level(name))

    def _is_current(self, known: _Reading, latest: RegisteredSchema) -> bool:
        """It misses only the deletion of an older version, which the next listing shows."""
        is_recent = self._clock() < known.listed_at + RELIST_SECONDS and not known.history.unreadable
        return is_recent and latest == known.versions[known.history.last_number]

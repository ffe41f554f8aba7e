"""The worker's side of the registry: writers' schemas, contracts kept fresh, and the valid topic's subject."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.registry.catalog import REFRESH_SECONDS, ContractCatalog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.resolver import Answer, SchemaResolver
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.partition import OwnedPartition

log = logging.getLogger(__name__)

_MAX_CACHED_PER_TOPIC = 1_000
_RETRY_SECONDS = 1.0


@dataclass
class PendingSchemaLookup:
    """Schemas asked of the registry. A "no" holds only for the records that had been read by then."""

    future: Future[dict[SchemaRef, Answer]]
    until_offset: int
    asked_at: float
    answers: dict[SchemaRef, Answer] | None = None


class SchemaCache:
    def __init__(self, registry: Registry, catalog: ContractCatalog, metrics: Metrics) -> None:
        self._registry = registry
        self._catalog = catalog
        self._metrics = metrics
        self._resolver = SchemaResolver(registry)
        self._lookups = DaemonExecutor("schema-lookups")
        self._upkeep = DaemonExecutor("registry-upkeep")
        self._refresh: Future[None] | None = None
        self._refresh_at = time.monotonic() + REFRESH_SECONDS
        self._known: dict[str, LRUCache[SchemaRef, WriterSchema]] = defaultdict(
            partial(LRUCache, _MAX_CACHED_PER_TOPIC)
        )
        self._pending: dict[OwnedPartition, PendingSchemaLookup] = {}
        self._mirrored: dict[tuple[str, SchemaRef], Future[None]] = {}

    @property
    def expects_answer(self) -> bool:
        return any(lookup.answers is None for lookup in self._pending.values())

    def holds_up(self, partition: OwnedPartition) -> bool:
        return partition in self._pending

    def ready(self, partition: OwnedPartition, contract_id: str) -> tuple[int, Writers]:
        """How many of the partition's records can be judged now, and their schemas. It asks about the rest."""
        records, known = partition.buffer.records, self._known[partition.topic]
        named = named_schemas(records.schemas)
        writers = {each: known[each] for each in named if each in known}
        if not (unknown := named - writers.keys()):
            self._pending.pop(partition, None)
            return len(records), writers
        lookup = self._pending.get(partition)
        answers, until_offset = (lookup.answers or {}, lookup.until_offset) if lookup else ({}, 0)
        for row, (reference, offset) in enumerate(zip(records.schemas, records.offsets, strict=True)):
            if reference not in unknown:
                continue
            if offset >= until_offset or reference not in answers:
                if not lookup or (lookup.answers is not None and row == 0):
                    future = self._lookups.submit(self._look_up, contract_id, unknown)
                    self._pending[partition] = PendingSchemaLookup(
                        future, partition.buffer.read_until, time.monotonic()
                    )
                return row, writers
            writers[reference] = answers[reference] or missing_schema(reference)
        return len(records), writers

    def collect(self, is_owned: Callable[[OwnedPartition], bool]) -> None:
        """Takes in finished lookups. Call it before reading the catalog, which a lookup refreshes."""
        for partition, lookup in list(self._pending.items()):
            if not is_owned(partition):
                del self._pending[partition]
            elif lookup.answers is None and lookup.future.done():
                try:
                    lookup.answers = lookup.future.result()
                    self._known[partition.topic].update({name: each for name, each in lookup.answers.items() if each})
                except RegistryError:
                    if time.monotonic() > lookup.asked_at + _RETRY_SECONDS:
                        del self._pending[partition]

    def mirror(self, valid_topic: str, forwarded: Writers) -> None:
        """Consumers' tools look for a topic's schemas under its own subject. A failure never stops routing."""
        for reference, writer in forwarded.items():
            if writer.format and (valid_topic, reference) not in self._mirrored:
                self._mirrored[valid_topic, reference] = self._upkeep.submit(self._mirror, valid_topic, reference)

    def keep_fresh(self) -> None:
        if time.monotonic() < self._refresh_at or (self._refresh and not self._refresh.done()):
            return
        if self._refresh:
            with suppress(RegistryError):  # Already reported. Anything else is a bug, and must not pass unseen.
                self._refresh.result()
        self._refresh_at = time.monotonic() + REFRESH_SECONDS
        self._refresh = self._upkeep.submit(self._refresh_catalog)
        for key, done in self._mirrored.items():
            if done.done() and done.exception():
                self._mirrored[key] = self._upkeep.submit(self._mirror, *key)

    def close(self) -> None:
        wait(self._mirrored.values(), timeout=2)
        self._lookups.shutdown()
        self._upkeep.shutdown()

    def _look_up(self, contract_id: str, references: set[SchemaRef]) -> dict[SchemaRef, Answer]:
        with self._reporting("a partition waits for its schemas"):
            answers = self._resolver.resolve(references)
            if any(answers.values()):
                self._catalog.refresh_contract(contract_id)  # A new schema may belong to a new version.
        return answers

    def _refresh_catalog(self) -> None:
        with self._reporting("contracts are not refreshed"):
            self._catalog.refresh()

    def _mirror(self, valid_topic: str, reference: SchemaRef) -> None:
        subject = value_subject(valid_topic)
        with self._reporting(f"schema {reference} is not yet under {subject}"):
            if self._registry.level(subject) != "NONE":
                self._registry.set_level(subject, "NONE")
            self._registry.register(subject, self._registry.schema(reference))

    @contextmanager
    def _reporting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except RegistryError as fault:
            self._metrics.registry_errors.inc()
            log.warning("%s: %s", consequence, fault)
            raise

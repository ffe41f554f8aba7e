"""The worker's side of the registry: contracts kept fresh, writers' schemas, and the valid topic's subject."""

import logging
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial

from gatekeeper.engine.screening import Unusable
from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.records import UNFRAMED, SchemaRef
from gatekeeper.registry.catalog import REFRESH_SECONDS, ContractCatalog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.resolver import Answer, SchemaResolver
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.partition import OwnedPartition, PendingSchemaLookup

log = logging.getLogger(__name__)

_MAX_CACHED_PER_TOPIC = 1_000
_RETRY_SECONDS = 1.0

Known = dict[SchemaRef, WriterType | Unusable]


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
        self._known: dict[str, Known] = {}
        self._mirrored: dict[tuple[str, SchemaRef], Future[None]] = {}

    def keep_fresh(self) -> None:
        if time.monotonic() < self._refresh_at or (self._refresh and not self._refresh.done()):
            return
        if self._refresh:
            with suppress(RegistryError):  # Already reported. Anything else is a bug, and must not pass unseen.
                self._refresh.result()
        self._refresh_at = time.monotonic() + REFRESH_SECONDS
        self._refresh = self._upkeep.submit(self._refresh_catalog)
        for (topic, reference), done in self._mirrored.items():
            if done.done() and done.exception():
                self._mirrored[topic, reference] = self._upkeep.submit(partial(self._mirror, topic, reference))

    def collect(self, partition: OwnedPartition) -> None:
        """Takes in a finished look-up. Call it before reading the catalog, which the look-up refreshed."""
        question = partition.question
        if not question or question.answers is not None or not question.pending.done():
            return
        try:
            question.answers = question.pending.result()
        except RegistryError:
            if time.monotonic() > question.asked_at + _RETRY_SECONDS:
                partition.question = None
            return
        known = self._known.setdefault(partition.topic, {})
        if len(known) > _MAX_CACHED_PER_TOPIC:
            known.clear()
        known |= {reference: answer for reference, answer in question.answers.items() if answer}

    def ready(self, partition: OwnedPartition, contract_id: str, writers: Known) -> int:
        """How many of the partition's records can be judged now; it asks about the rest. Adds to `writers`."""
        records, known = partition.inbox.records, self._known.get(partition.topic, {})
        named = {each for each in set(records.schemas) if each is not None and each != UNFRAMED}
        writers |= {each: known[each] for each in named & known.keys()}
        if not (unknown := named - known.keys()):
            partition.question = None
            return len(records)
        question = partition.question
        answers, until_offset = (question.answers or {}, question.until_offset) if question else ({}, 0)
        for row, (reference, offset) in enumerate(zip(records.schemas, records.offsets, strict=True)):
            if reference not in unknown:
                continue
            if offset >= until_offset or reference not in answers:
                if not question or (question.answers is not None and row == 0):
                    self._ask(partition, contract_id, unknown)
                return row
            absent = Unusable("schema", f"the registry has no schema {reference}")
            writers.setdefault(reference, answers[reference] or absent)
        return len(records)

    def mirror(self, valid_topic: str, writers: Known, references: Iterable[SchemaRef | None]) -> None:
        """Consumers' tools look for a topic's schemas under its own subject. A failure never stops routing."""
        for reference in references:
            if reference is None or (valid_topic, reference) in self._mirrored:
                continue
            if (writer := writers.get(reference)) and (isinstance(writer, WriterType) or writer.is_json):
                self._mirrored[valid_topic, reference] = self._upkeep.submit(
                    partial(self._mirror, valid_topic, reference)
                )

    def close(self) -> None:
        wait(self._mirrored.values(), timeout=2)
        self._lookups.close()
        self._upkeep.close()

    def _ask(self, partition: OwnedPartition, contract_id: str, references: set[SchemaRef]) -> None:
        pending = self._lookups.submit(partial(self._look_up, contract_id, references))
        partition.question = PendingSchemaLookup(pending, partition.inbox.read_until, time.monotonic())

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

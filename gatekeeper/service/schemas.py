"""The worker's side of the registry: writers' schemas, contracts kept fresh, and the valid topic's subject."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from cachetools import LRUCache

from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.registry.catalog import REFRESH_SECONDS, ContractCatalog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.mirror import SchemaMirror
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.resolver import Answer, SchemaResolver
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.partition import OwnedPartition

log = logging.getLogger(__name__)

RECHECK_SECONDS = 300.0

_MAX_CACHED_PER_TOPIC = 1_000
_RETRY_SECONDS = 1.0
_PROMPT_SECONDS = 1.0

Answers = dict[SchemaRef, Answer]


@dataclass(eq=False)
class PendingSchemas:
    """What one partition waits for. A "no" holds only for the records that had been read before it was asked."""

    contract_id: str
    buffer: PartitionBuffer
    last_offset: int
    due_at: float
    has_failed: bool = False
    answers: Answers | None = None
    fault: Exception | None = None
    """One of our own, which `ready` raises, so that it stops only this topic."""


@dataclass
class _Lookup:
    """A topic has one at a time, on a thread of its own, so it waits for no other topic's."""

    future: Future[Answers]
    serves: list[PendingSchemas]
    cancelled: threading.Event


@dataclass
class _TopicSchemas:
    resolver: SchemaResolver
    known: LRUCache[SchemaRef, WriterSchema] = field(default_factory=partial(LRUCache, _MAX_CACHED_PER_TOPIC))


class SchemaCache:
    def __init__(
        self, registry: Registry, catalog: ContractCatalog, metrics: Metrics, pacer: Pacer | None = None
    ) -> None:
        self._registry = registry
        self._catalog = catalog
        self._metrics = metrics
        self._pacer = pacer or Pacer()
        self._clock = self._pacer.clock
        self._mirror = SchemaMirror(registry, self._reporting)
        self._upkeep = DaemonExecutor("registry-upkeep")
        self._refresh: Future[None] | None = None
        self._refresh_at = self._clock() + REFRESH_SECONDS
        self._recheck: Future[Answers] | None = None
        self._recheck_at = self._clock() + RECHECK_SECONDS
        self._closed = threading.Event()
        self._topics: dict[str, _TopicSchemas] = {}
        self._asking: dict[str, _Lookup] = {}
        self._pending: dict[OwnedPartition, PendingSchemas] = {}

    @property
    def expects_answer(self) -> bool:
        """Whether one is likely within moments. A flood or an outage must not keep the loop spinning."""
        since = self._clock() - _PROMPT_SECONDS
        return any(
            each.answers is None and not each.has_failed and each.due_at > since for each in self._pending.values()
        )

    def holds_up(self, partition: OwnedPartition) -> bool:
        return partition in self._pending

    def ready(self, partition: OwnedPartition, contract_id: str) -> tuple[int, Writers]:
        """How many of the partition's records can be judged now, and their schemas. `collect` asks about the rest."""
        records, known = partition.buffer.records, self._topic(partition.topic).known
        pending = self._pending.get(partition)
        if pending and pending.fault:
            del self._pending[partition]
            raise pending.fault
        if (
            pending
            and pending.answers is None
            and any(each not in known for each in named_schemas(records.schemas[:1]))
        ):
            return 0, {}  # Without a pass over the buffer, since the loop asks on every turn.
        named = named_schemas(records.schemas)
        writers = {each: known[each] for each in named if each in known}
        if not (unknown := named - writers.keys()):
            self._pending.pop(partition, None)
            return len(records), writers
        answers, last_offset = (pending.answers or {}, pending.last_offset) if pending else ({}, -1)
        for row, (reference, offset) in enumerate(zip(records.schemas, records.offsets, strict=True)):
            if reference not in unknown:
                continue
            if offset > last_offset or reference not in answers:
                if not pending or (pending.answers is not None and row == 0):
                    self._pending[partition] = PendingSchemas(
                        contract_id, partition.buffer, records.offsets[-1], self._clock()
                    )
                return row, writers
            writers[reference] = answers[reference] or missing_schema(reference)
        return len(records), writers

    def collect(self, is_owned: Callable[[OwnedPartition], bool]) -> None:
        """Takes in finished lookups, and starts the next. Call it before reading the catalog, which they refresh."""
        for partition, pending in list(self._pending.items()):
            offsets = partition.buffer.records.offsets
            if not is_owned(partition) or not offsets or offsets[0] > pending.last_offset:
                del self._pending[partition]
        wanted = set(self._pending.values())
        for topic, lookup in list(self._asking.items()):
            if lookup.future.done():
                self._finish(topic, self._asking.pop(topic))
            elif wanted.isdisjoint(lookup.serves):
                self._asking.pop(topic).cancelled.set()
        due: dict[str, list[PendingSchemas]] = {}
        for partition, pending in self._pending.items():
            if pending.answers is None and partition.topic not in self._asking and pending.due_at <= self._clock():
                due.setdefault(partition.topic, []).append(pending)
        for topic, waiting in due.items():
            self._start(topic, _asked_together(waiting))

    def mirror(self, valid_topic: str, forwarded: Writers) -> None:
        """A failure never stops routing."""
        for reference, writer in forwarded.items():
            if writer.format:
                self._mirror.add(valid_topic, reference)

    def keep_fresh(self) -> None:
        self._keep_schemas_fresh()
        if self._clock() < self._refresh_at or (self._refresh and not self._refresh.done()):
            return
        if self._refresh:
            with suppress(RegistryError):  # Already reported. Anything else is a bug, and must not pass unseen.
                self._refresh.result()
        self._refresh_at = self._clock() + REFRESH_SECONDS
        self._refresh = self._upkeep.submit(self._refresh_catalog)
        self._mirror.retry()

    def close(self) -> None:
        for cancelled in (self._closed, *(lookup.cancelled for lookup in self._asking.values())):
            cancelled.set()
        self._mirror.close()
        self._upkeep.shutdown()

    def _topic(self, name: str) -> _TopicSchemas:
        if name not in self._topics:
            self._topics[name] = _TopicSchemas(SchemaResolver(self._registry, self._pacer))
        return self._topics[name]

    def _start(self, name: str, serves: list[PendingSchemas]) -> None:
        topic, cancelled = self._topic(name), threading.Event()
        references: set[SchemaRef] = set()
        for each in serves:  # With the records that were read while it waited for its turn.
            each.last_offset = each.buffer.records.offsets[-1]
            references |= named_schemas(each.buffer.records.schemas)
        if not (references := references.difference(topic.known)):  # Another partition's lookup has found them.
            for each in serves:
                each.answers = {}
            return
        call = partial(self._look_up, topic.resolver, serves[0].contract_id, references, cancelled)
        self._asking[name] = _Lookup(_in_background(call), serves, cancelled)

    def _finish(self, name: str, lookup: _Lookup) -> None:
        try:
            answers = lookup.future.result()
        except RegistryError:
            for each in lookup.serves:
                each.has_failed, each.due_at = True, self._clock() + _RETRY_SECONDS
            return
        except Exception as fault:
            for each in lookup.serves:
                each.fault, each.answers = fault, {}
            return
        self._topic(name).known.update({reference: each for reference, each in answers.items() if each})
        for each in lookup.serves:
            each.answers = answers

    def _keep_schemas_fresh(self) -> None:
        """A schema can be deleted, and its id used again. Until the registry says so, the known one serves."""
        if self._recheck and self._recheck.done():
            answers, self._recheck = self._recheck.result(), None
            for known in (topic.known for topic in self._topics.values()):
                for reference in answers.keys() & known.keys():
                    if answer := answers[reference]:
                        known[reference] = answer
                    else:
                        del known[reference]
        if not self._recheck and self._clock() >= self._recheck_at:
            self._recheck_at = self._clock() + RECHECK_SECONDS
            self._mirror.forget()
            self._topics = {name: each for name, each in self._topics.items() if name in self._catalog.topics}
            references = {reference for topic in self._topics.values() for reference in topic.known}
            self._recheck = _in_background(partial(self._look_again, references))

    def _look_up(
        self, resolver: SchemaResolver, contract_id: str, references: set[SchemaRef], cancelled: threading.Event
    ) -> Answers:
        with self._reporting("a partition waits for its schemas"):
            answers = resolver.resolve(references, cancelled)
            if any(answers.values()):
                self._catalog.refresh_contract(contract_id)  # A new schema may belong to a new version.
        return answers

    def _look_again(self, references: set[SchemaRef]) -> Answers:
        resolver = SchemaResolver(self._registry, self._pacer, is_urgent=False)
        answers: Answers = {}
        for reference in references:
            with suppress(Exception):  # The known schema still serves, and the catalog's refresh reports an outage.
                answers.update(resolver.resolve([reference], self._closed))
        return answers

    def _refresh_catalog(self) -> None:
        with self._reporting("contracts are not refreshed"):
            self._catalog.refresh()

    @contextmanager
    def _reporting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except RegistryError as fault:
            self._metrics.registry_errors.inc()
            log.warning("%s: %s", consequence, fault)
            raise


def _asked_together(due: list[PendingSchemas]) -> list[PendingSchemas]:
    """One that has failed goes alone, so that an id which the registry can't serve holds only its own partition."""
    first = min(due, key=lambda each: each.due_at)
    return [first] if first.has_failed else [each for each in due if not each.has_failed]


def _in_background(call: Callable[[], Answers]) -> Future[Answers]:
    """On a thread that ends with the call."""
    executor = DaemonExecutor("schema-lookup")
    future = executor.submit(call)
    executor.shutdown()
    return future

"""The schemas that a worker's records name, looked up without holding up its loop."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from heapq import merge
from operator import itemgetter

from cachetools import LRUCache

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.contract import Topic
from gatekeeper.executor import in_background
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.record_keys import key_schemas
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.registry.catalog import ContractCatalog, TopicContract
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.proof import proven_answers
from gatekeeper.registry.resolver import Answer, SchemaResolver
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.registry_upkeep import RECHECK_SECONDS, Errand, Round, reporting

_MAX_CACHED_PER_TOPIC = 1_000
_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 10.0
_PROMPT_SECONDS = 1.0

Answers = dict[SchemaRef, Answer]


@dataclass(eq=False)
class PendingSchemas:
    """What one partition waits for. A "no" holds only for the records that had been read before it was asked."""

    contract: TopicContract
    buffer: PartitionBuffer
    last_offset: int
    due_at: float
    failures: int = 0
    problem: str = ""
    """Why the last try failed."""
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
        self, registry: Registry, pacer: Pacer, catalog: ContractCatalog, settings: ServiceSettings, metrics: Metrics
    ) -> None:
        self._registry = registry
        self._catalog = catalog
        self._settings = settings
        self._metrics = metrics
        self._pacer = pacer
        self._clock = pacer.clock
        self._rechecked = deque[tuple[_TopicSchemas, SchemaRef, Answer]]()
        self._topics: dict[str, _TopicSchemas] = {}
        self._asking: dict[str, _Lookup] = {}
        self._pending: dict[OwnedPartition, PendingSchemas] = {}

    @property
    def expects_answer(self) -> bool:
        """Whether one is likely within moments. A flood or an outage must not keep the loop spinning."""
        since = self._clock() - _PROMPT_SECONDS
        return any(
            each.answers is None and not each.failures and each.due_at > since for each in self._pending.values()
        )

    @property
    def rounds(self) -> list[Round]:
        """A schema can be deleted, and its id used again. Until the registry says so, the known one serves."""
        return [Round(RECHECK_SECONDS, self._rechecks)]

    def holds_up(self, partition: OwnedPartition) -> bool:
        return partition in self._pending

    def problem(self, partition: OwnedPartition) -> str:
        return self._pending[partition].problem

    def ready(self, partition: OwnedPartition, contract: TopicContract) -> tuple[int, Writers]:
        """How many of the partition's records can be judged now, and their schemas. `collect` asks about the rest."""
        records, known = partition.buffer.records, self._topic(partition.topic).known
        pending = self._pending.get(partition)
        if pending and pending.fault:
            del self._pending[partition]
            raise pending.fault
        if (
            pending
            and pending.answers is None
            and not all(map(known.__contains__, _named(records.part(0, 1), contract)))
        ):
            return 0, {}  # Without a pass over the buffer, since the loop asks on every turn.
        named = _named(records, contract)
        writers = {each: known[each] for each in named if each in known}
        if not (unknown := named - writers.keys()):
            self._pending.pop(partition, None)
            return len(records), writers
        answers, last_offset = (pending.answers or {}, pending.last_offset) if pending else ({}, -1)
        of_keys = key_schemas(_versions(contract), records)
        for row, reference in merge(enumerate(records.schemas), enumerate(of_keys), key=itemgetter(0)):
            if reference not in unknown:
                continue
            if records.offsets[row] > last_offset or reference not in answers:
                if not pending or (pending.answers is not None and row == 0):
                    self._pending[partition] = PendingSchemas(
                        contract, partition.buffer, records.offsets[-1], self._clock()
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
        while self._rechecked:
            schemas, reference, answer = self._rechecked.popleft()
            if schemas.known.pop(reference, None) and answer:
                schemas.known[reference] = answer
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

    def close(self) -> None:
        for lookup in self._asking.values():
            lookup.cancelled.set()

    def _topic(self, name: str) -> _TopicSchemas:
        if name not in self._topics:
            self._topics[name] = _TopicSchemas(SchemaResolver(self._registry, name, self._pacer))
        return self._topics[name]

    def _start(self, name: str, serves: list[PendingSchemas]) -> None:
        topic, cancelled = self._topic(name), threading.Event()
        references: set[SchemaRef] = set()
        for each in serves:  # With the records that were read while it waited for its turn.
            each.last_offset = each.buffer.records.offsets[-1]
            references |= _named(each.buffer.records, each.contract)
        if not (references := references.difference(topic.known)):  # Another partition's lookup has found them.
            for each in serves:
                each.answers = {}
            return
        call = partial(self._look_up, topic.resolver, serves[0].contract, references, dict(topic.known), cancelled)
        self._asking[name] = _Lookup(in_background("schema-lookup", call), serves, cancelled)

    def _finish(self, name: str, lookup: _Lookup) -> None:
        try:
            answers = lookup.future.result()
        except RegistryError as fault:
            for each in lookup.serves:
                each.failures, each.problem = each.failures + 1, str(fault)
                each.due_at = self._clock() + min(each.failures * _RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
            return
        except Exception as fault:
            for each in lookup.serves:
                each.fault, each.answers = fault, {}
            return
        self._topic(name).known.update({reference: each for reference, each in answers.items() if each})
        for each in lookup.serves:
            each.answers = answers

    def _look_up(
        self,
        resolver: SchemaResolver,
        contract: TopicContract,
        references: set[SchemaRef],
        seen: Writers,
        cancelled: threading.Event,
    ) -> Answers:
        missing = self._settings.missing_schemas(contract.topic)
        with reporting(self._metrics, f"{contract.topic} waits for a schema"):
            answers = proven_answers(
                resolver, contract.topic, _versions(contract), references, seen, missing, cancelled
            )
            if any(answers.values()):
                self._catalog.refresh_contract(contract.contract_id)  # A new schema may belong to a new version.
        return answers

    def _rechecks(self) -> list[Errand]:
        contracts, errands = self._catalog.topics, list[Errand]()
        self._topics = {name: each for name, each in self._topics.items() if name in contracts}
        for name, topic in self._topics.items():
            seen = dict(topic.known)
            errands += [partial(self._recheck, topic, contracts[name], seen, each) for each in seen]
        return errands

    def _recheck(self, topic: _TopicSchemas, contract: TopicContract, seen: Writers, reference: SchemaRef) -> None:
        with suppress(Exception):  # The known schema still serves, and the catalog's refresh reports an outage.
            answers = proven_answers(topic.resolver, contract.topic, _versions(contract), {reference}, seen)
            self._rechecked.append((topic, reference, answers[reference]))


def _versions(contract: TopicContract) -> list[Topic]:
    return [major.topic for major in contract.majors]


def _named(records: Records, contract: TopicContract) -> set[SchemaRef]:
    of_keys = key_schemas(_versions(contract), records)
    return named_schemas(records.schemas) | named_schemas(of_keys)


def _asked_together(due: list[PendingSchemas]) -> list[PendingSchemas]:
    """One that has failed goes alone, so that an id which the registry can't serve holds only its own partition."""
    first = min(due, key=lambda each: each.due_at)
    return [first] if first.failures else [each for each in due if not each.failures]

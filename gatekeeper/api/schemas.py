"""The schemas that a consumer's records name, looked up as the service looks them up."""

import threading

from cachetools import LRUCache, TTLCache
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import SerializationError

from gatekeeper.api.contract import ContractError
from gatekeeper.contract.model.contract import Topic
from gatekeeper.errors import UsageError
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import format_named, missing_schema
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.proof import proven_answers
from gatekeeper.registry.resolver import SchemaResolver

_MOST_SCHEMAS = 1_000
_MISSING_SECONDS = 60


def check_client(registry: object, topic: Topic, user: str) -> None:
    if isinstance(registry, str):
        raise ContractError(f"a {user} takes no URL: pass SchemaRegistryClient({{'url': …}})")
    if registry is None and (format_ := format_named(topic.format)).needs_framing:
        raise ContractError(f"{topic.name} is in {format_.title}, so its {user} needs a registry client")


class WriterLookup:
    """Threads may share it. A known schema never waits for another's lookup."""

    def __init__(self, client: SchemaRegistryClient, topic: Topic) -> None:
        # With the client's settings, and not the client itself, whose caches would keep answers that may be wrong.
        options = dict(client.config())
        try:
            self._resolver = SchemaResolver(Registry(options.pop("url"), options), topic.name)
        except UsageError as fault:
            raise ContractError(str(fault)) from None
        self._topic = topic
        self._known = LRUCache[SchemaRef, WriterSchema](_MOST_SCHEMAS)
        self._missing = TTLCache[SchemaRef, WriterSchema](_MOST_SCHEMAS, _MISSING_SECONDS)
        self._caches_lock, self._asking_lock = threading.Lock(), threading.Lock()

    def writer(self, reference: SchemaRef) -> WriterSchema:
        """One that is proven missing has no `source`. Raises SerializationError if the registry can't say."""
        if found := self._cached(reference):
            return found
        with self._asking_lock:
            return self._cached(reference) or self._asked(reference)

    def _cached(self, reference: SchemaRef) -> WriterSchema | None:
        with self._caches_lock:
            return self._known.get(reference) or self._missing.get(reference)

    def _asked(self, reference: SchemaRef) -> WriterSchema:
        with self._caches_lock:
            seen = dict(self._known)
        try:
            found = proven_answers(self._resolver, self._topic.name, [self._topic], {reference}, seen)[reference]
        except RegistryError as fault:
            # What follows a semicolon is advice on the service's settings.
            cause = str(fault).partition("; ")[0] if "missing_schemas" in str(fault) else fault
            raise SerializationError(f"the record was not judged, as its schema can't be had: {cause}") from None
        with self._caches_lock:
            if found:
                self._known[reference] = found
            elif not format_named(self._topic.format).needs_framing:  # Such records pass, and may all name it.
                found = self._missing[reference] = missing_schema(reference)
        return found or missing_schema(reference)

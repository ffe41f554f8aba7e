"""Registers forwarded schemas under the valid topic's subject, where consumers' tools look for them."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager

from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import SchemaRef
from gatekeeper.registry.client import SCHEMA_NOT_FOUND, Registry, RegistryError
from gatekeeper.registry.entries import value_subject


class SchemaMirror:
    """For one thread, which it never blocks. `reporting` is given the consequence of a failure within it."""

    def __init__(self, registry: Registry, reporting: Callable[[str], AbstractContextManager[None]]) -> None:
        self._registry = registry
        self._reporting = reporting
        self._executor = DaemonExecutor("schema-mirror")
        self._writes: dict[tuple[str, SchemaRef], Future[None]] = {}

    def add(self, valid_topic: str, reference: SchemaRef) -> None:
        if (valid_topic, reference) not in self._writes:
            self._writes[valid_topic, reference] = self._executor.submit(self._write, valid_topic, reference)

    def retry(self) -> None:
        """Those that failed, short of schemas that no longer exist."""
        for key, write in self._writes.items():
            if write.done() and not _is_settled(write):
                self._writes[key] = self._executor.submit(self._write, *key)

    def forget(self) -> None:
        """The subject may have been deleted since, so the next record with each schema has it registered again."""
        self._writes = {key: write for key, write in self._writes.items() if not (write.done() and _is_settled(write))}

    def close(self) -> None:
        wait(self._writes.values(), timeout=2)
        self._executor.shutdown()

    def _write(self, valid_topic: str, reference: SchemaRef) -> None:
        subject = value_subject(valid_topic)
        with self._reporting(f"schema {reference} is not yet under {subject}"):
            if self._registry.level(subject) != "NONE":
                self._registry.set_level(subject, "NONE")
            self._registry.register(subject, self._registry.schema(reference))


def _is_settled(write: Future[None]) -> bool:
    fault = write.exception()
    return fault is None or (isinstance(fault, RegistryError) and fault.code == SCHEMA_NOT_FOUND)

"""Looks up the schemas that records name. Only a working registry's repeated "no" condemns an id."""

import time
from collections.abc import Collection

from cachetools import LRUCache

from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import writer_schema
from gatekeeper.registry.client import SCHEMA_NOT_FOUND, Registry, RegistryError

_REQUEST_GAP_SECONDS = 0.01
_SECOND_OPINION_SECONDS = 0.5
_ALWAYS_ASKED_SINGLY = 20
_REMEMBERED_ABSENCES = 1_000

Answer = WriterSchema | None
"""None for an id that doesn't exist now. That is no answer for records read later."""


class SchemaResolver:
    """For one thread: it sleeps, to keep its requests to a hundred a second."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._absent_before = LRUCache[SchemaRef, None](_REMEMBERED_ABSENCES)
        self._census: dict[tuple[str, int], tuple[int, str | None]] = {}
        self._last_request = 0.0

    def resolve(self, references: Collection[SchemaRef]) -> dict[SchemaRef, Answer]:
        """Raises RegistryError when the registry can't say."""
        answers: dict[SchemaRef, Answer] = dict.fromkeys(references)
        if len(references) > _ALWAYS_ASKED_SINGLY:
            references = self._sifted(references)
        answers |= {reference: self._fetch(reference) for reference in references}
        if doubtful := [each for each in references if answers[each] is None and each not in self._absent_before]:
            time.sleep(_SECOND_OPINION_SECONDS)  # A new schema takes a moment to reach every node.
            answers |= {reference: self._fetch(reference) for reference in doubtful}
        self._absent_before.update({each: None for each in references if answers[each] is None})
        return answers

    def _sifted(self, references: Collection[SchemaRef]) -> Collection[SchemaRef]:
        """In a flood of ids it takes fewer requests to list those that exist than to ask about each."""
        time.sleep(_SECOND_OPINION_SECONDS)
        subjects = self._registry.subjects(deleted=True)
        if len(subjects) > len(references):
            return references
        census = {}
        for subject in subjects:
            self._pace()
            if not (numbers := self._registry.versions(subject, deleted=True)):
                return references  # Any 404 reads as "no versions", and a list with a hole would condemn real ids.
            for number in numbers:
                if (subject, number) not in self._census:
                    self._pace()
                    found = self._registry.version(subject, number, deleted=True)
                    self._census[subject, number] = found.id, found.guid
                census[subject, number] = self._census[subject, number]
        self._census = census
        existing = {name for names in census.values() for name in names}
        return [reference for reference in references if reference in existing]

    def _fetch(self, reference: SchemaRef) -> Answer:
        self._pace()
        try:
            schema = self._registry.schema(reference)
        except RegistryError as fault:
            if fault.code == SCHEMA_NOT_FOUND:
                return None
            if fault.status == 404 and isinstance(reference, str):
                self._registry.subjects("gatekeeper.")  # Some registries have no GUIDs. It must work otherwise.
                return None
            raise
        return writer_schema(reference, schema.schema_type or "AVRO", self._registry.text(schema))

    def _pace(self) -> None:
        time.sleep(max(0.0, self._last_request + _REQUEST_GAP_SECONDS - time.monotonic()))
        self._last_request = time.monotonic()

"""Looks up the schemas that records name. Only a working registry's repeated "no" condemns an id."""

import math
import threading
from collections.abc import Collection
from concurrent.futures import CancelledError

from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import writer_schema
from gatekeeper.registry.client import SCHEMA_NOT_FOUND, Registry, RegistryError
from gatekeeper.registry.pacing import Pacer

SLOW_SECONDS = 60.0

_SECOND_OPINION_SECONDS = 0.5
_ALWAYS_ASKED_SINGLY = 20
# Apicurio cuts its lists off at these lengths, and doesn't say so.
_MOST_SUBJECTS_LISTED = 1_000
_MOST_VERSIONS_LISTED = 500

Answer = WriterSchema | None
"""None for an id that doesn't exist now. That is no answer for records read later."""


class SchemaResolver:
    """For one topic. After an id that doesn't exist, or an error, it keeps to the slow pace for a minute.

    It remembers no answer: an absent id may be registered, and a deleted subject's numbers are used again.
    """

    def __init__(self, registry: Registry, pacer: Pacer | None = None, *, is_urgent: bool = True) -> None:
        """One that is not urgent always keeps to the slow pace."""
        self._registry = registry
        self._pacer = pacer or Pacer()
        self._slow_until = -math.inf if is_urgent else math.inf

    def resolve(
        self, references: Collection[SchemaRef], cancelled: threading.Event | None = None
    ) -> dict[SchemaRef, Answer]:
        """Blocks. Raises RegistryError when the registry can't say, and CancelledError once `cancelled` is set."""
        lookup = _Resolution(self._registry, self._pacer, cancelled, is_slow=self._pacer.clock() < self._slow_until)
        try:
            return lookup.answers(references)
        finally:
            if lookup.has_missed:
                self._slow_until = max(self._slow_until, self._pacer.clock() + SLOW_SECONDS)


class _Resolution:
    def __init__(self, registry: Registry, pacer: Pacer, cancelled: threading.Event | None, *, is_slow: bool) -> None:
        self._registry = registry
        self._pacer = pacer
        self._cancelled = cancelled
        self._is_slow = is_slow
        self.has_missed = False

    def answers(self, references: Collection[SchemaRef]) -> dict[SchemaRef, Answer]:
        answers: dict[SchemaRef, Answer] = dict.fromkeys(references)
        unasked = list(answers)
        doubtful: list[SchemaRef] = []
        while unasked and not doubtful:
            reference = unasked.pop()
            answers[reference] = self._fetch(reference)
            if answers[reference] is None:
                doubtful.append(reference)
        if len(unasked) > _ALWAYS_ASKED_SINGLY and (existing := self._census(budget=2 * len(unasked))) is not None:
            unasked = [reference for reference in unasked if reference in existing]
        answers |= {reference: self._fetch(reference) for reference in unasked}
        if doubtful := doubtful + [reference for reference in unasked if answers[reference] is None]:
            self._pacer.sleep(_SECOND_OPINION_SECONDS)  # A new schema takes a moment to reach every node.
            answers |= {reference: self._fetch(reference) for reference in doubtful}
        return answers

    def _census(self, budget: int) -> set[SchemaRef | None] | None:
        """Every id and GUID, which in a flood is cheaper than asking about each. None if not, or if it may lack one."""
        self._pacer.sleep(_SECOND_OPINION_SECONDS)
        self._pace()
        subjects = self._registry.subjects(deleted=True)
        if 2 * len(subjects) > budget or len(subjects) == _MOST_SUBJECTS_LISTED:
            return None
        places: list[tuple[str, int]] = []
        for subject in subjects:
            self._pace()
            numbers = self._registry.versions(subject, deleted=True)
            places += [(subject, number) for number in numbers]
            # Any 404 reads as "no versions", and a list with a hole would condemn real ids.
            if len(numbers) in (0, _MOST_VERSIONS_LISTED) or len(places) > budget:
                return None
        existing: set[SchemaRef | None] = set()
        for place in places:
            self._pace()
            found = self._registry.version(*place, deleted=True)
            existing |= {found.id, found.guid}
        return existing

    def _fetch(self, reference: SchemaRef) -> Answer:
        self._pace()
        try:
            schema = self._registry.schema(reference)
        except RegistryError as fault:
            if not self._is_slow:
                self._pacer.book(slow=True)  # Or many topics with a stray id each would add up to a flood.
            self._is_slow = self.has_missed = True
            if fault.code == SCHEMA_NOT_FOUND:
                return None
            if fault.status == 404 and isinstance(reference, str):
                self._pace()
                self._registry.subjects("gatekeeper.")  # Some registries have no GUIDs. It must work otherwise.
                return None
            raise
        return writer_schema(reference, schema.schema_type or "AVRO", self._registry.text(schema))

    def _pace(self) -> None:
        self._pacer.wait(slow=self._is_slow)
        if self._cancelled and self._cancelled.is_set():
            raise CancelledError

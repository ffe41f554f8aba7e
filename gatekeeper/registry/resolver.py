"""Looks up the schemas that records name.

Registries deny an id in different ways, and in the same ways deny one that the login may not read. So an id is
condemned only if it is denied twice, while the same login reads the topic's own subjects and none holds it.
"""

import math
import threading
from collections.abc import Callable, Collection, Container
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache

from confluent_kafka.schema_registry import Schema

from gatekeeper.config import ALL_DENIED
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import GLOBAL_ID, SchemaRef, is_apicurio_id
from gatekeeper.formats.supported import writer_schema
from gatekeeper.registry.client import MOST_VERSIONS_LISTED, Registry, RegistryError
from gatekeeper.registry.encryption import encrypted_fields, encrypts_payload
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.versions import SubjectContents

SLOW_SECONDS = 60.0

_SECOND_OPINION_SECONDS = 0.5
_ALWAYS_ASKED_SINGLY = 20
_SAYS_NOTHING_OF_THE_ID = (0, 401, 408, 429, 502, 503, 504)

Answer = WriterSchema | None
"""None for an id that is missing or not readable now. That is no answer for records read later."""


class SchemaResolver:
    """For one topic. After an id that doesn't exist, or an error, it keeps to the slow pace for a minute.

    It remembers no answer: an absent id may be registered, and a deleted subject's numbers are used again.
    """

    def __init__(self, registry: Registry, topic: str, pacer: Pacer | None = None) -> None:
        self._registry = registry
        self._topic = topic
        self._pacer = pacer or Pacer()
        self._contents = cache(lambda subject: SubjectContents(registry, subject, self._pacer.clock))
        self._slow_until = -math.inf

    def resolve(
        self,
        references: Collection[SchemaRef],
        missing: Collection[str] = (),
        cancelled: threading.Event | None = None,
        *,
        subjects: Collection[str] | None = None,
        needs_subject: bool = True,
    ) -> dict[SchemaRef, Answer]:
        """Blocks. Raises RegistryError when the registry can't say, and CancelledError once `cancelled` is set.

        `missing` is as the setting `missing_schemas`: the ids that need no proof. Nor do any on a topic that has no
        subject, and needs none. `subjects` are the topic's own, if that is not just `<topic>-value`.
        """
        is_slow = self._pacer.clock() < self._slow_until
        lookup = _Resolution(self._registry, self._topic, self._pacer, missing, cancelled, is_slow=is_slow)
        try:
            answers = lookup.answers(references)
            for own in map(self._contents, [value_subject(self._topic)] if subjects is None else subjects):
                answers |= lookup.held_by(own, [each for each in answers if not answers[each]], needs_subject)
            return answers
        finally:
            if lookup.has_missed:
                self._slow_until = max(self._slow_until, self._pacer.clock() + SLOW_SECONDS)


class _Resolution:
    def __init__(
        self,
        registry: Registry,
        topic: str,
        pacer: Pacer,
        missing: Collection[str],
        cancelled: threading.Event | None,
        *,
        is_slow: bool,
    ) -> None:
        self._registry = registry
        self._topic = topic
        self._pacer = pacer
        self._missing = missing
        self._cancelled = cancelled
        self._is_slow = is_slow
        self.has_missed = False

    def answers(self, references: Collection[SchemaRef]) -> dict[SchemaRef, Answer]:
        answers: dict[SchemaRef, Answer] = dict.fromkeys(references)
        unasked = [each for each in answers if self._registry.is_apicurio or not is_apicurio_id(each)]
        doubtful: list[SchemaRef] = []
        while unasked and not doubtful:
            reference = unasked.pop()
            answers[reference] = self._fetch(reference)
            if answers[reference] is None:
                doubtful.append(reference)
        unasked = self._possible(unasked)
        answers |= {reference: self._fetch(reference) for reference in unasked}
        if doubtful := doubtful + [reference for reference in unasked if answers[reference] is None]:
            self._pacer.sleep(_SECOND_OPINION_SECONDS)  # A new schema takes a moment to reach every node.
            answers |= {reference: self._fetch(reference) for reference in doubtful}
        return answers

    def held_by(self, own: SubjectContents, denied: list[SchemaRef], needs_subject: bool) -> dict[SchemaRef, Answer]:
        """Those of the denied that the subject holds. Raises RegistryError if it can't vouch for the others."""
        if not denied:
            return {}
        try:
            own.read(self._pace)
            held, cause = own.schemas, "is missing or hidden from this login" * needs_subject
        except RegistryError as fault:
            if not fault.is_denial:
                raise
            held, cause = {}, "may not be read by this login"
        unproven = [each for each in denied if str(each) not in self._missing]
        if not held and cause and unproven and ALL_DENIED not in self._missing:
            raise RegistryError(
                f"the registry denies schema {unproven[0]}, which proves nothing, as {own.subject} {cause}; "
                f"grant it or run `gatekeeper register`, or to reject such records, {self._way_on(unproven[0])}"
            )
        found = {reference: held[reference] for reference in denied if reference in held}
        return {
            reference: _writer(reference, each.source, each.text) for reference, each in found.items() if each.source
        }

    def _way_on(self, reference: SchemaRef) -> str:
        return f"add {reference} to the setting topics.{self._topic}.missing_schemas"

    def _possible(self, references: list[SchemaRef]) -> list[SchemaRef]:
        """Each census knows one kind of id, and there is none of Apicurio's content ids."""
        confluent = [each for each in references if not is_apicurio_id(each)]
        global_ids = [each for each in references if str(each).startswith(GLOBAL_ID)]
        absent = _absent(confluent, self._census) | _absent(global_ids, self._global_census)
        return [each for each in references if each not in absent]

    def _global_census(self, budget: int) -> set[str] | None:
        self._pacer.sleep(_SECOND_OPINION_SECONDS)
        return self._registry.global_ids(budget, self._pace)

    def _census(self, budget: int) -> set[SchemaRef | None] | None:
        """Every id and GUID, which in a flood is cheaper than asking about each. None if not, or if it may lack one."""
        self._pacer.sleep(_SECOND_OPINION_SECONDS)
        self._pace()
        subjects, may_be_cut = self._registry.listing(deleted=True)
        if 2 * len(subjects) > budget or may_be_cut:
            return None
        places: list[tuple[str, int]] = []
        for subject in subjects:
            self._pace()
            numbers = self._registry.versions(subject, deleted=True)
            places += [(subject, number) for number in numbers]
            # A list with a hole would condemn real ids.
            if len(numbers) in (0, MOST_VERSIONS_LISTED) or len(places) > budget:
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
            text = self._registry.text(schema)
        except RegistryError as fault:
            if not self._is_slow:
                self._pacer.book(slow=True)  # Or many topics with a stray id each would add up to a flood.
            self._is_slow = self.has_missed = True
            if self._denies(fault, reference):
                return None
            if fault.status in _SAYS_NOTHING_OF_THE_ID:
                raise
            if str(reference) in self._missing:
                return None
            way_on = f"if there is no such schema, {self._way_on(reference)}"
            raise RegistryError(f"schema {reference} can't be had, as {fault}; {way_on}", fault.status) from None
        return _writer(reference, schema, text)

    def _denies(self, fault: RegistryError, reference: SchemaRef) -> bool:
        if is_apicurio_id(reference):
            # A subject doesn't show these ids, so to read it proves nothing of a login that this API refuses.
            return fault.is_absent or (fault.is_denial and ALL_DENIED in self._missing)
        # Some registries have no GUIDs, and so no code for a missing one.
        return fault.is_denial or (fault.status in (404, 405) and isinstance(reference, str))

    def _pace(self) -> None:
        self._pacer.wait(slow=self._is_slow)
        if self._cancelled and self._cancelled.is_set():
            raise CancelledError


def _absent(references: list[SchemaRef], census: Callable[[int], Container[object] | None]) -> set[SchemaRef]:
    try:
        existing = census(2 * len(references)) if len(references) > _ALWAYS_ASKED_SINGLY else None
    except RegistryError as fault:
        if not fault.is_denial:
            raise
        existing = None  # A login may list subjects that it may not read.
    return set() if existing is None else {each for each in references if each not in existing}


def _writer(reference: SchemaRef, schema: Schema, text: str) -> WriterSchema:
    writer = writer_schema(reference, schema.schema_type or "AVRO", text, encrypted_fields(schema))
    return replace(writer, is_sealed=encrypts_payload(schema), source=schema)

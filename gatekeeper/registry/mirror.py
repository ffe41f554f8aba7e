"""Registers forwarded schemas under an output topic's subjects, where Kafka Connect's sinks look them up."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.major import Major
from gatekeeper.formats.records import SchemaRef
from gatekeeper.registry.client import Registry, RegistryError, outlasting_collisions
from gatekeeper.registry.entries import key_subject
from gatekeeper.registry.mirror_names import KEY, VALUE, names_by_record, names_by_topic, record_names
from gatekeeper.registry.mirror_order import ahead_of, identity, misplaced, ranks, text_of
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.schemas import RegisteredSchema
from gatekeeper.registry.versions import SubjectContents

log = logging.getLogger(__name__)

_MOST_STRAYS = 20
"""After so many keys that only looked framed, a topic no longer waits to learn whether another is."""
_MOST_REMEMBERED = 1_000


class Forwarded(NamedTuple):
    schema: SchemaRef
    is_key: bool


Sources = Mapping[Forwarded, Schema | None]
"""A key's is None until `<topic>-key` is found to hold it."""


class TopicMirror:
    """`reporting` is given the consequence of a failure within it. Only `write` blocks.

    A subject is known by its ending, which follows the name of either topic: `key`, `value` or a record's name.
    """

    def __init__(
        self,
        registry: Registry,
        topic: str,
        target: str,
        pacer: Pacer,
        reporting: Callable[[str], AbstractContextManager[None]],
        *,
        is_dlq: bool = False,
    ) -> None:
        self._registry = registry
        self._topic = topic
        self._target = target
        self._is_dlq = is_dlq
        self._majors: Sequence[Major] = ()
        self._contents = cache(lambda subject: SubjectContents(registry, subject, pacer.clock, deleted=False))
        self._keys = SubjectContents(registry, key_subject(topic), pacer.clock)
        self._pace = partial(pacer.wait, slow=False)
        self._reporting = reporting
        self._tried: set[Forwarded] = set()
        self._strays = 0
        self._has_warned = False
        self._owed: dict[Forwarded, Schema | None] = {}
        self._used: dict[Forwarded, Schema | None] = {}

    def due_first(self, forwarded: Sources, majors: Sequence[Major]) -> Sources:
        """Those to write before their records are committed."""
        if majors is not self._majors:  # A rollback deletes schemas that a later version may bring back.
            self._majors, self._tried = majors, {each for each in self._tried.copy() if each.is_key}
        new = {each: source for each, source in forwarded.items() if each not in self._tried}
        _remember(self._used, {each: forwarded[each] for each in forwarded.keys() - new.keys()})
        if self._strays + sum(each.is_key for each in new) <= _MOST_STRAYS or not self._strays:
            return new
        doubtful = {each: None for each in new if each.is_key and each.schema not in self._keys.schemas}
        _remember(self._owed, doubtful)
        return {each: source for each, source in new.items() if each not in doubtful}

    def take_owed(self) -> Sources:
        """Those that failed, and keys that were not waited for."""
        owed, self._owed = self._owed, {}
        return owed.copy()

    def take_used(self) -> Sources:
        """Those that records have named since the last call. Their subject may have been deleted since."""
        used, self._used = self._used, {}
        return used

    def write(self, forwarded: Sources, *, is_recheck: bool = False) -> None:
        """A failure is reported and owed, and never raised."""
        keys = [each for each in forwarded if each.is_key]
        by_ending = {KEY: self._framed(keys) if keys else {}}
        values = {each: source for each, source in forwarded.items() if source and not each.is_key}
        self._tried.update(by_ending[KEY], values)
        for each, source in values.items():
            with self._owing({} if is_recheck else {each: source}, f"schemas are not yet mirrored for {self._target}"):
                for ending in self._endings(each.schema, source):
                    by_ending.setdefault(ending, {})[each] = source
        for ending, sources in by_ending.items():
            subject, owed = f"{self._target}-{ending}", {each: forwarded[each] for each in sources if not is_recheck}
            with self._owing(owed, f"schemas are not yet under {subject} in their order"):
                if any(is_recheck or not self._holds(subject, each) for each in sources.values()):
                    self._write_in_order(sources, ending, is_recheck=is_recheck)

    @contextmanager
    def _owing(self, owed: Sources, consequence: str) -> Iterator[None]:
        try:
            with self._reporting(consequence):
                yield
        except RegistryError:
            self._owed |= owed

    def _endings(self, reference: SchemaRef, schema: Schema) -> list[str]:
        endings = [VALUE] * (names_by_topic(self._majors) and not self._is_dlq)
        if not names_by_record(self._majors):
            return endings
        self._pace()
        found = reference, schema.schema_type or "AVRO", self._registry.text(schema)
        if not self._is_dlq:
            return endings + record_names(*found, self._majors)
        # A rejected record can name any schema in the registry, so only the topic's own count.
        return [each for each in record_names(*found) if self._look_up(f"{self._topic}-{each}", schema)]

    def _write_in_order(self, sources: Mapping[Forwarded, Schema], ending: str, *, is_recheck: bool) -> None:
        subject, (held, source), is_key = f"{self._target}-{ending}", self._read(ending), ending == KEY
        rank, held_texts = ranks(source), {*map(text_of, held)}
        if is_recheck:
            lost = {each: schema for each, schema in sources.items() if identity(schema) not in held_texts}
            # One that the source lacks may have been rolled back, so only another record brings it back.
            sources = {each: schema for each, schema in lost.items() if identity(schema) in rank or not rank}
            self._tried -= lost.keys() - sources.keys()
        by_id = sorted(sources, key=lambda each: (isinstance(each.schema, str), each.schema))
        texts = [identity(sources[each]) for each in by_id]
        earlier = ahead_of(texts, source, held, () if is_key else self._majors)
        schemas = [*(each.source for each in earlier if each.source), *(sources[each] for each in by_id)]
        for schema in sorted(schemas, key=lambda each: rank.get(identity(each), 0)):
            outlasting_collisions(partial(self._register, subject, schema))
        if schemas and rank and held:  # An empty subject has been filled in order.
            held, source = self._read(ending)
        elif schemas:
            return
        if newest := misplaced(source, held):
            self._move_last(subject, newest, is_key=is_key)

    def _move_last(self, subject: str, schema: RegisteredSchema, *, is_key: bool) -> None:
        """To post it again is not enough. The source's subject keeps its id alive meanwhile."""
        try:
            self._pace()
            self._registry.delete(subject, schema.number)
        except RegistryError as fault:
            if not fault.is_absent:  # If it is, another worker is at it.
                log.warning("the latest schema of %s should be its version %d, but %s", subject, schema.number, fault)
        self._owed[owed := Forwarded(schema.id, is_key)] = schema.source
        outlasting_collisions(partial(self._register, subject, schema.source or schema.text))
        self._owed.pop(owed, None)

    def _holds(self, subject: str, schema: Schema) -> bool:
        try:
            return self._look_up(subject, schema)
        except RegistryError:
            return False  # The write says what is wrong.

    def _look_up(self, subject: str, schema: Schema) -> bool:
        self._pace()
        return self._registry.look_up(subject, schema) is not None

    def _read(self, ending: str) -> list[list[RegisteredSchema]]:
        """The target's first, so that the source is never behind what another worker has mirrored."""
        found = []
        for topic in (self._target, self._topic):
            try:
                found.append(self._contents(f"{topic}-{ending}").read(self._pace))
            except RegistryError as fault:
                if not fault.is_denial:
                    raise
                found.append([])
        return found

    def _framed(self, keys: Collection[Forwarded]) -> dict[Forwarded, Schema]:
        """A key may merely start with a zero byte, and then its id is another topic's, or nobody's."""
        unread = dict.fromkeys(keys)
        with (
            suppress(RegistryError),
            self._reporting(f"key schemas are not yet under {key_subject(self._target)}"),
        ):
            self._read_keys()
            unread = {}
        _remember(self._owed, unread)
        held = self._keys.schemas
        framed = {each: source for each in keys if each.schema in held and (source := held[each.schema].source)}
        strays = [each for each in keys if each not in framed and each not in self._tried]
        self._tried.update(strays[: max(0, _MOST_STRAYS - self._strays)])
        self._strays += len(strays)
        return framed

    def _read_keys(self) -> None:
        try:
            self._keys.read(self._pace)
        except RegistryError as fault:
            if not fault.is_denial:
                raise
            if not self._has_warned:  # It is no error where the keys have no schemas.
                log.warning("this login may not read %s, so no key schema is mirrored", self._keys.subject)
            self._has_warned = True

    def _register(self, subject: str, schema: Schema | str) -> None:
        self._pace()
        try:
            if self._registry.level(subject) != "NONE":
                self._pace()
                self._registry.set_level(subject, "NONE")
        except RegistryError as fault:
            if not fault.is_denial:  # Most schemas can be registered at any level.
                raise
        self._pace()
        self._registry.register(subject, schema)


def _remember(memory: dict[Forwarded, Schema | None], more: Sources) -> None:
    if len(memory) < _MOST_REMEMBERED:
        memory.update(more)

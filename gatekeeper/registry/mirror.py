"""Registers forwarded schemas under the valid topic's subjects, where Kafka Connect's sinks look them up."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import NamedTuple

from confluent_kafka.schema_registry import Schema

from gatekeeper.formats.records import SchemaRef
from gatekeeper.registry.client import Registry, RegistryError, outlasting_collisions
from gatekeeper.registry.entries import key_subject, value_subject
from gatekeeper.registry.pacing import Pacer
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
    """`reporting` is given the consequence of a failure within it. Only `write` blocks."""

    def __init__(
        self,
        registry: Registry,
        topic: str,
        valid_topic: str,
        pacer: Pacer,
        reporting: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._registry = registry
        self._valid_topic = valid_topic
        self._keys = SubjectContents(registry, key_subject(topic), pacer.clock)
        self._pace = partial(pacer.wait, slow=False)
        self._reporting = reporting
        self._tried: set[Forwarded] = set()
        self._strays = 0
        self._has_warned = False
        self._owed: dict[Forwarded, Schema | None] = {}
        self._used: dict[Forwarded, Schema | None] = {}

    def due_first(self, forwarded: Sources) -> Sources:
        """Those to write before their records are committed."""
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

    def write(self, forwarded: Sources) -> None:
        """A failure is reported and owed, and never raised."""
        sources = {each: source for each, source in forwarded.items() if source}
        if keys := [each for each in forwarded if each.is_key]:
            sources |= self._framed(keys)
        # Oldest first, so that the newest ends as the subject's latest.
        for each in sorted(sources, key=lambda each: (isinstance(each.schema, str), each.schema)):
            subject = (key_subject if each.is_key else value_subject)(self._valid_topic)
            try:
                with self._reporting(f"schema {each.schema} is not yet under {subject}"):
                    outlasting_collisions(partial(self._register, subject, sources[each]))
            except RegistryError:
                self._owed[each] = forwarded[each]
            self._tried.add(each)

    def _framed(self, keys: Collection[Forwarded]) -> dict[Forwarded, Schema]:
        """A key may merely start with a zero byte, and then its id is another topic's, or nobody's."""
        unread = dict.fromkeys(keys)
        with (
            suppress(RegistryError),
            self._reporting(f"key schemas are not yet under {key_subject(self._valid_topic)}"),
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

    def _register(self, subject: str, schema: Schema) -> None:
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

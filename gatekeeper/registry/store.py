"""Reading contracts' histories and data subjects from the registry."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from gatekeeper.registry.client import RegisteredSchema, Registry
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry

RELIST_SECONDS = 120


@dataclass(frozen=True)
class Subject:
    schemas: tuple[RegisteredSchema, ...] = ()
    """Oldest first."""
    level: str | None = None


@dataclass(frozen=True)
class _Version:
    text_hash: int
    entry: Entry | None


@dataclass(frozen=True)
class _Reading:
    versions: dict[int, _Version]
    history: ContractHistory
    listed_at: float


class ContractStore:
    """Fetches each entry once, for as long as its subject is the same one.

    A subject that is deleted and made again uses its numbers again. Each entry holds the time of its writing, so a
    newest entry that is unchanged vouches for those before it.
    """

    def __init__(self, registry: Registry, clock: Callable[[], float] = time.monotonic) -> None:
        self.registry = registry
        self._clock = clock
        self._readings: dict[str, _Reading] = {}

    def history(self, subject: str) -> ContractHistory:
        known = self._readings.get(subject)
        if known and self._is_current(subject, known):
            return known.history
        listed_at = self._clock()
        versions = self._versions(subject, known.versions if known else {})
        history = ContractHistory.of(subject, ((number, versions[number].entry) for number in sorted(versions)))
        self._readings[subject] = _Reading(versions, history, listed_at)
        return history

    def contract_subjects(self) -> list[str]:
        subjects = self.registry.subjects(SUBJECT_PREFIX)
        for gone in set(self._readings.copy()).difference(subjects):
            self._readings.pop(gone, None)
        return subjects

    def schemas(self, subject: str) -> tuple[RegisteredSchema, ...]:
        return tuple(self.registry.version(subject, number) for number in self.registry.versions(subject))

    def subject(self, name: str, compiled: str) -> Subject:
        """Most registries reformat what they store. The schema that they take `compiled` for is given that text."""
        schemas = self.schemas(name)
        if schemas and all(each.text != compiled for each in schemas):
            same = self.registry.look_up(name, compiled)
            schemas = tuple(replace(each, text=compiled) if each.id == same else each for each in schemas)
        return Subject(schemas, self.registry.level(name))

    def _is_current(self, subject: str, known: _Reading) -> bool:
        """One request. It misses only the deletion of an older version, which the next listing shows."""
        if not known.versions or known.history.unreadable or self._clock() >= known.listed_at + RELIST_SECONDS:
            return False
        latest, number = self.registry.find_version(subject, "latest"), known.history.last_number
        return latest is not None and (latest.number, hash(latest.text)) == (number, known.versions[number].text_hash)

    def _versions(self, subject: str, known: dict[int, _Version]) -> dict[int, _Version]:
        """Newest first: if the subject is made again meanwhile, the next read finds the newest one changed."""
        versions: dict[int, _Version] = {}
        is_vouched = False
        for number in reversed(self.registry.versions(subject)):
            before = known.get(number)
            if not (before and is_vouched):
                text = self.registry.version(subject, number).text
                if before and before.text_hash == hash(text):
                    is_vouched = before.entry is not None
                else:
                    before = _Version(hash(text), Entry.from_schema(text))
            versions[number] = before
        return versions

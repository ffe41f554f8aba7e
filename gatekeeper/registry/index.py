"""The index subject, which says when each contract last changed. A stored format: see docs/reference/stored-formats.md.

Workers poll it in place of every contract, and it names the contracts that a registry's listing leaves out. It is
only a pointer: a contract's own subject holds the truth.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from gatekeeper.registry.client import Registry, RegistryError, outlasting_collisions
from gatekeeper.registry.entries import SUBJECT_PREFIX
from gatekeeper.registry.schemas import RegisteredSchema

INDEX_SUBJECT = "gatekeeper.index"
WRITE_SECONDS = 10.0

_RECORD = {"type": "record", "name": "Index", "namespace": "gatekeeper", "fields": [{"name": "id", "type": "string"}]}
_ATTRIBUTE = "gatekeeper.index"
_MOST_RACING = 50

Stamps = Mapping[str, int]
"""By contract subject, a time in milliseconds that rises with each change."""


class IndexVersion(BaseModel):
    format: Literal["1"] = "1"
    after: int = 0
    """The subject's last version when this one was made. It holds all that those up to there hold."""
    contracts: dict[str, int] = {}
    """By subject, less its prefix."""

    def to_schema(self) -> str:
        return json.dumps(_RECORD | {_ATTRIBUTE: self.model_dump_json()})

    @classmethod
    def from_schema(cls, text: str) -> "IndexVersion":
        """Empty for a schema that is not an index in a format that this release knows."""
        try:
            return cls.model_validate_json(json.loads(text)[_ATTRIBUTE])
        except (ValueError, TypeError, KeyError):
            return cls()


def merged(parts: Iterable[Stamps]) -> dict[str, int]:
    """In whatever order racing jobs wrote, the latest stamp wins."""
    stamps: dict[str, int] = {}
    for part in parts:
        stamps |= {name: stamp for name, stamp in part.items() if stamp > stamps.get(name, -1)}
    return stamps


class IndexReader:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._last: tuple[RegisteredSchema | None, Stamps] = None, {}
        self.numbers: list[int] = []
        """The versions that the last answer was made from, newest first."""

    def read(self) -> Stamps:
        """One request, unless jobs have raced. Empty if there is no index, or this login may not read it."""
        try:
            latest = self._registry.version(INDEX_SUBJECT, "latest")
        except RegistryError as fault:
            if not (fault.is_denial or fault.status == 401):
                raise
            self._last, self.numbers = (None, {}), []
            return {}
        if latest != self._last[0]:
            versions = self._racing(latest)
            stamps = merged(each.contracts for each in versions.values())
            self._last, self.numbers = (latest, {SUBJECT_PREFIX + name: stamps[name] for name in stamps}), [*versions]
        return self._last[1]

    def _racing(self, latest: RegisteredSchema) -> dict[int, IndexVersion]:
        """The latest, and those that its writer had not seen."""
        versions = {latest.number: IndexVersion.from_schema(latest.text)}
        for number in range(latest.number - 1, max(versions[latest.number].after, latest.number - _MOST_RACING), -1):
            if found := self._registry.find_version(INDEX_SUBJECT, number):
                versions[number] = IndexVersion.from_schema(found.text)
        return versions


class IndexWriter:
    """Writes a run's first change at once and gathers the rest, so that 500 contracts don't make 500 versions."""

    def __init__(self, registry: Registry, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_denied = False
        self._registry = registry
        self._reader = IndexReader(registry)
        self._clock = clock
        self._due_at = float("-inf")
        self._times: dict[str, int] = {}
        self._changed: set[str] = set()

    def note(self, subject: str, time_ms: int, *, is_changed: bool) -> None:
        """`time_ms` is its newest entry's. One that is unchanged is written only if the index lags behind that."""
        self._times[subject] = time_ms
        if is_changed:
            self._changed.add(subject)
        if self._changed and self._clock() >= self._due_at:
            self._due_at = self._clock() + WRITE_SECONDS
            with suppress(RegistryError):  # The last flush tries again, and reports it.
                self.flush()

    def flush(self) -> None:
        try:
            if self._times and not self.is_denied:
                outlasting_collisions(self._write)
        except RegistryError as fault:
            if not (fault.is_denial or fault.status == 401):
                raise RegistryError(f"can't write to {INDEX_SUBJECT}, so run again: {fault}") from None
            self.is_denied = True
        self._times, self._changed = {}, set()

    def _write(self) -> None:
        before, replaced = self._reader.read(), self._reader.numbers
        # A stamp must rise even if this machine's clock is behind.
        stamps = merged([before, self._times, {subject: before.get(subject, 0) + 1 for subject in self._changed}])
        if stamps == before:
            return
        contracts = {subject.removeprefix(SUBJECT_PREFIX): stamp for subject, stamp in sorted(stamps.items())}
        version = IndexVersion(after=max(replaced, default=0), contracts=contracts)
        self._registry.register(INDEX_SUBJECT, version.to_schema())
        with suppress(RegistryError):  # They only count towards a quota, and the login may not be allowed to delete.
            for number in replaced:
                self._registry.purge(INDEX_SUBJECT, number)

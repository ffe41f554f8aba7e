"""Reading all of a subject's versions, each only once, where a listing may be cut short."""

from collections.abc import Callable, Mapping

from gatekeeper.formats.records import SchemaRef
from gatekeeper.registry.client import MOST_VERSIONS_LISTED, Registry
from gatekeeper.registry.schemas import RegisteredSchema

Numbered = Mapping[int, RegisteredSchema]


def read_versions(
    registry: Registry,
    subject: str,
    known: Numbered,
    latest: RegisteredSchema | None = None,
    *,
    deleted: bool = False,
    pace: Callable[[], None] = lambda: None,
) -> Numbered:
    """Oldest first. A subject that is deleted and made again uses its numbers again, so a known version is
    fetched again until one is found unchanged, which vouches for those before it.
    """
    pace()
    numbers = registry.versions(subject, deleted=deleted)
    if is_cut := len(numbers) == MOST_VERSIONS_LISTED or bool(latest and latest.number not in numbers):
        latest = latest or registry.version(subject, "latest")
        numbers = list(range(1, latest.number + 1))
    versions: dict[int, RegisteredSchema] = {}
    is_vouched = False
    for number in reversed(numbers):
        found = latest if latest and latest.number == number else known.get(number) if is_vouched else None
        if not found:
            pace()
            found = (registry.find_version if is_cut else registry.version)(subject, number, deleted=deleted)
        if found:
            is_vouched |= found == known.get(number)
            versions[number] = found
    return dict(sorted(versions.items()))


class SubjectContents:
    """The schemas that one subject holds. Soft-deleted ones are among them if `deleted`, as records may name them."""

    def __init__(self, registry: Registry, subject: str, clock: Callable[[], float], *, deleted: bool = True) -> None:
        self.subject = subject
        self.schemas: Mapping[SchemaRef | None, RegisteredSchema] = {}
        """By id and by GUID, as last read. Empty if the subject is missing, or hidden by a 404."""
        self._registry = registry
        self._clock = clock
        self._deleted = deleted
        self._versions: Numbered = {}
        self._trusted_until = float("-inf")

    def read(self, pace: Callable[[], None]) -> list[RegisteredSchema]:
        """Oldest first. A subject made again may end in the same schema, so what is known lasts a second a version."""
        known = self._versions if self._clock() < self._trusted_until else {}
        self._versions = read_versions(self._registry, self.subject, known, deleted=self._deleted, pace=pace)
        if not known:
            self._trusted_until = self._clock() + len(self._versions)
        self.schemas = {name: each for each in self._versions.values() for name in (each.id, each.guid)}
        return list(self._versions.values())

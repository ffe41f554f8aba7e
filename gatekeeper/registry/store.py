"""Reading contracts' histories and data subjects from the registry."""

from dataclasses import dataclass, replace

from gatekeeper.registry.client import RegisteredSchema, Registry
from gatekeeper.registry.entries import SUBJECT_PREFIX, ContractHistory, Entry


@dataclass(frozen=True)
class Subject:
    schemas: tuple[RegisteredSchema, ...] = ()
    """Oldest first."""
    level: str | None = None


class ContractStore:
    """A registry never changes a stored version, so each entry is fetched once."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._entries: dict[str, dict[int, Entry | None]] = {}

    def history(self, subject: str) -> ContractHistory:
        known = self._entries.get(subject, {})
        numbers = self.registry.versions(subject)
        self._entries[subject] = entries = {
            number: known[number] if number in known else Entry.from_schema(self.registry.version(subject, number).text)
            for number in numbers
        }
        return ContractHistory.of(subject, entries.items())

    def contract_subjects(self) -> list[str]:
        subjects = self.registry.subjects(SUBJECT_PREFIX)
        self._entries = {subject: self._entries.get(subject, {}) for subject in subjects}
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

"""Where the registry holds the schemas of a topic's types, which shows its producers' subject strategy."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatekeeper.contract.model.contract import SubjectStrategy
from gatekeeper.formats.languages import subject_name
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import writer_schema
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.mirror_names import record_names
from gatekeeper.registry.schemas import RegisteredSchema

_VERSIONS_READ = 50


class SubjectVersion(NamedTuple):
    subject: str
    schema: RegisteredSchema
    writer: WriterSchema

    @property
    def names(self) -> list[str]:
        """The full names of the types that records may have."""
        if self.writer.format == "json":
            return record_names(self.schema.id, "JSON", self.schema.text)
        return [each.full_name for each in self.writer.branches or (self.writer,) if each.full_name]


class TopicSubjects:
    def __init__(self, registry: Registry, topic: str) -> None:
        self._registry, self._topic = registry, topic
        self._versions: dict[str, list[SubjectVersion]] = {}

    def strategy(self, types: Mapping[str, Counter[SchemaRef]]) -> SubjectStrategy:
        """The one whose subjects hold the most records' very schemas, or else their types' names.

        `types` counts the records of each full name, by their schemas.
        """

        def held(strategy: SubjectStrategy) -> tuple[int, int]:
            by_id = by_name = 0
            for name, each in types.items():
                versions = self._holding(strategy, name)
                known = {it for version in versions for it in (version.schema.id, version.schema.guid)}
                by_id += sum(count for schema, count in each.items() if schema in known)
                by_name += each.total() * bool(versions)
            return by_id, by_name

        if not types:
            return SubjectStrategy.TOPIC if self.latest() or not self.listed() else SubjectStrategy.TOPIC_RECORD
        if held(SubjectStrategy.TOPIC)[0] == sum(each.total() for each in types.values()):
            return SubjectStrategy.TOPIC
        return max(SubjectStrategy, key=held)

    def newest(self, strategy: SubjectStrategy, name: str) -> SubjectVersion | None:
        """The newest version that has the type."""
        return next(iter(self._holding(strategy, name)), None)

    def latest(self) -> SubjectVersion | None:
        """Of the topic's own subject."""
        return next(iter(self._read(value_subject(self._topic))), None)

    def listed(self) -> list[str]:
        """The types that have a subject of this topic's, by TopicRecordNameStrategy."""
        prefix = f"{self._topic}-"
        names = (each.removeprefix(prefix) for each in self._registry.subjects(prefix))
        return [each for each in names if "-" not in each and self._holding(SubjectStrategy.TOPIC_RECORD, each)]

    def _holding(self, strategy: SubjectStrategy, name: str) -> list[SubjectVersion]:
        return [each for each in self._read(subject_name(strategy, self._topic, name)) if name in each.names]

    def _read(self, subject: str) -> list[SubjectVersion]:
        """Newest first."""
        if subject not in self._versions:
            try:
                self._versions[subject] = list(self._fetch(subject))
            except RegistryError as fault:
                # A login may be refused the subjects of a strategy that nobody uses.
                if not fault.is_denial or subject == value_subject(self._topic):
                    raise
                self._versions[subject] = []
        return self._versions[subject]

    def _fetch(self, subject: str) -> Iterator[SubjectVersion]:
        for number in reversed(self._registry.versions(subject)[-_VERSIONS_READ:]):
            if (found := self._registry.find_version(subject, number)) and found.source:
                writer = writer_schema(found.id, found.source.schema_type or "AVRO", found.text)
                yield SubjectVersion(subject, found, writer)

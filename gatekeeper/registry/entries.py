"""A contract's subject, whose entries are its history. A stored format: see docs/reference/stored-formats.md."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict
from semver import Version

from gatekeeper.contract.model.contract import DataContract, major_of
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.contract.model.references import with_targets
from gatekeeper.contract.model.rules import Target
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.formats.languages import CompiledSchema, compiled_schemas

SUBJECT_PREFIX = "gatekeeper.contract."

_RECORD = {
    "type": "record",
    "name": "Contract",
    "namespace": "gatekeeper",
    "fields": [{"name": "id", "type": "string"}],
}
_ATTRIBUTE_PREFIX = "gatekeeper."
_HELD_AS_JSON = ("after", "time_ms", "effective_ms", "variables", "schema_ids", "adopted", "subjects", "references")


def contract_subject(contract_id: str) -> str:
    """Registries disagree on other characters, so each becomes `_x` and its code. No two ids share a subject."""
    return SUBJECT_PREFIX + re.sub(
        r"_(?=x[0-9a-f])|[^A-Za-z0-9._-]", lambda found: f"_x{ord(found[0]):x}_", contract_id
    )


def value_subject(topic: str) -> str:
    return f"{topic}-value"


def key_subject(topic: str) -> str:
    return f"{topic}-key"


def holding_subject(topic: str, major: str) -> str:
    """Keeps the ids of a major's schemas readable while they are not in the topic's own subject."""
    return f"gatekeeper.schemas.{topic}.{major}"


class TopicSubject(NamedTuple):
    """A subject that holds schemas of a topic's values."""

    topic: str
    name: str

    @property
    def is_whole_topic(self) -> bool:
        """Whether it is `<topic>-value`, and not that of one record's name."""
        return self.name == value_subject(self.topic)

    @property
    def is_shared(self) -> bool:
        """Named after a record alone, so any topic's producers may use it. No record's name has a hyphen."""
        return not self.name.startswith(f"{self.topic}-")

    @property
    def title(self) -> str:
        return self.topic if self.is_whole_topic else f"{self.name.removeprefix(f'{self.topic}-')} on {self.topic}"

    def on(self, topic: str) -> str:
        """Its name for the consumers of another topic that has the same records."""
        return self.name if self.is_shared else topic + self.name.removeprefix(self.topic)


class SubjectEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: int | None
    """None only until the schema is written."""
    adopted: bool = False


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal["1"] = "1"
    kind: Literal["release", "retirement"]
    id: str
    version: str
    """For a retirement, the newest version of the major that it ends."""
    after: int
    """The subject's last version when this entry was checked. It is void if another got in between."""
    time_ms: int
    effective_ms: int = 0
    text: str = ""
    encoding: str = "utf-8"
    variables: dict[str, str] = {}
    schema_ids: dict[str, int | None] = {}
    """Every topic, with its schema's id in `<topic>-value`. None if Gatekeeper keeps none there."""
    adopted: list[str] = []
    """Topics whose subjects still hold only the schemas that they came with."""
    subjects: dict[str, dict[str, SubjectEntry]] | None = None
    """By topic and subject, for the topics whose subjects are named after their records."""
    owner: str | None = None
    """The contract's, so that a list of hundreds needs none of them parsed. Older entries lack it."""
    references: dict[str, Target] | None = None
    """By `reference_name`. Any other reference is only written."""

    @cached_property
    def semver(self) -> Version:
        return Version.parse(self.version)

    @property
    def major(self) -> str:
        return major_of(self.semver)

    @property
    def source(self) -> ContractFile:
        return ContractFile(self.text, self.encoding)

    @cached_property
    def contract(self) -> DataContract:
        """Raises RefusalError if the stored text doesn't load."""
        result = read_contract(self.source.text, self.variables, is_registered=True)
        if not result.contract:
            cause = next(finding for finding in result.findings if finding.severity == "error")
            message = (
                f"the registered version {self.version} can't be read (line {cause.position.line}: {cause.message})"
            )
            raise RefusalError(Position(), Code.UNREADABLE_ENTRY, message)
        return with_targets(result.contract, self.references or {})

    @cached_property
    def _compiled(self) -> dict[TopicSubject, CompiledSchema]:
        return schemas_by_subject(self.contract)

    def compiled(self, subject: TopicSubject) -> CompiledSchema | None:
        """Raises RefusalError if the stored text doesn't load."""
        return self._compiled.get(subject)

    def ids_on(self, topic: str) -> dict[TopicSubject, int]:
        named = (self.subjects or {}).get(topic, {})
        ids = {value_subject(topic): self.schema_ids.get(topic)} | {name: each.id for name, each in named.items()}
        return {TopicSubject(topic, name): each for name, each in ids.items() if each is not None}

    def schema_id(self, subject: TopicSubject) -> int | None:
        return self.ids_on(subject.topic).get(subject)

    def has_adopted(self, subject: TopicSubject) -> bool:
        named = (self.subjects or {}).get(subject.topic, {}).get(subject.name)
        return named.adopted if named else subject.is_whole_topic and subject.topic in self.adopted

    def with_ids(self, ids: Mapping[TopicSubject, int | None]) -> "Entry":
        return self.with_schemas(ids, [*filter(self.has_adopted, ids)])

    def with_schemas(self, ids: Mapping[TopicSubject, int | None], adopted: Collection[TopicSubject]) -> "Entry":
        named: dict[str, dict[str, SubjectEntry]] = {}
        for subject in (each for each in ids if not each.is_whole_topic):
            named.setdefault(subject.topic, {})[subject.name] = SubjectEntry(
                id=ids[subject], adopted=subject in adopted
            )
        whole = {subject.topic: each for subject, each in ids.items() if subject.is_whole_topic}
        topics = [each.topic for each in adopted if each.is_whole_topic]
        return self.model_copy(
            update={"schema_ids": self.schema_ids | whole, "adopted": topics, "subjects": named or None}
        )

    def shares_topic(self, other: "Entry") -> bool:
        return not self.schema_ids.keys().isdisjoint(other.schema_ids)

    def to_schema(self) -> str:
        stated = self.model_dump(exclude_none=True)
        values = {name: json.dumps(value) if name in _HELD_AS_JSON else value for name, value in stated.items()}
        return json.dumps(_RECORD | {_ATTRIBUTE_PREFIX + name: value for name, value in values.items()})

    @classmethod
    def from_schema(cls, text: str) -> "Entry | None":
        """None for a schema that is not an entry in a format that this release knows."""
        try:
            values = {name.removeprefix(_ATTRIBUTE_PREFIX): value for name, value in json.loads(text).items()}
            entry = cls.model_validate(
                {name: json.loads(value) if name in _HELD_AS_JSON else value for name, value in values.items()}
            )
        except (ValueError, TypeError, AttributeError):
            return None
        return entry if Version.is_valid(entry.version) else None


def schemas_by_subject(contract: DataContract) -> dict[TopicSubject, CompiledSchema]:
    schemas = (each for topic in contract.topics for each in compiled_schemas(topic))
    return {TopicSubject(each.topic.name, each.subject): each for each in schemas}


@dataclass(frozen=True)
class ContractHistory:
    subject: str
    entries: tuple[Entry, ...] = ()
    """Those that count, oldest first."""
    last_number: int = 0
    unreadable: tuple[int, ...] = ()
    accepted_number: int = 0
    """That of the last entry that counts. An entry that was checked before it is void."""

    @classmethod
    def of(cls, subject: str, numbered: Iterable[tuple[int, Entry | None]]) -> "ContractHistory":
        """A registry stores every racing write. The first wins, and every reader ignores the rest."""
        entries: list[Entry] = []
        unreadable, accepted_number, number = [], 0, 0
        for number, entry in numbered:
            if entry is None or contract_subject(entry.id) != subject:
                unreadable.append(number)
            elif entry.after >= accepted_number and all(
                (entry.kind, entry.semver) != (each.kind, each.semver) for each in entries
            ):
                entries.append(entry)
                accepted_number = number
        return cls(subject, tuple(entries), number, tuple(unreadable), accepted_number)

    def followed_by(self, entry: Entry) -> "ContractHistory":
        return ContractHistory(self.subject, (*self.entries, entry), self.last_number + 1)

    def precedes(self, other: "ContractHistory") -> bool:
        """Whether the other is this one with more entries."""
        return len(self.entries) < len(other.entries) and self.entries == other.entries[: len(self.entries)]

    def check_readable(self) -> None:
        if self.unreadable:
            message = f"version {self.unreadable[0]} of the subject {self.subject} is in an unknown format"
            raise RefusalError(Position(), Code.UNREADABLE_ENTRY, message, "upgrade Gatekeeper, or delete that version")

    @cached_property
    def releases(self) -> list[Entry]:
        return sorted((entry for entry in self.entries if entry.kind == "release"), key=lambda entry: entry.semver)

    @cached_property
    def majors(self) -> dict[str, list[Entry]]:
        """Each major's releases, oldest first."""
        majors: dict[str, list[Entry]] = {}
        for release in self.releases:
            majors.setdefault(release.major, []).append(release)
        return majors

    @cached_property
    def retirements(self) -> dict[str, Entry]:
        return {entry.major: entry for entry in self.entries if entry.kind == "retirement"}

    @cached_property
    def live_majors(self) -> dict[str, list[Entry]]:
        return {major: releases for major, releases in self.majors.items() if major not in self.retirements}

    @cached_property
    def rolled_back(self) -> set[str]:
        """The retired majors that left an older one in effect. Their numbers are spent, and they count for no more."""
        live: dict[str, Entry] = {}
        retired: list[Entry] = []
        found = set()
        for entry in self.entries:
            if entry.kind == "release":
                live[entry.major] = entry
            elif ended := live.pop(entry.major, None):
                retired.append(ended)
                in_effect = [each.semver for each in live.values() if each.effective_ms <= entry.time_ms]
                newest = max(in_effect or sorted(each.semver for each in live.values())[:1], default=None)
                for each in (each for each in retired if newest and each.semver > newest):
                    sharing = [other.semver for other in live.values() if other.shares_topic(each)]
                    if not sharing or min(sharing) < each.semver:  # Otherwise a newer major has its topic now.
                        found.add(each.major)
        return found

    @cached_property
    def standing(self) -> list[Entry]:
        """The releases that were not rolled back."""
        return [release for release in self.releases if release.major not in self.rolled_back]

    @cached_property
    def topics(self) -> set[str]:
        """Each that any release has had."""
        return {topic for release in self.releases for topic in release.schema_ids}

    @property
    def live_topics(self) -> set[str]:
        return {topic for releases in self.live_majors.values() for topic in releases[-1].schema_ids}

    def subjects_of(self, topics: Iterable[str]) -> list[TopicSubject]:
        """Each in which any release has had a schema."""
        return sorted({each for topic in topics for release in self.releases for each in release.ids_on(topic)})

    def start_ms(self, major: str) -> int:
        """When it takes effect. To retire every major before it cuts its notice short."""
        first, newest = self.majors[major][0], self.majors[major][-1]
        older = [each for each, releases in self.majors.items() if releases[0].semver < first.semver]
        older = [each for each in older if self.majors[each][-1].shares_topic(newest)] or older
        if not older or any(each not in self.retirements for each in older):
            return newest.effective_ms
        last_ms = max(self.retirements[each].time_ms for each in older)
        return min(newest.effective_ms, max(last_ms, first.time_ms))

    def baseline(self, version: Version) -> Entry | None:
        """What a version is compared with: the newest of its own major, else the newest that stands."""
        releases = self.majors.get(major_of(version)) or self.standing
        return releases[-1] if releases else None

    def release(self, contract_id: str, version: str | None) -> Entry:
        """That version, or the highest that is live, else the highest that stands. Raises RefusalError for none."""
        if version is None:
            self.check_readable()
            found = [releases[-1] for releases in self.live_majors.values()] or self.standing
        else:
            found = [each for each in self.releases if version in (each.version, f"v{each.version}")]
        if found:
            return found[-1]
        known = ", ".join(each.version for each in self.releases)
        lack = f"has no version {version} (registered: {known})" if known else "is not registered"
        raise RefusalError(Position(), Code.NOT_REGISTERED, f"{contract_id} {lack}")

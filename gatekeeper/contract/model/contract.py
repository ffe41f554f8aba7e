"""A contract, as the rest of the product sees it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from semver import Version

from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.findings import Position
from gatekeeper.contract.model.rules import (
    Key,
    OnlyWritten,
    RecordKey,
    Rule,
    Test,
    is_about_topic,
)
from gatekeeper.contract.model.service_levels import StatedLevel

FORMAT_NAMES = ["avro", "json", "protobuf"]
"""Each is a folder in `gatekeeper/formats`."""


class Envelope(StrEnum):
    """What a record's value holds around the object that the contract describes."""

    NONE = "none"
    CONNECT = "connect"
    DEBEZIUM = "debezium"


class SubjectStrategy(StrEnum):
    """How producers name their subjects, by the names of Confluent's serializers."""

    TOPIC = "TopicNameStrategy"
    TOPIC_RECORD = "TopicRecordNameStrategy"
    RECORD = "RecordNameStrategy"


def major_of(version: Version) -> str:
    """Under 1.0.0 each minor is a major of its own."""
    return str(version.major) if version.major else f"0.{version.minor}"


def key_of(rule: Rule) -> Key | None:
    """The key that a rule needs remembered, whether it blocks a duplicate or counts it."""
    return key if isinstance(key := rule.record_test, Key) else None


def _on_table(rule: Rule) -> Test:
    if key := rule.foreign_key:
        return key.written
    if isinstance(rule.test, RecordKey):
        return OnlyWritten("only a Kafka record has a key")
    return OnlyWritten("it is about a topic, and not about its rows") if is_about_topic(rule.test) else rule.test


@dataclass(frozen=True)
class Topic:
    """One object of the contract's `schema`, or all the objects that share a topic.

    In that case each is one of `event_types`, and this holds all their rules, but no field.
    """

    name: str
    format: str
    record: Field
    rules: tuple[Rule, ...]
    primary_key: tuple[Path, ...] = ()
    changelog: bool | None = None
    """None leaves it to the topic's cleanup policy."""
    is_unique_by_partition: bool = False
    rejects_unknown_fields: bool = False
    encoding: str = ""
    """Python's name for the one that its server states. With none, it is UTF-8."""
    declared_elsewhere: frozenset[Path] = frozenset()
    """The fields of the other live majors. A producer that is moving between two sends both, which is no drift."""
    service_levels: tuple[StatedLevel, ...] = ()
    envelope: Envelope = Envelope.NONE
    subject_strategy: SubjectStrategy = SubjectStrategy.TOPIC
    event_type: str = ""
    """The object's name, where it is one of its topic's event types."""
    event_type_field: Path = ()
    """Where a JSON document names its type."""
    event_types: tuple["Topic", ...] = ()
    position: Position = field(default=Position(), compare=False)

    @property
    def objects(self) -> tuple["Topic", ...]:
        """Those that have fields."""
        return self.event_types or (self,)

    @property
    def record_keys(self) -> list[RecordKey]:
        return [rule.test for rule in self.rules if isinstance(rule.test, RecordKey)]

    def as_table(self) -> "Topic":
        """One object as a file or a frame holds it: bare rows, which have no Kafka keys."""
        rules = (replace(rule, test=_on_table(rule)) for rule in self.rules)
        return replace(self, name=self.event_type or self.name, rules=tuple(rules), envelope=Envelope.NONE)

    def object_named(self, event_type: str) -> "Topic":
        """Itself, for a rule that belongs to no one type."""
        return next((each for each in self.event_types if each.event_type == event_type), self)

    @property
    def title(self) -> str:
        return f"{self.event_type} on {self.name}" if self.event_type else self.name

    @property
    def uses_avro(self) -> bool:
        """Whether its producers write with the Avro schema that it compiles to."""
        return self.format == "avro" and self.envelope is not Envelope.DEBEZIUM

    def forbids_updates(self, rule: Rule) -> bool:
        """Whether the rule is uniqueness of the primary key, which a changelog is free of."""
        key = key_of(rule)
        return key is not None and any(
            key.scope == each.event_type and set(key.reads) == set(each.primary_key) for each in self.objects
        )

    def is_changelog(self, *, compacted: bool) -> bool:
        return compacted if self.changelog is None else self.changelog

    def active_rules(self, *, compacted: bool) -> tuple[Rule, ...]:
        changelog = self.is_changelog(compacted=compacted)
        return tuple(rule for rule in self.rules if not (changelog and self.forbids_updates(rule)))

    def is_topic_wide(self, *, compacted: bool) -> bool:
        """Whether keys are compared across partitions. That takes one worker, which a mere warning is not worth."""
        return not self.is_unique_by_partition and any(
            rule.blocks and isinstance(rule.test, Key) for rule in self.active_rules(compacted=compacted)
        )


@dataclass(frozen=True)
class DataContract:
    id: str
    name: str
    version: Version
    status: str
    owner: str
    topics: tuple[Topic, ...]
    promises: tuple[Rule, ...] = ()
    """What is only written, and belongs to no one topic."""
    notice_ms: int = 0
    effective_from_ms: int | None = None
    notes: str = ""
    support: str = field(default="", compare=False)
    """Its support channels, as text for people to read."""
    positions: dict[str, Position] = field(default_factory=dict, compare=False)
    """Of top-level keys and contract-wide settings."""

    @property
    def major(self) -> str:
        return major_of(self.version)

    @property
    def objects(self) -> tuple[Topic, ...]:
        return tuple(each for topic in self.topics for each in topic.objects)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*(rule for topic in self.topics for rule in topic.rules), *self.promises)

    def topic(self, name: str) -> Topic | None:
        return next((topic for topic in self.topics if topic.name == name), None)

    def position(self, key: str) -> Position:
        return self.positions.get(key, Position())

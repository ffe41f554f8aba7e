"""The schemas that a topic compiles to, and how two schemas compare, whatever language they are written in."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from gatekeeper.contract.model.contract import DataContract, Envelope, SubjectStrategy, Topic
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.formats.avro.schema import compatibility
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.schema.event_types import CompiledUnion, branch_conflicts
from gatekeeper.formats.avro.schema.flat import without_docs


class SchemaText(Protocol):
    @property
    def schema_type(self) -> str:
        """As a registry names it."""

    @property
    def text(self) -> str: ...


class Language(Protocol):
    schema_type: str
    suffix: str
    is_registered_whole: bool
    """Whether serializers look up a topic's whole schema, even under the subject of one of its types."""
    levels: tuple[str, ...]
    """The compatibility levels that a subject may be given, strictest first. Only the first is transitive."""

    def text(self, topic: Topic, *, docs: bool) -> str: ...

    def conflicts(self, level: str, new: str, olds: Sequence[str]) -> list[str]: ...

    def breaks(self, new: str, old: str) -> list[str]: ...


class AvroLanguage:
    schema_type = "AVRO"
    suffix = ".avsc"
    is_registered_whole = False
    levels: tuple[str, ...] = ("FULL_TRANSITIVE", "FULL", "BACKWARD", "FORWARD", "NONE")

    def text(self, topic: Topic, *, docs: bool) -> str:
        schema = CompiledUnion(topic.event_types).schema if topic.event_types else avro_schema(topic)
        return json.dumps(schema, indent=2) if docs else json.dumps(without_docs(schema), sort_keys=True)

    def conflicts(self, level: str, new: str, olds: Sequence[str]) -> list[str]:
        return compatibility.conflicts(level, new, olds)

    def breaks(self, new: str, old: str) -> list[str]:
        return branch_conflicts(new, old)


class ProtobufLanguage:
    """Google's library is loaded only for a topic that needs it."""

    schema_type = "PROTOBUF"
    suffix = ".proto"
    is_registered_whole = True
    # To a registry, a new message is not forward compatible.
    levels: tuple[str, ...] = ("BACKWARD_TRANSITIVE", "BACKWARD", "NONE")

    def text(self, topic: Topic, *, docs: bool) -> str:
        from gatekeeper.formats.protobuf.schema.compiler import proto_text

        return proto_text(topic, docs=docs)

    def conflicts(self, level: str, new: str, olds: Sequence[str]) -> list[str]:
        from gatekeeper.formats.protobuf.schema.compatibility import conflicts as wire_conflicts

        return wire_conflicts(new, olds)

    def breaks(self, new: str, old: str) -> list[str]:
        return self.conflicts("FULL", new, [old])


_BY_FORMAT: dict[str, Language] = {"avro": AvroLanguage(), "protobuf": ProtobufLanguage()}
_BY_TYPE = {each.schema_type: each for each in _BY_FORMAT.values()}


@dataclass(frozen=True, eq=False)
class CompiledSchema:
    subject: str
    topic: Topic
    """What the subject is for: a whole topic, or one of its event types."""
    contents: Topic
    """What the text describes, which may be more."""

    @property
    def schema_type(self) -> str:
        return _BY_FORMAT[self.topic.format].schema_type

    @property
    def suffix(self) -> str:
        return _BY_FORMAT[self.topic.format].suffix

    @property
    def file_name(self) -> str:
        """The same for subjects that have the same text."""
        part = f"-{self.contents.record.full_type_name}" if self.contents.event_type else ""
        return f"{self.topic.name}{part}{self.suffix}"

    @cached_property
    def text(self) -> str:
        """What `compile` writes and `register` stores; some registries match it character by character."""
        return _BY_FORMAT[self.topic.format].text(self.contents, docs=True)

    @cached_property
    def wire_shape(self) -> str:
        """Equal for two schemas that differ only in their docs."""
        return _BY_FORMAT[self.topic.format].text(self.contents, docs=False)


def compiled_schemas(topic: Topic) -> list[CompiledSchema]:
    """One for each subject. JSON has no schema, and Debezium writes that of its envelope itself."""
    if topic.format not in _BY_FORMAT or topic.envelope is Envelope.DEBEZIUM:
        return []
    parts = [topic] if topic.subject_strategy is SubjectStrategy.TOPIC else topic.objects
    is_whole = _BY_FORMAT[topic.format].is_registered_whole
    subjects = (subject_name(topic.subject_strategy, topic.name, each.record.full_type_name) for each in parts)
    return [CompiledSchema(name, each, topic if is_whole else each) for name, each in zip(subjects, parts, strict=True)]


def subject_name(strategy: SubjectStrategy, topic: str, full_name: str) -> str:
    """Where Confluent's serializers look for the schema of a value whose type has this name."""
    if strategy is SubjectStrategy.RECORD:
        return full_name
    return f"{topic}-{full_name if strategy is SubjectStrategy.TOPIC_RECORD else 'value'}"


def levels(schema_type: str) -> tuple[str, ...]:
    """Those that a subject may be given, strictest first. Only the first is transitive."""
    return _BY_TYPE.get(schema_type, _BY_FORMAT["avro"]).levels


def conflicts(level: str, new: SchemaText, olds: Sequence[SchemaText]) -> list[str]:
    """Why a registry at this level would refuse the new schema after those, oldest first."""
    compared = [] if level == "NONE" else olds if level.endswith("_TRANSITIVE") else olds[-1:]
    if foreign := [why for each in compared for why in _incomparable(new, each)]:
        return foreign
    return _BY_TYPE[new.schema_type].conflicts(level, new.text, [each.text for each in compared]) if compared else []


def breaks(new: SchemaText, olds: Sequence[SchemaText]) -> list[str]:
    """Why the new schema and one of the old can't read each other's records. An added event type is no reason."""
    return [
        why for old in olds for why in _incomparable(new, old) or _BY_TYPE[new.schema_type].breaks(new.text, old.text)
    ]


def name_clashes(contract: DataContract) -> Iterator[Finding]:
    """Different types with one name, where that name stands for one: in a union, or as a subject."""
    by_subject: dict[str, CompiledSchema] = {}
    for schema in (each for topic in contract.topics for each in compiled_schemas(topic)):
        topic, first = schema.topic, by_subject.setdefault(schema.subject, schema)
        if topic.uses_avro and topic.event_types:
            yield from CompiledUnion(topic.event_types).faults
        if first is not schema and first.wire_shape != schema.wire_shape:
            message = f"{first.topic.title} and {topic.title} differ, but would share the subject {schema.subject}"
            yield error(topic.position, Code.DUPLICATE_NAME, message, "make them the same, or rename one's type")


def _incomparable(new: SchemaText, old: SchemaText) -> list[str]:
    if new.schema_type != old.schema_type:
        return [f"it is {new.schema_type}, and an earlier schema is {old.schema_type}"]
    return [] if new.schema_type in _BY_TYPE else [f"schemas of the type {new.schema_type} can't be compared"]

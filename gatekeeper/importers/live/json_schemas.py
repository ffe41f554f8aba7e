"""The JSON Schemas that a registry has for a topic: in its subject, and as its records name them."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import SubjectStrategy
from gatekeeper.errors import UsageError
from gatekeeper.formats.records import SchemaRef
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.json_schema.schema import json_schema_draft, json_types_draft
from gatekeeper.importers.live.documents import DocumentGroup, EventTypes
from gatekeeper.importers.live.subjects import TopicSubjects
from gatekeeper.importers.subject import add_marks, json_references, parsed_json, registered_draft
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.mirror_names import record_names


class JsonSchemas:
    def __init__(self, registry: Registry, topic: str, documents: DocumentGroup) -> None:
        self._registry, self._topic, self._documents = registry, topic, documents
        self._latest = registry.find_version(value_subject(topic), "latest")
        self._named = {each: registry.schema(each) for each in documents.schemas}

    def draft(self, types: EventTypes | None) -> Draft | None:
        """None if there is no schema. Raises UsageError if they give no draft."""
        if types and (schemas := self._of_each(types)):
            return json_types_draft({name: self._read(each) for name, each in schemas.items()}, types[0], self._topic)
        subject, latest, common = value_subject(self._topic), self._latest, self._common()
        if latest and latest.source and latest.schema_type == "JSON":
            origin, chosen = f"{subject}, version {latest.number}", latest.source
        elif common:
            origin, chosen = f"schema {common[0]}", self._named[common[0]]
        elif latest:
            raise UsageError(f"{subject} doesn't hold a JSON Schema")
        else:
            return None
        if any(_is_another_type(self._named[each], chosen) for each in common):
            return self._as_choice(common)
        draft = registered_draft(self._registry, chosen, self._topic, origin)
        if not (latest and chosen is latest.source):
            draft.assumed.append(f"The fields are those of {origin}, which most of the documents name.")
        return draft

    def add_marks(self, draft: Draft) -> None:
        """Wherever the fields came from, what any of the schemas marks as personal stays hidden."""
        for each in filter(None, (*self._named.values(), self._latest.source if self._latest else None)):
            add_marks(draft, self._registry, each)

    def strategy(self) -> SubjectStrategy:
        by_title: dict[str, Counter[SchemaRef]] = defaultdict(Counter)
        for each in self._common():
            by_title[_title(self._named[each])][each] = self._documents.schemas[each]
        by_title.pop("", None)
        return TopicSubjects(self._registry, self._topic).strategy(by_title) if by_title else SubjectStrategy.TOPIC

    def _common(self) -> list[SchemaRef]:
        """The commonest first. A stray document's schema says nothing of the topic."""
        counts, total = self._documents.schemas, self._documents.count
        is_framed = 2 * counts.total() >= total
        return [each for each, count in counts.most_common() if is_framed and 100 * count >= total]

    def _of_each(self, types: EventTypes) -> dict[str, SchemaRef]:
        """Empty unless every type has schemas of its own."""
        groups = types[1]
        named = [schema for each in groups.values() for schema in each.schemas]
        if len({*named}) < len(named) or not all(each.schemas for each in groups.values()):
            return {}
        return {name: each.schemas.most_common(1)[0][0] for name, each in groups.items()}

    def _as_choice(self, schemas: list[SchemaRef]) -> Draft:
        """Schemas of several types give event types if each has its own constant in one field."""
        references: dict[str, Any] = {}
        branches: dict[str, object] = {}
        for each in schemas:
            schema, referenced = self._read(each)
            references |= referenced | {f"schema-{each}": schema}
            branches.setdefault(_title(self._named[each]), {"$ref": f"schema-{each}"})
        with suppress(UsageError):
            return json_schema_draft({"type": "object", "anyOf": [*branches.values()]}, self._topic, references)
        raise UsageError("the records name schemas of several types, and no field tells them apart")

    def _read(self, reference: SchemaRef) -> tuple[Any, dict[str, Any]]:
        return parsed_json(self._named[reference]), json_references(self._registry, self._named[reference])


def _title(schema: Schema) -> str:
    """Serializers take it for the record's name."""
    return "".join(record_names(0, "JSON", schema.schema_str or ""))


def _is_another_type(schema: Schema, chosen: Schema) -> bool:
    """One that was only renamed has no property that the other lacks."""
    return _title(schema) != _title(chosen) and not _property_names(schema) <= _property_names(chosen)


def _property_names(schema: Schema) -> set[str]:
    members = parsed.get("properties") if isinstance(parsed := parsed_json(schema), dict) else None
    return {*members} if isinstance(members, dict) else set()

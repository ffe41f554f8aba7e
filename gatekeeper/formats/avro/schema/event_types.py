"""A topic's event types as one schema: a union at the top, with a branch for each."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.formats.avro.schema.compatibility import conflicts
from gatekeeper.formats.avro.schema.compiler import Compiled
from gatekeeper.formats.avro.schema.flat import (
    CONTENTS_KEYS,
    Definitions,
    branches,
    fields_of,
    flatten,
    is_name,
    names_in,
    nest,
    without_docs,
)


class CompiledUnion:
    """A named type that two objects define alike is one type. Where they differ, one without `avroName` makes way."""

    def __init__(self, objects: Sequence[Topic]) -> None:
        self.faults: list[Finding] = []
        compiled = [Compiled(each.record) for each in objects]
        movable = [_unowned_names(*pair) for pair in zip(objects, compiled, strict=True)]
        self._definitions: Definitions = {}
        self._taken = {name for each in compiled for name in each.definitions}
        self._owned: Definitions = {}
        for each, names in zip(compiled, movable, strict=True):
            self._owned = {name: it for name, it in each.definitions.items() if name not in names} | self._owned
        for topic, each, names in zip(objects, compiled, movable, strict=True):
            self._add(topic, each.definitions, names)
        self.schema: list[Any] = nest([each.types[()] for each in compiled], "", self._definitions, set())

    def _add(self, topic: Topic, own: Definitions, movable: set[str]) -> None:
        while clashing := sorted(_clashes(own, self._owned | self._definitions) & movable):
            moves = {name: self._free_name(name, topic) for name in _with_nameless_parts(clashing, own, movable)}
            own = {moves.get(name, name): _renamed_definition(each, moves) for name, each in own.items()}
            movable = movable - moves.keys()
        for name in sorted(_clashes(own, self._definitions)):
            message = f"{topic.event_type} and another event type of {topic.name} have different types named {name}"
            fix = "make them the same, or give one another avroName"
            self.faults.append(error(topic.position, Code.DUPLICATE_NAME, message, fix))
        self._definitions = own | self._definitions

    def _free_name(self, name: str, topic: Topic) -> str:
        """Only the namespace changes, as Avro resolves a type by its short name."""
        namespace, short = topic.record.full_type_name, name.rpartition(".")[2]
        while f"{namespace}.{short}" in self._taken:
            namespace += "_"
        self._taken.add(f"{namespace}.{short}")
        return f"{namespace}.{short}"


def branch_conflicts(new: str, old: str) -> list[str]:
    """Why the types that `old` has are not fully compatible with theirs in `new`, which may have more.

    A branch of null is no type: producers send a tombstone in its place.
    """
    try:
        before, after = _branches(old), _branches(new)
    except (ValueError, RecursionError):
        return conflicts("FULL", new, [old])
    if len(before) == len(after) == 1:
        return conflicts("FULL", next(iter(after.values())), [*before.values()])
    reasons = []
    for name, text in before.items():
        namesakes = [each for other, each in after.items() if other.rpartition(".")[2] == name.rpartition(".")[2]]
        if successor := after.get(name) or next(iter(namesakes), None):
            reasons += [f"in {name}, {why}" for why in conflicts("FULL", successor, [text])]
        else:
            reasons.append(f"it lacks the type {name}")
    return reasons


def _branches(text: str) -> dict[str, str]:
    """Each as a schema of its own."""
    if not isinstance(schema := json.loads(text), list):
        return {str(flatten(schema, "", {})): text}
    definitions: Definitions = {}
    types = [each for each in branches(flatten(schema, "", definitions)) if each != "null"]
    return {str(each): json.dumps(nest(each, "", definitions, set())) for each in types}


def _clashes(own: Definitions, others: Definitions) -> set[str]:
    return {name for name in own.keys() & others.keys() if without_docs(own[name]) != without_docs(others[name])}


def _unowned_names(topic: Topic, compiled: Compiled) -> set[str]:
    named = [field for field in topic.record.walk() if field.has_type_name and not field.avro.owns_name]
    return {name for field in named for name in names_in(compiled.types[field.path])}


def _with_nameless_parts(names: list[str], definitions: Definitions, movable: set[str]) -> Iterator[str]:
    """Libraries disagree on an empty namespace within another, so a type that has none moves with its holder."""
    found = list(names)
    for name in found:
        yield name
        parts = names_in([field["type"] for field in fields_of(definitions[name])])
        found += sorted({each for each in parts if "." not in each and each in movable}.difference(found))


def _renamed_definition(definition: dict[str, Any], moves: Mapping[str, str]) -> dict[str, Any]:
    fields = [field | {"type": _renamed(field["type"], moves)} for field in fields_of(definition)]
    name = moves.get(definition["name"], definition["name"])
    return definition | {"name": name} | ({"fields": fields} if fields else {})


def _renamed(type_: Any, moves: Mapping[str, str]) -> Any:
    if isinstance(type_, list):
        return [_renamed(each, moves) for each in type_]
    if isinstance(type_, dict):
        key = CONTENTS_KEYS.get(str(type_["type"]), "type")
        return type_ | {key: _renamed(type_[key], moves)}
    return moves.get(type_, type_) if is_name(type_) else type_

"""A sample's JSON documents: their envelope, if they have one, and a field that names their types."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.contract.model.change_events import AFTER, OPERATION, UNAVAILABLE
from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import Path
from gatekeeper.formats.debezium import WRITES
from gatekeeper.formats.event_types import stated_type
from gatekeeper.formats.json.wrapper import Part, payload_of, schema_of
from gatekeeper.formats.records import SchemaRef
from gatekeeper.importers.connect.change_events import is_change_event
from gatekeeper.importers.draft import can_name_types
from gatekeeper.importers.live import heuristics
from gatekeeper.importers.live.inference import Seen

_MAX_TYPES = 50
_MAX_CANDIDATES = 8
_MIN_OF_A_TYPE = 3
_TYPE_NAME = re.compile(r"[A-Za-z][\w.:-]{0,99}", re.ASCII)
# For a column that an update left alone, and for the floats that JSON lacks.
_MISLEADING = (UNAVAILABLE, [UNAVAILABLE], {UNAVAILABLE: UNAVAILABLE}, "NaN", "Infinity", "-Infinity")


@dataclass
class DocumentGroup:
    """Documents that have something in common."""

    seen: Seen
    count: int = 0
    schemas: Counter[SchemaRef] = field(default_factory=Counter)
    """The JSON Schemas that their framing names."""
    connect_schema: dict[str, Any] | None = None
    """That of the newest, if it came in Connect's wrapper."""
    _newest_ms: int = -1

    def add(self, row: object, schema: SchemaRef | None) -> None:
        self.count += 1
        self.schemas.update([] if schema is None else [schema])
        if isinstance(row, dict):
            self.seen.add(row)

    def add_wrapper(self, schema: Part, time_ms: int) -> None:
        if schema.get("type") == "struct" and time_ms >= self._newest_ms:
            self.connect_schema, self._newest_ms = schema, time_ms


EventTypes = tuple[Path, dict[str, DocumentGroup]]
"""The field that names them, and their documents by its value."""


class Documents:
    def __init__(self, place: Place) -> None:
        self._place = place
        self.by_envelope = {each: DocumentGroup(Seen(place)) for each in Envelope}
        self._candidates: dict[Path, dict[str, DocumentGroup] | None] = {}
        """By each value of a field that is named like a type's. None once a value shows that it is not one."""

    @property
    def count(self) -> int:
        return sum(each.count for each in self.by_envelope.values())

    @property
    def envelope(self) -> Envelope:
        return max(Envelope, key=lambda each: self.by_envelope[each].count)

    def add(self, document: dict[str, Any], time_ms: int, schema: SchemaRef | None = None) -> None:
        wrapper, value = schema_of(document), payload_of(document)
        if isinstance(value, dict) and is_change_event(value) and isinstance(value[AFTER], dict | None):
            group, value = self.by_envelope[Envelope.DEBEZIUM], _row_after(value)
        else:
            group = self.by_envelope[Envelope.NONE if wrapper is None else Envelope.CONNECT]
        group.add(value, schema)
        if wrapper is not None:
            group.add_wrapper(wrapper, time_ms)
        elif value is document:
            self._add_by_type(document, schema)

    def event_types(self) -> EventTypes | None:
        """A field is only taken for the type's name if nearly all documents have it, and their fields follow it."""
        for path, groups in self._candidates.items():
            is_steady = groups and 20 * sum(each.count for each in groups.values()) >= 19 * self.count
            if groups and is_steady and can_name_types(path, groups) and _differ([it.seen for it in groups.values()]):
                return path, dict(sorted(groups.items()))
        return None

    def _add_by_type(self, document: dict[str, Any], schema: SchemaRef | None) -> None:
        for path in _type_fields(document):
            if path not in self._candidates and len(self._candidates) < _MAX_CANDIDATES:
                self._candidates[path] = None if _is_classified(self._place, path) else {}
            if (groups := self._candidates.get(path)) is None or (name := stated_type(document, path)) is None:
                continue
            if name not in groups:
                if len(groups) == _MAX_TYPES or not _TYPE_NAME.fullmatch(name) or heuristics.is_data(name):
                    self._candidates[path] = None
                    continue
                groups[name] = DocumentGroup(Seen(self._place))
            groups[name].add(document, schema)


def _row_after(event: dict[str, Any]) -> dict[str, Any] | None:
    """Without the values that would mislead as to a column's type."""
    if event[OPERATION] not in WRITES or not isinstance(row := event[AFTER], dict):
        return None
    return {name: value for name, value in row.items() if value not in _MISLEADING}


def _type_fields(document: dict[str, Any]) -> Iterator[Path]:
    for name, value in document.items():
        if isinstance(value, dict) and heuristics.names_header(name):
            yield from ((name, inner) for inner in value if heuristics.names_event_type(inner))
        elif heuristics.names_event_type(name):
            yield (name,)


def _is_classified(place: Place, path: Path) -> bool:
    return any(each.hidden for each in place.fields) or (bool(path) and _is_classified(place.child(path[0]), path[1:]))


def _differ(types: list[Seen]) -> bool:
    """Whether some field is in every document of one type, and in none of another."""
    common = [each for each in types if each.kinds.total() >= _MIN_OF_A_TYPE]
    fields = [(dict(_paths(each, ())), each.kinds.total()) for each in common]
    always = {path for counts, total in fields for path, count in counts.items() if count == total}
    return any(always - counts.keys() for counts, _ in fields)


def _paths(seen: Seen, path: Path) -> Iterator[tuple[Path, int]]:
    for name, member in seen.members.items():
        yield (*path, name), member.kinds.total()
        yield from _paths(member, (*path, name))

"""The fields that a topic's records have and its contract lacks. Only their names and types are kept."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.protocol import HIDDEN, Writers, WriterSchema
from gatekeeper.formats.records import UNFRAMED, Records, SchemaRef
from gatekeeper.formats.routing import routes
from gatekeeper.formats.supported import format_named, undeclared_in, writer_of

MOST_FIELDS = 200

_LIKE_A_NAME = re.compile(r"(?!.*\d{3})[$@_]*[A-Za-z][A-Za-z0-9_-]{0,63}")


@dataclass
class UndeclaredField:
    path: Path
    """It starts with its event type, if the topic has several."""
    first_ms: int
    last_ms: int
    records: int = 0
    types: Counter[Type] = field(default_factory=Counter)
    """Empty if it was always null."""
    schemas: set[SchemaRef] = field(default_factory=set)


class Drift:
    def __init__(self, majors: Sequence[Major]) -> None:
        self.fields: dict[Path, UndeclaredField] = {}
        self.records = 0
        self.drifted = 0
        self.first_ms: int | None = None
        self.is_cut = False
        """Whether there are more fields than are kept."""
        self._rulebook = Rulebook(majors, compacted=False)
        self._topics = dict(zip(self._rulebook.versions, self._rulebook.topics, strict=True))

    def add(self, records: Records, writers: Writers, now_ms: int) -> None:
        self.records += len(records)
        self.first_ms = min(filter(None, (self.first_ms, *records.timestamps)), default=None)
        for version, rows in screen(self._rulebook, records, writers, now_ms).drifted:
            self.drifted += len(rows)
            named = writer_of(records.schemas[rows[0]], writers)
            _, writer, topic, _ = next(routes(self._topics[version], named, records, [rows[0]]))
            assert topic
            for row, found in zip(rows, _undeclared(topic, writer, records, rows), strict=True):
                for path, types in found.items():
                    place = (topic.event_type, *path) if topic.event_type else path
                    self._note(place, types, records.timestamps[row], records.schemas[row])

    def _note(self, path: Path, types: set[Type], time_ms: int, schema: SchemaRef | None) -> None:
        if path not in self.fields and len(self.fields) == MOST_FIELDS:
            self.is_cut = True
            return
        known = self.fields.setdefault(path, UndeclaredField(path, time_ms, time_ms))
        known.first_ms, known.last_ms = min(known.first_ms, time_ms), max(known.last_ms, time_ms)
        known.records += 1
        known.types.update(sorted(types, key=str))
        if schema is not None and schema != UNFRAMED:
            known.schemas.add(schema)


def _undeclared(
    topic: Topic, writer: WriterSchema, records: Records, rows: Sequence[int]
) -> Iterator[dict[Path, set[Type]]]:
    """The rows name one schema, which says it all if the format needs it."""
    if format_named(topic.format).needs_framing:
        yield from repeat(_by_path(undeclared_in(topic, writer, b"")), len(rows))
        return
    for row in rows:
        body = (records.values[row] or b"")[records.body_starts[row] :]
        yield _by_path((_shown(topic, path), type_) for path, type_ in undeclared_in(topic, writer, body))


def _by_path(members: Iterable[tuple[Path, Type | None]]) -> dict[Path, set[Type]]:
    found: dict[Path, set[Type]] = {}
    for path, type_ in members:
        found.setdefault(path, set()).update([type_] if type_ else ())
    return found


def _shown(topic: Topic, path: Path) -> Path:
    """A document's names are data too, as a producer may key an object by an e-mail address or a card number."""
    is_safe = _LIKE_A_NAME.fullmatch(path[-1]) and not topic.record.at(path[:-1]).hidden
    return path if is_safe else (*path[:-1], HIDDEN)

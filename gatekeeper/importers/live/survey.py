"""A first look at a sample: what its values are written in, and which types they name."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from gatekeeper.contract.model.classification import Place
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.supported import format_named
from gatekeeper.importers.live.documents import Documents


@dataclass
class NamedType:
    """The records whose schemas give their type one name."""

    schema: SchemaRef
    """That of the newest."""
    branch: WriterSchema
    first_ms: int
    last_ms: int
    schemas: Counter[SchemaRef] = field(default_factory=Counter)

    @property
    def records(self) -> int:
        return self.schemas.total()


class Survey:
    def __init__(self, place: Place) -> None:
        """`place` is what the registered versions say of a record."""
        self.values = 0
        self.documents = Documents(place)
        self._types: dict[str, dict[str, NamedType]] = {}
        """By format and full name."""

    def add(self, records: Records, writers: Writers) -> None:
        for schema, rows in records.rows_by_schema().items():
            if schema is None:
                continue
            self.values += len(rows)
            writer = writers.get(schema)
            if not (writer and writer.format and format_named(writer.format).needs_framing):
                self._add_documents(records, rows, schema if writer and writer.format else None)
            elif writer.branches and not writer.is_sealed:
                for branch, chosen in format_named(writer.format).split(writer, records, rows):
                    self._add_type(schema, branch, [records.timestamps[row] for row in chosen])
            else:
                branch = next((each for each in writer.branches if each.full_name), writer)
                self._add_type(schema, branch, [records.timestamps[row] for row in rows])

    @property
    def types(self) -> dict[str, NamedType]:
        """By full name, in the format that most records have. Empty if that is JSON."""
        found = max(self._types.values(), key=_records, default={})
        return found if _records(found) >= self.documents.count else {}

    def _add_documents(self, records: Records, rows: list[int], schema: SchemaRef | None) -> None:
        for row in rows:
            with suppress(ValueError):  # It is counted when the draft is tried.
                document = parse_document((records.values[row] or b"")[records.body_starts[row] :])
                if isinstance(document, dict):
                    self.documents.add(document, records.timestamps[row], schema)

    def _add_type(self, schema: SchemaRef, branch: WriterSchema, times: list[int]) -> None:
        if not branch.full_name:
            return
        first, last = min(times), max(times)
        types = self._types.setdefault(branch.format, {})
        known = types.setdefault(branch.full_name, NamedType(schema, branch, first, last))
        if last >= known.last_ms:
            known.schema, known.branch, known.last_ms = schema, branch, last
        known.first_ms = min(known.first_ms, first)
        known.schemas[schema] += len(times)


def _records(types: dict[str, NamedType]) -> int:
    return sum(each.records for each in types.values())

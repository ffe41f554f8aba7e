"""What each record of a parent topic says of a target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl
from cachetools import LRUCache

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Target
from gatekeeper.engine.references.parent_versions import is_row_key, readings
from gatekeeper.engine.references.values import key_values
from gatekeeper.engine.rules.unavailable import is_unavailable
from gatekeeper.formats.protocol import NO_VALUE, Decode, Decoded, Writers, WriterSchema
from gatekeeper.formats.records import Records
from gatekeeper.formats.routing import routes
from gatekeeper.formats.supported import readable_as, reader_for, rows_before, writer_of

REMOVAL = b""
"""In place of a value's hash, for a tombstone or a change event that deletes."""
NULL = b"null"
"""The same, for a record with a null in a part of the value."""

_MOST_SCHEMAS = 256


class ParentRecords(NamedTuple):
    values: list[bytes | None]
    """By row, the hash of its value. None for a record that can't be read, or is of another event type."""
    deleted: dict[int, bytes]
    """By row, the value that a change event deletes, where that names its row."""
    truncates: list[int]
    """The rows that remove all."""
    encrypted: list[int]


class _Reader(NamedTuple):
    writer: WriterSchema
    fields: list[Field]
    decode: Decode | None = None
    """None if the value is encrypted."""
    decode_before: Decode | None = None
    unavailable: pl.Expr | None = None


class ParentDecoder:
    def __init__(self, target: Target, versions: Sequence[Topic]) -> None:
        """Each version, newest first, has the target's fields. A record is read by the first that finds a value."""
        self._target, self._readings = target, readings(versions, target)
        self.shapes = sorted(self._readings)
        """What was read with other shapes must be read again."""
        self.is_row_key = is_row_key(versions[0], target)
        self.has_change_events = versions[0].envelope is Envelope.DEBEZIUM
        self._readers = LRUCache[tuple[str, int], _Reader](_MOST_SCHEMAS)

    def read(self, records: Records, writers: Writers) -> ParentRecords:
        found = ParentRecords([REMOVAL if each is None else None for each in records.values], {}, [], [])
        settled: set[int] = set()
        for reader, rows in self._groups(records, writers, found.values, settled):
            if not reader.decode:
                found.encrypted.extend(rows)
                continue
            decoded = reader.decode(records, rows)
            found.truncates.extend(decoded.truncates)
            # A record that lacks the field that names its row is broken, and ends no value.
            for row in () if self.is_row_key else decoded.rows:
                found.values[row] = NULL
            for row, digest in _digests(decoded, reader.fields):
                found.values[row] = digest
            if reader.unavailable is not None and decoded.rows:
                for position in decoded.frame.select(reader.unavailable).to_series().arg_true():
                    found.values[decoded.rows[position]] = None
                    settled.add(decoded.rows[position])
            removals = [row for row, ((rule, *_), *_) in decoded.faults.items() if rule == NO_VALUE]
            for row in removals:
                found.values[row] = REMOVAL
            if removals and reader.decode_before:
                found.deleted.update(_digests(reader.decode_before(records, sorted(removals)), reader.fields))
        return found

    def _groups(
        self, records: Records, writers: Writers, values: list[bytes | None], settled: set[int]
    ) -> Iterator[tuple[_Reader, list[int]]]:
        """Each reading is offered the rows that have no value yet, and are not known to be of another event type."""
        for schema, rows in records.rows_by_schema().items():
            writer, left = writer_of(schema, writers), rows
            for shape, topic in self._readings.items():
                left = [row for row in left if values[row] in (None, NULL) and row not in settled]
                for route in (
                    routes(topic, writer, records, left) if left and readable_as(writer, [topic.format]) else ()
                ):
                    if route.topic and route.topic.event_type not in ("", self._target.event_type):
                        settled.update(route.rows)
                    elif route.topic and not route.misfits:
                        yield self._reader(shape, route.topic, route.writer), route.rows

    def _reader(self, shape: str, topic: Topic, writer: WriterSchema) -> _Reader:
        if (key := (shape, id(writer))) not in self._readers:  # The entry keeps the writer, so no other gets its id.
            reader, paths = reader_for(topic, writer), self._target.paths
            if writer.is_sealed or any(path in reader.ciphertext for path in paths):
                return _Reader(writer, [])
            record, is_event = reader.topic.record, topic.envelope is Envelope.DEBEZIUM
            before = rows_before(topic, writer, paths) if is_event and self.is_row_key else None
            unavailable, _ = is_unavailable(record, paths if is_event else ())
            self._readers[key] = _Reader(
                writer, [*map(record.at, paths)], reader.decoder(paths, ()), before, unavailable
            )
        return self._readers[key]


def _digests(decoded: Decoded, fields: list[Field]) -> Iterator[tuple[int, bytes]]:
    positions, digests = key_values(decoded.frame, fields)
    return zip(map(decoded.rows.__getitem__, positions), digests, strict=True)

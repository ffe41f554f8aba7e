"""What each record of a parent topic says of a target. Only the target's fields are read, so no other can spoil one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.rules import Check, Target
from gatekeeper.engine.references.values import key_values
from gatekeeper.formats.protocol import NO_VALUE, Decode, Writers, WriterSchema
from gatekeeper.formats.records import Records
from gatekeeper.formats.routing import routes
from gatekeeper.formats.supported import readable_as, reader_for, writer_of

REMOVAL = b""
"""In place of a value's hash, for a tombstone or a change event that deletes."""
NULL = b"null"
"""The same, for a record with a null in a part of the value."""

_MOST_SCHEMAS = 256


class ParentRecords(NamedTuple):
    values: list[bytes | None]
    """By row, the hash of its value. None for a record that can't be read, or is of another event type."""
    truncates: list[int]
    """The rows that remove all."""
    has_ciphertext: bool


class _Reader(NamedTuple):
    writer: WriterSchema
    decode: Decode | None
    """None if the value is encrypted."""
    fields: list[Field]


class ParentDecoder:
    def __init__(self, target: Target, versions: Sequence[Topic]) -> None:
        """Each version, newest first, has the target's fields. A record is read by the first that can."""
        self._paths = target.paths
        by_shape = {_shape(each, target): _reduced(each, target) for each in reversed(versions)}
        self._versions = [*reversed(by_shape.values())]
        self.shapes = sorted(by_shape)
        """What was read with other shapes must be read again."""
        owners = [each.object_named(target.event_type) for each in versions]
        keys = [{*owners[0].primary_key}, *({*key.reads} for key in owners[0].record_keys)]
        self.is_row_key = {*target.paths} in keys
        """Whether the value names its row, and so no update changes it."""
        self.has_change_events = versions[0].envelope is Envelope.DEBEZIUM
        self._readers = LRUCache[tuple[int, int], _Reader](_MOST_SCHEMAS)

    def read(self, records: Records, writers: Writers) -> ParentRecords:
        values: list[bytes | None] = [REMOVAL if each is None else None for each in records.values]
        truncates, has_ciphertext = list[int](), False
        for reader, rows in self._groups(records, writers, values):
            if not reader.decode:
                has_ciphertext = True
                continue
            decoded = reader.decode(records, rows)
            truncates += decoded.truncates
            for row in decoded.rows:
                values[row] = NULL
            for position, digest in zip(*key_values(decoded.frame, reader.fields), strict=True):
                values[decoded.rows[position]] = digest
            for row, ((rule, *_), *_) in decoded.faults.items():
                values[row] = REMOVAL if rule == NO_VALUE else None
        return ParentRecords(values, truncates, has_ciphertext)

    def _groups(
        self, records: Records, writers: Writers, values: list[bytes | None]
    ) -> Iterator[tuple[_Reader, list[int]]]:
        """Each version is offered the rows that have no value yet."""
        for schema, rows in records.rows_by_schema().items():
            writer = writer_of(schema, writers)
            for number, version in enumerate(self._versions):
                if (left := [row for row in rows if values[row] is None]) and readable_as(writer, [version.format]):
                    for route in routes(version, writer, records, left):
                        if route.topic and not route.misfits:
                            yield self._reader(number, route.topic, route.writer), route.rows

    def _reader(self, number: int, topic: Topic, writer: WriterSchema) -> _Reader:
        if (key := (number, id(writer))) not in self._readers:  # The entry keeps the writer, so no other gets its id.
            reader = reader_for(topic, writer)
            if writer.is_sealed or any(path in reader.ciphertext for path in self._paths):
                return _Reader(writer, None, [])
            fields = [*map(reader.topic.record.at, self._paths)]
            self._readers[key] = _Reader(writer, reader.decoder(self._paths, ()), fields)
        return self._readers[key]


def _reduced(topic: Topic, target: Target) -> Topic:
    if topic.event_types:
        return replace(topic, event_types=(_reduced(topic.object_named(target.event_type), target),), rules=())
    # Their bounds say how wide a JSON document's integers are.
    rules = (rule for rule in topic.rules if isinstance(rule.test, Check) and rule.test.path in target.paths)
    record = _pruned(topic.record, (*target.paths, topic.event_type_field))
    return replace(topic, record=record, rules=tuple(rules), primary_key=(), rejects_unknown_fields=False)


def _pruned(field: Field, paths: tuple[Path, ...]) -> Field:
    needed = (each for each in field.children if any(path[: len(each.path)] == each.path for path in paths))
    return replace(field, children=tuple(_pruned(each, paths) for each in needed))


def _shape(topic: Topic, target: Target) -> str:
    owner = topic.object_named(target.event_type)
    fields = [
        (str(each.type), each.aliases, each.epoch, each.time_format, each.protobuf.number)
        for each in _pruned(owner.record, target.paths).walk()
    ]
    return repr((owner.format, owner.envelope.value, owner.encoding, owner.event_type, owner.event_type_field, fields))

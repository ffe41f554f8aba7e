"""Kafka keys read as records of the fields that they must equal, by the readers that values have."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gatekeeper.contract.model.change_events import PAYLOAD, holding
from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Kind, Type
from gatekeeper.contract.model.rules import KeyFormat, RecordKey
from gatekeeper.formats.avro.fit import non_null_branches
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.wrapper import SCHEMA, payload_of, schema_of
from gatekeeper.formats.protocol import Reader, Writers, WriterSchema
from gatekeeper.formats.records import (
    KEY_SCHEMA_HEADER,
    SCHEMA_HEADER,
    UNFRAMED,
    Headers,
    Records,
    SchemaRef,
    key_framing,
)
from gatekeeper.formats.routing import variants
from gatekeeper.formats.supported import (
    NO_FRAMING,
    format_named,
    object_misfits,
    readable_as,
    reader_for,
    why_unreadable,
)

_NAMES_A_SCHEMA = (KeyFormat.AVRO, KeyFormat.PROTOBUF)
_AS_FOR_A_VALUE = {
    KEY_SCHEMA_HEADER: SCHEMA_HEADER,
    "apicurio.protobuf.type.key": "apicurio.protobuf.type",
    **{f"apicurio.key.{name}": f"apicurio.value.{name}" for name in ("globalId", "contentId")},
}
_JSON_WRITERS = {envelope: WriterSchema(parsed=envelope) for envelope in Envelope}


class KeyGroup(NamedTuple):
    rows: list[int]
    writer: WriterSchema
    """With no format, and a problem, if these keys can't be read."""


def key_schemas(topics: Iterable[Topic], records: Records) -> list[SchemaRef | None]:
    """By row, the schema that is needed to read each key. Empty if no version of the topic needs any."""
    if not any(key.format in _NAMES_A_SCHEMA for topic in topics for key in topic.record_keys):
        return []
    rows = zip(records.keys, records.values, records.headers, strict=True)
    return [None if key is None or value is None else key_framing(key, headers)[0] for key, value, headers in rows]


def key_content(key: bytes, headers: Headers | None, writer: WriterSchema) -> object:
    """What a key holds, by the schema that it names, with nothing hidden. Raises ValueError."""
    if not writer.format or writer.is_sealed:
        raise ValueError("its schema can't be used")
    keys, format_ = _as_values([(key, headers)]), format_named(writer.format)
    if writer.branches:
        ((writer, _),) = format_.split(writer, keys, [0])
    if writer.is_malformed:
        raise ValueError(writer.problem)
    body = key[keys.body_starts[0] + writer.prefix_bytes :]
    return format_.display(body, writer, Place((), is_guarded=False), "utf-8")


def _as_values(pairs: Iterable[tuple[bytes | None, Headers | None]]) -> Records:
    keys = Records()
    for key, headers in pairs:
        named = [(_AS_FOR_A_VALUE[name], each) for name, each in headers or () if name in _AS_FOR_A_VALUE]
        keys.append(0, 0, None, key, named or None)
    return keys


class KeyDecoding:
    """For keys in a format that has fields. A single field may also be written bare."""

    def __init__(self, topic: Topic, key: RecordKey) -> None:
        stated = map(topic.record.at, key.reads)
        fields = (replace(each, path=(each.name,), protobuf=replace(each.protobuf, number=None)) for each in stated)
        record = holding(topic.record, *(replace(each, required=True, default_json=None) for each in fields))
        self.topic = Topic(topic.name, key.format, record, (), rejects_unknown_fields=True)
        self._envelope = topic.envelope
        self._only = record.children[0].name if len(record.children) == 1 else ""

    def groups(self, records: Records, rows: list[int], writers: Writers) -> tuple[Records, list[KeyGroup]]:
        """The rows' keys as values, each at its place in `rows`; and those places, by what reads them."""
        keys = _as_values((records.keys[row], records.headers[row]) for row in rows)
        found = self._documents(keys) if self.topic.format == "json" else self._framed(keys, writers)
        return keys, [group for group in found if group.rows]

    def reader(self, writer: WriterSchema) -> Reader | str:
        """Or why there is none."""
        if self.topic.format == "json":
            return reader_for(replace(self.topic, envelope=writer.parsed), NO_FRAMING)
        if not writer.format:
            return writer.problem.replace("the value", "it")
        shape = writer.parsed
        if self._only and isinstance(shape, WriterShape) and not _is_record(shape):  # Its bytes are those of a record.
            writer = replace(writer, parsed=WriterShape(Type(Kind.RECORD), {self._only: shape}))
        misfits = [] if writer.is_sealed else object_misfits(self.topic, writer)
        return misfits[0][1].partition(", but the contract lacks")[0] if misfits else reader_for(self.topic, writer)

    def _framed(self, keys: Records, writers: Writers) -> Iterator[KeyGroup]:
        for schema, rows in keys.rows_by_schema().items():
            if schema is None:
                continue
            writer, wanted = NO_FRAMING if schema == UNFRAMED else writers[schema], [self.topic.format]
            if readable_as(writer, wanted):
                yield from (
                    KeyGroup(chosen, each.writer) for each, chosen in variants([self.topic], writer, keys, rows)
                )
            else:
                yield KeyGroup(rows, WriterSchema(problem=why_unreadable(schema, writer, wanted)))

    def _documents(self, keys: Records) -> list[KeyGroup]:
        groups = {envelope: KeyGroup([], writer) for envelope, writer in _JSON_WRITERS.items()}
        for row, key in enumerate(keys.values):
            if key is None:
                continue
            body, envelope = key[keys.body_starts[row] :], Envelope.NONE
            if self._envelope is not Envelope.NONE or not body.startswith(b"{"):
                with suppress(ValueError):  # The reader says what is wrong with it.
                    envelope, keys.values[row] = self._as_value(body)
                    keys.body_starts[row] = 0
            groups[envelope].rows.append(row)
        return list(groups.values())

    def _as_value(self, body: bytes) -> tuple[Envelope, bytes]:
        """The key as an object, in the envelope that has its fields spelled as the value's are. Raises ValueError."""
        payload, schema = payload_of(document := parse_document(body)), schema_of(document)
        if self._only and isinstance(payload, str | int):
            document = {self._only: payload}
            if schema is not None:
                document = {SCHEMA: {"type": "struct", "fields": [{**schema, "field": self._only}]}, PAYLOAD: document}
            body = json.dumps(document, default=str).encode()
        if schema is not None:
            return Envelope.CONNECT, body
        if self._envelope is Envelope.DEBEZIUM and isinstance(document, dict):
            return Envelope.DEBEZIUM, b'{"op":"c","after":%b}' % body
        return Envelope.NONE, body


def _is_record(shape: WriterShape) -> bool:
    return any(each.type and each.type.kind is Kind.RECORD for each in non_null_branches(shape))

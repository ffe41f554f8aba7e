"""One JSON document as a row, within any wrapper of Kafka Connect's."""

import binascii
import math
from collections.abc import Callable, Collection
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import FLOATS, INTEGERS, NUMBERS, TEXTS, TIMES, Epoch, Field, Kind, Path
from gatekeeper.contract.values import epochs, times
from gatekeeper.contract.values.connect_types import text_reader, text_ticks
from gatekeeper.formats import rows
from gatekeeper.formats.json.connect_values import decimal_of
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.encoder import exact_ticks, spelled
from gatekeeper.formats.json.wrapper import Part, inner_parts, logical_type_of, part_for, payload_of, schema_of
from gatekeeper.formats.rows import DoubtError, Read, Row, RowBuilder, doubt, exactly, same
from gatekeeper.formats.widening import widened

_MOST_SCHEMAS = 64
_READ_BACK_ALIKE = frozenset({str, int, bool})
_WRITTEN_AS_SCALARS = frozenset({date, time, datetime, UUID, bytes})


def json_rows(topic: Topic, values: Collection[Path]) -> Callable[[bytes], Row | None]:
    """`values` are those that rules read. A wrapper around null has no row."""
    encoding, plain = topic.encoding or "utf-8", _DocumentRows(topic, values, {}).reader(topic.record)
    if topic.envelope is Envelope.NONE:
        return lambda body: plain(parse_document(body, encoding))
    readers: dict[str, Read] = {}

    def unwrapped(body: bytes) -> Row | None:
        document, read = parse_document(body, encoding), plain
        if (schema := schema_of(document)) is None:
            if topic.envelope is not Envelope.DEBEZIUM:
                raise DoubtError
        elif not (read := readers.get(key := repr(schema))):  # type: ignore[assignment]
            if len(readers) >= _MOST_SCHEMAS:
                readers.clear()
            read = readers[key] = _DocumentRows(topic, values, schema).reader(topic.record)
        return None if (payload := payload_of(document)) is None else read(payload)

    return unwrapped


class _DocumentRows(RowBuilder):
    def __init__(self, topic: Topic, values: Collection[Path], schema: Part) -> None:
        super().__init__(rejects_unknown_fields=topic.rejects_unknown_fields)
        self._envelope, self._values = topic.envelope, values
        self._parts: dict[Path, Part] = {(): schema}
        for field in topic.record.walk():
            inner = inner_parts(self._parts[field.path])
            for child in field.children:
                self._parts[child.path] = part_for(child, inner)

    def is_closed(self, record: Field) -> bool:
        """Only the row's members are the contract's concern."""
        return super().is_closed(record) and (bool(record.path) or self._envelope is not Envelope.DEBEZIUM)

    def scalar(self, field: Field) -> Read:
        kind, part, plain = field.type.kind, self._parts[field.path], self._plain(field)
        logical = logical_type_of(part)
        if kind in TIMES and logical and logical.meant.kind in TIMES:
            if not logical.fits(field.type):
                return doubt
            if logical.wire in INTEGERS:
                return partial(_count, field, Epoch(epochs.unit_of(logical.meant)))
            reader = text_reader(field, logical)
            return lambda value: text_ticks(reader, logical, exactly(str, value))
        if kind in NUMBERS and logical and logical.meant.kind is Kind.DECIMAL:
            return lambda value: plain(decimal_of(value, logical.meant.scale))
        if kind is Kind.DECIMAL and self._envelope is Envelope.DEBEZIUM and not part:
            return lambda value: plain(decimal_of(value, None if field.type.is_variable else field.type.scale))
        return plain

    def _plain(self, field: Field) -> Read:
        type_, kind = field.type, field.type.kind
        if type_.json:  # Rules would read it in the transcoder's own spelling.
            other = doubt if self._envelope is Envelope.NONE else rows.text(type_)
            return doubt if field.path in self._values else lambda it: it if type(it) in (dict, list) else other(it)
        if kind in TEXTS:
            return rows.text(type_)
        if kind in INTEGERS:
            return rows.integer(rows.integer_limits_of(kind))
        if kind in TIMES:
            return partial(_count, field, field.epoch) if field.epoch else partial(_moment, field)
        if kind in FLOATS:
            return lambda value: rows.finite(kind, float(value if type(value) is Decimal else exactly(int, value)))
        if kind is Kind.UNION:
            branch = rows.union(type_)
            return lambda value: branch(float(value) if type(value) is Decimal else value)
        if kind is Kind.DECIMAL:
            return rows.decimal(type_)
        if kind is Kind.BOOLEAN:
            return partial(exactly, bool)
        return _bytes if kind is Kind.BYTES else same if kind is Kind.OPAQUE else doubt


class UnwrittenDocumentRows(_DocumentRows):
    """For a Python record: the row of the document that it would be written as."""

    def __init__(self, topic: Topic, values: Collection[Path]) -> None:
        super().__init__(widened(topic), values, {})

    def is_closed(self, record: Field) -> bool:
        """A member that the contract lacks may have no spelling."""
        return True

    def scalar(self, field: Field) -> Read:
        if field.type.json or field.type.kind is Kind.OPAQUE:
            return doubt
        read = super().scalar(field)

        def as_parsed(value: Any) -> Any:
            if type(value) in _READ_BACK_ALIKE:
                return read(value)
            if type(value) is float or type(value) is Decimal:
                return read(Decimal(str(value)) if math.isfinite(value) else doubt())
            if type(value) is datetime and field.type.kind in TIMES and not (field.epoch or field.time_format):
                return exact_ticks(field, value)
            return read(
                parse_document(spelled(field, value).encode()) if type(value) in _WRITTEN_AS_SCALARS else doubt()
            )

        if field.type.kind in INTEGERS:
            return rows.integer(rows.integer_limits_of(field.type.kind), as_parsed)
        return rows.text(field.type, as_parsed) if field.type.kind in TEXTS else as_parsed


def _count(field: Field, epoch: Epoch, value: Any) -> int:
    has_fraction = type(value) is Decimal and epoch.number is Kind.DOUBLE
    return epochs.ticks(field.type, epoch.unit, epochs.exact(value) if has_fraction else exactly(int, value))


def _moment(field: Field, value: Any) -> int:
    return times.ticks(field, value) if type(value) is str else doubt()


def _bytes(value: Any) -> bytes:
    return binascii.a2b_base64(exactly(str, value), strict_mode=True)

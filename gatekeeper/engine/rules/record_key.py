"""Whether each record's Kafka key holds the values of its key fields. No message quotes a key."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl
from cachetools import LRUCache

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.rules import Key, KeyFormat, RecordKey
from gatekeeper.engine.duplicates.keys import key_bytes
from gatekeeper.formats.protocol import NO_VALUE, Decode, Writers, WriterSchema
from gatekeeper.formats.record_keys import KeyDecoding
from gatekeeper.formats.records import Records

_MOST_SCHEMAS = 64
_LONG_BYTES = 8


class _Unreadable(NamedTuple):
    why: str
    """Empty for a key that is encrypted, and so can't be blamed."""


class _KeyReader(NamedTuple):
    writer: WriterSchema
    decode: Decode
    values: pl.Expr


class KeyFaults(NamedTuple):
    messages: dict[int, str]
    """By position among the rows."""
    encrypted: int


class RecordKeyCheck:
    def __init__(self, topic: Topic, key: RecordKey) -> None:
        self._format = key.format
        self.expected = _spelled(key.reads, topic.record)
        self._decoding = None if key.format in (KeyFormat.STRING, KeyFormat.LONG) else KeyDecoding(topic, key)
        self._readers = LRUCache[int, _KeyReader](_MOST_SCHEMAS)

    def faults(self, records: Records, rows: list[int], expected: list[bytes | None], writers: Writers) -> KeyFaults:
        """`expected` is None for a row whose fields are unknown."""
        found: list[bytes | _Unreadable | None] = [None] * len(rows)
        for position, read in self._read(records, rows, writers):
            found[position] = read
        messages, encrypted = {}, 0
        for position, (wanted, value) in enumerate(zip(expected, found, strict=True)):
            if wanted is None or wanted == value:
                continue
            if value is None:
                messages[position] = "must equal the record's key, but it has none"
            elif not isinstance(value, _Unreadable):
                messages[position] = "must equal the record's key, which holds another value"
            elif value.why:
                messages[position] = f"must equal the record's key, which can't be read as {self._format}: {value.why}"
            else:
                encrypted += 1
        return KeyFaults(messages, encrypted)

    def _read(self, records: Records, rows: list[int], writers: Writers) -> Iterator[tuple[int, bytes | _Unreadable]]:
        if not self._decoding:
            keys = ((position, key) for position, row in enumerate(rows) if (key := records.keys[row]) is not None)
            yield from ((position, self._bare(key)) for position, key in keys)
            return
        values, groups = self._decoding.groups(records, rows, writers)
        for positions, writer in groups:
            if isinstance(reader := self._reader(self._decoding, writer), _Unreadable):
                yield from ((position, reader) for position in positions)
                continue
            decoded = reader.decode(values, positions)
            yield from zip(decoded.rows, decoded.frame.select(reader.values).to_series(), strict=True)
            for position, ((rule, field, why), *_) in decoded.faults.items():
                if rule != NO_VALUE:  # Connect's wrapper around null is no key.
                    is_known = field in self._decoding.topic.record.by_name
                    yield position, _Unreadable(f"{field}: {why}" if is_known else why)

    def _bare(self, key: bytes) -> bytes | _Unreadable:
        if self._format is KeyFormat.LONG:
            if len(key) != _LONG_BYTES:
                return _Unreadable(f"it has {len(key)} bytes, not {_LONG_BYTES}")
            key = b"%d" % int.from_bytes(key, signed=True)
        return b"%d:%b" % (len(key), key)

    def _reader(self, decoding: KeyDecoding, writer: WriterSchema) -> _KeyReader | _Unreadable:
        if id(writer) not in self._readers:  # The entry keeps the writer, so no other gets its id.
            reader = decoding.reader(writer)
            if isinstance(reader, str) or reader.ciphertext:
                return _Unreadable(reader if isinstance(reader, str) else "")
            paths = [field.path for field in decoding.topic.record.children]
            self._readers[id(writer)] = _KeyReader(
                writer, reader.decoder(paths, ()), _spelled(paths, reader.topic.record)
            )
        return self._readers[id(writer)]


def _spelled(paths: Iterable[Path], record: Field) -> pl.Expr:
    """Equal for equal values, whatever their format. Unlike in a unique key, a null is a value."""
    parts = (key_bytes(Key((path,)), record).cast(pl.String) for path in paths)
    return pl.concat_str(pl.format("{}:{}", each.str.len_bytes(), each).fill_null("-") for each in parts).cast(
        pl.Binary
    )

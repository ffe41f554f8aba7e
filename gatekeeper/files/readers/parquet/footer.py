"""A Parquet file's schema, and the same file under another. Only the footer is touched, which is compact Thrift."""

from contextlib import suppress
from io import SEEK_END
from typing import IO, Any, NamedTuple

from gatekeeper.files.readers.byte_reader import ByteReader
from gatekeeper.formats.avro.walker import varint

MAGIC = b"PAR1"

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = *range(1, 11), 12
_SCHEMA, _ROWS, _ROW_GROUPS = 2, 3, 4
_GROUP_BYTES, _GROUP_ROWS = 2, 3
_MAX_DEPTH = 20
# Arrow's own copy of the schema adds nothing that a rule reads, and polars fails on many: a zone of +05:30, say.
_ARROW_KEY, _UNKNOWN_KEY = b"\x0cARROW:schema", b"\x0cunused_types"


class Member(NamedTuple):
    """Of a Thrift struct."""

    wire_type: int
    value: Any
    data: bytes


Struct = dict[int, Member]
"""By field id."""


def number(value: int) -> Member:
    return Member(_I32, value, varint(value))


def text(value: bytes) -> Member:
    return Member(_BINARY, value, _unsigned(len(value)) + value)


def without_rows(file: IO[bytes]) -> bytes:
    """A file of only its footer, which gives the schema. If there is no footer, `Footer` says so."""
    size = file.seek(0, SEEK_END)
    file.seek(max(0, size - 8))
    start = size - 8 - int.from_bytes(file.read(4), "little")
    if file.read() != MAGIC or start < len(MAGIC):
        return b""
    file.seek(start)
    return MAGIC + file.read()


class Footer:
    """Raises ValueError if it is damaged."""

    def __init__(self, data: bytes) -> None:
        self._data, self._end = data, len(data) - 8
        self._start = self._end - int.from_bytes(data[-8:-4], "little")
        if not data.endswith(MAGIC) or self._start < len(MAGIC):
            raise ValueError("it has no Parquet footer, so it may have been cut short")
        reader, field_id = ByteReader(data, self._start), 0
        while True:
            field_id, wire_type = _header(reader, field_id)
            if (field_id, wire_type) == (_SCHEMA, _LIST):
                break
            _value(reader, wire_type, 0)
        count, _ = _list_header(reader)
        self._schema_start = reader.at
        self.elements: list[Struct] = [_value(reader, _STRUCT, 0) for _ in range(count)]
        """The root, and then its groups and columns, depth first."""
        self._schema_end = reader.at
        if _header(reader, field_id) != (_ROWS, _I64):
            raise ValueError("its footer is damaged")
        self._rows_start = reader.at
        self.rows = reader.number()
        """As stated, which some writers get wrong."""
        self._rows_end = reader.at

    def row_groups(self) -> list[tuple[int, int]]:
        """The rows of each, and its bytes before compression. It leaves out what it can't read."""
        reader, found = ByteReader(self._data, self._rows_end), []
        with suppress(ValueError, KeyError, TypeError):
            for _ in range(_list_header(reader)[0] if _header(reader, _ROWS) == (_ROW_GROUPS, _LIST) else 0):
                group = _value(reader, _STRUCT, 0)
                found.append((max(0, group[_GROUP_ROWS].value), max(0, group[_GROUP_BYTES].value)))
        return found

    def file_with(self, elements: list[Struct], rows: int | None = None) -> bytes:
        """Takes as many elements as the file has."""
        footer = (
            self._data[self._start : self._schema_start]
            + b"".join(map(_written, elements))
            + self._data[self._schema_end : self._rows_start]
            + varint(self.rows if rows is None else rows)
            + self._data[self._rows_end : self._end].replace(_ARROW_KEY, _UNKNOWN_KEY)
        )
        return b"".join((memoryview(self._data)[: self._start], footer, len(footer).to_bytes(4, "little"), MAGIC))


def _header(reader: ByteReader, last_id: int) -> tuple[int, int]:
    """A field's id and wire type, which is 0 at the end of a struct."""
    step, wire_type = divmod(reader.take(1)[0], 16)
    return (last_id + step if step or not wire_type else reader.number()), wire_type


def _list_header(reader: ByteReader) -> tuple[int, int]:
    count, wire_type = divmod(reader.take(1)[0], 16)
    return (reader.unsigned() if count == 15 else count), wire_type


def _value(reader: ByteReader, wire_type: int, depth: int) -> Any:
    if wire_type in (_TRUE, _FALSE):
        return wire_type == _TRUE
    if wire_type in (_I16, _I32, _I64):
        return reader.number()
    if wire_type in (_BYTE, _DOUBLE, _BINARY):
        return reader.take({_BYTE: 1, _DOUBLE: 8}.get(wire_type) or reader.unsigned())
    if wire_type not in (_LIST, _SET, _STRUCT) or depth > _MAX_DEPTH:
        raise ValueError("its footer is damaged")
    if wire_type != _STRUCT:
        count, item_type = _list_header(reader)
        return [_value(reader, _BYTE if item_type in (_TRUE, _FALSE) else item_type, depth + 1) for _ in range(count)]
    members: Struct = {}
    field_id, wire_type = _header(reader, 0)
    while wire_type:
        start = reader.at
        value = _value(reader, wire_type, depth + 1)
        members[field_id] = Member(wire_type, value, reader.peek(start, reader.at - start))
        field_id, wire_type = _header(reader, field_id)
    return members


def _written(members: Struct) -> bytes:
    fields = (bytes([each.wire_type]) + varint(field_id) + each.data for field_id, each in sorted(members.items()))
    return b"".join(fields) + b"\0"


def _unsigned(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _unsigned(value >> 7)

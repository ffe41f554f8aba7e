"""Parsed messages to columns in the contract's shape, one field at a time. Only what rules need is read."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import polars as pl
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.contract.model.fields import MAX_COMPARABLE_PRECISION, TEXTS, UNLISTED, Field, Kind, Path, show_path
from gatekeeper.formats.protobuf.fit import counterpart, parts, unlisted
from gatekeeper.formats.protobuf.parsing import ParsedBatch, readable_keys, set_aside
from gatekeeper.formats.protobuf.schema.types import item_type
from gatekeeper.formats.protobuf.values import NOT_UTF8, conversion
from gatekeeper.formats.protobuf.writer import WriterMessage

Column = Callable[[list[Any], list[int], ParsedBatch], pl.Series]
"""Takes values, none of them null, and the row of each. It notes a bad value's fault in the batch."""

_FILLER_FIELD = "gatekeeper.filler"
_DTYPES: dict[Kind, type[pl.DataType]] = {
    **dict.fromkeys(TEXTS, pl.String),
    Kind.BYTES: pl.Binary,
    Kind.BOOLEAN: pl.Boolean,
    Kind.FLOAT: pl.Float32,
    Kind.DOUBLE: pl.Float64,
}


class ColumnPlanner:
    def __init__(
        self,
        writer: WriterMessage,
        own: Callable[[Path], Descriptor],
        values: Collection[Path],
        presence: Collection[Path],
        ciphertext: Collection[Path],
    ) -> None:
        """`own` gives the contract's own message for one of its records."""
        self._own, self._ciphertext = own, ciphertext
        self._is_proto3 = writer.is_proto3
        self._values = set(values)
        self._wanted = {path[:length] for path in (*values, *presence, ()) for length in range(len(path) + 1)}

    def record(self, field: Field, message: Descriptor) -> Column | None:
        """None where no rule reads the field, and no value in it can be invalid."""
        members = {child.name: column for child in field.children if (column := self._member(field, child, message))}
        return partial(_struct, members) if members or field.path in self._wanted else None

    def _member(self, record: Field, field: Field, message: Descriptor) -> Column | None:
        """Its column takes the messages that hold the field."""
        if field.name == UNLISTED:
            stated = {each.protobuf.number for each in record.children}
            return partial(_unlisted, {each.number for each in unlisted(record, message)}, stated)
        if written := counterpart(field, message):
            return self._field(field, written)
        if field.path not in self._wanted:
            return None
        own = self._own(record.path)
        written = counterpart(field, own)
        column = self._field(field, written) if written else None
        assert column
        return partial(_beyond_schema, field, GetMessageClass(own), column)

    def _field(self, field: Field, written: FieldDescriptor) -> Column | None:
        pairs = parts(field, written)
        columns = [self._single(part, inner) for part, inner in pairs]
        if not any(columns) and field.path not in self._wanted:
            return None
        first, last = columns[0] or _present, columns[-1] or _present
        if field.type.kind is Kind.MAP:
            return partial(_entries, field, attrgetter(written.name), first, last)
        if field.type.kind is Kind.ARRAY:
            return partial(_items, attrgetter(written.name), first)
        if field.protobuf.is_plain or not written.has_presence:
            return partial(_plain, attrgetter(written.name), first)
        assert written.containing_type
        return partial(_optional, GetMessageClass(written.containing_type).HasField, written.name, first)

    def _single(self, field: Field, written: FieldDescriptor) -> Column | None:
        if field.type.kind is Kind.RECORD:
            assert written.message_type
            return self.record(field, written.message_type)
        found = conversion(field, written, is_checked_text=self._is_proto3)
        if field.path in self._ciphertext or not (found.can_fail or field.path in self._values):
            return _present if field.path in self._wanted else None
        return partial(_scalars, field, item_type(written).kind, found.convert)


def _present(values: list[Any], rows: list[int], batch: ParsedBatch) -> pl.Series:
    return pl.Series([False], dtype=pl.Boolean).new_from_index(0, len(values))


def _scalars(
    field: Field,
    written: Kind,
    convert: Callable[[Any], Any] | None,
    values: list[Any],
    rows: list[int],
    batch: ParsedBatch,
) -> pl.Series:
    if convert:
        converted = []
        for value, row in zip(values, rows, strict=True):
            try:
                converted.append(convert(value))
            except ValueError as fault:
                converted.append(None)
                batch.fail(row, ("schema", show_path(field.path), str(fault)))
        values = converted
    type_ = field.type
    if type_.kind is not Kind.DECIMAL:
        return pl.Series(values, dtype=_DTYPES.get(written if written is Kind.FLOAT else type_.kind, pl.Int64))
    if not type_.comparable:
        return _present(values, rows, batch)
    dtype = pl.Decimal(MAX_COMPARABLE_PRECISION, type_.scale)
    return pl.Series(values, dtype=dtype if written is Kind.DECIMAL else pl.Int128).cast(dtype)


def _struct(members: dict[str, Column], messages: list[Any], rows: list[int], batch: ParsedBatch) -> pl.Series:
    members = members or {_FILLER_FIELD: _present}
    return pl.DataFrame({name: column(messages, rows, batch) for name, column in members.items()}).to_struct()


def _plain(
    get: Callable[[Any], Any], column: Column, messages: list[Any], rows: list[int], batch: ParsedBatch
) -> pl.Series:
    return column(list(map(get, messages)), rows, batch)


def _optional(
    has: Callable[[Any, Any], bool], name: str, column: Column, messages: list[Any], rows: list[int], batch: ParsedBatch
) -> pl.Series:
    places = [place for place, message in enumerate(messages) if has(message, name)]
    found = column([getattr(messages[place], name) for place in places], [rows[place] for place in places], batch)
    return _spread(found, places, len(messages))


def _beyond_schema(
    field: Field, own: Any, column: Column, messages: list[Any], rows: list[int], batch: ParsedBatch
) -> pl.Series:
    """A field that the writer's schema lacks is null, unless the record carries it anyway: consumers would read it."""

    def carries(message: Any) -> bool:
        return any(each.field_number == field.protobuf.number for each in set_aside(message))

    found = {}
    for place, row in enumerate(rows) if batch.with_unknown_fields else ():
        if row in batch.with_unknown_fields and carries(message := messages[place]):
            try:
                found[place] = own.FromString(type(message).SerializePartialToString(message))
                is_readable = not carries(found[place])
            except DecodeError:
                is_readable = False
            if not is_readable:
                batch.fail(row, ("schema", show_path(field.path), "is not written as the contract's type"))
    return _spread(column(list(found.values()), [rows[place] for place in found], batch), list(found), len(messages))


def _spread(values: pl.Series, places: list[int], length: int) -> pl.Series:
    """Null at every other place."""
    if len(places) == length:
        return values
    if not places:
        return values.clear(length)
    sources: list[int | None] = [None] * length
    for source, place in enumerate(places):
        sources[place] = source
    return values.gather(pl.Series(sources, dtype=pl.UInt32))


def _items(
    get: Callable[[Any], Any], column: Column, messages: list[Any], rows: list[int], batch: ParsedBatch
) -> pl.Series:
    lists = [get(message)[:] for message in messages]  # A slice is the quickest way out of the library's container.
    return _grouped(column(list(chain.from_iterable(lists)), _owners(lists, rows), batch), lists)


def _entries(
    field: Field,
    get: Callable[[Any], Any],
    keys: Column,
    values: Column,
    messages: list[Any],
    rows: list[int],
    batch: ParsedBatch,
) -> pl.Series:
    maps = list(map(get, messages))
    # A map has no order, and the library's varies from run to run.
    lists = [sorted(readable_keys(each), key=str) for each in maps]
    for each, names, row in zip(maps, lists, rows, strict=True):
        if len(names) < len(each):
            batch.fail(row, ("schema", show_path(field.children[0].path), NOT_UTF8))
    owners = _owners(lists, rows)
    held = [each[key] for each, names in zip(maps, lists, strict=True) for key in names]
    frame = {"key": keys(list(chain.from_iterable(lists)), owners, batch), "value": values(held, owners, batch)}
    return _grouped(pl.DataFrame(frame).to_struct(), lists)


def _unlisted(
    numbers: set[int], stated: set[int | None], messages: list[Any], rows: list[int], batch: ParsedBatch
) -> pl.Series:
    """`numbers` are those that only the writer's schema has, and `stated` are the contract's."""

    def members(message: Any, row: int) -> list[bytes]:
        found = {each.number: [value] for each, value in type(message).ListFields(message) if each.number in numbers}
        for each in set_aside(message) if row in batch.with_unknown_fields else ():
            if each.field_number not in stated:
                found.setdefault(each.field_number, []).append(each.data)
        return [f"{number}={values}".encode() for number, values in sorted(found.items())]

    lists = list(map(members, messages, rows))
    return _grouped(pl.Series(list(chain.from_iterable(lists)), dtype=pl.Binary), lists)


def _owners(lists: list[list[Any]], rows: list[int]) -> list[int]:
    return [row for items, row in zip(lists, rows, strict=True) for _ in items]


def _grouped(items: pl.Series, lists: list[list[Any]]) -> pl.Series:
    """To slice one long list would be quicker, but polars then forgets that a decimal is one."""
    owners = pl.Series(_owners(lists, [*range(len(lists))]), dtype=pl.UInt32)
    groups = pl.DataFrame({"owner": owners, "item": items}).group_by("owner", maintain_order=True).agg("item")["item"]
    ranks = accumulate(map(bool, lists))
    places = pl.Series([rank * bool(each) for rank, each in zip(ranks, lists, strict=True)], dtype=pl.UInt32)
    return pl.concat([items.clear().implode(), groups]).gather(places)

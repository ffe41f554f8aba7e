"""Debezium's change events in any format, read as the rows that they leave in the table."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from gatekeeper.contract.model.change_events import AFTER, BEFORE, OPERATION, holding, moved, row_as, text_field
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.contract.model.rules import Check
from gatekeeper.formats.protocol import NO_VALUE, Decode, Decoded, Fault, Format, WriterSchema
from gatekeeper.formats.records import Records

WRITES = ("c", "r", "u")
DELETE = "d"
TRUNCATE = "t"
UNKNOWN_OPERATION = "the value is not a change event: its op is none of c, r, u, d and t"

_REMOVAL: list[Fault] = [(NO_VALUE, "", "")]
_NO_ROW: list[Fault] = [("schema", "", "the change event has no row after, and is no delete or truncate")]
_NO_OPERATION: list[Fault] = [("schema", "", UNKNOWN_OPERATION)]


def as_change_event(topic: Topic) -> Topic:
    """What a format is asked to read. Its rules are only there to say how wide the fields must be."""
    checks = [(rule, rule.test) for rule in topic.rules if isinstance(rule.test, Check)]
    return replace(
        topic,
        record=holding(topic.record, text_field(OPERATION), row_as(AFTER, topic.record)),
        rules=tuple(replace(rule, test=replace(check, path=(AFTER, *check.path))) for rule, check in checks),
        primary_key=(),
        declared_elsewhere=frozenset((AFTER, *path) for path in topic.declared_elsewhere),
    )


def change_event_misfits(format_: Format, topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
    event = as_change_event(topic)
    demanded = replace(event.record, children=tuple(replace(each, required=True) for each in event.record.children))
    if found := format_.misfits(replace(event, record=demanded, rejects_unknown_fields=False), writer):
        if any(not field.startswith(f"{AFTER}.") for field, _ in found):
            return [("", "it is not Debezium's envelope, with a row in after and its op")]
    elif topic.rejects_unknown_fields:  # Which is about the row's columns alone.
        found = [each for each in format_.misfits(event, writer) if each[0].startswith(f"{AFTER}.")]
    return [_about_the_row(*each) for each in found]


def undeclared_columns(
    format_: Format, topic: Topic, writer: WriterSchema, body: bytes
) -> Iterator[tuple[Path, Type | None]]:
    for path, type_ in format_.undeclared(as_change_event(topic), writer, body):
        if path[0] == AFTER:
            yield path[1:], type_


class ChangeEventReader:
    """Deletes and truncates have no row in the frame, as a tombstone has none."""

    def __init__(self, format_: Format, topic: Topic, writer: WriterSchema) -> None:
        event = as_change_event(topic)
        if format_.needs_framing:
            beside = [path for path, _ in format_.undeclared(event, writer, b"") if path[0] != AFTER]
            event = replace(event, declared_elsewhere=event.declared_elsewhere.union(beside))
        self._reader = format_.reader(event, writer)
        self.topic = replace(topic, record=replace(moved(self._reader.topic.record.at((AFTER,)), ()), required=True))
        self.never_null: Collection[Path] = _columns(self._reader.never_null)
        self.written_as_long: Collection[Path] = _columns(self._reader.written_as_long)
        self.ciphertext: Collection[Path] = _columns(self._reader.ciphertext)

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        wanted, present = ([(AFTER, *path) for path in paths] for paths in (values, (*presence, ())))
        return partial(_rows_after, self._reader.decoder([(OPERATION,), *wanted], present))


def before_decoder(format_: Format, topic: Topic, writer: WriterSchema, paths: Collection[Path]) -> Decode | None:
    """Reads these columns of the row before the change. None if the schema has no such row."""
    event = replace(topic, record=holding(topic.record, row_as(BEFORE, topic.record)), rules=(), primary_key=())
    if format_.misfits(event, writer):
        return None
    decode = format_.reader(event, writer).decoder([(BEFORE, *path) for path in paths], ())

    def rows_before(records: Records, rows: list[int]) -> Decoded:
        events = decode(records, rows)
        return events._replace(frame=events.frame[BEFORE].struct.unnest())

    return rows_before


def _rows_after(decode: Decode, records: Records, rows: list[int]) -> Decoded:
    events = decode(records, rows)
    faults = {row: [(rule, *_about_the_row(*rest)) for rule, *rest in found] for row, found in events.faults.items()}
    operations, after = events.frame[OPERATION], events.frame[AFTER]
    has_row = operations.is_in(WRITES).fill_null(value=False) & after.is_not_null()
    if has_row.all():
        return Decoded(after.struct.unnest(), events.rows, faults, events.drifted)
    truncates = []
    for position, operation in zip((~has_row).arg_true(), operations.filter(~has_row), strict=True):
        is_removal = operation in (DELETE, TRUNCATE)
        faults[events.rows[position]] = _REMOVAL if is_removal else _NO_ROW if operation in WRITES else _NO_OPERATION
        truncates += [events.rows[position]] * (operation == TRUNCATE)
    kept = pl.Series(events.rows, dtype=pl.Int64).filter(has_row).to_list()
    drifted = [row for row in events.drifted if row not in faults]
    return Decoded(after.filter(has_row).struct.unnest(), kept, faults, drifted, truncates)


def _columns(paths: Iterable[Path]) -> set[Path]:
    return {path[1:] for path in paths if path[:1] == (AFTER,) and len(path) > 1}


def _about_the_row(field: str, why: str) -> tuple[str, str]:
    column = field.removeprefix(f"{AFTER}.")
    return column, why.replace(field, column)

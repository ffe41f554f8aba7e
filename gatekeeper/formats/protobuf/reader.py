"""Records of one message type to a frame in the contract's shape."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property, partial

import polars as pl
from google.protobuf.descriptor import Descriptor

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import MAX_COMPARABLE_PRECISION, Field, Kind, Path, Type
from gatekeeper.formats.avro.blocks import BlockReader
from gatekeeper.formats.avro.primitives import COMPILED
from gatekeeper.formats.protobuf.columns import Column, ColumnPlanner
from gatekeeper.formats.protobuf.fit import counterpart, paired_records, parts, undeclared_fields
from gatekeeper.formats.protobuf.parsing import parse
from gatekeeper.formats.protobuf.scan_plan import ScanPlanner
from gatekeeper.formats.protobuf.scanner import WireMessage, scan
from gatekeeper.formats.protobuf.schema.types import item_type
from gatekeeper.formats.protobuf.values import integer_range
from gatekeeper.formats.protobuf.writer import WriterMessage, own_message
from gatekeeper.formats.protocol import Decode, Decoded
from gatekeeper.formats.records import Records
from gatekeeper.formats.widening import widened

_RUN_BYTES = 1_000_000


class ProtobufReader:
    written_as_long: Collection[Path] = ()  # The range of each of Protobuf's types is checked as it is read.

    def __init__(self, topic: Topic, writer: WriterMessage) -> None:
        """The writer must fit the topic."""
        self._stated, self._writer = topic, writer
        self.topic = widened(replace(topic, record=_with_room(topic.record)))
        self._has_drifted = any(undeclared_fields(topic, writer.descriptor))
        fields = [
            (child, written)
            for record, message in paired_records(topic.record, writer.descriptor)
            for child in record.children
            if (written := counterpart(child, message))
        ]
        self.never_null: Collection[Path] = {
            path
            for child, written in fields
            if child.protobuf.is_plain or not written.has_presence
            for path in (child.path, *(part.path for part, _ in parts(child, written)))
        }
        # Confluent's rules encrypt strings and bytes, also in a list, in a wrapper or as a map's values.
        self.ciphertext: Collection[Path] = {
            part.path
            for child, written in fields
            for part, inner in parts(child, written)[-1:]
            if item_type(inner).kind in (Kind.STRING, Kind.BYTES)
            and any(map(writer.encrypts, (written, inner, *(inner.message_type.fields if inner.message_type else ()))))
        }

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        planner = ColumnPlanner(self._writer, lambda path: self._own[path], values, presence, self.ciphertext)
        column = planner.record(self.topic.record, self._writer.descriptor)
        assert column
        parsed = partial(self._parsed, column)
        if not COMPILED:
            return parsed
        columns, scans = parsed(Records(), []).frame.schema, ScanPlanner(values, self.ciphertext)
        root, layout = scans.plan(self.topic.record, self._writer.descriptor, columns)
        try:
            (blocks := BlockReader(layout)).frame(b"", 0)
        except pl.exceptions.ComputeError:  # It nests too deep for polars' reader of Avro.
            return parsed
        return partial(self._scanned, root, blocks, parsed)

    @cached_property
    def _own(self) -> dict[Path, Descriptor]:
        pairs = paired_records(self._stated.record, own_message(self._stated).descriptor)
        return {record.path: message for record, message in pairs}

    def _scanned(
        self, root: WireMessage, blocks: BlockReader, parsed: Decode, records: Records, rows: list[int]
    ) -> Decoded:
        body, others = scan(root, records.values, records.body_starts, rows)
        frame = blocks.frame(body, len(rows) - len(others))
        if not others:
            return Decoded(frame, rows, {}, rows if self._has_drifted else ())
        rest, left_out = parsed(records, others), set(others)
        found = pl.Series([*(row for row in rows if row not in left_out), *rest.rows], dtype=pl.Int64)
        frame, sound = pl.concat([frame, rest.frame])[found.arg_sort()], found.sort().to_list()
        return Decoded(frame, sound, rest.faults, sound if self._has_drifted else rest.drifted)

    def _parsed(self, column: Column, records: Records, rows: list[int]) -> Decoded:
        found = [self._parsed_run(column, records, run) for run in _runs(records, rows)]
        return Decoded(
            pl.concat([each.frame for each in found], rechunk=True),
            [row for each in found for row in each.rows],
            {row: faults for each in found for row, faults in each.faults.items()},
            [row for each in found for row in each.drifted],
        )

    def _parsed_run(self, column: Column, records: Records, rows: list[int]) -> Decoded:
        batch = parse(self._stated, self._writer.descriptor, records, rows)
        frame, sound = column(batch.messages, batch.rows, batch).struct.unnest(), batch.rows
        if len(sound) + len(batch.faults) > len(rows):
            frame = frame.filter([row not in batch.faults for row in sound])
            sound = [row for row in sound if row not in batch.faults]
        drifted = sound if self._has_drifted else sorted(batch.drifted - batch.faults.keys())
        return Decoded(frame, sound, batch.faults, drifted)


def _runs(records: Records, rows: list[int]) -> Iterator[list[int]]:
    """Parsed messages can take hundreds of times the memory of their bytes, so only a run's are held at once."""
    start = size = 0
    for place, row in enumerate(rows):
        if size >= _RUN_BYTES:
            yield rows[start:place]
            start, size = place, 0
        size += len(records.values[row] or b"")
    yield rows[start:]


def _with_room(field: Field) -> Field:
    """A column of longs can't hold the upper half of a uint64."""
    if field.type.kind is Kind.LONG and integer_range(field)[1] >= 2**63:
        return replace(field, type=Type(Kind.DECIMAL, precision=MAX_COMPARABLE_PRECISION))
    return replace(field, children=tuple(map(_with_room, field.children)))

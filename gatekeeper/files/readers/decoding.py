"""The service's decoder, as the readers of Avro and JSON files use it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind, Path
from gatekeeper.files.columns.conform import conform
from gatekeeper.files.table import ROW, Fault, Table, fault_frame
from gatekeeper.formats.avro.decoder import Decoder
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.records import Records


def without(field: Field, paths: Collection[Path]) -> Field:
    return replace(field, children=tuple(without(child, paths) for child in field.children if child.path not in paths))


def enclosing_field(record: Field, place: str) -> Path:
    """The field that holds a place such as `stops[1].minutes`, as far as objects lead: here `stops`."""
    for child in sorted(record.children, key=lambda each: -len(each.name)) if record.type.kind is Kind.RECORD else ():
        rest = place.removeprefix(child.name)
        if place.startswith(child.name) and rest[:1] in ("", ".", "[", "{"):
            return enclosing_field(child, rest[1:]) if rest[:1] == "." else child.path
    return record.path


class TableDecoder:
    def __init__(self, topic: Topic, writer: WriterShape, read: Topic) -> None:
        """`read` is the topic, less any fields that the writer can't give. Those are left to their defaults."""
        self._topic = topic
        self._decoder = Decoder(read, writer, [field.path for field in read.record.walk()])

    def decode(self, records: Records, rows: list[int], numbers: Sequence[int]) -> Table:
        """`numbers` gives each record's number in its file."""
        decoded = self._decoder.decode(records, rows)
        kept = pl.Series(ROW, numbers, pl.Int64).gather(pl.Series(decoded.rows, dtype=pl.UInt32))
        table = conform(decoded.frame.with_columns(kept), self._topic, decoded=True)
        faults = fault_frame(Fault(numbers[row], *fault) for row, (fault,) in decoded.faults.items())
        return replace(table.with_faults(faults), rows=len(rows))

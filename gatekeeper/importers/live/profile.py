"""A sample's values, field by field, as the service's rules would see them."""

from collections import defaultdict

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import FLOATS, INSTANTS, INTEGERS, TEXTS, Field, Kind, Path
from gatekeeper.formats.protocol import Decode, Decoded, Writers, WriterSchema
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.supported import NO_FRAMING, format_named, plan_key, readable_as, reader_for


class Profile:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._format = format_named(topic.format)
        self._decoders: dict[SchemaRef | None, Decode | None] = {}
        self._columns: dict[Path, list[pl.DataFrame]] = defaultdict(list)
        self.records = 0
        """Those that could be read."""
        self.has_met_ciphertext = False

    def add(self, partition: int, records: Records, writers: Writers) -> None:
        for schema, rows in records.rows_by_schema().items():
            if schema is not None and (decode := self._decoder(schema, writers.get(schema, NO_FRAMING))):
                self._add(decode(records, rows), partition, records)

    def column(self, path: Path) -> pl.DataFrame:
        """A row for each `value`, null or not, with its record's `partition`, `offset` and Kafka `time`."""
        if not (parts := self._columns[path]):
            return pl.DataFrame(schema=["partition", "offset", "time", "value"])
        return pl.concat(parts, how="vertical_relaxed").sort("partition", "offset", maintain_order=True)

    def _decoder(self, schema: SchemaRef, writer: WriterSchema) -> Decode | None:
        topic, key = self._topic, plan_key(schema, writer, [self._topic.format])
        if key not in self._decoders:
            paths = [field.path for field in topic.record.walk()]
            read = [field.path for field in topic.record.walk() if field.type.comparable]
            fits = readable_as(writer, [topic.format]) and not self._format.misfits(topic, writer)
            reader = reader_for(topic, writer) if fits else None
            self.has_met_ciphertext |= bool(reader and reader.ciphertext)
            self._decoders[key] = reader.decoder(read, paths) if reader and not reader.ciphertext else None
        return self._decoders[key]

    def _add(self, decoded: Decoded, partition: int, of: Records) -> None:
        if not decoded.rows:
            return
        self.records += len(decoded.rows)
        frame = pl.DataFrame(
            {
                "partition": [partition] * len(decoded.rows),
                "offset": [of.offsets[row] for row in decoded.rows],
                "time": [of.timestamps[row] for row in decoded.rows],
                "value": decoded.frame.to_struct(),
            }
        )
        self._keep(self._topic.record, frame)

    def _keep(self, field: Field, frame: pl.DataFrame) -> None:
        value, kind = pl.col("value"), field.type.kind
        self._columns[field.path].append(frame.with_columns(value=_plain(field, value)))
        present = frame.drop_nulls("value")
        if kind is Kind.RECORD:
            for child in field.children:
                self._keep(child, present.with_columns(value=value.struct.field(child.name)))
        elif field.children:
            items = present.filter(value.list.len() > 0).explode("value")
            inner = items.with_columns(value=value.struct.field("value")) if kind is Kind.MAP else items
            self._keep(field.children[-1], inner)


def _plain(field: Field, value: pl.Expr) -> pl.Expr:
    """Text, a number or a time's ticks. Of anything else, only whether it is there."""
    kind = field.type.kind
    if kind in TEXTS | INTEGERS | INSTANTS:
        return value.to_physical()
    if field.type.comparable and kind in FLOATS | {Kind.DECIMAL}:
        return value.cast(pl.Float64)
    return pl.when(value.is_not_null()).then(True)

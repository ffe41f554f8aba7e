"""A sample's values, field by field, as the service's rules would see them."""

from collections import defaultdict

import polars as pl

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import FLOATS, INSTANTS, INTEGERS, TEXTS, Field, Kind, Path
from gatekeeper.engine.rules.unavailable import is_unavailable
from gatekeeper.formats.protocol import Decode, Decoded, Writers, WriterSchema
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.routing import TypeRoute, routes
from gatekeeper.formats.supported import plan_key, readable_as, reader_for, writer_of


class TopicProfile:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self.objects = [Profile(each) for each in topic.objects]

    def add(self, partition: int, records: Records, writers: Writers) -> dict[str, list[int]]:
        """Returns the rows that could be read, by event type."""
        profiles = {each.topic.event_type: each for each in self.objects}
        read: dict[str, list[int]] = defaultdict(list)
        for schema, rows in records.rows_by_schema().items():
            writer = writer_of(schema, writers)
            if schema is None or not readable_as(writer, [self._topic.format]):
                continue
            key = plan_key(schema, writer, [self._topic.format])
            for route in routes(self._topic, writer, records, rows):
                if route.topic and not route.misfits and (profile := profiles.get(route.topic.event_type)):
                    read[route.topic.event_type] += profile.add(partition, records, route, key)
        return read


class Profile:
    """Of one object. A delete has no row here, and a column that an update left unavailable has no value."""

    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self._is_enveloped = topic.envelope is Envelope.DEBEZIUM
        self._decoders: dict[tuple[SchemaRef | None, str], tuple[Topic, Decode] | None] = {}
        self._columns: dict[Path, list[pl.DataFrame]] = defaultdict(list)
        self.records = 0
        """Those that could be read."""
        self.has_met_ciphertext = False

    def add(self, partition: int, records: Records, route: TypeRoute, schema: SchemaRef | None) -> list[int]:
        key = schema, route.writer.full_name
        if key not in self._decoders:
            self._decoders[key] = self._decoder(route.writer)
        if not (found := self._decoders[key]):
            return []
        as_read, decode = found
        decoded = decode(records, route.rows)
        self._add(decoded, as_read, partition, records)
        return decoded.rows

    def column(self, path: Path) -> pl.DataFrame:
        """A row for each `value`, null or not, with its record's `partition`, `offset` and Kafka `time`."""
        if not (parts := self._columns[path]):
            return pl.DataFrame(schema=["partition", "offset", "time", "value"])
        return pl.concat(parts, how="vertical_relaxed").sort("partition", "offset", maintain_order=True)

    def _decoder(self, writer: WriterSchema) -> tuple[Topic, Decode] | None:
        reader = reader_for(self.topic, writer)
        if reader.ciphertext:
            self.has_met_ciphertext = True
            return None
        paths = [field.path for field in self.topic.record.walk()]
        read = [field.path for field in self.topic.record.walk() if field.type.comparable]
        read += is_unavailable(reader.topic.record, paths)[1] if self._is_enveloped else ()
        return reader.topic, reader.decoder(read, paths)

    def _add(self, decoded: Decoded, as_read: Topic, partition: int, of: Records) -> None:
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
        value = pl.col("value")
        self._columns[()].append(frame.with_columns(value=pl.lit(value=True)))
        for column in self.topic.record.children:
            unknown = is_unavailable(as_read.record, [column.path])[0] if self._is_enveloped else None
            known = frame if unknown is None else frame.filter(decoded.frame.select(~unknown).to_series())
            self._keep(column, known.with_columns(value=value.struct.field(column.name)))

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

"""One record of a writer's schema as a row. It is walked first, as in the service, and only then decoded."""

import io
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import fastavro

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import FLOATS, TIMES, EpochUnit, Field, Kind, Path, Type
from gatekeeper.contract.values import decimals, epochs
from gatekeeper.contract.values.connect_types import LogicalType, text_reader, text_ticks
from gatekeeper.formats import rows
from gatekeeper.formats.avro import walker
from gatekeeper.formats.avro.conversions import spelling
from gatekeeper.formats.avro.fit import non_null_branches, written
from gatekeeper.formats.avro.steps import StepBuilder
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.rows import DoubtError, Read, Row, RowBuilder, doubt, same


def avro_rows(topic: Topic, writer: WriterShape, values: Collection[Path]) -> Callable[[bytes], Row]:
    """The writer must fit the topic. `values` are those that rules read."""
    step, read = StepBuilder().step(writer), _DecodedRows(topic, writer, values).reader(topic.record)
    try:
        schema = fastavro.parse_schema(_bare(writer, {}))
    except RecursionError:  # Named types can chain far deeper than they nest.
        return doubt

    def row(body: bytes) -> Row:
        if walker.walk(step, [body], [0], [0]).faults:
            raise DoubtError
        found: Row = read(fastavro.schemaless_reader(io.BytesIO(body), schema))
        return found

    return row


def _bare(shape: WriterShape, names: dict[WriterShape, str]) -> Any:
    """A schema for the same bytes that loses nothing: it has no logical types, and a map is a list of pairs."""
    if not shape.type:
        return "null"
    if shape in names:
        return names[shape]
    kind, name = shape.type.kind, f"Type{len(names)}"
    if kind is Kind.UNION:
        return [_bare(each, names) for each in shape.branches]
    if kind is Kind.ARRAY:
        return {"type": "array", "items": _bare(shape.contents, names)}
    if kind is Kind.MAP:
        pair = WriterShape(Type(Kind.RECORD), {"key": WriterShape(Type(Kind.STRING)), "value": shape.contents})
        return {"type": "array", "items": _bare(pair, names)}
    if kind is Kind.RECORD:
        names[shape] = name
        fields = [{"name": member, "type": _bare(each, names)} for member, each in shape.children.items()]
        return {"type": "record", "name": name, "fields": fields}
    if shape.size is not None:
        names[shape] = name
        return {"type": "fixed", "name": name, "size": shape.size}
    return "long" if kind in TIMES or kind is Kind.ENUM else "bytes" if kind is Kind.DECIMAL else kind.value


class _DecodedRows(RowBuilder):
    """The walk has checked each value against the writer's type, so most are taken as they are."""

    def __init__(self, topic: Topic, writer: WriterShape, values: Collection[Path]) -> None:
        super().__init__()
        self._shapes, self._values = written(topic.record, writer), values

    def map(self, field: Field) -> Read:
        read = super().map(field)

        def read_pairs(pairs: list[Row]) -> Any:
            entries = {each["key"]: each["value"] for each in pairs}
            return read(entries) if len(entries) == len(pairs) else doubt()  # Rules see both values of a key.

        return read_pairs

    def scalar(self, field: Field) -> Read:
        kind = field.type.kind
        if field.path not in self._shapes or kind in (Kind.UNION, Kind.OPAQUE):
            return same
        shape = non_null_branches(self._shapes[field.path])[0]
        assert shape.type
        if shape.is_ciphertext:
            return same
        wire, spelled = shape.type.kind, spelling(field, shape)
        if isinstance(spelled, EpochUnit):
            return partial(epochs.float_ticks if wire in FLOATS else epochs.ticks, field.type, spelled)
        if kind is Kind.DECIMAL:
            return _decimal(field, spelled or LogicalType(Kind.BYTES, shape.type))
        if spelled:
            return partial(text_ticks, text_reader(field, spelled), spelled)
        if wire is Kind.ENUM:
            return [each.encode(errors="replace").decode() for each in shape.type.symbols].__getitem__
        if (kind, wire) == (Kind.INT, Kind.LONG):
            return rows.integer(rows.integer_limits_of(kind))
        # The engine would compute with the writer's 32 bits.
        return doubt if (kind, wire) == (Kind.DOUBLE, Kind.FLOAT) and field.path in self._values else same


def _decimal(field: Field, spelled: LogicalType) -> Read:
    fitting, scale = rows.decimal(field.type), spelled.meant.scale
    if spelled.wire is Kind.RECORD:
        return lambda value: fitting(decimals.from_unscaled(value["value"], value["scale"]))
    return lambda data: fitting(decimals.from_unscaled(data, scale))

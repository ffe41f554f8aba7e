"""A Python record to the bytes that rules read. A value that can't be written is named by its place."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import fastavro

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import CONTAINERS, Field, Kind
from gatekeeper.formats.avro.decoder import AvroReader
from gatekeeper.formats.avro.python_values import Unfit, for_avro
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.writer import own_shape
from gatekeeper.formats.lenient import lenient
from gatekeeper.formats.protocol import UNKNOWN_FIELD, UnwritableError

WRITER_FAULTS = (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)


class AvroEncoder:
    """Takes the values that fastavro takes, as confluent-kafka's serializer does, and those that JSON topics take."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._loose = lenient(topic, keeps_defaults=True)
        self._schema = fastavro.parse_schema(avro_schema(self._loose, docs=False))
        self.reader = AvroReader(topic, own_shape(self._loose))

    def encode(self, record: object) -> bytes:
        record = for_avro(self._topic.record, record)
        body = _written(self._schema, record) if isinstance(record, Mapping) else None
        if body is None or self._topic.rejects_unknown_fields:
            faults = list(self._faults(self._topic.record, record, "", tries_values=body is None))
            if faults or body is None:
                raise UnwritableError(faults or [("", "can't be written as Avro")])
        return body

    def _faults(self, field: Field, value: object, place: str, *, tries_values: bool) -> Iterator[tuple[str, str]]:
        """fastavro's own errors name no place, and quote the value, which may be classified."""
        kind, inner = field.type.kind, []
        if value is None and field.path:
            return
        if kind is Kind.RECORD and isinstance(value, Mapping):
            inner = [(child, value.get(child.name), f"{place}.{child.name}") for child in field.children]
            yield from self._name_faults(field, value, place)
        elif kind is Kind.ARRAY and isinstance(value, list | tuple):
            inner = [(field.children[0], item, f"{place}[{index}]") for index, item in enumerate(value)]
        elif kind is Kind.MAP and isinstance(value, Mapping):
            inner = [
                (part, each, f"{place}{part.name}")
                for pair in value.items()
                for part, each in zip(field.children, pair, strict=True)
            ]
        elif isinstance(value, Unfit):
            yield place, value.demand
        elif tries_values and (kind in CONTAINERS or not self._takes(field, value)):
            yield place, f"must fit the type {field.type}, which this {type(value).__name__} doesn't"
        for each in inner:
            yield from self._faults(*each, tries_values=tries_values)

    def _name_faults(self, record: Field, members: Mapping[Any, Any], place: str) -> Iterator[tuple[str, str]]:
        for name in members if self._topic.rejects_unknown_fields else ():
            if name not in record.by_name:
                # A name is data too, and a record may be keyed by a classified value.
                step = "" if any(each.hidden for each in record.walk()) else f".{str(name)[:100]}"
                yield place + step, UNKNOWN_FIELD

    def _takes(self, field: Field, value: object) -> bool:
        alone = replace(self._loose.record.at(field.path), path=("value",))
        record = replace(self._loose.record, children=(alone,))
        return _written(avro_schema(replace(self._loose, record=record)), {"value": value}) is not None


def _written(schema: Any, record: object) -> bytes | None:
    output = io.BytesIO()
    try:
        fastavro.schemaless_writer(output, schema, record, disable_tuple_notation=True)
    except WRITER_FAULTS:
        return None
    return output.getvalue()

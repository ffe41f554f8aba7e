"""Python records that are surely valid, made ready to send without the engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.rules import Key, Rule
from gatekeeper.engine.quick.records import for_bodies, for_python_records
from gatekeeper.formats.avro.python_values import for_avro
from gatekeeper.formats.protobuf.writer import own_message
from gatekeeper.formats.protocol import Encoder, WriterSchema
from gatekeeper.formats.rows import Row


class SureRecord(NamedTuple):
    row: Row
    written: Any
    """For Avro, what fastavro is given. For any other format, the bytes without framing."""


class QuickWriter:
    def __init__(self, topic: Topic, encoder: Encoder, rules: Sequence[Rule]) -> None:
        """Takes one object, with no envelope."""
        self._record, self._encoder = topic.record, None if topic.format == "avro" else encoder
        self._has_counts = any(field.epoch for field in topic.record.walk())
        if self._encoder:
            keys = [path for rule in rules if isinstance(key := rule.record_test, Key) for path in key.reads]
            self._test = for_bodies(topic, _own_schema(topic), rules, keys)
        else:
            self._test = for_python_records(topic, rules)

    def sure(self, record: object, now_ms: int) -> SureRecord | None:
        """None unless it surely breaks none of the rules. Raises UnwritableError."""
        written = self._encoder.encode(record) if self._encoder else record
        if (row := self._test.valid_row(written, now_ms)) is None:
            return None
        if not self._encoder:
            written = for_avro(self._record, record) if self._has_counts else row
        return SureRecord(row, written)


def _own_schema(topic: Topic) -> WriterSchema:
    if topic.format != "protobuf":
        return WriterSchema()
    return WriterSchema(topic.format, own_message(topic))

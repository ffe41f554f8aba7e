"""Python records that are surely valid, made ready to send without the engine."""

import json
from collections.abc import Sequence
from typing import Any

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.rules import Key, Rule
from gatekeeper.engine.quick.records import for_bodies, for_python_records
from gatekeeper.formats.avro.python_values import for_avro
from gatekeeper.formats.protobuf.writer import own_message
from gatekeeper.formats.protocol import Encoder, WriterSchema
from gatekeeper.formats.rows import Row

SureRecord = tuple[Row, Any]
"""With what is to be written: for Avro what fastavro is given, and else the bytes without framing."""

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class QuickWriter:
    def __init__(self, topic: Topic, encoder: Encoder, rules: Sequence[Rule]) -> None:
        """Takes one object, with no envelope."""
        self._record, self._encoder, self._is_avro = topic.record, encoder, topic.format == "avro"
        self._has_counts = any(field.epoch for field in topic.record.walk())
        self._as_given = for_python_records(topic, rules)
        self._as_written = None
        if not self._is_avro:
            keys = [path for rule in rules if isinstance(key := rule.record_test, Key) for path in key.reads]
            own = WriterSchema(topic.format, own_message(topic) if topic.format == "protobuf" else None)
            self._as_written = for_bodies(topic, own, rules, keys)

    def sure(self, record: object, now_ms: int) -> SureRecord | None:
        """None unless it surely breaks none of the rules. Raises UnwritableError."""
        if self._as_given and (row := self._as_given.valid_row(record, now_ms)) is not None:
            if self._is_avro:
                return row, for_avro(self._record, record) if self._has_counts else row
            return row, self._document(record)
        if self._as_written:
            body = self._encoder.encode(record)
            if (row := self._as_written.valid_row(body, now_ms)) is not None:
                return row, body
        return None

    def _document(self, record: object) -> bytes:
        """The standard encoder is far quicker, and spells JSON's own values alike."""
        try:
            return _dumps(record).encode()
        except TypeError:
            return self._encoder.encode(record)

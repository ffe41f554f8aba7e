"""The quick test for whole records: a format reads one as a row, and the rules are asked about that."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from gatekeeper.contract.model.change_events import AFTER, OPERATION
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.rules import Rule
from gatekeeper.engine.ciphertext import is_blind
from gatekeeper.engine.quick.checks import RowTest
from gatekeeper.formats.avro.python_rows import PythonRows
from gatekeeper.formats.avro.rows import avro_rows
from gatekeeper.formats.debezium import DELETE, TRUNCATE, WRITES, as_change_event
from gatekeeper.formats.json.rows import UnwrittenDocumentRows, json_rows
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.rows import DOUBTS, Row, doubt
from gatekeeper.formats.supported import reader_for
from gatekeeper.formats.widening import widened


class QuickTest:
    """It holds nothing of a record, so threads may share it."""

    def __init__(self, read: Callable[[object], Row | None], test: RowTest) -> None:
        self._read, self._passes = read, test.passes

    def valid_row(self, record: object, now_ms: int) -> Row | None:
        """None unless the record is surely valid. One that only removes others has an empty row."""
        try:
            if (row := self._read(record)) is None:
                return {}
            return row if self._passes(row, now_ms) else None
        except DOUBTS:
            return None


def for_python_records(topic: Topic, rules: Iterable[Rule]) -> QuickTest | None:
    """For one object's records, before they are written. None if its format's records can only be read from bytes."""
    record = widened(topic).record
    test = RowTest(record, rules)
    match topic.format:
        case "avro":
            return QuickTest(PythonRows(rejects_unknown_fields=topic.rejects_unknown_fields).reader(record), test)
        case "json":
            return QuickTest(UnwrittenDocumentRows(topic, test.values).reader(record), test)
    return None


def for_bodies(topic: Topic, writer: WriterSchema, rules: Iterable[Rule], reads: Collection[Path] = ()) -> QuickTest:
    """For one object, and the bytes that follow the prefix of a schema that fits it. Its rows also hold `reads`."""
    reader = reader_for(topic, writer)
    topic, ciphertext = reader.topic, reader.ciphertext
    test = RowTest(topic.record, (each for each in rules if not is_blind(each, topic, ciphertext, compacted=False)))
    paths = [{*test.values, *reads}, test.presence, ciphertext]
    if writer.is_sealed:
        return QuickTest(lambda _: None, test)
    if topic.envelope is not Envelope.DEBEZIUM:
        return QuickTest(_rows(topic, writer, *paths), test)
    values, presence, ciphertext = ({(AFTER, *path) for path in each} for each in paths)
    event = as_change_event(replace(topic, rules=()))
    read = _rows(event, writer, {*values, (OPERATION,)}, {*presence, (AFTER,)}, ciphertext)
    return QuickTest(lambda body: _row_after(read(body)), test)


def _rows(
    topic: Topic,
    writer: WriterSchema,
    values: Collection[Path],
    presence: Collection[Path],
    ciphertext: Collection[Path],
) -> Callable[..., Row | None]:
    match topic.format:
        case "avro":
            return avro_rows(topic, writer.parsed, values)
        case "json":
            return json_rows(topic, values)
        case "protobuf":
            from gatekeeper.formats.protobuf.rows import protobuf_rows

            return protobuf_rows(topic, writer.parsed, values, presence, ciphertext)
    return doubt


def _row_after(event: Row | None) -> Row | None:
    """Debezium's placeholder only ever spares a row, so one that passes with it as a value is valid."""
    if event is None or event.get(OPERATION) in (DELETE, TRUNCATE):
        return None
    row: Row | None = event.get(AFTER)
    return row if row is not None and event.get(OPERATION) in WRITES else doubt()

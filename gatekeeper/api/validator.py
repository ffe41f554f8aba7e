"""Python records, written as a producer would write them and judged by the service's own engine."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from gatekeeper.api.quick_writer import QuickWriter, SureRecord
from gatekeeper.api.violations import Violation, violations_of
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.change_events import AFTER, BEFORE, OPERATION, PAYLOAD
from gatekeeper.contract.model.contract import Envelope, Topic, key_of
from gatekeeper.contract.model.rules import Key
from gatekeeper.engine.duplicates.detect import KeyTable, Positions
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.quick.checks import may_repeat
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Screening
from gatekeeper.formats.debezium import DELETE, TRUNCATE, UNKNOWN_OPERATION, WRITES
from gatekeeper.formats.event_types import stated_object, stated_type
from gatekeeper.formats.json.wrapper import payload_of
from gatekeeper.formats.protocol import Reader, UnwritableError
from gatekeeper.formats.records import unframed
from gatekeeper.formats.supported import NO_FRAMING, format_named, reader_for


class _ObjectWriter:
    """Takes bare rows, and the envelopes that the contract says they come in."""

    def __init__(self, topic: Topic) -> None:
        self._topic, self._table = topic, topic.as_table()
        self.event_type = topic.event_type
        self.encoder = format_named(topic.format).encoder(self._table)
        self._rows = self._plan(self.encoder.reader)
        is_in_json = topic.envelope is not Envelope.NONE and topic.format == "json"
        self._documents = self._plan(reader_for(topic, NO_FRAMING)) if is_in_json else None

    @cached_property
    def blocking(self) -> QuickWriter:
        return QuickWriter(self._table, self.encoder, [rule for rule in self._table.rules if rule.blocks])

    @cached_property
    def _thorough(self) -> QuickWriter:
        return QuickWriter(self._table, self.encoder, self._table.active_rules(compacted=False))

    def faultless(self, record: Any, now_ms: int) -> SureRecord | None:
        """None unless it is a bare row that surely breaks no rule by itself, not even a warning."""
        return None if self._is_envelope(record) else self._thorough.sure(record, now_ms)

    def written(self, sure: SureRecord) -> tuple[Plan, bytes]:
        _, written = sure
        return self._rows, written if isinstance(written, bytes) else self.encoder.encode(written)

    def write(self, record: Any) -> tuple[Plan, bytes] | None:
        """None for a delete or a truncate. Raises UnwritableError."""
        if not self._is_envelope(record):
            return self._rows, self.encoder.encode(record)
        if self._documents:  # Its values are spelled as the converter spells them.
            return self._documents, json.dumps(record, default=str).encode()
        if record[OPERATION] not in (*WRITES, DELETE, TRUNCATE):
            raise UnwritableError([("", UNKNOWN_OPERATION)])
        return (self._rows, self.encoder.encode(record[AFTER])) if record[OPERATION] in WRITES else None

    def change(self, record: Any) -> tuple[object, bytes | None]:
        """A change event's op, and its row's primary key, which stands in for the Kafka key that a delete goes by."""
        if self._topic.envelope is not Envelope.DEBEZIUM:
            return None, None
        event = payload_of(record) if self._is_envelope(record) else {AFTER: record}
        if not isinstance(event, Mapping):
            return None, None
        row = event.get(BEFORE if event.get(OPERATION) == DELETE else AFTER)
        parts = [row.get(path[0]) for path in self._topic.primary_key] if isinstance(row, Mapping) else []
        return event.get(OPERATION), repr(parts).encode() if parts else None

    def _is_envelope(self, record: Any) -> bool:
        if self._topic.envelope is Envelope.NONE or not isinstance(record, Mapping):
            return False
        wrapper = [{"schema", PAYLOAD}] if self._documents else []
        marks = [*wrapper, {OPERATION, AFTER}] if self._topic.envelope is Envelope.DEBEZIUM else wrapper
        return any(record.keys() >= each and not self._topic.record.by_name.keys() >= each for each in marks)

    def _plan(self, reader: Reader) -> Plan:
        rules = self._table.active_rules(compacted=False)
        return Plan(reader, rules, {}, has_placeholders=self._topic.envelope is Envelope.DEBEZIUM)


class Validator:
    """For one object, or for JSON documents that each name their own type."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._writers = {each.event_type: _ObjectWriter(each) for each in topic.objects}
        rules = topic.active_rules(compacted=False)
        self._keys = [key for rule in rules if (key := key_of(rule))]
        self._warnings = {rule.id for rule in rules if not rule.blocks}
        self._lock = threading.Lock()  # A reader may hold the record that it is working on.

    def encode(self, record: Mapping[str, Any]) -> bytes:
        """Without framing. The record must be valid."""
        return self._writer(record).encoder.encode(record)

    def sendable(self, record: object) -> SureRecord | None:
        """None unless it surely breaks no blocking rule by itself."""
        try:
            return self._writer(record).blocking.sure(record, now_ms())
        except UnwritableError:
            return None

    def validate(self, records: Iterable[Mapping[str, Any]]) -> list[Violation]:
        written: list[tuple[Plan, bytes] | None] = []
        sure: dict[int, tuple[_ObjectWriter, SureRecord]] = {}
        refusals: dict[int, list[RuleViolation]] = {}
        changes: list[tuple[object, bytes | None]] = []
        now = now_ms()
        for row, record in enumerate(records):
            written.append(None)
            changes.append((None, None))
            try:
                writer = self._writer(record)
                changes[row] = writer.change(record)
                if found := writer.faultless(record, now):
                    sure[row] = writer, found
                else:
                    written[row] = writer.write(record)
            except UnwritableError as refusal:
                refusals[row] = [RuleViolation("schema", *fault) for fault in refusal.faults]
        if len(sure) == len(written) and not any(self._may_repeat(key, sure.values()) for key in self._keys):
            return []
        for row, (writer, each) in sure.items() if self._keys else ():  # Another record may repeat their keys.
            written[row] = writer.written(each)
        return self._judged(written, refusals, changes, now)

    def _may_repeat(self, key: Key, sure: Iterable[tuple[_ObjectWriter, SureRecord]]) -> bool:
        record = self._topic.object_named(key.scope).record
        return may_repeat(key, record, [row for writer, (row, _) in sure if key.scope in ("", writer.event_type)])

    def _judged(
        self,
        written: list[tuple[Plan, bytes] | None],
        refusals: Mapping[int, list[RuleViolation]],
        changes: list[tuple[object, bytes | None]],
        now: int,
    ) -> list[Violation]:
        by_plan: dict[Plan, list[int]] = defaultdict(list)
        for row, each in enumerate(written):
            if each:
                by_plan[each[0]].append(row)
        screening = Screening(unframed([each and each[1] for each in written]), now, self._warnings)
        for row, violations in refusals.items():
            screening.reject(row, violations)
        with self._lock:
            for plan, chosen in by_plan.items():
                screening.apply(plan, chosen)
        screening.explain()  # Each violation is worded whatever the record's outcome, so duplicates can come last.
        held = self._keys if self._topic.is_changelog(compacted=False) else []
        positions = Positions.at_once(list(range(len(written))))
        positions.keys = [key for _, key in changes]
        screening.truncates.update(row for row, (operation, _) in enumerate(changes) if operation == TRUNCATE)
        screening.find_duplicates(positions, {key.name: KeyTable() for key in self._keys}, held, "row {}")
        return violations_of(screening, self._warnings)

    def _writer(self, record: object) -> _ObjectWriter:
        if not self._topic.event_type_field:
            return self._writers[self._topic.event_type]
        found, misfits = stated_object(self._topic, stated_type(record, self._topic.event_type_field))
        if not found:
            raise UnwritableError(misfits)
        return self._writers[found.event_type]

"""Python records, written as a producer would write them and judged by the service's own engine."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.change_events import AFTER, BEFORE, OPERATION, PAYLOAD
from gatekeeper.contract.model.contract import Envelope, Topic, key_of
from gatekeeper.engine.duplicates.detect import KeyTable, Positions
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Screening
from gatekeeper.formats.debezium import DELETE, TRUNCATE, UNKNOWN_OPERATION, WRITES
from gatekeeper.formats.event_types import stated_object, stated_type
from gatekeeper.formats.json.wrapper import payload_of
from gatekeeper.formats.protocol import Reader, UnwritableError
from gatekeeper.formats.records import unframed
from gatekeeper.formats.supported import NO_FRAMING, format_named, reader_for


@dataclass(frozen=True)
class Violation:
    row: int
    """The record's position among those given, from 0."""
    rule: str
    field: str
    message: str
    blocks: bool = True
    """False for a warning, which lets the record pass."""

    def __str__(self) -> str:
        return f"{self.field or 'the record'}: {self.message} ({self.rule})"


class _ObjectWriter:
    """Takes bare rows, and the envelopes that the contract says they come in."""

    def __init__(self, topic: Topic) -> None:
        self._topic, self._table = topic, topic.as_table()
        self.encoder = format_named(topic.format).encoder(self._table)
        self._rows = self._plan(self.encoder.reader)
        is_in_json = topic.envelope is not Envelope.NONE and topic.format == "json"
        self._documents = self._plan(reader_for(topic, NO_FRAMING)) if is_in_json else None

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
        self._rules = topic.active_rules(compacted=False)
        self._warnings = {rule.id for rule in self._rules if not rule.blocks}
        self._lock = threading.Lock()  # A reader may hold the record that it is working on.

    def encode(self, record: Mapping[str, Any]) -> bytes:
        """Without framing. The record must be valid."""
        return self._writer(record).encoder.encode(record)

    def validate(self, records: Iterable[Mapping[str, Any]]) -> list[Violation]:
        bodies: list[bytes | None] = []
        refusals: dict[int, list[RuleViolation]] = {}
        by_plan: dict[Plan, list[int]] = defaultdict(list)
        changes: list[tuple[object, bytes | None]] = []
        for row, record in enumerate(records):
            bodies.append(None)
            changes.append((None, None))
            try:
                writer = self._writer(record)
                changes[row] = writer.change(record)
                if written := writer.write(record):
                    plan, bodies[row] = written
                    by_plan[plan].append(row)
            except UnwritableError as refusal:
                refusals[row] = [RuleViolation("schema", *fault) for fault in refusal.faults]
        screening, rows = Screening(unframed(bodies), now_ms(), self._warnings), list(range(len(bodies)))
        for row, violations in refusals.items():
            screening.reject(row, violations)
        with self._lock:
            for plan, chosen in by_plan.items():
                screening.apply(plan, chosen)
        screening.explain()  # Each violation is worded whatever the record's outcome, so duplicates can come last.
        keys = [key for rule in self._rules if (key := key_of(rule))]
        held = keys if self._topic.is_changelog(compacted=False) else []
        positions = Positions.at_once(rows)
        positions.keys = [key for _, key in changes]
        screening.truncates.update(row for row, (operation, _) in enumerate(changes) if operation == TRUNCATE)
        screening.find_duplicates(positions, {key.name: KeyTable() for key in keys}, held, "row {}")
        return [
            Violation(row, *each, blocks=each.rule not in self._warnings)
            for row, violations, _ in screening.violations_in(slice(0, len(rows)))
            for each in violations
        ]

    def _writer(self, record: object) -> _ObjectWriter:
        if not self._topic.event_type_field:
            return self._writers[self._topic.event_type]
        found, misfits = stated_object(self._topic, stated_type(record, self._topic.event_type_field))
        if not found:
            raise UnwritableError(misfits)
        return self._writers[found.event_type]

"""Python records, written as a producer would write them and judged by the service's own engine."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.engine.duplicates.detect import KeyTable, Positions
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Screening
from gatekeeper.formats.protocol import UnwritableError
from gatekeeper.formats.records import unframed
from gatekeeper.formats.supported import format_named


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


class Validator:
    def __init__(self, topic: Topic) -> None:
        self.encoder = format_named(topic.format).encoder(topic)
        rules = self._rules = topic.active_rules(compacted=False)
        self._is_changelog = topic.is_changelog(compacted=False)
        self._plan = Plan(self.encoder.reader, rules, {})
        self._warnings = {rule.id for rule in rules if not rule.blocks}
        self._lock = threading.Lock()  # A reader may hold the record that it is working on.

    def validate(self, records: Iterable[Mapping[str, Any]]) -> list[Violation]:
        bodies: list[bytes | None] = []
        refusals: dict[int, list[RuleViolation]] = {}
        for row, record in enumerate(records):
            try:
                bodies.append(self.encoder.encode(record))
            except UnwritableError as refusal:
                bodies.append(None)
                refusals[row] = [RuleViolation("schema", *fault) for fault in refusal.faults]
        screening, rows = Screening(unframed(bodies), now_ms(), self._warnings), list(range(len(bodies)))
        for row, violations in refusals.items():
            screening.reject(row, violations)
        with self._lock:
            screening.apply(self._plan, [row for row in rows if row not in refusals])
        screening.explain()  # Each violation is worded whatever the record's outcome, so duplicates can come last.
        tables = {key.name: KeyTable() for key in self._plan.keys}
        held = [key for rule in self._rules if (key := key_of(rule)) and key.name in tables and self._is_changelog]
        screening.find_duplicates(Positions.at_once(rows), tables, held, original="row {}")
        return [
            Violation(row, *each, blocks=each.rule not in self._warnings)
            for row, violations, _ in screening.violations_in(slice(0, len(rows)))
            for each in violations
        ]

"""Python records, written as a producer would write them and judged by the service's own plan."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic
from gatekeeper.engine.plan import Plan, PlanResult
from gatekeeper.formats.avro.encoder import AvroEncoder, JsonEncoder
from gatekeeper.formats.json.encoder import UnwritableError
from gatekeeper.formats.records import Records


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
        self.encoder = JsonEncoder(topic) if topic.format == "json" else AvroEncoder(topic)
        self._plan = Plan(topic, topic.active_rules(compacted=False), {}, self.encoder.writer)
        self._lock = threading.Lock()  # A transcoder holds the document that it is working on.

    def validate(self, records: Iterable[Mapping[str, Any]]) -> list[Violation]:
        batch, rows, found = Records(), [], []
        for row, record in enumerate(records):
            batch.body_starts.append(0)
            try:
                batch.values.append(self.encoder.encode(record))
                rows.append(row)
            except UnwritableError as refusal:
                batch.values.append(None)
                found += [Violation(row, "schema", *fault) for fault in refusal.faults]
        with self._lock:
            inspection = self._plan.inspect(batch, rows, now_ms())
        found += self._failures(inspection)
        found += self._repeats(inspection, {each.row for each in found if each.blocks})
        return sorted(found, key=lambda each: each.row)

    def _failures(self, inspection: PlanResult) -> Iterator[Violation]:
        for row, faults in inspection.faults.items():
            yield from (Violation(row, *fault) for fault in faults)
        for rule, positions in inspection.failures:
            for position, places in zip(positions, self._plan.explain(inspection, rule, positions), strict=True):
                yield from (Violation(inspection.rows[position], *each, rule.blocks) for each in places)

    def _repeats(self, inspection: PlanResult, rejected: set[int]) -> Iterator[Violation]:
        """As in the service, only a valid record's keys are remembered."""
        first_rows: dict[tuple[str, bytes], int] = {}
        columns = [(key, inspection.columns.get_column(f"key {key.name}").to_list()) for key in self._plan.keys]
        for position, row in enumerate(inspection.rows):
            values = [(key, (key.name, column[position])) for key, column in columns if column[position] is not None]
            repeats = [
                Violation(row, rule.id, key.name, f"must be unique, but repeats row {first_rows[value]}", rule.blocks)
                for key, value in values
                if value in first_rows
                for rule in key.rules
            ]
            yield from repeats
            if row not in rejected and not any(each.blocks for each in repeats):
                first_rows.update({value: row for _, value in values if value not in first_rows})

"""A draft tried on its sample, by the service's own rules."""

from collections import Counter
from collections.abc import Iterator

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.screening import Screening
from gatekeeper.governance.lint.linter import lint
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.render import render


def modelled(draft: Draft) -> DataContract | None:
    """None if it has errors."""
    return lint(render(draft).encode(), {}).contract


class Rejections:
    """The sample's records that the draft itself would reject."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._places: dict[str, str] = {}

    def add(self, batch: PartitionBatch, screening: Screening) -> None:
        for (rule, *_), count in screening.counts.items():
            self._counts[rule] += count
        screening.explain()
        for row, violations, _ in screening.violations_in(slice(0, len(batch.records))):
            for each in violations:  # Not its message, which may quote the record.
                self._places.setdefault(each.rule, f"partition {batch.partition}, offset {batch.records.offsets[row]}")

    def notes(self, values: int) -> Iterator[str]:
        for rule, place in self._places.items():
            yield (
                f"{self._counts[rule]:,} of {values:,} records, which this draft rejects as `{rule}`. "
                f"One is at {place}; `backtest` says why."
            )

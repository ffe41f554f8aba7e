"""A window rule's one verdict on all the rows, by the service's own arithmetic."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Age, Key, Offenders, Rule, Threshold, Window, reveals_hidden
from gatekeeper.engine.rulebook import WindowDefinition
from gatekeeper.engine.windows.aggregation import fold_for
from gatekeeper.engine.windows.calendars import active_ms
from gatekeeper.engine.windows.emission import plain_number
from gatekeeper.engine.windows.measures import contribution, listed
from gatekeeper.engine.windows.timeline import COUNT, NEWEST, VALID, Timeline
from gatekeeper.engine.windows.verdicts import counted_verdict, meets
from gatekeeper.files.not_run import NotRunError
from gatekeeper.files.row_flags import IS_DECODED, IS_VALID, original_column


class FileVerdict(NamedTuple):
    value: int | float | None
    """None if it is not finite, or would reveal a classified value."""
    passed: bool


def verdict_on(value: Fraction | None, thresholds: tuple[Threshold, ...], *, hidden: bool = False) -> FileVerdict:
    return FileVerdict(None if hidden else plain_number(value), meets(value, thresholds))


Partials = Mapping[int, tuple[int, Any]]
"""A window's number of rows and combined value, as the service holds them."""


class FileWindow:
    """A window rule, on rows that all come at one moment. The window ends then."""

    def __init__(self, rule: Rule, window: Window, record: Field, now_ms: int) -> None:
        measure = window.measure
        self._window, self._now_ms = window, now_ms
        self._hidden = reveals_hidden(measure, record)
        self._fold = fold_for(WindowDefinition(rule, window, record), now_ms)
        self._key = measure.of if isinstance(measure, Offenders) and isinstance(measure.of, Key) else None
        self.depends_on_duplicates = self._fold.valid_only or bool(self._key)
        self.column = f"gatekeeper.value {rule.id}"
        value = None if self._key else contribution(measure, record)
        self.value = (pl.lit(None) if value is None else value).alias(self.column)
        """What `add` needs of a frame from `with_row_flags`, beside the flags."""

    def add(self, partials: Partials, frame: pl.DataFrame) -> Partials:
        fold, added = self._fold, dict(partials)
        value = pl.col(original_column(self._key)).is_not_null().cast(pl.Int8) if self._key else pl.col(self.column)
        values = frame.select(value.filter(IS_VALID if fold.valid_only else IS_DECODED)).to_series()
        if fold.operation == COUNT or not fold.valid_only:  # Counts add up in any order, so polars does that.
            rows, total = added.get(0, (0, None))
            if fold.operation == COUNT:
                return {0: (rows + len(values), None)}
            return {0: (rows + values.count(), (total or 0) + int(values.sum()))}
        if fold.operation == NEWEST:
            values = values.filter(values <= fold.now + fold.slack).top_k(1)
        fold.add(added, Timeline.at_once(len(values), self._now_ms), [VALID] * len(values), listed(values))
        return added

    def verdict(self, partials: Partials) -> FileVerdict:
        window, now_ms = self._window, self._now_ms
        if isinstance(window.measure, Age):
            if (newest_ms := next((newest for _, newest in partials.values()), None)) is None:
                raise NotRunError("it needs a valid row with a time that is not in the future, and there is none")
            age = Fraction(active_ms(window.calendar, newest_ms, now_ms), 1000)
            return verdict_on(age, window.thresholds, hidden=self._hidden)
        if not (result := counted_verdict(window, range(now_ms), list(partials.values()))):
            raise NotRunError("it needs a valid row with a value to measure, and there is none")
        return FileVerdict(None if self._hidden else plain_number(result.value), result.passed)

"""A window rule's one verdict on all the rows, by the service's own arithmetic."""

from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Age, Key, Offenders, Rule, Threshold, Window, reveals_hidden
from gatekeeper.engine.rulebook import WindowDefinition
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.windows.aggregation import fold_for
from gatekeeper.engine.windows.measures import contribution, listed
from gatekeeper.engine.windows.timeline import Timeline
from gatekeeper.engine.windows.verdicts import counted_verdict
from gatekeeper.files.marks import IS_DECODED, IS_VALID, broken, outcomes_of


class NotRunError(Exception):
    """The rule can't be judged on this data. It is listed with the reason, and never as passed."""


class FileVerdict(NamedTuple):
    value: int | float | None
    """None if it is not finite, or would reveal a classified value."""
    passed: bool


def verdict_on(value: Fraction | None, thresholds: tuple[Threshold, ...], *, hidden: bool = False) -> FileVerdict:
    passed = value is not None and all(threshold.holds(value) for threshold in thresholds)
    if value is None or hidden:
        return FileVerdict(None, passed)
    return FileVerdict(int(value) if value.denominator == 1 else float(value), passed)


def window_verdict(rule: Rule, window: Window, record: Field, frame: pl.DataFrame) -> FileVerdict:
    """Takes a marked frame. The window ends at the frame's clock."""
    measure, hidden = window.measure, reveals_hidden(window.measure, record)
    now_ms = frame[CLOCK_COLUMN][0] if frame.height else 0
    value = contribution(measure, record)
    if isinstance(measure, Offenders) and isinstance(measure.of, Key):
        value = broken(measure.of, record, ()).cast(pl.Int8)
    rows = frame.select(IS_DECODED, IS_VALID, value=pl.lit(None) if value is None else value).filter(IS_DECODED)
    tallies: dict[int, tuple[int, Any]] = {}
    fold = fold_for(WindowDefinition(rule, window, record), now_ms)
    fold.add(tallies, Timeline.at_once(rows.height), outcomes_of(rows), listed(rows["value"]))
    if isinstance(measure, Age):
        if (newest_ms := tallies.get(0, (0, None))[1]) is None:
            raise NotRunError("it needs a valid row with a time that is not in the future, and there is none")
        return verdict_on(Fraction(max(0, now_ms - newest_ms), 1000), window.thresholds, hidden=hidden)
    if not (result := counted_verdict(window, 0, list(tallies.values()))):
        raise NotRunError("it needs a valid row with a value to measure, and there is none")
    return verdict_on(result.value, window.thresholds, hidden=hidden)._replace(passed=result.passed)

"""A window rule's one verdict on all the rows, by the service's own arithmetic."""

from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Age, Key, Offenders, Rule, Threshold, Window, reveals_hidden
from gatekeeper.engine.rulebook import WindowDefinition
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.windows.aggregation import fold_for
from gatekeeper.engine.windows.calendars import active_ms
from gatekeeper.engine.windows.emission import plain_number
from gatekeeper.engine.windows.measures import contribution, listed
from gatekeeper.engine.windows.timeline import Timeline
from gatekeeper.engine.windows.verdicts import counted_verdict, meets
from gatekeeper.files.not_run import NotRunError
from gatekeeper.files.row_flags import IS_DECODED, IS_VALID, broken, outcomes_of


class FileVerdict(NamedTuple):
    value: int | float | None
    """None if it is not finite, or would reveal a classified value."""
    passed: bool


def verdict_on(value: Fraction | None, thresholds: tuple[Threshold, ...], *, hidden: bool = False) -> FileVerdict:
    return FileVerdict(None if hidden else plain_number(value), meets(value, thresholds))


def window_verdict(rule: Rule, window: Window, record: Field, frame: pl.DataFrame) -> FileVerdict:
    """Takes a frame from `with_row_flags`. The window ends at the frame's clock."""
    measure, hidden = window.measure, reveals_hidden(window.measure, record)
    now_ms = frame[CLOCK_COLUMN][0] if frame.height else 0
    value = contribution(measure, record)
    if isinstance(measure, Offenders) and isinstance(measure.of, Key):
        value = broken(measure.of, record, ()).cast(pl.Int8)
    rows = frame.select(IS_DECODED, IS_VALID, value=pl.lit(None) if value is None else value).filter(IS_DECODED)
    partials: dict[int, tuple[int, Any]] = {}
    fold = fold_for(WindowDefinition(rule, window, record), now_ms)
    fold.add(partials, Timeline.at_once(rows.height, now_ms), outcomes_of(rows), listed(rows["value"]))
    if isinstance(measure, Age):
        if (newest_ms := next((newest for _, newest in partials.values()), None)) is None:
            raise NotRunError("it needs a valid row with a time that is not in the future, and there is none")
        return verdict_on(
            Fraction(active_ms(window.calendar, newest_ms, now_ms), 1000), window.thresholds, hidden=hidden
        )
    if not (result := counted_verdict(window, range(now_ms), list(partials.values()))):
        raise NotRunError("it needs a valid row with a value to measure, and there is none")
    return FileVerdict(None if hidden else plain_number(result.value), result.passed)

"""Values as bars against their limits: the geometry of one small SVG."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gatekeeper.contract.model.rules import Rule, Window

WIDTH, HEIGHT = 480, 72
_MARGIN = 4
_FEWEST_SLOTS = 30
_THINNEST = 2
_HUGE = 1e300


class Bar(NamedTuple):
    x: float
    y: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    """One for each value."""
    slot: float
    """The width that each takes."""
    limits: list[float]
    """The y of each limit."""


def chart(values: Sequence[float | Fraction | None], rule: Rule | None = None) -> Chart:
    """Bars grow from zero, and the newest is at the right edge. One without a value gets a stub."""
    thresholds = rule.test.thresholds if rule and isinstance(rule.test, Window) else ()
    limits = [_drawable(limit) for threshold in thresholds for limit in threshold.limits]
    drawn = [_drawable(each or 0) for each in values]
    low, high = min([0.0, *drawn, *limits]), max([0.0, *drawn, *limits])

    def y(value: float) -> float:
        return round(HEIGHT - _MARGIN - (value - low) / (high - low or 1) * (HEIGHT - 2 * _MARGIN), 1)

    spans = [(min(y(value), y(0)), max(_THINNEST, round(abs(y(value) - y(0)), 1))) for value in drawn]
    return _lined_up(spans, [y(limit) for limit in limits])


def strip(count: int) -> Chart:
    """For a measure that may not be shown: the bars tell only which windows passed."""
    return _lined_up([(0, HEIGHT)] * count, [])


def _lined_up(spans: Sequence[tuple[float, float]], limits: list[float]) -> Chart:
    """`spans` holds each bar's y and height."""
    slot = WIDTH / max(len(spans), _FEWEST_SLOTS)
    bars = [Bar(round(WIDTH - (len(spans) - index) * slot, 1), *span) for index, span in enumerate(spans)]
    return Chart(bars, round(slot, 1), limits)


def _drawable(value: float | Fraction) -> float:
    """A sum or a limit can be too large for a float."""
    return float(max(-_HUGE, min(_HUGE, value)))

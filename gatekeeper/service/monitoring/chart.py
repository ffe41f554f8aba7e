"""A rule's recent verdicts as bars against its limits: the geometry of one small SVG."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gatekeeper.contract.model.rules import Window
from gatekeeper.engine.windows.emission import Verdict

WIDTH, HEIGHT = 480, 72
_MARGIN = 4
_FEWEST_SLOTS = 30
_THINNEST = 2
_HUGE = 1e300


class Bar(NamedTuple):
    verdict: Verdict
    x: float
    y: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    slot: float
    """The width that each verdict takes."""
    limits: list[float]
    """The y of each limit of the newest verdict's rule."""


def chart(verdicts: Sequence[Verdict]) -> Chart:
    """Bars grow from zero, and the newest is at the right edge. A verdict without a value gets a stub."""
    window = verdicts[-1].rule.test
    assert isinstance(window, Window)
    limits = [_drawable(limit) for threshold in window.thresholds for limit in threshold.limits]
    values = [_drawable(each.value or 0) for each in verdicts]
    low, high = min(0.0, *values, *limits), max(0.0, *values, *limits)

    def y(value: float) -> float:
        return round(HEIGHT - _MARGIN - (value - low) / (high - low or 1) * (HEIGHT - 2 * _MARGIN), 1)

    spans = [(min(y(value), y(0)), max(_THINNEST, round(abs(y(value) - y(0)), 1))) for value in values]
    return _lined_up(verdicts, spans, [y(limit) for limit in limits])


def strip(verdicts: Sequence[Verdict]) -> Chart:
    """For a measure that may not be shown: the bars tell only which windows passed."""
    return _lined_up(verdicts, [(0, HEIGHT)] * len(verdicts), [])


def _lined_up(verdicts: Sequence[Verdict], spans: Sequence[tuple[float, float]], limits: list[float]) -> Chart:
    """`spans` holds each bar's y and height."""
    slot = WIDTH / max(len(verdicts), _FEWEST_SLOTS)
    bars = [
        Bar(verdict, round(WIDTH - (len(verdicts) - index) * slot, 1), *span)
        for index, (verdict, span) in enumerate(zip(verdicts, spans, strict=True))
    ]
    return Chart(bars, round(slot, 1), limits)


def _drawable(value: float | Fraction) -> float:
    """A sum or a limit can be too large for a float."""
    return float(max(-_HUGE, min(_HUGE, value)))

"""A rule's recent verdicts as bars against its limits: the geometry of one small SVG."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gatekeeper.contract.rules import Window
from gatekeeper.judge.closing import Verdict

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

    slot = WIDTH / max(len(verdicts), _FEWEST_SLOTS)
    bars = [
        Bar(
            verdict,
            x=round(WIDTH - (len(verdicts) - index) * slot, 1),
            y=min(y(value), y(0)),
            height=max(_THINNEST, round(abs(y(value) - y(0)), 1)),
        )
        for index, (verdict, value) in enumerate(zip(verdicts, values, strict=True))
    ]
    return Chart(bars, round(slot, 1), [y(limit) for limit in limits])


def _drawable(value: float | Fraction) -> float:
    """A sum can be too large for a float."""
    return float(max(-_HUGE, min(_HUGE, value)))

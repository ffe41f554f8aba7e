"""The spans of time that a chart's bars stand for."""

BARS = 60


def bar_starts(last_ms: int, step_ms: int) -> range:
    """The last bar holds that time. Bars keep their edges, so that a chart doesn't shift at each reading."""
    end = last_ms // step_ms * step_ms + step_ms
    return range(end - BARS * step_ms, end, step_ms)

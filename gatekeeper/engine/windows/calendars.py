"""Which window a time falls in, and how much of a span is active, on a rule's calendar.

Windows leave no time out. The rest of the day after a deadline is one too, which gets no verdict.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache, partial
from itertools import chain, count, pairwise

from cronsim import CronSim

from gatekeeper.contract.model.calendars import ALWAYS, DAY_MS, Calendar, Deadline, LocalTime, Schedule
from gatekeeper.contract.model.literals import DAY_SECONDS, EPOCH, zone
from gatekeeper.contract.model.rules import Window
from gatekeeper.engine.windows.timeline import Tiling

_MILLISECOND = timedelta(milliseconds=1)
_FIRST_MONDAY = 4
"""In days since the epoch."""
_LONGEST_DAYS = 3660
"""Active time is added up day by day, so a date of the year 1 counts as ten years old."""


def tiling(window: Window) -> Tiling:
    return Tiling(window.length_ms, window.grace_ms, partial(bounds, window) if window.calendar.edges else None)


def bounds(window: Window, time_ms: int) -> tuple[int, int]:
    """The start and the end of the window that holds this time."""
    edges, place = window.calendar.edges, zone(window.calendar.zone)
    match edges:
        case Schedule():
            return _around(time_ms, _scheduled(edges.cron, place, time_ms))
        case Deadline():
            place = edges.zone or place
            day = _wall_ms(time_ms, place) // DAY_MS
            return _around(time_ms, _from(2 * day, lambda n: n // 2 * DAY_MS + n % 2 * edges.second * 1000, place))
        case LocalTime(months=months) if months:
            local = _moment(time_ms, place)
            month = 12 * local.year + local.month - 1
            return _around(time_ms, _from(month // months, lambda n: _month_ms(n * months), place))
        case LocalTime():
            length = window.length_ms
            origin = _FIRST_MONDAY * DAY_MS * (length % (7 * DAY_MS) == 0)
            number = (_wall_ms(time_ms, place) - origin) // length
            return _around(time_ms, _from(number, lambda n: origin + n * length, place))
    start = time_ms - time_ms % window.length_ms
    return start, start + window.length_ms


def is_judged(calendar: Calendar, start_ms: int, end_ms: int) -> bool:
    """A deadline may well come before the day's active hours, so it goes by whether the day has any."""
    if isinstance(edges := calendar.edges, Deadline):
        day, since_midnight = divmod(_wall_ms(start_ms, edges.zone or zone(calendar.zone)), DAY_MS)
        return since_midnight < edges.second * 1000 and bool(_active_spans(calendar, day))
    return active_ms(calendar, start_ms, end_ms) > 0


def active_ms(calendar: Calendar, start_ms: int, end_ms: int) -> int:
    if calendar.hours == ALWAYS or start_ms >= end_ms:
        return max(0, end_ms - start_ms)
    start_ms, place = max(start_ms, end_ms - _LONGEST_DAYS * DAY_MS), zone(calendar.zone)
    first, last = (_wall_ms(each, place) // DAY_MS for each in (start_ms, end_ms))
    spans = (span for day in {first, last} for span in _active_spans(calendar, day))
    partly = sum(max(0, min(high, end_ms) - max(low, start_ms)) for low, high in spans)
    return partly + _active_in_days(calendar, range(first + 1, last))


def active_days_ms(calendar: Calendar, start_ms: int, end_ms: int) -> int:
    """On the wall clock, so each day has 24 hours; but one with no active time has none."""
    start, end = (_wall_ms(each, zone(calendar.zone)) for each in (start_ms, end_ms))
    days = (day for day in range(start // DAY_MS, end // DAY_MS + 1) if _active_spans(calendar, day))
    return sum(min(end, (day + 1) * DAY_MS) - max(start, day * DAY_MS) for day in days)


@lru_cache(maxsize=256)
def _active_in_days(calendar: Calendar, days: range) -> int:
    return sum(high - low for day in days for low, high in _active_spans(calendar, day))


@lru_cache(maxsize=4096)
def _active_spans(calendar: Calendar, day: int) -> list[tuple[int, int]]:
    """As instants. Days count from the epoch on the wall clock."""
    midnight, place = (day - _FIRST_MONDAY) % 7 * DAY_SECONDS, zone(calendar.zone)
    cut = ((max(0, low - midnight), min(DAY_SECONDS, high - midnight)) for low, high in calendar.hours.spans)
    at = [[_instant_ms(day * DAY_MS + 1000 * each, place) for each in span] for span in cut if span[0] < span[1]]
    return [(low, high) for low, high in at if low < high]


def _around(time_ms: int, edges: Iterable[int]) -> tuple[int, int]:
    """The edges begin before the time."""
    return next((start, end) for start, end in pairwise(edges) if end > time_ms)


def _from(number: int, wall_ms: Callable[[int], int], place: tzinfo) -> Iterable[int]:
    """From the edge before that one, as a change of the clocks can move an edge past the time."""
    return (_instant_ms(wall_ms(each), place) for each in count(number - 1))


def _scheduled(cron: str, place: tzinfo, time_ms: int) -> Iterable[int]:
    """One that names its hours goes by the wall clock. One for every hour runs on through an hour that comes twice."""
    is_hourly = cron.split()[1] == "*"
    now = _moment(time_ms, place)
    instant = _epoch_ms if is_hourly else lambda wall: _instant_ms(_epoch_ms(wall), place)
    earlier = CronSim(cron, now if is_hourly else now.replace(tzinfo=EPOCH.tzinfo), reverse=True)
    start = next(each for each in earlier if instant(each) < time_ms)
    return map(instant, chain([start], CronSim(cron, start)))


def _month_ms(month: int) -> int:
    return (date(month // 12, month % 12 + 1, 1) - EPOCH.date()).days * DAY_MS


def _moment(time_ms: int, place: tzinfo) -> datetime:
    return (EPOCH + time_ms * _MILLISECOND).astimezone(place)


def _epoch_ms(moment: datetime) -> int:
    return (moment - EPOCH) // _MILLISECOND


def _wall_ms(time_ms: int, place: tzinfo) -> int:
    return _epoch_ms(_moment(time_ms, place).replace(tzinfo=EPOCH.tzinfo))


def _instant_ms(wall_ms: int, place: tzinfo) -> int:
    """A time that comes twice is its first. One that the clocks skip is the moment at which they jump."""
    wall = (EPOCH + wall_ms * _MILLISECOND).replace(tzinfo=place)
    first, second = _epoch_ms(wall), _epoch_ms(wall.replace(fold=1))
    if first <= second:
        return first
    skipped = range(second, first + 1, 1000)
    return skipped[bisect_left(skipped, wall_ms, key=lambda each: _wall_ms(each, place))]

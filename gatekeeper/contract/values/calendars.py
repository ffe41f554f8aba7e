"""Active hours, deadlines and schedules as people write them. Each parser raises ValueError with the cause."""

import re
from datetime import UTC, datetime
from functools import cache
from itertools import product
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from gatekeeper.contract.model.calendars import ALWAYS, WEEK_SECONDS, ActiveHours, Deadline, Schedule
from gatekeeper.contract.model.literals import DAY_SECONDS

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_CLOCK = r"\d\d?(?:(?:[:.]\d\d){1,2}(?: ?[ap]m)?| ?[ap]m)"
_DAY_RANGE = r"[a-z]+(?:-[a-z]+)?"
_HOUR_RANGE = rf"{_CLOCK}-{_CLOCK}"
_PART = re.compile(rf"((?:{_DAY_RANGE}[ ,;]*\b)*)((?:{_HOUR_RANGE}[ ,;]*)*)")
_OFFSET = r" ?(?:(?P<utc>z|utc|gmt)|(?:utc|gmt)?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)"
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_TEXT = 500


def time_zone(text: str) -> str:
    """In any letter case."""
    if not (name := _zones().get(text.strip().lower())):
        raise ValueError(f"{text!r} is not a time zone such as Europe/Paris")
    return "UTC" if name == "Etc/UTC" else name


def months(text: str) -> int:
    """Of a duration that is written in months or years alone, or else 0."""
    spelled = {"monthly": "1mo", "yearly": "1y"}.get(text.strip().lower(), text.strip().lower())
    if found := re.fullmatch(r"(\d+) ?(mo|months?|y|yr|years?)|p(\d+)([my])", spelled):
        return int(found[1] or found[3]) * (12 if (found[2] or found[4]).startswith("y") else 1)
    return 0


def active_hours(text: str) -> ActiveHours:
    """Reads `Mon-Fri 09:00-18:00, Sat 10:00-14:00`. Hours that end before they start run into the next day."""
    shown = " ".join(text.split())
    rest = re.sub(r" ?[-\u2013\u2014] ?| to ", "-", shown.lower())
    if rest in ("always", "24/7"):
        return ALWAYS
    spans: list[tuple[int, int]] = []
    while rest or not spans:
        part = _PART.match(rest) if len(rest) <= _LONGEST_TEXT else None
        if not part or not part[0]:
            raise ValueError(f"{text!r} is not days and hours such as Mon-Fri 09:00-18:00")
        if not part[1] and part.end() < len(rest):
            raise ValueError(f"{text!r} is ambiguous; put days before their hours, as in Mon-Fri 09:00-18:00")
        days = [day for each in re.findall(_DAY_RANGE, part[1]) for day in _days(each)] or range(7)
        hours = [_hours(each) for each in re.findall(_HOUR_RANGE, part[2])] or [(0, DAY_SECONDS)]
        spans += [(day * DAY_SECONDS + start, day * DAY_SECONDS + end) for day, (start, end) in product(days, hours)]
        rest = rest[part.end() :]
    return ActiveHours(_merged(spans), shown)


def deadline(text: str) -> Deadline:
    """Reads `08:00`, and the standard's `09:00-08:00`, whose second part is an offset from UTC."""
    if not (found := re.fullmatch(f"(?P<clock>{_CLOCK})(?:{_OFFSET})?", text.strip().lower())):
        raise ValueError(f"{text!r} is not a time of day such as 08:00, or 08:00+01:00")
    if not (second := _second(found["clock"])):
        raise ValueError("no record can come between midnight and 00:00; for the day's end, write 24:00")
    if not found["sign"]:
        return Deadline(second, 0 if found["utc"] else None)
    offset = 3600 * int(found["hours"]) + 60 * int(found["minutes"] or 0)
    if offset > 14 * 3600:
        raise ValueError(f"{text!r} is read as a time and its offset from UTC, but no offset is that large")
    return Deadline(second, -offset if found["sign"] == "-" else offset)


def schedule(text: str) -> Schedule:
    """Six fields are refused, as dialects disagree on what they mean."""
    spelled = " ".join(text.lower().split())
    cron = _MACROS.get(spelled, spelled).replace("?", "*").upper()
    if len(cron.split()) != 5:
        raise ValueError(f"{text!r} is not a cron expression of five fields, such as 0 20 * * *")
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as fault:
        raise ValueError(f"{text!r} is not a cron expression: {str(fault).lower()}") from None
    except StopIteration:
        raise ValueError(f"{text!r} never comes due") from None
    return Schedule(cron)


@cache
def _zones() -> dict[str, str]:
    """Not those that mean another zone on each machine."""
    return {name.lower(): name for name in available_timezones() - {"localtime", "posixrules", "Factory"}}


def _days(text: str) -> list[int]:
    first, _, last = _DAY_GROUPS.get(text, text).partition("-")
    start, end = _day(first), _day(last or first)
    return [(start + step) % 7 for step in range((end - start) % 7 + 1)]


def _day(word: str) -> int:
    if len(found := [number for number, name in enumerate(_DAYS) if name.startswith(word)]) != 1:
        raise ValueError(f"{word!r} is not a day of the week; a time zone goes in gatekeeper.timezone")
    return found[0]


def _hours(text: str) -> tuple[int, int]:
    start, end = map(_second, text.split("-"))
    if start == end:
        raise ValueError(f"{text} may mean no time or all day; for the whole day, write 00:00-24:00")
    if end < start < DAY_SECONDS * 13 // 24 and re.search(r"-\d[:.]\d\d$", text):
        raise ValueError(f"{text} may end in the afternoon or the next morning; write it as 09:00-17:00")
    return start, end if end > start else end + DAY_SECONDS


def _second(clock: str) -> int:
    hour, minute, second, *_ = *map(int, re.findall(r"\d+", clock)), 0, 0
    is_twelve_hour = clock.endswith("m")
    total = 3600 * (hour % 12 + 12 * clock.endswith("pm") if is_twelve_hour else hour) + 60 * minute + second
    if max(minute, second) > 59 or total > DAY_SECONDS or (is_twelve_hour and hour > 12):
        raise ValueError(f"{clock} is not a time of day")
    return total


def _merged(spans: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Sunday night's hours go on in the same week's Monday."""
    pieces = [(start, min(end, WEEK_SECONDS)) for start, end in spans]
    pieces += [(0, end - WEEK_SECONDS) for _, end in spans if end > WEEK_SECONDS]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(piece for piece in pieces if piece[0] < piece[1]):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)

"""Dates and times between text and ticks, to the ends of what Avro can hold. Every format reads them here.

Ticks are what Avro stores: days for a date, else the type's unit. Python's own types stop at the years 1 and 9999,
and have no infinity, no 24:00 and no leap second.
"""

import re
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Final

from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.model.literals import DAY_SECONDS, zone
from gatekeeper.contract.values.time_formats import stated_format

# Beyond RFC 3339: ISO 8601's signed years, and PostgreSQL's long years, era and offsets in seconds.
_DAY: Final = r"([+-]?[0-9]{4,9}-[0-9]{2}-[0-9]{2})"
_CLOCK: Final = r"([0-9]{2}:[0-5][0-9]:(?:[0-5][0-9]|60))(?:\.([0-9]+))?"
_OFFSET: Final = r"([Zz]|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9](?::[0-5][0-9])?)?)?"
_ERA: Final = r"( [Bb][Cc])?"
_DATE: Final = re.compile(_DAY + _ERA)
_TIME: Final = re.compile(_CLOCK + _OFFSET)
_TIMESTAMP: Final = re.compile(f"{_DAY}[Tt ]{_CLOCK}{_OFFSET}{_ERA}")
_UNITS: Final[list[int]] = [10**scale for scale in range(10)]
_INFINITIES: Final = {"infinity": 1, "+infinity": 1, "-infinity": 0}

# Compiled code would look these up for every value.
_DATE_KIND: Final = Kind.DATE
_CLOCK_KIND: Final = Kind.TIME
_EPOCH_ORDINAL: Final = date(1970, 1, 1).toordinal()
# The calendar repeats every 400 years, weekdays included.
_CYCLE_YEARS: Final = 400
_CYCLE_DAYS: Final = 146_097


def limits(type_: Type) -> tuple[int, int]:
    """The least and the most ticks. Of a date or a timestamp, those two stand for infinity, as in PostgreSQL."""
    if type_.kind is Kind.TIME:
        return 0, DAY_SECONDS * _UNITS[type_.scale]
    return (-(2**31), 2**31 - 1) if type_.kind is Kind.DATE else (-(2**63), 2**63 - 1)


def unavailable(type_: Type) -> int:
    """The ticks for Debezium's placeholder in a time's text. They must be in range, so they are merely unlikely."""
    low, high = limits(type_)
    return high - 7 if type_.kind is Kind.TIME else low + 7


def wanted(field: Field) -> str:
    if stated_format(field.time_format, field.type.kind):
        return f"a {field.type.kind} in the format {field.time_format}"
    if field.type.kind is Kind.DATE:
        return "a date such as 2030-01-31"
    if field.type.kind is Kind.TIME:
        return f"a {'local ' * field.zoneless}time such as 09:30:00"
    if field.type.local:
        return "a local timestamp such as 2030-01-31T09:30:00"
    return "a timestamp such as 2030-01-31T09:30:00Z"


def ticks(field: Field, text: str) -> int:
    """Raises ValueError, with the demand. Digits beyond the unit are cut, as Avro's own writers cut them."""
    type_ = field.type
    kind = type_.kind
    try:
        # Before all else, as 2030-01-02 is in February by the format yyyy-dd-MM.
        if field.time_format and (stated := stated_format(field.time_format, kind)):
            text = stated.respelled(kind, text) or text
        if kind is _CLOCK_KIND:
            return _time(field, text)
        found = _date(text) if kind is _DATE_KIND else _timestamp(field, text)
    except ValueError:
        if type_.kind is not Kind.TIME and text.lower() in _INFINITIES:
            return limits(type_)[_INFINITIES[text.lower()]]
        raise ValueError(f"must be {wanted(field)}") from None
    if found.bit_length() > (31 if kind is _DATE_KIND else 63):
        low, high = limits(type_)
        raise ValueError(f"must be between {show(type_, low + 1)} and {show(type_, high - 1)}")
    return found


def show(type_: Type, count: int) -> str:
    """Text that `ticks` reads back."""
    if type_.kind is not Kind.TIME and count in limits(type_):
        return "infinity" if count > 0 else "-infinity"
    if type_.kind is Kind.DATE:
        return _show_day(count)
    seconds, fraction = divmod(count, _UNITS[type_.scale])
    days, seconds = (0, seconds) if type_.kind is Kind.TIME else divmod(seconds, DAY_SECONDS)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{str(fraction).zfill(type_.scale)}"
    return clock if type_.kind is Kind.TIME else f"{_show_day(days)}T{clock}{'' if type_.local else 'Z'}"


def zone_offset(zone_name: str, wall_seconds: int, *, later: bool = False) -> int:
    """Seconds ahead of UTC at a wall-clock time. Where the clocks change, the offset before the change holds.

    `later` takes the second reading of a time that came twice.
    """
    if zone_name == "UTC":
        return 0
    wall = _in_python_range(wall_seconds).replace(tzinfo=zone(zone_name))
    return min(_offset_at(wall), _offset_at(wall.replace(fold=1))) if later else _offset_at(wall)


def instant_offset(zone_name: str, epoch_seconds: int) -> int:
    """Seconds ahead of UTC at an instant."""
    local = zone(zone_name)
    return _offset_at(local.fromutc(_in_python_range(epoch_seconds).replace(tzinfo=local)))


def clock_shift(zone_name: str, offset: int) -> int:
    """Seconds to add to a time of day with this offset, to give the zone's own clock.

    With no date to go by, the zone's winter and summer offsets both stand for its own clock.
    """
    own = usual_offsets(zone_name)
    return 0 if offset in own else min(own) - offset


@lru_cache(maxsize=256)
def usual_offsets(zone_name: str) -> list[int]:
    """In January and in July, of a year that is beyond all but the zone's lasting rules."""
    return [zone_offset(zone_name, _days(2100, month, 1) * DAY_SECONDS) for month in (1, 7)]


def _in_python_range(seconds: int) -> datetime:
    """The same moment of a year that Python has. No zone's rules vary before 1000 or after 9000."""
    days, seconds = divmod(seconds, DAY_SECONDS)
    ordinal = days + _EPOCH_ORDINAL
    if not _CYCLE_DAYS <= ordinal < 24 * _CYCLE_DAYS:
        ordinal = ordinal % _CYCLE_DAYS + _CYCLE_DAYS * (1 if ordinal < _CYCLE_DAYS else 23)
    return datetime.fromordinal(ordinal) + timedelta(seconds=seconds)


def _offset_at(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())


def _date(text: str) -> int:
    if not (found := _DATE.fullmatch(text)):
        raise ValueError
    return _day(found[1], found[2])


def _time(field: Field, text: str) -> int:
    if not (found := _TIME.fullmatch(text)):
        raise ValueError
    clock_text, fraction, offset = found.groups()
    if offset and field.zoneless:
        raise ValueError
    unit = _UNITS[field.type.scale]
    clock = _clock(clock_text, fraction, field.type.scale)
    shift = clock_shift(field.timezone, _offset(offset)) if offset else 0
    return (clock + shift * unit) % (DAY_SECONDS * unit) if shift else clock


def _timestamp(field: Field, text: str) -> int:
    if not (found := _TIMESTAMP.fullmatch(text)):
        raise ValueError
    day, clock, fraction, offset, era = found.groups()
    type_ = field.type
    if offset and type_.local and not (offset == "Z" and "'Z'" in field.time_format):  # There it is only a letter.
        raise ValueError
    unit = _UNITS[type_.scale]
    midnight = _day(day, era) * DAY_SECONDS * unit
    wall = midnight + _clock(clock, fraction, type_.scale)
    if type_.local:
        return wall
    return wall - (_offset(offset) if offset else zone_offset(field.timezone, wall // unit)) * unit


@lru_cache(maxsize=4096)  # A topic's records share few days.
def _day(text: str, era: str | None) -> int:
    year = int(text[:-6])
    if era and not (text[0].isdigit() and year):
        raise ValueError
    return _days(1 - year if era else year, int(text[-5:-3]), int(text[-2:]))


def _days(year: int, month: int, day: int) -> int:
    cycles, year = divmod(year - 1, _CYCLE_YEARS)
    return date(year + 1, month, day).toordinal() + cycles * _CYCLE_DAYS - _EPOCH_ORDINAL


def _show_day(days: int) -> str:
    cycles, ordinal = divmod(days + _EPOCH_ORDINAL - 1, _CYCLE_DAYS)
    day = date.fromordinal(ordinal + 1)
    year = day.year + cycles * _CYCLE_YEARS
    sign = "-" if year < 0 else "+" if year > 9999 else ""
    return f"{sign}{abs(year):04}-{day.month:02}-{day.day:02}"


def _clock(text: str, fraction: str | None, scale: int) -> int:
    unit, digits = _UNITS[scale], int(text.replace(":", ""))
    second = digits % 100
    seconds = digits // 10_000 * 3600 + digits // 100 % 100 * 60 + second
    if second == 60 and seconds <= DAY_SECONDS:
        return seconds * unit - 1  # No tick is left for a leap second, so it takes its minute's last.
    if seconds >= DAY_SECONDS and (seconds > DAY_SECONDS or (fraction or "").strip("0")):
        raise ValueError
    return seconds * unit + (int((fraction + "00000000")[:scale]) if fraction else 0)


def _offset(text: str) -> int:
    if len(text) == 1:
        return 0
    digits = text[1:].replace(":", "").ljust(6, "0")
    seconds = int(digits[:2]) * 3600 + int(digits[2:4]) * 60 + int(digits[4:])
    return -seconds if text[0] == "-" else seconds

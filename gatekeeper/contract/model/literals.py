"""Numbers, durations and times as people write them. Each parser raises ValueError with the cause."""

import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Context, Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY_SECONDS = 86_400
TRUE_WORDS = ("true", "yes", "on")
FALSE_WORDS = ("false", "no", "off")
REASON_CHARACTERS = 500
"""Of the reason that an operator gives for a control or a dismissal."""

_NUMBER = re.compile(r"[-+]?(\d[\d_]{0,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,3})?", re.ASCII)
_UNIT_MS = {
    name: milliseconds
    for names, milliseconds in {
        "ms milli millis millisecond milliseconds": 1,
        "s sec secs second seconds": 1000,
        "m min mins minute minutes": 60_000,
        "h hr hrs hour hours": 3_600_000,
        "d day days": DAY_SECONDS * 1000,
        "w wk week weeks": 7 * DAY_SECONDS * 1000,
        "mo month months": 30 * DAY_SECONDS * 1000,
        "y yr year years": 365 * DAY_SECONDS * 1000,
    }.items()
    for name in names.split()
}
_EVERY = {"hourly": "1h", "daily": "1d", "weekly": "1w", "monthly": "1mo", "yearly": "1y"}
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})\s*([a-z]+)\s*")


def flag(text: str) -> bool:
    word = text.strip().lower()
    if word not in TRUE_WORDS + FALSE_WORDS:
        raise ValueError(f"{text!r} is neither true nor false")
    return word in TRUE_WORDS


def number(text: str) -> Fraction:
    text = text.strip()
    if re.fullmatch(r"0x[0-9a-fA-F]{1,32}|0o[0-7]{1,43}", text):
        return Fraction(int(text, 0))
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{text!r} is not a number such as 1200 or 0.5")
    value = Fraction(text.replace("_", ""))
    if abs(value) > sys.float_info.max:
        raise ValueError(f"{text!r} is too large")
    return value


def count(text: str) -> int:
    value = number(text)
    if value < 0 or value.denominator != 1:
        raise ValueError(f"{text!r} is not a whole number of 0 or more")
    return int(value)


def show_number(value: Fraction) -> str:
    return f"{Context(prec=80).divide(Decimal(value.numerator), value.denominator):f}"


def show_percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def counted(amount: int, noun: str) -> str:
    """Such as "1 record" and "1,200 records"."""
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def first_few(items: Sequence[object], most: int = 5) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def escape_unprintable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def duration_ms(text: str) -> int:
    """Reads `90s`, `5 min`, `1h30m` and ISO 8601's `PT5M`. A month is 30 days and a year 365."""
    spelled = text.strip().lower()
    spelled = _EVERY.get(spelled, spelled)
    if spelled.startswith("p"):
        days, _, clock = spelled[1:].partition("t")
        spelled = days.replace("m", "mo") + clock
    if spelled == "0":
        return 0
    amounts = _AMOUNT.findall(spelled)
    if not amounts or _AMOUNT.sub("", spelled) or any(unit not in _UNIT_MS for _, unit in amounts):
        raise ValueError(f"{text!r} is not a duration such as 90s, 5 min, 1h or PT5M")
    total = int(sum(Fraction(amount) * _UNIT_MS[unit] for amount, unit in amounts))
    if total > 200 * _UNIT_MS["y"]:
        raise ValueError(f"{text!r} is longer than 200 years")
    return total


def show_duration(milliseconds: int) -> str:
    for unit in ("d", "h", "min", "s"):
        if milliseconds and milliseconds % _UNIT_MS[unit] == 0:
            return f"{milliseconds // _UNIT_MS[unit]}{unit}"
    return f"{milliseconds}ms"


def zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Paris") from None


def epoch_seconds(text: str, zone_name: str = "UTC", *, local: bool = False) -> Fraction:
    """A time without an offset is in the named zone. A local time is counted as if it were UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone(zone_name))
        if local:
            moment = moment.astimezone(zone(zone_name)).replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as 2030-01-31 or 2030-01-31T09:00:00Z") from None
    return Fraction((moment - EPOCH) // timedelta(microseconds=1), 10**6)


def epoch_ms(text: str) -> int:
    return int(epoch_seconds(text) * 1000)


def point_in_time(text: str, now_ms: int) -> int:
    """A time, or a duration ago."""
    try:
        return epoch_ms(text) if re.match(r"\d{4}-", text) else now_ms - duration_ms(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither a time such as 2030-01-31T09:00:00Z nor a duration such as 2h") from None


def rfc3339(epoch_milliseconds: int) -> str:
    moment = EPOCH + timedelta(milliseconds=epoch_milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def shown_time(milliseconds: int) -> str | None:
    """None for no timestamp, and for one beyond the calendar."""
    try:
        return rfc3339(milliseconds) if milliseconds >= 0 else None
    except OverflowError:
        return None

"""A time field's stated `format`, as a way to read its text in JSON and CSV.

ODCS spells it as Java's DateTimeFormatter does. People also write strftime's `%d/%m/%Y` and SQL's `DD/MM/YYYY`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from gatekeeper.contract.model.fields import Kind

_MAX_LENGTH = 100
_MAX_SECTIONS = 8  # Each optional one doubles what a match may have to try.
_RFC_3339 = {
    Kind.DATE: re.compile(r"(?i)yyyy-mm-dd|date|iso.*"),
    Kind.TIME: re.compile(r"(?i)hh:mm:ss(\.S+)?|time|iso.*"),
    Kind.TIMESTAMP: re.compile(r"(?i)yyyy-mm-dd('?T'?| )hh:mm:ss(\.S+)?('?Z'?|X+)?|date-time|(iso|rfc).*"),
}
_MONTHS = {
    name: str(number) for number, name in enumerate("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(), 1)
}
_MONTH_NAME = (
    "JAN(?:UARY)?|FEB(?:RUARY)?|MAR(?:CH)?|APR(?:IL)?|MAY|JUNE?|JULY?|AUG(?:UST)?|SEP(?:T|TEMBER)?|OCT(?:OBER)?"
    "|NOV(?:EMBER)?|DEC(?:EMBER)?"
)
_TWO_DIGITS = ("month", "day", "hour", "minute", "second")
_PARTS = {
    **dict.fromkeys(_TWO_DIGITS, "[0-9]{1,2}"),
    "year": "[0-9]{4}",
    "short_year": "[0-9]{2}",
    "month_name": _MONTH_NAME,
    "day_of_year": "[0-9]{1,3}",
    "fraction": "[0-9]{1,9}",
    "half": "[AP]M",
    "weekday": "(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]{0,6}",
    "offset": "Z|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?|UTC|GMT",
}
# The first that fits decides. `m` and `s` are settled by what stands before them.
_LETTERS = {
    "(?i:hh24|hh12)|[Hhk]{1,2}": "hour",
    "(?i:month|mon)|(?i:m{3,4})|L{3,4}": "month_name",
    "(?i:mi)|nn(?!n)": "minute",
    "(?i:am/pm|am|pm|tt|a)": "half",
    "(?i:day|dy)|E{1,4}|d{3,4}": "weekday",
    "(?i:tzh:tzm|tzd|tz|of)|[XxZzO]{1,5}|VV|K": "offset",
    "(?i:y{4})|u{4}|RRRR": "year",
    "(?i:yy)|uu|RR": "short_year",
    "[yYu]": "year",
    "DDD": "day_of_year",
    "[Dd]{1,2}": "day",
    "L{1,2}": "month",
    "[Mm]{1,2}": "m",
    "s+|S+": "s",
    "FF[1-9]?(?!F)|[Ffn]+": "fraction",
}
_DIRECTIVES = {
    "Y": "year",
    "y": "short_year",
    "m": "month",
    "d": "day",
    "e": "day",
    "j": "day_of_year",
    "M": "minute",
    "S": "second",
    "f": "fraction",
    "p": "half",
    "z": "offset",
    "Z": "offset",
    **dict.fromkeys("bBh", "month_name"),
    **dict.fromkeys("aA", "weekday"),
    **dict.fromkeys("HIkl", "hour"),
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
_TOKEN = re.compile("|".join(f"({each})" for each in _LETTERS) + r"""|'([^']*)'|"([^"]*)"|(T|[\W\d_]|[^\x00-\x7f])""")


@dataclass(frozen=True)
class TimeFormat:
    pattern: re.Pattern[str]
    """For text in upper case, with a named group for each part."""
    parts: tuple[str, ...]
    first_short_year: int
    """The first of the hundred years that two digits stand for."""

    @property
    def day_first(self) -> bool | None:
        """What it tells of 01/02/2030. One that starts with the year tells nothing."""
        order = [part for part in self.parts if part.endswith(("year", "month", "month_name")) or part == "day"]
        return order[0] == "day" if "day" in order[:2] and "year" not in order[0] else None

    def respelled(self, kind: Kind, text: str) -> str | None:
        """As RFC 3339 writes it, or None for text in another format. Raises ValueError for a time that can't be."""
        if not (match := self.pattern.fullmatch(text.upper())):
            return None
        found = {part: value for part, value in match.groupdict().items() if value}
        if kind is Kind.TIME:
            return _clock(found) + _offset(found) if "hour" in found else None
        if not (day := self._day(found)):
            return None
        if kind is Kind.DATE and _clock(found).strip("0:."):
            raise ValueError
        return day if kind is Kind.DATE else f"{day}T{_clock(found)}{_offset(found)}"

    def _day(self, found: dict[str, str]) -> str | None:
        year = found.get("year")
        if short := found.get("short_year"):
            year = str((int(short) - self.first_short_year) % 100 + self.first_short_year)
        if year and "day_of_year" in found:
            day = date.fromordinal(date(int(year), 1, 1).toordinal() + int(found["day_of_year"]) - 1)
            return day.isoformat() if day.year == int(year) else None
        month = found.get("month") or _MONTHS.get(found.get("month_name", "")[:3])
        return f"{year}-{month:0>2}-{found.get('day', '1'):0>2}" if year and month else None


def _clock(found: dict[str, str]) -> str:
    hour = int(found.get("hour", 0))
    if half := found.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (half == "PM")
    return f"{hour:02}:{found.get('minute', ''):0>2}:{found.get('second', ''):0>2}.{found.get('fraction', 0)}"


def _offset(found: dict[str, str]) -> str:
    return found["offset"].lstrip("UTCGM") or "Z" if "offset" in found else ""


def is_rfc3339(text: str, kind: Kind) -> bool:
    """Whether a format only describes the spelling that needs none."""
    return bool(_RFC_3339[kind].fullmatch(text))


@lru_cache(maxsize=1024)
def stated_format(text: str, kind: Kind) -> TimeFormat | None:
    """None for RFC 3339's own, and for what is no pattern, such as `ISO 8601`."""
    if len(text) > _MAX_LENGTH or text.count("[") > _MAX_SECTIONS or is_rfc3339(text, kind):
        return None
    is_strftime = "%" in text
    try:
        tokens = list(_strftime(text) if is_strftime else _lettered(text))
    except ValueError:
        return None
    parts = tuple(part for part, _ in tokens if part)
    has_month = {"month", "month_name", "day_of_year"} & {*parts}
    is_whole = "hour" in parts if kind is Kind.TIME else has_month and {"year", "short_year"} & {*parts}
    if not is_whole or len(set(parts)) < len(parts):
        return None
    pieces = []
    for at, (part, literal) in enumerate(tokens):
        # A spreadsheet drops leading zeros, which can't be told where numbers touch.
        touches = any(
            _PARTS.get(other, "").startswith("[0-9]") for other, _ in (*tokens[at - 1 : at], *tokens[at + 1 : at + 2])
        )
        digits = "[0-9]{2}" if part in _TWO_DIGITS and touches else _PARTS.get(part)
        pieces.append(f"(?P<{part}>{digits})" if part else literal)
    # Each has its own century for two-digit years: strftime, Oracle's RR, and Java.
    return TimeFormat(re.compile("".join(pieces)), parts, 1969 if is_strftime else 1950 if "RR" in text else 2000)


def _lettered(text: str) -> Iterator[tuple[str, str]]:
    """Each part of a time, or else the regular expression for what stands between."""
    at, last, open_sections, names = 0, "", 0, list(_LETTERS.values())
    while at < len(text):
        if not (found := _TOKEN.match(text, at)) or not found.lastindex:
            raise ValueError
        at = found.end()
        if found.lastindex <= len(names):
            part = names[found.lastindex - 1]
            if part == "m":
                part = "minute" if last == "hour" else "month"
            elif part == "s":
                part = "second" if last == "minute" else "fraction"
            last = part
            yield part, ""
        elif found[0] in "[]":
            open_sections += 1 if found[0] == "[" else -1
            if open_sections < 0:
                raise ValueError
            yield "", "(?:" if found[0] == "[" else ")?"
        else:
            yield from _literal(found[found.lastindex] or "'", last)
    yield "", ")?" * open_sections


def _strftime(text: str) -> Iterator[tuple[str, str]]:
    last = ""
    spelled_out = re.sub("%.", lambda each: _SHORTHANDS.get(each[0], each[0]), text)
    for directive, other in re.findall(r"%[-#:]?[369]?(.)|([^%]+)", spelled_out):
        if other:
            yield from _literal(other, last)
        elif directive in _DIRECTIVES:
            last = _DIRECTIVES[directive]
            yield last, ""
        else:
            raise ValueError


def _literal(text: str, last: str) -> Iterator[tuple[str, str]]:
    # A fixed Z after the time still means UTC, whatever the field's own zone.
    if last in ("hour", "minute", "second", "fraction", "half") and text.strip() in ("Z", "UTC", "GMT"):
        yield from [("", r"\s*+"), ("offset", "")]
    else:
        yield "", r"\s++".join(map(re.escape, text.upper().split(" ")))

"""Times, numbers and other people's text, as a page shows them."""

import re
from decimal import Decimal

from gatekeeper.contract.model.literals import rfc3339

# Controls, characters that reorder the text around them, and halves of a surrogate pair.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def visible(html: str) -> str:
    """With an escape for each character that would hide, or move the text around it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], html)


def moment(time_ms: int, now_ms: int | None = None) -> str:
    """Without the date, if that is the date of `now_ms`. A record's timestamp can be absent, or any number."""
    if time_ms < 0:
        return "no time"
    try:
        day, _, clock = rfc3339(time_ms).partition("T")
    except OverflowError:
        return f"{time_ms} ms"
    return clock[:8] if now_ms is not None and rfc3339(now_ms).startswith(day) else f"{day} {clock[:8]}"


def span(milliseconds: int) -> str:
    seconds = max(0, milliseconds // 1000)
    return next((f"{seconds // size} {unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds} s")


def number(value: float | None) -> str:
    if value is None:
        return "no value"
    return f"{Decimal(value):.3e}" if abs(value) >= 10**15 else f"{value:,.15g}" if value % 1 == 0 else f"{value:,.7g}"

"""The values of service levels as people write them, with their units. Each parser raises ValueError with the cause."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.service_levels import ENDLESS

_PERCENT = {**dict.fromkeys(("%", "percent", "percentage", "pct"), 1), "ratio": 100, "fraction": 100}
_RECORDS = r"(?:(?:record|rec|message|msg|event|row)s?)?"
_THROUGHPUT = re.compile(rf"(?P<amount>\S+?)(?P<times>k?) ?{_RECORDS}(?: ?/ ?| ?\bper\b | )(?P<period>[\w .]+)")
_DATE_SPELLINGS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_SHORT_RATES = {"rps": "per second", "tps": "per second", "eps": "per second", "rpm": "per minute"}


def error_percent(text: str) -> Fraction:
    found = re.fullmatch(r"(?:<=?|≤)? ?([\d.e-]*\d) ?(%|[a-z]*)(?: percent)?", text.strip().lower())
    if not found or (found[2] and found[2] not in _PERCENT):
        raise ValueError(f"{text!r} is not a share such as 0.5%")
    number = literals.number(found[1])
    if not found[2] and 0 < number < 1:
        raise ValueError(f"{text!r} may be a ratio or a percentage; set unit to ratio or to percent")
    if not 0 <= (percent := number * _PERCENT.get(found[2], 1)) <= 100:
        raise ValueError(f"{text!r} is not between 0 and 100%")
    return percent


def throughput(text: str) -> tuple[Fraction, int]:
    """The least number of records, and in how many milliseconds."""
    words = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.lower().lstrip(">=≥ ")).replace("_per_", " per ").split()
    if found := _THROUGHPUT.fullmatch(" ".join(_SHORT_RATES.get(word, word) for word in words)):
        with suppress(ValueError):
            period = found["period"] if found["period"][0].isdigit() else f"1 {found['period']}"
            amount = literals.number(found["amount"]) * (1000 if found["times"] else 1)
            if amount >= 0 and (period_ms := literals.duration_ms(period)):
                return amount, period_ms
    raise ValueError(f"{text!r} is not a least number of records in a unit of time, such as 100 per second")


def retention_ms(text: str) -> float:
    spelled = text.strip().lower().lstrip(">=≥ ")
    if re.fullmatch(r"[\d.]+", spelled) and spelled != "0":
        raise ValueError(f"{text!r} has no unit; set unit, such as d")
    return math.inf if spelled.partition(" ")[0] in ENDLESS else literals.duration_ms(spelled)


def date_ms(text: str) -> int:
    """Also a day that is spelled in another way than ISO's, if that can mean only one."""
    with suppress(ValueError):
        return literals.epoch_ms(text)
    words, days = " ".join(re.findall(r"\w+", text)), set()
    for spelling in _DATE_SPELLINGS:
        with suppress(ValueError):
            days.add(datetime.strptime(words, spelling).replace(tzinfo=UTC))
    if len(days) > 1:
        raise ValueError(f"{text!r} may have the day or the month first; write it as {min(days):%Y-%m-%d}")
    return literals.epoch_ms(days.pop().isoformat() if days else text)

"""What `slaProperties` promise, in a form in which two versions can be compared, enforced or not."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.calendars import ALWAYS, ActiveHours
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.findings import Position

# Each name as it is matched: in lower case, with no separators.
_SHORT_NAMES = {
    "av": "availability",
    "th": "throughput",
    "er": "errorrate",
    "ga": "generalavailability",
    "es": "endofsupport",
    "el": "endoflife",
    "re": "retention",
    "fy": "frequency",
    "ly": "latency",
    "td": "timetodetect",
    "tn": "timetonotify",
    "tr": "timetorepair",
}
_MORE_IS_BETTER = frozenset("availability throughput retention endofsupport endoflife".split())
_LESS_IS_BETTER = frozenset(
    "latency freshness frequency errorrate timetodetect timetonotify timetorepair generalavailability "
    "timeofavailability".split()
)
_OF_ALL_RECORDS = frozenset("latency freshness frequency throughput errorrate timeofavailability".split())
"""Measured over records together, so that one event type can make up for another."""
ENDLESS = frozenset("forever unlimited infinite indefinite indefinitely permanent never -1".split())


def level_kind(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name.lower())
    return _SHORT_NAMES.get(plain, plain)


class Amount(NamedTuple):
    size: Fraction | float
    scale: str
    """Only amounts on one scale can be compared."""


@dataclass(frozen=True)
class StatedLevel:
    name: str
    path: Path
    """Of the field that it is about. Empty for the topic as a whole."""
    value: str
    """With its unit."""
    position: Position = field(default=Position(), compare=False)
    is_shared: bool = False
    """Whether it is about all of a topic's event types together."""
    hours: ActiveHours = ALWAYS
    """When it is promised."""
    zone: str | None = None
    """As stated, where it has hours or a time of day. To state one for the first time weakens nothing."""
    schedule: str = ""
    amount: Amount | None = None
    """Where Gatekeeper enforces it, and so knows what its value means."""

    @property
    def kind(self) -> str:
        return level_kind(self.name)

    @property
    def shown(self) -> str:
        when = f" in {self.hours.shown}" * (self.hours != ALWAYS) + f" at {self.schedule}" * bool(self.schedule)
        return self.value + when + f" ({self.zone})" * bool(self.zone)

    def succeeds(self, earlier: "StatedLevel") -> bool:
        """Whether it is about what the earlier one was."""
        is_diluted = self.is_shared and not earlier.is_shared and self.kind in _OF_ALL_RECORDS
        return (self.kind, self.path) == (earlier.kind, earlier.path) and not is_diluted

    def keeps(self, earlier: "StatedLevel") -> bool | None:
        """Whether it promises at least what the earlier one did. None if there is no telling."""
        if not self.hours.covers(earlier.hours):
            return False
        is_moved = bool(earlier.zone) and self.zone is not None and (self.zone or "UTC") != earlier.zone
        if is_moved or self.schedule not in ("", earlier.schedule):
            return None
        before, after = _amount(earlier.value), _amount(self.value)
        if self.amount and earlier.amount:
            before, after = earlier.amount, self.amount
        if before == after:
            return True
        if before.scale != after.scale or self.kind not in _MORE_IS_BETTER | _LESS_IS_BETTER:
            return None
        is_rate = self.kind == "frequency" and bool(re.search(r"\bper\b|/|times", after.scale))
        return (after.size > before.size) == (is_rate or self.kind in _MORE_IS_BETTER)


def _amount(value: str) -> Amount:
    text = " ".join(value.lower().lstrip("<>=≤≥ ").split())
    if text.partition(" ")[0] in ENDLESS:
        return Amount(math.inf, "duration")
    with suppress(ValueError):
        return Amount(literals.duration_ms(text), "duration")
    if re.match(r"\d{4}-", text):
        with suppress(ValueError):
            return Amount(literals.epoch_seconds(text), "date")
    if clock := re.fullmatch(r"(\d\d?):(\d\d)(.*)", text):
        return Amount(60 * int(clock[1]) + int(clock[2]), f"time of day {clock[3]}")
    if number := re.fullmatch(r"([\d.]+) ?(.*)", text):
        with suppress(ValueError):
            return Amount(literals.number(number[1]), f"number of {number[2].replace('percent', '%')}")
    return Amount(0, text)

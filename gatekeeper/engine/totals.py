"""A partition's counts, which are committed with its records. A stored format: see docs/reference/stored-formats.md."""

import json
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

from pydantic import BaseModel, ConfigDict

from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, UNKNOWN

PERIOD_MS = 5 * 60_000

_RULES_BYTES = 1_200
"""For one period, as a broker takes at most 4,096 bytes with an offset."""
_SINCE_BYTES = 800


class Period(BaseModel):
    model_config = ConfigDict(frozen=True)

    start_ms: int
    records: int = 0
    rejected: int = 0
    rules: dict[str, int] = {}
    """Violations of the rules that are broken most."""


class Totals(BaseModel):
    model_config = ConfigDict(frozen=True)

    since_ms: int
    mode: str = ""
    valid: int = 0
    rejected: int = 0
    tombstones: int = 0
    drifted: int = 0
    drifted_ms: int = UNKNOWN
    """When a record last had a field that the contract lacks."""
    periods: list[Period] = []
    broken_since: dict[str, int] = {}
    """For the rules of `periods` that are broken most, the first violation after a whole period with none."""

    def recent(self, now_ms: int) -> list[Period]:
        """They cover the last 5 to 10 minutes."""
        return [each for each in self.periods if now_ms < each.start_ms + 2 * PERIOD_MS][-2:]

    def broken_lately(self, now_ms: int) -> dict[str, int]:
        """Since when each rule has been broken. Where that was not stored, it is the start of its first period."""
        starts = {rule: each.start_ms for each in reversed(self.recent(now_ms)) for rule in each.rules}
        return {rule: self.broken_since.get(rule, start_ms) for rule, start_ms in starts.items()}

    def plus(
        self, outcomes: list[int], violations: Mapping[str, int], drifted: int, mode: str, now_ms: int
    ) -> "Totals":
        if not outcomes:
            return self.model_copy(update={"mode": mode})
        rejected, tombstones, periods = outcomes.count(REJECTED), outcomes.count(TOMBSTONE), self.recent(now_ms)
        start_ms = now_ms - now_ms % PERIOD_MS
        last = periods.pop() if periods and periods[-1].start_ms >= start_ms else Period(start_ms=start_ms)
        period = Period(
            start_ms=last.start_ms,
            records=last.records + len(outcomes),
            rejected=last.rejected + rejected,
            rules=_most_broken(Counter(last.rules) + Counter(violations)) if violations else last.rules,
        )
        periods, since = [*periods[-1:], period], self.broken_lately(now_ms)
        broken = {rule: since.get(rule, now_ms) for each in reversed(periods) for rule in each.rules}
        return Totals(
            since_ms=self.since_ms,
            mode=mode,
            valid=self.valid + len(outcomes) - rejected - tombstones,
            rejected=self.rejected + rejected,
            tombstones=self.tombstones + tombstones,
            drifted=self.drifted + drifted,
            drifted_ms=now_ms if drifted else self.drifted_ms,
            periods=periods,
            broken_since=_first_that_fit([*broken.items()], _SINCE_BYTES),
        )


def _most_broken(counts: Counter[str]) -> dict[str, int]:
    return _first_that_fit(counts.most_common(), _RULES_BYTES)


def _first_that_fit(ranked: list[tuple[str, int]], most_bytes: int) -> dict[str, int]:
    sizes = accumulate(len(json.dumps(each)) for each in ranked)  # No less than it takes as it is stored.
    return dict(each for each, size in zip(ranked, sizes, strict=True) if size <= most_bytes)

"""How far one partition's children may be judged, given how far their parents have been read.

Times are by the monotonic clock. A child passes once all that could be read when it was seen has been, so that no
deletion is missed. It is an orphan only once all is read that had been written when its grace ended.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from gatekeeper.contract.model.rules import LONGEST_REFERENCE_GRACE_MS, Target
from gatekeeper.engine.references.orphans import Orphan, Parents

LONG_AGO = float("-inf")


class Standing(NamedTuple):
    """How far one target's parents have been read."""

    parents: Parents = Parents()
    current_at: float = LONG_AGO
    """All is read that was committed by then, up to any open transaction."""
    complete_at: float = LONG_AGO
    """All is read that was written by then, in any partition and any transaction."""


Standings = Mapping[Target, Standing]


class ChildWait:
    def __init__(self) -> None:
        self._ends = deque[tuple[int, float]]()
        """When the partition was first seen to reach each offset."""
        self._orphans = deque[tuple[int, Orphan]]()
        """By offset, those that were found too early. Knowing them saves judging their neighbours again and again."""

    def see(self, first_offset: int, end_offset: int, now: float) -> None:
        """The records before `first_offset` are dealt with."""
        ends, forgotten = self._ends, now - LONGEST_REFERENCE_GRACE_MS / 1000
        if not ends or end_offset > ends[-1][0]:
            ends.append((end_offset, now))
        while len(ends) > 1 and (ends[0][0] <= first_offset or ends[1][1] < forgotten):
            ends.popleft()

    def forget_orphans(self) -> None:
        """They were found by other rules."""
        self._orphans.clear()

    def seen_at(self, offset: int) -> float:
        return self._ends[bisect_right(self._ends, offset, key=itemgetter(0))][1]

    def ready_until(self, standings: Standings) -> int:
        """The offset of the first record that must wait."""
        current_at = min((each.current_at for each in standings.values()), default=-LONG_AGO)
        seen = bisect_right(self._ends, current_at, key=itemgetter(1))
        until = self._ends[seen - 1][0] if seen else 0
        while self._orphans:
            offset, orphan = self._orphans[0]
            if (standing := self._awaited(offset, orphan, standings)) and standing.parents.values.absent(
                [orphan.digest]
            ):
                return min(until, offset)
            self._orphans.popleft()
        return until

    def defers(self, orphans: Iterable[tuple[int, Orphan]], standings: Standings) -> bool:
        """Whether any of these, by offset, is not proven yet. The standings must be from before they were looked up."""
        early = sorted((each for each in orphans if self._awaited(*each, standings)), key=itemgetter(0))
        if early:
            self._orphans = deque(early)
        return bool(early)

    def _awaited(self, offset: int, orphan: Orphan, standings: Standings) -> Standing | None:
        standing = standings.get(orphan.target)
        return standing if standing and standing.complete_at < self.seen_at(offset) + orphan.grace_ms / 1000 else None

"""One topic's parents as they stand before a batch is judged."""

import time
from collections.abc import Mapping

from gatekeeper.contract.model.rules import Target
from gatekeeper.engine.references.waiting import Standing
from gatekeeper.service.references.follower import ParentFollower

_SPARED_SECONDS = 10.0
"""For how long a topic waits for parents that it can do without."""


class ParentView:
    def __init__(self, followers: Mapping[Target, ParentFollower], needed: set[Target]) -> None:
        self._followers, fresh_at = followers, time.monotonic() - _SPARED_SECONDS
        standings = {target: each.report.standing for target, each in followers.items() if not each.is_stopping}
        fresh = {target: each for target, each in standings.items() if each.complete_at > fresh_at}
        self.standings = fresh | {target: standings.get(target, Standing()) for target in needed}
        self.parents = {target: each.parents for target, each in self.standings.items()}

    @property
    def is_outdated(self) -> bool:
        """Whether some parents may have been erased since, so that their absence has meant nothing."""
        followed = ((each.values, self._followers.get(target)) for target, each in self.parents.items())
        return any(it and it.report.standing.parents.values is not values for values, it in followed)

    def hurry(self) -> None:
        """Has new proof asked for."""
        for follower in self._followers.values():
            follower.awaited_at = time.monotonic()

"""Starts and stops the followers that the worker's topics need, and tells each topic how its parents stand."""

import time
from collections.abc import Collection, Mapping

from gatekeeper.contract.model.rules import Target
from gatekeeper.parents.reader import store_name
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.references.follower import FollowerTools, ParentFollower
from gatekeeper.service.state.key_cache import KeyCache
from gatekeeper.service.task import TopicTask

_KEPT_SECONDS = 60.0
"""A rebalance may well give the topic back."""
_FRESH_SECONDS = 5.0


class ParentKeeper:
    def __init__(self, tools: FollowerTools, cache: KeyCache) -> None:
        self._tools = tools
        self._cache = cache
        self._followers: dict[Target, ParentFollower] = {}
        self._wanted_at: dict[Target, float] = {}

    @property
    def store_names(self) -> list[str]:
        """What must not be deleted from the disk, as a thread may write it."""
        return [*map(store_name, self._followers)]

    def advance(self, tasks: Mapping[str, TopicTask], owned: Mapping[str, Mapping[int, OwnedPartition]]) -> None:
        wanted = {target for topic, task in tasks.items() if topic in owned for target in task.rulebook.targets}
        if wanted or self._followers:
            self._staff(wanted)
        for topic, task in tasks.items():
            targets = task.rulebook.targets if topic in owned else ()
            if targets or task.parents:
                task.parents = {each: self._followers[each] for each in targets if each in self._followers}
                with task.containing_faults():
                    self._report(task, owned.get(topic, {}).values())

    def close(self) -> None:
        for seconds in (0, 1):
            for follower in self._followers.values():
                follower.stop(seconds)

    def _staff(self, wanted: set[Target]) -> None:
        now, database = time.monotonic(), self._cache.usable_database()
        self._wanted_at |= dict.fromkeys(wanted, now)
        for target, follower in list(self._followers.items()):
            is_spare = now > self._wanted_at[target] + _KEPT_SECONDS
            if (is_spare or follower.is_stopping or follower.database is not database) and follower.stop():
                del self._followers[target]
        for target in wanted - self._followers.keys() if database else ():
            assert database
            self._cache.note_used(store_name(target))
            self._followers[target] = ParentFollower(self._tools, target, database)

    def _report(self, task: TopicTask, owned: Collection[OwnedPartition]) -> None:
        now, reports = time.monotonic(), {target: each.report for target, each in task.parents.items()}
        needed = {each: reports[each] for each in task.rulebook.needed_targets(self._tools.now_ms()) if each in reports}
        waiting = [each for each in owned if each.child_seen_at is not None and each.buffer.records]
        waited = now - min((each.child_seen_at or now for each in waiting), default=now)
        behind = (item for item in needed.items() if item[1].standing.complete_at < now - _FRESH_SECONDS)
        obstacle = next(
            (f"it waits for its parents in {target}: {it.obstacle}" for target, it in behind if waiting), ""
        )
        if waiting and not obstacle:  # A grace is no trouble, however long it is.
            for each in owned if task.is_topic_wide else waiting:
                each.judged_at = now
        task.note_parents(next((it.problem for it in needed.values() if it.problem), ""), obstacle)
        task.reporter.references.show(
            {target: (it.parents, it.doubt) for target, it in reports.items()},
            waited,
            obstacle * (waited > _FRESH_SECONDS),
        )

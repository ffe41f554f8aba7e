"""When a topic was last known to be judged, and what it is waiting for since."""

import time
from collections.abc import Collection
from typing import NamedTuple

from gatekeeper.service.group import GroupWatcher
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.schemas import SchemaCache
from gatekeeper.service.task import Flow, TopicTask

_STALE_SECONDS = 10.0


class Judging(NamedTuple):
    judged_at: float
    """By the monotonic clock."""
    obstacle: str
    """The likeliest reason, should that grow old."""


def judging(
    task: TopicTask,
    owned: Collection[OwnedPartition],
    group: GroupWatcher,
    schemas: SchemaCache,
    mirrors: Mirrors,
    surveyed_at: float,
) -> Judging:
    now, never, partitions = time.monotonic(), float("-inf"), task.route.partitions
    if task.flow is not Flow.FLOWING:
        return Judging(never, "it was held" if task.hold else "it was paused")
    if not owned and group.is_blind:
        return Judging(now, "")
    if not group.is_blind and (group.seen_at is None or now - group.seen_at > _STALE_SECONDS):
        obstacle = "Kafka doesn't answer, or the consumer group is not stable"
        return Judging(min((each.judged_at for each in owned), default=never), obstacle)
    if not owned:
        held_at = group.seen_at if group.held(task.topic) >= partitions > 0 else None
        return Judging(held_at or never, "no worker has been given its partitions")
    if task.is_topic_wide and len(owned) < partitions and not group.is_blind:
        return Judging(never, "its unique keys need one worker to hold all its partitions, but another keeps some")
    if task.rulebook.window_definitions and now - surveyed_at > 2 * _STALE_SECONDS:
        return Judging(never, "its windows wait, as Kafka's topics can't be listed")
    slowest = min(owned, key=lambda each: (bool(each.state), each.judged_at))
    if mirrors.holds_up(task.topic):
        return Judging(slowest.judged_at, "it waits for the registry to take a schema for its valid topic")
    if task.parents_obstacle:
        return Judging(slowest.judged_at, task.parents_obstacle)
    if task.guard and task.guard.obstacle:
        return Judging(slowest.judged_at, task.guard.obstacle)
    # In step, one partition that is stuck stops all the others.
    stuck = (each for each in owned if schemas.holds_up(each) or not (each.buffer.records or each.buffer.met_end))
    return Judging(slowest.judged_at, _obstacle(next(stuck, slowest) if task.is_topic_wide else slowest, schemas))


def _obstacle(partition: OwnedPartition, schemas: SchemaCache) -> str:
    name = f"partition {partition.number}"
    if not partition.state:
        return f"the state of {name} is being restored, or waits for its last owner's transaction to end"
    if schemas.holds_up(partition):
        return ": ".join(filter(None, (f"{name} waits for the registry to give a schema", schemas.problem(partition))))
    if partition.buffer.records:
        return f"the records of {name} have not been committed"
    if partition.lag and partition.buffer.met_end:
        return f"a producer's open transaction holds up {name}"
    return f"Kafka doesn't answer for {name}"

"""Tells the disk how far it is up to date, so that a worker that restarts with it reads only what it missed."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.kafka.admin import PartitionId, ask_offsets
from gatekeeper.service.group import GroupWatcher
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.key_cache import KeyCache
from gatekeeper.service.state.layout import STATE_PARTITIONS

_INTERVAL_SECONDS = 2.0
_LOST_SECONDS = 30.0


class KeyPositions:
    """An end offset counts once the group is seen to have had this worker in it afterwards.

    Without that, a worker that was frozen could claim to have the chunks that its successor wrote.
    """

    def __init__(self, admin: AdminClient, keys_topic: str, cache: KeyCache, group: GroupWatcher) -> None:
        self._admin = admin
        self._places = [(keys_topic, number) for number in range(STATE_PARTITIONS)]
        self._cache = cache
        self._group = group
        self._partitions: list[OwnedPartition] = []
        self._answers: dict[PartitionId, Future[Any]] = {}
        self._answered_at: float | None = None
        self._ask_at = 0.0

    def advance(
        self, owned: Iterable[OwnedPartition], member_id: str | None, is_settled: Callable[[OwnedPartition], bool]
    ) -> None:
        """A partition is settled if it is still owned, and the disk has all that was committed for it."""
        if not self._answers or time.monotonic() > self._ask_at + _LOST_SECONDS:
            if time.monotonic() >= self._ask_at and (keyed := [each for each in owned if each.keys]):
                self._partitions, self._answered_at, self._ask_at = keyed, None, time.monotonic()
                self._answers = ask_offsets(self._admin, self._places, OffsetSpec.latest())
        elif self._answered_at is None:
            self._answered_at = time.monotonic() if all(each.done() for each in self._answers.values()) else None
        elif self._group.seen_at is not None and self._group.seen_at >= self._answered_at:
            answers, self._answers, self._ask_at = self._answers, {}, time.monotonic() + _INTERVAL_SECONDS
            is_member = any(each.id == member_id for each in self._group.members)
            if is_member and not any(each.exception() for each in answers.values()):
                ends = {number: each.result().offset for (_, number), each in answers.items()}
                self._cache.note_ends(list(filter(is_settled, self._partitions)), ends)

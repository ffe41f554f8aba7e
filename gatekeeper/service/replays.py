"""Keeps a replay from undoing a changelog's newer record, which may have come after `dlq replay` last looked."""

from bisect import bisect_left
from collections import defaultdict
from concurrent.futures import Future
from contextlib import closing
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from confluent_kafka import KafkaException

from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.formats.records import Headers
from gatekeeper.kafka.admin import PartitionId
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.kafka.dead_letters import CHECKED_HEADER, replay_of
from gatekeeper.kafka.scan import Scan, committed_span
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.task import TopicTask


class _Replayed(NamedTuple):
    key: bytes | None
    unchecked: range
    """The offsets at which a newer record could be. It ends at the replay's own."""


class ReplayGuard:
    """It reads that stretch of the source again, which is short, so nothing has to be remembered of other records."""

    def __init__(self, clients: Clients, group: str) -> None:
        self._clients = clients
        self._group = group
        self._executor = DaemonExecutor("replays")
        self._checks = WeakKeyDictionary[OwnedPartition, tuple[int, Future[set[int]]]]()

    def ready(self, partition: OwnedPartition, task: TopicTask) -> int:
        """How many of the partition's records need not wait for a check."""
        records = partition.buffer.records
        if not records.replayed_offsets or not task.rulebook.is_changelog:
            return len(records)
        if partition in self._checks and self._checks[partition][1].done():
            until, check = self._checks.pop(partition)
            try:
                partition.overtaken |= check.result()
                partition.replays_checked_until = until
            except (KafkaException, UnavailableError) as fault:
                task.wait(f"a replay in partition {partition.number} can't be checked: {describe(fault)}")
        offsets = sorted(each for each in records.replayed_offsets if each >= partition.replays_checked_until)
        rows = [bisect_left(records.offsets, offset) for offset in offsets]
        if rows and partition not in self._checks:
            replays = [
                _Replayed(records.keys[row], range(_checked(partition.id, offset, records.headers[row]), offset))
                for row, offset in zip(rows, offsets, strict=True)
            ]
            check = self._executor.submit(self._overtaken, partition.id, replays, task.rulebook.has_truncates)
            self._checks[partition] = offsets[-1] + 1, check
        return rows[0] if rows else len(records)

    def close(self) -> None:
        self._executor.shutdown()

    def _overtaken(self, place: PartitionId, replays: list[_Replayed], has_truncates: bool) -> set[int]:
        topic, number = place
        by_key = defaultdict(list)
        for key, unchecked in replays:
            for each in {key, None} if has_truncates else {key}:
                by_key[each].append(unchecked)
        with closing(self._clients.consumer(self._group)) as consumer:
            log_start = committed_span(consumer, topic, number).start
            # What retention has deleted may have been a newer record.
            found = {each.unchecked.stop for each in replays if each.unchecked and each.unchecked.start < log_start}
            span = range(max(log_start, min(each.unchecked.start for each in replays)), replays[-1].unchecked.stop)
            for batch in chain.from_iterable(Scan(consumer, topic, {number: span})):
                for offset, key in zip(batch.records.offsets, batch.records.keys, strict=True):
                    found.update(unchecked.stop for unchecked in by_key.get(key, ()) if offset in unchecked)
        return found


def _checked(place: PartitionId, offset: int, headers: Headers | None) -> int:
    """Up to where a replay is known to be the newest. One that names another topic is an ordinary record here."""
    origin, _, first_read = (replay_of(headers) or "").rpartition("/")
    if origin != f"{place[0]}/{place[1]}":
        return offset
    try:
        return min(offset, int(dict(headers or ()).get(CHECKED_HEADER) or int(first_read) + 1))
    except ValueError:
        return offset

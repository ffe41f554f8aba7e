"""Finding duplicate keys among a topic's records.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from collections.abc import Callable, Container, Iterable
from typing import Final

from librt.strings import BytesWriter
from xxhash import xxh3_128_digest

from gatekeeper.engine.duplicates.places import (
    RECORD_BYTES,
    Index,
    make_place,
    offset_of,
    partition_of,
    split,
    time_of,
    with_place,
    write_entry,
)
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, UNKNOWN, VALID, Timeline

LookUp = Callable[[list[bytes]], Index]
"""Gives those of the hashes that are remembered."""

# Seeds of the hash, which keep a changelog's kinds of entry apart. They are part of a stored format.
_HELD_VALUE: Final = 1
_PRIMARY_KEY: Final = 2
_RECORD_KEY: Final = 3
_SUPERSEDED: Final = 4
_REFUSED: Final = 5
_TRUNCATED: Final = xxh3_128_digest(b"", 6)


class Positions:
    """Where and when each record of a batch was written. Lists are by row."""

    def __init__(self, now: int = 0) -> None:
        self._now = now
        self.partitions: list[int] = []
        self.offsets: list[int] = []
        self.times: list[int] = []
        # Going by the records around it. Empty where that is not known.
        self.written: list[int] = []
        # Kafka keys, which only a changelog needs.
        self.keys: list[bytes | None] = []
        # By row: the timestamp of a record that was judged before.
        self.reread: dict[int, int] = {}

    @staticmethod
    def at_once(numbers: list[int]) -> "Positions":
        """For rows that have no timestamps, such as a file's: none is beyond another's horizon."""
        positions = Positions()
        positions.partitions = positions.times = [0] * len(numbers)
        positions.offsets = numbers
        return positions

    def extend(self, partition: int, offsets: list[int], timeline: Timeline) -> None:
        start = len(self.times)
        self.partitions += [partition] * len(offsets)
        self.offsets += offsets
        self.times += timeline.times
        for row, recorded in enumerate(timeline.times):
            if (stream_time := timeline.stream_times[row]) > recorded or recorded == UNKNOWN:
                self.times[start + row] = self._now if stream_time == UNKNOWN else stream_time

    def remembered_from(self, row: int) -> int:
        """A slow clock must not shorten the horizon of its record's keys."""
        return max(self.times[row], min(self.written[row], self._now)) if self.written else self.times[row]

    def as_written(self) -> list[int]:
        """All the rows, with each partition's in its own order."""
        rows = list(range(len(self.offsets)))
        return sorted(rows, key=self.written.__getitem__) if self.written else rows


class KeyTable:
    """One unique key: what is remembered of the hashes that a batch asks about, and what the batch adds."""

    def __init__(self, look_up: LookUp | None = None, topic_wide: bool = True) -> None:
        self._look_up = look_up
        self.topic_wide = topic_wide
        self.index: Index = {}
        # By partition: each new entry's hash, and then its offset and time.
        self.added: dict[int, BytesWriter] = {}

    def fetch(self, digests: list[bytes | None]) -> None:
        if self._look_up is not None:
            for digest, places in self._look_up([each for each in digests if each is not None]).items():
                self.index.setdefault(digest, places)

    def add(self, digest: bytes, partition: int, offset: int, time: int) -> None:
        place = make_place(partition, offset, time)
        if (places := self.index.setdefault(digest, place)) is not place:
            self.index[digest] = with_place(places, place)
        entries = self.added.get(partition)
        if entries is None:
            entries = self.added[partition] = BytesWriter()
        write_entry(entries, digest, offset, time)

    def places(self, digest: bytes | None, partition: int) -> list[bytes]:
        """Those that a record of this partition is compared with."""
        found = None if digest is None else self.index.get(digest)
        return [each for each in split(found) if self.topic_wide or partition_of(each) == partition]


class RowHistory:
    """A changelog's rows. A value is held by the record that brought it, until its row has a newer record.

    So each row's latest record is remembered, by primary key and by Kafka key, as a tombstone has only the second.
    """

    def __init__(
        self,
        table: KeyTable,
        primary_keys: list[bytes | None],
        record_keys: list[bytes | None],
        truncates: Container[int] = (),
    ) -> None:
        self._table = table
        self._truncates = truncates
        self._by_primary = _digests(primary_keys, _PRIMARY_KEY)
        self._by_record = _digests(record_keys or [None] * len(primary_keys), _RECORD_KEY)
        table.fetch([*self._by_primary, *self._by_record, _TRUNCATED])

    def is_free(self, holder: bytes, row: int, partition: int) -> bool:
        """Whether the value that `holder` brought is this row's own, or was given up."""
        if any(_is_same_record(each, holder) for each in self._latest(row, partition)):
            return True
        if any(_came_after(each, holder) for each in split(self._table.index.get(_TRUNCATED))):
            return True
        return self._has(_mark(holder, _SUPERSEDED), partition)

    def was_refused(self, partition: int, offset: int) -> bool:
        return self._has(_mark(make_place(partition, offset, 0), _REFUSED), partition)

    def note_refusal(self, partition: int, offset: int, time: int) -> None:
        """Values change hands, so only this can tell a duplicate that is read again."""
        self._table.add(_mark(make_place(partition, offset, 0), _REFUSED), partition, offset, time)

    def note(self, row: int, partition: int, offset: int, time: int) -> None:
        if row in self._truncates:
            self._table.add(_TRUNCATED, partition, offset, time)
        for earlier in self._latest(row, partition):
            if partition_of(earlier) != partition or offset_of(earlier) < offset:
                # Dated so that it outlives the value that it frees.
                self._table.add(_mark(earlier, _SUPERSEDED), partition, offset, max(time, time_of(earlier)))
        for digest in (self._by_primary[row], self._by_record[row]):
            if digest is not None:
                self._table.add(digest, partition, offset, time)

    def _has(self, mark: bytes, partition: int) -> bool:
        self._table.fetch([mark])
        return bool(self._table.places(mark, partition))

    def _latest(self, row: int, partition: int) -> list[bytes]:
        return self._table.places(self._by_primary[row] or self._by_record[row], partition)


class KeyColumn:
    """One key's values by row, as one version of the contract reads them."""

    def __init__(
        self,
        values: list[bytes | None],
        table: KeyTable,
        blocks: bool,
        horizon: int = 0,
        topic_wide: bool = True,
        history: RowHistory | None = None,
    ) -> None:
        self.digests = _digests(values, 0 if history is None else _HELD_VALUE)
        self.table = table
        self.blocks = blocks
        self.horizon = horizon
        self.topic_wide = topic_wide
        self.history = history
        # By row: the partition and offset of the earlier record with its key.
        self.duplicates: dict[int, tuple[int, int]] = {}
        self.unseen: bytes | None = None
        table.fetch(self.digests)

    def compare(self, row: int, places: bytes, positions: Positions) -> None:
        """For a record whose value is remembered, at these places."""
        partition, offset = positions.partitions[row], positions.offsets[row]
        if self.history is not None and row in positions.reread and self.history.was_refused(partition, offset):
            self.duplicates[row] = partition_of(places), offset_of(places)
            return
        original: bytes | None = None
        for place in split(places):
            is_near = partition_of(place) == partition
            if positions.times[row] - time_of(place) > self.horizon or not (is_near or self.topic_wide):
                continue
            if is_near and offset_of(place) >= offset:
                # The record is being read again, and has met itself or a successor.
                # On a changelog its chunk is written anew, and must hold the value again.
                if self.history is None or offset_of(place) > offset:
                    self.unseen = None
                return
            if not is_near and time_of(place) > positions.reread.get(row, time_of(place)):
                continue
            if self.history is None or not self.history.is_free(place, row, partition):
                original = place
        if original is not None:
            self.unseen = None
            self.duplicates[row] = partition_of(original), offset_of(original)

    def other_holder(self, row: int, positions: Positions) -> int:
        """The partition, if it is another, whose record would make this one a duplicate now. Otherwise -1."""
        digest = self.digests[row]
        if digest is not None and digest in self.table.index:
            self.compare(row, self.table.index[digest], positions)
        partition, _ = self.duplicates.pop(row, (-1, 0))
        return -1 if partition == positions.partitions[row] else partition


def find_duplicates(
    columns: list[KeyColumn],
    histories: list[RowHistory],
    positions: Positions,
    order: Iterable[int],
    outcomes: list[int],
) -> None:
    """Goes through the rows in that order, and rejects blocked duplicates in `outcomes`.

    Only a valid record's keys are remembered, so a corrected resend passes.
    """
    for row in order:
        is_new = not positions.reread or row not in positions.reread
        partition, offset, time = positions.partitions[row], positions.offsets[row], positions.remembered_from(row)
        for column in columns:
            digest = column.unseen = column.digests[row]
            places = None if digest is None else column.table.index.get(digest)
            if places is not None:
                column.compare(row, places, positions)
                if column.blocks and row in column.duplicates:
                    outcomes[row] = REJECTED
                    if is_new and column.history is not None:
                        column.history.note_refusal(partition, offset, time)
        outcome = outcomes[row]
        if not is_new or (outcome != VALID and outcome != TOMBSTONE):
            continue
        for column in columns:
            unseen = column.unseen
            if unseen is not None:
                column.table.add(unseen, partition, offset, time)
        for history in histories:
            history.note(row, partition, offset, time)


def order_matters(columns: list[KeyColumn]) -> bool:
    """Whether the batch has a value twice. If not, each record is compared only with what is remembered."""
    digests = [digest for column in columns for digest in column.digests if digest is not None]
    return len(set(digests)) < len(digests)


def _digests(values: list[bytes | None], seed: int) -> list[bytes | None]:
    if seed:
        return [None if value is None else xxh3_128_digest(value, seed) for value in values]
    return [None if value is None else xxh3_128_digest(value) for value in values]


def _is_same_record(place: bytes, other: bytes) -> bool:
    return place[:RECORD_BYTES] == other[:RECORD_BYTES]


def _came_after(place: bytes, other: bytes) -> bool:
    if partition_of(place) == partition_of(other):
        return offset_of(place) > offset_of(other)
    return time_of(place) >= time_of(other)


def _mark(place: bytes, seed: int) -> bytes:
    return xxh3_128_digest(place[:RECORD_BYTES], seed)

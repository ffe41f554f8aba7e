"""What a source topic's records say of some letters: whether each one's record is there, and is its key's last."""

from collections import defaultdict
from collections.abc import Collection
from hashlib import blake2b
from typing import NamedTuple

from gatekeeper.dlq.policy import ReplayResult
from gatekeeper.formats.records import Records
from gatekeeper.kafka.dead_letters import CHECKED_HEADER, DeadLetter

_DIGEST_BYTES = 32
_EVERY_KEY = bytes(_DIGEST_BYTES + 1)
"""Stands for a truncate's. No shortened key is so long."""
_ANY_TIME = -1
_UNDATED = 2**63


class LetterPosition(NamedTuple):
    """All that is kept of a letter, as there may be millions."""

    key: bytes
    partition: int
    offset: int
    timestamp_ms: int
    first_offset: int
    """Where the producer wrote the record. A replay's contents are as old as that."""
    since_ms: int
    """A record in another partition is newer from this time on, since offsets don't compare across partitions."""

    @property
    def record(self) -> tuple[bytes, int, int, int]:
        """A recreated topic has another record at the same offset."""
        return self.key, self.partition, self.offset, self.timestamp_ms


def position_of(letter: DeadLetter) -> LetterPosition:
    """For a letter that has a key."""
    first = (letter.replay_of or "").rpartition("/")[2]
    first_offset = min(int(first), letter.offset) if first.isdecimal() and len(first) < 20 else letter.offset
    # A record was written before it was rejected, whatever its producer's clock said.
    since_ms = min(letter.timestamp_ms, letter.rejected_ms)
    key = _shortened(letter.key or b"")
    return LetterPosition(key, letter.partition, letter.offset, letter.timestamp_ms, first_offset, since_ms)


class LaterRecords:
    """Where the letters' keys last occur. No other key is kept, so its size doesn't depend on the source's."""

    def __init__(self, positions: Collection[LetterPosition], *, has_truncates: bool = False) -> None:
        """With `has_truncates`, a record with no key replaces every row."""
        self._keys = {each.key for each in positions} | ({_EVERY_KEY} if has_truncates else set())
        # By partition and key: the last offset, the last that is not a replay's, and the highest timestamp.
        self._last: dict[int, dict[bytes, tuple[int, int, int]]] = defaultdict(dict)

    def note(self, partition: int, records: Records) -> list[tuple[int, bytes]]:
        """Takes each partition's records in order. Returns the rows that have a letter's key, each with that key."""
        keys = (_EVERY_KEY if key is None else _shortened(key) for key in records.keys)
        found = [(row, key) for row, key in enumerate(keys) if key in self._keys]
        for row, key in found:
            offset, time_ms = records.offsets[row], records.timestamps[row]
            _, original, highest_ms = self._last[partition].get(key, (-1, -1, _ANY_TIME))
            self._last[partition][key] = (
                offset,
                original if offset in records.replayed_offsets else offset,
                max(highest_ms, time_ms if time_ms >= 0 else _UNDATED),
            )
        return found

    def follow(self, position: LetterPosition) -> bool:
        """Whether a newer record has this letter's key. Across partitions, a tie counts as newer."""
        for partition, keys in self._last.items():
            for offset, original, highest_ms in filter(None, (keys.get(position.key), keys.get(_EVERY_KEY))):
                if partition != position.partition:
                    if highest_ms >= position.since_ms:
                        return True
                elif offset > position.offset or original > position.first_offset:
                    return True
        return False


class BehindNewerCount:
    """How many letters have a newer record with their key."""

    def __init__(self, positions: Collection[LetterPosition]) -> None:
        self._positions = positions
        self._later = LaterRecords(positions)
        self._undecided: dict[bytes, list[LetterPosition]] = {}
        for each in positions:
            self._undecided.setdefault(each.key, []).append(each)

    @property
    def is_final(self) -> bool:
        """All of them have, so no further record can change the count."""
        return not self._undecided

    def note(self, partition: int, records: Records) -> None:
        for key in {key for _, key in self._later.note(partition, records) if key in self._undecided}:
            undecided = self._undecided[key]
            while undecided and self._later.follow(undecided[-1]):
                undecided.pop()
            if not undecided:
                del self._undecided[key]

    def total(self) -> int:
        return sum(map(self._later.follow, self._positions))


class ChangelogHistory:
    """Which letters are still their key's latest state."""

    def __init__(self, positions: Collection[LetterPosition], *, has_truncates: bool = False) -> None:
        self._later = LaterRecords(positions, has_truncates=has_truncates)
        self._unseen = {each.record for each in positions}
        # The letters' own records, each with whether it is a replay that was checked before it was sent.
        self._held: dict[tuple[bytes, int, int, int], bool] = {}

    def note(self, partition: int, records: Records) -> None:
        for row, key in self._later.note(partition, records):
            if (record := (key, partition, records.offsets[row], records.timestamps[row])) in self._unseen:
                self._unseen.remove(record)
                self._held[record] = any(name == CHECKED_HEADER for name, _ in records.headers[row] or ())

    def reason_to_skip(self, letter: DeadLetter) -> ReplayResult | None:
        if letter.key is None:
            return ReplayResult.NO_KEY
        position = position_of(letter)
        # Tombstones expire, so only the record itself shows that nothing has replaced it.
        if position.record not in self._held:
            return ReplayResult.EXPIRED
        is_replay = letter.replay_of is not None
        # A replay's timestamp says nothing of how old its contents are.
        if self._later.follow(position._replace(since_ms=_ANY_TIME) if is_replay else position):
            return ReplayResult.CHANGELOG
        # It may have been sent behind a newer record, which compaction then removed in its favour.
        if is_replay and not self._held[position.record]:
            return ReplayResult.UNCHECKED_REPLAY
        return None


def first_offsets(positions: Collection[LetterPosition]) -> dict[int, int]:
    """For each partition that has letters, the offset before which no record of it says anything of them."""
    firsts: dict[int, int] = {}
    for each in positions:
        firsts[each.partition] = min(each.first_offset, firsts.get(each.partition, each.first_offset))
    return firsts


def times_from_elsewhere(positions: Collection[LetterPosition], partitions: Collection[int]) -> dict[int, int]:
    """For each partition, the time from which its records can be newer than another partition's letter, if any."""
    times: dict[int, int] = {}
    for each in positions:
        times[each.partition] = min(each.since_ms, times.get(each.partition, each.since_ms))
    earliest = sorted(times, key=times.__getitem__)[:2]
    others = {number: [times[each] for each in earliest if each != number] for number in partitions}
    return {number: max(0, found[0]) for number, found in others.items() if found}


def _shortened(key: bytes) -> bytes:
    return key if len(key) < _DIGEST_BYTES else blake2b(key, digest_size=_DIGEST_BYTES).digest()

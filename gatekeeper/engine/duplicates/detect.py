"""Finding duplicate keys among one partition's records.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from struct import Struct
from typing import Final

from xxhash import xxh3_128_digest

from gatekeeper.engine.windows.timeline import REJECTED, UNKNOWN, VALID, Timeline

Entries = dict[bytes, bytes]
"""By a key's hash: the offset (8 bytes) and the time (6) of the record that holds it, big-endian.

So they sort by offset.
"""
Index = dict[bytes, bytes]
"""By a key's hash: its chunk's entries, each a hash, an offset and a time. Sharing them saves an object a key."""

DIGEST_BYTES: Final = 16
ENTRY_BYTES: Final = 30

_pack: Final = Struct(">QHI").pack


def offset_of(seen: bytes) -> int:
    return int.from_bytes(seen[:8], "big")


def time_of(seen: bytes) -> int:
    return ((((seen[8] * 256 + seen[9]) * 256 + seen[10]) * 256 + seen[11]) * 256 + seen[12]) * 256 + seen[13]


def newest_time(entries: Entries) -> int:
    newest = 0
    for seen in entries.values():
        newest = max(newest, time_of(seen))
    return newest


def _look_up(known: Index, digest: bytes) -> bytes | None:
    entries = known.get(digest)
    if entries is None:
        return None
    start = entries.find(digest)
    while start % ENTRY_BYTES:
        start = entries.find(digest, start + 1)
    return entries[start + DIGEST_BYTES : start + ENTRY_BYTES]


class KeyColumn:
    """One key's values by row, with what is remembered of it and what these records add."""

    def __init__(
        self,
        values: list[bytes | None],
        blocks: bool,
        horizon: int = 0,
        known: Index | None = None,
        new: Entries | None = None,
    ) -> None:
        self.values = values
        self.horizon = horizon
        self.blocks = blocks
        self.known: Index = {} if known is None else known
        self.new: Entries = {} if new is None else new
        # By row: the offset of the earlier record with its key.
        self.duplicates: dict[int, int] = {}
        self.unseen: bytes | None = None


def find_duplicates(
    columns: list[KeyColumn],
    offsets: list[int],
    timeline: Timeline,
    outcomes: list[int],
    reread: int,
    now: int,
) -> None:
    """Rejects blocked duplicates in `outcomes`. Only a valid record is remembered, so a corrected resend passes."""
    for row, offset in enumerate(offsets):
        time = timeline.times[row]
        if timeline.stream_times[row] > time:
            time = timeline.stream_times[row]
        for column in columns:
            column.unseen = None
            value = column.values[row]
            if value is None:
                continue
            digest: bytes = xxh3_128_digest(value)
            seen = column.new.get(digest)
            if seen is None:
                seen = _look_up(column.known, digest)
            if seen is None or time - time_of(seen) > column.horizon:
                column.unseen = digest
            elif offset_of(seen) < offset:
                column.duplicates[row] = offset_of(seen)
                if column.blocks:
                    outcomes[row] = REJECTED
        if outcomes[row] == VALID and row >= reread:
            if time == UNKNOWN:
                time = now
            for column in columns:
                unseen = column.unseen
                if unseen is not None:
                    column.new[unseen] = _pack(offset, time >> 32, time & 0xFFFFFFFF)


def find_duplicates_at_once(columns: list[KeyColumn], rows: list[int], outcomes: list[int]) -> None:
    """For rows that have no timestamps, such as a file's: none is beyond another's horizon."""
    find_duplicates(columns, rows, Timeline.at_once(len(rows)), outcomes, 0, 0)


def forget(known: Index, entries: bytes) -> None:
    """Drops the keys, except those that a later chunk has renewed."""
    for start in range(0, len(entries), ENTRY_BYTES):
        digest = entries[start : start + DIGEST_BYTES]
        holder = known.pop(digest, None)
        if holder is not None and holder is not entries:
            known[digest] = holder

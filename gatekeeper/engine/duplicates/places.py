"""Remembered keys as bytes, since an object for each would cost more time and memory than all the rest.

A place says which record had a key: its partition (4 bytes), offset (8) and time (6), big-endian.
An entry, of which chunks are made, is a key's hash (16 bytes) and its place without the partition.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_be, write_i64_be, write_u16_be, write_u32_be
from mypy_extensions import i64

Index = dict[bytes, bytes]
"""By a key's hash: its places, one for each partition that has had it."""

DIGEST_BYTES: Final = 16
ENTRY_BYTES: Final = 30
PARTITION_BYTES: Final = 4
RECORD_BYTES: Final = 12

_PLACE_BYTES: Final = 18


def make_place(partition: i64, offset: i64, time: i64) -> bytes:
    place = BytesWriter()
    write_u32_be(place, int(partition))
    write_entry(place, b"", offset, time)
    return place.getvalue()


def write_entry(entries: BytesWriter, digest: bytes, offset: i64, time: i64) -> None:
    entries.write(digest)
    write_i64_be(entries, offset)
    write_u16_be(entries, int(time >> 32))
    write_u32_be(entries, int(time & 0xFFFFFFFF))


def partition_of(place: bytes) -> int:
    return _number(place, 0, PARTITION_BYTES)


def offset_of(place: bytes) -> int:
    return _number(place, PARTITION_BYTES, RECORD_BYTES)


def time_of(place: bytes) -> int:
    return _number(place, RECORD_BYTES, _PLACE_BYTES)


def split(places: bytes | None) -> list[bytes]:
    if places is None:
        return []
    return [places[start : start + _PLACE_BYTES] for start in range(0, len(places), _PLACE_BYTES)]


def with_place(places: bytes | None, place: bytes) -> bytes:
    """Of two places in one partition, the later stays. Their bytes sort by offset."""
    if places is None:
        return place
    others: list[bytes] = []
    for each in split(places):
        if partition_of(each) == partition_of(place):
            place = max(place, each)
        else:
            others.append(each)
    return b"".join(others) + place


def digests_in(entries: bytes) -> list[bytes]:
    return [entries[start : start + DIGEST_BYTES] for start in range(0, len(entries), ENTRY_BYTES)]


def first_offset(entries: bytes) -> int:
    return _number(entries, DIGEST_BYTES, DIGEST_BYTES + 8)


def newest_time(entries: bytes) -> int:
    newest: i64 = 0
    for end in range(ENTRY_BYTES, len(entries) + 1, ENTRY_BYTES):
        newest = max(newest, read_i64_be(entries, end - 8) & 0xFFFFFFFFFFFF)
    return newest


def remember(index: Index, partition: int, entries: bytes) -> None:
    prefix = partition.to_bytes(PARTITION_BYTES, "big")
    for start in range(0, len(entries), ENTRY_BYTES):
        digest = entries[start : start + DIGEST_BYTES]
        index[digest] = with_place(index.get(digest), prefix + entries[start + DIGEST_BYTES : start + ENTRY_BYTES])


def forget(index: Index, partition: int, entries: bytes) -> None:
    """Drops the keys, except those that a later record has renewed."""
    prefix = partition.to_bytes(PARTITION_BYTES, "big")
    for start in range(0, len(entries), ENTRY_BYTES):
        digest = entries[start : start + DIGEST_BYTES]
        places = index.pop(digest, None)
        place = prefix + entries[start + DIGEST_BYTES : start + ENTRY_BYTES]
        if places is not None and places != place:
            index[digest] = b"".join([each for each in split(places) if each != place])


def _number(data: bytes, start: int, end: int) -> int:
    number = 0
    for position in range(start, end):
        number = number * 256 + data[position]
    return number

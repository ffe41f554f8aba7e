"""One topic's remembered keys: its chunks as the keys topic has them, and an index for each unique key."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from rocksdict import WriteBatch
from xxhash import xxh3_64_digest

from gatekeeper.engine.duplicates.chunks import ChunkId, Chunks, NewKeys, key_count
from gatekeeper.engine.duplicates.places import Index, newest_time
from gatekeeper.keystore.database import Database
from gatekeeper.keystore.index import KeyIndex

SUMMARIES = b"s"
_TOPICS, _CHUNKS, _INDEX, _OUTDATED = b"t", b"c", b"i", b"o"

_KEYS_AT_ONCE = 5_000
_MAX_CHUNKS_AT_ONCE = 2_000
_NOT_READ = -1

Cutoff = Callable[[str], int]
"""For a key name, the time before which its keys have expired."""


@dataclass
class CachedPartition:
    identity: str
    """Which log and which state its keys belong to."""
    position: int = 0
    """All its chunks before this offset of the keys topic are here."""
    counts: dict[str, int] = field(default_factory=dict)
    """By key name."""
    outdated: int = 0
    """How many of its records in the keys topic have to be written again or deleted."""


def topic_prefix(topic: str) -> bytes:
    return _TOPICS + xxh3_64_digest(topic.encode())


class TopicKeys:
    """Raises KeyStoreError, after which this object must not be used again."""

    def __init__(self, database: Database, topic: str) -> None:
        self._database = database
        self._prefix = topic_prefix(topic)
        self._summary_key = SUMMARIES + topic.encode()
        self.revision = 0
        summary = json.loads(database.get(self._summary_key) or '{"partitions": {}, "on_disk": []}')
        self.partitions = {int(number): CachedPartition(**each) for number, each in summary["partitions"].items()}
        self.indexes: dict[str, KeyIndex] = {}
        self._oldest: dict[tuple[int, str], tuple[int, int]] = {}
        """By partition and key name: the first chunk's offset and newest time, which saves a seek on each commit."""
        for name in {name for each in self.partitions.values() for name in each.counts}:
            self.indexes[name] = KeyIndex(database, self._index_prefix(name), uses_disk=name in summary["on_disk"])
            if not self.indexes[name].uses_disk:
                database.delete_all(self._index_prefix(name))  # It may have been on its way there.
                for number in self.partitions:
                    self.indexes[name].change(WriteBatch(raw_mode=True), {}, dict(self._chunks(number, name)), {})

    def look_up(self, key_name: str, digests: list[bytes]) -> Index:
        return self.indexes[key_name].look_up(digests) if key_name in self.indexes else {}

    def count(self, partition: int) -> int:
        return sum(self.partitions[partition].counts.values()) if partition in self.partitions else 0

    def has_expired(self, partition: int, cutoff: Cutoff) -> bool:
        return any(self._first(partition, name)[1] < cutoff(name) for name in self.partitions[partition].counts)

    def expired(self, cutoffs: Mapping[int, Cutoff], added: int = 0) -> Chunks:
        """Of these partitions, as many chunks as one commit should delete: some more keys than it adds."""

        def oldest_first() -> Iterator[tuple[ChunkId, bytes]]:
            for partition, cutoff in cutoffs.items():
                for name in self.partitions[partition].counts:
                    start, newest_ms = self._first(partition, name)
                    for chunk, entries in self._chunks(partition, name, start) if newest_ms < cutoff(name) else ():
                        if newest_time(entries) >= cutoff(name):
                            break
                        yield chunk, entries

        return _few(oldest_first(), _KEYS_AT_ONCE + added)

    def outdated(self, partitions: Collection[int]) -> Chunks:
        """As many as one commit should write again. One with no entries is to be deleted."""

        def marked() -> Iterator[tuple[ChunkId, bytes]]:
            for partition in (each for each in partitions if self.partitions[each].outdated):
                for key, name in self._database.items(self._prefix + _OUTDATED + partition.to_bytes(4)):
                    chunk = ChunkId(partition, name.decode(), int.from_bytes(key[-8:]))
                    yield chunk, self._database.get(self._key(_CHUNKS, chunk)) or b""

        return _few(marked(), 4 * _KEYS_AT_ONCE)

    def commit(self, new: NewKeys, dropped: Chunks, is_outdated: Mapping[ChunkId, bool]) -> None:
        """Takes in what this worker has committed."""
        stored = self._stored(new.chunks)
        if new.revision == self.revision and not stored:
            self._write(new.chunks, dropped, is_outdated, new.indexes)
        else:
            self._write(new.chunks, dropped | stored, is_outdated)

    def load(self, chunks: Chunks, is_outdated: Mapping[ChunkId, bool]) -> None:
        """Takes in records of the keys topic, which it may have already. One with no entries is a deletion."""
        stored = self._stored(chunks)
        changed = {chunk: entries for chunk, entries in chunks.items() if entries != stored.get(chunk, b"")}
        added = {chunk: entries for chunk, entries in changed.items() if entries}
        self._write(added, {chunk: stored[chunk] for chunk in changed.keys() & stored.keys()}, is_outdated)

    def advance(self, positions: Mapping[int, int]) -> None:
        if moved := {number: each for number, each in positions.items() if each > self.partitions[number].position}:
            for number, position in moved.items():
                self.partitions[number].position = position
            self._save(WriteBatch(raw_mode=True))

    def move_some(self, key_name: str) -> None:
        batch = WriteBatch(raw_mode=True)
        self.indexes[key_name].move_some(batch)
        self._save(batch)

    def _write(
        self,
        added: Chunks,
        dropped: Chunks,
        is_outdated: Mapping[ChunkId, bool],
        merged: Mapping[str, Index] | None = None,
    ) -> None:
        """`merged` holds the added keys' places, where those are known already."""
        if not (added or dropped or is_outdated):
            return
        batch = WriteBatch(raw_mode=True)
        for name in {chunk.key_name for chunk in (*added, *dropped)}:
            if name not in self.indexes:
                self.indexes[name] = KeyIndex(self._database, self._index_prefix(name), uses_disk=False)
            unmerged = _named(added, name) if merged is None else {}
            self.indexes[name].change(batch, (merged or {}).get(name, {}), unmerged, _named(dropped, name))
        for chunk, entries in dropped.items():
            batch.delete(self._key(_CHUNKS, chunk))
            self._note(chunk, -key_count(entries))
        for chunk, entries in added.items():
            batch.put(self._key(_CHUNKS, chunk), entries)
            self._note(chunk, key_count(entries))
        self._mark(batch, dict.fromkeys((*added, *dropped), False) | dict(is_outdated))
        self.revision += 1
        self._save(batch)

    def _note(self, chunk: ChunkId, keys: int) -> None:
        partition, name, offset = chunk
        counts = self.partitions[partition].counts
        counts[name] = counts.get(name, 0) + keys
        if not counts[name]:
            del counts[name]
        if (oldest := self._oldest.get((partition, name))) and offset <= oldest[0]:
            self._oldest[partition, name] = offset, _NOT_READ

    def _mark(self, batch: WriteBatch, is_outdated: Mapping[ChunkId, bool]) -> None:
        chunks = [each for each, flag in is_outdated.items() if flag or self.partitions[each.partition].outdated]
        keys = [self._key(_OUTDATED, chunk) for chunk in chunks]
        for chunk, key, mark in zip(chunks, keys, self._database.get_many(keys), strict=True):
            self.partitions[chunk.partition].outdated += is_outdated[chunk] - (mark is not None)
            if is_outdated[chunk]:
                batch.put(key, chunk.key_name.encode())
            elif mark is not None:
                batch.delete(key)

    def _save(self, batch: WriteBatch) -> None:
        summary = {
            "partitions": {number: vars(each) for number, each in self.partitions.items()},
            "on_disk": [name for name, index in self.indexes.items() if index.uses_disk and not index.in_memory],
        }
        batch.put(self._summary_key, json.dumps(summary).encode())
        self._database.write(batch)

    def _first(self, partition: int, name: str) -> tuple[int, int]:
        offset, newest_ms = self._oldest.get((partition, name), (0, _NOT_READ))
        if newest_ms == _NOT_READ:
            chunk, entries = next(self._chunks(partition, name, offset))
            self._oldest[partition, name] = chunk.first_offset, newest_time(entries)
        return self._oldest[partition, name]

    def _stored(self, chunks: Collection[ChunkId]) -> Chunks:
        found = self._database.get_many([self._key(_CHUNKS, chunk) for chunk in chunks])
        return {chunk: entries for chunk, entries in zip(chunks, found, strict=True) if entries}

    def _chunks(self, partition: int, name: str, start: int = 0) -> Iterator[tuple[ChunkId, bytes]]:
        key = self._key(_CHUNKS, ChunkId(partition, name, start))
        for offset, entries in self._database.items(key[:-8], key[-8:]):
            yield ChunkId(partition, name, int.from_bytes(offset)), entries

    def _key(self, kind: bytes, chunk: ChunkId) -> bytes:
        partition, name, offset = chunk
        return self._prefix + kind + partition.to_bytes(4) + xxh3_64_digest(name.encode()) + offset.to_bytes(8)

    def _index_prefix(self, name: str) -> bytes:
        return self._prefix + _INDEX + xxh3_64_digest(name.encode())


def _named(chunks: Chunks, name: str) -> Chunks:
    return {chunk: entries for chunk, entries in chunks.items() if chunk.key_name == name}


def _few(chunks: Iterator[tuple[ChunkId, bytes]], limit: int) -> Chunks:
    taken, keys = {}, 0
    for chunk, entries in islice(chunks, _MAX_CHUNKS_AT_ONCE):
        taken[chunk], keys = entries, keys + key_count(entries)
        if keys >= limit:
            break
    return taken

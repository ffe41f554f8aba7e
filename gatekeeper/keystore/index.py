"""One unique key's hashes, for looking up: in memory while there is room, which is faster, and on disk beyond."""

from rocksdict import WriteBatch

from gatekeeper.engine.duplicates.chunks import Chunks
from gatekeeper.engine.duplicates.places import Index, digests_in, forget, remember
from gatekeeper.keystore.database import Database

_MOVED_AT_ONCE = 50_000


class KeyIndex:
    def __init__(self, database: Database, prefix: bytes, *, uses_disk: bool) -> None:
        self._database = database
        self._prefix = prefix
        self.in_memory: Index = {}
        self.uses_disk = uses_disk

    def look_up(self, digests: list[bytes]) -> Index:
        found = {digest: self.in_memory[digest] for digest in self.in_memory.keys() & digests} if self.in_memory else {}
        if self.uses_disk:
            stored = self._database.get_many([self._prefix + digest for digest in digests])
            found.update((digest, places) for digest, places in zip(digests, stored, strict=True) if places)
        return found

    def change(self, batch: WriteBatch, merged: Index, added: Chunks, dropped: Chunks) -> None:
        """`merged` holds new keys whose places need no merging with those here."""
        if not self.uses_disk:
            self.in_memory.update(merged)
            _replace(self.in_memory, added, dropped)
            return
        touched = [digest for entries in (*added.values(), *dropped.values()) for digest in digests_in(entries)]
        index = self.look_up(touched) | merged
        _replace(index, added, dropped)
        for digest in set(touched) - index.keys():
            batch.delete(self._prefix + digest)
        self._put(batch, index)
        for digest in (*touched, *merged) if self.in_memory else ():
            self.in_memory.pop(digest, None)

    def move_some(self, batch: WriteBatch) -> None:
        """To disk, few enough not to hold up records."""
        self.uses_disk = True
        self._put(batch, dict(self.in_memory.popitem() for _ in range(min(_MOVED_AT_ONCE, len(self.in_memory)))))
        if not self.in_memory:
            self.in_memory = {}  # A dict never shrinks.

    def _put(self, batch: WriteBatch, index: Index) -> None:
        put, prefix = batch.put, self._prefix
        for digest in sorted(index):  # RocksDB takes them in order at half the cost.
            put(prefix + digest, index[digest])


def _replace(index: Index, added: Chunks, dropped: Chunks) -> None:
    for chunk, entries in dropped.items():
        forget(index, chunk.partition, entries)
    for chunk, entries in added.items():
        remember(index, chunk.partition, entries)

"""The keys that one partition remembers, in chunks that are stored and forgotten whole."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import itemgetter

from gatekeeper.engine.duplicates.detect import ENTRY_BYTES, Entries, Index, forget, newest_time, offset_of


@dataclass(frozen=True, order=True)
class Chunk:
    """The keys that one commit added."""

    newest_ms: int
    first_offset: int
    entries: bytes = field(compare=False)

    @classmethod
    def of(cls, entries: Entries) -> "Chunk":
        packed = b"".join(chain.from_iterable(entries.items()))
        return cls(newest_time(entries), offset_of(min(entries.values())), packed)

    @property
    def size(self) -> int:
        return len(self.entries) // ENTRY_BYTES


@dataclass(frozen=True)
class StoreChange:
    added: Entries
    chunk: Chunk | None
    dropped: list[Chunk]
    dropped_early: int
    """Keys dropped within their horizon, to stay under the cap."""


class DuplicateStore:
    def __init__(self) -> None:
        self.index: Index = {}
        self._chunks: list[Chunk] = []  # A heap, so that a stray date holds up no other chunk.

    def __len__(self) -> int:
        return len(self.index)

    def has_expired(self, expired_before_ms: int) -> bool:
        return bool(self._chunks) and self._chunks[0].newest_ms < expired_before_ms

    def change(self, added: Entries, expired_before_ms: int, room: int) -> StoreChange:
        """What adding these keys entails. Nothing changes until `apply`."""
        excess = len(self) + len(added) - room
        dropped, early = [], max(0, len(added) - room)
        if early:
            added = dict(sorted(added.items(), key=itemgetter(1))[early:])
        for chunk in self._oldest_first():
            if chunk.newest_ms >= expired_before_ms:
                if excess <= 0:
                    break
                early += chunk.size
            excess -= chunk.size
            dropped.append(chunk)
        return StoreChange(added, Chunk.of(added) if added else None, dropped, early)

    def apply(self, change: StoreChange) -> None:
        for _ in change.dropped:
            chunk = heapq.heappop(self._chunks)
            forget(self.index, chunk.entries)
        if change.chunk:
            self.index.update(zip(change.added, repeat(change.chunk.entries)))
            heapq.heappush(self._chunks, change.chunk)

    def restore(self, entries: Entries) -> None:
        self.apply(StoreChange(entries, Chunk.of(entries), [], 0))

    def _oldest_first(self) -> Iterator[Chunk]:
        """Reads the heap in order without changing it."""
        frontier = [(chunk, 0) for chunk in self._chunks[:1]]
        while frontier:
            chunk, index = heapq.heappop(frontier)
            yield chunk
            for child in range(2 * index + 1, min(2 * index + 3, len(self._chunks))):
                heapq.heappush(frontier, (self._chunks[child], child))

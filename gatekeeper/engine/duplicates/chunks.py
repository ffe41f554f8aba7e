"""Keys are stored and forgotten in chunks. The engine only asks which keys are remembered, and says what is new."""

from typing import NamedTuple, Protocol

from librt.strings import BytesWriter

from gatekeeper.engine.duplicates.places import ENTRY_BYTES, Index, first_offset


class ChunkId(NamedTuple):
    partition: int
    key_name: str
    first_offset: int


Chunks = dict[ChunkId, bytes]
"""Each holds the entries that one commit added, for one partition and one unique key."""


class RememberedKeys(Protocol):
    """One topic's."""

    @property
    def revision(self) -> int:
        """Changes whenever they do."""

    def look_up(self, key_name: str, digests: list[bytes]) -> Index: ...


class NewKeys(NamedTuple):
    chunks: Chunks
    indexes: dict[str, Index]
    """By key name: the new keys' places, merged with those that were remembered at `revision`."""
    revision: int


def chunks_of(key_name: str, added: dict[int, BytesWriter]) -> Chunks:
    joined = {partition: entries.getvalue() for partition, entries in added.items()}
    return {ChunkId(partition, key_name, first_offset(entries)): entries for partition, entries in joined.items()}


def key_count(entries: bytes) -> int:
    return len(entries) // ENTRY_BYTES

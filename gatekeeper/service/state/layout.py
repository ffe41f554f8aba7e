"""How state is laid out in its two compacted topics. A stored format: see docs/reference/stored-formats.md."""

import struct
import zlib

from gatekeeper.engine.duplicates.detect import DIGEST_BYTES, ENTRY_BYTES, Entries
from gatekeeper.engine.duplicates.store import Chunk

STATE_PARTITIONS = 4
"""Part of the format: with another number, state would be looked for in the wrong place."""

_CHUNK_FORMAT = b"\x01"


def state_partition(topic: str) -> int:
    """One topic's cursors and windows share a partition, so they are read in the order written."""
    return zlib.crc32(topic.encode()) % STATE_PARTITIONS


def keys_partition(topic: str, partition: int) -> int:
    return (state_partition(topic) + partition) % STATE_PARTITIONS


def cursor_key(topic: str, partition: int) -> bytes:
    return f"{topic}/cursor/{partition}".encode()


def window_key(topic: str, signature: str, start_ms: int, partition: int) -> bytes:
    return f"{topic}/window/{signature}/{start_ms}/{partition}".encode()


def ledger_key(topic: str) -> bytes:
    return f"{topic}/ledger".encode()


def chunk_key(topic: str, partition: int, first_offset: int, key_name: str) -> bytes:
    return f"{topic}/{partition}/{first_offset}/{key_name}".encode()


def parse_chunk_key(key: bytes) -> tuple[str, int, int, str]:
    topic, partition, first_offset, key_name = key.decode().split("/", 3)
    return topic, int(partition), int(first_offset), key_name


def encode_chunk(chunk: Chunk) -> bytes:
    """Each key's hash, then its offset in 8 bytes and its time in 6."""
    return _CHUNK_FORMAT + chunk.entries


def decode_chunk(value: bytes) -> Entries:
    """Raises ValueError for a chunk in another format."""
    if value[:1] != _CHUNK_FORMAT or len(value) % ENTRY_BYTES != 1:
        raise ValueError("a chunk of keys is in an unknown format")
    return dict(struct.iter_unpack(f"{DIGEST_BYTES}s{ENTRY_BYTES - DIGEST_BYTES}s", value[1:]))

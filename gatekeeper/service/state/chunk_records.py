"""Chunks of keys as records of the keys topic. A stored format: see docs/reference/stored-formats.md."""

import hashlib
import secrets

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from gatekeeper.engine.duplicates.chunks import ChunkId
from gatekeeper.engine.duplicates.places import DIGEST_BYTES, ENTRY_BYTES
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.service.state.layout import keys_partition

_PLAIN, _KEYED = b"\x01", b"\x02"
_HEADER_BYTES = {_PLAIN: 1, _KEYED: 9}


def new_secret() -> str:
    return secrets.token_hex(16)


def chunk_record(keys_topic: str, topic: str, chunk: ChunkId, entries: bytes, secret: str) -> OutgoingRecord:
    """With no entries, it deletes the chunk."""
    key, value = f"{topic}/{chunk.partition}/{chunk.first_offset}/{chunk.key_name}".encode(), None
    if entries:
        value = _header(secret) + _with_hashes(entries, _cipher(secret).encryptor()) if secret else _PLAIN + entries
    return OutgoingRecord(keys_topic, keys_partition(topic, chunk.partition), key, value)


def parse_chunk_key(key: bytes | None) -> tuple[str, ChunkId] | None:
    """The source topic and the chunk. None for a record that no worker wrote."""
    try:
        topic, partition, first_offset, key_name = (key or b"").decode().split("/", 3)
        return topic, ChunkId(int(partition), key_name, int(first_offset))
    except ValueError:
        return None


def read_chunk(value: bytes | None, checkpoint: Checkpoint) -> tuple[bytes, bool]:
    """Its entries, and whether the record is outdated: it has no secret, or is void and so has no entries.

    Raises ValueError for a chunk in another format.
    """
    if value is None:
        return b"", False
    if len(value) % ENTRY_BYTES != _HEADER_BYTES.get(value[:1]):
        raise ValueError("its remembered keys are in a format that this release doesn't know; upgrade this worker")
    if value.startswith(_PLAIN):
        return b"" if checkpoint.key_epoch else value[1:], True
    if not value.startswith(header := _header(checkpoint.key_secret)):
        return b"", True
    return _with_hashes(value[len(header) :], _cipher(checkpoint.key_secret).decryptor()), False


def _header(secret: str) -> bytes:
    return _KEYED + hashlib.sha256(bytes.fromhex(secret)).digest()[:8]


def _cipher(secret: str) -> Cipher[modes.ECB]:
    """AES of a hash, which is one block, is a keyed hash. Unlike an HMAC, it takes a whole chunk in one call."""
    return Cipher(algorithms.AES(bytes.fromhex(secret)), modes.ECB())


def _with_hashes(entries: bytes, cipher: CipherContext) -> bytes:
    """Copies a byte of every entry at a time, as a loop over the entries would be ten times slower."""
    hashes, result = bytearray(len(entries) // ENTRY_BYTES * DIGEST_BYTES), bytearray(entries)
    for position in range(DIGEST_BYTES):
        hashes[position::DIGEST_BYTES] = entries[position::ENTRY_BYTES]
    changed = cipher.update(hashes)
    for position in range(DIGEST_BYTES):
        result[position::ENTRY_BYTES] = changed[position::DIGEST_BYTES]
    return bytes(result)

"""How state is laid out in its two compacted topics. A stored format: see docs/reference/stored-formats.md."""

import struct
import zlib
from collections.abc import Mapping

from gatekeeper.engine.duplicates.detect import DIGEST_BYTES, ENTRY_BYTES, Entries
from gatekeeper.engine.partition import PartitionResult
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.kafka.commit import OutgoingRecord

STATE_PARTITIONS = 4
"""Part of the format: with another number, state would be looked for in the wrong place."""

_CHUNK_FORMAT = b"\x01"


def state_partition(topic: str) -> int:
    """One topic's checkpoints and windows share a partition, so they are read in the order written."""
    return zlib.crc32(topic.encode()) % STATE_PARTITIONS


def keys_partition(topic: str, partition: int) -> int:
    return (state_partition(topic) + partition) % STATE_PARTITIONS


def checkpoint_records(state_topic: str, topic: str, result: PartitionResult) -> list[OutgoingRecord]:
    number = result.batch.partition
    # Windows go before the checkpoint that says they are complete.
    values = {_window_path(*key, number): window.encode() for key, window in result.closed_windows.items()}
    return _state_records(state_topic, topic, values | {f"cursor/{number}": result.checkpoint.encode()})


def emission_records(state_topic: str, topic: str, emission: WindowEmission) -> list[OutgoingRecord]:
    deleted = {_window_path(*key): None for key in emission.spent}
    return _state_records(state_topic, topic, {"ledger": emission.emitted.encode(), **deleted})


def _window_path(signature: str, start_ms: int, partition: int) -> str:
    return f"window/{signature}/{start_ms}/{partition}"


def _state_records(state_topic: str, topic: str, values: Mapping[str, bytes | None]) -> list[OutgoingRecord]:
    partition = state_partition(topic)
    return [OutgoingRecord(state_topic, partition, f"{topic}/{path}".encode(), value) for path, value in values.items()]


def key_records(keys_topic: str, topic: str, result: PartitionResult) -> list[OutgoingRecord]:
    """A chunk holds each key's hash, then its offset in 8 bytes and its time in 6."""
    number, records = result.batch.partition, []
    for name, change in result.key_changes.items():
        values: dict[int, bytes | None] = dict.fromkeys(chunk.first_offset for chunk in change.dropped)
        if change.chunk:
            values[change.chunk.first_offset] = _CHUNK_FORMAT + change.chunk.entries
        records += [
            OutgoingRecord(
                keys_topic, keys_partition(topic, number), f"{topic}/{number}/{offset}/{name}".encode(), value
            )
            for offset, value in values.items()
        ]
    return records


def parse_chunk_key(key: bytes) -> tuple[str, int, int, str]:
    topic, partition, first_offset, key_name = key.decode().split("/", 3)
    return topic, int(partition), int(first_offset), key_name


def decode_chunk(value: bytes) -> Entries:
    """Raises ValueError for a chunk in another format."""
    if value[:1] != _CHUNK_FORMAT or len(value) % ENTRY_BYTES != 1:
        raise ValueError("its remembered keys are in a format that this release doesn't know")
    return dict(struct.iter_unpack(f"{DIGEST_BYTES}s{ENTRY_BYTES - DIGEST_BYTES}s", value[1:]))

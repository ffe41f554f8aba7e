"""Where state is in its two compacted topics. A stored format: see docs/reference/stored-formats.md."""

import zlib
from collections.abc import Mapping

from gatekeeper.engine.partition import PartitionResult
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.kafka.commit import OutgoingRecord

STATE_PARTITIONS = 4
"""Part of the format: with another number, state would be looked for in the wrong place."""
EMITTED_PATH = "ledger"


def state_partition(topic: str) -> int:
    """One topic's checkpoints and windows share a partition, so they are read in the order written."""
    return zlib.crc32(topic.encode()) % STATE_PARTITIONS


def keys_partition(topic: str, partition: int) -> int:
    return (state_partition(topic) + partition) % STATE_PARTITIONS


def checkpoint_records(state_topic: str, topic: str, result: PartitionResult) -> list[OutgoingRecord]:
    number = result.batch.partition
    # Windows go before the checkpoint that says they are complete.
    values = {window_path(*key, number): window.encode() for key, window in result.closed_windows.items()}
    return state_records(state_topic, topic, values | {checkpoint_path(number): result.checkpoint.encode()})


def emission_records(state_topic: str, topic: str, emission: WindowEmission) -> list[OutgoingRecord]:
    deleted = {window_path(*key): None for key in emission.spent}
    return state_records(state_topic, topic, {EMITTED_PATH: emission.emitted.encode(), **deleted})


def checkpoint_path(partition: int) -> str:
    return f"cursor/{partition}"


def window_path(signature: str, start_ms: int, partition: int) -> str:
    return f"window/{signature}/{start_ms}/{partition}"


def state_records(state_topic: str, topic: str, values: Mapping[str, bytes | None]) -> list[OutgoingRecord]:
    partition = state_partition(topic)
    return [OutgoingRecord(state_topic, partition, f"{topic}/{path}".encode(), value) for path, value in values.items()]

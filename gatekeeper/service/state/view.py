"""The group's state topic, followed as it is written. Values are parsed only when they are needed."""

import logging
from collections import defaultdict
from collections.abc import Mapping

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from gatekeeper.engine.windows.emission import WindowKey
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows
from gatekeeper.kafka.clients import describe
from gatekeeper.service.state.layout import STATE_PARTITIONS, state_partition

log = logging.getLogger(__name__)

UNKNOWN_FORMAT = "its stored state is in a format that this release doesn't know; upgrade this worker"


class StoredWindows:
    """One topic's state. Its methods raise ValueError for a value in a format that this release doesn't know."""

    def __init__(self) -> None:
        self._checkpoints: dict[int, bytes] = {}
        self._windows: dict[WindowKey, bytes | ClosedWindow] = {}
        self._emitted: bytes | None = None
        self.revision = 0

    def put(self, path: list[str], value: bytes | None) -> None:
        self.revision += 1
        match path:
            case ["cursor", partition] if value:
                self._checkpoints[int(partition)] = value
            case ["cursor", partition]:
                self._checkpoints.pop(int(partition), None)
            case ["window", signature, start, partition] if value:
                self._windows[signature, int(start), int(partition)] = value
            case ["window", signature, start, partition]:
                self._windows.pop((signature, int(start), int(partition)), None)
            case ["ledger"]:
                self._emitted = value

    def checkpoints(self) -> dict[int, Checkpoint]:
        return {partition: Checkpoint.model_validate_json(value) for partition, value in self._checkpoints.items()}

    def closed(self) -> dict[WindowKey, ClosedWindow]:
        parsed = {
            key: ClosedWindow.model_validate_json(value) if isinstance(value, bytes) else value
            for key, value in self._windows.items()
        }
        self._windows.update(parsed)
        return parsed

    def emitted(self) -> EmittedWindows:
        return EmittedWindows.model_validate_json(self._emitted) if self._emitted else EmittedWindows()


class StateView:
    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._consumer = consumer
        self._read_until = [0] * STATE_PARTITIONS
        self.topics: dict[str, StoredWindows] = defaultdict(StoredWindows)
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in range(STATE_PARTITIONS)])

    def poll(self) -> None:
        for message in self._consumer.consume(50_000, 0):
            partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            if error is None:
                topic, *path = (message.key() or b"").decode(errors="replace").split("/")
                self.topics[topic].put(path, message.value())
                self._read_until[partition] = offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self._read_until[partition] = offset
            else:
                log.warning("can't read the state topic: %s", describe(error))

    def has_read(self, topic: str, ends: Mapping[int, int]) -> bool:
        partition = state_partition(topic)
        return self._read_until[partition] >= ends[partition]

    def close(self) -> None:
        self._consumer.close()

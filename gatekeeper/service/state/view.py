"""The group's state topic, followed as it is written. Values are parsed only when they are needed."""

import logging
from collections import defaultdict
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.windows.emission import WindowKey
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows
from gatekeeper.kafka.admin import end_offsets, until_listed
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.service.claims.stored import GroupMode
from gatekeeper.service.state.layout import STATE_PARTITIONS, state_partition

log = logging.getLogger(__name__)

UNKNOWN_FORMAT = "its stored state is in a format that this release doesn't know; upgrade this worker"


class StoredTopic:
    """One topic's state. Its methods raise ValueError for a value in a format that this release doesn't know."""

    def __init__(self) -> None:
        self._checkpoints: dict[int, bytes] = {}
        self._windows: dict[WindowKey, bytes | ClosedWindow] = {}
        self._emitted: bytes | None = None
        self._modes: dict[str, bytes] = {}
        self._parsed_modes: list[GroupMode] | None = None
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
            case ["mode", name] if value:
                self._modes[name], self._parsed_modes = value, None

    @property
    def has_checkpoints(self) -> bool:
        return bool(self._checkpoints)

    def modes(self) -> list[GroupMode]:
        """In the order written."""
        if self._parsed_modes is None:
            self._parsed_modes = [GroupMode.model_validate_json(value) for value in self._modes.values()]
        return self._parsed_modes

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
    def __init__(self, clients: Clients, admin: AdminClient, settings: ServiceSettings) -> None:
        """Raises KafkaException."""
        topic = settings.name(settings.topic_names.state)
        self._first_ends = until_listed(end_offsets, admin, [(topic, each) for each in range(STATE_PARTITIONS)])
        self._consumer = consumer = clients.consumer(settings.group)
        self._read_until = [0] * STATE_PARTITIONS
        self.topics: dict[str, StoredTopic] = defaultdict(StoredTopic)
        self._new_modes: set[str] = set()
        self._changed: set[str] = set()
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in range(STATE_PARTITIONS)])

    def poll(self) -> bool:
        """Returns `is_current`."""
        for message in self._consumer.consume(50_000, 0):
            partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            if error is None:
                topic, *path = (message.key() or b"").decode(errors="replace").split("/")
                with suppress(ValueError):  # No worker wrote a key like that.
                    self.topics[topic].put(path, message.value())
                self._changed.add(topic)
                if path[:1] == ["mode"]:
                    self._new_modes.add(topic)
                self._read_until[partition] = offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self._read_until[partition] = offset
            else:
                log.warning("can't read the state topic: %s", describe(error))
        return self.is_current

    def take_changed(self) -> set[str]:
        """The topics whose state has changed since the last call."""
        topics, self._changed = self._changed, set()
        return topics

    def take_new_modes(self) -> set[str]:
        """The topics for which a mode has been recorded since the last call."""
        topics, self._new_modes = self._new_modes, set()
        return topics

    @property
    def is_current(self) -> bool:
        """Whether it has read all that was written before it was opened."""
        return all(self._read_until[partition] >= end for (_, partition), end in self._first_ends.items())

    def has_read(self, topic: str, end: int) -> bool:
        return self._read_until[state_partition(topic)] >= end

    def close(self) -> None:
        self._consumer.close()

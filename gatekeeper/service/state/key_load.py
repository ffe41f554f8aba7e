"""Reads from the keys topic what the disk lacks of some partitions. It works in short steps, between commits."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.duplicates.chunks import ChunkId
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.keystore.topic import TopicKeys
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.state.chunk_records import parse_chunk_key, read_chunk
from gatekeeper.service.state.layout import keys_partition
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.05
_STEP_BYTES = 2**20


class WantedKeys(NamedTuple):
    partition: OwnedPartition
    task: TopicTask
    keys: TopicKeys
    checkpoint: Checkpoint
    end: int
    """In the keys topic."""

    @property
    def position(self) -> int:
        return self.keys.partitions[self.partition.number].position


class KeyLoad:
    def __init__(self, clients: Clients, settings: ServiceSettings, wanted: list[WantedKeys]) -> None:
        self._wanted = {each.partition.id: each for each in wanted}
        self._read_until: dict[int, int] = {}
        for place, each in self._wanted.items():
            number = keys_partition(*place)
            self._read_until[number] = min(each.position, self._read_until.get(number, each.position))
        self._chunks_read = 0
        self._consumer, name = clients.consumer(settings.group), settings.name(settings.topic_names.keys)
        self._consumer.assign(
            [TopicPartition(name, number, start or OFFSET_BEGINNING) for number, start in self._read_until.items()]
        )

    @property
    def is_open(self) -> bool:
        return bool(self._wanted)

    def is_for(self, partition: OwnedPartition) -> bool:
        return partition.id in self._wanted and self._wanted[partition.id].partition is partition

    def step(self, is_owned: Callable[[OwnedPartition], bool]) -> None:
        """A partition whose topic is in trouble is left out. It is loaded later, from where it got to."""
        self._wanted = {
            place: each for place, each in self._wanted.items() if is_owned(each.partition) and each.task.may_run
        }
        values = self._read()
        for place, each in list(self._wanted.items()):
            with each.task.containing_faults():
                del self._wanted[place]
                if each.task.may_run and self._take(each, values[place], self._read_until[keys_partition(*place)]):
                    self._wanted[place] = each
        if not self._wanted:
            if self._chunks_read:
                log.info("chunks of keys read from Kafka: %d", self._chunks_read)
            threading.Thread(target=self.close, name="close", daemon=True).start()  # It can take a second.

    def close(self) -> None:
        self._consumer.close()

    def _read(self) -> dict[tuple[str, int], dict[ChunkId, bytes | None]]:
        values: dict[tuple[str, int], dict[ChunkId, bytes | None]] = defaultdict(dict)
        deadline, size = time.monotonic() + _STEP_SECONDS, 0
        while self._wanted and size < _STEP_BYTES and time.monotonic() < deadline:
            message: Any = self._consumer.poll(0)
            if message is None:
                break
            if error := message.error():
                if error.code() == KafkaError._PARTITION_EOF:
                    self._read_until[message.partition()] = message.offset()
                else:
                    log.warning("can't read the keys topic: %s", describe(error))
                continue
            self._read_until[message.partition()] = message.offset() + 1
            if named := parse_chunk_key(message.key()):
                topic, chunk = named
                if (each := self._wanted.get((topic, chunk.partition))) and message.offset() >= each.position:
                    values[topic, chunk.partition][chunk] = message.value()
                    size, self._chunks_read = size + len(message), self._chunks_read + 1
        return values

    @staticmethod
    def _take(wanted: WantedKeys, values: dict[ChunkId, bytes | None], read_until: int) -> bool:
        """Whether there is more to come."""
        try:
            read = {chunk: read_chunk(value, wanted.checkpoint) for chunk, value in values.items()}
        except ValueError as fault:
            wanted.task.wait(str(fault))
            return False
        is_outdated = {chunk: flag for chunk, (_, flag) in read.items()}
        wanted.keys.load({chunk: entries for chunk, (entries, _) in read.items()}, is_outdated)
        if values or read_until >= wanted.end:
            wanted.keys.advance({wanted.partition.number: read_until})
        return read_until < wanted.end

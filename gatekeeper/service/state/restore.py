"""What a worker must know before it reads a partition. It reads state, never the source's history."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.duplicates.store import DuplicateStore
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.admin import PartitionId, ask_offsets, end_offsets
from gatekeeper.kafka.clients import Clients
from gatekeeper.service.state import layout
from gatekeeper.service.state.topic_ids import describe_topics, id_of, is_recreated

# A killed worker's transaction holds everything up until it times out and the broker notices.
_PATIENCE_SECONDS = 45


@dataclass(frozen=True)
class StoredPartition:
    """One partition, as Kafka has it."""

    committed: int | None
    low: int
    high: int
    state_ends: dict[int, int]
    """How far the state topic must be read before the partition's cursor is known."""
    memories: dict[str, DuplicateStore]
    topic_id: str = ""


def find(
    clients: Clients, admin: AdminClient, settings: ServiceSettings, places: Collection[PartitionId]
) -> dict[PartitionId, StoredPartition | Exception]:
    """Blocks, so it runs in a thread. Raises KafkaException when no partition can be restored."""
    state, keys = settings.name(settings.topic_names.state), settings.name(settings.topic_names.keys)
    consumer = clients.consumer(settings.group)
    try:
        # This waits for the last owner's transaction, so the ends read after it cover all that it wrote.
        committed = consumer.committed([TopicPartition(*place) for place in places], timeout=_PATIENCE_SECONDS)
        ends = end_offsets(admin, [(name, each) for name in (state, keys) for each in range(layout.STATE_PARTITIONS)])
        key_ends = {each: ends[keys, each] for each in {layout.keys_partition(*place) for place in places}}
        chunks = _read_chunks(consumer, keys, key_ends, set(places))
    finally:
        consumer.close()
    state_ends = {partition: end for (name, partition), end in ends.items() if name == state}
    lows, highs = (ask_offsets(admin, places, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest()))
    described = describe_topics(admin, (topic for topic, _ in places)) if settings.read_topic_configs else {}
    found: dict[PartitionId, StoredPartition | Exception] = {}
    for each in committed:
        place = (each.topic, each.partition)
        try:
            if each.error:
                raise KafkaException(each.error)
            offset = each.offset if each.offset >= 0 else None
            found[place] = StoredPartition(
                offset,
                lows[place].result().offset,
                highs[place].result().offset,
                state_ends,
                _memories(chunks.pop(place, {})),
                id_of(described[each.topic].result()) if described else "",
            )
        except (KafkaException, ValueError) as fault:
            found[place] = fault
    return found


def _read_chunks(
    consumer: Consumer, topic: str, ends: dict[int, int], places: set[PartitionId]
) -> dict[PartitionId, dict[tuple[int, str], bytes]]:
    chunks: dict[PartitionId, dict[tuple[int, str], bytes]] = defaultdict(dict)
    unread = {partition for partition, end in ends.items() if end}
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while unread:
        if time.monotonic() > deadline:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"{topic} is held up by an open transaction"))
        for message in consumer.consume(100, 0.02):
            partition, reached, error = message.partition() or 0, message.offset() or 0, message.error()
            if error is None:
                deadline, reached = time.monotonic() + _PATIENCE_SECONDS, reached + 1
                source, number, first_offset, key_name = layout.parse_chunk_key(message.key() or b"")
                if (value := message.value()) is None:
                    chunks[source, number].pop((first_offset, key_name), None)
                elif (source, number) in places:
                    chunks[source, number][first_offset, key_name] = value
            elif error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if reached >= ends[partition]:
                unread.discard(partition)
    return chunks


def _memories(chunks: dict[tuple[int, str], bytes]) -> dict[str, DuplicateStore]:
    memories: dict[str, DuplicateStore] = defaultdict(DuplicateStore)
    for first_offset, key_name in sorted(chunks):
        memories[key_name].restore(layout.decode_chunk(chunks.pop((first_offset, key_name))))
    return dict(memories)


@dataclass(frozen=True)
class Start:
    offset: int
    cursor: Checkpoint
    replaced: bool = False
    """Whether the log is not the one that the state describes, so that remembered offsets mean nothing."""


def starting_point(
    found: StoredPartition,
    partition: int,
    cursors: Mapping[int, Checkpoint],
    partitions: int,
    now_ms: int,
    *,
    from_latest: bool,
    rewound_to: int | None,
) -> Start:
    """Committed offsets decide, so that an operator can move them. The cursor stands in when they have expired."""
    if not (cursor := cursors.get(partition)):
        # A partition added after the group first read the topic is new, and none of it is skipped.
        skips = from_latest and all(partition < other.partitions for other in cursors.values())
        offset = found.high if skips else found.low
        if found.committed is not None and found.committed <= found.high:
            offset = found.committed
        cursor = Checkpoint(
            next_offset=offset, started_ms=now_ms, partitions=partitions, topic_id=found.topic_id, trimmed=offset > 0
        )
        return Start(offset, cursor)
    recreated = is_recreated(cursor, found.topic_id)
    cursor = cursor.model_copy(update={"topic_id": found.topic_id or cursor.topic_id})
    offset = cursor.next_offset if found.committed is None else found.committed
    if recreated or rewound_to is not None or max(offset, cursor.next_offset) > found.high:
        offset = found.low if recreated or rewound_to is None else rewound_to
        return Start(offset, with_gap(cursor, offset).model_copy(update={"next_offset": offset}), replaced=True)
    return Start(offset, with_gap(cursor, offset) if offset > cursor.next_offset else cursor)

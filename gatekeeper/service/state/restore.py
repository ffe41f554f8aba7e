"""What a worker must know before it reads a partition. It reads state, never the source's history."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.duplicates.store import DuplicateStore
from gatekeeper.engine.partition import PartitionState
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.admin import PartitionId, ask_offsets, describe_topics, end_offsets, topic_id
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.scan import Scan
from gatekeeper.service.state import layout

# A killed worker's transaction holds everything up until it times out and the broker notices.
_PATIENCE_SECONDS = 45

_Chunks = dict[tuple[int, str], bytes]
"""By first offset and key name."""


@dataclass(frozen=True)
class StoredPartition:
    """One partition, as Kafka has it."""

    committed: int | None
    low: int
    high: int
    state_ends: dict[int, int]
    """How far the state topic must be read before the partition's checkpoint is known."""
    stores: dict[str, DuplicateStore]
    topic_id: str = ""


Fetched = dict[PartitionId, StoredPartition | Exception]
"""Each partition, or why it can't be restored."""


def fetch_stored(
    clients: Clients, admin: AdminClient, settings: ServiceSettings, partitions: Collection[PartitionId]
) -> Fetched:
    """Blocks, so it runs in a thread. Raises KafkaException, UnavailableError or ValueError if none can be restored."""
    state, keys = settings.name(settings.topic_names.state), settings.name(settings.topic_names.keys)
    with closing(clients.consumer(settings.group)) as consumer:
        # This waits for the last owner's transaction, so the ends read after it cover all that it wrote.
        committed = consumer.committed([TopicPartition(*place) for place in partitions], timeout=_PATIENCE_SECONDS)
        ends = end_offsets(admin, [(name, each) for name in (state, keys) for each in range(layout.STATE_PARTITIONS)])
        key_ends = {each: ends[keys, each] for each in {layout.keys_partition(*place) for place in partitions}}
        chunks = _read_chunks(consumer, keys, key_ends, set(partitions))
    state_ends = {partition: end for (name, partition), end in ends.items() if name == state}
    lows, highs = (ask_offsets(admin, partitions, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest()))
    described = describe_topics(admin, (topic for topic, _ in partitions)) if settings.read_topic_configs else {}
    stored: Fetched = {}
    for each in committed:
        place = (each.topic, each.partition)
        try:
            if each.error:
                raise KafkaException(each.error)
            offset = each.offset if each.offset >= 0 else None
            stored[place] = StoredPartition(
                offset,
                lows[place].result().offset,
                highs[place].result().offset,
                state_ends,
                _stores(chunks.pop(place, {})),
                topic_id(described[each.topic].result()) if described else "",
            )
        except (KafkaException, ValueError) as fault:
            stored[place] = fault
    return stored


def _read_chunks(
    consumer: Consumer, topic: str, ends: dict[int, int], wanted: set[PartitionId]
) -> dict[PartitionId, _Chunks]:
    chunks: dict[PartitionId, _Chunks] = defaultdict(dict)
    spans = {partition: range(end) for partition, end in ends.items()}
    for batch in chain.from_iterable(Scan(consumer, topic, spans, awaits_transactions=True)):
        for key, value in zip(batch.records.keys, batch.records.values, strict=True):
            source, number, first_offset, key_name = layout.parse_chunk_key(key or b"")
            if value is None:
                chunks[source, number].pop((first_offset, key_name), None)
            elif (source, number) in wanted:
                chunks[source, number][first_offset, key_name] = value
    return chunks


def _stores(chunks: _Chunks) -> dict[str, DuplicateStore]:
    stores: dict[str, DuplicateStore] = defaultdict(DuplicateStore)
    for first_offset, key_name in sorted(chunks):
        stores[key_name].restore(layout.decode_chunk(chunks.pop((first_offset, key_name))))
    return stores


def starting_state(
    stored: StoredPartition,
    partition: int,
    checkpoints: Mapping[int, Checkpoint],
    partition_count: int,
    now_ms: int,
    *,
    from_latest: bool,
    rewound_to: int | None,
) -> PartitionState:
    """Committed offsets decide, so that an operator can move them. The checkpoint stands in when they have expired."""
    if not (checkpoint := checkpoints.get(partition)):
        # A partition added after the group first read the topic is new, and none of it is skipped.
        skips = from_latest and all(partition < other.partitions for other in checkpoints.values())
        offset = stored.high if skips else stored.low
        if stored.committed is not None and stored.committed <= stored.high:
            offset = stored.committed
        checkpoint = Checkpoint(
            next_offset=offset,
            started_ms=now_ms,
            partitions=partition_count,
            topic_id=stored.topic_id,
            trimmed=offset > 0,
        )
        return PartitionState(checkpoint, stores=stored.stores)
    recreated = checkpoint.is_of_another_topic(stored.topic_id)
    checkpoint = checkpoint.model_copy(update={"topic_id": stored.topic_id or checkpoint.topic_id})
    offset = checkpoint.next_offset if stored.committed is None else stored.committed
    if recreated or rewound_to is not None or max(offset, checkpoint.next_offset) > stored.high:
        offset = stored.low if recreated or rewound_to is None else rewound_to
        checkpoint = with_gap(checkpoint, offset).model_copy(update={"next_offset": offset})
        return PartitionState(checkpoint, offset, stored.stores, keys_are_stale=True)
    if offset > checkpoint.next_offset:
        checkpoint = with_gap(checkpoint, offset)
    return PartitionState(checkpoint, offset, stored.stores)

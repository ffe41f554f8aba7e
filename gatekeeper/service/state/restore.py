"""What a worker must know before it reads a partition. It reads state, never the source's history."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.partition import PartitionState
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.kafka.admin import PartitionId, ask_offsets, describe_topics, end_offsets, topic_id
from gatekeeper.kafka.clients import Clients
from gatekeeper.service.state import layout

# A killed worker's transaction holds everything up until it times out and the broker notices.
_PATIENCE_SECONDS = 45


@dataclass(frozen=True)
class StoredPartition:
    """One partition, as Kafka has it."""

    committed: int | None
    low: int
    high: int
    state_end: int
    """How far the state topic must be read before the partition's checkpoint is known."""
    keys_end: int
    """And the keys topic, before its keys are."""
    topic_id: str = ""
    keys_topic_id: str = ""


Fetched = dict[PartitionId, StoredPartition | Exception]
"""Each partition, or why it can't be restored."""


def committed_offsets(clients: Clients, group: str, partitions: Collection[PartitionId]) -> list[TopicPartition]:
    """It waits for the last owner's transaction, so ends that are read after it cover all that the owner wrote."""
    with closing(clients.consumer(group)) as consumer:
        return consumer.committed([TopicPartition(*place) for place in partitions], timeout=_PATIENCE_SECONDS)


def fetch_stored(
    clients: Clients, admin: AdminClient, settings: ServiceSettings, partitions: Collection[PartitionId]
) -> Fetched:
    """Blocks, so it runs in a thread. Raises KafkaException if none can be restored."""
    state, keys = settings.name(settings.topic_names.state), settings.name(settings.topic_names.keys)
    committed = committed_offsets(clients, settings.group, partitions)
    ends = end_offsets(admin, [(name, each) for name in (state, keys) for each in range(layout.STATE_PARTITIONS)])
    lows, highs = (ask_offsets(admin, partitions, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest()))
    described = describe_topics(admin, [keys, *(each for each, _ in partitions)]) if settings.read_topic_configs else {}
    stored: Fetched = {}
    for each in committed:
        place = (each.topic, each.partition)
        try:
            if each.error:
                raise KafkaException(each.error)
            stored[place] = StoredPartition(
                each.offset if each.offset >= 0 else None,
                lows[place].result().offset,
                highs[place].result().offset,
                ends[state, layout.state_partition(each.topic)],
                ends[keys, layout.keys_partition(*place)],
                *(topic_id(described[name].result()) for name in (each.topic, keys) if described),
            )
        except KafkaException as fault:
            stored[place] = fault
    return stored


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
        return PartitionState(checkpoint)
    recreated = checkpoint.is_of_another_topic(stored.topic_id)
    checkpoint = checkpoint.model_copy(update={"topic_id": stored.topic_id or checkpoint.topic_id})
    offset = checkpoint.next_offset if stored.committed is None or checkpoint.overrides_offsets else stored.committed
    if recreated or rewound_to is not None or max(offset, checkpoint.next_offset) > stored.high:
        offset = stored.low if recreated or rewound_to is None else rewound_to
        anew = {"next_offset": offset, "key_epoch": checkpoint.key_epoch + 1, "key_secret": ""}
        return PartitionState(with_gap(checkpoint, offset).model_copy(update=anew))
    if offset > checkpoint.next_offset:
        checkpoint = with_gap(checkpoint, offset)
    return PartitionState(checkpoint, offset)

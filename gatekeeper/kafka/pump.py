"""Moving records between the Kafka client and lists.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

import gc
from typing import Any

from gatekeeper.engine.windows.timeline import REJECTED
from gatekeeper.formats.records import Headers, Records


class PartitionBuffer:
    """One partition's records that are read and not yet committed."""

    def __init__(self) -> None:
        self.records = Records()
        self.size = 0
        self.is_open = False
        # All before this offset is committed, or in `records`, or no record at all.
        self.read_until = 0
        # Where the log went on from, if it went backwards: the topic was deleted or truncated.
        self.rewound_to = -1
        self.dropped_headers = 0


def sort_messages(messages: list[Any], inboxes: dict[str, dict[int, PartitionBuffer]], events: list[Any]) -> int:
    """Puts each record in its inbox and each other message in `events`. Returns the bytes taken."""
    total = 0
    topic = ""
    partition = -1
    inbox: PartitionBuffer | None = None
    if not messages:
        return 0
    # Looked up once, since finding a method costs about as much as calling it.
    kind: Any = type(messages[0])
    error_of, topic_of, partition_of, offset_of = kind.error, kind.topic, kind.partition, kind.offset
    key_of, value_of, headers_of, timestamp_of = kind.key, kind.value, kind.headers, kind.timestamp
    for message in messages:
        if error_of(message) is not None:
            events.append(message)
            continue
        message_topic: str = topic_of(message)
        message_partition: int = partition_of(message)
        if message_partition != partition or message_topic != topic:
            topic = message_topic
            partition = message_partition
            inbox = inboxes.get(message_topic, {}).get(message_partition)
        if inbox is None or not inbox.is_open:
            continue
        offset: int = offset_of(message)
        if offset < inbox.read_until:
            inbox.rewound_to = offset
            inbox.is_open = False
            continue
        key: bytes | None = key_of(message)
        value: bytes | None = value_of(message)
        headers: Headers | None
        try:
            headers = headers_of(message)
        except (SystemError, UnicodeDecodeError):
            headers = _readable_headers(message, inbox)
        size = (0 if value is None else len(value)) + (0 if key is None else len(key))
        if headers is not None:
            for _, content in headers:
                size += 0 if content is None else len(content)
        inbox.records.append(offset, timestamp_of(message)[1], key, value, headers)
        inbox.read_until = offset + 1
        inbox.size += size
        total += size
    return total


def _readable_headers(message: Any, inbox: PartitionBuffer) -> Headers:
    """The client leaves a hole where a header's name is not UTF-8, and indexing that pair would crash."""
    try:
        pairs = message.headers() or []
    except (SystemError, UnicodeDecodeError):
        pairs = []
    whole = [pair for pair in pairs if len(gc.get_referents(pair)) == 2]
    inbox.dropped_headers += max(1, len(pairs) - len(whole))
    return whole


def forward(producer: Any, topic: str, partition: int, records: Records, outcomes: list[int], start: int) -> int:
    """Sends the records that passed, from row `start`. Returns the row at which the client's queue was full."""
    produce = producer.produce
    boxed_partition: object = partition
    values: list[Any] = records.values
    keys: list[Any] = records.keys
    timestamps: list[Any] = records.timestamps
    headers: list[Any] = records.headers
    row = start
    try:
        while row < len(outcomes):
            if outcomes[row] != REJECTED:
                # By position, since keyword arguments cost more than the rest of the call.
                produce(topic, values[row], keys[row], boxed_partition, None, None, timestamps[row], headers[row])
            row += 1
    except BufferError:
        pass
    return row

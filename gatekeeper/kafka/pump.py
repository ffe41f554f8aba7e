"""Moving records between the Kafka client and lists.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

import gc
import time
from typing import Any, Final

from gatekeeper.engine.windows.timeline import REJECTED
from gatekeeper.formats.records import Headers, Records

_MAX_CHUNK_RECORDS: Final = 1_000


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
        self.met_end = False
        self.dropped_headers = 0

    def open(self, offset: int) -> None:
        self.is_open, self.read_until = True, offset

    def rewind(self, offset: int) -> None:
        self.is_open, self.rewound_to = False, offset

    def discard(self, count: int) -> None:
        """Drops the first records, which are dealt with."""
        held = len(self.records)
        self.size -= self.size * count // max(1, held)
        self.records = self.records.part(count, held) if count < held else Records()
        self.dropped_headers = 0


class Poller:
    """Polls a consumer into the buffers that it is given, by topic and partition."""

    def __init__(self, consumer: Any, buffers: dict[str, dict[int, PartitionBuffer]]) -> None:
        self._consumer = consumer
        self._buffers = buffers
        self._record_bytes = 2**20

    def poll(self, records: int, size: int, seconds: float) -> list[Any]:
        """Goes on until one of the limits is reached. Returns the messages that are errors."""
        deadline = time.monotonic() + seconds
        errors: list[Any] = []
        while True:
            # In chunks sized by the records seen so far, since the client limits a batch only by count.
            wanted = max(1, min(records, size // self._record_bytes, _MAX_CHUNK_RECORDS))
            messages = self._consumer.consume(wanted, max(0.0, deadline - time.monotonic()))
            events: list[Any] = []
            taken = _sort_messages(messages, self._buffers, events)
            errors += [event for event in events if not self._note_end(event)]
            if taken:
                self._record_bytes = taken // len(messages) + 1
            records, size = records - len(messages), size - taken
            if len(messages) < wanted or records <= 0 or size <= 0 or (seconds and time.monotonic() > deadline):
                return errors

    def _note_end(self, event: Any) -> bool:
        """Markers and aborted records take offsets too; the end of the partition is how they are passed."""
        error = event.error()
        if error.code() != error._PARTITION_EOF:
            return False
        buffer = self._buffers.get(event.topic(), {}).get(event.partition())
        if buffer is not None and buffer.is_open:
            buffer.met_end, buffer.read_until = True, max(buffer.read_until, event.offset())
        return True


def _sort_messages(messages: list[Any], buffers: dict[str, dict[int, PartitionBuffer]], events: list[Any]) -> int:
    """Puts each record in its buffer and each other message in `events`. Returns the bytes taken."""
    total = 0
    topic = ""
    partition = -1
    buffer: PartitionBuffer | None = None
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
            buffer = buffers.get(message_topic, {}).get(message_partition)
        if buffer is None or not buffer.is_open:
            continue
        offset: int = offset_of(message)
        if offset < buffer.read_until:
            buffer.rewind(offset)
            continue
        key: bytes | None = key_of(message)
        value: bytes | None = value_of(message)
        headers: Headers | None
        try:
            headers = headers_of(message)
        except (SystemError, UnicodeDecodeError):
            headers = _readable_headers(message, buffer)
        size = (0 if value is None else len(value)) + (0 if key is None else len(key))
        if headers is not None:
            for _, content in headers:
                size += 0 if content is None else len(content)
        buffer.records.append(offset, timestamp_of(message)[1], key, value, headers)
        buffer.read_until = offset + 1
        buffer.size += size
        total += size
    return total


def _readable_headers(message: Any, buffer: PartitionBuffer) -> Headers:
    """The client leaves a hole where a header's name is not UTF-8, and indexing that pair would crash."""
    try:
        pairs = message.headers() or []
    except (SystemError, UnicodeDecodeError):
        pairs = []
    whole = [pair for pair in pairs if len(gc.get_referents(pair)) == 2]
    buffer.dropped_headers += max(1, len(pairs) - len(whole))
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

"""Moving records between the Kafka client and lists.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

import gc
import time
from functools import partial
from typing import Any, Final

from gatekeeper.engine.windows.timeline import REJECTED
from gatekeeper.formats.avro.primitives import COMPILED
from gatekeeper.formats.records import Headers, Records

MAX_WAITING_BYTES: Final = 16 * 2**20
"""For one partition."""
CROWDED_BYTES: Final = 96 * 2**20
"""With this much in all the buffers, a partition in which any record waits is not fetched."""

_MAX_CHUNK_RECORDS: Final = 1_000
# What Python needs for a record and for a header, beyond their bytes.
_RECORD_OVERHEAD: Final = 200
_HEADER_OVERHEAD: Final = 150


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
        # Whether the client has found no record after those that it gave.
        self.met_end = False
        self.dropped_headers = 0

    def open(self, offset: int) -> None:
        self.is_open, self.read_until = True, offset

    def rewind(self, offset: int) -> None:
        self.is_open, self.rewound_to = False, offset

    def first(self, count: int) -> Records:
        """If that is all of them, it is no copy, and grows with the next poll."""
        return self.records if count == len(self.records) else self.records.part(0, count)

    def offset_after(self, count: int) -> int:
        return self.records.offsets[count] if count < len(self.records) else self.read_until

    def discard(self, count: int) -> None:
        """Drops the first records, which are dealt with."""
        held = len(self.records)
        self.size -= self.size * count // max(1, held)
        self.records = self.records.without_first(count)
        self.dropped_headers = 0

    def is_full(self, taken: int, is_paused: bool, is_crowded: bool) -> bool:
        """Whether so much waits, beyond the first `taken` records, that no more should be fetched."""
        waiting = self.size - self.size * taken // max(1, len(self.records))
        # Pausing throws away what the client has fetched ahead, so it should be rare.
        return waiting > (0 if is_crowded else MAX_WAITING_BYTES // 2 if is_paused else MAX_WAITING_BYTES)


class Poller:
    """Polls a consumer into the buffers that it is given, by topic and partition."""

    def __init__(self, consumer: Any, buffers: dict[str, dict[int, PartitionBuffer]]) -> None:
        self._consumer = consumer
        self._buffers = buffers
        self._record_bytes = 2**20
        # Whether the last poll took all that the client had fetched.
        self.is_drained = False
        self.messages = 0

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
            self.messages += len(messages)
            self.is_drained = len(messages) < wanted
            if self.is_drained or records <= 0 or size <= 0 or (seconds and time.monotonic() > deadline):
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
    if not COMPILED:
        # Once a direct call is warm, the interpreter misses the error that the client sets beside its result.
        headers_of = partial(headers_of)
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
        size = _RECORD_OVERHEAD + (0 if value is None else len(value)) + (0 if key is None else len(key))
        if headers is not None:
            for name, content in headers:
                size += _HEADER_OVERHEAD + len(name) + (0 if content is None else len(content))
        buffer.records.append(offset, timestamp_of(message)[1], key, value, headers)
        buffer.read_until, buffer.met_end = offset + 1, False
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


def forward(
    producer: Any, topic: str, partition: int, records: Records, outcomes: list[int], start: int, on_last: object
) -> int:
    """Sends the records that passed, from row `start`. Returns the row at which the client's queue was full.

    Only the last one's delivery is reported, since a report for each would cost a twentieth of the worker's time.
    """
    last = len(outcomes) - 1
    while last > 0 and outcomes[last] == REJECTED:
        last -= 1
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
                report = on_last if row == last else None
                produce(topic, values[row], keys[row], boxed_partition, report, None, timestamps[row], headers[row])
            row += 1
    except BufferError:
        pass
    return row

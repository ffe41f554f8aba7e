"""The topic that remembers what was replayed or dismissed. A stored format: see docs/reference/stored-formats.md."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.states import Dismissal
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe
from gatekeeper.kafka.scan import Progress, Scan

RECEIPT = b'{"format":1}'


def dismissal_receipt(dismissal: Dismissal) -> bytes:
    """Format 1 still, which 0.1.0 takes for a replay's receipt, and so sends nothing."""
    return json.dumps({"format": 1, "dismissed": dismissal._asdict()}, separators=(",", ":")).encode()


def receipts_topic(reader: DeadLetterReader) -> str:
    return f"{reader.dlq}.replays"


def prepare_receipts(reader: DeadLetterReader) -> None:
    name, admin = receipts_topic(reader), reader.admin
    if reader.partitions(name):
        if reader.cleanup_policy(name) not in (None, "compact"):
            raise UsageError(f"{name} needs cleanup.policy=compact, or records would be replayed twice")
        return
    if not reader.settings.create_topics:
        raise UsageError(f"{name} doesn't exist, and creating topics is turned off; it needs cleanup.policy=compact")
    replicas = min(3, len(admin.list_topics(name, timeout=REQUEST_SECONDS).brokers))
    wanted = NewTopic(name, 1, replicas, config={"cleanup.policy": "compact"})
    try:
        admin.create_topics([wanted], request_timeout=REQUEST_SECONDS)[name].result()
    except KafkaException as fault:
        if fault.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise UnavailableError(f"can't create {name}: {describe(fault)}") from None
    until_listed = Retrying(
        retry=retry_if_not_result(bool), stop=stop_after_delay(REQUEST_SECONDS), wait=wait_fixed(0.05)
    )
    try:
        until_listed(reader.partitions, name)
    except RetryError:
        raise UnavailableError(f"{name} was created, but the brokers don't list it yet; try again") from None


def read_receipts(
    reader: DeadLetterReader, progress: Progress = lambda *_: None, spans: Mapping[int, range] | None = None
) -> dict[bytes, Dismissal | None]:
    name = receipts_topic(reader)
    receipts: dict[bytes, Dismissal | None] = {}
    for records in reader.records(name, progress, spans):
        for key, value in zip(records.keys, records.values, strict=True):
            if value is None:
                receipts.pop(key or b"", None)
            else:
                receipts[key or b""] = _dismissal_in(name, value)
    return receipts


def replayed_since(reader: DeadLetterReader, offset: int) -> Iterator[bytes]:
    """The keys of the replays' receipts from this offset on. It waits for the transactions that are open now."""
    name = receipts_topic(reader)
    spans = {0: range(offset, end_offsets(reader.admin, [(name, 0)])[name, 0])}
    with reader.consumer() as consumer:
        for batch in chain.from_iterable(Scan(consumer, name, spans, awaits_transactions=True)):
            pairs = zip(batch.records.keys, batch.records.values, strict=True)
            yield from (key for key, value in pairs if key and value == RECEIPT)


@lru_cache(maxsize=1024)  # All the receipts of one run have the same value.
def _dismissal_in(topic: str, value: bytes) -> Dismissal | None:
    try:
        document = json.loads(value)
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"format": 1, "dismissed": {"by": str(by), "time_ms": int(time_ms), "reason": str(reason)}}:
            return Dismissal(by, time_ms, reason)
        case {"format": 1} if "dismissed" not in document:
            return None
    raise UsageError(f"{topic} holds a record in an unknown format: upgrade Gatekeeper")

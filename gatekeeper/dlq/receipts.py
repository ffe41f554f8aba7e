"""The topic that remembers what was replayed. A stored format: see docs/reference/stored-formats.md."""

import json

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe

RECEIPT = b'{"format":1}'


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


def read_receipts(reader: DeadLetterReader) -> set[bytes]:
    name, keys = receipts_topic(reader), set()
    for records in reader.records(name):
        for key, value in zip(records.keys, records.values, strict=True):
            if value is None:
                keys.discard(key or b"")
            elif _is_known_format(value):
                keys.add(key or b"")
            else:
                raise UsageError(f"{name} holds a record in an unknown format: upgrade Gatekeeper")
    return keys


def _is_known_format(value: bytes) -> bool:
    try:
        return value == RECEIPT or bool(json.loads(value)["format"] == 1)
    except (ValueError, KeyError, TypeError):
        return False

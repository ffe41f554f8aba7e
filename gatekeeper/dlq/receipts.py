"""The topic that remembers what was replayed. A stored format: see docs/reference/stored-formats.md."""

import json
import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import REQUEST_SECONDS, describe
from gatekeeper.kafka.scan import cleanup_policy

RECEIPT = b'{"format":1}'


def receipts_topic(mailbox: DeadLetterReader) -> str:
    return f"{mailbox.dlq}.replays"


def prepare_receipts(mailbox: DeadLetterReader) -> None:
    name, admin = receipts_topic(mailbox), mailbox.admin
    if mailbox.partitions(name):
        if cleanup_policy(admin, mailbox.settings, name) not in (None, "compact"):
            raise UsageError(f"{name} needs cleanup.policy=compact, or records would be replayed twice")
        return
    if not mailbox.settings.create_topics:
        raise UsageError(f"{name} doesn't exist, and creating topics is turned off; it needs cleanup.policy=compact")
    replicas = min(3, len(admin.list_topics(name, timeout=REQUEST_SECONDS).brokers))
    wanted = NewTopic(name, 1, replicas, config={"cleanup.policy": "compact"})
    try:
        admin.create_topics([wanted], request_timeout=REQUEST_SECONDS)[name].result()
    except KafkaException as fault:
        if fault.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise UnavailableError(f"can't create {name}: {describe(fault)}") from None
    deadline = time.monotonic() + REQUEST_SECONDS
    while not mailbox.partitions(name):
        if time.monotonic() > deadline:
            raise UnavailableError(f"{name} was created, but the brokers don't list it yet")
        time.sleep(0.05)


def read_receipts(mailbox: DeadLetterReader) -> set[bytes]:
    name, keys = receipts_topic(mailbox), set()
    for records in mailbox.read(name):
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

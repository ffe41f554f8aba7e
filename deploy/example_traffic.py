"""Streams orders, sales and customers for the contracts in contracts/, with a violation now and then.

It is an ordinary producer, which knows nothing of Gatekeeper. Register the contracts first.
"""

import argparse
import itertools
import random
import sys
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

Record = dict[str, Any]

FAULT_EVERY = 100
PARTITIONS = 3
PATIENCE_SECONDS = 30


def money(least: int, most: int) -> Decimal:
    return Decimal(random.randint(least * 100, most * 100)).scaleb(-2)


def order() -> Record:
    buyer = random.randint(1, 500)
    return {
        "order_id": uuid.uuid4(),
        "placed_at": datetime.now(UTC),
        "status": random.choice(["placed", "paid", "cancelled"]),
        "total": money(10, 400),
        "discount": random.choice([None, money(1, 9)]),
        "coupon": random.choice([None, "WELCOME10"]),
        "customer": {"id": buyer, "email": f"customer{buyer}@example.com"},
        "items": [{"sku": f"ABC-{random.randint(0, 9999):04}", "qty": random.randint(1, 5)}],
    }


def sale() -> Record:
    return {
        "sale_id": str(uuid.uuid4()),
        "amount": money(10, 400),
        "country": random.choice(["DE", "ES", "FR", "NL", "NO"]),
        "sold_at": datetime.now(UTC),
    }


def customer() -> Record:
    number = random.randint(1, 500)
    return {
        "customer_id": number,
        "email": f"customer{number}@example.com",
        "tier": random.choice(["standard", "plus"]),
        "joined_on": date(2020, 1 + number % 12, 1),
        "updated_at": datetime.now(UTC),
    }


def changed(**fields: Any) -> Callable[[Record], Record]:
    return lambda _: fields


def repeated(field: str) -> Callable[[Record], Record]:
    return lambda previous: {field: previous[field]}


@dataclass(frozen=True)
class Stream:
    topic: str
    key: str
    make: Callable[[], Record]
    faults: list[Callable[[Record], Record]]
    """Each takes the record before, and gives the fields that spoil the next."""
    cleanup_policy: str = "delete"

    def records(self) -> Iterator[Record]:
        for fault in itertools.cycle(self.faults):
            for _ in range(FAULT_EVERY - 1):
                yield (previous := self.make())
            yield self.make() | fault(previous)


STREAMS = [
    Stream(
        "orders",
        "order_id",
        order,
        [
            changed(items=[{"sku": "ABC-0001", "qty": 0}]),
            changed(total=Decimal("5.00"), discount=Decimal("20.00")),
            repeated("order_id"),
        ],
    ),
    Stream("sales", "sale_id", sale, [changed(amount=Decimal("-19.99")), repeated("sale_id")]),
    Stream("customers", "customer_id", customer, [changed(email="no address")], cleanup_policy="compact"),
]


def missing_topics(existing: Collection[str]) -> list[NewTopic]:
    return [
        NewTopic(stream.topic, PARTITIONS, config={"cleanup.policy": stream.cleanup_policy})
        for stream in STREAMS
        if stream.topic not in existing
    ]


def create_topics(admin: AdminClient) -> None:
    if missing := missing_topics(admin.list_topics(timeout=PATIENCE_SECONDS).topics):
        for creation in admin.create_topics(missing).values():
            creation.result()


def serializer(registry: SchemaRegistryClient, topic: str) -> AvroSerializer:
    schema = registry.get_latest_version(f"{topic}-value").schema
    serialize: AvroSerializer = AvroSerializer(registry, schema, conf={"auto.register.schemas": False})
    return serialize


def check_delivery(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def send(bootstrap_servers: str, registry_url: str, rate: float, count: int | None) -> None:
    registry = SchemaRegistryClient({"url": registry_url})
    sources = [(stream, stream.records(), serializer(registry, stream.topic)) for stream in STREAMS]
    create_topics(AdminClient({"bootstrap.servers": bootstrap_servers}))
    producer = Producer({"bootstrap.servers": bootstrap_servers, "enable.idempotence": True})
    print(f"Sending {rate:g} records a second to each topic; one in {FAULT_EVERY} breaks its contract")
    for _ in itertools.islice(itertools.count(), count):
        for stream, records, serialize in sources:
            record = next(records)
            value = serialize(record, SerializationContext(stream.topic, MessageField.VALUE))
            producer.produce(stream.topic, value, str(record[stream.key]).encode(), on_delivery=check_delivery)
        producer.poll(0)
        time.sleep(1 / rate)
    if unsent := producer.flush(PATIENCE_SECONDS):
        sys.exit(f"error: Kafka didn't take the last {unsent} records")


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap-servers", required=True, metavar="HOST:PORT")
    parser.add_argument("--registry-url", required=True, metavar="URL")
    parser.add_argument("--rate", type=float, default=10, help="records a second for each topic (default: 10)")
    parser.add_argument("--count", type=int, help="stop after this many records for each topic")
    return parser


def main() -> None:
    parser = arguments()
    given = parser.parse_args()
    if not given.rate > 0 or (given.count or 0) < 0:
        parser.error("--rate must be above 0, and --count at least 0")
    try:
        send(given.bootstrap_servers, given.registry_url, given.rate, given.count)
    except SchemaRegistryError as fault:
        sys.exit(f"error: {fault}; has `gatekeeper register contracts` been run?")
    except KafkaException as fault:
        sys.exit(f"error: {fault.args[0].str()}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()

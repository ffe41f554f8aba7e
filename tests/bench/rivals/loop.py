"""Consume and produce on confluent-kafka, in transactions, with the service's own client settings.

As `floor` it checks nothing. As `fastavro` or `confluent` it decodes each record and runs the checks.
"""

import gc
import io
import json
import sys

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.kafka.clients import BATCH_RECORDS, LINGER_SECONDS, Clients
from tests.bench.rivals.checks import is_valid


def decoder(kind, registry_url, topic):
    registry = SchemaRegistryClient({"url": registry_url})
    if kind == "confluent":
        deserialize, context = AvroDeserializer(registry), SerializationContext(topic, MessageField.VALUE)
        return lambda value: deserialize(value, context)
    schema = fastavro.parse_schema(json.loads(registry.get_latest_version(f"{topic}-value").schema.schema_str))
    return lambda value: fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)


def main(kind, bootstrap_servers, registry_url, topic, group):
    clients, decode = Clients(bootstrap_servers, {}), decoder(kind, registry_url, topic) if kind != "floor" else None
    consumer, producer = clients.consumer(group), clients.exclusive_producer(group)
    valid, dlq = f"{topic}.{group}.valid", f"{topic}.{group}.dlq"
    consumer.subscribe([topic])
    producer.init_transactions()
    gc.freeze()
    gc.set_threshold(200_000)
    while True:
        if not (messages := consumer.consume(BATCH_RECORDS, LINGER_SECONDS)):
            continue
        producer.begin_transaction()
        for message in messages:
            if message.error() is None:
                value = message.value()
                target = valid if decode is None or is_valid(decode(value)) else dlq
                producer.produce(
                    target,
                    value,
                    message.key(),
                    message.partition(),
                    timestamp=message.timestamp()[1],
                    headers=message.headers(),
                )
        producer.send_offsets_to_transaction(
            consumer.position(consumer.assignment()), consumer.consumer_group_metadata()
        )
        producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])

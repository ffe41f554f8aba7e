"""Quix Streams, in an environment of its own. It forwards the original bytes, which spares it an encoding."""

import sys

from checks import is_valid
from quixstreams import Application
from quixstreams.models import MessageField, SchemaRegistryClientConfig, SerializationContext
from quixstreams.models.serializers.avro import AvroDeserializer


def main(bootstrap_servers, registry_url, topic, group):
    app = Application(
        bootstrap_servers,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_every=10_000,
        commit_interval=1,
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 250},
        producer_extra_config={"compression.type": "lz4", "linger.ms": 100, "retry.backoff.ms": 5},
        loglevel="WARNING",
    )
    deserialize = AvroDeserializer(schema_registry_client_config=SchemaRegistryClientConfig(url=registry_url))
    context = SerializationContext(topic, MessageField.VALUE)
    valid, dlq = (app.topic(f"{topic}.{group}.{output}", value_serializer="bytes") for output in ("valid", "dlq"))
    orders = app.dataframe(app.topic(topic, value_deserializer="bytes"))
    orders.to_topic(lambda value, *_: valid if is_valid(deserialize(value, context)) else dlq)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])

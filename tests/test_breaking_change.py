"""The guide "Release a breaking change" on real Kafka, while an ordinary producer follows the latest schema."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.client import Registry
from gatekeeper.registry.registrar import Registrar
from tests.support.guides import Guide

NOTICE = "40s"


class Producers:
    """Each is made by the guide's own code. A send that fails raises."""

    def __init__(self, stage, topic, guide):
        self._stage, self._topic = stage, topic
        (self._code,) = re.findall(r"```python\n(.*?)```", guide.text, re.DOTALL)
        self._numbers = count()
        self.sent, self.extra, self.stop = [], {}, threading.Event()
        self.steady_schema = None

    def send_throughout(self):
        send = self._new()
        while not self.stop.wait(0.1):
            self.steady_schema = send()

    def fresh_schema(self):
        """The id that a producer which starts now writes with."""
        send = self._new()
        (schema_id,) = {send(), send()}
        return schema_id

    def _new(self):
        names = {"SchemaRegistryClient": SchemaRegistryClient, "AvroSerializer": AvroSerializer}
        exec(self._code, names := names | {"registry_url": self._stage.registry_url})
        producer, depots = Producer(self._stage.client | {"enable.idempotence": True}), count()

        def send():
            record = {"id": f"p{next(self._numbers)}", "grams": 1500, "depot": [None, "north"][next(depots) % 2]}
            value = names["serialize"](record | self.extra, SerializationContext(self._topic, MessageField.VALUE))
            producer.produce(self._topic, value)
            assert producer.flush(60) == 0
            self.sent.append(record["id"])
            return int.from_bytes(value[1:5])

        return send


def test_no_send_fails_and_no_record_is_rejected_from_notice_to_retirement(stage, cli):
    topic, registry = stage.topic(partitions=2), Registry(stage.registry_url, {})
    guide = Guide(
        "breaking-change.md", cli, stage.variables, parcels=topic, billing=f"billing-{topic}", **{"30d": NOTICE}
    )
    producers = Producers(stage, topic, guide)

    def release(version):
        return Registrar(registry).history(topic).release(topic, version)

    def until(condition):
        stage.until(lambda: (steady.done() and steady.result()) or condition())

    def writes_with(version):
        schema_id, sent = release(version).schema_ids[topic], len(producers.sent)
        assert producers.fresh_schema() == schema_id
        until(lambda: len(producers.sent) > sent + 15 and producers.steady_schema == schema_id)  # Past its cache.
        return schema_id

    guide.follow("Before you start")
    service = stage.start().ready()
    with ThreadPoolExecutor() as pool:
        steady = pool.submit(producers.send_throughout)
        try:
            old = writes_with("1.0.0")
            stage.read_at_least(f"{topic}.valid", 1)
            with Consumer(stage.client | {"group.id": f"billing-{topic}"}) as billing:
                billing.commit(offsets=[TopicPartition(f"{topic}.valid", 0, 0)], asynchronous=False)
            guide.follow("Propose")

            guide.follow("Give notice")
            writes_with("1.0.0")
            until(lambda: service.metric("gatekeeper_coming_violations_total", major="2", rule="depot.required"))
            guide.follow("Take it back")
            writes_with("1.0.0")
            until(lambda: service.metric("gatekeeper_live_majors") == 1)

            guide.follow("Try again")
            writes_with("1.0.0")
            until(lambda: service.metric("gatekeeper_coming_records_total", major="3", outcome="misfit"))
            guide.follow("Migrate")
            producers.extra = {"kilograms": 1.5}

            until(lambda: service.metric("gatekeeper_schema_overdue", major="3") == 1)
            assert now_ms() >= release("3.0.0").effective_ms
            assert producers.fresh_schema() == old
            guide.follow("Switch")
            new, moved_at = writes_with("3.0.0"), rfc3339(now_ms())
            until(lambda: service.metric("gatekeeper_schema_overdue", major="3") == 0)

            guide.follow("Retire the old major", ("--since 10m", f"--since {moved_at}"))
            until(lambda: service.metric("gatekeeper_live_majors") == 1)
            writes_with("3.0.0")
        finally:
            producers.stop.set()
        steady.result()

    read = AvroDeserializer(SchemaRegistryClient({"url": stage.registry_url}))
    valid = stage.read_at_least(f"{topic}.valid", len(producers.sent))
    context = SerializationContext(f"{topic}.valid", MessageField.VALUE)
    assert sorted(read(each.value(), context)["id"] for each in valid) == sorted(producers.sent)
    assert (stage.read_all(f"{topic}.dlq"), [*guide.unread]) == ([], ["JSON topics, and majors that only change rules"])
    assert registry.version(f"{topic}.valid-value", "latest").id == new
    written = [int.from_bytes(each.value()[1:5]) for each in valid]
    for major, schema_id in ("1", old), ("3", new):
        labels = {"major": major, "schema_id": str(schema_id)}
        until(lambda: service.metric("gatekeeper_schema_records_total", **labels) == written.count(schema_id))  # noqa: B023
    service.stop()

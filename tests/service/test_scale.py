"""Size, recovery and shutdown, on real Kafka."""

import signal
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from gatekeeper.clock import now_ms
from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.support.contracts import document, framed, linted, prop
from tests.support.servers import Kafka
from tests.support.stage import Stage, rules

pytestmark = pytest.mark.slow

SCHEMA = {"type": "record", "name": "Parcel", "fields": [{"name": "id", "type": "string"}]}
ID = prop("id", required=True, unique=True)


def test_one_worker_holds_200_contracts(sandbox_url, tmp_path):
    """On a broker of its own, since its 600 topics would slow every other test."""
    with Kafka(tmp_path) as broker, closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        topics, registrar = [f"{stage.name}-{number}" for number in range(200)], Registrar(Registry(sandbox_url, {}))
        for created in stage.admin.create_topics([NewTopic(topic, 1, 1) for topic in topics]).values():
            created.result()
        for topic in topics:
            contract = linted(document(ID, topic=topic, quality=[{"metric": "rowCount", "mustBeGreaterThan": 0}]))
            entry = registrar.register(Submission(contract.contract, contract.source, {})).entry
            for _ in range(2):
                stage.producer.produce(topic, framed(entry.schema_ids[topic], SCHEMA, {"id": "same"}))
        assert stage.producer.flush(120) == 0

        service = stage.start()

        stage.until(lambda: service.metric("gatekeeper_records_total") == 400, 240)
        assert service.metric("gatekeeper_records_total", outcome="valid") == 200
        assert service.metric("gatekeeper_violations_total", rule="id.unique") == 200
        assert service.metric("gatekeeper_topic_paused") == 0
        assert [len(stage.read_all(f"{topics[-1]}.{output}")) for output in ("valid", "dlq")] == [1, 1]
        # With the broker frozen, nothing that the worker asks of it returns.
        broker.signal(signal.SIGSTOP)
        service.stop()


def test_recovery_after_a_kill_needs_none_of_the_sources_history(stage):
    topic = stage.topic()
    encode = stage.register(document(ID, topic=topic))
    stage.send(topic, *(encode({"id": str(number)}) for number in range(1000)), timestamp=now_ms())
    first = stage.start()
    stage.read_at_least(f"{topic}.valid", 1000)
    first.kill()
    for deleted in stage.admin.delete_records([TopicPartition(topic, 0, 1000)]).values():
        deleted.result()
    stage.send(topic, encode({"id": "7"}), encode({"id": "new"}))

    second = stage.catch_up()

    assert len(stage.read_all(f"{topic}.valid")) == 1001
    assert list(map(rules, stage.read_all(f"{topic}.dlq"))) == [["id.unique"]]
    assert "retention deleted" not in second.log

"""Size, recovery and shutdown, on real Kafka."""

import json
import signal
import time
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from gatekeeper.clock import now_ms
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import SUBJECT_PREFIX
from tests.support.contracts import document, framed, prop
from tests.support.proxy import Proxy
from tests.support.servers import apicurio, managed_kafka
from tests.support.stage import Stage, rules

pytestmark = pytest.mark.slow

SCHEMA = {"type": "record", "name": "Parcel", "fields": [{"name": "id", "type": "string"}]}
ID = prop("id", required=True, unique=True)


def test_one_worker_serves_500_contracts_on_a_managed_broker_and_a_registry_that_lists_only_some(tmp_path):
    """On servers of its own, since its 1,500 topics and 2,600 subjects would slow every other test."""
    with (
        managed_kafka(tmp_path) as broker,
        apicurio(tmp_path) as url,
        Proxy(url) as proxy,
        closing(Stage(broker, url, tmp_path)) as stage,
    ):
        topics, registry = [f"{stage.name}-{number}" for number in range(500)], Registry(url, {})
        created = stage.admin.create_topics([NewTopic(topic, 1, 1) for topic in topics], request_timeout=120)
        for number in range(1_100):
            registry.register(f"another-team-{number}-value", '"string"')
        (contracts := tmp_path / "contracts").mkdir()
        for topic in topics:
            contract = document(ID, topic=topic, quality=[{"metric": "rowCount", "mustBeGreaterThan": 0}])
            (contracts / f"{topic}.odcs.yaml").write_text(json.dumps(contract))
        assert stage.command("register", contracts).returncode == 0
        assert registry.listing(SUBJECT_PREFIX).may_be_cut
        assert len(registry.subjects(SUBJECT_PREFIX)) < len(topics)
        for topic in topics:
            created[topic].result()
            record = framed(registry.version(f"{topic}-value", "latest").id, SCHEMA, {"id": "same"})
            for _ in range(2):
                stage.producer.produce(topic, record)
        assert stage.producer.flush(120) == 0

        service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url)

        stage.until(lambda: time.sleep(2) or service.metric("gatekeeper_records_total") == 1_000, 400)
        assert service.metric("gatekeeper_records_total", outcome="valid") == 500
        assert service.metric("gatekeeper_violations_total", rule="id.unique") == 500
        assert service.metric("gatekeeper_topic_paused") == service.metric("gatekeeper_registry_errors_total") == 0
        assert [len(stage.read_all(f"{topics[-1]}.{output}")) for output in ("valid", "dlq")] == [1, 1]
        assert all(registry.versions(f"{topic}.valid-value") for topic in topics)

        proxy.requests.clear()
        stage.retire(topics[-1], 1)
        service.says(f"no major of {topics[-1]} is live")
        assert len(proxy.requests) < len(topics) / 5  # It was found without asking about each contract.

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

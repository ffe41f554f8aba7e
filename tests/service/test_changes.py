"""Contracts and topics change under one running service. Changes are made together, as each refresh takes 15 s."""

import json

from confluent_kafka.admin import NewPartitions
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient

from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.registrar import Registrar
from tests.support.contracts import document, framed, prop
from tests.support.stage import rules

ID, NUMERIC_ID = prop("id", required=True), prop("id", "integer", required=True)
STATE = {"type": "enum", "name": "com.acme.State", "symbols": ["SENT", "LOST"]}


def java_style(state):
    fields = [{"name": "state", "type": state}, {"name": "id", "type": ["null", "long"]}]
    return {"type": "record", "name": "ParcelEvent", "namespace": "com.acme", "fields": fields}


def routed(stage, topic, valid, dead):
    """Waits for that many records, then gives the valid values and the dead letters' rules."""
    stage.read_at_least(f"{topic}.valid", valid)
    stage.read_at_least(f"{topic}.dlq", dead)
    return [each.value() for each in stage.read_all(f"{topic}.valid")], list(map(rules, stage.read_all(f"{topic}.dlq")))


def test_contracts_change_without_a_restart(stage):
    minor, noticed, retired, ended, broken, new = (
        stage.topic(f"-{name}") for name in ("minor", "noticed", "retired", "ended", "broken", "new")
    )
    first = {topic: stage.register(document(ID, topic=topic)) for topic in (minor, noticed, retired, ended, broken)}
    second = stage.register(document(NUMERIC_ID, topic=retired, version="2.0.0"))
    registry, client = Registry(stage.registry_url, {}), SchemaRegistryClient({"url": stage.registry_url})
    registrar, service = Registrar(registry), stage.start().ready()
    old, numeric = first[retired]({"id": "a"}), second({"id": 1})
    stage.send(retired, old, numeric)
    assert routed(stage, retired, 2, 0) == ([old, numeric], [])

    # Producers of new schemas don't wait for the next refresh.
    note = prop("note", logicalTypeOptions={"maxLength": 2})
    noted = stage.register(document(ID, note, topic=minor, version="1.1.0"))
    kept = [noted({"id": "a", "note": "ok"}), first[minor]({"id": "b"})]
    stage.send(minor, noted({"id": "a", "note": "long"}), *kept)
    later = {"effectiveFrom": "2100-01-01T00:00:00Z"}
    early = stage.register(document(NUMERIC_ID, topic=noticed, version="2.0.0", settings=later))
    stage.send(noticed, early({"id": 1}), first[noticed]({"id": "a"}))

    registrar.retire(retired, "1", force=False)
    registrar.retire(ended, "1", force=True)
    stage.register(document(NUMERIC_ID, prop("state", enum=[{"value": "SENT"}]), topic=new))
    client.register_schema("state", Schema(json.dumps(STATE)))
    reference = SchemaReference("com.acme.State", "state", 1)
    own = client.register_schema("events", Schema(json.dumps(java_style("com.acme.State")), "AVRO", [reference]))
    events = [
        framed(own, java_style(STATE), {"id": number, "state": state})
        for number, state in ((1, "SENT"), (2, "LOST"), (2**40, "SENT"), (None, "SENT"))
    ]
    stage.send(new, *events)
    unloadable = (
        registrar.history(broken).entries[0].model_copy(update={"version": "1.1.0", "after": 1, "text": "kind: ["})
    )
    registry.register(contract_subject(broken), unloadable.to_schema())

    assert routed(stage, minor, 2, 1) == (kept, [["note.maxLength"]])
    assert routed(stage, noticed, 1, 1) == ([first[noticed]({"id": "a"})], [["notice"]])
    stage.until(lambda: service.metric("gatekeeper_topic_paused", topic=broken) == 1)
    stage.until(lambda: [service.metric("gatekeeper_live_majors", topic=each) for each in (retired, ended)] == [1, 0])
    stage.until(lambda: service.metric("gatekeeper_live_majors", topic=new) == 1)
    stage.send(broken, first[broken]({"id": "waits"}))
    stage.send(retired, old, numeric)
    stage.send(ended, b"anything")

    assert routed(stage, new, 1, 3) == (events[:1], [["state.enum"], ["schema"], ["id.required"]])
    assert routed(stage, retired, 3, 1) == ([old, numeric, numeric], [["schema"]])
    assert routed(stage, ended, 1, 0) == ([b"anything"], [])
    assert routed(stage, broken, 0, 0) == ([], [])
    assert f"{broken} is paused: the registered version 1.1.0 can't be read" in service.log
    assert f"no major of {ended} is live" in service.log
    assert service.metric("gatekeeper_topic_paused") == 1
    assert [service.metric("gatekeeper_contract_info", topic=minor, version=each) for each in ("1.0.0", "1.1.0")] == [
        None,
        1,
    ]
    stage.until(lambda: f"{new}.valid-value" in client.get_subjects())
    service.ready().stop()


def test_a_source_may_appear_later_or_gain_partitions(stage):
    late, growing = f"{stage.name}-late", stage.topic("-growing")
    records = {topic: stage.register(document(ID, topic=topic))({"id": "a"}) for topic in (late, growing)}
    service = stage.start().ready()
    assert service.metric("gatekeeper_topic_paused", topic=late) == 1
    assert f"{late} is paused: the topic doesn't exist" in service.log

    stage.topic("-late", partitions=3)
    stage.admin.create_partitions([NewPartitions(growing, 3)])[growing].result()
    for topic, record in records.items():
        stage.until(lambda topic=topic: len(stage.producer.list_topics(topic, 30).topics[topic].partitions) == 3)
        stage.send(topic, record, b"not avro", partition=2)

    for topic, record in records.items():
        assert routed(stage, topic, 1, 1) == ([record], [["malformed"]])
        assert [stage.read(f"{topic}.{output}")[0].partition() for output in ("valid", "dlq")] == [2, 2]
    assert service.metric("gatekeeper_topic_paused") == 0
    service.stop()

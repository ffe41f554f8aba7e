"""A worker on topics whose schemas are not in `<topic>-value`: its proof that an id is missing, and its mirrors."""

import json
import struct
from contextlib import closing
from types import SimpleNamespace

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient

from gatekeeper.config import ServiceSettings
from gatekeeper.formats.supported import writer_schema
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.registry.client import Registry
from gatekeeper.registry.mirror import Forwarded
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.proof import proof_for
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.schemas import SchemaCache
from tests.service.test_schema_floods import Clock, Partition
from tests.support.contracts import JSON_SERVERS, custom, document, framed, prop
from tests.support.proxy import Reply, Request
from tests.support.simulation import major
from tests.support.stage import rules
from tests.support.tools import eventually

TOPIC_RECORD, RECORD = "TopicRecordNameStrategy", "RecordNameStrategy"
ID = prop("id", required=True)
STRAY = 999_999
HIDDEN = Reply(404, b'{"error_code": 40401, "message": "Subject not found"}')


def record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields or [{"name": "id", "type": "string"}])}


def envelope(*fields):
    return record(
        "Envelope", {"name": "after", "type": ["null", record("Value", *fields)]}, {"name": "op", "type": "string"}
    )


def events(strategy, topic="a", field=ID):
    objects = [{"name": name, "physicalName": topic, "properties": [field]} for name in ("Placed", "Paid")]
    return document(topic=topic, schema=objects, customProperties=custom(subjectStrategy=strategy))


def change_events(strategy="TopicNameStrategy"):
    return document(ID, topic="a", settings={"envelope": "debezium", "subjectStrategy": strategy})


@pytest.fixture
def registry(proxy):
    return Registry(proxy.url, {"max.retries": 0})


@pytest.fixture
def settled(registry):
    clock, catalog = Clock(), SimpleNamespace(refresh_contract=lambda _: None)
    cache = SchemaCache(registry, Pacer(clock, clock.sleep), catalog, ServiceSettings(), Metrics())

    def settle(partition, contract):
        """The problem of each schema that the partition names, or else why it waits."""
        served = TopicContract("a", "a", (major(contract),))

        def has_answer():
            cache.collect(lambda _: True)
            return cache.ready(partition, served)[0] == len(partition.buffer.records) or cache.problem(partition)

        eventually(has_answer)
        count, writers = cache.ready(partition, served)
        is_whole = count == len(partition.buffer.records)
        return {name: each.problem for name, each in writers.items()} if is_whole else cache.problem(partition)

    with closing(cache):
        yield settle


@pytest.mark.parametrize(("strategy", "prefix"), [(TOPIC_RECORD, "a-"), (RECORD, "")])
def test_an_id_is_condemned_only_by_a_login_that_reads_every_types_subject(settled, registry, proxy, strategy, prefix):
    _, paid = (registry.register(prefix + name, json.dumps(record(name))) for name in ("Placed", "Paid"))
    hidden = (f"/subjects/{prefix}Paid", f"/schemas/ids/{paid}")
    proxy.hook = lambda request: HIDDEN if request.path.startswith(hidden) else request.forward()
    assert f"{prefix}Paid is missing or hidden" in settled(Partition("a", paid), events(strategy))
    proxy.hook = Request.forward
    assert "is missing or not readable" in settled(Partition("a", STRAY), events(strategy))[STRAY]


@pytest.mark.parametrize(("strategy", "subject"), [(TOPIC_RECORD, "a-Envelope"), (RECORD, "Envelope")])
def test_a_stray_id_among_change_events_waits_only_until_one_of_them_is_read(
    settled, registry, proxy, strategy, subject
):
    contract, foreign = change_events(strategy), registry.register("other", json.dumps(record("Other")))
    assert "proves nothing" in settled(Partition("a", STRAY, foreign), contract)
    sound = registry.register(subject, json.dumps(envelope()))
    problems = settled(Partition("a", STRAY, sound), contract)
    assert (bool(problems[STRAY]), problems[sound]) == (True, "")

    # The login still reads the first schema by its id, as it would through the mirror.
    newer = registry.register(subject, json.dumps(envelope() | {"doc": "Altered."}))
    hidden = (f"/subjects/{subject}", f"/schemas/ids/{newer}")
    proxy.hook = lambda request: HIDDEN if request.path.startswith(hidden) else request.forward()
    assert f"{subject} is missing or hidden" in settled(Partition("a", newer), contract)


def test_change_events_with_apicurios_own_ids_need_no_subject():
    versions, writer = [major(change_events()).topic], writer_schema(1, "AVRO", json.dumps(envelope()))
    needs = [proof_for("a", versions, seen).needs_subject for seen in ({}, {1: writer}, {"global-1": writer})]
    assert needs == [True, True, False]


def test_a_login_that_may_not_read_the_keys_subject_condemns_no_id_where_keys_have_schemas(settled, registry, proxy):
    contract = document(ID, topic="a")
    contract["schema"][0]["customProperties"] = custom(key="id", keyFormat="avro")
    registry.register("a-value", json.dumps(record("Parcel")))
    assert "is missing or not readable" in settled(Partition("a", STRAY), contract)[STRAY]
    proxy.hook = lambda request: Reply(403) if request.path.startswith("/subjects/a-key") else request.forward()
    assert "a-key may not be read" in settled(Partition("a", STRAY), contract)


def mirror(registry, contract, *ids, target="a.valid"):
    mirrors, majors = Mirrors(registry, Pacer(sleep=lambda _: None), Metrics()), [major(contract)]
    sources = {Forwarded(each, is_key=False): registry.schema(each) for each in ids}
    eventually(lambda: mirrors.admits("a", target, sources, majors, is_dlq=target == "a.dlq"))
    subjects = registry.subjects(target)
    return {name: [registry.version(name, each).id for each in registry.versions(name)] for name in subjects}


def test_each_records_schemas_are_mirrored_under_its_name_and_in_its_order(registry):
    placed, old, new = (
        registry.register(f"a-{name}", json.dumps(record(name) | {"doc": doc}))
        for name, doc in (("Placed", ""), ("Paid", "Old."), ("Paid", "New."))
    )
    assert mirror(registry, events(RECORD), new, placed) == {}
    assert mirror(registry, events(TOPIC_RECORD), new, placed) == {
        "a.valid-Placed": [placed],
        "a.valid-Paid": [old, new],
    }


def test_a_dead_letters_schema_is_mirrored_only_if_it_is_the_topics_own(registry):
    own, foreign = (registry.register(f"{topic}-Sent", json.dumps(record("Sent") | {"doc": topic})) for topic in "ab")
    assert mirror(registry, events(TOPIC_RECORD), own, foreign, target="a.dlq") == {"a.dlq-Sent": [own]}


def test_a_json_schema_is_mirrored_under_its_title_with_its_references(registry):
    registry.register("address", Schema('{"type": "string"}', "JSON"))
    text = json.dumps({"title": "Paid", "properties": {"id": {"$ref": "address.json"}}})
    paid = registry.register("a-Paid", Schema(text, "JSON", [SchemaReference("address.json", "address", 1)]))
    contract = document(ID, topic="a", servers=JSON_SERVERS, settings={"subjectStrategy": TOPIC_RECORD})
    assert mirror(registry, contract, paid) == {"a.valid-Paid": [paid]}


def test_unions_that_differ_only_in_their_references_keep_their_order(registry):
    unions = []
    for number in (1, 2):
        registry.register("Paid", json.dumps(record("Paid") | {"doc": str(number)}))
        unions.append(
            registry.register("a-value", Schema('["Paid"]', "AVRO", [SchemaReference("Paid", "Paid", number)]))
        )
    assert mirror(registry, events("TopicNameStrategy"), unions[1]) == {"a.valid-value": unions}


def test_consumers_of_both_outputs_find_each_records_schema_under_its_name(stage, cli, tmp_path):
    topic, path = stage.topic(), tmp_path / "events.odcs.yaml"
    path.write_text(json.dumps(events(TOPIC_RECORD, topic, ID | {"logicalTypeOptions": {"minLength": 1}})))
    assert cli("register", path, GATEKEEPER_REGISTRY_URL=stage.registry_url).code == 0
    client = SchemaRegistryClient({"url": stage.registry_url})

    def encoded(name, value):
        latest = client.get_latest_version(f"{topic}-{name}")
        return framed(latest.schema_id, fastavro.parse_schema(json.loads(latest.schema.schema_str)), {"id": value})

    stage.send(topic, struct.pack(">bI", 0, STRAY), encoded("Placed", "a"), encoded("Paid", ""))
    stage.catch_up()

    (valid,), (stray, letter) = stage.read_all(f"{topic}.valid"), stage.read_all(f"{topic}.dlq")
    assert (rules(stray), rules(letter)) == (["schema"], ["Paid.id.minLength"])
    mirrored = {f"{topic}.valid-Placed": valid, f"{topic}.dlq-Paid": letter}
    assert {each for each in client.get_subjects() if each.startswith(f"{topic}.")} == mirrored.keys()
    for subject, message in mirrored.items():
        (schema_id,) = struct.unpack(">I", message.value()[1:5])
        assert client.lookup_schema(subject, client.get_schema(schema_id)).schema_id == schema_id

"""Forwarded schemas under the valid topic's subjects, as Kafka Connect's sinks need them."""

import json
import struct
import threading
import uuid
from contextlib import closing
from itertools import permutations

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from gatekeeper.formats.records import Records
from gatekeeper.registry.client import Registry
from gatekeeper.registry.mirror import Forwarded
from gatekeeper.registry.pacing import Pacer
from gatekeeper.service.mirrors import Mirrors
from gatekeeper.service.monitoring.metrics import Metrics
from tests.support.contracts import document, prop
from tests.support.proxy import Reply, Request
from tests.support.simulation import major
from tests.support.stage import Stage
from tests.support.tools import eventually

RULE = {"name": "check", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "true"}
KEY = Schema.from_dict(
    {"schema": '"string"', "metadata": {"properties": {"a": "b"}}, "ruleSet": {"domainRules": [RULE]}}
)
GUID = uuid.UUID(int=7)


def frame(schema_id):
    return struct.pack(">bI", 0, schema_id)


def keys(*ids):
    return {Forwarded(each, is_key=True): None for each in ids}


def test_keys_name_schemas_as_values_do_unless_their_record_is_rejected():
    records = Records()
    for key, headers in (
        (frame(1) + b"x", None),
        (b"\1" + GUID.bytes, None),
        (b"plain", [("__key_schema_id", frame(2))]),
        (b"\0\0\0\3", None),
        (None, None),
        (frame(4), None),
    ):
        records.append(len(records), 0, key, None, headers)
    assert records.part(0, 6).key_schemas([0, 0, 0, 0, 0, 1], 1) == {1, str(GUID), 2}


@pytest.fixture
def registry(proxy):
    return Registry(proxy.url, {"max.retries": 0})


@pytest.fixture
def mirrors(registry):
    return Mirrors(registry, Pacer(sleep=lambda _: None), Metrics())


def admit(mirrors, forwarded):
    eventually(lambda: mirrors.admits("a", "a.valid", forwarded))


def patrol(mirrors):
    for errand in [errand for each in mirrors.rounds for errand in each.errands()]:
        errand()


def mirrored(registry, subject):
    return [registry.version(subject, number).id for number in registry.versions(subject)]


def test_only_an_id_that_the_key_subject_holds_is_mirrored(mirrors, registry):
    foreign, own = registry.register("b-key", '"long"'), registry.register("a-key", KEY)
    admit(mirrors, keys(foreign, own, 999))
    assert mirrored(registry, "a.valid-key") == [own]


def test_keys_that_only_look_framed_soon_stop_holding_up_their_topic_and_hide_no_real_one(mirrors, registry, proxy):
    known = registry.register("a-key", KEY)
    for stray in range(1_000, 1_100):
        admit(mirrors, keys(stray))
    assert len(proxy.requests) < 50
    assert mirrors.admits("a", "a.valid", keys(2_000))
    admit(mirrors, keys(known))
    assert mirrored(registry, "a.valid-key") == [known]
    registry.set_level("a-key", "NONE")
    admit(mirrors, keys(new := registry.register("a-key", '"long"')))
    patrol(mirrors)
    assert mirrored(registry, "a.valid-key") == [known, new]


@pytest.mark.parametrize("reply", [Reply(403), Reply(409), Reply(503), None], ids=str)
def test_a_refusal_lets_records_through_and_is_made_up_for(mirrors, registry, proxy, reply):
    key = registry.register("a-key", KEY)
    proxy.hook = lambda request: reply if "valid" in request.path else request.forward()
    admit(mirrors, keys(key) | {Forwarded(key, is_key=False): KEY})
    proxy.hook = Request.forward
    patrol(mirrors)
    assert mirrored(registry, "a.valid-key") == mirrored(registry, "a.valid-value") == [key]


def test_the_version_number_in_a_schemas_metadata_is_left_behind(mirrors, registry):
    numbered = Schema.from_dict(
        {"schema": '"string"', "metadata": {"properties": {"a": "b", "confluent:version": "3"}}}
    )
    admit(mirrors, {Forwarded(1, is_key=False): numbered})
    assert registry.version("a.valid-value", 1).source.metadata.properties.to_dict() == {"a": "b"}


def test_a_write_that_collides_with_another_is_made_again_before_the_record_goes(mirrors, registry, proxy):
    collisions = [Reply(409), Reply(500)]
    proxy.hook = lambda request: collisions.pop() if request.method == "POST" and collisions else request.forward()
    admit(mirrors, {Forwarded(1, is_key=False): KEY})
    assert mirrored(registry, "a.valid-value") == [1]


def test_a_valid_subject_that_is_deleted_gets_its_schemas_again_once_a_record_names_them(mirrors, registry, proxy):
    forwarded = {Forwarded(1, is_key=False): KEY}
    admit(mirrors, forwarded)
    patrol(mirrors)
    Request(proxy.upstream, "DELETE", "/subjects/a.valid-value").forward()
    patrol(mirrors)
    assert mirrored(registry, "a.valid-value") == []
    assert mirrors.admits("a", "a.valid", forwarded)
    patrol(mirrors)
    assert mirrored(registry, "a.valid-value") == [1]


def growing(registry, count):
    """Each has a field more than the one before."""
    fields = [{"name": f"f{each}", "type": ["null", "string"], "default": None} for each in range(count)]
    texts = [json.dumps({"type": "record", "name": "A", "fields": fields[: each + 1]}) for each in range(count)]
    return {registry.register("a-value", text): Schema(text) for text in texts}


def values(schemas, *ids):
    return {Forwarded(each, is_key=False): schemas[each] for each in ids}


@pytest.mark.parametrize("arrivals", list(permutations([1, 2, 3])), ids=str)
def test_the_valid_subject_keeps_the_sources_order_and_its_latest_never_goes_back(mirrors, registry, proxy, arrivals):
    schemas = growing(registry, 4)
    for count, arrival in enumerate(arrivals, 1):
        admit(mirrors, values(schemas, arrival))
        assert mirrored(registry, "a.valid-value") == [*range(1, max(arrivals[:count]) + 1)]
    assert [each for each in proxy.requests if each[0] == "DELETE"] == []


def test_an_older_schema_that_no_major_takes_is_not_mirrored_ahead_of_its_records(mirrors, registry):
    registry.set_level("a-value", "NONE")
    registry.register("a-value", '"long"')
    schemas, majors = growing(registry, 2), [major(document(prop("f0")))]
    eventually(lambda: mirrors.admits("a", "a.valid", values(schemas, 3), majors))
    assert mirrored(registry, "a.valid-value") == [2, 3]


def test_a_schema_from_another_subject_is_mirrored_but_not_left_as_the_latest(mirrors, registry):
    schemas = growing(registry, 1) | {registry.register("b-value", KEY): KEY}
    admit(mirrors, values(schemas, 1))
    admit(mirrors, values(schemas, 2))
    assert mirrored(registry, "a.valid-value") == [2, 1]


def test_a_valid_subject_that_is_out_of_order_is_mended(mirrors, registry):
    schemas = growing(registry, 2)
    for each in 2, 1:
        registry.register("a.valid-value", schemas[each])
    admit(mirrors, values(schemas, 1))
    patrol(mirrors)
    assert mirrored(registry, "a.valid-value") == [1, 2]


def test_a_rolled_back_schema_comes_back_only_for_a_record_that_is_forwarded_with_it(mirrors, registry):
    schemas = growing(registry, 2)
    admit(mirrors, values(schemas, 1, 2))
    for subject in "a-value", "a.valid-value":
        registry.delete(subject, 2)
    patrol(mirrors)
    assert mirrored(registry, "a.valid-value") == [1]
    admit(mirrors, values(schemas, 2))
    assert mirrored(registry, "a.valid-value") == [2, 1]


def test_a_sink_finds_both_schemas_of_the_first_record_that_it_can_read(kafka, proxy, registry, tmp_path):
    arrived, go = threading.Event(), threading.Event()
    with closing(Stage(kafka, proxy.upstream, tmp_path)) as stage:
        topic, other = stage.topic(), stage.topic("-other")
        encode = {each: stage.register(document(prop("id", required=True), topic=each)) for each in (topic, other)}
        key_id = registry.register(f"{topic}-key", KEY)

        def hook(request):
            if request.method == "POST" and f"{topic}.valid-key" in request.path:
                arrived.set()
                go.wait()
            return request.forward()

        proxy.hook = hook
        stage.send(topic, encode[topic]({"id": "a"}), key=frame(key_id) + b"\2a")
        service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url, GATEKEEPER_REGISTRY__TIMEOUT="600")
        try:
            stage.until(arrived.is_set)
            stage.send(other, encode[other]({"id": "a"}), key=frame(key_id))
            stage.read_at_least(f"{other}.valid", 1)
            assert stage.read_all(f"{topic}.valid") == []
        finally:
            go.set()

        (record,) = stage.read_at_least(f"{topic}.valid", 1)
        sink = SchemaRegistryClient({"url": proxy.upstream})
        for part, data in (("key", record.key()), ("value", record.value())):
            (schema_id,) = struct.unpack(">I", data[1:5])
            assert sink.lookup_schema(f"{topic}.valid-{part}", sink.get_schema(schema_id)).schema_id == schema_id
        stored = json.loads(Request(proxy.upstream, "GET", f"/subjects/{topic}.valid-key/versions/1").forward().body)
        assert (stored["metadata"]["properties"], stored["ruleSet"]["domainRules"]) == ({"a": "b"}, [RULE])
        assert registry.versions(f"{other}.valid-key") == []
        service.stop()

"""Only a working registry's word condemns a schema id, however many are asked about."""

import json
import threading
from concurrent.futures import CancelledError

import pytest

from gatekeeper.registry import pacing, resolver
from gatekeeper.registry.client import Registry, RegistryError
from tests.support.proxy import Proxy, Reply, Request

SCHEMA = '{"type": "record", "name": "Empty", "fields": []}'
FLOOD = range(1_000, 4_000)


@pytest.fixture
def proxy(sandbox_url, monkeypatch):
    monkeypatch.setattr(resolver, "_SECOND_OPINION_SECONDS", 0)
    monkeypatch.setattr(pacing, "_GAP_SECONDS", 0)
    monkeypatch.setattr(pacing, "_SLOW_GAP_SECONDS", 0)
    with Proxy(sandbox_url) as started:
        yield started


@pytest.fixture
def registry(proxy):
    return Registry(proxy.url, {"max.retries": 0})


def test_a_flood_costs_few_requests_and_hides_no_real_schema(proxy, registry):
    real, asking = registry.register("parcels-value", SCHEMA), resolver.SchemaResolver(registry)
    proxy.requests.clear()
    answers = asking.resolve({real, *FLOOD})
    assert answers.pop(real).format == "avro"
    assert answers == dict.fromkeys(FLOOD)
    assert len(proxy.requests) < 10


def test_nothing_is_remembered_of_unknown_ids(registry):
    asking = resolver.SchemaResolver(registry)
    for start in range(100, 140, 10):
        asking.resolve(range(start, start + 10))
    asking.resolve(FLOOD)
    assert not any(hasattr(each, "__len__") for each in vars(asking).values())


def test_an_id_that_was_absent_before_still_gets_a_second_opinion(proxy, registry):
    asking = resolver.SchemaResolver(registry)
    assert asking.resolve([1]) == {1: None}
    registry.register("parcels-value", SCHEMA)
    lagging = [Reply(404, b'{"error_code": 40403, "message": "Schema not found"}')]
    proxy.hook = lambda request: lagging.pop() if lagging else request.forward()
    assert asking.resolve([1])[1].format == "avro"


def test_a_flood_hides_no_schema_of_a_subject_that_was_made_again(sandbox_url, registry):
    asking = resolver.SchemaResolver(registry)
    registry.register("parcels-value", SCHEMA)
    asking.resolve(FLOOD)
    Request(sandbox_url, "DELETE", "/subjects/parcels-value").forward()
    new = registry.register("parcels-value", SCHEMA.replace("Empty", "Other"))
    assert asking.resolve([new, *FLOOD])[new].name == "Other"


@pytest.mark.parametrize(
    ("path", "listed"), [("/subjects", ["other"] * 1_000), ("/subjects/other/versions", [1] * 500)], ids=lambda _: ""
)
def test_a_list_that_may_be_cut_off_condemns_nothing(proxy, registry, path, listed):
    registry.register("other", SCHEMA)
    real = registry.register("other" if listed[0] == 1 else "unlisted", SCHEMA.replace('Empty"', 'Empty", "doc": "2"'))
    proxy.hook = lambda request: Reply(200, json.dumps(listed).encode()) if request.path == path else request.forward()
    flood = FLOOD[:1_002] if listed[0] != 1 else FLOOD[:260]
    assert resolver.SchemaResolver(registry).resolve([real, *flood])[real].format == "avro"


def test_a_lookup_that_nobody_waits_for_stops(proxy, registry):
    cancelled = threading.Event()
    proxy.hook = lambda request: cancelled.set() or request.forward()
    with pytest.raises(CancelledError):
        resolver.SchemaResolver(registry).resolve(FLOOD, cancelled)
    assert len(proxy.requests) == 1


def test_one_no_is_not_enough_and_no_no_is_final(proxy, registry):
    asking = resolver.SchemaResolver(registry)
    assert asking.resolve([1]) == {1: None}
    assert proxy.requests == [("GET", "/schemas/ids/1")] * 2
    assert registry.register("parcels-value", SCHEMA) == 1
    assert asking.resolve([1])[1].format == "avro"


@pytest.mark.parametrize("reply", [None, Reply(401), Reply(500), Reply(404)], ids=str)
@pytest.mark.parametrize("sound_answers", range(4))
def test_a_registry_that_fails_in_mid_flood_condemns_nothing(proxy, registry, reply, sound_answers):
    real = registry.register("parcels-value", SCHEMA)
    proxy.requests.clear()
    proxy.hook = lambda request: request.forward() if len(proxy.requests) <= sound_answers else reply
    with pytest.raises(RegistryError):
        resolver.SchemaResolver(registry).resolve({real, *FLOOD})


def test_a_guid_is_unknown_only_to_a_registry_that_works(proxy, registry):
    guid = "00000000-0000-0000-0000-000000000001"
    assert resolver.SchemaResolver(registry).resolve([guid]) == {guid: None}
    proxy.hook = lambda request: Reply(404)
    with pytest.raises(RegistryError):
        resolver.SchemaResolver(registry).resolve([guid])

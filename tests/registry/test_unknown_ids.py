"""Only a working registry's word condemns a schema id, however many are asked about."""

import pytest

from gatekeeper.registry import resolver
from gatekeeper.registry.client import Registry, RegistryError
from tests.support.proxy import Proxy, Reply

SCHEMA = '{"type": "record", "name": "Empty", "fields": []}'
FLOOD = range(1_000, 4_000)


@pytest.fixture
def proxy(sandbox_url, monkeypatch):
    monkeypatch.setattr(resolver, "_SECOND_OPINION_SECONDS", 0)
    monkeypatch.setattr(resolver, "_REQUEST_GAP_SECONDS", 0)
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


def test_what_is_remembered_of_unknown_ids_is_bounded(registry, monkeypatch):
    monkeypatch.setattr(resolver, "_REMEMBERED_ABSENCES", 15)
    asking = resolver.SchemaResolver(registry)
    for start in range(100, 140, 10):
        asking.resolve(range(start, start + 10))
    asking.resolve(FLOOD)
    assert (len(asking._absent_before), asking._census) == (15, {})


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

"""Only a working registry's word condemns a schema id, however many are asked about."""

import json
import threading
from concurrent.futures import CancelledError

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from gatekeeper.registry import pacing, resolver
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.versions import SubjectContents
from tests.support.proxy import Proxy, Reply, Request

SCHEMA = '{"type": "record", "name": "Empty", "fields": []}'
OTHER = SCHEMA.replace("Empty", "Other")
FLOOD = range(1_000, 4_000)
NO_SUBJECT = Reply(404, b'{"error_code": 40401, "message": "Subject not found"}')
FORBIDDEN = Reply(403, b'{"error_code": 403, "message": "Forbidden (missing required ACLs)"}')
DENIALS = {
    "Confluent and Karapace": Reply(404, b'{"error_code": 40403, "message": "Schema not found"}'),
    "Apicurio 3": NO_SUBJECT,
    "Redpanda with ACLs": FORBIDDEN,
}


@pytest.fixture
def proxy(sandbox_url, monkeypatch):
    monkeypatch.setattr(resolver, "_SECOND_OPINION_SECONDS", 0)
    monkeypatch.setattr(pacing, "_GAP_SECONDS", 0)
    monkeypatch.setattr(pacing, "_SLOW_GAP_SECONDS", 0)
    with Proxy(sandbox_url) as started:
        yield started


@pytest.fixture
def registry(proxy):
    made = Registry(proxy.url, {"max.retries": 0})
    made.register("parcels-value", SCHEMA)
    proxy.requests.clear()
    return made


def denying(reply, *paths):
    return lambda request: reply if request.path.startswith(paths) else request.forward()


def test_a_flood_costs_few_requests_and_hides_no_real_schema(proxy, registry):
    real, asking = registry.register("parcels-value", SCHEMA), resolver.SchemaResolver(registry, "parcels")
    proxy.requests.clear()
    answers = asking.resolve({real, *FLOOD})
    assert answers.pop(real).format == "avro"
    assert answers == dict.fromkeys(FLOOD)
    assert len(proxy.requests) < 12


def test_nothing_is_remembered_of_unknown_ids(registry):
    asking = resolver.SchemaResolver(registry, "parcels")
    for start in range(100, 140, 10):
        asking.resolve(range(start, start + 10))
    asking.resolve(FLOOD)
    assert [each for each in vars(asking).values() if hasattr(each, "__len__")] == ["parcels"]
    assert len(asking._contents("parcels-value").schemas) == 2  # One schema, by its id and its GUID.


def test_an_id_that_was_absent_before_still_gets_a_second_opinion(proxy, registry):
    asking = resolver.SchemaResolver(registry, "parcels")
    assert asking.resolve([2]) == {2: None}
    registry.register("other-value", OTHER)
    lagging = [Reply(404, b'{"error_code": 40403, "message": "Schema not found"}')]
    proxy.hook = lambda request: lagging.pop() if lagging else request.forward()
    assert asking.resolve([2])[2].format == "avro"


def test_a_flood_hides_no_schema_of_a_subject_that_was_made_again(sandbox_url, registry):
    asking = resolver.SchemaResolver(registry, "parcels")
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
    assert resolver.SchemaResolver(registry, "parcels").resolve([real, *flood])[real].format == "avro"


def test_a_lookup_that_nobody_waits_for_stops(proxy, registry):
    cancelled = threading.Event()
    proxy.hook = lambda request: cancelled.set() or request.forward()
    with pytest.raises(CancelledError):
        resolver.SchemaResolver(registry, "parcels").resolve(FLOOD, cancelled=cancelled)
    assert len(proxy.requests) == 1


def test_one_no_is_not_enough_and_no_no_is_final(proxy, registry):
    asking = resolver.SchemaResolver(registry, "parcels")
    assert asking.resolve([2]) == {2: None}
    own = ["/subjects/parcels-value/versions", "/subjects/parcels-value/versions/1"]
    assert [path for _, path in proxy.requests] == ["/schemas/ids/2", "/schemas/ids/2", *own]
    assert registry.register("other-value", OTHER) == 2
    assert asking.resolve([2])[2].format == "avro"


@pytest.mark.parametrize("reply", [None, Reply(401), Reply(500), Reply(404)], ids=str)
@pytest.mark.parametrize("sound_answers", range(4))
def test_a_registry_that_fails_in_mid_flood_condemns_nothing(proxy, registry, reply, sound_answers):
    real = registry.register("parcels-value", SCHEMA)
    proxy.requests.clear()
    proxy.hook = lambda request: request.forward() if len(proxy.requests) <= sound_answers else reply
    with pytest.raises(RegistryError):
        resolver.SchemaResolver(registry, "parcels").resolve({real, *FLOOD})


def test_a_guid_is_unknown_only_to_a_registry_that_works(proxy, registry):
    guid = "00000000-0000-0000-0000-000000000001"
    assert resolver.SchemaResolver(registry, "parcels").resolve([guid]) == {guid: None}
    proxy.hook = lambda request: Reply(404)
    with pytest.raises(RegistryError):
        resolver.SchemaResolver(registry, "parcels").resolve([guid])


@pytest.mark.parametrize("denial", DENIALS.values(), ids=DENIALS)
def test_every_registrys_denial_condemns_an_id_unless_the_topics_subject_holds_it(proxy, registry, denial):
    proxy.hook = denying(denial, "/schemas/")
    answers = resolver.SchemaResolver(registry, "parcels").resolve([1, 7])
    assert (answers[1].name, answers[7]) == ("Empty", None)


@pytest.mark.parametrize("denial", DENIALS.values(), ids=DENIALS)
@pytest.mark.parametrize(("hiding", "why"), [(NO_SUBJECT, "is missing or hidden"), (FORBIDDEN, "may not be read")])
def test_a_login_that_cannot_read_the_topics_subject_condemns_only_what_it_is_told_to(
    proxy, registry, denial, hiding, why
):
    proxy.hook = lambda request: denial if request.path.startswith("/schemas/") else hiding
    asking = resolver.SchemaResolver(registry, "parcels")
    for missing in ([], ["2"]):
        with pytest.raises(RegistryError, match=f"schema 1, .* parcels-value {why}.* topics.parcels.missing_schemas"):
            asking.resolve([1], missing)
    assert asking.resolve([1], ["1"]) == asking.resolve([1], ["denied"]) == {1: None}


def test_an_id_that_only_ever_gets_an_error_waits_for_the_operator(proxy, registry):
    asking, proxy.hook = resolver.SchemaResolver(registry, "parcels"), denying(Reply(500), "/schemas/ids/7")
    with pytest.raises(RegistryError, match=r"schema 7 can't be had.*HTTP 500.*add 7 to the setting"):
        asking.resolve([7], ["denied"])
    assert asking.resolve([7], ["7"]) == {7: None}
    assert asking.resolve([1], ["1"])[1].name == "Empty"
    proxy.hook = lambda request: Reply(503)
    with pytest.raises(RegistryError):
        asking.resolve([7], ["7"])


def test_a_schema_beyond_a_cut_list_of_versions_is_found_in_the_topics_subject(proxy, registry, monkeypatch):
    monkeypatch.setattr("gatekeeper.registry.versions.MOST_VERSIONS_LISTED", 1)
    beyond = registry.register("parcels-value", SCHEMA.replace('Empty"', 'Empty", "doc": "2"'))
    deny = denying(NO_SUBJECT, "/schemas/")
    proxy.hook = lambda request: Reply(200, b"[1]") if request.path.endswith("/versions") else deny(request)
    assert resolver.SchemaResolver(registry, "parcels").resolve([beyond])[beyond].name == "Empty"


def test_a_flood_is_judged_for_a_login_that_may_not_read_other_teams_subjects(proxy, registry):
    registry.register("secret-value", OTHER)
    proxy.hook = denying(FORBIDDEN, "/subjects/secret-value")
    assert resolver.SchemaResolver(registry, "parcels").resolve(FLOOD[:30]) == dict.fromkeys(FLOOD[:30])


def test_a_real_registry_proves_an_id_and_a_guid_missing(desk):
    real, guid = desk.produce(), "00000000-0000-0000-0000-000000000001"
    answers = resolver.SchemaResolver(Registry(desk.proxy.url, {}), desk.name).resolve([real, 2**30, guid])
    assert (answers.pop(real).name, answers) == ("Parcel", {2**30: None, guid: None})


def test_a_stray_id_whose_reference_may_not_be_read_stops_nothing(proxy, registry):
    registry.register("secret", OTHER)
    text = '{"type": "record", "name": "Outer", "fields": [{"name": "a", "type": "Other"}]}'
    stray = registry.register("outer", Schema(text, references=[SchemaReference("Other", "secret", 1)]))
    proxy.hook = denying(FORBIDDEN, "/subjects/secret")
    assert resolver.SchemaResolver(registry, "parcels").resolve([stray]) == {stray: None}


def test_a_topic_that_needs_no_subject_waits_only_if_it_has_one_that_may_not_be_read(proxy, registry):
    asking = resolver.SchemaResolver(registry, "documents")
    assert asking.resolve([7], needs_subject=False) == {7: None}
    proxy.hook = lambda request: FORBIDDEN
    with pytest.raises(RegistryError, match="documents-value may not be read"):
        asking.resolve([7], needs_subject=False)


def test_a_subject_that_is_made_again_with_the_same_last_schema_is_read_again(proxy, registry):
    now, first, last = [0], *(SCHEMA.replace('Empty"', f'Empty", "doc": "{each}"') for each in "ab")
    registry.register("parcels-value", last)
    contents = SubjectContents(registry, "parcels-value", lambda: now[0])
    contents.read(lambda: None)
    Request(proxy.upstream, "DELETE", "/subjects/parcels-value").forward()
    new, _ = (registry.register("parcels-value", each) for each in (first, last))
    now[0] += 2
    contents.read(lambda: None)
    assert new in contents.schemas

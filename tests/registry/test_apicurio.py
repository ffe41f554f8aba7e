"""Apicurio's own ids resolve through its own API, and only its own word condemns one."""

import base64
import json
import urllib.request
import uuid
from urllib.parse import quote

import pytest

from gatekeeper.config import ServiceSettings
from gatekeeper.registry import pacing, resolver
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.resolver import SchemaResolver
from tests.support.proxy import Proxy, Reply
from tests.support.tools import free_port

CONFLUENT_API, OWN_API = "/apis/ccompat/v6", "/apis/registry/v2"
ABSENT = "global-99999999"


def record(name, **fields):
    return json.dumps(
        {"type": "record", "name": name, "fields": [{"name": key, "type": each} for key, each in fields.items()]}
    )


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(resolver, "_SECOND_OPINION_SECONDS", 0)
    monkeypatch.setattr(pacing, "_GAP_SECONDS", 0)
    monkeypatch.setattr(pacing, "_SLOW_GAP_SECONDS", 0)


@pytest.fixture
def topic():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def root(apicurio_url):
    return apicurio_url.removesuffix(CONFLUENT_API)


@pytest.fixture
def create(root):
    """As Apicurio's serializers register. Returns the version's metadata."""

    def created(artifact, text, kind="AVRO", group="default", references=()):
        request = urllib.request.Request(
            f"{root}{OWN_API}/groups/{quote(group)}/artifacts?ifExists=UPDATE",
            json.dumps({"content": text, "references": references}).encode(),
            {
                "Content-Type": "application/create.extended+json",
                "X-Registry-ArtifactId": artifact,
                "X-Registry-ArtifactType": kind,
            },
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    return created


@pytest.fixture
def proxy(root):
    login = "Basic " + base64.b64encode(b"ada:secret").decode()
    with Proxy(root, prefix="/behind", authorization=login) as started:
        yield started


@pytest.fixture
def asking(proxy, topic):
    options = {"max.retries": 0, "basic.auth.user.info": "ada:secret"}
    return SchemaResolver(Registry(proxy.url + CONFLUENT_API, options), topic)


def global_id(version):
    return f"global-{version['globalId']}"


def test_a_global_id_is_not_the_content_id_of_the_same_number(create, asking, topic):
    for copy in range(2):  # One content under two global ids puts the two counts apart.
        create(f"{topic}-{copy}", record(topic))
    old, new = (create(f"{topic}-value", record(name, **{topic: "int"})) for name in ("Old", "New"))
    assert old["globalId"] != old["contentId"]
    wanted = {global_id(old): "Old", global_id(new): "New", f"content-{old['contentId']}": "Old"}
    assert {reference: each.name for reference, each in asking.resolve(wanted).items()} == wanted


def test_references_are_followed_into_other_groups(create, root, topic):
    def refer(name, version):
        return [{"name": name, "groupId": version.get("groupId"), "artifactId": version["id"], "version": "1"}]

    money = create(f"{topic} money", record("Money", cents="long"), group="common types")
    line = create(f"{topic}-line", record("Line", price="Money"), group="shop", references=refer("Money", money))
    order = create(f"{topic}-value", record("Order", line="Line"), references=refer("Line", line))
    registry = Registry(root + CONFLUENT_API, {})
    schema = json.loads(registry.text(registry.schema(global_id(order))))
    assert schema["fields"][0]["type"]["fields"][0]["type"]["fields"] == [{"name": "cents", "type": "long"}]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("AVRO", f'["null", {record("Parcel")}]'),
        ("JSON", '{"type": ["object", "null"]}'),
        ("JSON", '{"$schema": "http://json-schema.org/draft-07/schema#", "type": "array"}'),
        ("PROTOBUF", 'syntax = "proto3"; message Parcel { string id = 1; }'),
    ],
)
def test_a_schema_keeps_its_type(create, apicurio_url, topic, kind, text):
    assert Registry(apicurio_url, {}).schema(global_id(create(topic, text, kind))).schema_type == kind


def test_an_id_is_condemned_only_while_the_topics_subject_can_be_read(create, asking, topic):
    with pytest.raises(RegistryError, match=rf"proves nothing.* add {ABSENT} to the setting"):
        asking.resolve([ABSENT])
    create(f"{topic}-value", record("Parcel"))
    assert asking.resolve([ABSENT]) == {ABSENT: None}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(403),
        Reply(404, b"<html>No such route</html>"),
        Reply(404, b'{"error_code": 404, "name": "NotFoundException", "message": "Could not find resource"}'),
        Reply(200, b"<html>Sign in</html>", (("Content-Type", "text/html"),)),
        Reply(503),
    ],
    ids=["forbidden", "no route", "no such API", "a login page", "an outage"],
)
def test_a_gateway_that_lets_only_the_confluent_api_through_condemns_nothing(create, proxy, asking, topic, reply):
    reference = global_id(create(f"{topic}-value", record("Parcel")))
    proxy.hook = lambda request: reply if request.path.startswith(OWN_API) else request.forward()
    with pytest.raises(RegistryError, match=OWN_API):
        asking.resolve([reference])


def test_the_setting_lets_a_partition_past_an_id_that_cant_be_had(proxy, asking):
    proxy.hook = lambda request: Reply(403) if request.path.startswith(OWN_API) else request.forward()
    for written in ("Global-099999999", "denied"):
        settings = ServiceSettings(topics={"parcels": {"missing_schemas": [written]}})
        assert asking.resolve([ABSENT], settings.missing_schemas("parcels")) == {ABSENT: None}


def test_a_flood_costs_few_requests_and_hides_no_real_schema(create, proxy, asking, topic):
    create(f"{topic}-value", record("Parcel"))
    elsewhere = create(topic, record("Elsewhere", **{topic: "int"}), group="shop")
    real = [global_id(elsewhere), f"content-{elsewhere['contentId']}"]
    flood = [f"global-{number}" for number in range(10**6, 10**6 + 3_000)]
    answers = asking.resolve([*real, *flood])
    assert [answers.pop(each).name for each in real] == ["Elsewhere"] * 2
    assert answers == dict.fromkeys(flood)
    assert len(proxy.requests) < len(flood) / 3


def test_the_next_node_is_asked_when_one_is_down(create, root, topic):
    reference = global_id(create(f"{topic}-value", record("Parcel")))
    urls = f"http://127.0.0.1:{free_port()}{CONFLUENT_API},{root}{CONFLUENT_API}/"
    assert "Parcel" in Registry(urls, {"max.retries": 0}).schema(reference).schema_str


def test_another_registry_is_not_asked_about_apicurios_ids(sandbox_url):
    with Proxy(sandbox_url) as proxy:
        registry = Registry(proxy.url, {})
        registry.register("parcels-value", record("Parcel"))
        assert SchemaResolver(registry, "parcels").resolve(["global-1"]) == {"global-1": None}
    assert all(path.startswith("/subjects/parcels-value") for _, path in proxy.requests)

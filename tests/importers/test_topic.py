"""`import topic:` on real Kafka, and on the sandbox."""

import json
import random
from functools import partial
from importlib.resources import files

import fastavro
import jsonschema
import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema
from ruamel.yaml import YAML

from gatekeeper.clock import now_ms
from gatekeeper.registry.client import Registry
from gatekeeper.sandbox.servers import running_sandbox
from tests.support.contracts import JSON_SERVERS, document, framed, prop

PLACE = {"type": "record", "name": "Place", "fields": [{"name": "country", "type": ["null", "string"]}]}
LINE = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": ["null", "string"]}]}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "order_id", "type": "string"},
        {"name": "email", "type": ["null", "string"], "default": None},
        {"name": "coupon", "type": ["null", "string"], "default": None},
        {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "origin", "type": PLACE},
        {"name": "target", "type": "Place"},
        {"name": "lines", "type": {"type": "array", "items": LINE}},
        {"name": "extra", "type": {"type": "map", "values": ["null", "int", PLACE | {"name": "Other"}]}},
    ],
}


def order(step, time, dice):
    return {
        "order_id": f"o-{step}",
        "email": f"person{step % 3}@mail.example",
        "coupon": None if step % 2 else f"c{step}",
        "total": dice.randrange(100, 30_000).to_bytes(3, "big"),
        "placed_at": (time - 2_000) * 1000,
        "origin": {"country": dice.choice(["NO", "SE"])},
        "target": {"country": dice.choice(["DK", None])},
        "lines": [{"sku": f"s{dice.randrange(500)}"}] * (step % 3),
        "extra": {"a": step},
    }


@pytest.fixture
def adopt(cli, tmp_path):
    def run(topic, variables, *arguments):
        """The draft's text, once it is known to be standard and clean, with its backtest."""
        imported = cli("import", f"topic:{topic}", *arguments, **variables)
        assert imported.code == 0, imported.err
        (tmp_path / "draft.yaml").write_text(imported.out)
        standard = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
        jsonschema.validate(YAML(typ="safe").load(imported.out), standard)
        linted = cli("lint", "--strict", "draft.yaml")
        assert linted.code == 0, linted.out
        tried = cli("backtest", "draft.yaml", "--format=json", *arguments, **variables)
        return imported.out, json.loads(tried.out)["topics"][0]["candidate"]

    return run


def ids(tried, enforcement="counted per record"):
    return {each["rule"] for each in tried["rules"] if each["enforcement"] == enforcement}


def broken(tried):
    return {
        each["rule"]: count for each in tried["rules"] if (count := each.get("violations", each.get("failed_windows")))
    }


def test_an_avro_topic_gives_its_schema_and_rules_that_its_sample_keeps(stage, adopt):
    topic, dice, start = stage.topic(partitions=2), random.Random(1), now_ms() - 1_000_000
    schema_id = Registry(stage.registry_url, {}).register(f"{topic}-value", json.dumps(ORDER))
    text, tried = adopt(topic, stage.variables)
    assert "Rules: none was proposed; the sample has 0 readable records" in text
    assert ("order_id" in text, ids(tried)) == (True, set())

    encode = partial(framed, schema_id, fastavro.parse_schema(ORDER))
    stage.send(topic, b"older than the sample", timestamp=start - 1)
    for step in range(1_000):
        time = start + step * 1_000
        stage.producer.produce(topic, encode(order(step, time, dice)), partition=step % 2, timestamp=time)
    stage.send(topic, b"junk", b"more junk", None)
    text, tried = adopt(topic, stage.variables, "--limit=1003")

    assert ids(tried) == {
        "order_id_unique",
        "email_never_null",
        "total_in_range",
        "origin_country_never_null",
        "origin_country_known_values",
        "target_country_known_values",
        "lines_sku_never_null",
        "extra_item_never_null",
    }
    assert ids(tried, "judged per window") == {"placed_at_fresh"}
    assert broken(tried) == {"malformed": 2}
    for remark in ("# no null in 1,000 records", "NOT BETWEEN 0 AND 500", "change its severity to error"):
        assert remark in text
    assert "2 of 1,002 records, which this draft rejects as `malformed`. One is at partition 0, offset 501" in text
    assert "mail.example" not in text


def test_without_a_subject_the_records_name_the_schema_and_a_changelog_gets_no_uniqueness(stage, adopt, cli):
    topic, dice = stage.topic(cleanup_policy="compact"), random.Random(2)
    refused = cli("import", f"topic:{topic}", **stage.variables)
    assert (refused.code, "it holds no record with a value" in refused.err) == (2, True)
    schema_id = Registry(stage.registry_url, {}).register("shop.Order", json.dumps(ORDER))
    encode = partial(framed, schema_id, fastavro.parse_schema(ORDER))
    for step in range(200):
        stage.producer.produce(topic, encode(order(step, now_ms(), dice)), key=f"o-{step}")
    stage.producer.flush(60)

    text, tried = adopt(topic, stage.variables)

    assert {"property": "gatekeeper.changelog", "value": True} in YAML().load(text)["schema"][0]["customProperties"]
    assert ("email_never_null" in ids(tried), "order_id_unique" in ids(tried), broken(tried)) == (True, False, {})


def test_values_that_a_registered_version_classifies_are_not_copied(stage, adopt):
    topic = stage.topic()
    stage.register(document(prop("ward", classification="restricted"), topic=topic, servers=JSON_SERVERS))
    stage.send(topic, *[b'{"ward": "oncology", "door": "north"}'] * 50)

    text, _ = adopt(topic, stage.variables)

    assert ("north" in text, "oncology" in text) == (True, False)


def test_the_keys_within_a_classified_field_are_not_copied_and_it_stays_classified(stage, adopt):
    topic = stage.topic()
    stage.register(document(prop("doses", classification="restricted"), topic=topic, servers=JSON_SERVERS))
    stage.send(topic, *[b'{"doses": {"insulin": 2}, "door": {"side": "north"}}'] * 50, b'{"doses": insulin}')

    text, _ = adopt(topic, stage.variables)

    assert ("side" in text, "insulin" in text) == (True, False)
    assert [each.get("classification") for each in YAML().load(text)["schema"][0]["properties"]] == ["restricted", None]


def test_a_field_that_its_avro_schema_tags_is_not_copied(stage, adopt):
    topic = stage.topic()
    fields = [{"name": "ward", "type": "string", "confluent:tags": ["PII"]}, {"name": "door", "type": "string"}]
    schema = {"type": "record", "name": "Stay", "fields": fields}
    schema_id = Registry(stage.registry_url, {}).register(f"{topic}-value", json.dumps(schema))
    stage.send(topic, *[framed(schema_id, fastavro.parse_schema(schema), {"ward": "oncology", "door": "north"})] * 50)

    text, _ = adopt(topic, stage.variables)

    assert ("north" in text, "oncology" in text) == (True, False)


@pytest.mark.slow
def test_json_documents_plain_and_framed_on_the_sandbox(adopt):
    with running_sandbox() as sandbox, Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        schema_id = Registry(sandbox.registry_url, {}).register("clicks-value", Schema("{}", "JSON"))
        for step in range(200):
            value = json.dumps({"click_id": step, "page": {"kind": ["home", "cart"][step % 2]}}).encode()
            producer.produce("clicks", (b"\0" + schema_id.to_bytes(4)) * (step % 3 == 0) + value)
        assert producer.flush(30) == 0

        text, tried = adopt("clicks", sandbox.variables)

    assert YAML().load(text)["servers"][0]["format"] == "json"
    assert {"click_id_unique", "page_kind_known_values"} < ids(tried)
    assert (tried["rejected"], broken(tried)) == (0, {})

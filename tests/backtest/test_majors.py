"""On real Kafka: which major judges a record, and what `retire`, `diff` and `drift` learn from the cluster."""

import json
import re

import fastavro
import pytest
from confluent_kafka import Consumer
from ruamel.yaml import YAML

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.client import Registry
from tests.support.contracts import JSON_SERVERS, document, framed, prop
from tests.support.simulation import HOUR
from tests.support.stage import rules
from tests.support.tools import free_port

ID, NOTE = prop("id", required=True), prop("note")
STRICT_ID = ID | {"logicalTypeOptions": {"minLength": 3}}


@pytest.fixture
def run(stage, cli, tmp_path):
    def run(*arguments, code=0):
        """A contract among the arguments becomes a file."""
        for each in (each for each in arguments if isinstance(each, dict)):
            (tmp_path / "candidate.yaml").write_text(json.dumps(each))
        result = cli(*("candidate.yaml" if isinstance(each, dict) else each for each in arguments), **stage.variables)
        assert result.code == code, result
        return result

    return run


@pytest.mark.parametrize("added", [[], [prop("depot")]], ids=["the schema is kept", "it gains a field"])
def test_backtest_the_service_and_replay_agree_on_an_old_producers_record(stage, run, added):
    topic, is_kept = stage.topic(), not added
    oldest = stage.register(document(ID, topic=topic))
    stage.register(document(ID, NOTE, topic=topic, version="1.1.0"))
    stage.send(topic, oldest({"id": "a"}), oldest({"id": "abc"}))
    strict = document(STRICT_ID, NOTE, *added, topic=topic, version="2.0.0")

    (report,) = json.loads(run("backtest", strict, "--format=json").out)["topics"]
    assert report["candidate"]["judged_by"] == ({"2.0.0": 2} if is_kept else {"1.1.0": 2, "2.0.0": 0})
    assert report["newly_rejected"] == is_kept
    if not is_kept:
        assert report["after_moving"] == {"rejected": 1, "misfit": 0, "rules": {"id.minLength": 1}}
        assert "would reject 1 of them, by id.minLength" in run("backtest", strict).out

    stage.register(strict)
    stage.send(topic, oldest({"id": "b"}))
    stage.catch_up()
    letters = stage.read_all(f"{topic}.dlq")
    assert [(rules(each), dict(each.headers())["gatekeeper.version"]) for each in letters] == [
        (["id.minLength"], b"2.0.0")
    ] * is_kept
    if is_kept:
        assert re.search(r'"still_invalid": 1', run("dlq", "replay", topic, "--format=json").out)
        run("retire", topic, "--major", "2")
        assert re.search(r'"sent": 1', run("dlq", "replay", topic, "--format=json").out)


def test_retire_refuses_while_records_arrive_that_only_that_major_takes_and_names_the_groups(stage, run):
    topic = stage.topic(partitions=2)
    old = stage.register(document(ID, topic=topic))
    new = stage.register(document(prop("id", "integer", required=True), topic=topic, version="2.0.0"))
    stage.send(topic, old({"id": "a"}), timestamp=(last_ms := now_ms() - 2 * HOUR))
    stage.send(topic, new({"id": 1}), b"garbage", None, partition=1)
    with Consumer(stage.client | {"group.id": f"{topic}-search", "enable.auto.commit": False}) as search:
        search.subscribe([topic])
        stage.until(lambda: (search.poll(0.1), search.assignment())[1])
        refused = run("retire", topic, "--major", "2", code=1).err
    assert f"consumer groups: {topic}-search (reads {topic})" in refused
    assert f"MAJOR_IN_USE major 2 is still in use: {topic} got 1 record with schema" in refused
    assert f"the last at {rfc3339(last_ms)}" in run("retire", topic, "--major", "1", "--since", "3h", code=1).err
    assert "is retired" in run("retire", topic, "--major", "1").out


def test_a_major_that_left_its_topic_behind_is_in_use_while_that_topic_gets_records(stage, run):
    topic = stage.topic()
    stage.send(topic, stage.register(document(ID, topic=topic))({"id": "a"}))
    stage.register(document(ID, topic=f"{topic}.v2", id=topic, version="2.0.0"))
    assert "MAJOR_IN_USE" in run("register", document(ID, topic=topic, status="retired"), code=1).out
    assert "doesn't exist" in run("retire", topic, "--major", "2").err


def test_the_comment_names_the_groups_and_a_cluster_that_is_down_fails_no_pull_request(stage, run, monkeypatch):
    topic = stage.topic()
    stage.register(document(ID, NOTE, topic=topic))
    arguments = "--against", "registry", "--format", "markdown"
    with Consumer(stage.client | {"group.id": f"{topic}-search"}) as search:
        search.subscribe([topic])
        stage.until(lambda: (search.poll(0.1), search.assignment())[1])
        comment = run("diff", document(ID, topic=topic, version="2.0.0"), *arguments).out
    assert f"Consumer groups: {topic}-search (reads {topic})." in comment
    monkeypatch.setattr("gatekeeper.kafka.clients.REQUEST_SECONDS", 1)
    down = run("diff", "candidate.yaml", *arguments, "--bootstrap-servers", f"127.0.0.1:{free_port()}")
    assert "Note: no consumer group is named" in down.out


def test_drift_is_counted_and_named_with_its_first_time_and_a_draft_but_never_a_value(stage, run):
    topic, home = stage.topic(), prop("home", "object", properties=[prop("city")])
    contract = document(ID, home, topic=topic)
    plain, began_ms = stage.register(contract), now_ms() - HOUR
    place = {"type": "record", "name": "Home", "fields": [{"name": "city", "type": "string"}]}
    place["fields"].append({"name": "floors", "type": {"type": "array", "items": "int"}})
    fields = {"id": "string", "home": place, "ssn": ["null", "string"], "born": {"type": "int", "logicalType": "date"}}
    schema = {
        "type": "record",
        "name": "Own",
        "fields": [{"name": name, "type": each} for name, each in fields.items()],
    }
    schema_id = Registry(stage.registry_url, {}).register("own", json.dumps(schema))
    record = {"id": "b", "home": {"city": "Ulm", "floors": []}, "ssn": "078-05-1120", "born": 1}
    drifted = framed(schema_id, fastavro.parse_schema(schema), record)
    stage.send(topic, plain({"id": "a", "home": None}), timestamp=began_ms - HOUR)
    assert "0 of 1 record" in run("drift", topic).out
    stage.send(topic, drifted, timestamp=began_ms)
    stage.send(topic, drifted)

    service = stage.start()
    stage.until(lambda: service.metric("gatekeeper_drifted_records_total") == 2)
    assert service.metric("gatekeeper_schema_records_total", major="1", schema_id="other") == 2
    assert "ssn" not in service.get("/metrics")[1] + service.get("/")[1] + service.log
    report = json.loads(run("drift", topic, "--format=json", code=1).out)
    assert [(each["field"], each["records"], each["first"], each["schemas"]) for each in report["fields"]] == [
        (name, 2, rfc3339(began_ms), [schema_id]) for name in ("born", "home.floors", "ssn")
    ]
    said = run("drift", topic, code=1).out
    assert "078-05" not in said + json.dumps(report)

    contract["schema"][0]["properties"] += YAML(typ="safe").load(
        "\n".join(re.findall(r"^  - \{.*", said, re.MULTILINE))
    )
    stage.register(contract | {"version": "1.1.0"})
    assert [each["field"] for each in json.loads(run("drift", topic, "--format=json", code=1).out)["fields"]] == [
        "home.floors"
    ]


def test_a_documents_undeclared_members_are_named_unless_they_may_be_values(stage, run):
    topic = stage.topic()
    items = prop("items", "array", items={"logicalType": "object", "properties": [prop("sku")]})
    secret = prop("card", "object", classification="restricted", properties=[prop("kind")])
    stage.register(document(ID, items, secret, topic=topic, servers=JSON_SERVERS))
    documents = [
        {"id": "a", "items": [{"sku": "x"}]},
        {"id": "b", "ssn": "078-05-1120", "items": [{"sku": "x", "price": 1.5}, {"price": 2}], "mix": 1},
        {"id": "c", "mix": "s", "ann@example.com": 1, "c4111111111111111": 1, "card": {"Annabel": True}},
        {"id": 4, "ignored": "it is rejected"},
    ]
    stage.send(topic, *(json.dumps(each).encode() for each in documents))
    report = json.loads(run("drift", topic, "--format=json", code=1).out)
    assert (report["drifted"], {each["field"]: each["types"] for each in report["fields"]}) == (
        2,
        {
            "ssn": ["string"],
            "mix": ["long", "string"],
            "items[].price": ["double", "long"],
            "(hidden)": ["long"],
            "card.(hidden)": ["boolean"],
        },
    )
    assert [each["field"] for each in report["fields"] if not each["property"]] == ["mix"]
    assert not re.search("078-05|ann@|41111111|Annabel", run("drift", topic, code=1).out + json.dumps(report))
    assert "no live contract covers" in run("drift", f"{topic}.valid", code=2).err

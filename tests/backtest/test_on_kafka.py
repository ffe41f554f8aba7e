"""`backtest` on real Kafka, and on the sandbox."""

import json
import os
import pty
import random
import subprocess
from collections import Counter
from functools import partial

import fastavro
import pytest
from confluent_kafka import Producer, TopicPartition

from gatekeeper.backtest import score
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.kafka.sample import Sampler
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.sandbox.servers import running_sandbox
from tests.support.cli import command, environment
from tests.support.contracts import JSON_SERVERS, custom, document, framed, model, prop
from tests.support.simulation import HOUR, MINUTE, SECOND
from tests.support.stage import rules
from tests.support.tools import free_port


@pytest.fixture
def backtest(cli, tmp_path):
    def run(contract, variables, *arguments, code=0):
        (tmp_path / "candidate.yaml").write_text(json.dumps(contract))
        result = cli("backtest", "candidate.yaml", *arguments, **variables)
        assert result.code == code, result.err
        return json.loads(result.out)["topics"][0] if "--format=json" in arguments else result

    return run


def by_rule(side):
    return {each["rule"]: each for each in side["rules"]}


def places(rule):
    return {(each["partition"], each["offset"]) for each in rule["examples"]}


def weighed(topic, maximum=10, *more, **top):
    weight = prop("weight", "integer", logicalTypeOptions={"maximum": maximum})
    return document(weight, *more, topic=topic, servers=JSON_SERVERS, **top)


def hours_ago(hours):
    return now_ms() // HOUR * HOUR - hours * HOUR


def footprint(stage):
    registry = Registry(stage.registry_url, {})
    groups = stage.admin.list_consumer_groups().result().valid
    topics = {name for name in stage.admin.list_topics(timeout=30).topics if stage.name in name or "keeper" in name}
    subjects = {name: (registry.versions(name), registry.level(name)) for name in registry.subjects()}
    return topics, [each.group_id for each in groups if stage.name in each.group_id], subjects


def test_its_results_equal_the_services_and_it_leaves_no_trace(stage, backtest, monkeypatch):
    monkeypatch.setattr(score, "EXAMPLES", 10_000)
    monkeypatch.setattr(score, "KEPT_FAILURES", 10_000)
    topic, start, dice = stage.topic(partitions=4), hours_ago(9), random.Random(8)
    rare_nulls = {"id": "noted", "metric": "nullValues", "mustBeLessThan": 22, "unit": "percent"}
    contract = document(
        prop("id", "integer", required=True, unique=True, customProperties=custom(duplicateHorizon="20min")),
        prop("weight", "integer", required=True, logicalTypeOptions={"maximum": 95}),
        prop("note", quality=[rare_nulls]),
        topic=topic,
        quality=[{"id": "busy", "metric": "rowCount", "mustBeGreaterThan": 100}],
        settings={"window": "30min"},
        sla=[{"id": "steady", "property": "frequency", "value": 10, "unit": "min"}],
    )
    schema = avro_schema(model(contract).topics[0])
    schema_id = Registry(stage.registry_url, {}).register(f"{topic}-value", json.dumps(schema))
    encode = partial(framed, schema_id, fastavro.parse_schema(schema))
    for step in range(2_000):
        record = {"id": dice.randrange(200), "weight": dice.randrange(100), "note": dice.choice([None, *"abcd"])}
        whole = encode(record)
        (value,) = dice.choices([whole, whole[:-1], b"junk", b"\0\0\0\3\7x", None], [94, 2, 1, 1, 2])
        time = start + 7 * MINUTE + step * 11 * SECOND + HOUR * (step > 1_200) - HOUR * (step % 97 == 96)
        stage.producer.produce(topic, value, partition=dice.randrange(3), timestamp=time)
    with stage.open_transaction(topic, timestamp=start) as upstream:
        stage.producer.flush(60)
        upstream.abort_transaction(60)
    before = footprint(stage)

    report = backtest(contract | {"status": "draft"}, stage.variables, "--format=json")

    assert footprint(stage) == before
    assert (report["records"], report["registered"]) == (2_000, None)
    stage.register(contract)
    stage.catch_up()
    found, letters = by_rule(report["candidate"]), {}
    for letter in stage.read_all(f"{topic}.dlq"):
        headers = dict(letter.headers())
        letters[int(headers["gatekeeper.partition"]), int(headers["gatekeeper.offset"])] = rules(letter)
    assert report["candidate"]["rejected"] == len(letters)
    counts = Counter(rule for broken in letters.values() for rule in broken)
    assert counts.keys() == {"id.unique", "weight.maximum", "malformed", "schema"}
    assert {name: each["violations"] for name, each in found.items() if each.get("violations")} == counts
    for name in counts:
        assert places(found[name]) == {place for place, broken in letters.items() if name in broken}
    for name in ("busy", "noted", "steady"):
        # The clock may pass a window's end between the two runs. The silence since the backlog fails the last.
        last = found["busy" if name == "noted" else name]["failures"][-1]["window_start"]
        verdicts = [each for each in stage.verdicts(name, everything=True) if each["window_start"] <= last]
        failed = [
            {key: each[key] for key in ("window_start", "window_end", "value")}
            for each in verdicts
            if not each["passed"]
        ]
        assert found[name]["failures"] == failed
        assert 0 < found[name]["passed_windows"] == len(verdicts) - len(failed) < len(verdicts)


def test_it_compares_with_the_registered_version_and_hides_what_either_classifies(stage, backtest):
    topic = stage.topic()
    stage.register(
        weighed(topic, 10, prop("email", classification="pii"), prop("pay", "integer", classification="pii"))
    )
    plain = {"weight": 1, "email": "a@b.example", "pay": 731_731, "city": "Oslo"}
    changes = [{}, {"weight": 15}, {"weight": 15}, {"weight": 30}, {"email": "secret"}, {"city": None}, {"pin": 86_420}]
    values = [json.dumps(plain | change).encode() for change in changes]
    stage.send(topic, b"{}", timestamp=hours_ago(4))
    stage.send(topic, *values, None, timestamp=hours_ago(3))
    warning = {"mustBe": 0, "severity": "warning"}
    candidate = weighed(
        topic,
        20,
        prop("email", logicalTypeOptions={"format": "email"}),
        prop("pay", "integer"),
        prop("pin", "integer", classification="secret", logicalTypeOptions={"maximum": 5}),
        prop("city", quality=[{"id": "city_known", "metric": "nullValues", **warning}]),
        prop("zone", quality=[{"id": "prose", "type": "text", "description": "It is right."}]),
        quality=[
            {"id": "top_pay", "type": "sql", "query": "SELECT MAX(pay) FROM {object}", "mustBeLessThan": 5},
            {"id": "new_city", "metric": "duplicateValues", "arguments": {"properties": ["city"]}, **warning},
        ],
        version="2.0.0",
    )

    report = backtest(candidate, stage.variables, "--format=json")
    text = backtest(candidate, stage.variables, "--max-rejected=2", code=1)

    assert (report["records"], report["tombstones"]) == (9, 1)
    assert (report["candidate"]["rejected"], report["registered"]["rejected"]) == (3, 3)
    assert (report["newly_rejected"], report["newly_accepted"]) == (2, 2)
    found = by_rule(report["candidate"])
    assert found["weight.maximum"]["examples"] == [
        {"partition": 0, "offset": 4, "field": "weight", "message": "must be at most 20, found 30"}
    ]
    assert (found["city_known"]["violations"], places(found["city_known"])) == (2, {(0, 0), (0, 6)})
    assert (found["new_city"]["violations"], places(found["new_city"])) == (5, {(0, 2), (0, 3), (0, 4)})
    assert [each["value"] for each in found["top_pay"]["failures"]] == [None]
    assert found["prose"].keys() == {"rule", "enforcement", "detail"}
    for value in ("secret", "731731", "86420"):
        assert value not in text.out + json.dumps(report)
    lines = [" ".join(line.split()) for line in text.out.splitlines()]
    assert {"weight.maximum 1 rejected 3 rejected", "city_known 2 warnings -"} <= set(lines)
    assert "Not tested: 1 promise only written (prose)." in lines
    assert text.err == f"--max-rejected: {topic}: 3 of 9 would be rejected, which is more than 2\n"
    assert backtest(candidate, stage.variables, "--max-rejected=33.4%").err == ""


def test_a_sample_is_the_newest_committed_records_and_its_cut_blames_no_window(stage, backtest):
    topic, start = stage.topic(partitions=4), hours_ago(6)
    contract = weighed(topic, quality=[{"metric": "rowCount", "mustBe": 60}], settings={"window": "1h"})
    stage.send(topic, *[b'{"weight": 99}'] * 5, partition=2, timestamp=start - 9 * HOUR)
    with stage.open_transaction(topic, timestamp=start) as upstream:
        upstream.abort_transaction(60)
        for hour in range(4):
            upstream.begin_transaction()
            for minute in range(60):
                time = start + hour * HOUR + minute * MINUTE
                upstream.produce(topic, b'{"weight": 1}', partition=int(minute % 10 == 0), timestamp=time)
            upstream.commit_transaction(60)

    for cut in ("--limit=150", f"--since={rfc3339(start + 90 * MINUTE)}"):
        report = backtest(contract, stage.variables, cut, "--format=json")
        assert (report["records"], report["first"]) == (150, rfc3339(start + 90 * MINUTE))
        windows = by_rule(report["candidate"])["rowCount"]
        assert windows["passed_windows"] == 2
        assert windows["failures"][0]["window_start"] == rfc3339(start + 4 * HOUR)  # The silence since.

    with stage.open_transaction(topic, timestamp=start + 4 * HOUR) as upstream:
        stage.send(topic, b"behind the open transaction")
        report = backtest(contract, stage.variables, "--since=7h", "--format=json")
        upstream.abort_transaction(60)
    assert (report["records"], report["candidate"]["rejected"]) == (240, 0)
    windows = by_rule(report["candidate"])["rowCount"]
    assert (windows["passed_windows"], windows["failed_windows"]) == (3, 0)
    assert "an open transaction hides the newest records of partition 0" in report["notes"][0]


def test_it_stops_at_the_ends_that_it_found_and_blames_nobody_for_retention(stage, backtest, monkeypatch):
    topic, start = stage.topic(), hours_ago(5)
    contract = weighed(topic, quality=[{"metric": "rowCount", "mustBe": 2}], settings={"window": "1h"})
    for step in range(10):
        stage.send(topic, b"{}", timestamp=start + step * 30 * MINUTE)
    find = Sampler.find

    def find_then_change(*arguments, **options):
        sample = find(*arguments, **options)
        stage.send(topic, b"too new")
        for deleted in stage.admin.delete_records([TopicPartition(topic, 0, 3)]).values():
            deleted.result()
        return sample

    monkeypatch.setattr(Sampler, "find", find_then_change)
    report = backtest(contract, stage.variables, "--format=json")

    assert (report["records"], report["candidate"]["rejected"]) == (7, 0)
    assert by_rule(report["candidate"])["rowCount"]["failed_windows"] == 0
    assert report["notes"] == ["retention deleted 3 records of the sample while it was read"]


def test_an_update_on_a_compacted_topic_is_no_repeat(stage, backtest):
    topic = stage.topic(cleanup_policy="compact")
    stage.send(topic, b'{"id": "a"}', b'{"id": "a"}', None, key=b"a")
    contract = weighed(topic, 10, prop("id", primaryKey=True))

    side = backtest(contract, stage.variables, "--format=json")["candidate"]
    assert (side["rejected"], by_rule(side)["id.primaryKey"]["enforcement"]) == (0, "only written")
    contract["customProperties"] = custom(changelog=False)
    assert backtest(contract, stage.variables, "--format=json")["candidate"]["rejected"] == 1


def test_nothing_passes_the_gate_untested(stage, backtest, monkeypatch):
    contract = weighed(stage.name)
    assert "doesn't exist" in backtest(contract, stage.variables, code=2).err
    topic = stage.topic()
    assert "The sample is empty" in backtest(contract, stage.variables).out
    assert "proves nothing" in backtest(contract, stage.variables, "--max-rejected=100%", code=1).err

    stage.send(topic, b"\0\0\0\0\1{}")
    down = stage.variables | {"GATEKEEPER_REGISTRY_URL": f"http://127.0.0.1:{free_port()}"}
    assert (
        "can't reach the registry" in backtest(contract, down | {"GATEKEEPER_REGISTRY__MAX_RETRIES": "0"}, code=3).err
    )

    def fail(*_):
        raise RegistryError("the registry went away", 503)

    monkeypatch.setattr(Registry, "schema", fail)
    assert backtest(contract, stage.variables, "--max-rejected=0", code=3).out == ""


@pytest.mark.slow
def test_it_works_on_the_sandbox_with_a_progress_bar_on_a_terminal(backtest, tmp_path):
    contract, start = weighed("parcels"), now_ms() - 100 * MINUTE + 30 * SECOND
    with running_sandbox() as sandbox, Producer({"bootstrap.servers": sandbox.bootstrap_servers}) as producer:
        assert "doesn't exist" in backtest(contract, sandbox.variables, code=2).err
        assert not producer.list_topics(timeout=30).topics
        for step in range(100):
            producer.produce("parcels", b'{"weight": %d}' % step, partition=step % 3, timestamp=start + step * MINUTE)
        assert producer.flush(30) == 0
        for cut, count in (("--since=30min", 30), ("--limit=95", 95)):
            report = backtest(contract, sandbox.variables, cut, "--format=json")
            assert (report["records"], report["first"]) == (count, rfc3339(start + (100 - count) * MINUTE))
        screen, terminal = pty.openpty()
        variables = environment(**sandbox.variables, TERM="xterm")
        done = subprocess.run(
            command("backtest", "candidate.yaml"), env=variables, stdout=subprocess.PIPE, stderr=terminal, check=True
        )
        os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert "━".encode() in shown.read(65_536)
    assert b"would reject 89 of 100 records (89.00%)" in done.stdout

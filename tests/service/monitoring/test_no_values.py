"""No record's value reaches a real worker's page, metrics or log, and the command that they give shows the record."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.registry.client import Registry
from gatekeeper.service.monitoring.show_command import show_command
from tests.support.cli import environment
from tests.support.contracts import JSON_SERVERS, document, framed, prop
from tests.support.simulation import HOUR
from tests.support.tools import ROOT

TEXT, NUMBER = "m4rker", 8_675_309
# Also as the page and Prometheus would spell that number.
MARKERS = re.compile(r"m4rker|8[,.]?675,?309")
AGGREGATES = ("MIN", "MAX", "SUM", "AVG")

CRASHES_ON_A_RECORD = """
from gatekeeper.cli.main import main
from gatekeeper.service import batch

judge = batch.judge

def faulty(rulebook, states, batches, *rest, **options):
    for each in batches:
        list(map(float, each.records.values))
    return judge(rulebook, states, batches, *rest, **options)

batch.judge = faulty
main()
"""


def contract(topic, **top):
    short = {"logicalType": "string", "logicalTypeOptions": {"maxLength": 2}}
    return document(
        {"name": "code", **short},
        prop("grams", "integer", logicalTypeOptions={"minimum": 0}),
        prop("tags", "array", items=short),
        prop("notes", "map", map={"value": short}),
        prop("box", "object", properties=[prop("side", "integer")]),
        topic=topic,
        quality=[
            {"id": each, "type": "sql", "query": f"SELECT {each}(grams) FROM {{object}}", "mustBeLessThan": 1}
            for each in AGGREGATES
        ],
        settings={"unknownFields": "reject", "window": "1h"},
        **top,
    )


def commands_on(page):
    return [html.unescape(each) for each in re.findall(r'<code class="command">(.*?)</code>', page)]


def pasted(command, stage):
    """In a shell that knows where Kafka and the registry are, and no other setting."""
    variables = {name: stage.variables[name] for name in ("GATEKEEPER_BOOTSTRAP_SERVERS", "GATEKEEPER_REGISTRY_URL")}
    variables |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["sh", "-c", command],
        env=environment(**variables),
        cwd=stage.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_value_or_name_from_a_record_reaches_the_page_the_metrics_or_the_log(stage):
    # A partition for each record, so that each is the first of its batch, which the log tells of.
    wrong = [{"code": TEXT}, {"grams": -NUMBER}, {"tags": ["a", TEXT]}]
    documents = [{"notes": {TEXT: TEXT}}, {TEXT: 1}, {"box": {f"side.{TEXT}": 1}}]
    avro, plain, own = (stage.topic(suffix, partitions=3) for suffix in ("-avro", "-json", "-own"))
    encode = stage.register(contract(avro))
    stage.register(contract(plain, servers=JSON_SERVERS))
    stage.register(contract(own))
    then = {"timestamp": (now_ms() // HOUR - 2) * HOUR, "key": TEXT, "headers": [(TEXT, TEXT)]}
    for partition, (record, text) in enumerate(zip(wrong, documents, strict=True)):
        stage.send(avro, encode(record), partition=partition, **then)
        stage.send(plain, json.dumps(text), partition=partition, **then)
    stage.send(avro, encode({"grams": NUMBER}), **then)
    for partition, (name, kind, value) in enumerate([(TEXT, "int", 1), ("grams", "long", -NUMBER * 1000)]):
        schema = {"type": "record", "name": TEXT, "fields": [{"name": name, "type": kind}]}
        schema_id = Registry(stage.registry_url, {}).register(f"own-{partition}", json.dumps(schema))
        stage.send(own, framed(schema_id, schema, {name: value}), partition=partition, **then)
    stage.send(own, TEXT, partition=2, **then)

    service = stage.start()

    stage.until(lambda: service.metric("gatekeeper_records_total", outcome="rejected") == 9)
    stage.until(lambda: service.metric("gatekeeper_window_passed", topic=avro, rule="MAX") == 0)
    stage.until(lambda: service.log.count(" broke ") == 9 and f"{avro}: AVG failed" in service.log)
    page = "".join(service.get(f"/?topic={topic}")[1] for topic in (avro, plain, own))
    for text in (page, service.get("/")[1], service.get("/metrics")[1], service.log):
        assert MARKERS.findall(text) == []
    assert f"{avro} [2] offset 0 broke tags[].maxLength in tags[]; see: gatekeeper dlq show {avro} " in service.log
    assert f"{plain} [1] offset 0 broke schema; see: " in service.log
    assert "<i>notes{}</i>" in page
    # Those who may read the topics still get it all.
    stage.until(lambda: [each["value"] for each in stage.verdicts("MAX") if each["topic"] == avro] == [NUMBER])
    (command,) = (each for each in commands_on(page) if f"{avro} --partition 1" in each)
    assert f"grams must be at least 0, found -{NUMBER}" in pasted(command, stage)


@pytest.mark.parametrize(("mode", "outcome"), [("audit", "audit copy"), ("observe", "would be rejected by 1.0.0")])
def test_the_command_works_when_pasted_whatever_the_mode_and_the_names(stage, mode, outcome):
    topic = stage.topic(partitions=2)
    encode = stage.register(contract(topic))
    stage.send(topic, encode({}), encode({"code": TEXT}), encode({}), partition=1)

    service = stage.start("--mode", mode, GATEKEEPER_TOPIC_NAMES__DLQ="{group}.dead.{topic}")

    logged = stage.until(lambda: re.search(r"; see: (.*)\n", service.log))[1]
    assert commands_on(service.get("/")[1]) == [logged]
    shown = pasted(logged, stage)
    assert f"{topic} [1] offset 1: " in shown
    assert outcome in shown
    assert f'"code": "{TEXT}"' in shown


def test_a_topic_or_a_group_that_looks_like_an_option_is_still_itself(stage):
    topic, stage.name = f"-{stage.name}", f"-{stage.name}"
    stage.topic()
    stage.send(topic, stage.register(contract(topic, id="dashed"))({"code": TEXT}))

    command = show_command(ServiceSettings(group=stage.name, mode="observe"), topic, 0, 0)

    assert f'"code": "{TEXT}"' in pasted(command, stage)


def test_a_crash_is_logged_without_the_text_of_its_exception(stage):
    topic = stage.topic()
    stage.register(contract(topic))
    stage.send(topic, TEXT)

    service = stage.start(command=lambda *arguments: [sys.executable, "-c", CRASHES_ON_A_RECORD, *arguments])

    service.says("is paused: a fault in Gatekeeper")
    assert re.search(r"ValueError in \S+ at .*, from judge at batch.py", service.log)
    assert TEXT not in service.log

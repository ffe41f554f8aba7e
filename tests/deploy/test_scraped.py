"""The dashboards and alerts, on a real Prometheus that scrapes two real workers."""

import json
import math
import re
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from contextlib import contextmanager

from gatekeeper.clock import now_ms
from tests.deploy.boards import HOW_TO_GET_PROMETHEUS, PROMETHEUS, boards, promtool
from tests.support.contracts import document, prop
from tests.support.tools import eventually, free_port, program

LAG = "gatekeeper_consumer_lag_records"


@contextmanager
def prometheus(folder, workers):
    """Yields a function that asks its API."""
    targets = [worker.url.removeprefix("http://") for worker in workers]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(PROMETHEUS / "alerts.yml")],
        "scrape_configs": [{"job_name": "gatekeeper", "static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address, log = f"127.0.0.1:{free_port()}", folder / "prometheus.log"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=samples", f"--web.listen-address={address}"]

    def ask(path, **parameters):
        try:
            with urllib.request.urlopen(
                f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
            ) as reply:
                return json.load(reply)["data"]
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{parameters}: {refusal.read().decode()}") from None

    with log.open("w") as output:
        server = subprocess.Popen([program("prometheus", HOW_TO_GET_PROMETHEUS), *flags], cwd=folder, stderr=output)
    try:
        eventually(lambda: "Server is ready" in log.read_text(), explain=log.read_text)
        yield ask
    finally:
        server.kill()
        server.wait()


def contract(topic, version):
    note = prop("note", quality=[{"id": "notes", "metric": "nullValues", "mustBeLessThan": 50, "unit": "percent"}])
    return document(
        prop("amount", "integer", required=True, logicalTypeOptions={"minimum": 0}),
        prop("at", "timestamp", required=True),
        note,
        topic=topic,
        version=version,
        name="Orders",
        team={"name": "checkout"},
        quality=[{"id": "busy", "metric": "rowCount", "mustBeGreaterThan": 1_000_000}],
        sla=[{"id": "fresh", "property": "freshness", "value": "1h", "element": "Parcel.at"}],
        settings={"window": "1s"},
    )


def choose_variables(ask, board):
    """As Grafana does when the dashboard opens: all values, or else the first."""
    chosen = {"__rate_interval": "1m"}
    for variable in board["templating"]["list"]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], chosen)).groups()
        values = ask(f"label/{label}/values", **{"match[]": series})
        assert values, variable["query"]
        chosen[variable["name"]] = variable["allValue"] if variable.get("includeAll") else values[0]
    return chosen


def filled(query, variables):
    return re.sub(r"\$([a-z_]+)", lambda found: variables[found[1]], query)


def answers(ask, **choices):
    """Each query's series that hold a number, by dashboard, panel and the query's letter."""
    found = {}
    for name, board in boards().items():
        variables = choose_variables(ask, board) | choices
        for panel in board["panels"]:
            for target in panel["targets"]:
                result = ask("query", query=filled(target["expr"], variables))["result"]
                series = [(each["metric"], float(each["value"][1])) for each in result]
                found[name, panel["title"], target["refId"]] = [each for each in series if math.isfinite(each[1])]
                for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
                    assert all(label in labels for labels, _ in series), (panel["title"], label)
    return found


def test_every_query_has_data_and_counts_once_with_two_workers_and_two_majors(stage, tmp_path):
    topic, sent = stage.topic(partitions=2), Counter()
    encode = stage.register(contract(topic, "1.0.0"))
    stage.register(contract(topic, "2.0.0"))

    def send():
        good, bad = (encode({"amount": amount, "at": now_ms(), "note": "n"}) for amount in (1, -1))
        for partition in (0, 1):
            stage.send(topic, good, good, good, bad, partition=partition)
            sent.update(valid=3, rejected=1)

    def owned(worker):
        return [number for number in "01" if worker.metric(LAG, partition=number) is not None]

    first = stage.start("--log-format", "json")
    stage.until(lambda: first.metric("gatekeeper_window_passed") is not None and len(owned(first)) == 2)
    workers = [first, stage.start()]
    with prometheus(tmp_path, workers) as ask:

        def totals(query, label):
            return {each["metric"][label]: float(each["value"][1]) for each in ask("query", query=query)["result"]}

        stage.until(lambda: sorted(map(owned, workers)) == [["0"], ["1"]])
        stage.until(
            lambda: totals("count by (partition) (gatekeeper_consumer_lag_records)", "partition") == {"0": 1, "1": 1}
        )
        deadline = time.monotonic() + 60
        while True:
            send()
            found = answers(ask)
            empty = [key for key, series in found.items() if not series]
            if not empty or time.monotonic() > deadline:
                break
            time.sleep(0.5)
        assert empty == []

        stage.until(lambda: totals("sum by (outcome) (gatekeeper_records_total) > 0", "outcome") == sent)
        assert totals("sum by (field) (gatekeeper_violations_total) > 0", "field") == {"amount": sent["rejected"]}
        assert totals("count by (name) (gatekeeper_contract_info)", "name") == {"Orders": 4}
        found = answers(ask)

        def values(board, title, letter="A"):
            return [value for _, value in found[board, title, letter]]

        labels = {"contract": topic, "topic": topic, "name": "Orders", "owner": "checkout"}
        assert found["fleet", "Contracts by health", "A"] == [(labels, 3)]
        for title in ("Contracts", "Unhealthy topics", "Breached windows", "Owners"):
            assert values("fleet", title) == [1]
        assert values("service", "Workers") == [2]
        assert values("contract", "rowCount", "B") == [1_000_000]
        assert values("contract", "Freshness", "B") == [3600]
        assert len(values("contract", "Live versions")) == len(values("service", "Throughput by worker")) == 2
        assert answers(ask, owner="another")["fleet", "Contracts by health", "A"] == []

        (alert,) = stage.until(lambda: [each for each in ask("alerts")["alerts"] if each["state"] == "firing"])
        assert alert["labels"].items() >= (labels | {"rule": "busy", "severity": "error"}).items()
        assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}

    for worker in workers:
        text = worker.get("/metrics")[1]
        promtool("check", "metrics", text=text)
        assert ("\ngatekeeper_window_" in text) == (owned(worker) == ["0"])
    assert any("broke" in json.loads(line)["message"] for line in first.log.splitlines())

"""A real Prometheus that scrapes real workers, and its answers to the dashboards' queries."""

import json
import math
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

from tests.deploy.boards import HOW_TO_GET_PROMETHEUS, PROMETHEUS, boards
from tests.support.tools import eventually, free_port, program


@contextmanager
def prometheus(folder, workers, rules=PROMETHEUS / "alerts.yml", alertmanagers=()):
    """Yields a function that asks its API."""
    targets = [worker.url.removeprefix("http://") for worker in workers]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": list(alertmanagers)}]}]},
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


def hasty_rules(folder):
    """Only the wait before an alert fires is cut. The rules' own tests cover that."""
    rules = folder / "alerts.yml"
    rules.write_text(re.sub(r"for: \d+m", "for: 2s", (PROMETHEUS / "alerts.yml").read_text()))
    return rules


def choose_variables(ask, board):
    """As Grafana does when the dashboard opens: all values, or else the first."""
    chosen = {"__rate_interval": "5m", "__rate_interval_ms": "300000"}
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

"""The dashboards, the alerts and their pages agree with each other and with the code."""

import re
import runpy

import pytest
from ruamel.yaml import YAML

from gatekeeper.contract.model.rules import PASSING_SEVERITIES
from gatekeeper.service.monitoring.metrics import Metrics
from tests.deploy.boards import GRAFANA, PROMETHEUS, boards, promtool
from tests.support.tools import ROOT

load = YAML(typ="safe").load


def exported():
    """Each metric's type and labels, by its name."""
    return {
        each._name + "_total" * (each._type == "counter"): (each._type, each._labelnames)
        for each in vars(Metrics()).values()
        if hasattr(each, "_labelnames")
    }


def alerts():
    return [rule for group in load(PROMETHEUS / "alerts.yml")["groups"] for rule in group["rules"] if "alert" in rule]


def test_the_reference_lists_exactly_the_metrics_with_their_types_and_labels():
    about_topics, about_workers = (ROOT / "docs/reference/metrics.md").read_text().split("### For a worker")
    listed = {
        name: (kind, (*common, *re.findall(r"`(\w+)`", labels)))
        for text, common in ((about_topics, ("contract", "topic")), (about_workers, ()))
        for name, kind, labels in re.findall(r"^\| `(gatekeeper_\w+)` \| (\w+) \|([^|]*)\|", text, re.MULTILINE)
    }
    assert listed == exported()


def test_alerts_and_dashboards_use_only_metrics_that_exist():
    for file in (PROMETHEUS / "alerts.yml", *GRAFANA.glob("dashboards/*.json")):
        used = {name.removesuffix("_bucket") for name in re.findall(r"(?<!:)\bgatekeeper_\w+", file.read_text())}
        assert used
        assert used <= exported().keys(), file


@pytest.mark.slow
def test_the_alerts_fire_and_resolve_as_their_own_tests_say():
    promtool("check", "config", "--syntax-only", "prometheus.yml")
    promtool("check", "rules", "alerts.yml")
    promtool("test", "rules", "alerts.test.yml")


def test_every_alert_is_seen_firing_with_an_owner_and_seen_quiet_and_has_a_section():
    names = {rule["alert"] for rule in alerts()}
    checks = [each for case in load(PROMETHEUS / "alerts.test.yml")["tests"] for each in case["alert_rule_test"]]
    routable = {
        check["alertname"]
        for check in checks
        for alert in check["exp_alerts"]
        if alert["exp_labels"].keys() >= {"owner", "severity", "side"}
    }
    assert routable == {check["alertname"] for check in checks if not check["exp_alerts"]} == names
    assert set(re.findall(r"^## (Gatekeeper\w+)", (ROOT / "docs/guides/alerts.md").read_text(), re.MULTILINE)) == names


def test_the_rejection_alert_never_blames_a_rule_that_lets_records_pass():
    (alert,) = (rule for rule in alerts() if rule["alert"] == "GatekeeperHighRejectionRatio")
    assert f'severity!~"{"|".join(PASSING_SEVERITIES)}"' in alert["annotations"]["summary"]


def test_the_committed_dashboards_are_what_the_sdk_builds():
    built = runpy.run_path(str(GRAFANA / "generate.py"))["dashboards"]()
    assert built == {file.name: file.read_text() for file in GRAFANA.glob("dashboards/*")}


def test_every_panel_is_described_has_a_unit_and_a_place_and_reads_the_provisioned_source():
    (source,) = load(GRAFANA / "provisioning/datasources/prometheus.yml")["datasources"]
    assert boards().keys() == {"fleet", "contract", "service"}
    for board in boards().values():
        variables, cells = board["templating"]["list"], []
        assert {each["datasource"]["uid"] for each in board["panels"] + variables} == {source["uid"]}
        for panel in board["panels"]:
            assert panel["description"]
            assert panel["fieldConfig"]["defaults"]["unit"]
            x, y, width, height = (panel["gridPos"][key] for key in "xywh")
            assert x + width <= 24
            cells += [(column, row) for column in range(x, x + width) for row in range(y, y + height)]
        assert len(cells) == len(set(cells))
        queries = " ".join(target["expr"] for panel in board["panels"] for target in panel["targets"])
        used = re.findall(r"\$([a-z]+)", queries + " ".join(each["query"] for each in variables))
        assert set(used) == {each["name"] for each in variables}

"""The dashboards, the alerts and their pages agree with each other and with the code."""

import json
import re
import shlex

import pytest
from ruamel.yaml import YAML

from gatekeeper.contract.model.rules import BUILT_IN_RULES, PASSING_SEVERITIES
from gatekeeper.governance.alert_routes import HOLD_ALERTS
from gatekeeper.service.monitoring.metrics import Metrics
from tests.deploy.boards import GRAFANA, PROMETHEUS, boards, generator, promtool
from tests.deploy.files import parse_command
from tests.deploy.scraping import filled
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
    (passing,) = re.findall(r'severity!~"(.*?)"', alert["annotations"]["summary"])
    assert set(passing.split("|")) == {*PASSING_SEVERITIES, "waived"}


def test_the_alerts_that_go_to_both_sides_exist_and_offer_no_waiver_of_a_built_in_rule():
    held, _ = holds = [rule for rule in alerts() if rule["alert"] in HOLD_ALERTS]
    assert {rule["labels"]["side"] for rule in holds} == {"producer"}
    assert f'"^({"|".join(BUILT_IN_RULES)})$"' in held["annotations"]["summary"]


def test_every_alert_about_a_topic_carries_its_support_and_ends_in_a_command():
    checks = [each for case in load(PROMETHEUS / "alerts.test.yml")["tests"] for each in case["alert_rule_test"]]
    seen = [(check["alertname"], each) for check in checks for each in check["exp_alerts"]]
    about_topics = [(name, each) for name, each in seen if "topic" in each["exp_labels"]]

    assert {name for name, each in about_topics if "support" in each["exp_labels"]} == dict(about_topics).keys()
    for _, each in about_topics:
        parse_command(*shlex.split(each["exp_annotations"]["summary"].rpartition("run: gatekeeper ")[2]))


@pytest.mark.slow
def test_a_held_topic_has_its_own_state_and_counts_as_unhealthy(tmp_path):
    panels = {panel["title"]: panel for panel in boards()["fleet"]["panels"]}
    topic = 'contract="c1",topic="orders"'
    series = {
        f'gatekeeper_contract_info{{{topic},name="Orders",owner="checkout"}}': "1",
        f'gatekeeper_topic_held{{{topic},instance="a",rule="schema"}}': "1",
        f'gatekeeper_topic_held{{{topic},instance="b"}}': "0",
        f"gatekeeper_topic_not_judging{{{topic}}}": "1",
    }
    states = [name for name, _ in generator()["HEALTH"]]
    expected = {
        "Contracts by health": {"labels": f'{{{topic},name="Orders",owner="checkout"}}', "value": states.index("Held")},
        "Unhealthy topics": {"labels": "{}", "value": 1},
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": value} for name, value in series.items()],
        "promql_expr_test": [
            {"expr": filled(panels[title]["targets"][0]["expr"], {"owner": ".*"}), "exp_samples": [sample]}
            for title, sample in expected.items()
        ],
    }
    (tmp_path / "held.yml").write_text(json.dumps({"tests": [case]}))

    promtool("test", "rules", tmp_path / "held.yml")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "percent", "state"),
    [
        (None, 2, "Healthy"),
        (None, 10, "Rejecting"),
        (0.01, 2, "Rejecting"),
        (0.2, 10, "Healthy"),
        (0.2, 30, "Rejecting"),
        (0, 0, "Healthy"),
        (0, 1, "Rejecting"),
    ],
)
def test_a_topic_is_rejecting_above_its_error_rate_or_else_above_five_percent(tmp_path, limit, percent, state):
    (panel,) = (each for each in boards()["fleet"]["panels"] if each["title"] == "Contracts by health")
    topic = 'contract="c1",topic="orders"'
    named = f'{{{topic},name="Orders",owner="checkout"}}'
    series = {
        f"gatekeeper_contract_info{named}": "1x10",
        f"gatekeeper_live_majors{{{topic}}}": "1x10",
        f'gatekeeper_records_total{{{topic},outcome="valid"}}': f"0+{100 - percent}x10",
        f'gatekeeper_records_total{{{topic},outcome="rejected"}}': f"0+{percent}x10",
        'gatekeeper_error_rate_limit_ratio{contract="c2",topic="refunds"}': "0.5x10",
    }
    if limit is not None:
        series |= {f'gatekeeper_error_rate_limit_ratio{{{topic},instance="{each}"}}': f"{limit}x10" for each in "ab"}
    check = {
        "expr": filled(panel["targets"][0]["expr"], {"owner": ".*"}),
        "eval_time": "10m",
        "exp_samples": [{"labels": named, "value": [name for name, _ in generator()["HEALTH"]].index(state)}],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "rejecting.yml").write_text(json.dumps({"tests": [case]}))

    promtool("test", "rules", tmp_path / "rejecting.yml")


def test_the_committed_dashboards_are_what_the_sdk_builds():
    built = generator()["dashboards"]()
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

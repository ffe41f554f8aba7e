"""A gauge shows only what is still true."""

import pytest

from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.service.monitoring.metrics import Metrics, TopicMetrics
from tests.support.contracts import custom, document, prop
from tests.support.simulation import major


def version(number, rule="rows", owner="checkout", effective_ms=0, **limit):
    quality = [{"id": rule, "metric": "rowCount", **(limit or {"mustBeGreaterThan": 0})}]
    contract = document(prop("id", required=True), version=number, quality=quality, team={"name": owner})
    return major(contract, effective_ms=effective_ms)


@pytest.fixture
def topic():
    return TopicMetrics(Metrics(), "parcels", "parcels")


def serve(topic, *majors):
    topic.describe(Rulebook(majors, compacted=False))


def fail(topic, live):
    (rule,) = (each for each in live.topic.active_rules(compacted=False) if each.id.endswith("rows"))
    topic.show([Verdict(rule, str(live.contract.version), 0, 1, 0, passed=False)])


def shown(metric, label):
    return {sample.labels[label]: sample.value for family in metric.collect() for sample in family.samples}


def windows(topic):
    return [shown(each, "rule") for each in (topic.all.window_value, topic.all.window_passed, topic.all.window_limit)]


def test_window_gauges_come_with_the_first_verdict_and_go_with_partition_zero(topic):
    serve(topic, first := version("1.0.0", mustBeGreaterThan=5))
    assert windows(topic) == [{}, {}, {}]
    fail(topic, first)
    assert windows(topic) == [{"rows": 0}, {"rows": 0}, {"rows": 5}]
    topic.drop_windows()
    assert windows(topic) == [{}, {}, {}]


def test_a_failed_rule_stops_showing_once_a_major_without_it_takes_effect(topic, monkeypatch):
    monkeypatch.setattr("gatekeeper.service.monitoring.metrics.now_ms", lambda: 999)
    serve(topic, first := version("1.0.0"), version("2.0.0", "other-rows", effective_ms=1000))
    fail(topic, first)
    assert shown(topic.all.window_passed, "rule") == {"rows": 0}
    monkeypatch.setattr("gatekeeper.service.monitoring.metrics.now_ms", lambda: 1000)
    topic.show([])
    assert windows(topic) == [{}, {}, {}]


def test_a_new_limit_replaces_the_old_and_a_range_shows_both_ends(topic):
    for live in (version("1.0.0"), version("1.1.0", mustBeBetween=[5, 9])):
        serve(topic, live)
        fail(topic, live)
    assert shown(topic.all.window_limit, "bound") == {"mustBeBetween.lower": 5, "mustBeBetween.upper": 9}


def test_an_age_goes_when_its_field_becomes_classified(topic):
    def timed(**more):
        fresh = {"property": "freshness", "value": 1, "unit": "min", "element": "Parcel.at"}
        return major(document(prop("at", "timestamp", **more), sla=[fresh]))

    (rule,) = timed().topic.rules
    serve(topic, timed())
    topic.show([Verdict(rule, "1.0.0", 0, 1, 75, passed=False)])
    assert windows(topic)[0] == {rule.id: 75}
    serve(topic, timed(classification="restricted"))
    assert windows(topic)[:2] == [{}, {rule.id: 0}]
    topic.show([Verdict(rule, "1.0.0", 1, 2, 5, passed=True)])
    assert windows(topic)[:2] == [{}, {rule.id: 1}]


def test_all_live_majors_show_the_newest_owner_and_retired_ones_go(topic):
    first, second = version("1.0.0"), version("2.0.0", owner="payments")
    serve(topic, first, second)
    assert shown(topic.all.info, "version").keys() == {"1.0.0", "2.0.0"}
    assert shown(topic.all.info, "owner").keys() == {"payments"}
    fail(topic, second)
    serve(topic)
    assert shown(topic.all.info, "version") == {}
    assert shown(topic.all.enforced, "topic") == {"parcels": 0}
    assert windows(topic) == [{}, {}, {}]


def test_the_key_rules_counter_starts_at_zero(topic):
    contract = document(prop("id"))
    contract["schema"][0]["customProperties"] = custom(key="id", keyFormat="string")
    serve(topic, major(contract))
    samples = (each for family in topic.all.violations.collect() for each in family.samples)
    assert [each.value for each in samples if each.labels["rule"] == "recordKey" and "_total" in each.name] == [0]

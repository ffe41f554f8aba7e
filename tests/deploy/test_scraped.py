"""The dashboards and alerts, on a real Prometheus that scrapes real workers."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from confluent_kafka import TopicPartition

from gatekeeper.clock import now_ms
from tests.deploy.boards import promtool
from tests.deploy.scraping import answers, hasty_rules, prometheus
from tests.support.contracts import document, prop

LAG = "gatekeeper_consumer_lag_records"
# These need a reference or a service level. The first test's contract has none, and the second's has them all.
ONLY_IF_STATED = {
    ("contract", title, letter)
    for title, letters in {
        "Error rate": "AB",
        "Throughput": "AB",
        "Unverified references": "A",
        "Wait for a parent": "A",
        "Parents known": "A",
        "Parents whole": "A",
        "Retention": "A",
        "Milestones": "A",
    }.items()
    for letter in letters
}


def contract(topic, version, least=0, **settings):
    nulls = {"id": "notes", "metric": "nullValues", "mustBeLessThan": 50, "unit": "percent"}
    note = prop("note", quality=[nulls], logicalTypeOptions={"maxLength": 9})
    # A key gives the disk's panel data. It only warns, so the workers still share the topic's partitions.
    key = prop("id", quality=[{"metric": "duplicateValues", "mustBe": 0, "severity": "warning"}])
    return document(
        key,
        prop("amount", "integer", required=True, logicalTypeOptions={"minimum": least}),
        prop("at", "timestamp", required=True),
        note,
        topic=topic,
        version=version,
        name="Orders",
        team={"name": "checkout"},
        quality=[{"id": "busy", "metric": "rowCount", "mustBeGreaterThan": 1_000_000}],
        sla=[{"id": "fresh", "property": "freshness", "value": "1h", "element": "Parcel.at"}],
        settings={"window": "1s", **settings},
    )


def test_every_query_has_data_and_counts_once_with_two_workers_and_three_majors(stage, tmp_path):
    topic, sent = stage.topic(partitions=2), Counter()
    encode = stage.register(contract(topic, "1.0.0"))
    stage.register(contract(topic, "2.0.0"))
    stage.register(contract(topic, "3.0.0", least=2, effectiveFrom="2100-01-01"))

    def send():
        for partition in (0, 1):
            records = ({"id": uuid4().hex, "amount": amount, "at": now_ms(), "note": "n"} for amount in (1, 1, 1, -1))
            stage.send(topic, *map(encode, records), partition=partition)
            sent.update(valid=3, rejected=1)

    def owned(worker):
        return [number for number in "01" if worker.metric(LAG, partition=number) is not None]

    first = stage.start("--log-format", "json")
    stage.until(lambda: first.metric("gatekeeper_window_passed") is not None and len(owned(first)) == 2)
    # No record breaks this rule, so its waiver gives that panel data and changes no count.
    waived = stage.command("waive", topic, "--rule", "note.maxLength", "--for", "1h", "--reason", "a test")
    assert waived.returncode == 0, waived.stderr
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
            empty = {key for key, series in found.items() if not series}
            if empty <= ONLY_IF_STATED or time.monotonic() > deadline:
                break
            time.sleep(0.5)
        assert empty == ONLY_IF_STATED

        stage.until(lambda: totals("sum by (outcome) (gatekeeper_records_total) > 0", "outcome") == sent)
        assert totals("sum by (field) (gatekeeper_violations_total) > 0", "field") == {"amount": sent["rejected"]}
        assert totals("count by (name) (gatekeeper_contract_info)", "name") == {"Orders": 6}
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
        assert (len(values("contract", "Live versions")), len(values("service", "Throughput by worker"))) == (3, 2)
        ((moved, _),) = found["contract", "Records by major and schema", "A"]
        ((foreseen, share),) = found["contract", "What a coming major would reject", "B"]
        assert (moved["major"], foreseen, share) == ("2", {"major": "3", "rule": "amount.minimum"}, pytest.approx(1))
        assert found["contract", "Hold", "A"] == [({}, 0)]
        assert values("contract", "Hold and retention used") == [0]
        ((waiver, end_ms),) = found["contract", "Waivers", "A"]
        assert (waiver, end_ms) == ({"rule": "note.maxLength"}, pytest.approx(now_ms() + 3_600_000, abs=400_000))
        assert answers(ask, owner="another")["fleet", "Contracts by health", "A"] == []

        def firing():
            alerts = [each["labels"] for each in ask("alerts")["alerts"] if each["state"] == "firing"]
            return sorted(alerts, key=lambda each: each["alertname"]) if len(alerts) > 1 else None

        waiver, window = stage.until(firing)
        assert waiver.items() >= (labels | {"rule": "note.maxLength", "severity": "info"}).items()
        assert window.items() >= (labels | {"rule": "busy", "severity": "error"}).items()
        assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}

    for worker in workers:
        text = worker.get("/metrics")[1]
        promtool("check", "metrics", text=text)
        assert ("\ngatekeeper_window_" in text) == (owned(worker) == ["0"])
    assert any("broke" in json.loads(line)["message"] for line in first.log.splitlines())


def test_references_and_service_levels_fill_their_panels_and_alert(stage, tmp_path):
    day, end_of_life = 86_400, datetime(2040, 1, 1, tzinfo=UTC).timestamp()
    orders, customers = stage.topic("-orders", retention_ms=day * 1000), stage.topic("-customers", retention_ms=-1)
    promises = document(
        prop("customer", required=True, relationships=[{"to": "Customer.id"}]),
        topic=orders,
        name="Orders",
        sla=[
            {"property": "errorRate", "value": 1, "unit": "percent"},
            {"property": "throughput", "value": 10, "unit": "per second"},
            {"property": "retention", "value": 3, "unit": "d"},
            {"property": "endOfLife", "value": "2040-01-01"},
        ],
        settings={"window": "1s"},
    )
    promises["schema"].append(
        {"name": "Customer", "physicalName": customers, "properties": [prop("id", required=True)]}
    )
    encode = stage.register(promises)
    # With a parent deleted, no orphan can be proven.
    stage.send(customers, b"deleted")
    (deletion,) = stage.admin.delete_records([TopicPartition(customers, 0, 1)]).values()
    deletion.result()

    worker = stage.start()
    with prometheus(tmp_path, [worker], hasty_rules(tmp_path)) as ask:

        def all_filled():
            stage.send(orders, encode({"customer": "unknown"}))
            found = answers(ask, topic=orders)
            return found if all(found[key] for key in ONLY_IF_STATED) else None

        def firing():
            alerts = [each["labels"] for each in ask("alerts")["alerts"] if each["state"] == "firing"]
            return {(each["alertname"], each["topic"]) for each in alerts if "topic" in each}

        stage.until(lambda: ask("query", query="gatekeeper_contract_info")["result"])
        found = stage.until(all_filled)

        def values(title, letter="A"):
            return [value for _, value in found["contract", title, letter]]

        assert (values("Error rate"), values("Error rate", "B"), values("Throughput", "B")) == ([0], [1], [10])
        assert values("Parents known") == values("Parents whole") == [0]
        retention = {labels["retention"]: value for labels, value in found["contract", "Retention", "A"]}
        assert retention == {"promised": 3 * day, "configured": day}
        assert found["contract", "Milestones", "A"] == [({"major": "1", "milestone": "endOfLife"}, end_of_life * 1000)]
        recorded = f'topic:gatekeeper_rejection_limit:ratio{{topic="{orders}"}}'
        limits = stage.until(lambda: ask("query", query=recorded)["result"])
        assert [float(each["value"][1]) for each in limits] == [0.01]

        stage.until(
            lambda: firing() >= {("GatekeeperReferenceUnverified", orders), ("GatekeeperRetentionTooShort", orders)}
        )
        assert ("GatekeeperRetentionTooShort", customers) not in firing()
        assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}

    promtool("check", "metrics", text=worker.get("/metrics")[1])

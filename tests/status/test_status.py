"""`gatekeeper status`, on real Kafka and from what it would read there."""

import json
from dataclasses import replace

import pytest

from gatekeeper.controls.reports import STALE_MS, TopicReport, VerdictReport, WorkerReport
from gatekeeper.kafka.positions import GroupPosition
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.status.contracts import contract_statuses
from gatekeeper.status.fleet import Fleet
from gatekeeper.status.report import fleet_report
from tests.service.holds.parcels import BAD, GOOD, RULE, Parcels
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.simulation import T0

ROWS = {"id": "busy", "metric": "rowCount", "mustBeGreaterThan": 1000}


def test_it_is_right_for_the_whole_group_after_restarts_and_with_no_worker(stage, cli):
    parcels = Parcels(stage, cli, contract={"quality": [ROWS], "settings": {"window": "1s", "grace": "1s"}})
    parcels.register("2.0.0", least=1)
    stage.retire(parcels.topic, 1)
    drifting = stage.topic("-json")
    stage.register(document(prop("id"), topic=drifting, servers=JSON_SERVERS, id="notes"))
    stage.send(drifting, b'{"id": "a", "new": 1}')
    before = parcels.status()
    assert (before["state"], before["mode"], before["totals"]) == ("unknown", None, None)

    parcels.send(*[GOOD] * 6, BAD)
    workers = [stage.start(), stage.start()]
    stage.until(lambda: [each.holds(parcels.topic) for each in workers] == [1, 1])
    parcels.send(GOOD, BAD)
    stage.send(parcels.topic, None, key="9")
    totals = {"valid": 7, "rejected": 2, "tombstones": 1}

    def is_settled():
        found = parcels.status()
        return found["state"] == "flowing" and found["verdicts"] and found["totals"].items() >= totals.items()

    stage.until(is_settled)
    overview = cli("status", **stage.variables).out
    row = f"{parcels.topic} 2.0.0 depot {parcels.topic} enforce flowing 0 20% {RULE}, busy"
    assert row.split() in [line.split() for line in overview.splitlines()]
    assert "has 2 workers running" in overview

    for worker in workers:
        worker.stop()
    parcels.send(GOOD, GOOD, GOOD)
    stopped = parcels.status()
    assert (stopped["state"], stopped["mode"], stopped["lag"]) == ("unknown", "enforce", 3)
    assert stopped["totals"].items() >= totals.items()
    assert stopped["dead_letters"] == {"open": 2, "replayed": 0, "dismissed": 0}
    assert not stopped["verdicts"][-1]["passed"]
    text = parcels.run("status").out
    assert f"no worker of the group {stage.name} is running" in text
    assert ["1.0.0", "retired"] in [line.split()[:2] for line in text.splitlines()]
    assert f"run: gatekeeper drift {drifting}" in cli("status", "notes", **stage.variables).out

    # The state topic has the totals too, so they outlast the group's offsets.
    stage.admin.delete_consumer_groups([stage.name])[stage.name].result()
    stage.catch_up()
    assert parcels.status()["totals"].items() >= (totals | {"valid": 10}).items()
    unknown = cli("status", "note", **stage.variables)
    assert (unknown.code, "did you mean 'notes'" in unknown.err) == (2, True)


def history(*contracts):
    entries = (
        Entry(
            kind="release",
            id="parcels",
            version=each["version"],
            after=number,
            time_ms=T0 + number,
            text=json.dumps(each),
            schema_ids={"parcels": 1},
        )
        for number, each in enumerate(contracts)
    )
    return ContractHistory.of("gatekeeper.contract.parcels", enumerate(entries, 1))


def worker(state="flowing", partitions=1, age_ms=0, mode="enforce"):
    topics = {"parcels": TopicReport(mode=mode, partitions=partitions, state=state)}
    return WorkerReport(name="-w1", host="h", time_ms=T0 - age_ms, controls_offset=0, topics=topics)


POSITIONS = {"parcels": {number: GroupPosition(range(5, 10), 2, "anyone's text") for number in range(2)}}
FLEET = Fleet("g", T0, [history(document(prop("id"), team={"name": "depot"}))], {"parcels": 2}, POSITIONS, {}, [], {})


def report(**changes):
    fleet = replace(FLEET, **changes)
    return fleet_report(fleet, contract_statuses(fleet), is_detailed=True)


@pytest.mark.parametrize(
    ("workers", "state"),
    [
        ([worker(), worker()], "flowing"),
        ([worker(), worker(age_ms=STALE_MS)], "unknown"),
        ([worker(partitions=2, age_ms=STALE_MS)], "unknown"),
        ([worker(), worker("not judging")], "not judging"),
        ([worker("paused", partitions=0)], "paused"),
        ([worker("paused", partitions=0, mode="observe"), worker(partitions=2)], "flowing"),
    ],
)
def test_a_topic_flows_only_if_fresh_reports_cover_all_its_partitions(workers, state):
    ((topic,),) = (each["topics"] for each in report(workers=workers)["contracts"])
    assert (topic["state"], topic["lag"], topic["totals"]) == (state, 10, None)


def test_an_entry_that_names_no_owner_is_parsed_and_stale_reports_mean_no_worker():
    found = report(workers=[worker(age_ms=STALE_MS)])
    assert (found["contracts"][0]["owner"], found["workers"]) == ("depot", [])
    assert found["notes"] == ["no worker of the group g is running, or those that are have stopped reporting"]


def test_a_verdict_goes_with_its_rule_and_its_measure_with_its_fields_classification():
    total = {"id": "total", "type": "sql", "query": "SELECT SUM(cents) FROM {object}", "mustBeGreaterThan": 50}
    versions = history(
        document(prop("cents", "integer"), quality=[ROWS, total]),
        document(prop("cents", "integer", classification="secret"), quality=[total], version="1.1.0"),
    )
    verdicts = [
        VerdictReport(topic="parcels", rule=rule, start_ms=0, end_ms=1, value=42, passed=False)
        for rule in ("busy", "total")
    ]
    (topic,) = report(histories=[versions], verdicts={"parcels": verdicts})["contracts"][0]["topics"]
    assert [each["rule"] for each in topic["failing_rules"]] == ["total"]
    assert [(each["rule"], each["value"]) for each in topic["verdicts"]] == [("total", None)]

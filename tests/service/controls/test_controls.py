"""`pause`, `resume` and `waive`, with real workers on real Kafka."""

import json
import signal

import pytest

from tests.service.holds.parcels import BAD, GOOD, RULE, Parcels
from tests.service.monitoring.browser import Page
from tests.support.contracts import document, prop

WAIVER_END = "gatekeeper_waiver_end_timestamp_seconds"


def test_a_pause_reaches_every_worker_and_one_that_has_not_applied_it_is_named(stage, cli):
    parcels, other = Parcels(stage, cli), Parcels(stage, cli, "-other")
    assert "no worker of the group" in parcels.run("pause", "--reason=<b>disk</b> swap").err
    parcels.send(*[GOOD] * 10)
    other.send(GOOD)
    workers = [stage.start(GATEKEEPER_KAFKA__SESSION_TIMEOUT_MS="45000") for _ in range(2)]
    stage.until(lambda: [each.holds(parcels.topic) + each.holds(other.topic) for each in workers] == [2, 2])
    other.until_routed()
    status = parcels.status()
    assert (parcels.numbers("valid"), status["state"], status["lag"]) == ([], "paused", 10)
    assert "<b>disk</b> swap (by " in Page(workers[0].get("/")[1]).text

    resumed = parcels.run("resume")
    assert ("Applied by 2 workers" in resumed.out, resumed.err) == (True, "")
    parcels.until_routed()
    assert "Applied by 2 workers" in parcels.run("pause", "--reason=again").out
    parcels.send(GOOD, GOOD)
    other.send(GOOD, GOOD)
    other.until_routed()
    assert len(parcels.numbers("valid")) == 10

    workers[1].process.send_signal(signal.SIGSTOP)
    resumed = parcels.run("resume")
    workers[1].process.send_signal(signal.SIGCONT)
    assert "Applied by 1 worker " in resumed.out
    assert "warning: not applied within 5 s by " in resumed.err
    parcels.until_routed()
    assert "has no pause and no hold" in parcels.run("resume").out
    assert [(each["action"], each["reason"]) for each in parcels.status()["controls"]] == [
        ("paused", "again"),
        ("resumed", ""),
    ]
    assert f"check --group; did you mean '{stage.name}'" in parcels.run("resume", f"--group={stage.name}x").err


def test_a_waived_rule_shows_everywhere_and_blocks_again_when_the_waiver_ends(stage, cli):
    parcels = Parcels(stage, cli, partitions=1)
    worker = stage.start().ready()

    def rejected_after(*weights):
        parcels.send(*weights)
        parcels.until_routed()
        return parcels.numbers("dlq")

    assert rejected_after(BAD) == [0]
    parcels.run("waive", "--rule", RULE, "--for", "1 hour", "--reason", "scale is off")
    assert rejected_after(BAD) == [0]
    stage.until(lambda: worker.metric("gatekeeper_violations_total", rule=RULE, severity="waived") == 1)
    assert worker.metric(WAIVER_END, rule=RULE)
    for said in (worker.log, Page(worker.get("/")[1]).text, cli("status", **stage.variables).out):
        assert "waived until" in said
        assert "scale is off" in said
    assert "would send 1 of 1" in cli("dlq", "replay", parcels.topic, "--dry-run", **stage.variables).out
    assert "waived until" in cli("dlq", "list", parcels.topic, **stage.variables).err

    parcels.run("waive", "--rule", RULE, "--withdraw")
    assert rejected_after(BAD) == [0, 2]
    assert "has no waiver" in parcels.run("waive", "--rule", RULE, "--withdraw", code=2).err
    parcels.run("waive", "--rule", RULE, "--for", "3s", "--reason", "briefly")
    stage.until(lambda: worker.log.count("has ended") == 2)
    assert (rejected_after(BAD), worker.metric(WAIVER_END)) == ([0, 2, 3], None)


def test_a_worker_waits_for_a_control_that_it_cannot_read_and_goes_on_without_a_controls_topic(stage, cli):
    parcels = Parcels(stage, cli)
    parcels.send(GOOD)
    stage.catch_up()
    stage.send(f"gatekeeper.{stage.name}.controls", b'{"format": 2}', key=f"{parcels.topic}/pause")
    parcels.send(GOOD, *[BAD] * 200)
    assert "its control pause is in an unknown format" in stage.catch_up().log
    assert parcels.numbers("valid") == [0]

    absent = {f"GATEKEEPER_TOPIC_NAMES__{kind}": f"{{group}}-absent-{kind}" for kind in ("CONTROLS", "STATUS")}
    log = stage.catch_up("--no-create-topics", GATEKEEPER_HOLD_ABOVE="50%", **absent).log
    assert "the controls check is skipped" in log
    assert f"except that {parcels.topic} is held" in log
    assert (parcels.numbers("valid"), parcels.numbers("dlq")) == ([0, 1], [])
    assert "doesn't exist" in cli("pause", "misspelt", "--reason=x", **stage.variables).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("waive parcels --rule schema --for 1h --reason x", "the service's own rules"),
        ("waive parcels --rule id.uniqe --for 1h --reason x", "did you mean 'id.unique'"),
        ("waive parcels --rule rowCount --for 1h --reason x", "blocks no record"),
        ("waive parcels --rule nonesuch --rule id.unique --for 1h --reason x", "has the rule nonesuch"),
        ("waive other --rule id.unique --for 1h --reason x", "no live contract"),
        ("waive parcels --rule id.unique --reason x", "needs an end and a reason"),
        ("waive parcels --rule id.unique --for 1h", "needs an end and a reason"),
        ("waive parcels --rule id.unique --for 60 --reason x", "is not a duration"),
        ("waive parcels --rule id.unique --for 31d --reason x", "at most 30d"),
        ("waive parcels --rule id.unique --for 1h --withdraw", "takes no --for"),
        ("pause parcels --reason=", "must say why"),
        (f"pause parcels --reason={'x' * 501}", "at most 500"),
        ("resume a/b", "is not a topic name"),
    ],
)
def test_a_wrong_control_is_refused_before_kafka_is_asked(cli, sandbox_url, tmp_path, arguments, cause):
    contract = document(prop("id", unique=True), quality=[{"metric": "rowCount", "mustBeGreaterThan": 0}])
    (tmp_path / "c.odcs.yaml").write_text(json.dumps(contract))
    assert cli("register", "c.odcs.yaml", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    refused = cli(*arguments.split(), GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert (refused.code, cause in refused.err) == (2, True), refused.err

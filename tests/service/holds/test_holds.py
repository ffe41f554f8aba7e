"""Holds, with real workers on real Kafka."""

import shlex

import pytest
from confluent_kafka import TopicPartition

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import epoch_ms
from tests.service.holds.parcels import BAD, GOOD, LIGHT, RULE, Parcels
from tests.service.monitoring.browser import Page
from tests.support.simulation import HOUR, MINUTE


def test_the_drill_a_strict_major_holds_the_topic_and_retiring_it_loses_and_reorders_nothing(stage, cli):
    parcels = Parcels(stage, cli, partitions=4)
    workers = [stage.start(), stage.start()]
    stage.until(lambda: [each.holds(parcels.topic) for each in workers] == [2, 2])
    with parcels.streaming(LIGHT, per_second=100):
        stage.read_at_least(f"{parcels.topic}.valid", 100)
        parcels.register("2.0.0")
        stage.until(lambda: all(map(parcels.is_held, workers)))
        flowed = parcels.numbers("valid")
        status = stage.until(lambda: (found := parcels.status())["lag"] > 200 and found)
        page = Page(workers[0].get("/")[1]).text
        assert parcels.numbers("valid") == flowed
        parcels.run("retire", "--major=2")
        stage.until(lambda: not any(map(parcels.is_held, workers)))
    parcels.until_routed()

    assert len(parcels.numbers("dlq")) <= 10
    assert (status["state"], status["hold"]["rule"], status["hold"]["major"]) == ("held", RULE, "2")
    for said in (page, workers[0].log, " ".join(status["hold"]["ways_out"].values())):
        assert f"gatekeeper retire --major=2 {parcels.topic}" in said
        assert f"gatekeeper waive --rule={RULE} --for=1h --reason=TEXT --group={stage.name} {parcels.topic}" in said
        assert f"gatekeeper resume --group={stage.name} {parcels.topic}" in said


def test_at_ten_records_a_second_at_most_ten_become_dead_letters_and_a_few_never_hold(stage, cli):
    new, few = Parcels(stage, cli, "-new", partitions=3), Parcels(stage, cli, "-few")
    thin = Parcels(stage, cli, "-thin", partitions=30)
    dated = Parcels(stage, cli, "-dated", partitions=4)
    dated.send(*[GOOD] * 6000, *[BAD] * 2000, timestamp=now_ms())
    thin.send(*[GOOD] * 60, *[BAD] * 90, *[GOOD] * 900)
    worker = stage.start(GATEKEEPER_HOLD_ABOVE="50%").ready()
    few.send(*[BAD] * 20)
    with new.streaming(BAD, per_second=10):  # With no good record before them, it takes all of 100.
        stage.until(lambda: new.is_held(worker))
    few.until_routed()
    assert len(new.numbers("dlq")) <= 10
    assert [each.is_held(worker) for each in (few, thin, dated)] == [False, True, True]
    assert len(dated.numbers("dlq")) <= 10


def test_a_hold_survives_restarts_and_its_records_are_judged_again_whatever_their_timestamps(stage, cli):
    fixed, waived, keyed = (Parcels(stage, cli, suffix) for suffix in ("-fixed", "-waived", "-keyed"))
    for each in (fixed, waived):
        each.register("2.0.0")
        each.send(*[GOOD] * 50, *[LIGHT] * 300, *[GOOD] * 1000)
    keyed.register("2.0.0", least=0, unique=True)
    keyed.send(*[GOOD] * 300, parcel="the same")
    held = f"except that {fixed.topic} is held, {keyed.topic} is held, {waived.topic} is held"
    assert held in stage.catch_up().log
    before = fixed.numbers("valid")
    assert 40 <= len(before) <= 50

    fixed.register("3.0.0", least=50)  # No better, so it holds again.
    assert held in stage.catch_up().log
    assert fixed.numbers("valid") == before
    assert fixed.status()["hold"]["major"] == "3"

    _, *show = shlex.split(fixed.status()["hold"]["ways_out"]["to see a held record"])
    assert "found 5" in cli(*show, **stage.variables).out

    fixed.register("4.0.0", least=1)
    assert "needs no resume" in fixed.run("resume").out
    for each, rule in ((waived, RULE), (keyed, "id.unique")):
        each.run("waive", f"--rule={rule}", "--for=1h", "--reason=being fixed")
    assert "except" not in stage.catch_up().log
    for each in (fixed, waived, keyed):
        assert each.numbers("valid") == each.sent
    assert waived.status()["failing_rules"] == [{"rule": RULE, "violations": 300, "waived": True}]


def test_resume_accepts_a_flood_and_only_one_that_follows_a_fall_holds_again(stage, cli):
    parcels = Parcels(stage, cli)
    worker = stage.start(GATEKEEPER_TOPICS=f'{{"{parcels.topic}": {{"hold_above": "20%"}}}}')
    parcels.send(*[BAD, GOOD, GOOD] * 100)
    stage.until(lambda: parcels.is_held(worker) and parcels.status()["hold"])
    parcels.run("pause", "--reason=looking")
    assert "but it is held" in parcels.run("resume").out
    assert parcels.is_held(worker)
    assert "no longer held" in parcels.run("resume", "--reason=the producer is wrong").out
    for weights in ([], [BAD] * 300, [GOOD] * 30, [BAD] * 300):
        parcels.send(*weights)
        parcels.until_routed()
    worker.stop()
    parcels.send(*[BAD] * 200)
    worker = stage.start(GATEKEEPER_HOLD_ABOVE="20%")
    parcels.until_routed()
    accepted = len(parcels.numbers("dlq"))
    assert accepted == 900

    parcels.send(*[GOOD] * 150, *[BAD] * 150)
    stage.until(lambda: parcels.is_held(worker))
    assert len(parcels.numbers("dlq")) <= accepted + 10


def test_what_is_no_flood_of_the_whole_topic_flows_though_a_worker_sees_nothing_else(stage, cli):
    skewed, audited = Parcels(stage, cli, "-skewed", partitions=4), Parcels(stage, cli, "-audited")
    straggling = Parcels(stage, cli, "-straggling")
    topics = f'{{"{skewed.topic}": {{"hold_above": "40%"}}, "{audited.topic}": {{"mode": "audit"}}}}'
    for each in (audited, straggling):
        each.register("2.0.0")
    audited.send(*[LIGHT] * 300)
    straggling.send(*[BAD] * 300)  # The older major would reject them too.
    skewed.send(GOOD, GOOD, GOOD, GOOD, timestamp=now_ms() + 50 * MINUTE)  # They mislead a search by time.
    skewed.send(*[BAD, GOOD, GOOD, GOOD] * 3000)
    workers = [stage.start(GATEKEEPER_TOPICS=topics) for _ in range(2)]
    stage.until(lambda: [each.holds(skewed.topic) for each in workers] == [2, 2])
    skewed.send(*[BAD, GOOD, GOOD, GOOD] * 500)
    skewed.until_routed()
    for number in range(400):  # The bad partition's producer has a wrong clock too.
        skewed.send(GOOD if number % 4 else BAD, timestamp=now_ms() - (0 if number % 4 else 10 * MINUTE))
    skewed.until_routed()
    straggling.until_routed()
    stage.read_at_least(f"{audited.topic}.dlq", 300)
    assert not any("is held" in each.log for each in workers)


def test_a_hold_ends_before_retention_or_at_its_maximum_and_a_pause_shows_how_near_retention_is(stage, cli):
    aging = Parcels(stage, cli, "-aging", retention_ms=HOUR)
    growing = Parcels(stage, cli, "-growing", partitions=1, retention_bytes=100_000)
    limited, paused = Parcels(stage, cli, "-limited"), Parcels(stage, cli, "-paused", retention_ms=HOUR)
    paused.run("pause", "--reason=maintenance")
    with stage.open_transaction(paused.topic) as upstream:
        for _ in range(150):
            upstream.produce(paused.topic, b"aborted", partition=0)
        upstream.flush()
        upstream.abort_transaction()
    paused.send(GOOD, timestamp=now_ms() - 45 * MINUTE)
    aging.send(*[BAD] * 200, timestamp=now_ms() - 24 * MINUTE)
    for each in (growing, limited):
        each.send(*[BAD] * 200)
    topics = f'{{"{limited.topic}": {{"max_hold": "3s"}}}}'
    worker = stage.start(GATEKEEPER_HOLD_ABOVE="50%", GATEKEEPER_TOPICS=topics)

    def used(what, parcels):
        return stage.until(lambda: worker.metric(f"gatekeeper_{what}_used_ratio", topic=parcels.topic))

    assert used("retention", paused) == pytest.approx(0.75, abs=0.04)
    assert used("retention", aging) == pytest.approx(0.4, abs=0.04)
    assert used("hold", aging) == pytest.approx(0.8, abs=0.08)
    assert 0.1 < used("retention", growing) < 0.2
    limited.until_routed()
    assert (aging.is_held(worker), growing.is_held(worker)) == (True, True)

    growing.send(*[BAD] * 500)
    growing.until_routed()
    worker.stop()
    stage.configure(aging.topic, retention_ms=45 * MINUTE)
    assert f"except that {paused.topic} is paused\n" in stage.catch_up(GATEKEEPER_HOLD_ABOVE="50%").log
    assert aging.numbers("dlq") == aging.sent
    endings = [each.status()["controls"][-1]["reason"] for each in (aging, growing, limited)]
    assert endings == [
        *["its records have used half of the topic's retention"] * 2,
        "it has lasted 3s, which is max_hold",
    ]


def test_the_windows_of_a_held_or_paused_topic_close_later_with_the_same_verdicts(stage, cli):
    windows = {
        "quality": [{"metric": "rowCount", "mustBeGreaterThan": 60}],
        "settings": {"window": "1s", "grace": "1s"},
    }
    free, held, paused = topics = [Parcels(stage, cli, each, contract=windows) for each in ("-a", "-b", "-c")]
    held.register("2.0.0")
    worker = stage.start().ready()
    stage.until(lambda: len({each["topic"] for each in stage.verdicts()}) == 3)
    paused.run("pause", "--reason=maintenance")
    start_ms = now_ms() // 1000 * 1000
    for each in topics:
        each.send(*[LIGHT] * 150, timestamp=start_ms + 999)
        each.send(*[LIGHT] * 50, timestamp=start_ms + 1001)

    def verdicts(parcels):
        own = (each for each in stage.verdicts() if each["topic"] == parcels.topic and each["value"])
        return [(each["window_end"], each["value"], each["passed"]) for each in own]

    stage.until(lambda: len(verdicts(free)) == 2 and held.is_held(worker))
    assert verdicts(held) == verdicts(paused) == []
    held.run("waive", f"--rule={RULE}", "--for=1h", "--reason=too strict")
    paused.run("resume")
    stage.until(lambda: len(verdicts(held)) == len(verdicts(paused)) == 2)
    assert verdicts(held) == verdicts(paused) == verdicts(free)
    assert [each[1:] for each in verdicts(free)] == [(150, True), (50, False)]


def test_what_came_before_neither_hides_a_flood_nor_makes_one(stage, cli):
    waived, paused, emptied = topics = [Parcels(stage, cli, each, 1) for each in ("-waived", "-paused", "-emptied")]
    worker = stage.start(GATEKEEPER_HOLD_ABOVE="50%", GATEKEEPER_TOPICS=f'{{"{paused.topic}": {{"max_hold": "8s"}}}}')
    for each in topics:
        each.send(*[BAD] * 200)
    stage.until(lambda: paused.is_held(worker))
    paused.run("pause", "--reason=to gain time")
    stage.until(lambda: waived.status()["hold"] and emptied.status()["hold"])

    # Its held records are deleted, and the worker still has them.
    (deleted,) = stage.admin.delete_records([TopicPartition(emptied.topic, 0, 200)]).values()
    deleted.result(30)
    emptied.run("resume")
    emptied.until_routed()
    emptied.send(*[BAD] * 200)
    stage.until(lambda: emptied.is_held(worker))

    # Records that passed under a waiver were no flood, and after them the share has fallen.
    waived.run("resume")
    waived.until_routed()
    waived.run("waive", f"--rule={RULE}", "--for=1h", "--reason=for now")
    waived.send(*[BAD] * 500)
    waived.until_routed()
    waived.run("waive", f"--rule={RULE}", "--withdraw")
    waived.send(*[BAD] * 6, *[GOOD] * 120)
    waived.until_routed()
    waived.send(*[BAD] * 200)
    stage.until(lambda: waived.is_held(worker))

    held_ms = epoch_ms(paused.status()["hold"]["time"])
    stage.until(lambda: now_ms() > held_ms + 9_000)
    paused.run("resume")
    paused.until_routed()
    *_, resumed, ended = (epoch_ms(each["time"]) for each in paused.status()["controls"])
    assert ended - resumed >= 8_000

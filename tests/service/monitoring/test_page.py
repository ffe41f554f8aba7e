"""What the status page tells whoever is on call."""

import pytest

from gatekeeper.service.monitoring import board as boards
from gatekeeper.service.monitoring.chart import HEIGHT, chart
from gatekeeper.service.monitoring.page import DETAILED_TOPICS, render
from gatekeeper.service.monitoring.summary import Alarm, summaries
from tests.service.monitoring.browser import Page
from tests.service.monitoring.desk import ROWS, WINDOWS, Desk, new_board, parcels
from tests.support.contracts import document, prop
from tests.support.simulation import MINUTE, SECOND, T0, major

GOOD, LIGHT, LOWER = {"grams": 5, "code": "A"}, {"grams": -7, "code": "A"}, {"grams": 5, "code": "abc"}


def state(desk):
    return summaries([desk.topic.snapshot], desk.now)[0].state


def violations_of(desk, field):
    (found,) = (each for rule, each in desk.topic.snapshot.violations.items() if field in rule)
    return found


def test_one_row_says_which_contract_which_rule_since_when_and_whose():
    desk = Desk(parcels("trial", quality=[]), partitions=2)
    desk.now += 5 * SECOND
    _, (rule,) = desk.broken(GOOD, LIGHT, partition=1, offset=40, at=T0 + SECOND)
    desk.now += 3 * MINUTE

    text = desk.page().text

    assert f"violated trial 1.0.0 trial depot audit {rule} 00:00:05 3 min ago 2 1" in text
    assert (
        "00:00:01 partition 1, offset 41 grams must be at least 1 "
        "gatekeeper dlq show trial --partition 1 --offset 41 --group=night-shift"
    ) in text
    assert "In audit mode nothing is held back" in text
    assert "Counts are this worker's" in text
    assert "verdicts appear on the worker that holds its partition 0" in text


def test_the_coverage_matrix_counts_each_kind_of_promise_and_marks_gaps():
    text = (
        Desk(document(prop("grams", "integer", required=True), quality=[ROWS | {"dimension": "coverage"}])).page().text
    )

    assert "blocked per record counted per record judged per window watched only written" in text
    assert "accuracy gap · · · · · completeness 1 · · · ·" in text
    assert "coverage · · 1 · ·" in text


def test_trouble_ends_after_a_quiet_spell_and_a_new_run_has_its_own_start():
    desk = Desk(parcels(quality=[]))
    for minutes in (0, 4):
        desk.now = T0 + minutes * MINUTE
        desk.send(LIGHT)
    assert (state(desk), violations_of(desk, "grams").since_ms) == (Alarm.VIOLATED, T0)

    desk.now += boards.QUIET_MS
    assert state(desk) is Alarm.OK

    desk.send(LIGHT)
    assert (violations_of(desk, "grams").since_ms, violations_of(desk, "grams").count) == (desk.now, 3)


def test_a_flood_keeps_only_the_newest_examples_and_does_not_bury_a_rare_rule():
    desk = Desk(parcels())
    desk.send(LOWER, *[LIGHT] * 500)
    desk.send(LIGHT)

    assert [each.offset for each in violations_of(desk, "grams").examples] == [501, 500, 499]
    assert [each.offset for each in violations_of(desk, "code").examples] == [0]


def test_a_flood_is_searched_at_most_once_in_five_seconds():
    desk, newest = Desk(parcels()), []
    for seconds in (0, 4, 5):
        desk.now = T0 + seconds * SECOND
        desk.send(LOWER, *[LIGHT] * 199)
        newest.append(violations_of(desk, "code").examples[0].offset)

    assert newest == [0, 0, 400]


def test_a_warning_is_counted_and_says_why_it_has_no_example():
    rule = {"id": "named", "metric": "nullValues", "mustBe": 0, "severity": "warning"}
    desk = Desk(document(prop("code", quality=[rule])))
    desk.send({"code": None})

    assert (state(desk), desk.topic.snapshot.rejected) == (Alarm.WARNING, 0)
    assert "must not be null (a warning: only rejected records leave examples)" in desk.page().text


def test_a_failure_that_outlasts_the_chart_keeps_its_true_start():
    desk = Desk(parcels())
    desk.send(GOOD, GOOD)
    desk.idle(T0 + 20 * MINUTE)

    assert len(desk.topic.snapshot.windows["enough"].verdicts) == boards.VERDICTS
    assert state(desk) is Alarm.FAILING
    assert "enough failing since 00:00:10 19 min ago 0 valid records > 1, every 10s" in desk.page().text

    desk.send(GOOD, GOOD)
    desk.idle(desk.now + 12 * SECOND)
    assert state(desk) is Alarm.OK


def test_bars_stand_against_the_limit():
    desk = Desk(parcels())
    desk.send(*[GOOD] * 4)
    desk.now += 10 * SECOND
    desk.send(GOOD)
    desk.idle(T0 + 32 * SECOND)

    (four, one, none), _, (limit,) = chart([each.value for each in desk.verdicts], desk.verdicts[-1].rule)

    assert 0 < four.y < one.y == limit < none.y < HEIGHT
    assert four.height == 4 * one.height
    assert four.x < one.x < none.x
    assert [each["class"] for each in desk.page().all("g")] == ["passed", "failed", "failed"]


def test_verdicts_leave_with_partition_0():
    desk = Desk(parcels(), partitions=2)
    desk.send(GOOD)
    desk.idle(T0 + MINUTE)
    assert desk.page().all("svg")

    desk.topic.set_partitions([1])
    assert not desk.page().all("svg")
    assert "They appear on the worker that holds partition 0" in desk.page().text

    desk.topic.set_partitions([])
    assert state(desk) is Alarm.ELSEWHERE


def test_an_aggregate_shows_which_windows_passed_and_no_size():
    heaviest = {"id": "heaviest", "type": "sql", "query": "SELECT MAX(grams) FROM {object}", "mustBeLessThan": 9}

    def page(*weights):
        desk = Desk(parcels(quality=[heaviest]))
        for grams in weights:
            desk.send(GOOD | {"grams": grams})
            desk.idle(desk.now + 10 * SECOND)
        desk.idle(desk.now + 2 * SECOND)
        return desk.page()

    assert [each["class"] for each in page(1, 10).all("g")] == ["passed", "failed"]
    assert page(1, 10).html == page(8, 97531).html


def test_a_sum_shows_unless_it_is_one_records_value():
    total = {"id": "total", "type": "sql", "query": "SELECT SUM(grams) FROM {object}", "mustBeLessThan": 9}
    desk = Desk(parcels(quality=[total]))
    for weights in ([8642], [5000, 4753]):
        desk.send(*(GOOD | {"grams": grams} for grams in weights))
        desk.idle(desk.now + 10 * SECOND)
    desk.idle(desk.now + 2 * SECOND)

    assert ["9,753" in desk.page().html, "8,642" in desk.page().html] == [True, False]


def test_a_version_that_classifies_a_time_takes_its_age_off_the_page():
    def contract(**more):
        fresh = {"property": "freshness", "value": 10, "unit": "s", "element": "Parcel.at"}
        return document(prop("at", "timestamp", **more), sla=[fresh], settings=WINDOWS)

    desk = Desk(contract())
    desk.send({"at": T0 - 97_521 * SECOND})
    desk.idle(T0 + 12 * SECOND)
    assert "97,531" in desk.page().html

    desk.topic.describe([major(contract(classification="restricted"))])

    assert "97,531" not in desk.page().html
    assert state(desk) is Alarm.FAILING


def test_an_example_states_the_demand_of_the_version_that_judged_it():
    desk = Desk(parcels())
    desk.send(LIGHT)
    later = major(document(prop("grams", "integer", logicalTypeOptions={"minimum": -50}), version="2.0.0"))

    desk.topic.describe([*desk.rulebook.majors, later])
    assert "offset 0 grams must be at least 1 " in desk.page().text

    desk.topic.describe([later])
    assert "offset 0 grams under 1.0.0 " in desk.page().text


def test_rules_that_are_gone_are_forgotten():
    desk = Desk(parcels())
    desk.send(LIGHT, b"junk")
    desk.idle(T0 + MINUTE)

    desk.topic.describe([])

    assert (list(desk.topic.snapshot.violations), desk.topic.snapshot.windows) == (["malformed"], {})
    assert "records pass unchecked" in desk.page().text


@pytest.mark.parametrize(("timestamp", "shown"), [(-1, "no time"), (2**62, f"{2**62} ms"), (0, "1970-01-01 00:00:00")])
def test_any_timestamp_can_be_shown(timestamp, shown):
    desk = Desk(parcels(quality=[]))
    desk.send(LIGHT, at=timestamp)

    assert f"{shown} partition 0, offset 0" in desk.page().text


def test_among_200_contracts_trouble_comes_first_and_the_page_stays_small():
    board, majors = new_board(), [major(parcels())]
    for number in range(197):
        calm = board.add(f"calm-{number}", f"calm-{number}")
        calm.describe(majors)
        calm.set_partitions([0])
    Desk(parcels("x-violated"), board).send(LIGHT)
    failing = Desk(parcels("y-failing"), board)
    failing.send(GOOD)
    failing.idle(T0 + MINUTE)
    paused = board.add("z-paused", "z-paused")
    paused.set_pause("a first reason", T0)
    paused.set_pause("z-paused.dlq does not exist", T0 + SECOND)

    page = failing.page()

    links = [each["href"].removeprefix("?topic=") for each in page.all("a") if "?" in each["href"]]
    assert (links[:3], len(links)) == (["z-paused", "y-failing", "x-violated"], 200)
    assert "1 paused 1 failing 1 violated 197 ok" in page.text
    assert "Paused since 00:00:00: z-paused.dlq does not exist" in page.text
    assert len(page.all("h2")) == DETAILED_TOPICS
    assert len(page.html) < 150_000
    assert len(Page(render(board, T0, topic=links[-1])).all("h2")) == 1


def test_what_a_reader_holds_does_not_change_under_it():
    desk = Desk(parcels())
    desk.send(LIGHT)
    held = desk.board.snapshots()
    before = repr(held)

    desk.send(LIGHT, LOWER)
    desk.idle(T0 + MINUTE)
    desk.board.remove("parcels")

    assert repr(held) == before
    assert "No contract is served yet" in desk.page().text

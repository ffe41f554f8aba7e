"""What counts as a flood. Records are written as text: `x` is rejected, and `.` passes."""

import random

import pytest

from gatekeeper.engine.floods.criteria import Blame, Criterion
from gatekeeper.engine.floods.ruling import Clearance, Flood, rule_on
from gatekeeper.engine.floods.stretch import Doubt, Stretch
from gatekeeper.engine.floods.trend import Trend, read_trend

BLAME = Blame(frozenset({"rule"}), "", needs_state=False)


def stretches(text, partitions=1, **more):
    """Dealt out in turn, a millisecond apart."""
    found = {}
    for number in range(partitions):
        own = text[number::partitions]
        blames = {offset: BLAME for offset, each in enumerate(own) if each == "x"}
        found[number] = Stretch([*range(len(own))], [*range(number, len(text), partitions)], blames, **more)
    return found


def ruling(committed, waiting, share=0.5, overdue=0, accepted=None, **more):
    doubts = {0: Doubt(len(committed), len(committed), overdue and len(committed) + overdue)}
    found = rule_on(Criterion(share), stretches(committed + waiting, **more), doubts, accepted)
    return "flood" if isinstance(found, Flood) else found.until[0] - len(committed) if found.until else 0


def noise(share, records, seed):
    chance = random.Random(seed)
    return "".join("x" if chance.random() < share else "." for _ in range(records))


@pytest.mark.parametrize(
    ("committed", "waiting", "expected"),
    [
        ("", "x" * 100, "flood"),
        ("", "x" * 99, 0),
        ("." * 49, "x" * 51, "flood"),
        ("." * 500, "x" * 50, 0),
        ("." * 500, "x" * 50 + "." * 100, 150),
        ("." * 500, "x" * 51 + "." * 1000, "flood"),
        ("." * 500, "x" * 5, 5),
        ("." * 500 + "xxx", "xxx", 0),
        ("." * 500 + "x" * 50, "x", "flood"),
        ("", "x" + "." * 300 + "x" * 100, 301),
        ("x" * 1500 + "." * 200, "x" + "." * 10, 11),
    ],
)
def test_more_than_the_share_of_100_in_a_row_is_a_flood_and_what_may_yet_be_one_waits(committed, waiting, expected):
    assert ruling(committed, waiting) == expected


def test_records_that_have_waited_long_enough_pass_unless_they_are_a_flood():
    assert ruling("", "x" * 30, overdue=12) == 12
    assert ruling("", "x" * 100, overdue=100) == "flood"


def test_less_proof_will_do_once_records_are_overdue():
    steady, flood = "x.........." * 100, "x.." * 33
    assert (ruling(steady, flood, 0.2), ruling(steady, flood, 0.2, overdue=3)) == (0, "flood")


def test_a_few_rejections_are_no_flood_however_low_the_share():
    assert ruling("." * 2000, "x" * 10 + "." * 2000, share=0.01) == 2010
    assert ruling("." * 2000, "x" * 11 + "." * 2000, share=0.01) == "flood"


def test_one_partition_full_of_rejections_is_measured_against_the_whole_topic():
    doubt = {0: Doubt(0, 0)}
    assert rule_on(Criterion(0.5), stretches("x..." * 500, 4), doubt).excused == {0: 1.0}
    flood = rule_on(Criterion(0.2), stretches("x..." * 500, 4), doubt)
    assert (flood.rule, flood.rejected, flood.records) == ("rule", 25, 100)


def test_partitions_with_one_timestamp_are_mixed_and_a_stray_date_moves_nothing():
    same = stretches("x..." * 500, 4)
    for each in same.values():
        each.timestamps = [7] * 500
    stray = stretches("x..." * 500, 4)
    for number in (1, 2, 3):
        stray[number].timestamps[0] = 2**50
    for topic in (same, stray):
        assert isinstance(rule_on(Criterion(0.5), topic, {0: Doubt(0, 0)}), Clearance)


def test_only_the_time_for_which_every_partition_was_read_counts():
    topic = stretches("x..." * 1000, 4)
    for number in (1, 2, 3):
        topic[number] = Stretch(topic[number].offsets[:200], topic[number].timestamps[:200], {}, has_later=True)
    assert 150 < rule_on(Criterion(0.5), topic, {0: Doubt(0, 0)}).until[0] <= 200


@pytest.mark.parametrize(("share", "steady"), [(0.5, 0.35), (0.2, 0.1), (0.2, 0.13), (0.05, 0.02)])
def test_a_steady_rate_under_the_share_never_holds_though_some_100_in_a_row_are_over(share, steady):
    text = noise(steady, 150_000, seed=1)
    span = Criterion(share).span
    assert any(text[start : start + span].count("x") > share * span for start in range(0, len(text), 10))
    for start in range(2000, len(text) - 2000, 1500):
        assert ruling(text[start - 2000 : start], text[start : start + 2000], share, has_later=True) != "flood"


@pytest.mark.parametrize(
    ("share", "steady", "flood"), [(0.5, 0, 0.6), (0.5, 0.05, 1), (0.2, 0.01, 0.3), (0.2, 0.1, 0.4)]
)
@pytest.mark.parametrize("seed", range(5))
def test_a_flood_that_arrives_bit_by_bit_holds_before_more_than_ten_of_it_have_passed(share, steady, flood, seed):
    committed, waiting, passed = noise(steady, 2000, seed), "", ""
    for record in noise(flood, 1000, seed + 100):
        waiting += record
        if (found := ruling(committed + passed, waiting, share)) == "flood":
            break
        passed, waiting = passed + waiting[:found], waiting[found:]
    assert found == "flood"
    assert passed.count("x") <= 10


def test_an_accepted_flood_passes_until_the_share_has_fallen():
    accepted = {0: 199}
    assert ruling("." * 100, "x" * 500, accepted=accepted) == 500
    assert ruling("." * 100 + "x" * 500 + "." * 60, "x" * 500, accepted=accepted) == 500
    assert ruling("." * 100 + "x" * 500 + "." * 100, "x" * 500, accepted=accepted) == "flood"
    assert (ruling("x" * 500, "x" * 500, accepted={}), ruling("", "x" * 500, accepted={})) == (500, "flood")
    assert 500 < ruling("." * 100, "x" * 500 + "." * 200 + "x" * 500, accepted=accepted) <= 700


def read(text, trend=None, share=0.5, *, is_excused=False):
    rows = [row for row, each in enumerate(text) if each == "x"]
    return read_trend(trend or Trend(), rows, len(text), 0, share, is_excused=is_excused)


def test_a_trend_knows_where_a_burst_begins_and_when_it_is_over():
    assert read("x" + "." * 20)[1:] == (None, None)
    assert read("x" + "." * 20 + "xx")[1:] == (21, None)
    assert read("x" + "." * 20 + "x" * 20 + "." * 1000)[1:] == (None, 21)
    assert read("x", read("..xx").trend).trend.burst == 3


def test_a_steady_rate_seldom_calls_for_a_survey():
    text, trend, alarms = noise(0.1, 500_000, seed=2), Trend(), 0
    for start in range(0, len(text), 1000):
        trend, _, alarm_row = read(text[start : start + 1000], trend, share=0.2)
        alarms += alarm_row is not None
    assert alarms <= 5


def test_an_excused_partition_may_be_all_rejections_but_a_new_flood_after_a_calm_is_noticed():
    excused = Trend(usual_share=1)
    assert read("x" * 1000, excused, is_excused=True)[1:] == (None, None)
    assert read("x" * 1000, excused).alarm_row == 0
    assert read("." * 20 + "x" * 100 + "." * 1000, excused, is_excused=True).alarm_row == 20

"""When a window closes, and which windows get a verdict."""

import pytest

from gatekeeper.engine.windows.aggregation import MAX_OPEN_WINDOWS, closes_a_window, with_gap
from gatekeeper.engine.windows.emission import emit_windows
from gatekeeper.engine.windows.stored import EmittedWindows
from gatekeeper.engine.windows.timeline import QUORUM
from tests.engine.windows.examples import FREQUENCY, ROW, ROWS, at, burst, contract, dated, values
from tests.support.simulation import DAY, HOUR, T0, Simulation, major


def live(*majors, **options):
    """Has seen an empty topic at T0."""
    simulation = Simulation(*majors or [contract(ROWS)], **options)
    simulation.idle(T0)
    return simulation


def backlog(*majors, now=T0 + DAY, **options):
    return Simulation(*majors or [contract(ROWS)], now=now, **options)


def test_a_window_covers_the_whole_topic_and_waits_for_every_partition_and_the_grace():
    topic = backlog(partitions=2)
    topic.send(*dated(0, 59.999, 60), *burst(500))
    topic.send(*dated(30), *burst(89.999), partition=1)
    assert topic.verdicts == []
    topic.send(*burst(90), partition=1)
    assert topic.results("rows") == [(0, 3, True)]


def test_an_idle_partition_holds_windows_only_until_it_is_found_quiet():
    topic = backlog(partitions=2)
    topic.send(*dated(0), *burst(100))
    assert topic.verdicts == []
    topic.idle(topic.now, [1])
    assert values(topic) == {0: 1}


def test_a_silent_topic_fails_from_the_first_whole_window_after_start_up():
    topic = Simulation(contract(ROWS), now=at(10))
    topic.idle(at(10))
    topic.idle(at(210))
    assert topic.results("rows") == [(60, 0, False), (120, 0, False)]


def test_our_own_outage_blames_no_producer():
    topic = live()
    topic.now = T0 + HOUR
    topic.send(*dated(*range(0, 600, 30)), *burst(570))
    assert set(values(topic).values()) == {2}


@pytest.mark.parametrize("run", [1, 2, 50, QUORUM])
@pytest.mark.parametrize("stray", [7200, -7200], ids=["ahead", "behind"])
def test_a_run_of_stray_dates_changes_no_verdict_on_the_others(run, stray):
    topic, sound = backlog(), dated(*(step / 10 for step in range(3600)))
    topic.send(*sound[:1500], *dated(*[stray] * run), *sound[1500:])
    topic.idle(topic.now)
    assert [values(topic)[start] for start in range(0, 360, 60)] == [600] * 6
    assert min(values(topic)) == 0
    assert topic.late == (run if stray < 0 else 0)


@pytest.mark.parametrize("stray", [7200, -7200], ids=["ahead", "behind"])
def test_a_producer_whose_clock_is_always_wrong_neither_closes_windows_early_nor_holds_them_up(stray):
    topic = backlog()
    topic.send(*dated(*(step / 50 + stray * (step % 5 > 3) for step in range(18_000))))
    assert values(topic).keys() >= {0, 60, 120, 180}
    assert set(values(topic).values()) == {2400}


def test_stray_dates_at_the_very_start_hide_no_whole_window():
    topic = backlog()
    topic.send(*dated(7200, 7200, *range(360)))
    topic.idle(topic.now)
    assert [values(topic)[start] for start in range(60, 360, 60)] == [60] * 5


@pytest.mark.parametrize(("timestamp", "future"), [(T0 + 365 * DAY, 3), (at(40.001), 3), (-1, 0)])
def test_a_record_dated_ahead_or_not_at_all_counts_at_its_partitions_progress(timestamp, future):
    topic = live()
    topic.idle(at(10))
    assert topic.broken(ROW, ROW, ROW, at=timestamp) == [[]] * 3
    (windows,) = topic.checkpoints[0].open_windows.values()
    assert (topic.checkpoints[0].stream_time_ms, list(windows.partials), topic.future) == (at(10), [T0], future)
    topic.idle(at(90))
    assert values(topic) == {0: 3}


def test_a_producers_clock_within_the_grace_closes_no_window_before_its_end():
    topic = live()
    topic.now = at(59)
    topic.send(*dated(89, 89, 59))
    topic.idle(at(150))
    assert values(topic) == {0: 1, 60: 2}


def test_records_dated_1970_are_routed_as_late_and_open_no_window():
    topic = backlog()
    assert topic.broken((0, ROW), (5, ROW), *dated(0, 1), (7, ROW)) == [[]] * 5
    topic.reach(at(90))
    assert (values(topic), topic.late) == ({0: 2}, 3)


@pytest.mark.parametrize("size", [1, 2, 3, 10])
def test_a_very_old_first_record_sets_off_no_flood_however_it_is_batched(size):
    topic, records = backlog(), [(T0 - 3000 * DAY + 1, ROW), *dated(70, 71, 130)]
    for first in range(0, len(records), size):
        topic.send(*records[first : first + size])
    topic.reach(at(220))
    assert values(topic) == {120: 1}


def test_a_late_record_is_checked_and_counted_as_late_and_changes_no_verdict():
    topic = backlog(partitions=2)
    topic.send(*dated(0), *burst(90))
    assert topic.broken(*dated(5), *dated(5, record={"n": -1})) == [[], ["n.minimum"]]
    topic.send(*dated(5), *burst(90), partition=1)  # Not late by its own partition.
    topic.send(*dated(6), partition=1)
    assert (values(topic), topic.late) == ({0: 2}, 3)


def test_a_partition_weeks_ahead_keeps_a_small_cursor_and_loses_no_window():
    topic, minutes = backlog(partitions=2, now=T0 + 31 * DAY), 30 * 1440
    topic.send(*dated(*range(0, minutes * 60 + 1800, 600)))
    assert len(*(each.partials for each in topic.checkpoints[0].open_windows.values())) <= MAX_OPEN_WINDOWS
    topic.reach(at(minutes * 60 + 1200))
    assert topic.verdicts == []
    assert len(topic.checkpoints[0].encode()) < 500
    topic.send(*dated(0), *burst(minutes * 60 + 30), partition=1)
    assert values(topic) == {minute * 60: (minute % 10 == 0) + (minute == 0) for minute in range(minutes)}
    assert all(start >= T0 + 30 * DAY for _, start, _ in topic.closed)


def test_catching_up_goes_on_through_windows_that_get_no_verdict():
    topic = backlog(now=T0 + 10 * DAY)
    topic.send(*dated(0, 0))
    topic.restart(0, topic.checkpoints[0].model_copy(update={"gaps": [(T0, T0 + 9 * DAY)]}))
    topic.idle(topic.now)
    emission = emit_windows(topic.rulebook, topic.checkpoints, {}, EmittedWindows(), topic.now)
    assert emission.verdicts == []
    assert emission.goes_beyond(EmittedWindows())
    assert not emission.goes_beyond(topic.emitted)


def test_scattered_dates_cannot_hold_more_windows_open_than_the_cap():
    topic = backlog(now=T0 + 10 * DAY)
    topic.send(*(each for minute in range(MAX_OPEN_WINDOWS + 50) for each in dated(0, minute * 60)))
    (windows,) = topic.checkpoints[0].open_windows.values()
    assert len(windows.partials) == MAX_OPEN_WINDOWS


@pytest.mark.parametrize(("trimmed", "expected"), [((), {0: 1, 60: 1, 120: 2}), ((1,), {120: 2})])
def test_the_view_starts_at_the_earliest_record_but_not_before_a_trimmed_partitions_first(trimmed, expected):
    topic = backlog(partitions=2, trimmed=trimmed)
    topic.send(*dated(0, 130), *burst(210))
    topic.send(*dated(70, 130), *burst(210), partition=1)
    assert values(topic) == expected


def test_windows_that_a_gap_touches_get_no_verdict_and_freshness_starts_again():
    topic = backlog(contract(ROWS, sla=[FREQUENCY]))
    topic.send(*dated(0), *burst(100))
    topic.restart(0, with_gap(topic.checkpoints[0], 5000))
    topic.send(*dated(250), *burst(400), offset=5000)
    assert values(topic) == {0: 1, 300: 0}
    assert values(topic, "beat") == {0: 60, 300: 60}


def test_a_gap_with_nothing_after_it_ends_when_the_partition_is_found_quiet():
    topic = live()
    topic.restart(0, with_gap(topic.checkpoints[0], 50))
    topic.send(offset=50)
    topic.idle(at(130))
    topic.idle(at(270))
    assert values(topic) == {180: 0}


def test_a_record_read_again_or_replayed_counts_in_no_window():
    topic = backlog()
    topic.send(*dated(0, 1))
    assert topic.broken(*dated(0, 1, 2), offset=0) == [[]] * 3
    assert topic.broken(*dated(3), headers=[("gatekeeper.replayed", b"origin")]) == [[]]
    topic.reach(at(90))
    assert (values(topic), topic.late) == ({0: 3}, 0)


def test_a_rule_changed_in_mid_window_skips_that_window_and_leaves_the_others_alone():
    steady = ROWS | {"id": "steady", "mustBeGreaterThan": 9}
    topic = backlog(contract(ROWS, steady))
    topic.send(*dated(0, 100, 100), *burst(100))
    topic.rulebook = Simulation(contract(ROWS | {"mustBeGreaterThan": 1}, steady)).rulebook
    topic.send(*dated(110, 130), *burst(210))
    assert topic.results("rows") == [(0, 1, True), (120, 1, False)]
    assert values(topic, "steady") == {0: 1, 60: 3, 120: 1}
    assert topic.emitted.positions.keys() == topic.rulebook.window_definitions.keys()


def test_window_rules_come_from_the_newest_major_in_effect():
    kept = ROWS | {"id": "kept", "mustBeGreaterThan": 9}
    newer = major(contract(ROWS | {"mustBeGreaterThan": 5}, kept, version="2.0.0"), 2, effective_ms=at(90))
    topic = backlog(contract(ROWS, kept), newer)
    topic.send(*dated(0, 70, 130), *burst(210))
    assert topic.results("rows") == [(0, 1, True), (120, 1, False)]
    assert [each.version for each in topic.verdicts if each.rule.id == "kept"] == ["1.0.0", "2.0.0", "2.0.0"]


def test_silence_is_worth_a_commit_only_when_it_closes_a_window():
    topic = live()
    topic.idle(at(30))
    assert [closes_a_window(topic.rulebook, topic.checkpoints[0], at(each)) for each in (89.999, 90)] == [False, True]

"""Partitions are merged in the order in which they were written, however their records arrive."""

import random

import pytest

from gatekeeper.engine.duplicates.in_step import counts_in_step, written_times


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        ([1, 2, 2, 3], [1, 2, 2, 3]),
        ([1, 900, 900, 2, 3, 4], [1, 2, 2, 2, 3, 4]),
        ([50, 51, 0, -1, 52, 53], [50, 51, 51, 51, 52, 53]),
        ([900, 1, 2], [1, 1, 2]),
        ([], []),
    ],
)
def test_a_stray_date_is_moved_between_its_neighbours(timestamps, expected):
    assert written_times(timestamps) == expected


def test_nothing_is_taken_while_a_partition_that_has_more_has_given_none():
    assert counts_in_step({0: [1, 2], 1: []}, {0: 2, 1: 0}, {0}, 10) == {0: 0, 1: 0}
    assert counts_in_step({0: [1, 2], 1: []}, {0: 2, 1: 0}, {0, 1}, 10) == {0: 2, 1: 0}


def test_a_record_that_waits_holds_up_only_later_ones():
    assert counts_in_step({0: [1, 4, 9], 1: [2, 5, 6]}, {0: 3, 1: 1}, {0, 1}, 10) == {0: 2, 1: 1}


def test_a_batch_ends_between_two_milliseconds_if_it_can():
    times, ready = {0: [1, 2, 2], 1: [2, 2]}, {0: 3, 1: 2}
    assert counts_in_step(times, ready, {0, 1}, 4) == {0: 1, 1: 0}
    assert counts_in_step(times, ready, {0}, 9) == {0: 1, 1: 0}
    assert counts_in_step({0: [2, 2], 1: [2, 2]}, {0: 2, 1: 2}, {0, 1}, 3) == {0: 2, 1: 1}


@pytest.mark.parametrize("seed", range(20))
def test_batches_come_in_order_of_time_and_within_their_limit(seed):
    dice = random.Random(seed)
    logs = {number: sorted(dice.choices(range(300), k=dice.choice([0, 5, 400]))) for number in range(4)}
    read, done, merged, limit = dict.fromkeys(logs, 0), dict.fromkeys(logs, 0), [], dice.choice([1, 7, 100])

    while any(done[number] < len(log) for number, log in logs.items()):
        read[dice.randrange(4)] += dice.randrange(60)
        times = {number: log[done[number] : read[number]] for number, log in logs.items()}
        ended = {number for number, log in logs.items() if read[number] >= len(log)}
        counts = counts_in_step(times, {number: len(own) for number, own in times.items()}, ended, limit)
        assert sum(counts.values()) <= limit
        merged += sorted(time for number, own in times.items() for time in own[: counts[number]])
        done = {number: done[number] + counts[number] for number in logs}

    assert merged == sorted(time for log in logs.values() for time in log)

"""Which records count as newer than a letter, without Kafka."""

import pytest

from gatekeeper.dlq.history import BehindNewerCount, ChangelogHistory, position_of, times_from_elsewhere
from gatekeeper.formats.records import Records
from gatekeeper.kafka.dead_letters import DeadLetter

REPLAYED = [("gatekeeper.replayed", b"t/0/2")]
CHECKED = [*REPLAYED, ("gatekeeper.checked", b"3")]


def letter(offset=5, time=50, key=b"k", partition=0, replay_of=None):
    return DeadLetter(
        "t", partition, offset, time, 100, "1", [], key, b"v", [], replay_of, is_pointer=False, is_audit_copy=False
    )


def record(offset=5, time=50, key=b"k", partition=0, headers=None):
    records = Records()
    records.append(offset, time, key, None, headers)
    return partition, records


def reason(subject, *records):
    history = ChangelogHistory([position_of(subject)])
    for each in records:
        history.note(*each)
    return history.reason_to_skip(subject)


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([record()], None),
        ([record(4, time=99), record(), record(6, key=b"other"), record(7, key=None)], None),
        ([record(), record(6, time=1)], "changelog"),
        ([record(), record(6, headers=REPLAYED)], "changelog"),
        ([], "expired"),
        ([record(6)], "expired"),
        ([record(time=51)], "expired"),
        ([record(key=b"other")], "expired"),
        ([record(partition=1)], "expired"),
        ([record(), record(9, time=49, partition=1)], None),
        ([record(), record(0, time=50, partition=1)], "changelog"),
        ([record(0, time=51, partition=1), record(1, time=1, partition=1), record()], "changelog"),
        ([record(), record(0, time=-1, partition=1)], "changelog"),
    ],
)
def test_a_letter_must_be_in_the_changelog_and_last_of_its_key(records, expected):
    assert reason(letter(), *records) == expected


def test_a_record_dated_ahead_is_no_newer_than_its_rejection():
    assert reason(letter(time=999), record(time=999), record(time=101, partition=1)) == "changelog"


@pytest.mark.parametrize("key", [b"", b"k" * 5000])
def test_empty_and_long_keys_are_keys(key):
    assert reason(letter(key=key), record(key=key), record(6, key=key + b"2"), record(7, key=None)) is None
    assert reason(letter(key=key), record(key=key), record(6, key=key)) == "changelog"


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([record(2), record(3, headers=CHECKED), record(headers=CHECKED)], None),
        ([record(2), record(4), record(headers=CHECKED)], "changelog"),
        ([record(headers=CHECKED), record(time=1, partition=1)], "changelog"),
        ([record(headers=REPLAYED)], "unchecked_replay"),
    ],
)
def test_a_rejected_replay_is_as_old_as_its_first_record(records, expected):
    assert reason(letter(replay_of="t/0/2"), *records) == expected


@pytest.mark.parametrize("header", ["", "junk", "t/0/-1", "t/0/99", "t/0/" + "9" * 5000])
def test_a_producer_s_own_replay_header_moves_nothing(header):
    assert position_of(letter(replay_of=header)).first_offset == 5


def test_the_count_is_final_once_every_letter_is_behind():
    count = BehindNewerCount([position_of(each) for each in (letter(1), letter(5), letter(2, key=b"j"))])
    steps = []
    for each in (record(5), record(6, key=b"j"), record(7), record(8)):
        count.note(*each)
        steps.append((count.total(), count.is_final))
    assert steps == [(1, False), (2, False), (3, True), (3, True)]


def test_a_partition_is_read_from_the_time_of_the_other_partitions_letters():
    positions = [position_of(letter(time=time, partition=number)) for number, time in ((0, 10), (0, 40), (1, 30))]
    assert times_from_elsewhere(positions, range(3)) == {0: 30, 1: 10, 2: 10}
    assert times_from_elsewhere(positions[:2], range(2)) == {1: 10}


@pytest.mark.parametrize(
    ("truncate", "expected"),
    [
        (record(4, key=None), None),
        (record(6, key=None), "changelog"),
        (record(9, time=49, key=None, partition=1), None),
        (record(0, time=51, key=None, partition=1), "changelog"),
    ],
)
def test_a_later_truncate_is_newer_than_every_row(truncate, expected):
    history = ChangelogHistory([position_of(letter())], has_truncates=True)
    for each in sorted([record(), truncate], key=lambda it: it[1].offsets):
        history.note(*each)
    assert history.reason_to_skip(letter()) == expected

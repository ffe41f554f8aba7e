"""Seeking finds what reading every letter finds."""

from itertools import count

import pytest
from confluent_kafka import Producer

from gatekeeper.cli.render import progress
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.dlq import search, spot_checks
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.kafka.dead_letters import LetterOutline
from tests.dlq.letters import stamps

# Ahead of the markers, which have the broker's time and would otherwise answer every lookup.
START = now_ms() + 1_200_000


@pytest.fixture
def read(monkeypatch):
    """The sizes of the batches that were read, at a scale where a few hundred letters are many."""
    sizes, matching = [], DeadLetterReader.matching

    def counting(self, records, wanted):
        sizes.append(len(records))
        return matching(self, records, wanted)

    monkeypatch.setattr(DeadLetterReader, "matching", counting)
    monkeypatch.setattr(search, "FIRST_CHUNK", 5)
    monkeypatch.setattr(search, "SCANNED_WHOLE", 0)
    monkeypatch.setattr(spot_checks, "STRIDE", 40)
    monkeypatch.setattr(spot_checks, "SPOT_OFFSETS", 3)
    return sizes


class Letters:
    """Written in transactions, between aborted copies."""

    def __init__(self, stage, dlq):
        self.stage, self.topic, self.dead, self._dlq = stage, stage.name, stage.topic(".dlq", partitions=2), dlq
        self.committed = []
        self._producer = Producer({**stage.client, "transactional.id": stage.name, "retry.backoff.ms": 5})
        self._producer.init_transactions(60)

    def write(self, letters, into=None):
        """Each is a time, a source partition and an offset."""
        for end, some in (
            (self._producer.abort_transaction, letters[:8]),
            (self._producer.commit_transaction, letters),
        ):
            self._producer.begin_transaction()
            for time, partition, offset in some:
                headers = stamps(self.topic, offset, rule="rare" if offset < 4 else "usual", partition=partition)
                target = partition if into is None else into
                self._producer.produce(self.dead, b"x", partition=target, timestamp=START + time, headers=headers)
            assert self._producer.flush(30) == 0
            end(30)
        self.committed += letters
        self.stage.until(lambda: len(self.stage.read_all(self.dead)) == len(self.committed))

    def check(self, takes, *flags, limit=10):
        shown = self._dlq(self.stage.variables, "show", self.topic, f"--limit={limit}", *flags).get("letters", [])
        newest = sorted(each for each in self.committed if takes(*each))[-limit:]
        assert [(each["rejected"], each["partition"], each["offset"]) for each in shown] == [
            (at(time), partition, offset) for time, partition, offset in newest
        ]


def at(time):
    return rfc3339(START + time)


def test_show_and_since_read_little_and_find_what_a_scan_finds(stage, dlq, read):
    letters = Letters(stage, dlq)
    for first in range(0, 600, 200):
        letters.write([(n // 3, partition, 2 * n) for n in range(first, first + 200) for partition in (0, 1)])

    for takes, *flags in (
        [lambda *_: True],
        [lambda time, *_: time >= 199, f"--since={at(199)}"],
        [lambda *_: False, f"--since={at(500)}"],
        [lambda time, *_: time < 67, f"--until={at(67)}"],
        [lambda _, *place: place == (1, 398), "--partition=1", "--offset=398"],
    ):
        read.clear()
        letters.check(takes, *flags)
        assert sum(read) < 300, flags
    read.clear()
    assert dlq(stage.variables, "list", letters.topic, f"--since={at(190)}")["count"] == sum(read) == 60
    letters.check(lambda _, __, offset: offset < 4, "--rule=rare")

    # A worker whose clock is behind, and one letter from before the topic grew, which no spot check meets.
    letters.write([(10, 1, 5000), *((20 + n // 50, 1, 5001 + n) for n in range(100))])
    letters.write([(200, 0, 6000), (200, 1, 7001), *((200, 0, 6001 + n) for n in range(3))], into=0)
    letters.check(lambda *_: True)
    letters.check(lambda time, *_: time < 22, f"--until={at(22)}")
    letters.check(lambda _, *place: place == (1, 7001), "--partition=1", "--offset=7001")

    # The group's offsets are moved back, and a source partition with no partition of its own appears.
    letters.write([(201, 0, 2 * n) for n in range(100)])
    letters.check(lambda _, *place: place == (0, 10), "--partition=0", "--offset=10")
    letters.write([(202, 3, n) for n in range(50)], into=1)
    letters.check(lambda _, *place: place == (3, 7), "--partition=3", "--offset=7")
    read.clear()
    letters.check(lambda time, *_: time < 150, f"--until={at(150)}", "--thorough")
    assert sum(read) > 500


def spots(partition, *offsets):
    positions = count(0, spot_checks.STRIDE)
    return [LetterOutline("t", partition, offset, 0, 0, frozenset(), next(positions)) for offset in offsets]


SPANS = {0: range(70_000), 1: range(70_000)}
IN_ORDER = range(0, 700, 100)


@pytest.mark.parametrize(
    ("seen", "partition", "expected"),
    [
        ({0: spots(0, *IN_ORDER), 1: spots(1, *IN_ORDER)}, 1, {1: range(20_000, 50_000)}),
        ({0: [], 1: spots(1, *IN_ORDER)}, 1, {0: SPANS[0], 1: range(20_000, 50_000)}),
        ({0: spots(0, *IN_ORDER), 1: spots(1, 0, 400, 300, 500)}, 1, SPANS),
        ({0: spots(1, 0) + spots(0, 100), 1: spots(1, *IN_ORDER)}, 1, SPANS),
        ({0: spots(0, *IN_ORDER), 1: spots(1, *IN_ORDER)}, 2, SPANS),
    ],
    ids=["in order", "nothing seen", "rewound", "grown", "shared"],
)
def test_spot_checks_rule_out_only_what_is_in_order(seen, partition, expected):
    assert spot_checks.around_offsets(SPANS, seen, partition, range(350, 351)) == expected


def test_off_a_terminal_only_a_long_scan_reports_progress(monkeypatch, capsys):
    clock = iter([0, 1, 4, 5])
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        with progress.scan_progress("orders.dlq") as report:
            for done in (10, 40, 50):
                report(done, 100)
    assert capsys.readouterr() == ("", "Reading orders.dlq: 40%\n")

"""How long a child waits. Times are seconds, and the grace is 5."""

from gatekeeper.engine.references.orphans import Parents
from gatekeeper.engine.references.waiting import ChildWait, Standing
from tests.support.references import Shop


class Partition:
    def __init__(self):
        self.shop, self.wait = Shop(), ChildWait()
        self.shop.fates("late")
        ((_, self.orphan),) = self.shop.simulation.last.orphans

    def standings(self, complete_at, current_at=None):
        return {self.shop.target: Standing(Parents(self.shop.keys), current_at or complete_at, complete_at)}

    def defers(self, offsets, complete_at):
        return self.wait.defers([(each, self.orphan) for each in offsets], self.standings(complete_at))


def test_no_child_is_judged_before_the_parents_are_read_as_far_as_when_it_was_seen():
    partition = Partition()
    partition.wait.see(0, 10, now=100)
    partition.wait.see(0, 20, now=101)

    assert [partition.wait.ready_until(partition.standings(0, each)) for each in (99, 100, 101)] == [0, 10, 20]


def test_an_orphan_needs_a_complete_reading_from_after_its_grace():
    partition = Partition()
    partition.wait.see(0, 10, now=100)

    assert partition.defers([3], complete_at=104.9)
    assert partition.wait.ready_until(partition.standings(104.9, current_at=200)) == 3  # As behind an open transaction.
    assert partition.wait.ready_until(partition.standings(105)) == 10
    assert not partition.defers([3], complete_at=105)


def test_a_backlog_waits_once_and_a_stream_goes_on_one_grace_behind():
    partition = Partition()
    partition.wait.see(0, 1_000_000, now=100)
    partition.wait.see(500_000, 1_000_010, now=103)

    assert not partition.defers([500_000, 999_999], complete_at=105)
    assert partition.defers([999_999, 1_000_004, 1_000_008], complete_at=105)
    assert partition.wait.ready_until(partition.standings(107)) == 1_000_004


def test_a_child_goes_on_as_soon_as_its_parent_comes():
    partition = Partition()
    partition.wait.see(0, 10, now=100)
    assert partition.defers([3], complete_at=101)

    partition.shop.put(("k", {"id": "late"}))

    assert partition.wait.ready_until(partition.standings(101)) == 10


def test_sightings_that_are_older_than_any_grace_are_merged_into_a_later_one():
    partition = Partition()
    for second in range(5_000):
        partition.wait.see(0, second + 1, now=second)

    assert partition.wait.seen_at(0) == 4_999 - 3_600 - 1
    assert partition.wait.seen_at(4_000) == 4_000

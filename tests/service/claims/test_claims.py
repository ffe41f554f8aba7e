"""No worker passes over an enforced topic's records, and no second group doubles them. On real Kafka."""

import re
import shlex

from gatekeeper.clock import now_ms
from tests.support.contracts import document, prop
from tests.support.simulation import MINUTE
from tests.support.stage import rules


class Feed:
    def __init__(self, stage, suffix="", key=None, **more):
        self._stage, self.topic, self.sent = stage, stage.topic(suffix, 2), 0
        self.encode = stage.register(document(key or prop("id"), topic=self.topic, **more))

    def send(self, count=10, **more):
        for number in range(self.sent, self.sent + count):
            value = self.encode({"id": str(number)})
            self._stage.producer.produce(self.topic, value, b"%d" % number, number % 2, **more)
        self._stage.send(self.topic)
        self.sent += count

    def valid(self, at_least, name="{}.valid"):
        self._stage.read_at_least(name.format(self.topic), at_least)
        return sorted(int(each.key()) for each in self._stage.read_all(name.format(self.topic)))


def do_as_told(stage, service, feed, **blanks):
    """Runs the command that the refused worker names."""
    pattern = rf"{feed.topic} is paused: .* run `gatekeeper (.*)`"
    command = stage.until(lambda: re.findall(pattern, service.log))[-1]
    for blank, value in blanks.items():
        command = command.replace(blank, value)
    done = stage.command(*shlex.split(command))
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_worker_in_another_mode_leaves_the_topic_alone_until_the_group_steps_down_or_up(stage):
    feed, other = Feed(stage), Feed(stage, "-other")
    enforcer = stage.start(f"--contract={feed.topic}")
    feed.send()
    feed.valid(10)

    observer = stage.start("--mode=observe").ready()
    observer.says(f"{feed.topic} is paused: the group {stage.name} enforces it")
    other.send()
    feed.send()
    stage.until(lambda: observer.metric("gatekeeper_records_total", topic=other.topic) == 10)
    assert feed.valid(20) == list(range(20))

    assert "now only observes or audits it" in do_as_told(stage, observer, feed)
    enforcer.says(f"{feed.topic} is paused: the group {stage.name} doesn't enforce it")
    feed.send()
    stage.until(lambda: observer.metric("gatekeeper_records_total", topic=feed.topic) == 10)

    assert "now enforces it" in do_as_told(stage, enforcer, feed)
    stage.until(lambda: observer.metric("gatekeeper_topic_paused", topic=feed.topic) == 1)
    feed.send()
    assert feed.valid(30) == [*range(20), *range(30, 40)]

    # A worker with the default mode doesn't start to enforce what the group has observed, and creates nothing for it.
    assert f"{other.topic} is paused: the group {stage.name} doesn't enforce it" in stage.catch_up().log
    assert f"{other.topic}.valid" not in stage.admin.list_topics(timeout=30).topics


def test_a_second_group_is_refused_until_it_takes_over_with_the_offsets_keys_and_windows(stage):
    counted = {"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}], "settings": {"window": "1min"}}
    feed, second = Feed(stage, key=prop("id", unique=True), **counted), f"--group={stage.name}-2"
    then = (now_ms() // MINUTE - 3) * MINUTE
    feed.send(timestamp=then)
    with stage.open_transaction(feed.topic) as upstream:  # It keeps the window open.
        upstream.produce(feed.topic, b"uncommitted", partition=1)
        upstream.flush(60)
        first = stage.start()
        feed.valid(10)
        rival = stage.start(second)
        free = stage.start(f"--group={stage.name}-3", GATEKEEPER_TOPIC_NAMES__VALID="{topic}.copy")
        rival.says(f"the group {stage.name} writes {feed.topic}.valid")
        assert feed.valid(10, "{}.copy") == list(range(10))
        free.stop()
        refused = stage.command("mode", "enforce", second, feed.topic)
        assert (refused.returncode, "take-over" in refused.stderr) == (2, True)
        feed.send(timestamp=then)

        assert f"goes on where {stage.name} stopped, at offset 5 in partition 0" in do_as_told(stage, rival, feed)
        stage.send(feed.topic, feed.encode({"id": "0"}), partition=1, timestamp=then)
        upstream.abort_transaction()

    assert feed.valid(20) == list(range(20))
    assert list(map(rules, stage.read_at_least(f"{feed.topic}.dlq", 1))) == [["id.unique"]]
    (verdict, *_) = stage.until(lambda: stage.verdicts("rowCount"))
    assert (verdict["group"], verdict["value"]) == (f"{stage.name}-2", 20)
    first.says(f"the group {stage.name}-2 writes {feed.topic}.valid")
    assert "already enforces it" in stage.command("take-over", second, feed.topic).stdout


def test_a_valid_topic_with_records_and_no_claim_needs_a_takeover(stage):
    feed, renamed = Feed(stage), f"--group={stage.name}-renamed"
    feed.send()
    stage.catch_up(GATEKEEPER_TOPIC_NAMES__CLAIMS=f"{stage.name}-unseen")
    feed.send()

    service = stage.start(renamed)

    service.says(f"{feed.topic}.valid has records that the group {stage.name}-renamed didn't write")
    unknown = stage.command("take-over", renamed, "--from-group=typo", feed.topic)
    assert (unknown.returncode, "has neither offsets nor state" in unknown.stderr) == (2, True)
    do_as_told(stage, service, feed, NAME=stage.name)
    assert feed.valid(20) == list(range(20))


def test_a_takeover_that_left_no_claim_is_finished_without_going_back_and_a_dead_groups_claim_can_be_taken(stage):
    feed, second, unseen = Feed(stage), f"--group={stage.name}-2", {"GATEKEEPER_TOPIC_NAMES__CLAIMS": f"{stage.name}-c"}
    feed.send()
    stage.catch_up()
    assert stage.command("take-over", second, f"--from-group={stage.name}", feed.topic, **unseen).returncode == 0
    feed.send()
    stage.catch_up(second, **unseen)

    assert "from its own offsets" in stage.command("take-over", second, feed.topic).stdout

    feed.send()
    stage.catch_up(second)
    assert feed.valid(30) == list(range(30))

    unread, third = Feed(stage, "-unread"), f"--group={stage.name}-3"
    assert stage.command("take-over", second, f"--from-group={stage.name}-2", unread.topic).returncode == 0
    assert f"pass --from-group={stage.name}-3" in stage.command("take-over", third, unread.topic).stderr
    assert stage.command("take-over", third, f"--from-group={stage.name}-3", unread.topic).returncode == 0
    unread.send()
    stage.catch_up(third, f"--contract={unread.topic}")
    assert unread.valid(10) == list(range(10))


def test_of_two_groups_that_start_together_one_gets_the_topic(stage):
    feed = Feed(stage)
    feed.send()

    workers = [stage.start("--until-caught-up", f"--group={stage.name}-{number}") for number in range(2)]

    assert [worker.wait() for worker in workers] == [0, 0]
    assert sorted("a second group would double" in worker.log for worker in workers) == [False, True]
    assert feed.valid(10) == list(range(10))

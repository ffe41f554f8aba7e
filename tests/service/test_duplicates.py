"""The wiring of remembered keys, on real Kafka. Their logic is proved in tests/engine."""

import json
import re
from operator import itemgetter
from random import Random

import pytest
from confluent_kafka.admin import NewPartitions
from xxhash import xxh3_128_digest

from gatekeeper.clock import now_ms
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, HOUR, MINUTE
from tests.support.stage import rules

ID = prop("id", unique=True)
FULL_DISK = """
    import os, shutil
    usage = shutil.disk_usage
    shutil.disk_usage = lambda path: usage(path)._replace(free=9) if os.path.exists("full") else usage(path)
"""
STALE_END_OFFSETS = """
    import os, sys
    from gatekeeper.service.batch import TopicBatch
    from gatekeeper.service.partition import OwnedPartition

    def note_end(self, end, seen_ms, asked_at, *more, note=OwnedPartition.note_end):
        if os.path.exists("stale"):
            print("end offsets are stale", file=sys.stderr)
            end = self._log.stop
        note(self, end, seen_ms, asked_at, *more)

    def judge(self, now_ms, judge=TopicBatch.judge):
        judge(self, now_ms)
        if 1 in self.counts:
            print("a batch was judged", file=sys.stderr)

    OwnedPartition.note_end, TopicBatch.judge = note_end, judge
"""


def rejected_offsets(stage, topic):
    return [int(dict(each.headers())["gatekeeper.offset"]) for each in stage.read_all(f"{topic}.dlq")]


def test_keys_outlast_a_stop_longer_than_their_horizon_and_are_deleted_once_it_has_passed(stage):
    topic, then = stage.topic(), now_ms() - 2 * DAY
    key = [prop("shop", primaryKey=True), prop("number", "integer", primaryKey=True)]
    encode = stage.register(document(*key, topic=topic, settings={"duplicateHorizon": "1h"}))
    first, second = encode({"shop": "a", "number": 1}), encode({"shop": "a", "number": 2})
    stage.send(topic, first, first, timestamp=then)
    # While this is open the partition is never quiet, so its progress stays two days behind the clock.
    with stage.open_transaction(topic) as upstream:
        service = stage.start()
        stage.read_at_least(f"{topic}.valid", 1)
        service.stop()
        stage.send(topic, first, second, timestamp=then + 59 * MINUTE)
        stage.send(topic, first, second, timestamp=then + HOUR + MINUTE)
        upstream.abort_transaction()

    stage.start()

    stage.read_at_least(f"{topic}.valid", 3)
    assert rejected_offsets(stage, topic) == [1, 3, 6]

    def chunks():
        return {each.key(): each.value() for each in stage.read(f"gatekeeper.{stage.name}.keys")}

    stage.until(lambda: chunks() and not any(chunks().values()))


def guarded(stage, suffix="", partitions=4, key=ID, **more):
    topic = stage.topic(suffix, partitions)
    encode = stage.register(document(key, topic=topic, **more))
    return topic, lambda number: encode({"id": str(number)})


def chunks_read(service):
    return sum(map(int, re.findall(r"chunks of keys read from Kafka: (\d+)", service.log)))


def test_of_a_backlogs_copies_the_earliest_passes_and_none_is_forgotten_with_or_without_a_disk(stage):
    """The backlog is of several fetches, and most of its keys don't fit in memory."""
    (topic, encode), dice, then, seen, first = guarded(stage), Random(1), now_ms() - 3 * DAY, set(), []
    for step in range(60_000):
        number, partition = dice.randrange(40_000), dice.choices(range(4), [6, 2, 1, 1])[0]
        stage.producer.produce(topic, encode(number), b"%060d" % step, partition, timestamp=then + 4_000 * step)
        first += [] if number in seen else [(partition, step)]
        seen.add(number)
    stage.send(topic)
    small = {"GATEKEEPER_MAX_REMEMBERED_KEYS": "5000"}

    service = stage.start(**small)

    stage.until(lambda: service.metric("gatekeeper_records_total") == 60_000)
    passed = [(each.partition(), int(each.key())) for each in stage.read_all(f"{topic}.valid")]
    assert sorted(passed, key=itemgetter(0)) == sorted(first)
    stage.until(lambda: service.metric("gatekeeper_remembered_keys") == len(seen))
    assert f"{topic}: keys are unique across the topic: id for 7d" in service.log
    stored = b"".join(each.value() for each in stage.read_all(f"gatekeeper.{stage.name}.keys"))
    assert len(stored) > 30 * len(seen)
    assert not any(xxh3_128_digest(b"%d" % number) in stored for number in list(seen)[:100])
    backtest = json.loads(backtested(stage, topic))["topics"][0]
    assert backtest["candidate"]["rejected"] == 60_000 - len(seen)
    service.kill()

    # A worker with an empty disk takes over, on a partition that is new. The first then misses only what that wrote.
    stage.admin.create_partitions([NewPartitions(topic, 5)])[topic].result()
    stage.until(lambda: len(stage.producer.list_topics(topic, 30).topics[topic].partitions) == 5)
    stage.send(topic, *map(encode, list(seen)[:500]), encode("new"), partition=4)
    rebuilt = stage.catch_up(GATEKEEPER_STATE_DIR=str(stage.folder / "other"), **small)
    stage.send(topic, encode("new"), encode(max(seen)), encode("newer"))
    returned = stage.catch_up(**small)

    assert len(stage.read_all(f"{topic}.valid")) == len(seen) + 2
    assert (chunks_read(rebuilt) > 10, chunks_read(returned)) == (True, 1)


def backtested(stage, topic):
    (stage.folder / "c.odcs.yaml").write_text(json.dumps(document(ID, topic=topic)))
    done = stage.command("backtest", "c.odcs.yaml", "--format=json")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_group_shares_out_whole_topics_unless_the_scope_is_narrowed_or_the_key_only_warns(stage):
    wide = [guarded(stage, f"-{number}", 2) for number in range(12)]
    workers = [stage.start(GATEKEEPER_UNIQUE_BY_PARTITION=f"{stage.name}-operator") for _ in range(2)]

    def shares(topic):
        return [worker.holds(topic) for worker in workers]

    stage.until(lambda: {tuple(shares(topic)) for topic, _ in wide} == {(0, 2), (2, 0)})
    # These come later, as the assignor counts only partitions, and could give one worker these and the other the rest.
    warning = prop("id", quality=[{"metric": "duplicateValues", "mustBe": 0, "severity": "warning"}])
    shared = by_contract, by_operator, warned = [
        guarded(stage, "-contract", 26, settings={"uniqueScope": "partition"}),
        guarded(stage, "-operator", 26),
        guarded(stage, "-warned", 26, key=warning),
    ]
    # Each has more partitions than the wide topics together, so a balanced group must split one.
    stage.until(lambda: any(all(shares(topic)) for topic, _ in shared))
    stage.until(lambda: sum(sum(shares(topic)) for topic, _ in shared) == 78)
    for topic, encode in wide + shared:
        for partition in (0, 1, 1):
            stage.send(topic, encode(7), partition=partition)

    stage.until(lambda: sum(worker.metric("gatekeeper_records_total") for worker in workers) == 45)
    passed = {topic: len(stage.read_all(f"{topic}.valid")) for topic, _ in wide + shared}
    assert passed == {topic: 1 for topic, _ in wide} | {by_contract[0]: 2, by_operator[0]: 2, warned[0]: 3}
    assert f"{by_operator[0]}: its contract promises unique keys across the topic, but unique_by_" in workers[0].log
    assert "Keys are unique only in each partition" in workers[0].get(f"/?topic={by_operator[0]}")[1]

    workers.pop().stop()
    stage.until(lambda: all(shares(topic) == [2] for topic, _ in wide))


def test_with_nowhere_to_write_a_worker_stays_out_and_with_no_room_its_keyed_topics_wait(stage):
    (topic, encode), (plain, other) = guarded(stage, "-keyed", 1), guarded(stage, "-plain", 1, key=prop("id"))
    (blocked := stage.folder / "file").touch()
    homeless = stage.start(GATEKEEPER_STATE_DIR=str(blocked))
    assert homeless.wait() == 2
    assert "set state_dir to a folder that can be written" in homeless.log
    assert not [each for each in stage.admin.list_consumer_groups().result().valid if each.group_id == stage.name]
    stage.send(plain, other(1))
    stage.catch_up(f"--contract={plain}", GATEKEEPER_STATE_DIR=str(blocked))

    service = stage.start(**stage.sabotage(FULL_DISK))
    stage.send(topic, encode(1))
    stage.read_at_least(f"{topic}.valid", 1)
    (stage.folder / "full").touch()
    service.says(f"{topic} is paused: there is no room for its unique keys")
    stage.send(topic, encode(1), encode(2))
    stage.send(plain, other(2))
    stage.read_at_least(f"{plain}.valid", 2)
    assert (len(stage.read_all(f"{topic}.valid")), service.metric("gatekeeper_state_dir_bytes", space="free")) == (1, 9)

    (stage.folder / "full").unlink()
    stage.read_at_least(f"{topic}.valid", 2)
    assert rejected_offsets(stage, topic) == [1]


def test_on_a_changelog_values_follow_their_rows_and_an_overtaken_replay_does_not_pass(stage):
    topic = stage.topic(partitions=2, cleanup_policy="compact")
    encode = stage.register(document(prop("id", primaryKey=True), prop("email", unique=True), topic=topic))

    def put(row, email, partition=0, **more):
        stage.send(topic, email and encode({"id": row, "email": email}), key=row.encode(), partition=partition, **more)

    for change in [("ada", "a"), ("ada", "a"), ("bob", "b"), ("cy", "c"), ("ada", "a2"), ("bob", None)]:
        put(*change)
    stage.catch_up()
    for change in [("di", "a"), ("ed", "b"), ("flo", "c")]:
        put(*change, partition=1)
    # Each was the newest with its key when `dlq replay` looked, at offset 5. Then bob was deleted.
    for row, origin in (("bob", 2), ("cy", 3)):
        put(row, f"{row}2", headers={"gatekeeper.replayed": f"{topic}/0/{origin}", "gatekeeper.checked": "5"})

    stage.catch_up(GATEKEEPER_STATE_DIR=str(stage.folder / "other"))

    letters = sorted((each.key(), rules(each)) for each in stage.read_all(f"{topic}.dlq"))
    assert letters == [(b"bob", ["overtaken"]), (b"flo", ["email.unique"])]
    assert len(stage.read_all(f"{topic}.valid")) == 9


def test_on_a_changelog_a_record_is_not_blamed_for_arriving_before_the_one_that_frees_its_value(stage):
    topic = stage.topic(partitions=2, cleanup_policy="compact")
    encode = stage.register(document(prop("id", primaryKey=True), prop("email", unique=True), topic=topic))
    service = stage.start(**stage.sabotage(STALE_END_OFFSETS))
    stage.send(topic, encode({"id": "ada", "email": "a"}), key=b"ada")
    stage.read_at_least(f"{topic}.valid", 1)
    (stage.folder / "stale").touch()
    service.says("end offsets are stale")
    freed_ms = now_ms()

    for row in ("bob", "cy"):
        stage.send(topic, encode({"id": row, "email": "a"}), key=row.encode(), partition=1)
    service.says("a batch was judged")
    stage.send(topic, None, key=b"ada", timestamp=freed_ms)
    (stage.folder / "stale").unlink()

    assert [each.key() for each in stage.read_at_least(f"{topic}.dlq", 1)] == [b"cy"]
    assert sorted(each.key() for each in stage.read_all(f"{topic}.valid")) == [b"ada", b"ada", b"bob"]


@pytest.mark.parametrize("scope", ["topic", "partition"])
def test_wrong_clocks_in_a_backlog_change_no_verdict_on_other_records(stage, scope):
    counted, start = [{"metric": "rowCount", "mustBeGreaterThan": 0}], (now_ms() - 12 * HOUR) // HOUR * HOUR
    settings = {"window": "1h", "duplicateHorizon": "3h", "uniqueScope": scope}
    topic, encode = guarded(stage, partitions=1, quality=counted, settings=settings)
    log = [(minute, start + minute * MINUTE) for minute in range(360)]
    log[30:30] = [("fast", start + 9 * HOUR), ("fast too", start + 9 * HOUR), (29, start + 30 * MINUTE)]
    log[200:200] = [("slow", start - 30 * DAY), ("slow", log[200][1])]
    for name, timestamp in log:
        stage.producer.produce(topic, encode(name), timestamp=timestamp)
    stage.send(topic)

    stage.catch_up()

    assert rejected_offsets(stage, topic) == [32, 201]
    assert [each["value"] for each in stage.verdicts("rowCount", everything=True)][:6] == [60] * 6

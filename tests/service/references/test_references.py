"""References on real Kafka: who waits, who is blamed, and who can't be verified."""

import json
import time
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import epoch_ms
from tests.support.contracts import custom, prop
from tests.support.references import ID, customers, orders
from tests.support.servers import Kafka
from tests.support.stage import Stage, rules

RULE = "customer.relationship"


class Shop:
    def __init__(self, stage, suffix="", *, grace="1s", partitions=1, child=None, **config):
        self.stage = stage
        self.parents, self.children = (
            stage.topic(f"{suffix}-customers", 2, **config),
            stage.topic(f"{suffix}-orders", partitions),
        )
        adult = prop("age", "integer", logicalTypeOptions={"minimum": 18})
        self.encode_parent = stage.register(customers(ID, adult, topic=self.parents))
        self.contract = orders(self.parents, topic=self.children, grace=grace, **child or {})
        self._encode = stage.register(self.contract)

    def add(self, *names, age=None, **more):
        for name in names:
            self.stage.send(self.parents, self.encode_parent({"id": name, "age": age}), key=name, **more)

    def order(self, *names, **more):
        for name in names:
            self.stage.producer.produce(
                self.children, self._encode({"customer": name}), name, **{"partition": 0} | more
            )
        assert self.stage.producer.flush(60) == 0

    def keys(self, suffix, at_least=None):
        name = f"{self.children}.{suffix}"
        self.stage.until(lambda: name in self.stage.admin.list_topics(timeout=30).topics)
        messages = self.stage.read_all(name) if at_least is None else self.stage.read_at_least(name, at_least)
        return [each.key().decode() for each in messages]

    def metric(self, service, name):
        return service.metric(f"gatekeeper_{name}", topic=self.children)


def test_from_a_backtest_to_the_replay_of_an_orphan(stage):
    shop = Shop(stage, grace="3s")
    shop.add("ann")
    shop.add("minor", age=9, partition=1)
    shop.add("gone")
    with stage.open_transaction(shop.parents, shop.encode_parent({"id": "aborted"})) as upstream:
        upstream.abort_transaction()
    stage.send(shop.parents, None, key="gone", timestamp=now_ms() - 5_000)
    shop.order("gone", timestamp=now_ms() - 6_000)
    shop.order("ann", "nobody", "minor", "gone", "aborted")
    (stage.folder / "orders.odcs.yaml").write_text(json.dumps(shop.contract))

    (report,) = json.loads(stage.command("backtest", "orders.odcs.yaml", "--format=json").stdout)["topics"]
    assert [each["offset"] for each in report["candidate"]["rules"][0]["examples"]] == [2, 4, 5]

    stage.catch_up(f"--contract={shop.children}")
    assert (shop.keys("valid"), shop.keys("dlq")) == (["gone", "ann", "minor"], ["nobody", "gone", "aborted"])
    assert rules(stage.read_all(f"{shop.children}.dlq")[0]) == [RULE]

    shop.add("nobody")
    replayed = json.loads(stage.command("dlq", "replay", shop.children, "--format=json").stdout)
    assert (replayed["sent"], replayed["still_invalid"]) == (1, 2)
    stage.catch_up(f"--contract={shop.children}")  # With the disk of the first run.
    assert shop.keys("valid")[3:] == ["nobody"]


def test_a_child_waits_in_order_for_its_parent_and_no_other_partition_does(stage):
    shop = Shop(stage, grace="10min", partitions=2)
    shop.add("ann")
    service = stage.start().ready()

    shop.order("ann", "late", "ann")
    stage.until(lambda: shop.metric(service, "reference_wait_seconds") > 1.5)
    shop.order("ann", partition=1)
    assert shop.keys("valid", 2) == ["ann", "ann"]

    shop.add("late", partition=1)
    assert (shop.keys("valid", 4)[2:], shop.keys("dlq")) == (["late", "ann"], [])

    shop.order("nobody")
    assert stage.command("waive", shop.children, f"--rule={RULE}", "--for=1h", "--reason=too slow").returncode == 0
    assert shop.keys("valid", 5)[4:] == ["nobody"]


def test_an_open_transaction_or_a_missing_parent_topic_blames_nobody(stage):
    shop = Shop(stage)
    shop.add("ann")
    service = stage.start(f"--contract={shop.children}").ready()

    with stage.open_transaction(shop.parents, shop.encode_parent({"id": "slow"}), partition=1) as upstream:
        shop.order("ann", "slow", "nobody")
        service.says(f"open transaction holds up partition 1 of {shop.parents}")
        assert (shop.keys("valid"), shop.keys("dlq")) == (["ann"], [])
        upstream.commit_transaction()
    assert (shop.keys("dlq", 1), shop.keys("valid", 2)) == (["nobody"], ["ann", "slow"])

    stage.admin.delete_topics([shop.parents])[shop.parents].result()
    service.says(f"{shop.children} is paused: the parent topic {shop.parents} doesn't exist")
    shop.order("waived")
    assert stage.command("waive", shop.children, f"--rule={RULE}", "--for=1h", "--reason=gone").returncode == 0
    assert shop.keys("valid", 3)[2:] == ["waived"]
    assert stage.command("waive", shop.children, f"--rule={RULE}", "--withdraw").returncode == 0

    shop.order("ann", "bob")
    stage.topic("-customers", 1)
    shop.add("bob")
    assert (shop.keys("valid", 4)[3:], shop.keys("dlq", 2)[1:]) == (["bob"], ["ann"])


def test_a_backtest_blames_no_child_whose_grace_is_running_and_a_flood_of_orphans_is_held(stage):
    shop = Shop(stage)
    shop.order(*["nobody"] * 150, timestamp=now_ms() - 3_600_000)
    shop.order("fresh")
    patient = orders(shop.parents, topic=shop.children, grace="10min", version="1.0.1")
    (stage.folder / "orders.odcs.yaml").write_text(json.dumps(patient))
    service = stage.start(GATEKEEPER_HOLD_ABOVE="50%")

    assert "150 rejected, 1 unverified" in stage.command("backtest", "orders.odcs.yaml").stdout
    stage.until(lambda: service.metric("gatekeeper_topic_held", topic=shop.children, rule=RULE) == 1)
    assert len(shop.keys("dlq")) <= 10


def test_absence_proves_nothing_once_records_are_deleted_or_the_target_is_retired(stage):
    trimmed, retired = Shop(stage, "-a"), Shop(stage, "-b")
    trimmed.add("deleted", "ann")
    for done in stage.admin.delete_records([TopicPartition(trimmed.parents, 0, 1)]).values():
        done.result()
    service = stage.start().ready()

    trimmed.order("deleted", "ann", "nobody")
    retired.order("nobody")
    assert (trimmed.keys("valid", 3), retired.keys("dlq", 1)) == (["deleted", "ann", "nobody"], ["nobody"])
    stage.until(lambda: trimmed.metric(service, "unverified_records_total") == 2)
    assert [each.metric(service, "parents_whole") for each in (trimmed, retired)] == [0, 1]
    stage.until(lambda: f"deleted from {trimmed.parents}" in stage.command("status").stdout)

    stage.retire(retired.parents, 1)
    service.says(f"passes unverified, as the contract {retired.parents} has no live major")
    retired.order("nobody")
    assert retired.keys("valid", 1) == ["nobody"]
    stage.until(lambda: retired.metric(service, "unverified_records_total") == 1)
    assert json.loads(stage.command("dlq", "replay", retired.children, "--format=json").stdout)["still_invalid"] == 1


def test_a_stream_of_orphans_keeps_up_and_its_windows_close_with_the_same_verdicts(stage):
    counted = {"metric": "rowCount", "mustBeGreaterThan": 0, "customProperties": custom(window="1s")}
    shop = Shop(stage, grace="2s", child={"quality": [counted]})
    shop.add("ann")
    stage.start().ready()

    # To wait a grace for each orphan would take minutes, and no window would close while one waits.
    sent = 0
    while len(closed := [each for each in stage.verdicts("rowCount") if each["value"]]) < 4:
        assert sent < 900, stage.logs()  # Or the records themselves would move stream time.
        shop.order(*["ann"] * 4, "nobody")
        sent += 5
        time.sleep(0.2)

    assert (len(shop.keys("dlq", sent // 5)), len(shop.keys("valid", 4 * sent // 5))) == (sent // 5, 4 * sent // 5)
    seconds = [each.timestamp()[1] // 1000 for each in stage.read_all(f"{shop.children}.valid")]
    assert all(each["value"] == seconds.count(epoch_ms(each["window_start"]) // 1000) for each in closed)


@pytest.mark.slow
def test_what_real_compaction_has_erased_is_blamed_on_no_child(sandbox_url, tmp_path):
    with (
        Kafka(tmp_path, {"log.cleaner.backoff.ms": 100}) as broker,
        closing(Stage(broker, sandbox_url, tmp_path)) as stage,
    ):
        eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.001, "delete_retention_ms": 100}
        shop = Shop(stage, cleanup_policy="compact", **eager)
        shop.add("gone", "ann")
        shop.order("gone")
        stage.send(shop.parents, None, key="gone")

        def is_erased():
            shop.add("filler")
            with closing(Stage(broker, sandbox_url, tmp_path)) as fresh:
                return b"gone" not in [each.key() for each in fresh.read_all(shop.parents)]

        stage.until(is_erased)
        service = stage.start(f"--contract={shop.children}")
        assert shop.keys("valid", 1) == ["gone"]
        shop.order("gone", "ann")

        assert (shop.keys("dlq", 1), shop.keys("valid", 2)) == (["gone"], ["gone", "ann"])
        assert shop.metric(service, "unverified_records_total") == 1

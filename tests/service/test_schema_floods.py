"""One topic's unknown schema ids cost other topics nothing and the registry little, and no answer is kept for good."""

import json
import struct
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.major import Major
from gatekeeper.formats.records import Records
from gatekeeper.kafka.pump import PartitionBuffer
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.registry.client import Registry
from gatekeeper.registry.pacing import Pacer
from gatekeeper.registry.resolver import SLOW_SECONDS, SchemaResolver
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.registry_upkeep import RECHECK_SECONDS
from gatekeeper.service.schemas import SchemaCache
from tests.support.contracts import document, model, prop
from tests.support.proxy import Reply, Request
from tests.support.stage import violations
from tests.support.tools import eventually

FLOOD = range(100_000, 105_000)


def contract_of(topic):
    contract = model(document(prop("id"), topic=topic))
    return TopicContract(topic, topic, (Major(contract, contract.topics[0]),))


CONTRACT = contract_of("a")


def schema(name):
    return json.dumps({"type": "record", "name": name, "fields": []})


def naming(schema_id):
    return struct.pack(">bI", 0, schema_id) + b"\0"


def is_flood(request):
    return request.path.startswith("/schemas/ids/") and int(request.path.rpartition("/")[2]) in FLOOD


class Clock:
    """Sleeping moves it, and takes no time."""

    now = 0.0

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Partition:
    def __init__(self, topic, *schema_ids):
        self.topic, self.buffer = topic, PartitionBuffer()
        self.read(*schema_ids)

    def read(self, *schema_ids):
        for schema_id in schema_ids:
            self.buffer.records.append(self.buffer.read_until, 0, None, naming(schema_id), None)
            self.buffer.read_until += 1


@pytest.fixture
def registry(proxy):
    made = Registry(proxy.url, {"max.retries": 0})
    made.register("a-value", schema("A"))
    proxy.requests.clear()
    return made


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def cache(registry, clock):
    catalog = SimpleNamespace(topics={"a": CONTRACT, "b": contract_of("b")}, refresh_contract=lambda _: None)
    with closing(SchemaCache(registry, Pacer(clock, clock.sleep), catalog, ServiceSettings(), Metrics())) as made:
        yield made


@pytest.fixture
def held(proxy):
    """The flood's requests wait in the proxy until `go` is set."""
    gate = SimpleNamespace(arrived=threading.Event(), go=threading.Event())

    def hook(request):
        if is_flood(request):
            gate.arrived.set()
            gate.go.wait()
        return request.forward()

    proxy.hook = hook
    yield gate
    gate.go.set()


def turn(cache, *partitions):
    """One turn of the worker's loop. Returns how many records of each partition can be judged."""
    cache.collect(lambda _: True)
    return [cache.ready(each, CONTRACT)[0] for each in partitions]


def recheck(cache):
    (rechecks,) = cache.rounds
    assert rechecks.seconds == RECHECK_SECONDS
    for errand in rechecks.errands():
        errand()


def writers(cache, partition):
    eventually(lambda: turn(cache, partition) == [len(partition.buffer.records)])
    return cache.ready(partition, CONTRACT)[1]


def test_a_new_schema_is_resolved_while_another_topics_flood_waits_for_the_registry(stage, proxy, held):
    flooded, sound = stage.topic("-flooded", partitions=2), stage.topic("-sound")
    encode = {topic: stage.register(document(prop("id", required=True), topic=topic)) for topic in (flooded, sound)}
    service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url, GATEKEEPER_REGISTRY__TIMEOUT="600").ready()
    for partition in range(2):
        stage.send(flooded, *map(naming, FLOOD), encode[flooded]({"id": "behind"}), partition=partition)
    stage.until(held.arrived.is_set)

    stage.send(sound, encode[sound]({"id": "a"}))

    stage.read_at_least(f"{sound}.valid", 1)
    assert stage.read_all(f"{flooded}.dlq") == []
    held.go.set()
    stage.read_at_least(f"{flooded}.valid", 2)
    assert len(stage.read_all(f"{flooded}.dlq")) == 2 * len(FLOOD)
    assert len(proxy.requests) < 200
    service.stop()


@pytest.mark.parametrize("ids_at_a_time", [1, 15, 300])
@pytest.mark.parametrize("topics", [1, 10])
def test_unknown_ids_cost_twenty_requests_a_second_in_all(proxy, registry, clock, topics, ids_at_a_time, monkeypatch):
    monkeypatch.setattr("gatekeeper.registry.resolver._SECOND_OPINION_SECONDS", 0)  # Topics wait these out together.
    for number in range(5):
        registry.register(f"subject-{number}", schema(f"S{number}"))
    pacer, times = Pacer(clock, clock.sleep), []
    proxy.hook = lambda request: times.append(clock.now) or request.forward()
    resolvers = [SchemaResolver(registry, "a", pacer) for _ in range(topics)]
    while len(times) < 100:
        for resolver in resolvers:
            resolver.resolve(FLOOD[:ids_at_a_time])
    # A topic's first request can't be known for part of a flood, so it is paid for afterwards.
    assert max(sum(start <= each < start + 0.999 for each in times) for start in times) <= 20 + topics
    assert len(times) <= 20 * clock.now + 2


def test_a_topic_takes_the_slow_pace_only_for_a_while_after_an_unknown_id(registry, clock):
    real = [registry.register(f"subject-{number}", schema(f"S{number}")) for number in range(31)]
    resolver = SchemaResolver(registry, "a", Pacer(clock, clock.sleep))

    def seconds_for_each():
        clock.sleep(1)
        began = clock.now
        assert all(resolver.resolve(real).values())
        return round((clock.now - began) / 30, 3)

    assert seconds_for_each() == 0.01
    resolver.resolve(FLOOD[:1])
    assert seconds_for_each() == 0.05
    clock.sleep(SLOW_SECONDS)
    assert seconds_for_each() == 0.01


def test_a_sound_topic_does_not_queue_behind_slow_ones(clock):
    pacer = Pacer(clock)
    assert [round(pacer.book(slow=True), 2) for _ in range(3)] == [0, 0.05, 0.1]
    assert pacer.book(slow=False) == 0


def test_the_partitions_of_a_topic_share_one_lookup(cache, proxy):
    partitions = [Partition("a", *FLOOD[number::10]) for number in range(10)]
    eventually(lambda: turn(cache, *partitions) == [500] * 10)
    assert proxy.requests.count(("GET", "/subjects")) == 1


def test_a_waiting_partition_costs_the_loop_no_pass_over_its_records_and_does_not_keep_it_spinning(cache, held, clock):
    class Unscanned(list):
        def __iter__(self):
            raise AssertionError

    partition = Partition("a", *FLOOD)
    assert (turn(cache, partition), cache.expects_answer) == ([0], True)
    turn(cache, partition)
    partition.buffer.records.schemas = Unscanned(partition.buffer.records.schemas)
    clock.sleep(2)
    assert (turn(cache, partition), cache.holds_up(partition), cache.expects_answer) == ([0], True, False)


def test_a_partition_is_held_up_between_retries_while_the_registry_is_down(cache, proxy, registry, clock):
    partition = Partition("a", registry.register("a-value", schema("A")))
    proxy.hook = lambda request: Reply(503)
    proxy.requests.clear()
    turn(cache, partition)

    def has_retried():
        clock.sleep(0.5)
        cache.collect(lambda _: True)
        assert cache.holds_up(partition)
        assert cache.ready(partition, CONTRACT)[0] == 0
        return len(proxy.requests) >= 3

    eventually(has_retried)
    proxy.hook = Request.forward
    eventually(lambda: clock.sleep(1) or turn(cache, partition) == [1])
    assert not cache.holds_up(partition)


def test_an_id_that_the_registry_cannot_serve_holds_only_its_own_partition(cache, proxy, registry, clock):
    stuck, other = Partition("a", FLOOD[0]), Partition("a", registry.register("a-value", schema("A")))
    proxy.hook = lambda request: Reply(500) if is_flood(request) else request.forward()
    eventually(lambda: clock.sleep(1) or turn(cache, stuck, other) == [0, 1])


def test_a_revoked_partitions_lookup_holds_up_no_other(cache, held, registry):
    revoked, owned = Partition("a", *FLOOD), Partition("a", registry.register("a-value", schema("A")))
    eventually(lambda: turn(cache, revoked) and held.arrived.is_set())
    cache.collect(lambda each: each is owned)
    assert (len(writers(cache, owned)), cache.holds_up(revoked)) == (1, False)


def test_a_no_holds_only_for_the_records_that_had_been_read(cache, registry):
    partition = Partition("a", 2)
    assert writers(cache, partition)[2].problem
    assert registry.register("b-value", schema("B")) == 2
    partition.read(2)
    assert turn(cache, partition) == [1]
    partition.buffer.discard(1)
    assert writers(cache, partition)[2].name == "B"


def test_a_wait_ends_with_the_records_that_waited(cache, held):
    partition = Partition("a", FLOOD[0])
    turn(cache, partition)
    partition.buffer.records = Records()  # As when the last major is retired, and they pass unchecked.
    turn(cache)
    assert not cache.holds_up(partition)


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        (Reply(200, json.dumps({"schema": schema("Other")}).encode()), "Other"),
        (Reply(404, b'{"error_code": 40403, "message": "Schema not found"}'), ""),
    ],
    ids=["used again", "deleted"],
)
def test_a_known_schema_is_not_kept_after_its_deletion(cache, proxy, registry, clock, reply, name):
    partition = Partition("a", schema_id := registry.register("b-value", schema("B")))
    assert writers(cache, partition)[schema_id].name == "B"
    proxy.hook = lambda request: reply if request.path.startswith("/schemas/") else request.forward()
    recheck(cache)
    eventually(lambda: writers(cache, partition)[schema_id].name == name)


def test_a_known_schema_serves_through_an_outage(cache, proxy, registry, clock):
    partition = Partition("a", registry.register("a-value", schema("A")))
    writers(cache, partition)
    proxy.hook = lambda request: Reply(503)
    proxy.requests.clear()

    def has_asked_twice():
        recheck(cache)
        assert turn(cache, partition) == [1]
        return len(proxy.requests) >= 2

    eventually(has_asked_twice)


def test_a_denial_that_proves_nothing_holds_only_its_topic_until_the_operator_names_the_id(stage, proxy):
    hidden, sound = stage.topic("-hidden"), stage.topic("-sound")
    encode = {topic: stage.register(document(prop("id", required=True), topic=topic)) for topic in (hidden, sound)}
    denied = (f"/subjects/{hidden}-value", f"/schemas/ids/{FLOOD[0]}")
    proxy.hook = lambda request: Reply(403) if request.path.startswith(denied) else request.forward()
    for topic in hidden, sound:
        stage.send(topic, naming(FLOOD[0]), encode[topic]({"id": "behind"}))

    service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url)

    stage.read_at_least(f"{sound}.valid", 1)
    assert "is missing or not readable" in violations(stage.read_all(f"{sound}.dlq")[0])[0]["message"]
    service.says(f"{hidden} is not being judged: partition 0 waits for the registry to give a schema: the registry")
    assert f"add {FLOOD[0]} to the setting topics.{hidden}.missing_schemas" in service.get("/")[1]
    assert (
        service.metric("gatekeeper_topic_not_judging")
        == service.metric("gatekeeper_topic_not_judging", topic=hidden)
        == 1
    )
    assert stage.read_all(f"{hidden}.dlq") == []
    service.stop()
    (stage.folder / "gatekeeper.yaml").write_text(f"topics:\n  {hidden}:\n    missing_schemas: [{FLOOD[0]}]")
    stage.catch_up(GATEKEEPER_REGISTRY_URL=proxy.url)
    assert [len(stage.read_all(f"{hidden}.{output}")) for output in ("valid", "dlq")] == [1, 1]

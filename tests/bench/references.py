"""Orders whose id must be among ten times as many parents. Each names one at random, so no cache is warm."""

import statistics
import time
import uuid
from copy import copy
from dataclasses import replace
from functools import cache

from gatekeeper.clock import now_ms
from tests.bench.rig import LiveWorker
from tests.support.references import customers

CPU_TARGET, MEMORY_TARGET_MB = 1.5, 500
_RATE = 20_000
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835


def _id(number):
    return number * _SCATTER % 2**128


@cache
def _parents(rig, count):
    """Returns the reference to them."""
    topic, sample = rig.stage.topic("-parents", 4, cleanup_policy="compact"), str(uuid.uuid4())
    prefix = rig.stage.register(customers(topic=topic))({"id": sample}).removesuffix(sample.encode())
    for number in range(count):
        key = str(uuid.UUID(int=_id(number), version=4)).encode()
        rig.producer.produce(topic, prefix + key, key)
        if number % 50_000 == 0:
            assert rig.producer.flush(120) == 0
    assert rig.producer.flush(120) == 0
    return f"{topic}#Customer.id"


def references(rig, size):
    """Each round measures both, as the machine's speed drifts. Only the first reads the parents from Kafka."""
    count, runs, peaks = 10 * size, {False: [], True: []}, []
    parent, backlog = _parents(rig, count), rig.backlog(2 * size, draw_id=lambda random: _id(random.randrange(count)))
    (disk := rig.stage.folder / "state" / "parents").mkdir(parents=True)

    def with_disk(backlog, group):
        (disk.parent / group).symlink_to(disk)
        return rig.gatekeeper(backlog, group)

    for major in range(2, 16 if size > 10_000 else 4):
        refers = bool(major % 2)
        rig.require_unique(backlog, major, parent=parent * refers)
        runs[refers].append(rig.measure(backlog, with_disk).cpu_us)
        peaks.append(rig.peak_mb)
    plain, referring = (statistics.fmean(runs[each]) for each in (False, True))
    ratio = f"{referring / plain:.2f} times (target {CPU_TARGET}{', missed' * (referring / plain > CPU_TARGET)})"
    yield (
        f"A reference to {count:,} parents",
        f"{referring:.1f} µs a record, and {plain:.1f} without: {ratio}",
    )
    missed = ", missed" * (max(peaks) > MEMORY_TARGET_MB)
    yield "Its memory and disk", f"{max(peaks):.0f} MB (target {MEMORY_TARGET_MB}{missed}), {rig.disk_mb:,.0f} MB"


def loading_parents(rig, size):
    """How long another topic's records take while the parents are read, and then how long the children's do."""
    count, group = 10 * size, uuid.uuid4().hex
    sound = rig.backlog(0, violating=0)
    children = rig.backlog(0, violating=0, draw_id=lambda random: _id(random.randrange(count)))
    rig.require_unique(children, 2, parent=_parents(rig, count))
    both = replace(sound, topics=sound.topics + children.topics)
    worker, (valid, _, valid_children, _) = LiveWorker(rig, both, group), rig.create_outputs(both, group)

    def delay(backlog, reader):
        backlog.records.send(rig.producer, backlog.topics[0], now_ms())
        while not (arrived := [each for each in reader.consume(1, 0.01) if not each.error()]):
            pass
        return now_ms() - arrived[0].timestamp()[1]

    with worker.running, rig.reader([valid], sound.partitions) as reader:
        worker.await_partitions(2 * sound.partitions)
        began, delays = time.monotonic(), [delay(sound, reader) for _ in range(2)][1:]  # The first looks up its schema.
        while sum(worker.total("parents{")) < count:
            delays += [delay(sound, reader) for _ in range(3)]
        yield f"Reading {count:,} parents", f"{time.monotonic() - began:.0f} s"
        yield "Another topic meanwhile", f"p50 {statistics.median(delays):.0f} ms, at most {max(delays)} ms"
        with rig.reader([valid_children], children.partitions) as own:
            delays = [delay(children, own) for _ in range(max(3, size // 20_000))][1:]
            yield "A child with a parent", f"p50 {statistics.median(delays):.0f} ms, at most {max(delays)} ms"
            yield _with_orphans(rig, children, own, count, size // 2)


def _with_orphans(rig, children, reader, parents, count):
    """The last child has a parent, and comes out when all before it in its partition are judged."""
    orders = copy(children.records)
    orders.draw_id = lambda random: _id(random.randrange(parents * 10 // 9))
    began, topic = time.monotonic(), children.topics[0]
    for number in range(count):
        if number % 100 == 0:
            time.sleep(max(0, began + number / _RATE - time.monotonic()))
        orders.send(rig.producer, topic, now_ms())
    children.records.send(rig.producer, topic, last_ms := now_ms() + 1_000)
    ended = time.monotonic()
    while last_ms not in [each.timestamp()[1] for each in reader.consume(10_000, 0.05) if not each.error()]:
        pass
    title = f"{count:,} children at {count / (ended - began):,.0f} a second, of which a tenth are orphans"
    return title, f"the last came out {time.monotonic() - ended:.1f} s after it was sent"

"""Gatekeeper alone, away from the easy case. Each situation yields rows of a name and a result."""

import shutil
import statistics
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from gatekeeper.clock import now_ms
from tests.bench.api import api
from tests.bench.dead_letters import dead_letters
from tests.bench.files import check, check_memory, datacontract_cli
from tests.bench.fleets import fleet, large_contract, large_fleet, lint
from tests.bench.incidents import flood_watch
from tests.bench.race import FLOOR, TARGETS
from tests.bench.references import loading_parents, references
from tests.bench.rig import LiveWorker, cpu_seconds
from tests.bench.spellings import AVRO, DEBEZIUM, JSON, PROTOBUF
from tests.support.contracts import prop
from tests.support.tools import ROOT, eventually

KEYED_TARGET, MANY_KEYS_TARGET = 1.7, 4.6


def _cost(found):
    return f"{found.rate:,.0f} records/s, {found.cpu_us:.1f} µs each, {max(found.memory_mb):.0f} MB"


def bad_records(rig, size):
    clean = rig.measure(rig.backlog(size // 2, violating=0), rig.gatekeeper)
    yield "No record violates", _cost(clean)
    for name, workload in {"Every record violates": {"violating": 1}, "10% undecodable": {"undecodable": 0.1}}.items():
        found = rig.measure(rig.backlog(size // 2, **workload), rig.gatekeeper)
        yield name, f"{_cost(found)}; {found.rate / clean.rate:.2f} of the clean rate"


def shapes(rig, size):
    wide = [prop(f"f{number}", "integer", required=True, logicalTypeOptions={"minimum": 0}) for number in range(187)]
    situations = {
        "Five schema ids interleaved": (size // 2, {"schemas": 5}),
        "200 fields, nearly all with a rule": (
            size // 5,
            {"extra_fields": wide, "extra": {each["name"]: 1000 for each in wide}},
        ),
        "100 KB records": (
            size // 200,
            {"extra_fields": [prop("text")], "extra": {"text": "".join(uuid.uuid4().hex for _ in range(3200))}},
        ),
        "50 topics with small backlogs": (size // 4, {"topics": min(50, size // 1000), "partitions": 1}),
    }
    for name, (count, workload) in situations.items():
        yield name, _cost(rig.measure(rig.backlog(count, **workload), rig.gatekeeper))


def formats(rig, size):
    """Each round measures them all, as the machine's speed drifts."""
    spelled = {"Avro": AVRO, "JSON": JSON, "Protobuf": PROTOBUF, "Debezium": DEBEZIUM}
    backlogs = {name: rig.backlog(size // 2, spelling=each) for name, each in spelled.items()}
    runs = defaultdict(list)
    for _ in range(5 if size > 10_000 else 1):
        for name, backlog in backlogs.items():
            runs[name].append(rig.measure(backlog, rig.gatekeeper))
        runs["the bare loop"].append(rig.measure(backlogs["Debezium"], rig.bare_loop, checks=False))
    means = {name: _mean(each) for name, each in runs.items()}
    for name, other in {"Avro": None, "JSON": "Avro", "Protobuf": "Avro", "Debezium": "the bare loop"}.items():
        ratio = f"; {_against(means[name].cpu_us / means[other].cpu_us, 2, other)}" if other else ""
        yield f"{name}, of {backlogs[name].records.size // (size // 2)} bytes", _cost(means[name]) + ratio


def interpreted(rig, size):
    plain = rig.stage.folder / "interpreted"
    shutil.copytree(ROOT / "gatekeeper", plain / "gatekeeper", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    yield (
        "Installed without a C compiler",
        _cost(rig.measure(rig.backlog(size // 5), rig.gatekeeper, PYTHONPATH=str(plain))),
    )


def _mean(runs):
    """A shared machine has fast and slow spells, and two medians may each fall in another."""
    rate, cpu_us = statistics.harmonic_mean([it.rate for it in runs]), statistics.fmean(it.cpu_us for it in runs)
    return replace(runs[-1], rate=rate, cpu_us=cpu_us)


def _against(ratio, target, other="the bare loop"):
    return f"{ratio:.2f} times {other} (target {target}{'' if ratio <= target else ', missed'})"


def keys(rig, size):
    """Each round measures all three, as the machine's speed drifts."""
    backlog, found = rig.backlog(size), {"The bare loop": [], "No unique key": [], "A unique key": []}
    for major in range(2, 20 if size > 10_000 else 4, 2):
        found["The bare loop"].append(rig.measure(backlog, rig.bare_loop, checks=False))
        for step, name in enumerate(("No unique key", "A unique key")):
            rig.require_unique(backlog, major + step, unique=bool(step))
            found[name].append(rig.measure(backlog, rig.gatekeeper))
    means = {name: _mean(runs) for name, runs in found.items()}
    for (name, mean), target in zip(means.items(), (None, TARGETS[FLOOR], KEYED_TARGET), strict=True):
        ratio = f"; {_against(mean.cpu_us / means['The bare loop'].cpu_us, target)}" if target else ""
        yield name, _cost(mean) + ratio


def many_keys(rig, size):
    """The last tenth of the records make as many keys expire."""
    backlog = rig.backlog(22 * size)
    rig.require_unique(backlog, 2, unique=True, keys_in_horizon=20 * size)
    found, disk_mb = rig.measure(backlog, rig.gatekeeper), rig.disk_mb
    ratio = _against(found.cpu_us / rig.measure(backlog, rig.bare_loop, checks=False).cpu_us, MANY_KEYS_TARGET)
    yield f"{20 * size:,} keys in the horizon", f"{_cost(found)}, {disk_mb:,.0f} MB of disk; {ratio}"
    peaks = [max(found.memory_mb[: len(found.memory_mb) * tenths // 10 + 1]) for tenths in (1, 2, 5, 10)]
    yield "Peak MB after 10%, 20%, 50% and all of those records", ", ".join(f"{each:.0f}" for each in peaks)


def neighbours(rig, size):
    """How long a sound topic's records take, while another topic of the worker is flooded with unknown schema ids."""
    sound, flooded, group = rig.backlog(0, violating=0), rig.backlog(0), uuid.uuid4().hex
    both = replace(sound, topics=sound.topics + flooded.topics)
    worker, (valid, *_) = LiveWorker(rig, both, group), rig.create_outputs(both, group)
    with worker.running, rig.reader([valid], sound.partitions) as reader:
        worker.await_partitions(2 * sound.partitions)
        for number in range(size // 20):
            rig.producer.produce(flooded.topics[0], b"\0" + (10**6 + number).to_bytes(4), partition=number % 4)
        delays = []
        while not delays or sum(worker.total("records_total")) < size // 20 + len(delays):
            sound.records.send(rig.producer, sound.topics[0], now_ms())
            while not (arrived := [each for each in reader.consume(1, 0.01) if not each.error()]):
                pass
            delays.append(now_ms() - arrived[0].timestamp()[1])
    yield (
        f"Beside {size // 20:,} unknown schema ids",
        f"p50 {statistics.median(delays):.0f} ms, at most {max(delays)} ms",
    )


def latency(rig, size):
    backlog, group, seconds = rig.backlog(0, violating=0), uuid.uuid4().hex, max(1, size // 50_000)
    rig.require_unique(backlog, 2, unique=True)
    worker, (valid, _) = LiveWorker(rig, backlog, group), rig.create_outputs(backlog, group)

    def feed(rate, count):
        began = time.monotonic()
        for number in range(count):
            time.sleep(max(0, began + number / rate - time.monotonic()) if number % (rate // 200 or 1) == 0 else 0)
            backlog.records.send(rig.producer, backlog.topics[0], now_ms())
        rig.producer.flush()

    with worker.running as process, rig.reader([valid], backlog.partitions) as reader, ThreadPoolExecutor(1) as pool:
        worker.await_partitions(backlog.partitions)
        for rate, count in ((100, 20), (5_000, 5_000 * seconds), (10, 10 * seconds)):
            feeding, delays = pool.submit(feed, rate, count), []
            while len(delays) < count:
                messages, arrived = reader.consume(10_000, 0.005), now_ms()
                delays += [arrived - each.timestamp()[1] for each in messages if not each.error()]
            feeding.result()
            if rate != 100:  # That round only has the schema looked up.
                percentiles = statistics.quantiles(delays, n=100, method="inclusive")
                yield (
                    f"Producer to consumer at {rate:,} records/s",
                    f"p50 {percentiles[49]:.0f} ms, p99 {percentiles[98]:.0f} ms",
                )
        before = cpu_seconds(process)
        time.sleep(seconds)
        yield "Idle", f"{(cpu_seconds(process) - before) / seconds:.1%} of a core"


def two_workers(rig, size):
    backlog, group = rig.backlog(0), uuid.uuid4().hex
    workers = [LiveWorker(rig, backlog, group) for _ in range(2)]
    with workers[0].running as first, workers[1].running as second:
        for worker in workers:
            worker.await_partitions(backlog.partitions // 2)
        # Written in one transaction, so that it arrives as a backlog for both at once.
        with rig.stage.open_transaction(backlog.topics[0], None) as upstream:
            backlog.records.backlog(upstream, backlog.topics[0], size)
            upstream.commit_transaction()
        found = rig.follow(backlog, group, [first, second])
        eventually(lambda: sum(sum(each.total("records_total")) for each in workers) > size)
        shares = [sum(each.total("records_total")) for each in workers]
    costs = " and ".join(
        f"{found.cpu_us * used / sum(found.cpu_seconds) * size / share:.1f}"
        for used, share in zip(found.cpu_seconds, shares, strict=True)
    )
    yield (
        "Two workers",
        f"{shares[0] / sum(shares):.0%} and {shares[1] / sum(shares):.0%} of the records, at {costs} µs each",
    )


SITUATIONS = {
    each.__name__: each
    for each in (
        bad_records,
        shapes,
        formats,
        interpreted,
        latency,
        two_workers,
        neighbours,
        keys,
        many_keys,
        references,
        loading_parents,
        dead_letters,
        flood_watch,
        fleet,
        large_fleet,
        lint,
        large_contract,
        check,
        check_memory,
        datacontract_cli,
        api,
    )
}

"""Gatekeeper alone, away from the easy case. Each situation yields rows of a name and a result."""

import re
import shutil
import statistics
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

from gatekeeper.clock import now_ms
from tests.bench.offline import api, check, lint
from tests.bench.rig import cpu_seconds
from tests.support.contracts import JSON_SERVERS, prop
from tests.support.tools import ROOT, eventually, free_port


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


def json_topic(rig, size):
    backlog = rig.backlog(size // 2, servers=JSON_SERVERS)
    average = backlog.records.size // backlog.records.sent
    yield f"The same orders as JSON, of {average} bytes", _cost(rig.measure(backlog, rig.gatekeeper))


def interpreted(rig, size):
    plain = rig.stage.folder / "interpreted"
    shutil.copytree(ROOT / "gatekeeper", plain / "gatekeeper", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    yield (
        "Installed without a C compiler",
        _cost(rig.measure(rig.backlog(size // 5), rig.gatekeeper, PYTHONPATH=str(plain))),
    )


def soak(rig, size):
    backlog = rig.backlog(10 * size)
    rig.require_unique(backlog, 2, unique=True)
    memory = rig.measure(backlog, rig.gatekeeper).memory_mb
    peaks = [max(memory[: len(memory) * tenths // 10 + 1]) for tenths in (1, 2, 5, 10)]
    yield (
        f"{10 * size:,} records; the horizon holds a million keys",
        "peak MB after 10%, 20%, 50% and all: " + ", ".join(f"{each:.0f}" for each in peaks),
    )


class _Live:
    """A worker that is ready, on an empty topic."""

    def __init__(self, rig, backlog, group):
        self.address = f"127.0.0.1:{free_port()}"
        self.running = rig.running(rig.gatekeeper(backlog, group), GATEKEEPER_LISTEN=self.address)

    def total(self, series):
        try:
            text = urllib.request.urlopen(f"http://{self.address}/metrics", timeout=10).read().decode()
        except OSError:
            return []
        return [float(value) for value in re.findall(rf"^gatekeeper_{series}\S* (\S+)$", text, re.MULTILINE)]

    def await_partitions(self, count):
        eventually(lambda: len(self.total("consumer_lag_records")) == count)


def latency(rig, size):
    backlog, group, seconds = rig.backlog(0, violating=0), uuid.uuid4().hex, max(1, size // 50_000)
    rig.require_unique(backlog, 2, unique=True)
    worker, (valid, _) = _Live(rig, backlog, group), rig.create_outputs(backlog, group)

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
    workers = [_Live(rig, backlog, group) for _ in range(2)]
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
    for each in (bad_records, shapes, json_topic, interpreted, latency, two_workers, soak, lint, check, api)
}

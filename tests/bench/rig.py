"""Runs contenders over a backlog, and measures them from outside: by committed offsets and process CPU."""

import json
import re
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import fastavro
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from confluent_kafka.schema_registry import Schema

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.registry.client import Registry
from tests.bench.spellings import AVRO
from tests.bench.workload import PARTITIONS, Orders, orders
from tests.support.cli import command, environment
from tests.support.contracts import framed, model
from tests.support.tools import ROOT, cached, eventually, free_port

_TICK_SECONDS = 0.01
_PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class Backlog:
    topics: list[str]
    partitions: int
    records: Orders
    schema: dict


@dataclass(frozen=True)
class Measurement:
    rate: float
    cpu_us: float
    """Per record, over all the contender's processes."""
    cpu_seconds: list[float]
    """Of each process."""
    memory_mb: list[float]
    """The first process's resident memory, after each commit."""


def environment_with(requirement):
    """The bin folder of a virtual environment that holds a rival."""

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", requirement], check=True)

    return cached("".join(each if each.isalnum() else "-" for each in requirement), install) / "bin"


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def peak_memory_mb(process):
    """Since it started, with what its children have now."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return memory_mb(process) + (int(status["VmHWM"].split()[0]) - int(status["VmRSS"].split()[0])) * 1024 / 1e6


def memory_mb(process):
    """With the child in which a worker watches its group."""
    parent, total = psutil.Process(process.pid), 0
    for each in (parent, *parent.children()):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 1e6


class Rig:
    def __init__(self, stage):
        self.stage = stage
        self.disk_mb = 0.0
        """The most that the last measured worker had in its state_dir."""
        self.peak_mb = 0.0
        """The most memory that it had, before its first commit too."""
        self.producer = Producer({**stage.client, "enable.idempotence": True, "linger.ms": 5})

    def backlog(self, count, *, topics=1, partitions=PARTITIONS, schemas=1, extra_fields=(), spelling=AVRO, **workload):
        names = [self.stage.topic(f"-{uuid.uuid4().hex[:6]}", partitions) for _ in range(topics)]
        contracts = [spelling.contract(orders(name, extra=extra_fields)) for name in names]
        for contract in contracts:
            self.stage.register(contract)
        (topic,), registry = model(contracts[0]).topics, Registry(self.stage.registry_url, {})
        written, schema = spelling.schema(topic), avro_schema(topic)
        schema_id = written and registry.register(f"{topic.name}-value", Schema(written[1], written[0]))
        encoders = [spelling.encoder(topic, schema_id)]
        for number in range(1, schemas):
            own = schema | {"name": f"Own{number}"}
            schema_id = registry.register(own["name"], json.dumps(own))
            encoders.append(partial(framed, schema_id, fastavro.parse_schema(own)))
        records = Orders(encoders, stamp=spelling.stamp, **workload)
        for name in names:
            records.backlog(self.producer, name, count // topics, partitions)
        return Backlog(names, partitions, records, schema)

    def require_unique(self, backlog, major, **options):
        """A newer major over the same schema, in effect from before the backlog."""
        for topic in backlog.topics:
            contract = orders(topic, **options) | {"version": f"{major}.0.0"}
            contract["customProperties"].append({"property": "gatekeeper.effectiveFrom", "value": "2001-01-01"})
            self.stage.register(contract)
            self.stage.retire(topic, major - 1)

    def gatekeeper(self, backlog, group):
        chosen = [part for topic in backlog.topics for part in ("--contract", topic)]
        return command("run", "--group", group, *chosen)

    def create_outputs(self, backlog, group):
        names = [f"{topic}.{group}.{output}" for topic in backlog.topics for output in ("valid", "dlq")]
        for created in self.stage.admin.create_topics(
            [NewTopic(name, backlog.partitions, 1) for name in names]
        ).values():
            created.result()
        return names

    @contextmanager
    def running(self, arguments, **variables):
        templates = {
            f"GATEKEEPER_TOPIC_NAMES__{each.upper()}": f"{{topic}}.{{group}}.{each}" for each in ("valid", "dlq")
        }
        variables = environment(**self.stage.variables | templates | {"PYTHONPATH": str(ROOT)} | variables)
        with (
            (self.stage.folder / "contenders.log").open("a") as log,
            subprocess.Popen(arguments, env=variables, cwd=self.stage.folder, stdout=log, stderr=log) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def measure(self, backlog, contender, *, checks=True, **variables):
        """From the contender's first commit to its last, so that start-up is left out. Then checks its output."""
        group = f"g{uuid.uuid4().hex[:8]}"
        outputs = self.create_outputs(backlog, group)
        with self.running(contender(backlog, group), **variables) as process:
            measurement = self.follow(backlog, group, [process])
            self.peak_mb = peak_memory_mb(process)
        bad = backlog.records.bad if checks else 0
        counts = [self.count(outputs[0::2], backlog.partitions), self.count(outputs[1::2], backlog.partitions)]
        assert counts == [backlog.records.sent - bad, bad], f"wrong output counts: {counts}"
        for deleted in self.stage.admin.delete_topics(outputs).values():
            deleted.result()
        return measurement

    def follow(self, backlog, group, processes):
        partitions = [TopicPartition(topic, each) for topic in backlog.topics for each in range(backlog.partitions)]
        samples, memory = [(time.monotonic(), 0, [cpu_seconds(each) for each in processes])], []
        with closing(
            Consumer({**self.stage.client, "group.id": group, "isolation.level": "read_uncommitted"})
        ) as observer:
            while samples[-1][1] < backlog.records.sent:
                time.sleep(0.02)
                alive = (
                    all(each.poll() is None for each in processes)
                    and time.monotonic() < samples[0][0] + _PATIENCE_SECONDS
                )
                assert alive, (self.stage.folder / "contenders.log").read_text()[-3000:]
                done = sum(max(0, each.offset) for each in observer.committed(partitions, timeout=60))
                if done > samples[-1][1]:
                    samples.append((time.monotonic(), done, [cpu_seconds(each) for each in processes]))
                    memory.append(memory_mb(processes[0]))
                    self.disk_mb = max(self.disk_mb * (len(memory) > 1), self._disk_mb(group))
        (began, first, before), (ended, last, after) = samples[min(1, len(samples) - 2)], samples[-1]
        # The system counts CPU time in ticks, and a very short run may fall between two.
        used = [max(end - start, _TICK_SECONDS) for start, end in zip(before, after, strict=True)]
        return Measurement((last - first) / (ended - began), sum(used) / (last - first) * 1e6, used, memory)

    def _disk_mb(self, group):
        size = 0
        for file in (self.stage.folder / "state" / group).glob("*/*"):
            with suppress(FileNotFoundError):  # Compaction has deleted it.
                size += file.stat().st_blocks * 512
        return size / 1e6

    def bare_loop(self, backlog, group, kind="floor"):
        loop, stage = ROOT / "tests/bench/rivals/loop.py", self.stage
        return [sys.executable, loop, kind, stage.kafka.address, stage.registry_url, *backlog.topics, group]

    def reader(self, topics, partitions):
        settings = {"enable.partition.eof": True, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 50}
        reader = Consumer({**self.stage.client, "group.id": "counter", "enable.auto.commit": False, **settings})
        reader.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for topic in topics for each in range(partitions)])
        return closing(reader)

    def count(self, topics, partitions):
        total, ended = 0, set()
        with self.reader(topics, partitions) as reader:
            while len(ended) < len(topics) * partitions:
                messages = reader.consume(2_000, 0.05)
                ends = [(each.topic(), each.partition()) for each in messages if each.error()]
                ended.update(ends)
                total += len(messages) - len(ends)
        return total


class LiveWorker:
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

"""Many contracts, and large ones."""

import json
import os
import re
import statistics
import subprocess
import time
import uuid
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, build_opener

import psutil
from confluent_kafka.admin import NewTopic
from ruamel.yaml import YAML

from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from gatekeeper.sandbox.servers import running_registry
from tests.bench.rig import cpu_seconds, environment_with
from tests.bench.workload import lint_contract, orders
from tests.console.visitor import running_console
from tests.support.cli import command
from tests.support.contracts import document, linted, prop
from tests.support.stage import Stage


def lint(rig, _):
    file = rig.stage.folder / "lint.odcs.yaml"
    file.write_text(lint_contract())
    commands = [command("lint", file), [environment_with("datacontract-cli==1.2.8") / "datacontract", "lint", file]]
    times = [[], []]
    for _ in range(5):
        for arguments, taken in zip(commands, times, strict=True):
            began = time.perf_counter()
            subprocess.run(arguments, check=True, capture_output=True)
            taken.append(time.perf_counter() - began)
    yield (
        "`lint` of 30 fields",
        "{:.2f} s; datacontract-cli 1.2.8 takes {:.2f} s".format(*map(statistics.median, times)),
    )


def large_contract(rig, size):
    """At the full size, 500 and 5,000 fields. Each file is YAML, and its second version adds a field."""
    count = max(10, size // 200)
    for shape, arranged in {"flat": list, "nested": lambda fields: _grouped(_grouped(fields))}.items():
        lints, diffs = zip(*(_lint_and_diff(rig, arranged, each) for each in (count // 10, count)), strict=True)
        for name, (small, large) in {"lint": lints, "diff": diffs}.items():
            yield (
                f"`{name}` of {count // 10:,} and {count:,} fields, {shape}",
                f"{small} and {large}: {large.cpu / small.cpu:.1f} times the CPU; the target is 10",
            )
        yield "That `diff`, in `lint`s", f"{diffs[1].cpu / lints[1].cpu:.1f}; the target is about 2"


class Took(NamedTuple):
    wall: float
    cpu: float

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def _lint_and_diff(rig, arranged, count):
    def timed(*arguments):
        began, before = time.monotonic(), sum(os.times()[2:4])
        done = rig.stage.command(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return Took(time.monotonic() - began, sum(os.times()[2:4]) - before), done.stdout

    fields, files = arranged([_field(number) for number in range(count)]), []
    for version, added in {"1.0.0": [], "1.1.0": [prop("added")]}.items():
        files.append(rig.stage.folder / f"large-{version}.odcs.yaml")
        YAML().dump(document(*fields, *added, version=version), files[-1])
    lints, diffs = [], []
    for _ in range(3 if count >= 500 else 1):  # In turn, as the machine's speed drifts.
        (linting, found), (diffing, changes) = timed("lint", files[1]), timed("diff", *files)
        assert not found
        assert re.findall(r"(?:major|minor|patch) ([A-Z_]+)", changes) == ["FIELD_ADDED"], changes
        lints.append(linting)
        diffs.append(diffing)
    return statistics.median_low(lints), statistics.median_low(diffs)


def _field(number):
    name = f"field_{number}"
    return [
        prop(name, "integer", required=True, logicalTypeOptions={"minimum": 0, "maximum": number}),
        prop(name, description=f"Field {number}", logicalTypeOptions={"maxLength": 40, "pattern": f"^[A-Z]+{number}$"}),
        prop(name, required=True, enum=[{"value": each} for each in "abc"]),
        prop(name, "number", quality=[{"metric": "nullValues", "mustBeLessThan": 5, "unit": "percent"}]),
        prop(name, "timestamp"),
    ][number % 5]


def _grouped(fields):
    return [
        prop(f"{fields[at]['name']}_on", "object", properties=fields[at : at + 10]) for at in range(0, len(fields), 10)
    ]


@contextmanager
def _stage_with(rig, partitions):
    """A contract for each of these numbers of partitions, in a registry that holds nothing else."""
    (folder := rig.stage.folder / uuid.uuid4().hex).mkdir()
    with running_registry() as url, closing(Stage(rig.stage.kafka, url, folder)) as stage:
        topics = {f"{stage.name}-{number}": count for number, count in enumerate(partitions)}
        for created in stage.admin.create_topics([NewTopic(*each, 1) for each in topics.items()]).values():
            created.result()
        with (registrar := Registrar(Registry(url, {}))).indexing():
            for read in (linted(orders(each)) for each in topics):
                registrar.register(Submission(read.contract, read.source, {}))
        yield stage, list(topics)


def large_fleet(rig, size):
    """At the full size, 300 contracts and 1,000 partitions. The idle minute includes the closing of their windows."""
    partitions = [3 + (number % 3 == 0) for number in range(max(2, 3 * size // 10_000))]
    with _stage_with(rig, partitions) as (stage, topics):

        def started():
            began, worker = time.monotonic(), stage.start()
            stage.until(lambda: worker.get("/readyz")[0] == 200, seconds=600)
            took = Took(time.monotonic() - began, _cpu_with_child(worker))
            stage.until(
                lambda: worker.get("/metrics")[1].count("\ngatekeeper_consumer_lag_records{") == sum(partitions)
            )
            return worker, f"{took}; the target is 10 s"

        worker, took = started()
        title = f"A worker with {len(topics)} contracts and {sum(partitions):,} partitions"
        yield f"{title}, until it has created their output topics and is ready", took
        worker.stop()
        worker, took = started()
        yield "Until it is ready, when those topics exist", took
        seconds = max(1, len(topics) // 5)
        time.sleep(seconds / 6)
        before = _cpu_with_child(worker)
        time.sleep(seconds)
        yield "With no records", f"{(_cpu_with_child(worker) - before) / seconds:.1%} of a core; the target is 3%"
        assert worker.metric("gatekeeper_topic_not_judging") == worker.metric("gatekeeper_topic_paused") == 0
        stage.send(topics[-1], b"not an order")
        assert len(stage.read_at_least(f"{topics[-1]}.dlq", 1)) == 1
        if seconds >= 60:
            stage.until(lambda: {each["topic"] for each in stage.verdicts()} == set(topics), seconds=180)


def _cpu_with_child(worker):
    return sum(map(cpu_seconds, (worker.process, *psutil.Process(worker.process.pid).children())))


def fleet(rig, size):
    count = max(2, size // 2_000)
    with _stage_with(rig, [1] * count) as (stage, topics):
        worker = stage.start()

        def timed(*arguments):
            began, done = time.monotonic(), stage.command(*arguments)
            assert done.returncode == 0, done.stderr
            return time.monotonic() - began, done.stdout

        def states():
            return {each["topics"][0]["state"] for each in json.loads(timed("status", "--format=json")[1])["contracts"]}

        stage.until(lambda: states() == {"flowing"}, seconds=600)
        yield f"`status` of {count} contracts", f"{statistics.median(timed('status')[0] for _ in range(3)):.1f} s"
        yield from _console(stage, topics)
        seconds, said = timed("pause", topics[0], "--reason=a benchmark")
        assert "Applied by 1 worker" in said
        yield "`pause`, until their one worker has applied it", f"{seconds:.1f} s"
        idle, before = max(1, count // 25), _cpu_with_child(worker)
        time.sleep(idle)
        yield "That worker, with no records", f"{(_cpu_with_child(worker) - before) / idle:.0%} of a core"


def _console(stage, topics):
    (folder := stage.folder / "contracts").mkdir()
    for topic in topics:
        (folder / f"{topic}.odcs.json").write_text(json.dumps(orders(topic), indent=1))
    browser, began = build_opener(HTTPCookieProcessor()), time.monotonic()
    with running_console(folder, **stage.variables) as (_, link):

        def timed(path, text):
            stage.until(lambda: text in browser.open(urljoin(link, path)).read().decode())
            asked = time.monotonic()
            browser.open(urljoin(link, path)).read()
            return time.monotonic() - asked

        stage.until(lambda: b"Reading the" not in browser.open(link).read())
        yield "`console`, until it has read their files and the registry", f"{time.monotonic() - began:.0f} s"
        whole = f"{len(topics)} "
        pages = {"/": f"{whole}contracts", "/?q=total": f"{whole}contracts", "/health": f"{whole}topics"}
        times = (1000 * statistics.median(timed(*page) for _ in range(9)) for page in pages.items())
        yield "Its catalogue, a search and Health, the medians of nine", "{:.0f}, {:.0f} and {:.0f} ms".format(*times)

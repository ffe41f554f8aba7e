"""Many contracts, and large ones."""

import json
import os
import re
import statistics
import subprocess
import time
import uuid
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, build_opener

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
        (small, _), (large, diff) = (_lint_and_diff(rig, arranged, each) for each in (count // 10, count))
        yield (
            f"`lint` of {count // 10:,} and {count:,} fields, {shape}",
            f"{small} and {large}: {large.cpu / small.cpu:.1f} times the CPU (target: 10)",
        )
        yield f"`diff` of the {count:,}", f"{diff}: {diff.cpu / large.cpu:.1f} times `lint` (target: about 2)"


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
    (linting, found), (diffing, changes) = timed("lint", files[1]), timed("diff", *files)
    assert not found
    assert re.findall(r"(?:major|minor|patch) ([A-Z_]+)", changes) == ["FIELD_ADDED"], changes
    return linting, diffing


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


def fleet(rig, size):
    """With a registry of its own, which holds nothing else."""
    count, folder = max(2, size // 2_000), rig.stage.folder / uuid.uuid4().hex
    folder.mkdir()
    with running_registry() as url, closing(Stage(rig.stage.kafka, url, folder)) as stage:
        topics, registrar = [f"{stage.name}-{number}" for number in range(count)], Registrar(Registry(url, {}))
        for created in stage.admin.create_topics([NewTopic(each, 1, 1) for each in topics]).values():
            created.result()
        with registrar.indexing():
            for read in (linted(orders(each)) for each in topics):
                registrar.register(Submission(read.contract, read.source, {}))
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
        idle, before = max(1, count // 25), cpu_seconds(worker.process)
        time.sleep(idle)
        yield "That worker, with no records", f"{(cpu_seconds(worker.process) - before) / idle:.0%} of a core"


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

"""`check` on large files: its CPU against other programs', and its memory."""

import io
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import fastavro
import polars as pl
from fastavro.write import Writer

from gatekeeper.clock import now_ms
from gatekeeper.formats.avro.schema.compiler import avro_schema
from tests.bench.rig import environment_with
from tests.bench.workload import DISTINCT, VIOLATING, as_python
from tests.files.samples import frame_of
from tests.support.cli import command
from tests.support.contracts import model
from tests.support.tools import ROOT

SUFFIXES = {"Parquet": ".parquet", "CSV": ".csv", "JSON Lines": ".jsonl", "Avro": ".avro"}
TARGETS = {"Parquet": 2.5, "CSV": 3, "JSON Lines": 3}
MEMORY_TARGET_MB = 500

_NO_KEY = ("--skip", "order_id.unique")
_PART_ROWS = 250 * DISTINCT
# A process inherits its parent's peak memory, so a small one starts it.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, file=sys.stderr)
"""


class Usage(NamedTuple):
    cpu_seconds: float
    memory_mb: float

    def __str__(self):
        return f"{self.cpu_seconds:.1f} s of CPU and {self.memory_mb:,.0f} MB"


def run(arguments):
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *arguments], cwd=ROOT, capture_output=True, text=True, check=True
    )
    return Usage(*map(float, done.stderr.split()[-2:])), done


class OrderFiles:
    """The orders, each with an id and a time of its own."""

    def __init__(self, folder, rows):
        self.contract, self.contract_file, self._records = as_python(folder)
        self._folder, self.rows, self.bad = folder, rows, rows * VIOLATING // DISTINCT
        (self._topic,) = model(self.contract).topics

    def check(self, file, *options):
        return self.measure(command("check", self.contract_file, file, "--format", "json", *options))

    def rival(self, name, file, *options):
        return self.measure([sys.executable, "-m", f"tests.bench.rivals.{name}", file, *options])

    def measure(self, arguments):
        usage, done = run(arguments)
        found = json.loads(done.stdout or "{}")
        assert (found.get("rows"), found.get("rejected")) == (self.rows, self.bad), done.stderr
        return usage

    @contextmanager
    def written(self, name):
        file = self._folder / f"orders{SUFFIXES[name]}"
        with file.open("wb") as output:
            if name == "Parquet":
                pl.concat(self._parts()).sink_parquet(output)
            elif name == "Avro":
                self._write_avro(output)
            elif name == "CSV":
                items = "[" + pl.col("items").list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
                flat = pl.concat(self._parts()).with_columns(
                    pl.col("customer").name.prefix_fields("customer."), items=items
                )
                flat.unnest("customer").sink_csv(output)
            else:
                pl.concat(self._parts()).with_columns(pl.col("total").cast(pl.Float64)).sink_ndjson(output)
        yield file
        file.unlink()

    def _parts(self):
        copies = min(self.rows, _PART_ROWS) // DISTINCT
        frame, first_ms = (
            pl.concat([frame_of(self._topic.record, self._records)] * copies, rechunk=True),
            now_ms() - self.rows,
        )
        for start in range(0, self.rows, _PART_ROWS):
            number = pl.col("number").cast(pl.Int64) + start
            part = frame.head(self.rows - start).lazy().with_row_index("number")
            yield part.with_columns(
                order_id=number.cast(pl.String).str.zfill(36),
                placed_at=(number + first_ms).cast(pl.Datetime("ms", "UTC")),
            ).drop("number")

    def _write_avro(self, output):
        """Encoding is slow, so only the id, which comes first, differs from one block to the next."""
        writer, tails = Writer(output, avro_schema(self._topic), codec="deflate"), []
        for record in self._records:
            fastavro.schemaless_writer(encoded := io.BytesIO(), writer.schema, record)
            head, _, tail = encoded.getvalue().partition(record["order_id"].encode())
            tails.append(tail)
        for start in range(0, self.rows, DISTINCT):
            block = b"".join(b"%b%036d%b" % (head, row, tail) for row, tail in enumerate(tails, start))
            writer.write_block(SimpleNamespace(num_records=DISTINCT, bytes_=io.BytesIO(block)))


def _medians(size, *contenders):
    """They take turns, as the machine's speed drifts."""
    rounds = [[each() for each in contenders] for _ in range(3 if size >= 100_000 else 1)]
    return [Usage(*map(statistics.median, zip(*usages, strict=True))) for usages in zip(*rounds, strict=True)]


def _compared(own, polars, target):
    ratio = own.cpu_seconds / polars.cpu_seconds
    return f"{own}; one polars query takes {polars}: {ratio:.2f} times, with a target of {target}"


def check(rig, size):
    orders = OrderFiles(rig.stage.folder, 3 * size)
    for name, target in TARGETS.items():
        with orders.written(name) as file:
            title = f"`check` of {orders.rows:,} {name} rows"
            pair = partial(orders.check, file), partial(orders.rival, "polars_query", file, "unique")
            yield title, _compared(*_medians(size, *pair), target)
            if name == "Parquet":
                pair = partial(orders.check, file, *_NO_KEY), partial(orders.rival, "polars_query", file)
                yield f"{title}, without the unique key", _compared(*_medians(size, *pair), target)
                yield (
                    "Pandera on polars, on that file",
                    str(*_medians(size, partial(orders.rival, "pandera_schema", file))),
                )


def check_memory(rig, size):
    orders = OrderFiles(rig.stage.folder, 10 * size)

    def measure(name):
        with orders.written(name) as file:
            return orders.check(file, *_NO_KEY), orders.check(file) if name == "Parquet" else None

    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(SUFFIXES, pool.map(measure, SUFFIXES), strict=True))
    for name, (usage, keyed) in found.items():
        yield (
            f"`check` of {orders.rows:,} {name} rows, without the unique key",
            f"{usage}, with a target of {MEMORY_TARGET_MB}",
        )
        if keyed:
            per_row = (keyed.memory_mb - usage.memory_mb) * 1e6 / orders.rows
            yield "The same with the key", f"{keyed}: {per_row:.0f} more bytes for each row"


def datacontract_cli(rig, size):
    """It counts each rule's violations. It judges neither the format of an email nor freshness."""
    orders, folder = OrderFiles(rig.stage.folder, 3 * size), rig.stage.folder
    program = environment_with("datacontract-cli[duckdb]==1.2.8") / "datacontract"
    contract, results = folder / "served.odcs.yaml", folder / "results.json"

    def test():
        usage, _ = run([program, "test", contract, "--output", results, "--output-format", "json"])
        failed = [each for each in json.loads(results.read_text())["checks"] if each["result"] == "failed"]
        assert sum(each["diagnostics"]["value"] for each in failed) == orders.bad, failed
        return usage

    with orders.written("Parquet") as file:
        (schema,) = orders.contract["schema"]
        server = {"server": "file", "type": "local", "path": str(file), "format": "parquet"}
        served = {"servers": [server], "schema": [schema | {"name": schema["physicalName"]}]}
        contract.write_text(json.dumps(orders.contract | served))
        rival, own = _medians(size, test, partial(orders.check, file))
        yield f"datacontract-cli 1.2.8 on {orders.rows:,} Parquet rows", f"{rival}; `check` takes {own}"

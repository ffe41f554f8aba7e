"""`check` on large files."""

import json
import subprocess
import time

import fastavro
import polars as pl

from gatekeeper.formats.avro.schema.compiler import avro_schema
from tests.bench.workload import DISTINCT, VIOLATING, as_python
from tests.files.samples import frame_of
from tests.support.cli import command
from tests.support.contracts import model


def check(rig, size):
    contract, file, records = as_python(rig.stage.folder)
    (topic,), stem = model(contract).topics, rig.stage.folder / "orders"
    ids = pl.int_range(pl.len()).cast(pl.String).str.zfill(36)
    frame = pl.concat([frame_of(topic.record, records)] * (size // DISTINCT)).with_columns(order_id=ids)
    frame.write_parquet(stem.with_suffix(".parquet"))
    frame.with_columns(pl.col("total").cast(pl.Float64)).write_ndjson(stem.with_suffix(".jsonl"))
    items = "[" + pl.col("items").list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
    flat = frame.with_columns(pl.col("customer").name.prefix_fields("customer."), items=items).unnest("customer")
    flat.write_csv(stem.with_suffix(".csv"))
    with stem.with_suffix(".avro").open("wb") as output:
        rows = (records[row % DISTINCT] | {"order_id": f"{row:036}"} for row in range(len(frame)))
        fastavro.writer(output, avro_schema(topic), rows, codec="deflate")
    times = []
    for name, suffix in {"Parquet": ".parquet", "Avro": ".avro", "JSON Lines": ".jsonl", "CSV": ".csv"}.items():
        began, arguments = time.perf_counter(), command("check", file, stem.with_suffix(suffix), "--format", "json")
        done = subprocess.run(arguments, capture_output=True, check=False)
        times.append(f"{name} {time.perf_counter() - began:.1f} s")
        assert json.loads(done.stdout)["rejected"] == len(frame) * VIOLATING // DISTINCT, done.stderr
        stem.with_suffix(suffix).unlink()
    yield f"`check` of {len(frame):,} rows", ", ".join(times)

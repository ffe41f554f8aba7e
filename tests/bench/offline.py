"""The situations that need no broker."""

import json
import statistics
import subprocess
import time
from datetime import UTC, datetime
from random import Random

import fastavro
import polars as pl
from confluent_kafka.schema_registry import SchemaRegistryClient

from gatekeeper import ContractSerializer, load_contract
from gatekeeper.formats.avro.schema.compiler import avro_schema
from tests.bench.rig import environment_with
from tests.bench.workload import lint_contract, order, orders
from tests.files.samples import frame_of
from tests.support.cli import command
from tests.support.contracts import model

_DISTINCT = 1_000
_VIOLATING = 10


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


def _orders(rig):
    contract, random, file = orders("offline", unique=True), Random(1), rig.stage.folder / "offline.odcs.yaml"
    file.write_text(json.dumps(contract))
    now = {"placed_at": datetime.now(UTC)}
    return contract, file, [order(random, violating=number < _VIOLATING) | now for number in range(_DISTINCT)]


def check(rig, size):
    contract, file, records = _orders(rig)
    (topic,), stem = model(contract).topics, rig.stage.folder / "orders"
    ids = pl.int_range(pl.len()).cast(pl.String).str.zfill(36)
    frame = pl.concat([frame_of(topic.record, records)] * (size // _DISTINCT)).with_columns(order_id=ids)
    frame.write_parquet(stem.with_suffix(".parquet"))
    frame.with_columns(pl.col("total").cast(pl.Float64)).write_ndjson(stem.with_suffix(".jsonl"))
    items = "[" + pl.col("items").list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
    flat = frame.with_columns(pl.col("customer").name.prefix_fields("customer."), items=items).unnest("customer")
    flat.write_csv(stem.with_suffix(".csv"))
    with stem.with_suffix(".avro").open("wb") as output:
        rows = (records[row % _DISTINCT] | {"order_id": f"{row:036}"} for row in range(len(frame)))
        fastavro.writer(output, avro_schema(topic), rows, codec="deflate")
    times = []
    for name, suffix in {"Parquet": ".parquet", "Avro": ".avro", "JSON Lines": ".jsonl", "CSV": ".csv"}.items():
        began, arguments = time.perf_counter(), command("check", file, stem.with_suffix(suffix), "--format", "json")
        done = subprocess.run(arguments, capture_output=True, check=False)
        times.append(f"{name} {time.perf_counter() - began:.1f} s")
        assert json.loads(done.stdout)["rejected"] == len(frame) * _VIOLATING // _DISTINCT, done.stderr
        stem.with_suffix(suffix).unlink()
    yield f"`check` of {len(frame):,} rows", ", ".join(times)


def api(rig, _):
    contract, file, records = _orders(rig)
    rig.stage.register(contract)
    loaded, valid = load_contract(file), records[_VIOLATING:]
    valid = [record | {"order_id": str(number)} for number, record in enumerate(valid)]
    serialize = ContractSerializer(loaded, SchemaRegistryClient({"url": rig.stage.registry_url}))
    serialize(valid[0])
    began = time.process_time()
    assert loaded.validate(valid) == []
    validated = time.process_time()
    assert all(map(serialize, valid))
    costs = [seconds / len(valid) * 1e6 for seconds in (validated - began, time.process_time() - validated)]
    yield "Python API", "`validate` of about 1,000 records {:.0f} µs each; the serializer {:,.0f} µs".format(*costs)

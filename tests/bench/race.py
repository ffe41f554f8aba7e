"""Every contender over one backlog."""

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

from tests.bench.rig import environment_with
from tests.support.servers import KAFKA_VERSION
from tests.support.tools import classpath, java

RIVALS = Path(__file__).parent / "rivals"
PLAIN = "Gatekeeper"
FLOOR, STREAMS, FASTAVRO, CONFLUENT, QUIX = (
    "Bare consume and produce",
    "Kafka Streams",
    "fastavro",
    "AvroDeserializer",
    "Quix Streams",
)
TARGETS = {FLOOR: 1.3, STREAMS: 1, FASTAVRO: 0.4, CONFLUENT: 1 / 7, QUIX: 0.1}


def race(rig, records, rounds, *, installs):
    stage, backlog = rig.stage, rig.backlog(records)
    brokers, registry, (topic,) = stage.kafka.address, stage.registry_url, backlog.topics
    jars = classpath(f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}", "org.apache.avro:avro:1.12.2")
    subprocess.run([java("javac"), "-cp", jars, "-d", stage.folder, RIVALS / "Streams.java"], check=True)
    (stage.folder / "orders.avsc").write_text(json.dumps(backlog.schema))

    def loop(kind):
        return partial(rig.bare_loop, kind=kind)

    def streams(_, group):
        rig.create_outputs(backlog, f"{group}-warm")
        return [java(), "-cp", f"{jars}:.", "Streams", brokers, "orders.avsc", topic, group, str(records)]

    def quix(_, group):
        return [
            environment_with("quixstreams[avro]==3.28.1") / "python",
            RIVALS / "quix.py",
            brokers,
            registry,
            topic,
            group,
        ]

    # The slowest take minutes for a round, and are far from their targets, so they get fewer.
    few = min(rounds, 2)
    contenders = {
        FLOOR: (loop("floor"), rounds),
        PLAIN: (rig.gatekeeper, rounds),
        STREAMS: (streams, rounds),
        FASTAVRO: (loop("fastavro"), rounds),
        CONFLUENT: (loop("confluent"), few),
        QUIX: (quix, few * installs),
    }
    results = defaultdict(list)
    for number in range(rounds):
        for name, (contender, wanted) in contenders.items():
            if number < wanted:
                results[name].append(found := rig.measure(backlog, contender, checks=name != FLOOR))
                print(f"{name}: {found.cpu_us:.2f} µs", file=sys.stderr)
    yield from _report(results, backlog)


def _spread(values, digits):
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def _report(results, backlog):
    costs = {name: statistics.median(each.cpu_us for each in found) for name, found in results.items()}
    yield f"{backlog.records.sent:,} records of {backlog.records.size // backlog.records.sent} bytes. Median (range).\n"
    yield "| Contender | Runs | Records/s | CPU µs per record | Ours ÷ theirs | Target |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name, found in results.items():
        ratio, target = costs[PLAIN] / costs[name], TARGETS.get(name)
        verdict = f"{ratio:.3g} | {target:.2g}{'' if ratio <= target else ', missed'}" if target else " | "
        rates, cpu = _spread([each.rate for each in found], 0), _spread([each.cpu_us for each in found], 2)
        yield f"| {name} | {len(found)} | {rates} | {cpu} | {verdict} |"

"""`make bench`: prints the tables of docs/reference/performance.md."""

import argparse
import os
import platform
import tempfile
from contextlib import closing
from pathlib import Path

from gatekeeper.cli.commands.run import build_description
from gatekeeper.sandbox.servers import running_registry
from tests.bench.race import race
from tests.bench.rig import Rig
from tests.bench.situations import SITUATIONS
from tests.support.servers import Kafka
from tests.support.stage import Stage

parser = argparse.ArgumentParser(prog="python -m tests.bench")
parser.add_argument("--records", type=int, default=1_000_000)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--only", nargs="+", choices=["race", *SITUATIONS], default=["race", *SITUATIONS])
parser.add_argument("--no-installs", action="store_true", help="leave out the rivals that pip would have to install")
options = parser.parse_args()

print(f"{build_description()}, Python {platform.python_version()}, {os.cpu_count()} cores\n")
with (
    tempfile.TemporaryDirectory() as folder,
    Kafka(Path(folder), jvm=["-Xmx2g"]) as broker,
    running_registry() as registry_url,
    closing(Stage(broker, registry_url, Path(folder))) as stage,
):
    rig = Rig(stage)
    if "race" in options.only:
        print(*race(rig, options.records, options.rounds, installs=not options.no_installs), sep="\n", flush=True)
    print("\n| Situation | Result |\n|---|---|")
    for name, situation in SITUATIONS.items():
        if name in options.only and not (name in ("lint", "datacontract_cli") and options.no_installs):
            for title, result in situation(rig, options.records):
                print(f"| {title} | {result} |", flush=True)

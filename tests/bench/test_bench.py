import subprocess
import sys

import pytest

from tests.support.servers import KAFKA_VERSION
from tests.support.tools import ROOT, classpath

pytestmark = pytest.mark.slow


def test_the_benchmark_runs_and_its_contenders_agree_on_the_counts():
    """At a size that measures nothing. The benchmark itself fails on a wrong output count."""
    classpath(f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}", "org.apache.avro:avro:1.12.2")  # Or skips.
    arguments = ["--records", "2000", "--rounds", "1", "--no-installs"]

    done = subprocess.run(
        [sys.executable, "-m", "tests.bench", *arguments], cwd=ROOT, capture_output=True, text=True, check=False
    )

    assert done.returncode == 0, done.stderr[-4000:]
    for row in ("| Kafka Streams | 1 |", "| AvroDeserializer | 1 |", "| Idle |", "| Two workers |"):
        assert row in done.stdout

"""Whatever fails, each record ends in one output topic, once and in order, and verdicts equal the model's."""

import os
from contextlib import closing
from random import Random

import pytest

from tests.chaos.storm import FAULTS, Storm
from tests.support.servers import RESTARTABLE_KAFKA_VERSION, Kafka
from tests.support.stage import Stage
from tests.support.tools import ROOT

SEED = int(os.environ.get("GATEKEEPER_TEST_CHAOS_SEED", "1"))
MORE_FAULTS = int(os.environ.get("GATEKEEPER_TEST_CHAOS_FAULTS", "0"))

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600 + 60 * MORE_FAULTS)]


@pytest.fixture
def own_stage(sandbox_url, tmp_path):
    """With a broker that may be restarted. It looks for dead transactions often, only to shorten the run."""
    properties = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000}
    broker = Kafka(tmp_path, properties, version=RESTARTABLE_KAFKA_VERSION)
    with broker, closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        yield stage


def test_exactly_once_through_every_kind_of_fault(own_stage, proxy):
    random = Random(SEED)
    faults = [*FAULTS, *random.choices(FAULTS, [8, 3, 2, 2, 1, 1, 1], k=MORE_FAULTS)]
    random.shuffle(faults)
    storm = Storm(own_stage, proxy, SEED, 200_000)

    storm.run(faults)

    storm.audit()


def test_at_least_once_loses_nothing(stage, proxy):
    storm = Storm(stage, proxy, SEED, 30_000, workers=2, GATEKEEPER_GUARANTEE="at-least-once")

    storm.run(["kill", "leave", *Random(SEED).choices(["kill", "freeze", "join", "leave"], k=MORE_FAULTS // 5)])

    storm.audit(exactly_once=False)


def test_one_worker_gives_the_same_verdicts_as_three(stage, proxy):
    storm = Storm(stage, proxy, SEED, 12_000, workers=0)

    storm.run([])

    storm.audit()


def test_the_audit_catches_a_wrong_commit_order(stage, proxy, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import tests.chaos.wrong_order")
    storm = Storm(stage, proxy, SEED, 12_000, workers=0, PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")

    storm.run([])

    assert (tmp_path / "died").exists()
    with pytest.raises(AssertionError, match="are lost"):
        storm.audit()

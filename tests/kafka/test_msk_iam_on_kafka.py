"""MSK's IAM login over TLS, with Amazon's real signer, on a real broker that checks each signature."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.groups import GroupDescriber
from tests.kafka.msk import SECRET_KEY, IamKafka, use_made_up_keys
from tests.support.contracts import document, prop
from tests.support.stage import Stage, rules

pytestmark = pytest.mark.slow

LIFETIME_SECONDS = 12
SHORT_LIVED_TOKENS = f"""
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    MSKAuthTokenProvider.DEFAULT_TOKEN_EXPIRY_SECONDS = {LIFETIME_SECONDS}
"""


@pytest.fixture
def stage(sandbox_url, tmp_path, monkeypatch):
    use_made_up_keys(monkeypatch)
    with IamKafka(tmp_path) as broker, closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", LIFETIME_SECONDS)
        monkeypatch.setenv("PYTHONPATH", stage.sabotage(SHORT_LIVED_TOKENS)["PYTHONPATH"])
        stage.variables |= {
            "GATEKEEPER_BOOTSTRAP_SERVERS": broker.iam_address,
            "GATEKEEPER_KAFKA__SASL_MECHANISM": "AWS_MSK_IAM",
            "GATEKEEPER_KAFKA__SSL_CA_LOCATION": broker.ca,
        }
        yield stage


def test_a_worker_and_clients_that_are_never_polled_outlive_their_first_tokens(stage):
    broker, topic = stage.kafka, stage.topic(partitions=2)
    encode = stage.register(document(prop("id", unique=True), topic=topic))
    stage.send(topic, encode({"id": "a"}))
    worker = stage.start()

    clients = Clients(broker.iam_address, {"sasl.mechanism": "AWS_MSK_IAM", "ssl.ca.location": broker.ca})
    makers = [
        clients.admin,
        clients.unconnected_admin,
        clients.producer,
        lambda: clients.exclusive_producer("idle"),
        lambda: clients.consumer("idle"),
        lambda: clients.member("idle", "-a"),
    ]
    with ThreadPoolExecutor() as threads:
        idle = list(threads.map(lambda make: make(), makers))

    with closing(GroupDescriber(clients)) as describer:
        stage.read_at_least(f"{topic}.valid", 1)
        assert [each.partitions[topic] for each in describer.describe(stage.name).members] == [2]

        all_expired_at = time.time() + LIFETIME_SECONDS
        stage.until(lambda: time.time() > all_expired_at)
        assert [each.partitions[topic] for each in describer.describe(stage.name).members] == [2]
    assert [topic in each.list_topics(timeout=30).topics for each in idle] == [True] * len(makers)

    stage.send(topic, encode({"id": "a"}), encode({"id": "b"}), partition=1)
    stage.read_at_least(f"{topic}.valid", 2)
    assert list(map(rules, stage.read_at_least(f"{topic}.dlq", 1))) == [["id.unique"]]
    assert worker.metric("gatekeeper_check_skipped") == 0
    worker.stop()
    assert max(broker.accepted()) > min(broker.accepted()) + LIFETIME_SECONDS
    assert broker.refused() == []
    assert SECRET_KEY not in worker.log

    # The broker does tell good tokens from bad.
    intruders = [stage.start(AWS_SECRET_ACCESS_KEY="wrong-battery"), stage.start(AWS_REGION="us-east-1")]
    for intruder in intruders:
        assert intruder.wait() == 3
        (line,) = intruder.log.splitlines()
        assert "authentication" in line.lower()
        assert "wrong-battery" not in line
    assert set(broker.refused()) == {"signature", "region"}

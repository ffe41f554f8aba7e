"""SASL/SCRAM over TLS, on a broker that gives the service only the ACLs in docs/reference/service.md."""

import re
from contextlib import closing

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    NewPartitions,
    ResourcePatternType,
    ResourceType,
)

from tests.support.certificates import make_certificates
from tests.support.contracts import document, prop
from tests.support.servers import Kafka
from tests.support.stage import Stage, rules
from tests.support.tools import ROOT, free_port

pytestmark = pytest.mark.slow

PASSWORD = "correct-horse"


@pytest.fixture
def secured(sandbox_url, tmp_path):
    """The service comes in by the secured listener. The test itself uses a plain one, as a superuser."""
    certificates, address = make_certificates(tmp_path / "tls"), f"127.0.0.1:{free_port()}"
    properties = {
        "listeners": f"PLAINTEXT://{{address}},CONTROLLER://{{controller}},SASL_SSL://{address}",
        "advertised.listeners": f"PLAINTEXT://{{address}},SASL_SSL://{address}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates.keystore,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    (tmp_path / "gatekeeper.yaml").write_text(
        "kafka:\n"
        "  security.protocol: SASL_SSL\n"
        "  sasl.mechanism: SCRAM-SHA-512\n"
        "  sasl.username: gatekeeper\n"
        f"  ssl.ca.location: {certificates.ca}\n"
    )
    user = ("--add-scram", f"SCRAM-SHA-512=[name=gatekeeper,password={PASSWORD}]")
    with Kafka(tmp_path, properties, user) as broker, closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        stage.variables |= {"GATEKEEPER_BOOTSTRAP_SERVERS": address, "GATEKEEPER_KAFKA__SASL_PASSWORD": PASSWORD}
        stage.verdicts_topic = stage.variables["GATEKEEPER_TOPIC_NAMES__VERDICTS"] = "gatekeeper.verdicts"
        yield stage


def documented_acls(group, topic):
    def constant(word):
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).upper()

    table = (ROOT / "docs/reference/service.md").read_text().partition("## ACLs")[2]
    return {
        (
            ResourceType[constant(kind)],
            name.replace("<group>", group).replace("<topic>", topic),
            ResourcePatternType[pattern.upper()],
            "User:gatekeeper",
            "*",
            AclOperation[constant(operation)],
            AclPermissionType.ALLOW,
        )
        for kind, name, pattern, operations in re.findall(r"\| (\w+) \| `(.+?)` \| (literal|prefixed) \|(.*)", table)
        for operation in re.findall(r"\w+", operations)
    }


def grant(stage, acls):
    for done in stage.admin.create_acls([AclBinding(*each) for each in acls]).values():
        done.result()
    # The controller answers before the broker has applied them.
    stage.until(lambda: all(stage.admin.describe_acls(AclBindingFilter(*each)).result() for each in acls))


def test_the_documented_acls_suffice_and_a_denied_output_pauses_its_topic_alone(secured):
    stage = secured
    free, denied = stage.topic("-free"), stage.topic("-denied")
    counted = {"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}], "settings": {"window": "2s"}}
    encode = stage.register(document(prop("id", unique=True), topic=free, **counted))
    held = stage.register(document(prop("id"), topic=denied))({"id": "held"})
    acls = documented_acls(stage.name, free) | documented_acls(stage.name, denied)
    withheld = {each for each in acls if each[1] == f"{denied}.valid"}
    grant(stage, acls - withheld)

    def paused(topic):
        return service.metric("gatekeeper_topic_paused", topic=topic)

    intruder = stage.start(GATEKEEPER_KAFKA__SASL_PASSWORD="wrong-battery")
    stage.send(free, encode({"id": "a"}))
    stage.send(denied, held)
    service = stage.start()
    assert intruder.wait() == 3
    (line,) = intruder.log.splitlines()
    assert "Authentication failed" in line
    assert "wrong-battery" not in line

    # It may not even see this output topic.
    stage.until(lambda: paused(denied) == 1)
    stage.until(lambda: re.search(rf"{denied} is paused: .*{denied}\.valid", service.log))
    stage.read_at_least(f"{free}.valid", 1)
    grant(stage, withheld)
    assert [each.value() for each in stage.read_at_least(f"{denied}.valid", 1)] == [held]

    # Now it sees the topic, and its writes are refused.
    (refusal,) = [(*each[:-1], AclPermissionType.DENY) for each in withheld if AclOperation.WRITE in each]
    grant(stage, [refusal])
    stage.until(lambda: paused(denied) == 0)
    stage.send(denied, held)
    stage.send(free, encode({"id": "b"}))
    stage.until(lambda: paused(denied) == 1)
    stage.until(lambda: re.search(rf"{denied} is paused: .*check the ACLs on .*{denied}\.valid", service.log))
    stage.send(free, encode({"id": "c"}))
    stage.read_at_least(f"{free}.valid", 3)
    assert (paused(free), len(stage.read_all(f"{denied}.valid"))) == (0, 1)
    for done in stage.admin.delete_acls([AclBindingFilter(*refusal)]).values():
        done.result()
    stage.admin.create_partitions([NewPartitions(free, 2)])[free].result()
    stage.read_at_least(f"{denied}.valid", 2)
    stage.until(lambda: paused(denied) == 0 and stage.verdicts("rowCount"))
    stage.until(lambda: len(stage.admin.list_topics(timeout=30).topics[f"{free}.dlq"].partitions) == 2)
    service.stop()

    # Restoring state needs no further right.
    stage.send(free, encode({"id": "a"}))
    stage.catch_up()
    assert list(map(rules, stage.read_all(f"{free}.dlq"))) == [["id.unique"]]
    assert [len(stage.read_all(f"{topic}.valid")) for topic in (free, denied)] == [3, 2]
    assert not any(PASSWORD in each.log for each in stage.services)

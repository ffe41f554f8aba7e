"""SASL/SCRAM over TLS, on a broker that gives the service only the ACLs in docs/reference/service.md."""

import re
from contextlib import closing

import pytest
from confluent_kafka.admin import AclBindingFilter, AclOperation, AclPermissionType, NewPartitions

from tests.support.contracts import document, prop
from tests.support.references import customers, orders
from tests.support.secured import PASSWORD, documented_acls, grant, secured_kafka
from tests.support.stage import Stage, rules
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def secured(sandbox_url, tmp_path):
    with secured_kafka(tmp_path) as (broker, login), closing(Stage(broker, sandbox_url, tmp_path)) as stage:
        stage.variables |= login
        yield stage


def test_the_documented_acls_suffice_and_a_denied_output_pauses_its_topic_alone(secured):
    stage = secured
    free, denied = stage.topic("-free"), stage.topic("-denied")
    counted = {"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}], "settings": {"window": "2s"}}
    encode = stage.register(document(prop("id", unique=True), topic=free, **counted))
    held = stage.register(document(prop("id"), topic=denied))({"id": "held"})
    page = (ROOT / "docs/reference/service.md").read_text()
    acls = documented_acls(page, stage, free) | documented_acls(page, stage, denied)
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
    stage.until(lambda: service.metric("gatekeeper_check_skipped") == 0)
    service.stop()

    # Controls that it can't read may hold a pause, so it waits for them.
    controls, denial = f"gatekeeper.{stage.name}.controls", (AclOperation.READ, AclPermissionType.DENY)
    assert stage.command("waive", free, "--rule=id.unique", "--for=1s", "--reason=a drill").returncode == 0
    blindfold = (refusal[0], controls, *refusal[2:-2], *denial)
    grant(stage, [blindfold])
    stage.send(free, encode({"id": "d"}))
    assert f"{free} is paused: the group's controls can't be read from {controls}" in stage.catch_up().log
    assert len(stage.read_all(f"{free}.valid")) == 3
    refused = stage.command("pause", free, "--reason=not allowed")
    assert (refused.returncode, f"can't read {controls}" in refused.stderr) == (3, True)
    for done in stage.admin.delete_acls([AclBindingFilter(*blindfold)]).values():
        done.result()

    # A parent topic needs the rights of a source, and its children wait for them.
    parents, children = stage.topic("-customers"), stage.topic("-orders")
    stage.send(parents, stage.register(customers(topic=parents))({"id": "ann"}))
    stage.send(children, stage.register(orders(parents, topic=children))({"customer": "ann"}))
    grant(stage, documented_acls(page, stage, children))
    service = stage.start(f"--contract={children}")
    service.says(f"{children} is paused: this login may not read the parent topic {parents}")
    grant(stage, {each for each in documented_acls(page, stage, parents) if each[1] == parents})
    stage.read_at_least(f"{children}.valid", 1)
    service.stop()

    # Restoring state needs no further right.
    stage.send(free, encode({"id": "a"}))
    stage.catch_up()
    assert list(map(rules, stage.read_all(f"{free}.dlq"))) == [["id.unique"]]
    assert [len(stage.read_all(f"{topic}.valid")) for topic in (free, denied)] == [4, 2]
    assert not any(PASSWORD in each.log for each in stage.services)

"""A team's whole path, with the example contract, on real Kafka and a real registry."""

import uuid
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import epoch_ms
from tests.support.contracts import document, prop
from tests.support.stage import Stage, rules, violations
from tests.support.tools import ROOT

ORDERS = (ROOT / "contracts/orders.odcs.yaml").read_text()


@pytest.fixture
def real(kafka, apicurio_url, tmp_path):
    with closing(Stage(kafka, apicurio_url, tmp_path)) as stage:
        yield stage


def orders_for(topic):
    renamed = ORDERS.replace("id: orders", f"id: {topic}").replace("physicalName: orders", f"physicalName: {topic}")
    return renamed.replace("value: 5 min}", "value: 2s}").replace("value: 5, unit: min", "value: 3, unit: s")


def order(**changes):
    return {
        "order_id": uuid.uuid4(),
        "placed_at": datetime.now(UTC),
        "status": "placed",
        "total": Decimal("25.50"),
        "customer": {"id": 7, "email": "buyer@example.com"},
        "items": [{"sku": "ABC-1234", "qty": 2}],
    } | changes


def test_versions_tell_the_truth_to_a_real_registry(real, cli, tmp_path):
    file, contract = tmp_path / "orders.odcs.yaml", orders_for(real.name)
    client = SchemaRegistryClient({"url": real.registry_url})

    def register(text):
        file.write_text(text)
        return cli("register", file, **real.variables)

    def stored():
        return [client.get_versions(name) for name in (f"{real.name}-value", f"gatekeeper.contract.{real.name}")]

    assert register(contract).code == 0
    assert "unchanged" in register(contract).out
    assert stored() == [[1], [1]]

    minor = contract.replace("      - name: coupon", "      - {name: note, logicalType: string}\n      - name: coupon")
    assert register(minor.replace("1.0.0", "1.1.0")).code == 0

    breaking = minor.replace("logicalType: integer\n            physicalType: bigint", "logicalType: string")
    refusal = register(breaking.replace("1.0.0", "1.2.0"))
    assert refusal.code == 1
    assert "BUMP_TOO_SMALL" in refusal.out
    assert "customer.id changed from long to string" in refusal.out
    assert stored() == [[1, 2], [1, 2]]

    assert register(breaking.replace("1.0.0", "2.0.0")).code == 0
    assert stored() == [[1, 2, 3], [1, 2, 3]]
    assert client.get_compatibility(f"{real.name}-value") == "FULL"


def test_an_ordinary_producer_is_routed_judged_and_missed(real, cli, tmp_path):
    topic, file = real.topic(partitions=2), tmp_path / "orders.odcs.yaml"
    file.write_text(orders_for(topic))
    assert cli("lint", "--strict", file).code == 0
    assert cli("compile", file, "--out", "schemas").code == 0
    assert cli("register", file, **real.variables).code == 0
    client, context = SchemaRegistryClient({"url": real.registry_url}), SerializationContext(topic, MessageField.VALUE)
    compiled = (tmp_path / f"schemas/{topic}.avsc").read_text()
    serializer = AvroSerializer(client, compiled, conf={"auto.register.schemas": False})
    service = real.start("--contract", topic).ready()
    real.until(lambda: real.verdicts("rowCount"))

    good = [serializer(order(), context) for _ in range(3)]
    wrong = order(total=Decimal(-1), items=[{"sku": "ABC-1234", "qty": 1}, {"sku": "ABC-1234", "qty": 0}])
    bad = [serializer(wrong, context), good[0], good[1][:-3], b"not avro"]
    sent_at = now_ms()
    real.send(topic, *good, *bad, None, partition=1, key=b"k", headers=[("trace", b"1")], timestamp=sent_at)

    valid, letters = real.read_at_least(f"{topic}.valid", 4), real.read_at_least(f"{topic}.dlq", 4)
    assert [each.value() for each in valid] == [*good, None]
    carried = {(each.key(), each.partition(), each.timestamp()[1], *each.headers()) for each in valid}
    assert carried == {(b"k", 1, sent_at, ("trace", b"1"))}
    assert [each.value() for each in letters] == bad
    assert list(map(rules, letters)) == [
        ["items[].qty.minimum", "total.minimum"],
        ["order_id.primaryKey"],
        ["malformed"],
        ["malformed"],
    ]
    assert {
        "rule": "items[].qty.minimum",
        "field": "items[1].qty",
        "message": "must be at least 1, found 0",
    } in violations(letters[0])
    assert dict(letters[3].headers()) | {"gatekeeper.violations": None} == {
        "trace": b"1",
        "gatekeeper.topic": topic.encode(),
        "gatekeeper.partition": b"1",
        "gatekeeper.offset": b"6",
        "gatekeeper.timestamp": b"%d" % sent_at,
        "gatekeeper.contract": topic.encode(),
        "gatekeeper.version": b"1.0.0",
        "gatekeeper.violations": None,
    }
    real.until(lambda: f"{topic}.valid-value" in client.get_subjects())
    decoded = AvroDeserializer(client)(valid[0].value(), SerializationContext(f"{topic}.valid", MessageField.VALUE))
    assert decoded["total"] == Decimal("25.50")

    def after_sending(rule):
        return [each for each in real.verdicts(rule) if epoch_ms(each["window_end"]) > sent_at]

    real.until(lambda: len(after_sending("rowCount")) >= 3 and len(after_sending("placed_at.freshness")) >= 3)
    assert [(each["value"], each["passed"]) for each in after_sending("rowCount")[:3]] == [
        (3, True),
        (0, False),
        (0, False),
    ]
    freshness = after_sending("placed_at.freshness")
    assert (freshness[0]["passed"], freshness[2]["passed"]) == (True, False)
    assert {key: freshness[0][key] for key in ("group", "contract", "version", "topic")} == {
        "group": topic,
        "contract": topic,
        "version": "1.0.0",
        "topic": topic,
    }
    real.until(lambda: service.metric("gatekeeper_window_passed", rule="placed_at.freshness") == 0)
    assert service.metric("gatekeeper_window_passed", rule="rowCount") == 0
    assert service.metric("gatekeeper_window_value", rule="placed_at.freshness") > 3
    assert [
        service.metric("gatekeeper_records_total", outcome=each) for each in ("valid", "rejected", "tombstone")
    ] == [3, 4, 1]
    assert service.metric("gatekeeper_violations_total", rule="total.minimum", field="total", dimension="accuracy") == 1
    assert service.metric("gatekeeper_violations_total", rule="status.enum") == 0
    assert service.metric("gatekeeper_contract_info", name="Orders", version="1.0.0", owner="checkout") == 1
    service.stop()


def test_a_kill_in_mid_window_keeps_the_count_and_the_keys(stage):
    topic = stage.topic()
    rule = {"metric": "rowCount", "mustBe": 3}
    encode = stage.register(document(prop("id", unique=True), topic=topic, quality=[rule], settings={"window": "1h"}))
    hour = 3_600_000
    start = (now_ms() // hour - 5) * hour
    stage.send(topic, encode({"id": "a"}), encode({"id": "b"}), timestamp=start)
    # While this stays open, the partition is never read to its end, so the clock closes no window.
    with stage.open_transaction(topic) as upstream:
        first = stage.start()
        stage.read_at_least(f"{topic}.valid", 2)
        first.kill()
        assert stage.verdicts(everything=True) == []
        stage.send(topic, encode({"id": "a"}), encode({"id": "c"}), timestamp=start + 1)
        upstream.abort_transaction()

    stage.catch_up()

    assert list(map(rules, stage.read_all(f"{topic}.dlq"))) == [["id.unique"]]
    verdict = stage.verdicts(everything=True)[0]
    assert (epoch_ms(verdict["window_start"]), verdict["value"], verdict["passed"]) == (start, 3, True)

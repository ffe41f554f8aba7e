"""Records under Confluent's client-side encryption: a rule that can't see its field is reported, and blames nothing."""

import json
import struct

import pytest

from gatekeeper.registry.client import Registry
from gatekeeper.registry.resolver import SchemaResolver
from tests.engine.windows.examples import ROWS, at, values
from tests.support.contracts import JSON_SERVERS, document, framed, prop
from tests.support.proxy import Request
from tests.support.simulation import Simulation

SECRET = "q83vEjRWeJA="
"""Ciphertext in a string is Base64."""
TAGGED = {"confluent:tags": ["PII"]}
ENCRYPT = {"name": "pii", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]}
FIELDS = {"domainRules": [ENCRYPT]}
PAYLOAD = {"encodingRules": [{"name": "all", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT_PAYLOAD"}]}

EMAIL = prop("email", required=True, unique=True, logicalTypeOptions={"format": "email"})
CODE = prop("code", logicalTypeOptions={"pattern": "^[A-Z]+$"})


def avro(*fields, name="Parcel"):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t, **more} for n, t, more in fields]}


def parcel(email_tags=TAGGED):
    return {**avro(("email", ["null", "string"], email_tags), ("code", "string", {})), "namespace": "shop"}


def register(url, schema, subject="parcels-value", **more):
    Request(url, "PUT", f"/config/{subject}", body=b'{"compatibility": "NONE"}').forward()
    body = json.dumps({"schema": json.dumps(schema), **more}).encode()
    return json.loads(Request(url, "POST", f"/subjects/{subject}/versions", body=body).forward().body)["id"]


@pytest.fixture
def simulate(sandbox_url):
    """The producer's schema gets the id 2, and comes through a registry."""

    def simulate(contract, schema, **more):
        simulation, schema_id = Simulation(contract), register(sandbox_url, schema, **more)
        simulation.schemas[2] = schema
        simulation.writers[2] = SchemaResolver(Registry(sandbox_url, {}), "parcels").resolve([schema_id])[schema_id]
        return simulation

    return simulate


def naming(body):
    return struct.pack(">bI", 0, 2) + (body if isinstance(body, bytes) else json.dumps(body).encode())


@pytest.mark.parametrize(
    ("tags", "metadata"),
    [(TAGGED, None), ({}, {"tags": {"shop.Parcel.email": ["PII"]}}), ({}, {"tags": {"**.em*": ["PII"], "[": ["PII"]}})],
    ids=["inline", "by name", "by pattern"],
)
def test_only_the_rules_that_read_an_encrypted_value_are_left_out(simulate, tags, metadata):
    topic = simulate(document(EMAIL, CODE), parcel(tags), ruleSet=FIELDS, metadata=metadata)
    records = [
        {"email": email, "code": code} for email, code in ((SECRET, "A"), (SECRET, "A"), (None, "A"), (SECRET, "a"))
    ]
    assert topic.broken(*records, schema=2) == [[], [], ["email.required"], ["code.pattern"]]
    assert topic.result.unchecked == {"email.format": 4, "email.unique": 4}
    assert (topic.broken({"email": SECRET, "code": "A"}), topic.result.unchecked) == ([["email.format"]], {})


@pytest.mark.parametrize("change", [{"disabled": True}, {"tags": ["OTHER"]}, {"type": "CEL_FIELD"}, {"mode": "READ"}])
def test_a_rule_that_encrypts_nothing_here_switches_nothing_off(simulate, change):
    topic = simulate(document(EMAIL, CODE), parcel(), ruleSet={"domainRules": [ENCRYPT | change]})
    assert (topic.broken({"email": SECRET, "code": "A"}, schema=2), topic.result.unchecked) == ([["email.format"]], {})


def test_a_rule_with_no_tags_encrypts_every_string_and_no_number(simulate):
    count = prop("count", "integer", logicalTypeOptions={"minimum": 1})
    codes = prop("codes", "array", items=CODE, logicalTypeOptions={"maxItems": 1})
    schema = avro(("count", "int", {}), ("codes", {"type": "array", "items": "string"}, {}))
    topic = simulate(document(count, codes), schema, ruleSet={"domainRules": [ENCRYPT | {"tags": []}]})
    broken = topic.broken({"count": 0, "codes": [SECRET]}, {"count": 1, "codes": [SECRET] * 2}, schema=2)
    assert (broken, list(topic.result.unchecked)) == ([["count.minimum"], ["codes.maxItems"]], ["codes[].pattern"])


def test_ciphertext_is_not_malformed_where_a_uuid_or_a_decimal_was(simulate):
    uuid, decimal = (
        {"type": "string", "logicalType": "uuid"},
        {"type": "bytes", "logicalType": "decimal", "precision": 4},
    )
    fields = (
        prop("id", logicalTypeOptions={"format": "uuid"}),
        prop("pay", "number", physicalType="decimal(4,0)", required=True),
    )
    schema = avro(("id", uuid, TAGGED), ("pay", ["null", decimal], TAGGED), ("unlisted", uuid, TAGGED))
    topic = simulate(document(*fields), schema, ruleSet=FIELDS)
    plain = avro(("id", "string", {}), ("pay", ["null", "bytes"], {}), ("unlisted", "string", {}))
    records = [framed(2, plain, {"id": SECRET, "pay": pay, "unlisted": SECRET}) for pay in (b"x" * 40, None)]
    assert topic.broken(*records) == [[], ["pay.required"]]


@pytest.mark.parametrize("servers", [{}, {"servers": JSON_SERVERS}], ids=["Avro", "JSON"])
def test_an_encrypted_payload_passes_and_still_counts_as_a_row(simulate, servers):
    contract = document(EMAIL, CODE, quality=[ROWS], settings={"window": "1min"}, **servers)
    schema, kind = ({"type": "object"}, "JSON") if servers else (parcel({}), "AVRO")
    topic = simulate(contract, schema, ruleSet=PAYLOAD, schemaType=kind)
    assert topic.broken(naming(b"\xff" * 30), naming(b"\xff" * 30), at=at(0)) == [[], []]
    assert topic.result.unchecked == dict.fromkeys(
        ["email.required", "email.format", "email.unique", "code.pattern"], 2
    )
    topic.idle(at(100))
    assert values(topic) == {0: 2}


def test_a_window_that_holds_an_unreadable_record_gets_no_verdict(simulate):
    known = {
        "id": "known",
        "metric": "invalidValues",
        "arguments": {"pattern": "@"},
        "mustBeLessThan": 50,
        "unit": "percent",
    }
    contract = document(prop("email", quality=[known]), CODE, quality=[ROWS], settings={"window": "1min"})
    topic = simulate(contract, parcel(), ruleSet=FIELDS)
    for second, schema in ((0, 1), (60, 1), (125, 2), (180, 1)):
        topic.idle(at(second))
        topic.send({"email": "a@b" if schema == 1 else SECRET, "code": "A"}, schema=schema)
    topic.idle(at(280))
    assert values(topic) == {0: 1, 60: 1, 120: 1, 180: 1}
    assert values(topic, "known") == {0: 0, 180: 0}


def test_a_changelog_whose_primary_key_is_encrypted_calls_no_update_a_duplicate(simulate):
    contract = document(prop("email", primaryKey=True), CODE | {"unique": True}, settings={"changelog": True})
    topic = simulate(contract, parcel(), ruleSet=FIELDS)
    assert topic.broken({"email": SECRET, "code": "A"}, {"email": SECRET[::-1], "code": "A"}, schema=2) == [[], []]
    assert "code.unique" in topic.result.unchecked


def test_a_json_schemas_tags_are_followed_through_its_references(simulate):
    born, pay = prop("born", "date", required=True), prop("pay", "number", physicalType="decimal(4,0)")
    owner, other = (prop(name, "object", properties=[born, pay]) for name in ("owner", "other"))
    person = {"properties": {"born": {"oneOf": [{"type": "string"}], **TAGGED}, "pay": {"type": "number", **TAGGED}}}
    schema = {
        "properties": {
            "email": {"type": "string"},
            "owner": {"$ref": "#/$defs/person"},
            "other": {"$ref": "person.json"},
        },
        "$defs": {"person": person},
    }
    more = {"ruleSet": FIELDS, "schemaType": "JSON", "metadata": {"tags": {"$.email": ["PII"]}}}
    topic = simulate(document(EMAIL, CODE, owner, other, servers=JSON_SERVERS), schema, **more)
    sound = {"email": SECRET, "code": "A", "owner": {"born": SECRET, "pay": 1}, "other": {"born": SECRET, "pay": 1}}
    changes = [{}, {"code": "a"}, {"owner": {}}, {"owner": {"born": SECRET, "pay": SECRET}}]
    assert topic.broken(*(naming(sound | each) for each in changes)) == [
        [],
        ["code.pattern"],
        ["owner.born.required"],
        ["schema"],
    ]
    assert topic.broken(json.dumps(sound).encode()) == [["schema"]]


def test_the_service_and_a_backtest_report_the_rules_that_they_cannot_enforce(stage):
    topic = stage.topic()
    contract = document(EMAIL, CODE, topic=topic)
    stage.register(contract)
    tagged = register(stage.registry_url, parcel(), f"{topic}-value", ruleSet=FIELDS)
    sealed = register(stage.registry_url, parcel(), f"{topic}-value", ruleSet=PAYLOAD)
    records = [framed(tagged, parcel(), {"email": SECRET, "code": code}) for code in ("A", "a")]
    stage.send(topic, *records, struct.pack(">bI", 0, sealed) + b"\xff" * 30)

    service = stage.start()

    stage.until(lambda: service.metric("gatekeeper_records_total") == 3)
    assert [len(stage.read_all(f"{topic}.{output}")) for output in ("valid", "dlq")] == [2, 1]
    unchecked = [
        service.metric("gatekeeper_unchecked_records_total", rule=each) for each in ("email.format", "code.pattern")
    ]
    assert unchecked == [3, 1]
    assert "not enforced, as their fields are encrypted: " in service.log
    assert "<code>email.format</code> on 3 of 3" in service.get("/")[1]
    (stage.folder / "parcels.odcs.yaml").write_text(json.dumps(contract))
    report = " ".join(stage.command("backtest", "parcels.odcs.yaml").stdout.split())
    assert "email.format not enforced" in report
    assert "code.pattern is not enforced on 1 record" in report
    assert SECRET in stage.command("dlq", "show", topic, "--reveal").stdout
    assert "records with encrypted fields were left out" in stage.command("import", f"topic:{topic}").stdout

"""The rule that a record's Kafka key equals its key fields."""

import json
from dataclasses import replace
from datetime import date

import pytest

from gatekeeper import load_contract
from gatekeeper.dlq.display import displayed
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.formats.supported import missing_schema
from gatekeeper.governance.coverage import promises
from tests.dlq.test_letters import rejected, versions
from tests.support.contracts import JSON_SERVERS, custom, document, framed, linted, model, prop
from tests.support.simulation import T0, Simulation

FIELDS = (
    prop("id", "integer"),
    prop("code"),
    prop("day", "date"),
    prop("tags", "array", items={"logicalType": "string"}),
)
VALUE = {"id": -42, "code": "é", "day": date(2030, 1, 1)}


def keyed(key, key_format, **top):
    contract = document(*FIELDS, **top)
    contract["schema"][0]["customProperties"] = custom(
        **({"key": key} if key is not None else {}), **({"keyFormat": key_format} if key_format else {})
    )
    return contract


def said(simulation, key, value=VALUE, **options):
    (found,) = simulation.send(value, key=key, **options)
    assert all(each.rule == "recordKey" for each in found)
    return found[0].message.removeprefix("must equal the record's key, ") if found else "passes"


DIFFERS = "which holds another value"


@pytest.mark.parametrize(
    ("fields", "key_format", "key", "expected"),
    [
        ("code", "string", "é".encode(), "passes"),
        ("code", "string", b"\xe9", DIFFERS),
        ("code", "string", b"", DIFFERS),
        ("code", "string", None, "but it has none"),
        ("id", "string", b"-42", "passes"),
        ("id", "string", b"-042", DIFFERS),
        ("id", "long", (-42).to_bytes(8, signed=True), "passes"),
        ("id", "long", (42).to_bytes(8), DIFFERS),
        ("id", "long", b"-42", "which can't be read as long: it has 3 bytes, not 8"),
        ("id", "json", b"-42", "passes"),
        ("id", "json", b' {"id": -42}', "passes"),
        ("code", "json", b'\0\0\0\0\x07"\\u00e9"', "passes"),
        ("id", "json", b'{"id": 1}', DIFFERS),
        ("id", "json", b"{}", DIFFERS),
        ("id", "json", None, "but it has none"),
        ("day, id", "json", b'{"id": -42, "day": "2030-01-01"}', "passes"),
        (["id", "day"], "json", b'{"id": -42, "day": "2030-01-02"}', DIFFERS),
    ],
)
def test_a_key_that_needs_no_schema(fields, key_format, key, expected):
    assert said(Simulation(keyed(fields, key_format)), key) == expected


@pytest.mark.parametrize("key", [b"secret", b'"secret"', b'{"id": -42, "secret": 1}', b'-42, "id": -42', b"true"])
def test_a_json_key_of_another_shape_is_refused_and_not_quoted(key):
    message = said(Simulation(keyed("id", "json")), key)
    assert (message.startswith("which can't be read as json"), "secret" in message) == (True, False)


def test_connects_wrapper_is_read_through_only_where_the_contract_has_an_envelope():
    def wrapped(schema, payload):
        return json.dumps({"schema": schema, "payload": payload}).encode()

    struct = {"type": "struct", "fields": [{"field": "id", "type": "int32"}]}
    connect = Simulation(keyed("id", "json", servers=JSON_SERVERS, settings={"envelope": "connect"}))
    keys = [wrapped(struct, {"id": 1}), wrapped({"type": "int32"}, 1), b'{"id": 1}', wrapped(struct, {"id": 2})]
    assert [said(connect, key, wrapped(struct, {"id": 1})) for key in keys] == [*["passes"] * 3, DIFFERS]
    assert said(Simulation(keyed("id", "json")), keys[0], {"id": 1}).startswith("which can't be read")


def struct(**fields):
    return {"type": "record", "name": "Key", "fields": [{"name": name, "type": each} for name, each in fields.items()]}


@pytest.mark.parametrize(
    ("fields", "schema", "key", "expected"),
    [
        ("id", "long", -42, "passes"),
        ("code", ["null", "string"], "é", "passes"),
        ("id", "long", 7, DIFFERS),
        ("id", "string", "-42", "which can't be read as avro: it writes id as string, but the contract says int"),
        ("id, code", struct(code="string", id=["null", "long"]), {"id": -42, "code": "é"}, "passes"),
        ("id, code", ["null", struct(code="string", id="int")], {"id": -42, "code": "e"}, DIFFERS),
        ("id, code", struct(id="int"), {"id": -42}, "which can't be read as avro: it lacks the required field code"),
        ("id", struct(id="int", x="int"), {"id": -42, "x": 1}, "which can't be read as avro: it has the field x"),
    ],
)
def test_an_avro_key(fields, schema, key, expected):
    simulation = Simulation(keyed(fields, "avro"))
    number = simulation.add_schema(schema)
    assert said(simulation, framed(number, simulation.schemas[number], key)) == expected


def test_an_avro_keys_schema_may_be_in_a_header_or_missing_or_encrypted():
    simulation = Simulation(keyed("id", "avro"))
    number = simulation.add_schema(struct(id="int"))
    key = framed(number, simulation.schemas[number], {"id": -42})
    simulation.writers |= {"global-9": simulation.writers[number], 8: missing_schema(8)}
    assert said(simulation, key[5:], headers=[("__key_schema_id", key[:5])]) == "passes"
    assert said(simulation, key[5:], headers=[("apicurio.key.globalId", (9).to_bytes(8))]) == "passes"
    assert "doesn't start with a schema registry's framing" in said(simulation, b"-42")
    assert "schema 8 is missing" in said(simulation, b"\0\0\0\0\x08\0")
    assert said(simulation, key + b"\0").startswith("which can't be read")
    simulation.writers[number] = replace(simulation.writers[number], is_sealed=True)
    assert (said(simulation, key + b"junk"), simulation.result.unchecked) == ("passes", {"recordKey": 1})


@pytest.mark.parametrize(
    ("key_format", "classification", "junk", "expected"),
    [
        ("avro", "public", b"", '{"id": 7}'),
        ("avro", "public", b"!", r"\x00\x00\x00\x00\x02\x02\x0e!"),
        ("avro", "pii", b"", "(hidden, 7 bytes)"),
        ("long", "public", b"", r"\x00\x00\x00\x00\x02\x02\x0e"),
    ],
)
def test_a_dead_letters_key_is_decoded_only_as_the_contract_says(key_format, classification, junk, expected):
    contract = keyed("id", key_format)
    contract["schema"][0]["properties"][1] = prop("code", classification=classification)
    simulation = Simulation(contract)
    number = simulation.add_schema(["null", struct(id="int")])
    key = framed(number, simulation.schemas[number], {"id": 7}) + junk
    (letter,) = rejected(simulation, VALUE, key=key)
    assert displayed(letter, simulation.writers, Privacy(versions(contract), reveal=False))["key"] == expected


def test_a_null_part_equals_only_a_null_and_a_tombstone_passes():
    simulation = Simulation(keyed("id, code", "json"))
    assert said(simulation, b'{"id": 1, "code": null}', {"id": 1}) == "passes"
    assert said(simulation, b'{"id": 1, "code": "-"}', {"id": 1}) == DIFFERS
    assert said(simulation, None, None) == "passes"


def test_each_partitions_records_keep_their_own_keys():
    simulation = Simulation(keyed("id", "string"), partitions=2)
    logs = {0: [(T0, b"1", {"id": 1}), (T0, b"2", {"id": 3})], 1: [(T0, b"5", {"id": 4}), (T0, b"6", {"id": 6})]}
    assert simulation.send_together(logs) == [b"2", b"5"]


@pytest.mark.parametrize(
    ("key", "key_format", "cause"),
    [
        ("cod", "string", "has no field 'cod'; did you mean 'code'?"),
        ("id", None, "nothing says how the key is written"),
        (None, "long", "has no effect without gatekeeper.key"),
        ([], "long", "gatekeeper.key"),
        ("id", "xml", "'xml' is not one of string, long, avro, json, protobuf"),
        ("code", "long", "code is a string, which a long key can't equal"),
        ("id, code", "string", "a string key holds one value"),
        ("tags", "avro", "tags can't be in a key"),
    ],
)
def test_lint_names_what_is_wrong(key, key_format, cause):
    result = linted(keyed(key, key_format))
    assert not result.contract
    assert cause in str(result.findings[0])


def test_coverage_lists_it_and_what_has_no_keys_does_not_run_it(cli, tmp_path):
    contract = keyed("id", "long")
    (promise,) = (each for each in promises(model(contract)) if each.rule.id == "recordKey")
    assert (promise.enforcement, promise.detail) == (
        "blocked per record",
        "id must equal the record's key, written as long",
    )
    (path := tmp_path / "parcels.odcs.json").write_text(json.dumps(contract))
    (rows := tmp_path / "rows.csv").write_text("id\n1\n")
    assert load_contract(path).validate([VALUE]) == []
    (result,) = (
        each
        for each in json.loads(cli("check", path, rows, "--format=json").out)["rules"]
        if each["rule"] == "recordKey"
    )
    assert "only a Kafka record has a key" in json.dumps(result)


@pytest.mark.parametrize("envelope", ["connect", "debezium"])
def test_a_wrapper_around_null_is_no_key(envelope):
    simulation = Simulation(keyed("id", "json", servers=JSON_SERVERS, settings={"envelope": envelope}))
    payload = {"id": 1} if envelope == "connect" else {"op": "c", "after": {"id": 1}}
    value = json.dumps({"schema": {"type": "struct"}, "payload": payload}).encode()
    assert said(simulation, b'{"schema": null, "payload": null}', value) == "but it has none"


@pytest.mark.parametrize(
    ("physical_type", "one", "other"),
    [
        ("decimal(10,2)", "BNI=", "BNM="),
        ("variable-scale-decimal", {"scale": 0, "value": "BNI="}, {"scale": 1, "value": "BNI="}),
    ],
)
def test_a_key_is_spelled_as_debezium_spells_its_column(physical_type, one, other):
    column = prop("id", "number", physicalType=physical_type)
    contract = document(column, servers=JSON_SERVERS, settings={"envelope": "debezium"})
    contract["schema"][0]["customProperties"] = custom(key="id", keyFormat="json")
    simulation, value = Simulation(contract), json.dumps({"op": "c", "after": {"id": one}}).encode()
    keys = [{"id": one}, {"id": other}, {"id": one, "more": 1}]
    same, different, wider = (said(simulation, json.dumps(each).encode(), value) for each in keys)
    assert (same, different, wider.startswith("which can't be read")) == ("passes", DIFFERS, True)


def test_a_single_value_in_connects_wrapper_is_read_by_its_schema():
    day = {"type": "int32", "name": "org.apache.kafka.connect.data.Date"}
    simulation = Simulation(keyed("day", "json", servers=JSON_SERVERS, settings={"envelope": "connect"}))
    value = {"schema": {"type": "struct", "fields": [day | {"field": "day"}]}, "payload": {"id": 1, "day": 19000}}
    keys = [json.dumps({"schema": day, "payload": each}).encode() for each in (19000, 19001)]
    assert [said(simulation, key, json.dumps(value).encode()) for key in keys] == ["passes", DIFFERS]

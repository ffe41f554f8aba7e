"""Drafts from Connect's schemas, from Debezium's envelope, and from a union of records."""

import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from gatekeeper import ContractSerializer, load_contract
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.importers.avro.schema import avro_draft
from gatekeeper.importers.connect.schema import connect_draft
from gatekeeper.importers.render import render
from tests.importers.avro_schemas import array, compiled_back, drafted, enum, field, meaning, record
from tests.support.connect import DECIMAL, VARIABLE, VARIABLE_RECORD, change_event, part, struct, unscaled, wrapped
from tests.support.contracts import linted
from tests.support.simulation import Simulation

MOMENT = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
# A Debezium type, how it is written, its type in a draft, and one value on the wire and in Python.
COLUMNS = [
    ("Date", "int", "date", 19782, date(2024, 2, 29)),
    ("Time", "int", "time-millis", 3_600_000, time(1)),
    ("MicroTime", "long", "time-micros", 3600 * 10**6, time(1)),
    ("Timestamp", "long", "timestamp-millis", 10**12, MOMENT),
    ("MicroTimestamp", "long", "timestamp-micros", 10**15, MOMENT),
    ("NanoTimestamp", "long", "timestamp-nanos", 10**18, MOMENT),
    ("ZonedTime", "string", "time-micros", "01:00:00.000000Z", time(1)),
    ("ZonedTimestamp", "string", "timestamp-micros", "2001-09-09T01:46:40.000000Z", MOMENT),
    ("IsoDate", "string", "date", "2024-02-29Z", date(2024, 2, 29)),
    ("IsoTime", "string", "time-micros", "01:00:00.000000Z", time(1)),
    ("IsoTimestamp", "string", "timestamp-micros", "2001-09-09T01:46:40.000000Z", MOMENT),
]
TYPES = {name: type_ for name, _, type_, _, _ in COLUMNS} | {"rate": "variable-scale-decimal"}
ROW = {name: value for name, _, _, value, _ in COLUMNS} | {"rate": {"scale": 30, "value": unscaled(10**29 + 1)}}


def debezium(wire, name):
    return {"type": wire, "connect.version": 1, "connect.name": f"io.debezium.time.{name}"}


def avro_row(*more, defaults=False):
    fields = [
        field(name, debezium(wire, name), **({"default": value} if defaults else {}))
        for name, wire, _, value, _ in COLUMNS
    ]
    return record("Value", *fields, field("rate", VARIABLE_RECORD), *more)


def envelope(row):
    source = record("Source", field("db", "string"))
    fields = field("before", ["null", row]), field("after", ["null", "Value"]), field("source", source)
    return record("Envelope", *fields, field("op", "string"), namespace="shop.public.orders")


def event(row):
    return {"before": None, "after": row, "source": {"db": "shop"}, "op": "c"}


def clean(draft):
    result = linted(render(draft))
    assert not result.findings, [str(each) for each in result.findings]
    return result.contract


def types_of(topic):
    return {each.name: str(each.type) for each in topic.record.children}


@pytest.mark.parametrize("defaults", [False, True])
def test_logical_types_are_drafted_as_what_they_mean_and_compile_back(defaults):
    schema = avro_row(
        field("rates", ["null", array(VARIABLE)], default=None),
        field("floor", VARIABLE, default={"scale": 1, "value": "\x05"}),
        field("nanos", ["null", debezium("long", "NanoTime")], default=None),
        field("until", debezium("long", "Timestamp"), default=9223372036825200000),
        field("either", ["string", VARIABLE], default=""),
        defaults=defaults,
    )
    text = drafted(schema)

    assert types_of(linted(text).contract.topics[0]).items() >= (TYPES | {"nanos": "time-nanos"}).items()
    assert meaning(compiled_back(text)) == meaning(schema)
    topic = Simulation(text)
    assert topic.broken(ROW, schema=topic.add_schema(avro_row())) == [[]]


def test_the_serializer_writes_what_connect_would(tmp_path, sandbox_url):
    (tmp_path / "c.yaml").write_text(drafted(avro_row()))
    contract, registry = load_contract(tmp_path / "c.yaml"), SchemaRegistryClient({"url": sandbox_url})
    registry.register_schema("parcels-value", Schema(contract.avro_schema()))
    row = {name: value for name, *_, value in COLUMNS} | {"rate": Decimal(f"0.1{'0' * 28}1")}

    value = ContractSerializer(contract, registry)(row)

    assert fastavro.schemaless_reader(io.BytesIO(value[5:]), avro_row()) == ROW
    assert [each.rule for each in contract.validate([row | {"ZonedTimestamp": "soon"}])] == ["schema"]


def test_an_avro_envelope_is_drafted_as_its_row():
    mood = enum("Mood", "SAD")
    schema = envelope(avro_row(field("mood", mood), field("a", ["int", "Mood"]), field("b", ["long", "Mood"])))
    draft = avro_draft(json.dumps(schema))
    (stated,) = clean(draft).topics

    assert (stated.name, stated.record.label, stated.envelope) == ("shop.public.orders", "orders", "debezium")
    assert types_of(stated).items() >= TYPES.items()
    assert "connect." not in render(draft)
    topic = Simulation(render(draft))
    assert topic.broken(event(ROW | {"mood": "SAD", "a": 1, "b": "SAD"}), schema=topic.add_schema(schema)) == [[]]


def test_rows_from_before_a_required_column_was_added_still_fit():
    schema = envelope(avro_row(defaults=True))
    older = envelope(record("Value", field("rate", VARIABLE_RECORD)))
    topic = Simulation(render(avro_draft(json.dumps(schema))))

    assert topic.broken(event({"rate": ROW["rate"]}), schema=topic.add_schema(older)) == [[]]


def test_an_envelope_with_no_row_is_an_ordinary_record():
    schema = record("Envelope", *(field(name, "string") for name in ("before", "after", "source", "op")))

    assert meaning(compiled_back(drafted(schema))) == meaning(schema)


@pytest.mark.parametrize("envelope_name", ["connect", "debezium"])
def test_a_wrappers_schema_is_drafted_and_takes_its_records(envelope_name):
    wires = {"int": "int32", "long": "int64", "string": "string"}
    columns = {
        name: part(wires[wire], f"io.debezium.time.{name}", optional=False, default=value)
        for name, wire, _, value, _ in COLUMNS
    }
    columns |= {
        "rate": part("struct", VARIABLE),
        "fee": part("bytes", DECIMAL, parameters={"scale": "2"}, optional=False, default="AJY="),
        "price": part("bytes", DECIMAL, parameters={"scale": "2", "connect.decimal.precision": "10"}),
        "round": part("bytes", DECIMAL, parameters={"scale": "-2"}),
        "unit price": part("float", doc="In ${CURRENCY}."),
        "tags": part("array", items=part("string")),
        "links": part("map", keys=part("string"), values=struct(id=part("string", "io.debezium.data.Uuid"))),
    }
    row = ROW | {"price": unscaled(-5), "round": unscaled(7), "unit price": "NaN", "tags": [None], "links": {"a": {}}}
    schema, payload = struct("orders", **columns), row
    if envelope_name == "debezium":
        schema, payload = change_event(schema), event(row)

    draft = connect_draft(schema, topic="shop.orders")
    (stated,) = clean(draft).topics

    assert (stated.name, stated.record.label, stated.format) == ("shop.orders", "orders", "json")
    assert (stated.envelope, draft.left_out) == (envelope_name, [])
    decimals = {"fee": "decimal(64,2)", "price": "decimal(10,2)", "round": "variable-scale-decimal"}
    assert types_of(stated).items() >= (TYPES | decimals).items()
    assert stated.record.by_name["fee"].default_json == json.dumps("\0\x96")
    assert Simulation(render(draft)).broken(wrapped(schema, payload)) == [[]]


def test_what_a_contract_cannot_describe_is_left_out_and_named():
    deep = part("int32")
    for _ in range(60):
        deep = part("array", items=deep)
    odd = {"*": part("string"), "pairs": part("map", keys=part("int32"), values=part("int32")), "none": struct()}
    schema = struct(id=part("int32", default="x", optional=False), what=part("blob"), deep=deep, **odd)

    draft = connect_draft(schema, topic="t")

    assert types_of(clean(draft).topics[0]) == {"id": "int"}
    assert all(any(name in note for note in draft.left_out) for name in ("what", "deep", *odd))
    assert Simulation(render(draft)).broken(wrapped(schema, {"id": 1, "pairs": [[1, 2]], "none": {}})) == [[]]


@pytest.mark.parametrize("schema", [{}, part("string"), struct()])
def test_a_schema_with_no_fields_is_refused(schema):
    with pytest.raises(UsageError, match="orders"):
        connect_draft(schema, topic="orders")


def test_each_record_of_a_union_is_an_object():
    money = record("Money", field("cents", "long"))
    branches = [
        record("Opened", field("limit", money), namespace="bank"),
        record("Paid", field("sum", "bank.Money"), namespace="bank"),
        record("Paid", field("to", "string"), namespace="legacy"),
        record("Ping"),
    ]
    draft = avro_draft(json.dumps(["null", *branches, "string"]), topic="accounts")
    contract = clean(draft)

    assert [(each.name, each.event_type) for each in contract.objects] == [
        ("accounts", name) for name in ("Opened", "bank.Paid", "legacy.Paid", "Ping")
    ]
    branches[1] = record("Paid", field("sum", money), namespace="bank")
    assert [meaning(avro_schema(each)) for each in contract.objects] == [meaning(each) for each in branches]
    assert ["'string'" in each for each in draft.left_out] == [True]


def test_an_optional_record_is_one_object():
    paid = record("CardPaid", field("cents", "long"))

    assert render(avro_draft(json.dumps(["null", paid]))) == render(avro_draft(json.dumps(paid)))

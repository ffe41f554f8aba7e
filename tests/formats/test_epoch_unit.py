"""`gatekeeper.epochUnit` makes a number a time, wherever that number is read or written."""

import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import polars as pl
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from gatekeeper import ContractSerializer, load_contract
from gatekeeper.contract.model.classification import root
from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.supported import format_named
from tests.files import samples
from tests.support import protobuf
from tests.support.contracts import JSON_SERVERS, custom, document, linted, model, prop
from tests.support.simulation import Simulation

BILLENNIUM = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
# A type, its unit, what Avro writes, and one time as Python has it and as a number.
TIMES = [
    ({"logicalType": "timestamp"}, "seconds", "long", BILLENNIUM, 10**9),
    ({"logicalType": "integer"}, "s", "int", BILLENNIUM, 10**9),
    ({"logicalType": "number"}, "Seconds", "double", BILLENNIUM.replace(microsecond=300_000), 1_000_000_000.3),
    ({"logicalType": "integer"}, "ms", "long", BILLENNIUM, 10**12),
    ({"logicalType": "integer", "physicalType": "bigint"}, "micros", "long", BILLENNIUM, 10**15),
    ({"logicalType": "timestamp"}, "nanoseconds", "long", BILLENNIUM, 10**18),
    ({"logicalType": "date"}, "days", "int", date(2024, 2, 29), 19782),
    ({"logicalType": "time"}, "seconds", "int", time(1), 3600),
    ({"logicalType": "time"}, "ns", "long", time(1), 3600 * 10**9),
]
each_time = pytest.mark.parametrize(("typed", "unit", "wire", "moment", "count"), TIMES)


def counted(typed, unit, hints=(), **options):
    return {"name": "v", **typed, "logicalTypeOptions": options, "customProperties": [*custom(epochUnit=unit), *hints]}


def record_of(type_):
    return {"type": "record", "name": "Event", "fields": [{"name": "v", "type": type_}]}


@each_time
@pytest.mark.parametrize("spelling", ["as a time", "as a number"])
def test_bounds_hold_in_avro_and_json(typed, unit, wire, moment, count, spelling):
    bound = moment.isoformat() if spelling == "as a time" else count
    field, values = counted(typed, unit, minimum=bound, maximum=bound), [{"v": count + step} for step in (-1, 0, 1)]
    in_avro, in_json = Simulation(document(field)), Simulation(document(field, servers=JSON_SERVERS))

    expected = [["v.minimum"], [], ["v.maximum"]]
    assert avro_schema(model(document(field)).topics[0])["fields"][0]["type"] == ["null", wire]
    assert in_avro.broken(*values, schema=in_avro.add_schema(record_of(wire))) == expected
    assert in_json.broken(*(json.dumps(each).encode() for each in values)) == expected


@each_time
@pytest.mark.parametrize("servers", [[], JSON_SERVERS], ids=["avro", "json"])
def test_the_serializer_writes_the_number(tmp_path, sandbox_url, servers, typed, unit, wire, moment, count):
    field = counted(typed, unit, maximum=moment.isoformat())
    (tmp_path / "c.yaml").write_text(json.dumps(document(field, servers=servers)))
    contract, registry = load_contract(tmp_path / "c.yaml"), SchemaRegistryClient({"url": sandbox_url})
    registry.register_schema("parcels-value", Schema(contract.avro_schema()))

    values = [ContractSerializer(contract, registry)({"v": each}) for each in (moment, count)]

    schema = json.loads(contract.avro_schema())
    read = [json.loads(it) if servers else fastavro.schemaless_reader(io.BytesIO(it[5:]), schema) for it in values]
    assert read == [{"v": count}] * 2
    assert [each.rule for each in contract.validate([{"v": count + 1}])] == ["v.maximum"]


def test_milliseconds_in_a_count_of_days_are_not_taken_for_infinity():
    field, values = counted({"logicalType": "date"}, "days", minimum="2020-01-01"), [{"v": 10**12}, {"v": 2**31 - 1}]
    in_avro, in_json = Simulation(document(field)), Simulation(document(field, servers=JSON_SERVERS))

    assert in_avro.broken(*values, schema=in_avro.add_schema(record_of("long"))) == [["schema"], []]
    assert in_json.broken(*(json.dumps(each).encode() for each in values)) == [["schema"], []]


@pytest.mark.parametrize(("kind", "unit"), [("timestamp", "seconds"), ("date", "days")])
def test_a_doubles_infinity_is_infinity_in_avro_and_protobuf(kind, unit):
    field = counted({"logicalType": kind, "physicalType": "double"}, unit, minimum=0)
    numbered = field | {"customProperties": field["customProperties"] + protobuf.hints(Number=1)}
    classes = protobuf.Generated(protobuf.proto3("message M { double v = 1; }"))
    in_avro, in_protobuf = Simulation(document(field)), protobuf.simulated(protobuf.contract(numbered), classes.text)
    values = [{"v": float(each)} for each in ("inf", "-inf", "nan")]

    expected = [[], ["v.minimum"], ["schema"]]
    assert in_avro.broken(*values, schema=in_avro.add_schema(record_of("double"))) == expected
    assert in_protobuf.broken(*(protobuf.framed(classes["M"](**each)) for each in values)) == expected


@each_time
def test_every_kind_of_file_gives_the_same_time(typed, unit, wire, moment, count):
    topic, rows = model(document(counted(typed, unit))).topics[0], [{"v": count}]
    files = [
        ("text.csv", f"v\n{moment.isoformat()}\n".encode()),
        ("a.csv", samples.csv_file(rows)),
        ("a.jsonl", samples.json_lines(rows)),
        ("a.avro", samples.avro(record_of(wire), rows)),
        ("a.parquet", samples.parquet(pl.DataFrame(rows))),
    ]

    tables = [read_table(name, data, topic, TextOptions()) for name, data in files]

    assert [each.faults.height for each in tables] == [0] * 5
    (ticks,) = {each.frame["v"].to_physical().item() for each in tables}
    assert ticks is not None


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", f"v\n1.5\n{10**17}\n{2**63 - 1}\n-1\n".encode()),
        ("a.jsonl", samples.json_lines({"v": each} for each in (Decimal("1.5"), 10**17, 2**63 - 1, -1))),
        (
            "a.parquet",
            samples.parquet(pl.DataFrame({"v": ["1.5", 10**17, 2**63 - 1, -1]}, strict=False).cast(pl.Decimal(38, 1))),
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_files_number_that_is_no_such_time_is_a_fault(name, data):
    table = read_table(name, data, model(document(counted({"logicalType": "timestamp"}, "s"))).topics[0], TextOptions())

    assert table.faults["rule"].to_list() == ["schema", "schema"]
    assert table.frame["v"].to_physical().drop_nulls().to_list() == [2**63 - 1, -1000]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("timestamp", '"2030-01-01T00:00:00Z"', "must be a whole number of seconds, found a string"),
        ("timestamp", "1.5", "must be a whole number of seconds, found a number with a fraction"),
        ("timestamp", "true", "must be a whole number of seconds, found a boolean"),
        ("timestamp", str(10**17), "must be between"),
        ("number", "1e999999999", "must be between"),
        ("number", "1e-999999999", "must be at least 1970-01-01T00:00:01.000000Z, found 1970-01-01T00:00:00.000000Z"),
    ],
)
def test_a_json_value_that_is_no_such_time_is_named(kind, text, message):
    topic = Simulation(document(counted({"logicalType": kind}, "s", minimum=1), servers=JSON_SERVERS))

    ((violation,),) = topic.send(f'{{"v":{text}}}'.encode())

    assert violation.message.startswith(message)


def test_what_the_writers_schema_says_outranks_the_unit():
    topic = Simulation(document(counted({"logicalType": "timestamp"}, "seconds", maximum="2001-09-09T01:46:40Z")))
    micros = topic.add_schema(record_of({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}))
    days = topic.add_schema(record_of({"type": "int", "connect.name": "io.debezium.time.Date"}))

    assert topic.broken({"v": 10**15}, {"v": 10**15 + 1000}, schema=micros) == [[], ["v.maximum"]]
    assert topic.broken({"v": 1}, schema=days) == [["schema"]]


@pytest.mark.parametrize("default", [10**9, "2001-09-09T01:46:40Z"])
@pytest.mark.parametrize("servers", [[], JSON_SERVERS], ids=["avro", "json"])
def test_a_default_is_in_the_unit(servers, default):
    field = counted({"logicalType": "timestamp"}, "s", [{"property": "avroDefault", "value": default}], maximum=0)
    contract = document(field, prop("other"), servers=servers)
    topic = Simulation(contract)
    without = topic.add_schema({"type": "record", "name": "Event", "fields": [{"name": "other", "type": "string"}]})

    ((violation,),) = topic.send(b"{}" if servers else {"other": ""}, schema=without)

    assert violation.message.endswith("found 2001-09-09T01:46:40.000Z")
    assert avro_schema(model(contract).topics[0])["fields"][0]["default"] == 10**9


def test_a_dead_letter_shows_the_time_unless_it_is_classified():
    field = counted({"logicalType": "integer"}, "s")
    contract = document(field, field | {"name": "born", "classification": "pii"}, servers=JSON_SERVERS)
    place = root([("1.0.0", model(contract).topics[0])])

    shown = format_named("json").display(b'{"v":1000000000,"born":5}', WriterSchema(), place, "utf-8")

    assert shown == {"v": "2001-09-09T01:46:40.000Z", "born": "(hidden)"}


@pytest.mark.parametrize(
    ("typed", "unit", "message"),
    [
        ({"logicalType": "integer"}, "weeks", "'weeks' is not one of days, seconds, milliseconds"),
        ({"logicalType": "string"}, "s", "is for a number that is a time, but this is a string"),
        ({"physicalType": "decimal(13,3)"}, "s", "but this is a decimal(13,3)"),
        ({"logicalType": "array", "items": {"logicalType": "integer"}}, "s", "is for a number that is a time"),
        ({"logicalType": "time"}, "days", "a time can't be counted in days"),
    ],
)
def test_a_unit_that_cannot_apply_is_an_error(typed, unit, message):
    result = linted(document(counted(typed, unit)))

    assert result.contract is None
    assert [message in each.message for each in result.findings] == [True]

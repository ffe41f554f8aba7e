"""Kafka Connect's wrapper is read through where the contract says so, and nowhere else."""

import json

import pytest

from gatekeeper.formats.json.wrapper import payload_of
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import unframed
from gatekeeper.formats.supported import reader_for, undeclared_in
from tests.support.connect import DECIMAL, VARIABLE, as_json, change_event, part, struct, unscaled, wrapped
from tests.support.contracts import JSON_SERVERS, document, model, prop
from tests.support.simulation import Simulation

FEE = prop("fee", "number", physicalType="decimal(9,2)", required=True, logicalTypeOptions={"maximum": 10})
UNAVAILABLE = "__debezium_unavailable_value"


def contract(envelope, *fields, **settings):
    return document(*(fields or [FEE]), servers=JSON_SERVERS, settings={"envelope": envelope, **settings})


def fee_schema(scale):
    return struct(fee=part("bytes", DECIMAL, parameters={"scale": str(scale)}))


def event(after, op="c"):
    return {"before": None, "after": after, "source": {"db": "shop"}, "op": op, "ts_ms": 1}


def test_each_record_is_read_by_its_own_schema():
    scales = [0, 2, 0, *range(100), 2]
    found = Simulation(contract("connect")).broken(*(wrapped(fee_schema(each), {"fee": b"\x64"}) for each in scales))

    assert found == [["fee.maximum"] if each == 0 else [] if each <= 4 else ["schema"] for each in scales]


@pytest.mark.parametrize(
    "spell",
    [
        lambda each: json.dumps(each, indent=2),
        lambda each: json.dumps(each, sort_keys=True),
        lambda each: json.dumps(each, separators=(" , ", " : ")),
        lambda each: json.dumps(each | {"schema": each["schema"] | {"parameters": {"payload": "x"}}}),
    ],
)
def test_a_wrapper_may_be_spelled_in_any_way(spell):
    texts = [spell({"schema": fee_schema(1), "payload": {"fee": fee}}).encode() for fee in ("ZA==", "ZQ==", 10, 10.01)]

    assert Simulation(contract("connect")).broken(*texts) == [[], ["fee.maximum"]] * 2


@pytest.mark.parametrize(
    ("end", "rule", "message"),
    [
        (b'{"fee":1},"payload":{"fee":1}}', "malformed", "duplicate key"),
        (b'{"fee":1},"schema":null}', "malformed", "duplicate key"),
        (b'{"fee":1}} x', "malformed", "more follows its end"),
        (b'{"fee":1}', "malformed", "is not JSON"),
        (b'{"fee":1},"more":1}', "schema", "must be Kafka Connect's wrapper"),
        (b'"text"}', "schema", "must be an object, found a string"),
        (b'{"fee":"1.5"}}', "schema", "must be a number, or a decimal in base64"),
    ],
)
def test_a_known_schema_does_not_excuse_what_follows_it(end, rule, message):
    sound = wrapped(fee_schema(2), {"fee": 1})
    damaged = sound.removesuffix(b'{"fee":1}}') + end

    before, (violation,), after = Simulation(contract("connect")).send(sound, damaged, sound)

    assert (before, violation.rule, message in violation.message, after) == ([], rule, True, [])


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {},
        {"type": ["struct"], "fields": 5, "items": 1},
        {"type": "struct", "fields": [1, {"field": ["fee"]}, {"field": "fee", "type": {}, "name": []}]},
        struct(fee=part("bytes", DECIMAL, parameters={"scale": "two"})),
        struct(fee=part("bytes", DECIMAL, parameters=["scale"])),
    ],
)
def test_with_no_usable_schema_values_are_those_of_plain_json(schema):
    values = (wrapped(schema, {"fee": fee}) for fee in (1.5, 11, "AQ=="))

    assert Simulation(contract("connect")).broken(*values) == [[], ["fee.maximum"], ["schema"]]


def test_nothing_is_guessed():
    bare, boxed = b'{"fee":1}', wrapped(fee_schema(2), {"fee": 1})

    assert Simulation(contract("none")).broken(bare, boxed) == [[], ["fee.required"]]
    assert Simulation(contract("connect")).broken(bare, boxed, b"null") == [["schema"], [], ["schema"]]
    assert [payload_of(json.loads(each)) for each in (bare, boxed)] == [{"fee": 1}] * 2


@pytest.mark.parametrize("envelope", ["connect", "debezium"])
def test_a_null_payload_passes_as_a_tombstone(envelope):
    assert Simulation(contract(envelope)).broken(wrapped(None, None), wrapped(fee_schema(2), None)) == [[], []]


def test_floats_that_are_not_finite_come_as_words():
    topic = Simulation(contract("connect", prop("v", "number", logicalTypeOptions={"minimum": 0})))
    values = (wrapped(struct(v=part("double")), {"v": each}) for each in ("Infinity", "-Infinity", "NaN", "1"))

    assert topic.broken(*values) == [[], ["v.minimum"], ["v.minimum"], ["schema"]]


def test_logical_types_are_found_at_any_depth_and_by_an_alias():
    day = prop("day", "date", logicalTypeOptions={"minimum": "1970-01-02"})
    aliased = day | {"customProperties": [{"property": "avroAliases", "value": "on"}]}
    stops = prop("stops", "array", items=prop("stop", "object", properties=[aliased]))
    topic = Simulation(contract("connect", stops, prop("due", "map", map={"value": day})))
    date = part("int32", "io.debezium.time.Date")
    schema = struct(stops=part("array", items=struct(on=date)), due=part("map", keys=part("string"), values=date))

    found = topic.send(*(wrapped(schema, {"stops": [{"on": each}], "due": {"a": each}}) for each in (1, 0)))

    assert [[each.field for each in violations] for violations in found] == [[], ["stops[0].day", "due{}"]]


def test_a_change_event_may_come_without_the_wrapper():
    rate = prop("rate", "number", physicalType="variable-scale-decimal", logicalTypeOptions={"minimum": 0})
    rows = [{"fee": unscaled(1000)}, {"fee": unscaled(1001)}, {"fee": 1, "rate": {"scale": 30, "value": b"\xff"}}]

    found = Simulation(contract("debezium", FEE, rate)).broken(*(as_json(event(row)) for row in rows))

    assert found == [[], ["fee.maximum"], ["rate.minimum"]]


@pytest.mark.parametrize("envelope", ["connect", "debezium"])
def test_only_the_rows_members_can_be_unknown(envelope):
    def value(row):
        return wrapped(None, event(row) if envelope == "debezium" else row)

    values = [value({"fee": 1}), value({"fee": 1, "note": "x"})]
    topic, writer = model(contract(envelope)).topics[0], WriterSchema()

    assert Simulation(contract(envelope, unknownFields="reject")).broken(*values) == [[], ["schema"]]
    assert list(reader_for(topic, writer).decoder([], [])(unframed(values), [0, 1]).drifted) == [1]
    assert [[path for path, _ in undeclared_in(topic, writer, each)] for each in values] == [[], [("note",)]]


def test_the_placeholder_is_no_fault_in_any_type_that_has_it():
    fields = [
        prop("id", physicalType="uuid"),
        prop("doc", "object"),
        prop("scan", physicalType="bytes"),
        prop("seen", "array", items={"logicalType": "timestamp"}),
        prop("rates", "array", items={"physicalType": "variable-scale-decimal"}),
    ]
    seen = part("array", items=part("string", "io.debezium.time.ZonedTimestamp"))
    schema = change_event(struct(seen=seen, rates=part("array", items=part("struct", VARIABLE))))
    row = {"id": UNAVAILABLE, "doc": UNAVAILABLE, "scan": UNAVAILABLE.encode(), "seen": [UNAVAILABLE]}
    row["rates"] = [{"scale": 0, "value": bytes([each])} for each in UNAVAILABLE.encode()]

    found = Simulation(contract("debezium", *fields)).broken(wrapped(schema, event(row, "u")), as_json(event(row, "u")))

    assert found == [[], []]


@pytest.mark.parametrize(
    ("item", "written", "placeholder", "real"),
    [
        ({"logicalType": "number"}, part("double"), [*UNAVAILABLE.encode()], [1]),
        ({"physicalType": "decimal(9,2)"}, part("bytes", DECIMAL), [*UNAVAILABLE.encode()], [1]),
        ({"logicalType": "date"}, part("int32", "io.debezium.time.Date"), [*UNAVAILABLE.encode()], [1]),
        ({"logicalType": "time"}, part("string", "io.debezium.time.ZonedTime"), [UNAVAILABLE], ["01:00:00Z"]),
        ({"logicalType": "timestamp"}, part("string", "io.debezium.time.IsoTimestamp"), [UNAVAILABLE], ["infinity"]),
    ],
)
def test_no_rule_fails_on_the_placeholder_of_an_array(item, written, placeholder, real):
    topic = Simulation(contract("debezium", prop("v", "array", items=item, logicalTypeOptions={"maxItems": 0})))
    schema = change_event(struct(v=part("array", items=written)))

    assert topic.broken(*(wrapped(schema, event({"v": each}, "u")) for each in (placeholder, real))) == [
        [],
        ["v.maxItems"],
    ]

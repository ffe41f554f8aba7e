"""Bytes that library decoders accept, hang on or crash on; and the framings."""

import json
import uuid

import pytest

from gatekeeper.formats.avro.decoder import Decoder
from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.avro.writer import parse_writer
from gatekeeper.formats.records import SCHEMA_HEADER, UNFRAMED, Records
from tests.formats.avro.generate import topic_for
from tests.formats.avro.reference import agree, decode
from tests.support.contracts import document, prop
from tests.support.simulation import Simulation


def record(name="Parcel", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": each} for key, each in fields.items()]}


def array(items):
    return {"type": "array", "items": items}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def sized(data):
    return varint(len(data)) + data


ZERO, HUGE = b"\0", varint(2**40)
ENUM = {"type": "enum", "name": "Size", "symbols": ["S", "M"]}
DECIMAL = logical("bytes", "decimal", precision=4, scale=2)
LIST = ["null", record("Link", next=["null", "Link"])]

ODD = {
    "huge string length": ("string", varint(2**31 - 1), "ends too early"),
    "string length over 32 bits": ("string", HUGE, "wider than 32 bits"),
    "negative string length": ("string", varint(-1), "negative"),
    "huge count of longs": (array("long"), HUGE + ZERO, "more items"),
    "lowest count": (array("long"), varint(-(2**63)) + ZERO, "more items"),
    "truncated string": ("string", sized(b"parcel")[:-1], "ends too early"),
    "truncated number": ("long", b"\x80", "ends too early"),
    "no body": ("boolean", b"", "ends too early"),
    "union index too high": (["null", "long"], varint(2), "union index"),
    "negative union index": (["null", "long"], varint(-1) + ZERO, "union index"),
    "enum index too high": (ENUM, varint(2), "enum index"),
    "negative enum index": (ENUM, varint(-1), "enum index"),
    "invalid UTF-8": ("string", sized(b"a\xff"), "UTF-8"),
    "a surrogate": ("string", sized(b"\xed\xa0\x80"), "UTF-8"),
    "invalid UTF-8 in a map key": ({"type": "map", "values": "null"}, b"\2" + sized(b"\xff") + ZERO, "UTF-8"),
    "date holding 2^40": (logical("int", "date"), HUGE, "out of range"),
    "time after 24:00": (logical("int", "time-millis"), varint(86_400_001), "out of range"),
    "negative time": (logical("long", "time-micros"), varint(-1), "out of range"),
    "boolean 7": ("boolean", b"\7", "neither 0 nor 1"),
    "int holding 2^40": ("int", HUGE, "out of range"),
    "int padded to 6 bytes": ("int", b"\x80" * 5 + ZERO, "wider than 32 bits"),
    "time padded to 6 bytes": (logical("int", "time-millis"), b"\x80" * 5 + ZERO, "wider than 32 bits"),
    "31-byte varint": ("long", b"\x80" * 30 + b"\1", "wider than 64 bits"),
    "65-bit varint": ("long", b"\xff" * 9 + b"\2", "wider than 64 bits"),
    "trailing bytes": ("long", ZERO * 3, "2 bytes are left over"),
    "2^40 nulls": (array("null"), HUGE + ZERO, "more items"),
    "2^40 empty records": (array(record("Empty")), HUGE + ZERO, "more items"),
    "2^40 empty fixed": (array({"type": "fixed", "name": "Empty", "size": 0}), HUGE + ZERO, "more items"),
    "nulls in many blocks": (array("null"), varint(1000) * 1000 + ZERO, "more items"),
    "wrong block size": (array("long"), varint(-1) + varint(2) + ZERO * 2, "stated size"),
    "empty decimal": (DECIMAL, ZERO, "no bytes"),
    "1 MB decimal": (DECIMAL, sized(b"\x7f" * 2**20), "more digits"),
    "nested 5,000 deep": (LIST, b"\2" * 5000 + ZERO, "levels deep"),
}
# Where a rule reads these, the contract's own uuid and precision rules judge them.
ODD_UNLESS_READ = {
    "short uuid": (logical("string", "uuid"), sized(b"1234"), "36 characters"),
    "uuid with a g": (logical("string", "uuid"), sized(b"g" + str(uuid.UUID(int=0))[1:].encode()), "hexadecimal"),
    "decimal beyond its precision": (DECIMAL, sized((10_000).to_bytes(2)), "more digits"),
}
SOUND_UUID, SOUND_DECIMAL = sized(str(uuid.UUID(int=0)).encode()), sized(b"\1")


@pytest.mark.parametrize(
    ("name", "is_read"), [*((name, True) for name in ODD), *((name, False) for name in ODD | ODD_UNLESS_READ)]
)
def test_an_odd_record_is_refused_alone_and_with_a_reason(name, is_read):
    type_, body, reason = (ODD | ODD_UNLESS_READ)[name]
    sound = SOUND_UUID if "uuid" in name else SOUND_DECIMAL if type_ is DECIMAL else ZERO
    shape = parse_writer(json.dumps(record(id="long", odd=type_)))
    topic = topic_for(shape)
    paths = [field.path for field in topic.record.walk()] if is_read else [("id",)]

    decoded = decode(Decoder(topic, shape, paths), [varint(1) + sound, varint(2) + body, varint(3) + sound])

    assert decoded.frame["id"].to_list() == [1, 3]
    ((_, field, fault),) = decoded.faults[1]
    assert reason in fault
    assert field.startswith("odd") or name == "trailing bytes"


def test_a_bad_uuid_or_decimal_that_the_contract_describes_is_refused_too():
    contract = document(
        prop("id", physicalType="uuid", required=True),
        prop("price", "number", physicalType="decimal(4,2)", required=True),
    )
    head, good_id = b"\0\0\0\0\1", SOUND_UUID
    bodies = [good_id + sized(b"\1"), sized(b"1234") + sized(b"\1"), good_id + sized((123_456_789).to_bytes(4))]
    found = Simulation(contract).send(*(head + body for body in bodies))
    assert [[each.field for each in violations] for violations in found] == [[], ["id"], ["price"]]


def test_a_fault_names_its_place():
    shape = parse_writer(json.dumps(record(items=array(record("Item", ok="boolean")))))
    decoded = decode(Decoder(topic_for(shape), shape, []), [b"\2\1\4\0\7\0"])
    assert decoded.faults == {0: [("malformed", "items[2].ok", "a boolean is neither 0 nor 1")]}


def test_a_schema_that_doubles_at_each_level_cannot_hang_the_walk():
    schema = record("R0")
    for level in range(1, 60):
        schema = record(f"R{level}", left=schema, right=f"R{level - 1}")
    shape = parse_writer(json.dumps(record(id="long", tree=schema)))
    topic = topic_for(parse_writer(json.dumps(record(id="long"))))
    assert "more fields than bytes" in decode(Decoder(topic, shape, [("id",)]), [ZERO]).faults[0][0][2]


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (record(), b""),
        (record(at=logical("long", "timestamp-nanos")), varint(2**63 - 1)),
        (record(nulls=array("null")), varint(1000) + ZERO),
        (record(id="long", chain=LIST), ZERO + b"\2" * 100 + ZERO),
    ],
    ids=["an empty record", "the last nanosecond", "a thousand nulls", "nested 100 deep"],
)
def test_an_unusual_but_sound_record_passes(schema, body):
    assert agree(schema, topic_for(parse_writer(json.dumps(schema))), [body, body]) == 2


GUID = uuid.UUID(int=2**100)
BY_ID, BY_GUID, BODY = b"\0\0\0\1\2", b"\1" + GUID.bytes, b"\0body"


@pytest.mark.parametrize(
    ("value", "frames", "schema", "body"),
    [
        (BY_ID + BODY, [], 258, BODY),
        (BY_GUID + BODY, [], str(GUID), BODY),
        (BODY, [BY_ID], 258, BODY),
        (BODY, [BY_GUID], str(GUID), BODY),
        (BODY, [BY_GUID, BY_ID], 258, BODY),
        (BY_ID + BODY, [None], 258, BODY),
        (BY_ID, [], 258, b""),
        (b"", [BY_ID], 258, b""),
    ],
)
def test_either_framing_works_in_either_place(value, frames, schema, body):
    records = Records()
    records.append(0, 0, None, value, [(SCHEMA_HEADER, frame) for frame in frames])
    assert (records.schemas[0], value[records.body_starts[0] :]) == (schema, body)


@pytest.mark.parametrize("frame", [b"", BY_ID[:4], BY_GUID[:16], b"\2" + bytes(20), b"\0\xff\xff\xff\xff", b"{}"])
def test_a_broken_frame_names_no_schema(frame):
    records = Records()
    records.append(0, 0, None, frame, None)
    records.append(1, 0, None, BY_ID + BODY, [(SCHEMA_HEADER, frame)])
    assert records.schemas == [UNFRAMED, UNFRAMED]


def test_an_empty_value_is_malformed_but_an_empty_record_and_a_tombstone_are_not():
    simulation = Simulation(document(prop("note")))
    empty = simulation.add_schema(record())
    assert simulation.broken(b"", {}, None, schema=empty) == [["malformed"], [], []]

"""The scanner against Google's library: it gives the same values, or leaves the record to it."""

import struct
from random import Random

import pytest
from polars.testing import assert_frame_equal

from gatekeeper.formats.protobuf import reader
from gatekeeper.formats.protobuf.format import FORMAT
from gatekeeper.formats.protobuf.schema.types import written_type
from gatekeeper.formats.records import unframed
from tests.formats.avro.generate import mutated
from tests.support.contracts import model, prop
from tests.support.protobuf import contract, enum, field, hints

SEEDS, RECORDS = 30, 100
EDGES = [0, 1, 2, 127, 128, 999_999_999, 10**9, 2**31 - 1, 2**31, 2**32, 2**40, 2**63 - 1, 2**63, 2**64 - 1]
TEXTS = [b"", b"a", b"twelve bytes", "é".encode(), b"long " * 40]
LONGS = "int64 uint32 uint64 sint64 fixed32 fixed64 sfixed64".split()
EPOCH = {"property": "gatekeeper.epochUnit", "value": "s"}
KINDS = [
    *((each, {"logicalType": "integer", "Type": each}) for each in ("int32", "sint32", "sfixed32")),
    *((each, {"logicalType": "integer", "physicalType": "long", "Type": each}) for each in LONGS),
    ("int64", {"logicalType": "integer", "Type": "int32"}),
    ("int64", {"logicalType": "timestamp", "Type": "int64", "epoch": True}),
    ("string", {}),
    ("bytes", {"physicalType": "bytes"}),
    ("bool", {"logicalType": "boolean"}),
    ("double", {"logicalType": "number"}),
    ("float", {"logicalType": "number", "physicalType": "float"}),
    ("Status", {}),
    *(("google.protobuf.Timestamp", {"logicalType": "timestamp", "physicalType": f"timestamp-{unit}"})
      for unit in ("millis", "micros", "nanos")),
    ("google.type.Date", {"logicalType": "date"}),
    ("google.type.TimeOfDay", {"logicalType": "time"}),
    *(("confluent.type.Decimal", {"logicalType": "number", "physicalType": f"decimal({size})"})
      for size in ("12,2", "38,30", "50,2")),
    *((f"google.protobuf.{each}Value", {"logicalType": logical, "Type": f"google.protobuf.{each}Value"})
      for each, logical in {"String": "string", "Int32": "integer", "Bool": "boolean", "Double": "number"}.items()),
    (name := "google.protobuf.UInt64Value", {"logicalType": "integer", "physicalType": "long", "Type": name}),
]  # fmt: skip
IMPORTS = "google/protobuf/timestamp google/protobuf/wrappers google/type/date google/type/timeofday"


def shape(random, syntax, messages, depth=0):
    """Properties, and the name of a producer's message that fits them, which `messages` gains."""
    properties, lines, oneof = [], [], []
    for number in random.sample([1, 2, 3, 4, 5, 16, 17, 2000], 6):
        name, luck = f"f{number}", random.random()
        if depth < 2 and random.random() < 0.25:
            inner, type_ = shape(random, syntax, messages, depth + 1)
            counted = {"logicalTypeOptions": {"maxProperties": 3}} if random.random() < 0.2 else {}
            stated = {"logicalType": "object", "properties": inner, "Type": type_, **counted}
        else:
            type_, stated = random.choice(KINDS)
        stated = dict(stated)
        logical, is_epoch = stated.pop("logicalType", "string"), stated.pop("epoch", False)
        own = enum(number, name, {"UNSET": 0, "NEW": 1}, Type="Status")
        own = own if type_ == "Status" else field(number, name, logical, **stated)
        own["customProperties"] += [EPOCH] * is_epoch
        item = own | {"customProperties": own["customProperties"][1:]}
        if luck < 0.2:
            lines.append(f"repeated {type_} {name} = {number};")
            own = field(number, name, "array", items=item)
        elif luck < 0.25:
            lines.append(f"map<string, {type_}> {name} = {number};")
            own = field(number, name, "map", map={"key": prop("k"), "value": item})
        elif luck < 0.4:
            oneof.append(f"{type_} {name} = {number};")
        elif luck < 0.93:
            lines.append(f"{'optional ' * (syntax == 'proto2' or luck < 0.6)}{type_} {name} = {number};")
            if "." not in type_ and logical != "object":
                own["customProperties"] += hints(Presence=random.choice(["implicit", "explicit"]))
        if random.random() < 0.85 or not properties:
            properties.append(own)
    name = f"M{len(messages)}"
    lines += [f"oneof choice {{ {' '.join(oneof)} }}"] * bool(oneof)
    messages.append(f"message {name} {{ {' '.join(lines)} optional {name} again = 9; }}")
    return properties, name


def varint(number):
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])


def delimited(data):
    return varint(len(data)) + data


def value(written, random, depth):
    """Its wire type and its bytes."""
    name, number = written_type(written), random.choice(EDGES) if random.random() < 0.15 else random.randrange(1, 3)
    if written.message_type:
        return 2, delimited(message(written.message_type, random, depth + 1))
    if name in ("string", "bytes"):
        odd = [b"\xff", b"12345678\x80", b"\x7f" * 16]
        return 2, delimited(random.choice(odd if random.random() < (0.5 if name == "bytes" else 0.02) else TEXTS))
    if "fixed" in name or name in ("float", "double"):
        return (5, struct.pack("<I", number % 2**32)) if name[-2:] in ("32", "at") else (1, struct.pack("<Q", number))
    return 0, varint(number % 2 if name == "bool" and random.random() < 0.9 else number)


def message(descriptor, random, depth=0):
    pieces = []
    for each in descriptor.fields:
        if random.random() < (0.05 if each.name == "again" else 0.7 if depth < 4 else 0):
            count = random.randrange(4) if each.is_repeated else 1 + (random.random() < 0.01)
            values = [value(each, random, depth) for _ in range(count)]
            if each.is_repeated and values and values[0][0] != 2 and random.random() < 0.7:
                values = [(2, delimited(b"".join(data for _, data in values)))]
            pieces += [varint(each.number << 3 | wire_type) + data for wire_type, data in values]
    if random.random() < 0.02:
        pieces.append(varint(random.randrange(20) << 3 | random.randrange(8)) + b"\1\1")
    if random.random() < 0.2:
        random.shuffle(pieces)
    return b"".join(pieces)


@pytest.mark.parametrize("syntax", ["proto3", "proto2"])
def test_the_scanner_agrees_with_the_library_on_every_record(syntax, monkeypatch):
    scan, left, sound = reader.scan, [], 0
    monkeypatch.setattr(reader, "scan", lambda *given: (found := scan(*given), left.extend(found[1]))[0])
    for seed in range(SEEDS):
        random, messages = Random(f"{syntax}{seed}"), []
        properties, name = shape(random, syntax, messages, seed % 3)
        imports = "".join(f'import "{each}.proto";' for each in (*IMPORTS.split(), "confluent/type/decimal"))
        text = f'syntax = "{syntax}"; {imports} enum Status {{ UNSET = 0; OLD = 1; PAID = 2; }} {" ".join(messages)}'
        (topic,) = model(contract(*properties)).topics
        (writer,) = (each for each in FORMAT.parse_schema(text, None).branches if each.name == name)
        assert not FORMAT.misfits(topic, writer)
        paths = [each.path for each in topic.record.walk()]
        needs = (paths, ()) if seed % 2 else (random.sample(paths, len(paths) // 3), random.sample(paths, 2))
        bodies = [message(writer.parsed.descriptor, random) for _ in range(RECORDS)]
        records, results = unframed([mutated(it, random) if random.random() < 0.2 else it for it in bodies]), []
        for is_compiled in (True, False):
            monkeypatch.setattr(reader, "COMPILED", is_compiled)
            results.append(FORMAT.reader(topic, writer).decoder(*needs)(records, [*range(RECORDS)]))
        quick, parsed = results

        assert (quick.rows, quick.faults, [*quick.drifted]) == (parsed.rows, parsed.faults, parsed.drifted), seed
        assert_frame_equal(quick.frame, parsed.frame, check_exact=True)
        sound += len(parsed.rows)

    assert 0.4 * sound < SEEDS * RECORDS - len(left) < sound < 0.9 * SEEDS * RECORDS

"""The scanner against the parser: it gives the same bytes, or leaves the document to it."""

import json
from random import Random

import pytest

from gatekeeper.contract.model.contract import Envelope
from gatekeeper.formats.debezium import as_change_event
from gatekeeper.formats.json.scanner import DocumentScanner
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.records import unframed
from tests.support import connect
from tests.support.contracts import JSON_SERVERS, document, model, prop

TEXTS = ['""', '"a"', '"eight by"', '"é"', r'"\u00e9\n\"\\"', '"%s"' % ("long " * 40), '"12345678😀"']
INTEGERS = ["0", "-0", "7", "-128", "128", "2147483647", "-2147483648", "99999999999999999"]
WIDE = ["2147483648", "-2147483649", "9223372036854775807", "-9223372036854775808", "9223372036854775808"]
NUMBERS = [*INTEGERS, *WIDE, "0.5", "-0.0", "1.28", "-327.68", "0.10", "1e2", "25E-2", "360287970189639.68"]
TIMES = [
    f'"{day}T{clock}{zone}"'
    for day in ("1970-01-01", "2024-02-29", "2199-11-30", "2199-12-31", "1969-12-31")
    for clock in ("00:00:00", "23:59:59.9", "09:30:00.1234567891", "23:59:60", "24:00:00")
    for zone in ("Z", "+01:30", "-23:59", "+0100", "")
]
ODD = [
    *r'"\ud800" "\x" "\u12" 01 - 1. .5 +1 1e 1e400 0.001 1e99999999999999999999 NaN nul True [1,] {"a":1,} [,]'.split(),
    *r'{"a":1,"a":2} {"a":1,"\u0061":2} {"a"1} {1:1} [1}  "2023-02-29T00:00:00Z" "2024-13-01T00:00:00Z"'.split(),
    *'"2024-01-00T00:00:00Z" "2024-01-01T00:60:00Z" "2024-01-01T00:00:00.Z" "2024-01-01T00:00:00+24:00"'.split(),
    *['"\t"', '"\udcff"', '"12345678\udcc3"', "9" * 5000, "9" * 37, "[1 2]", "true", "[]", "{}"],
    *("[" * depth + "]" * depth for depth in range(95, 102)),
]
OPEN = ['{"b": [1.50, null], "a": {}}', "[true]"]
SCALARS = [
    (prop("text", default="none"), TEXTS),
    (prop("größe", "integer", logicalTypeOptions={"format": "i32"}), INTEGERS),
    (prop("serial", "integer", customProperties=[{"property": "avroAliases", "value": ["old"]}]), INTEGERS + WIDE),
    (prop("ratio", "number"), [*NUMBERS, "0.30000000000000004", "1e-400"]),
    (prop("small", "number", logicalTypeOptions={"format": "f32"}), NUMBERS),
    (prop("price", "number", physicalType="decimal(12,2)"), NUMBERS),
    (prop("fine", "number", physicalType="decimal(38,30)"), INTEGERS[:5]),
    (prop("paid", "boolean"), ["true", "false"]),
    (prop("at", "timestamp"), TIMES),
    (prop("nanos", "timestamp", physicalType="timestamp-nanos"), TIMES),
    (prop("epoch", "timestamp", customProperties=[{"property": "gatekeeper.epochUnit", "value": "ms"}]), INTEGERS),
    (prop("day", "date"), ['"2024-02-29"']),
    (prop("open", "object"), OPEN),
]
ALL_VALUES = [each for _, values in SCALARS for each in values] + ODD * 4


def shape(random, depth=0):
    """Properties, and a function that spells an object of them."""
    members = [(each, lambda values=values: random.choice(values)) for each, values in random.sample(SCALARS, 5)]
    if depth < 2:
        properties, inner = shape(random, depth + 1)
        item = {"logicalType": "object", "properties": properties}
        if random.random() < 0.2:
            item["logicalTypeOptions"] = {"maxProperties": 4}
        containers = [
            (item | {"name": "inner"}, inner),
            (prop("list", "array", items=item), lambda: f"[{joined(inner() for _ in range(random.randrange(3)))}]"),
            (
                prop("by", "map", map={"key": prop("k"), "value": item}),
                lambda: f"{{{joined(f'{key}:{inner()}' for key in random.choices(TEXTS, k=random.randrange(3)))}}}",
            ),
        ]
        members += random.sample(containers, 2)

    def space():
        return random.choice(["", "", " ", "\r\n\t"])

    def joined(parts):
        return ",".join(f"{space()}{each}{space()}" for each in parts) or space()

    def spell():
        chosen = [(each["name"], value) for each, value in members if random.random() < 0.7]
        if random.random() < 0.1:
            chosen.append((random.choice(["old", "extra", "text", "schema"]), lambda: random.choice(ALL_VALUES + OPEN)))
        if random.random() < 0.5:
            random.shuffle(chosen)
        pairs = []
        for name, value in chosen:
            luck, quoted = random.random(), json.dumps(name, ensure_ascii=random.random() < 0.5)
            text = "null" if luck < 0.05 else random.choice(ALL_VALUES) if luck < 0.07 else value()
            pairs.append(f"{quoted}{space()}:{space()}{text}")
        return f"{{{joined(pairs)}}}"

    return [each for each, _ in members], spell


def damaged(text, random):
    at, data = random.randrange(len(text) + 1), text
    if random.random() < 0.2:
        data = text[:at] + random.choice(["", *'"\\,:{}[]0-.e \0\udc80']) + text[at + random.choice([0, 1, 10**6]) :]
    return data.encode(errors="surrogateescape")


SCHEMA = json.dumps(connect.struct(price=connect.part("bytes", connect.DECIMAL, parameters={"scale": "2"})))
ENVELOPES = [
    (Envelope.NONE, "%s"),
    (Envelope.NONE, " %s\n"),
    (Envelope.CONNECT, f'{{"schema":{SCHEMA},"payload": %s }}'),
    (Envelope.DEBEZIUM, '{"before":null,"after":%s,"source":{"db":"shop","lsn":[1,2.5e3]},"op":"c"}'),
    (Envelope.DEBEZIUM, '{"schema":null,"payload":{"after":%s,"op":"u"}}'),
    (Envelope.DEBEZIUM, '{"payload" :{"after":%s,"op":"u"},"schema":null}'),
]


@pytest.mark.parametrize(("envelope", "template"), ENVELOPES)
def test_the_scanner_agrees_with_the_parser_on_every_document(envelope, template):
    scanned = faulty = 0
    for seed in range(8):
        properties, spell = shape(random := Random(f"{seed}{template}"), seed % 3)
        settings = {"unknownFields": "reject"} if seed % 4 == 3 else {}
        (topic,) = model(document(*properties, servers=JSON_SERVERS, settings=settings)).topics
        transcoder = Transcoder(as_change_event(topic) if envelope is Envelope.DEBEZIUM else topic, "", envelope)
        records = unframed([damaged(template % spell(), random) for _ in range(200)])
        scanner, results = DocumentScanner(topic.rejects_unknown_fields), []
        for transcoder._scanner in (scanner, None):
            bodies, faults, drifted = transcoder.transcode(records, [*range(len(records))])
            results.append([(each, row in drifted, faults.get(row)) for row, each in enumerate(bodies.values)])
        for value, quick, parsed in zip(records.values, *results, strict=True):
            assert quick == parsed, value
            scanned += transcoder._scanned(scanner, value, 0, envelope is Envelope.NONE) is not None
        faulty += len(faults)

    assert faulty > 200
    assert scanned == 0 if '"payload" :' in template else scanned > 0.9 * (1600 - faulty) > 400

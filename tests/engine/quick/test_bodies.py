"""The quick test never passes bytes that the service rejects: sound or damaged, in the contract's schema or another."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest

from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import NUMBERS, TEXTS, TIMES, Kind
from gatekeeper.contract.model.rules import Bound, Check, Matches, MultipleOf, OneOf, Present, Rule, UniqueItems
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.quick.checks import is_about_one_value
from gatekeeper.engine.quick.records import for_bodies
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.protobuf.schema.compiler import proto_text
from gatekeeper.formats.protocol import UnwritableError
from gatekeeper.formats.records import unframed
from gatekeeper.formats.supported import NO_FRAMING, format_named, object_misfits, reader_for, writer_schema
from tests.engine.quick import generate
from tests.engine.rules.examples import lenient
from tests.formats.avro.generate import Schemas, encoded, mutated, topic_for
from tests.support import connect
from tests.support.contracts import JSON_SERVERS, document, framed, model, prop


class Tally:
    def __init__(self):
        self.tried = self.valid = self.sure = 0

    def compare(self, topic, writer, bodies):
        """The schema is one type's, and the bodies have no prefix."""
        writer, rules = replace(writer, prefix_bytes=0), [*filter(is_about_one_value, topic.rules)]
        plan = Plan(reader_for(topic, writer), rules, {}, has_placeholders=topic.envelope is Envelope.DEBEZIUM)
        result, quick = plan.run(unframed(bodies), list(range(len(bodies))), 0), for_bodies(topic, writer, rules)
        faulty = {*result.faults, *(result.rows[each] for _, positions in result.failures for each in positions)}
        sure = {row for row, body in enumerate(bodies) if quick.valid_row(body, 0) is not None}
        assert not sure & faulty, ([bodies[row] for row in sure & faulty], topic.rules)
        self.tried += len(bodies)
        self.valid += len(bodies) - len(faulty)
        self.sure += len(sure)

    def is_telling(self, least):
        return 0.1 < self.valid / self.tried < 0.9 and self.sure / self.valid > least


def damaged(bodies, random):
    return [*bodies, *(mutated(random.choice(bodies), random) for _ in range(40))]


def written(encode, given):
    bodies = []
    for record in given:
        with suppress(UnwritableError, ValueError, TypeError, ArithmeticError, AttributeError):
            bodies.append(encode(record))
    return bodies


def random_rules(record, random):
    for field in list(record.walk())[1:]:
        kind, limit = field.type.kind, Fraction(random.choice(["0", "0.1", "1", "2", "-1000000", "1e9"]))
        side = random.choice(["lower", "upper"]), limit, random.random() < 0.5, ""
        choices = [Present()]
        if kind in NUMBERS | TIMES and field.type.comparable:
            choices += [Bound("value", *side), OneOf(frozenset({limit}), ""), Present(frozenset({limit}))]
            choices += [MultipleOf(abs(limit) or Fraction(3))] * (kind in NUMBERS)
        if kind in TEXTS:
            choices += [Bound("length", *side), Matches("^[^x]*$"), Present(frozenset({"", "A"}))]
        if kind is Kind.ARRAY:
            choices += [Bound("items", *side), UniqueItems()]
        if kind in (Kind.RECORD, Kind.MAP):
            choices += [Bound("properties", *side)]
        if random.random() < 0.25:
            yield Rule("r", Check(field.path, (random.choice(choices),)), field.path, "conformity")


def random_avro(tally, random):
    writer = writer_schema(1, "AVRO", json.dumps(Schemas(random).record()))
    topic = topic_for(writer.parsed, random)
    topic = replace(topic, rules=tuple(random_rules(topic.record, random)))
    tally.compare(topic, writer, damaged([encoded(writer.parsed, random) for _ in range(30)], random))


def own_avro(tally, random):
    """A producer's own schema takes what the contract forbids, and has numbers of other widths."""
    for example, contract in generate.subjects("avro"):
        topic, given = contract.topics[0], generate.records(example, random, 10)
        text = json.dumps(lenient(avro_schema(topic))[1])
        for old, new in random.sample([('"int"]', '"long"]'), ('"float"', '"double"'), ('"double"', '"float"')], 1):
            text = text.replace(old, new)
        if not object_misfits(topic, writer := writer_schema(1, "AVRO", text)):
            bodies = written(lambda record, text=text: framed(1, json.loads(text), record)[5:], given)
            tally.compare(topic, writer, damaged(bodies, random))


def documents(tally, random):
    for example, contract in generate.subjects("json"):
        topic = contract.topics[0]
        bodies = written(format_named("json").encoder(topic).encode, generate.records(example, random, 10))
        spellings = [b"1e400", b"-0", b"1.0", b"1E2", b'"\\ud800"', b"NaN", b'1,"v":1', b'null,"v":null']
        tally.compare(topic, NO_FRAMING, damaged([*bodies, *(b'{"v":%b}' % each for each in spellings)], random))


def messages(tally, random):
    """Also by a schema whose integers are wider, or whose text is not checked."""
    for example, contract in generate.subjects("protobuf"):
        topic, text = contract.topics[0], proto_text(contract.topics[0])
        bodies = written(format_named("protobuf").encoder(topic).encode, generate.records(example, random, 10))
        bodies += [b"\x08\xff\xff\xff\xff\x7f", b"\x0a\x01\xff", b"\x10\x01"]
        older = text.replace("proto3", "proto2") if "optional" in text and text.count("=") == 2 else text
        for each in {text, random.choice([text.replace(" int32 ", " int64 "), older, text.replace("optional ", "")])}:
            (writer, *_) = writer_schema(1, "PROTOBUF", each).branches
            if not object_misfits(topic, writer):
                tally.compare(topic, writer, damaged(bodies, random))


_COLUMNS = [
    prop("fee", "number", physicalType="decimal(9,2)", logicalTypeOptions={"maximum": 10}),
    prop("at", "timestamp", logicalTypeOptions={"minimum": "1970-01-01T00:00:01Z"}),
    prop("day", "date", logicalTypeOptions={"maximum": "2030-01-01"}),
    prop("n", "integer", logicalTypeOptions={"maximum": 10}),
    prop("note", logicalTypeOptions={"maxLength": 3}),
]
_AMOUNTS = [connect.unscaled(each) for each in (0, 10, 11, 1000, 1001, 10**12)]
_COUNTS = [0, 999, 1000, 999_999, 10**6, 21_915, 21_916, 2**31 - 1, 2**63 - 1, -(2**63)]
_SPELLINGS = {
    "fee": [("bytes", connect.DECIMAL, _AMOUNTS), ("bytes", connect.DECIMAL, [*_AMOUNTS, b""])],
    "at": [
        ("int64", "io.debezium.time.MicroTimestamp", _COUNTS),
        ("int64", "io.debezium.time.Timestamp", _COUNTS),
        ("string", "io.debezium.time.ZonedTimestamp", ["1970-01-01T00:00:01Z", "1970-01-01T01:00:00+01:00", "x"]),
    ],
    "day": [("int32", "io.debezium.time.Date", _COUNTS), ("string", "io.debezium.time.IsoDate", ["2030-01-01Z", "x"])],
    "n": [("int32", None, [1, 11]), ("int64", None, [1, -(2**31) - 1])],
    "note": [("string", None, ["abc", "abcd", "__debezium_unavailable_value"])],
}


def change_events(tally, random):
    """In Avro, in Connect's wrapper and as bare JSON; and plain rows in that wrapper."""
    settings = {"envelope": "debezium", "unknownFields": random.choice(["allow", "reject"])}
    chosen = {name: random.choice(each) for name, each in _SPELLINGS.items()}
    scale = {"scale": random.choice("023")}
    rows = [{name: random.choice(chosen[name][2]) for name in random.sample([*chosen], 2)} for _ in range(60)]
    events = [{"op": random.choice("ccccrudtx"), "after": random.choice([*[each] * 9, None]), "ts": 1} for each in rows]
    parts = {name: connect.part(wire, logical, parameters=scale) for name, (wire, logical, _) in chosen.items()}
    wrapper, topic = (
        connect.struct(**parts),
        model(document(*_COLUMNS, settings=settings, servers=JSON_SERVERS)).topics[0],
    )
    wrapped = [connect.wrapped(connect.change_event(wrapper), each) for each in (*events, None)]
    tally.compare(topic, NO_FRAMING, damaged([*wrapped, *map(connect.as_json, events), b"null"], random))
    plain = [*(connect.wrapped(wrapper, each) for each in (*rows, None, {"n": 1, "x": math.pi})), b"{}"]
    tally.compare(replace(topic, envelope=Envelope.CONNECT), NO_FRAMING, damaged(plain, random))

    def record(name, **types):
        fields = [{"name": name, "type": ["null", each], "default": None} for name, each in types.items()]
        return {"type": "record", "name": name, "fields": fields}

    names = {"int32": "int", "int64": "long"}
    types = {
        name: {"type": names.get(wire, wire), "connect.name": logical, "connect.parameters": scale}
        for name, (wire, logical, _) in chosen.items()
    }
    schema = record("Envelope", after=record("Value", **types), op="string", ts="long")
    bodies = written(lambda event: framed(1, schema, event)[5:], events)
    tally.compare(replace(topic, format="avro"), writer_schema(1, "AVRO", json.dumps(schema)), damaged(bodies, random))


TRIALS = {random_avro: 60, own_avro: 1, documents: 1, messages: 1, change_events: 8}


@pytest.mark.parametrize("trial", TRIALS)
def test_it_passes_most_valid_records_and_no_other(trial):
    tally = Tally()

    for seed in range(TRIALS[trial]):
        trial(tally, Random(seed))

    assert tally.is_telling(least=0.8), vars(tally)

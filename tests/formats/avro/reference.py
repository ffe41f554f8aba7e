"""The decoder held against fastavro, and the compiled walker against its source."""

import importlib.util
import io
import json
import sys
from decimal import Decimal
from itertools import count
from random import Random
from unittest import mock

import fastavro

from gatekeeper.contract.model.fields import Kind
from gatekeeper.formats.avro import primitives, walker
from gatekeeper.formats.avro.decoder import Decoder
from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.writer import parse_writer
from gatekeeper.formats.records import Records
from tests.formats.avro.generate import Schemas, encoded, miswritten, mutated, topic_for
from tests.support.tools import ROOT


def _interpreted(compiled):
    name = compiled.__name__.rpartition(".")[2]
    spec = importlib.util.spec_from_file_location(name, ROOT / f"gatekeeper/formats/avro/{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


interpreted_primitives = _interpreted(primitives)
with mock.patch.dict(sys.modules, {primitives.__name__: interpreted_primitives}):
    interpreted = _interpreted(walker)


def decode(decoder, bodies):
    records = Records()
    for offset, body in enumerate(bodies):
        records.append(offset, 0, None, b"\0\0\0\0\1" + body, None)
    rows = list(range(len(bodies)))
    walks = [each.walk(decoder._root, records.values, records.body_starts, rows) for each in (walker, interpreted)]
    assert (walks[0].rows, walks[0].body, walks[0].faults) == (walks[1].rows, walks[1].body, walks[1].faults)
    decoded = decoder.decode(records, rows)
    assert sorted([*decoded.rows, *decoded.faults]) == rows
    return decoded


def raw(schema, pair_numbers=None):
    """Without logical types, which fastavro rounds. Given numbers, maps become pairs, so a key can repeat."""
    if isinstance(schema, list):
        return [raw(each, pair_numbers) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {
        key: raw(value, pair_numbers) if key in ("type", "fields", "items", "values") else value
        for key, value in schema.items()
        if key not in ("logicalType", "default")
    }
    if schema["type"] == "map" and pair_numbers:
        fields = [{"name": "key", "type": "string"}, {"name": "value", "type": schema["values"]}]
        return {"type": "array", "items": {"type": "record", "name": f"Pair{next(pair_numbers)}", "fields": fields}}
    return schema


def read(schema, body, **options):
    source = io.BytesIO(body)
    value = fastavro.schemaless_reader(source, schema, **options)
    assert source.tell() == len(body)
    return value


def write(schema, value):
    output = io.BytesIO()
    fastavro.schemaless_writer(output, schema, value)
    return output.getvalue()


def agree(schema, topic, sound, damaged=(), values=None, presence=()):
    """Every sound body passes, and whatever passes reads as fastavro reads it. Returns how many passed."""
    shape = parse_writer(json.dumps(schema))
    assert not misfits(topic, shape)
    values = {field.path for field in topic.record.walk()} if values is None else set(values)
    wanted = {path[:length] for path in (*values, *presence) for length in range(len(path) + 1)}
    bodies = [*sound, *damaged]
    order = Random(0).sample(range(len(bodies)), len(bodies))
    decoded = decode(Decoder(topic, shape, values, presence), [bodies[index] for index in order])
    assert not {row: fault for row, fault in decoded.faults.items() if order[row] < len(sound)}
    reader = fastavro.parse_schema(raw(schema, count()))
    for row, found in zip(decoded.rows, decoded.frame.to_dicts(), strict=True):
        body = bodies[order[row]]
        _compare(topic.record, found, read(reader, body), values, wanted)
    return len(decoded.rows)


def _compare(field, found, value, values, wanted):
    kind = field.type.kind
    assert (found is None) == (value is None), (field.path, found, value)
    if value is None:
        return
    if kind is Kind.RECORD:
        for child in field.children:
            if child.path in wanted:
                inner = value[child.name] if child.name in value else json.loads(child.default_json or "null")
                _compare(child, found[child.name], inner, values, wanted)
    elif kind is Kind.ARRAY:
        for pair in zip(found, value, strict=True):
            _compare(field.children[0], *pair, values, wanted)
    elif kind is Kind.MAP:
        entries = value.items() if isinstance(value, dict) else [each.values() for each in value]
        for ours, theirs in zip(found, entries, strict=True):
            for parts in zip(field.children, ours.values(), theirs, strict=True):
                _compare(*parts, values, wanted)
    elif field.path in values and (field.type.comparable or kind is Kind.BYTES):
        if kind in (Kind.BYTES, Kind.DECIMAL) and isinstance(value, str):
            value = value.encode("latin-1")
        if kind is Kind.DECIMAL:
            largest = int("9" * 38)  # All that rules read of a wider decimal.
            value = Decimal(f"{sorted((-largest, int.from_bytes(value, signed=True), largest))[1]}e-{field.type.scale}")
        assert found == value or (found != found and value != value), (field.path, found, value)


def trial(seed):
    """One random schema, read whole and in part. Returns how many bodies were tried, and how many passed."""
    random = Random(seed)
    schema = Schemas(random).record()
    shape, plain = parse_writer(json.dumps(schema)), fastavro.parse_schema(raw(schema))
    sound = [encoded(shape, random) for _ in range(random.choice([1, 8, 20]))]
    sound += [write(plain, read(plain, body)) for body in sound[:4]]
    damaged = [mutated(random.choice(sound), random) for _ in range(40)]
    topic = topic_for(shape, random)
    paths = [field.path for field in topic.record.walk()]
    some = [random.sample(paths, random.randint(0, min(4, len(paths)))) for _ in range(2)]
    passed = agree(schema, topic, sound, damaged)
    agree(schema, topic, sound, damaged, *some)
    for _ in range(4):
        _survive(json.dumps(miswritten(schema, random)), topic, paths, sound)
    return len(sound) + len(damaged), passed


def _survive(text, topic, paths, bodies):
    """A miswritten schema is refused, or doesn't fit, or gives each record an outcome."""
    try:
        shape = parse_writer(text)
    except ValueError:
        return
    if not misfits(topic, shape):
        decode(Decoder(topic, shape, paths), bodies)

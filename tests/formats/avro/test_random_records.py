"""Seeded trials against fastavro; `make fuzz` runs the same ones on fresh seeds."""

import json
import random

import fastavro
import pytest
from fastavro.utils import generate_many

from gatekeeper.formats.avro.writer import parse_writer, without_comments
from tests.formats.avro.generate import encoded, topic_for
from tests.formats.avro.reference import agree, interpreted, trial, write
from tests.support.tools import shared


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 500, 100))
def test_sound_records_pass_beside_damaged_ones_and_read_as_fastavro_reads_them(first_seed):
    tried, passed = map(sum, zip(*map(trial, range(first_seed, first_seed + 100)), strict=True))
    assert 0.2 < passed / tried < 0.8


def test_the_reference_walker_is_the_interpreted_one():
    assert not interpreted.copy.__globals__["COMPILED"]


def test_every_public_schema_decodes():
    files = sorted(shared("corpus/avsc").rglob("*.avsc"))
    for file in files:
        shape, schema = parse_writer(file.read_text()), json.loads(without_comments(file.read_text()))
        random.seed(0)
        parsed = fastavro.parse_schema(schema)
        theirs = [write(parsed, record) for record in generate_many(parsed, 5)]
        ours = [encoded(shape, random) for _ in range(20)]
        topic = topic_for(shape)
        assert len(topic.record.children) == len(schema["fields"]), file.name
        assert agree(schema, topic, ours + theirs) == 25, file.name
    assert files


def test_a_schema_may_hold_comments_as_java_allows():
    text = '{"type": "enum", /* "a" */ "name": "E", // "b\n "symbols": ["http://c", "/*\\"*/"]}'
    assert parse_writer(text).type.symbols == ("http://c", '/*"*/')

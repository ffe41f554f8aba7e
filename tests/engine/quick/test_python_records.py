"""The quick test never passes a Python record that the engine faults, and what it sends is what the long way sends."""

import io
import json
from random import Random

import fastavro
import pytest

from gatekeeper.api.quick_writer import QuickWriter
from gatekeeper.api.validator import Validator
from gatekeeper.formats.avro.python_values import for_avro
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.formats.protobuf.encoder import ProtobufEncoder, _Arguments
from gatekeeper.formats.protocol import UnwritableError
from gatekeeper.formats.rows import doubt
from gatekeeper.formats.supported import format_named
from tests.engine.quick.generate import FORMATS, records, subjects
from tests.formats.json.test_documents import has_spelling

each_format = pytest.mark.parametrize("format_", FORMATS)


def by_the_engine(topic, given):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(QuickWriter, "sure", lambda *_: None)
        patch.setattr(_Arguments, "reader", lambda *_: doubt)
        validator = Validator(topic)
        return validator, validator.validate(given)


def as_avro(schema, record):
    try:
        fastavro.schemaless_writer(output := io.BytesIO(), schema, record)
    except (ValueError, TypeError) as fault:
        return type(fault)
    return output.getvalue()


def trial(format_, seed):
    """Returns how many records were tried, how many are valid, and how many of those the quick test knew for it."""
    random, tried, valid, sure = Random(seed), 0, 0, 0
    for example, contract in subjects(format_):
        topic, given = contract.topics[0], records(example, random, 30)
        (engine, violations), quick = by_the_engine(topic, given), Validator(topic)
        blocked = {each.row for each in violations if each.blocks and "unique, but" not in each.message}
        schema = format_ == "avro" and fastavro.parse_schema(json.loads(schema_text(topic)))
        for row, record in enumerate(given):
            if found := quick.sendable(record):
                assert row not in blocked, (example.field, record)
                if schema:
                    assert as_avro(schema, found[1]) == as_avro(schema, for_avro(topic.record, record)), record
                else:
                    assert found[1] == engine.encode(record), (example.field, record)
                sure += 1
        if random.random() < 0.2 or "'unique'" in str(example.field):
            assert quick.validate(given) == violations, example.field
        tried, valid = tried + len(given), valid + len(given) - len(blocked)
    return tried, valid, sure


@each_format
def test_it_passes_most_valid_records_and_no_other(format_):
    tried, valid, sure = trial(format_, 0)

    assert len(subjects(format_)) > 85
    assert 0.2 < valid / tried < 0.6
    assert sure / valid > 0.85


@each_format
def test_it_knows_an_ordinary_value_for_every_type_and_rule(format_):
    doubted = [
        (example.rule, value)
        for example, contract in subjects(format_)
        for validator in [Validator(contract.topics[0])]
        for value in example.passing
        if (format_ != "json" or has_spelling(value)) and not validator.sendable({"v": value})
    ]

    # A 32-bit 0.1 is on its limit, where the writer's width decides.
    assert doubted == [("v.enum", 0.1), ("v.maximum", 0.1)] * (format_ == "protobuf")


def test_a_message_is_built_alike_both_ways_whether_or_not_it_is_valid():
    def outcome(encoder, record):
        try:
            return encoder.encode(record)
        except UnwritableError as refusal:
            return refusal.faults

    random = Random(1)
    for example, contract in subjects("protobuf"):
        quick, long = format_named("protobuf").encoder(contract.topics[0]), ProtobufEncoder(contract.topics[0])
        long._arguments = doubt
        for record in records(example, random, 30):
            assert outcome(quick, record) == outcome(long, record), (example.field, record)

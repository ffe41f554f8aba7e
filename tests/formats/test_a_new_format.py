"""A format is a folder and one line. This adds one for `name=value;name=value`, and uses it everywhere."""

import json
import sys
from types import SimpleNamespace

import polars as pl
import pytest

from gatekeeper import load_contract
from gatekeeper.contract.model.contract import FORMAT_NAMES
from gatekeeper.dlq.display import displayed
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.formats.protocol import HIDDEN, Decoded, WriterSchema
from tests.dlq.test_letters import rejected, versions
from tests.support.contracts import document, linted, prop
from tests.support.simulation import Simulation

PARCELS = document(
    prop("id", unique=True),
    prop("code", required=True, logicalTypeOptions={"pattern": "^[A-Z]+$"}),
    prop("phone", classification="pii"),
    servers=[{"server": "kafka", "type": "kafka", "host": "localhost", "format": "pairs"}],
)


def parsed(body):
    return dict(pair.split("=") for pair in body.decode().split(";"))


class PairsReader:
    never_null = written_as_long = ciphertext = ()

    def __init__(self, topic):
        self.topic = topic

    def decoder(self, values, presence):
        columns = {name: pl.String for (name,) in {*values, *presence}}

        def decode(records, rows):
            read, faults = {}, {}
            for row in rows:
                try:
                    read[row] = parsed(records.values[row][records.body_starts[row] :])
                except ValueError:
                    faults[row] = [("malformed", "", "a pair lacks its =")]
            return Decoded(pl.DataFrame(list(read.values()), schema=columns), list(read), faults)

        return decode


class PairsFormat:
    title, schema_type, needs_framing, has_sized_integers = "Pairs", "PAIRS", False, True

    def parse_schema(self, text, is_encrypted):
        return WriterSchema("pairs")

    def misfits(self, topic, writer):
        return []

    def reader(self, topic, writer=None):
        return PairsReader(topic)

    def encoder(self, topic):
        def encode(record):
            return ";".join(map("=".join, record.items())).encode()

        return SimpleNamespace(reader=PairsReader(topic), encode=encode)

    def display(self, body, writer, place, encoding):
        return {name: HIDDEN if place.child(name).is_hidden else value for name, value in parsed(body).items()}


@pytest.fixture
def pairs(monkeypatch):
    monkeypatch.setitem(sys.modules, "gatekeeper.formats.pairs.format", SimpleNamespace(FORMAT=PairsFormat()))
    FORMAT_NAMES.append("pairs")
    yield
    FORMAT_NAMES.remove("pairs")


def test_lint_refuses_a_format_that_has_no_folder():
    assert [each.code.name for each in linted(PARCELS).findings] == ["FORMAT"]


def test_the_engine_judges_its_records(pairs):
    assert linted(PARCELS).findings == []
    broken = Simulation(PARCELS).broken(b"id=1;code=AB", b"id=2;code=ab", b"id=1;code=CD", b"id=3", b"junk")
    assert broken == [[], ["code.pattern"], ["id.unique"], ["code.required"], ["malformed"]]


def test_its_dead_letters_are_shown_without_classified_values(pairs):
    (letter,) = rejected(Simulation(PARCELS), b"code=ab;phone=555")
    assert displayed(letter, {}, Privacy(versions(PARCELS), reveal=False))["value"] == {"code": "ab", "phone": HIDDEN}


def test_the_python_api_validates_its_records(pairs, tmp_path):
    (path := tmp_path / "parcels.odcs.json").write_text(json.dumps(PARCELS))
    violations = load_contract(path).validate([{"code": "AB"}, {"code": "ab"}])
    assert [(each.row, each.rule) for each in violations] == [(1, "code.pattern")]

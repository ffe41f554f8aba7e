"""Data Contract Specification files."""

from decimal import Decimal

import pytest

from tests.importers.drafting import drafted
from tests.support.contracts import model
from tests.support.simulation import HOUR, T0, Simulation

PARCELS = """
dataContractSpecification: 1.1.0
id: urn:depot:parcels
info: {title: Parcels, version: 2.1, owner: depot, status: draft, description: Scans, contact: {email: a@example.com}}
servers:
  live: {type: kafka, host: "kafka:9092", topic: depot.parcels, format: avro}
  lake: {type: s3, location: "s3://lake"}
terms: {usage: Planning, noticePeriod: P3M}
models:
  parcels:
    additionalFields: false
    fields:
      id: {$ref: "#/definitions/id", primaryKey: true, minLength: 3}
      country: {type: text, enum: [NO, SE], required: true, references: countries.code}
      fee: {type: decimal, precision: 6, scale: 2, exclusiveMinimum: 0, maximum: 99.90, minLength: 1}
      e-mail: {type: string, format: email, pii: true}
      lines:
        type: array
        items: {type: object, fields: {qty: {type: long, minimum: 1}}}
      labels: {type: map, keys: {type: string}, values: {type: int}}
      seen: {type: timestamp, config: {avroLogicalType: timestamp-micros, snowflakeType: TIMESTAMP}}
      far: {$ref: "https://example.com/definitions.yaml#/far"}
    quality:
      - {type: sql, query: "SELECT COUNT(*) FROM {model} WHERE country = 'SE' AND fee > 50", mustBe: 0}
definitions:
  id: {name: id, type: string, pattern: "^P", minLength: 9}
servicelevels:
  freshness: {threshold: 2h, timestampField: parcels.seen}
  frequency: {type: streaming}
  availability: {percentage: 99.9%}
"""


def test_each_constraint_judges_records():
    good = {"id": "P01", "country": "NO", "fee": Decimal("99.90"), "e_mail": "a@b.c", "lines": [{"qty": 2**40}]}
    bad = {"id": "X", "country": "DK", "fee": Decimal(0), "e_mail": "a", "lines": [{"qty": 0}]}
    assert drafted(PARCELS).broken(good, good, good | {"id": "P02", "country": "SE"}, bad) == [
        [],
        ["id.primaryKey"],
        ["sql"],
        ["country.enum", "e_mail.format", "fee.exclusiveMinimum", "id.minLength", "id.pattern", "lines[].qty.minimum"],
    ]


def test_the_rest_is_carried_over_or_listed():
    result = drafted(PARCELS)
    contract, topic = model(result.text), result.topic
    assert (contract.id, str(contract.version), contract.status) == ("urn:depot:parcels", "2.1.0", "active")
    assert (contract.owner, result.data["description"]) == ("depot", {"purpose": "Scans", "usage": "Planning"})
    assert (topic.name, topic.rejects_unknown_fields, result.types["seen"]) == (
        "depot.parcels",
        True,
        "timestamp-micros",
    )
    assert [field.name for field in topic.record.children if field.hidden] == ["e_mail"]
    assert {"seen.freshness", "country.relationship"} <= {rule.id for rule in topic.rules}
    for listed in (
        "server lake",
        "'draft'",
        "fee: the key minLength",
        "snowflakeType",
        "outside this file",
        "frequency",
    ):
        assert listed in result.left_out
    assert len(result.draft.left_out) == 6


def test_a_kafka_server_is_json_unless_it_says_otherwise_and_fields_keep_their_names():
    result = drafted(PARCELS.replace(", format: avro", ""))
    assert (result.topic.format, "e-mail" in result.types) == ("json", True)


@pytest.mark.parametrize(("rows", "passed"), [(1, False), (2, True), (3, True), (4, False)])
def test_a_range_includes_its_ends(rows, passed):
    result = drafted("""
        dataContractSpecification: 1.1.0
        servicelevels: {frequency: {interval: hourly}}
        models:
          a:
            fields: {n: {type: int}}
            quality: [{type: sql, query: SELECT COUNT(*) FROM a, mustBeBetween: [2, 3]}]
        """)
    simulation = Simulation(result.text)
    simulation.send(*[{"n": 1}] * rows)
    simulation.idle(T0 + HOUR + 60_000)
    assert [simulation.results(rule)[0][2] for rule in ("rowCount", "rowCount.2")].count(True) == 1 + passed


def test_a_definition_that_holds_itself_ends_and_a_missing_one_is_listed():
    source = """
        dataContractSpecification: 1.1.0
        models: {a: {fields: {root: {$ref: "#/definitions/node"}}}}
        definitions: {node: {type: object, fields: {next: {$ref: "#/definitions/node"}}}}
        """
    assert drafted(source).left_out == "a.root.next: the definition #/definitions/node, because it refers to itself"
    missing = drafted(source.replace("{node:", "{other:"))
    assert missing.left_out == "a.root: the definition #/definitions/node, because there is none in this file"


@pytest.mark.parametrize(
    "entry",
    [
        "{metric: nullValues, mustBe: 0, filter: kind = 1}",
        "{dialect: snowflake, query: \"SELECT COUNT(*) FROM {model} WHERE {field} RLIKE 'x'\", mustBe: 0}",
    ],
)
def test_a_rule_that_may_mean_something_else_is_left_out_whole(entry):
    result = drafted(f"info: {{}}\nmodels: {{t: {{fields: {{a: {{type: text, quality: [{entry}]}}}}}}}}")
    assert (result.topic.rules, len(result.draft.left_out)) == ((), 1)

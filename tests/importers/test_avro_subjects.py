"""From a registry's subject to a registered contract that its producers already keep."""

import json
import uuid

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from ruamel.yaml import YAML

from gatekeeper.registry.client import Registry
from tests.importers.avro_schemas import compiled_back, enum, field, fixed, meaning, record
from tests.support.contracts import model

COUNTRY = enum("geo.Country", "NO", "SE")
ID = field("id", fixed("Id", 4))


def address(country):
    return record("geo.Address", field("country", country))


def order(billing):
    others = field("shipping", ["geo.Address", "null"]), field("pays", ["string", "geo.Address"])
    return record("shop.Order", ID, field("billing", billing), *others, field("replaces", ["null", "Order"]))


@pytest.fixture
def registry(sandbox_url):
    made = Registry(sandbox_url, {})
    made.register("country", json.dumps(COUNTRY))
    for subject, schema, name, referred in [
        ("address", address("Country"), "geo.Country", "country"),
        ("orders-value", record("shop.Order", ID), "geo.Address", "address"),
        ("orders-value", order("geo.Address"), "geo.Address", "address"),
    ]:
        made.set_level(subject, "NONE")
        made.register(subject, Schema(json.dumps(schema), references=[SchemaReference(name, referred, 1)]))
    return made


def test_an_imported_subject_is_adopted_and_then_takes_a_minor(registry, sandbox_url, cli, tmp_path):
    draft = cli("import", "subject:orders-value", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert meaning(compiled_back(draft.out)) == meaning(order(address(COUNTRY)))

    (tmp_path / "orders.odcs.yaml").write_text(draft.out)
    adoption = cli("register", "orders.odcs.yaml", "--include-drafts", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert (adoption.code, "adopted the subject orders-value" in adoption.out) == (0, True)
    assert registry.versions("orders-value") == [1, 2]

    contract = YAML(typ="safe").load(draft.out) | {"version": "1.1.0"}
    contract["schema"][0]["properties"].append({"name": "note", "logicalType": "string"})
    (tmp_path / "orders.odcs.yaml").write_text(json.dumps(contract))
    minor = cli("register", "orders.odcs.yaml", "--include-drafts", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert (minor.code, registry.versions("orders-value")) == (0, [1, 2, 3]), minor.out


def test_a_subject_with_references_takes_minors_on_each_registry(registry_url, cli, tmp_path):
    name, registry, file = f"t{uuid.uuid4().hex[:8]}", Registry(registry_url, {}), tmp_path / "a.odcs.yaml"
    registry.register(name, json.dumps(COUNTRY))
    original = Schema(json.dumps(address("geo.Country")), references=[SchemaReference("geo.Country", name, 1)])
    original_id = registry.register(f"{name}-value", original)

    def run(*arguments):
        result = cli(*arguments, GATEKEEPER_REGISTRY_URL=registry_url)
        assert result.code == 0, result.err

    run("import", f"subject:{name}-value", "--out", file)
    run("register", file)
    for added in ("street", "city"):
        file.write_text(f"{file.read_text()}      - name: {added}\n        logicalType: string\n")
        run("edit", "bump", file)
        run("register", file)

    assert "version: 1.2.0" in file.read_text()
    assert (registry.versions(f"{name}-value"), registry.level(f"{name}-value")) == ([1, 2, 3], "FULL_TRANSITIVE")
    assert registry.register(f"{name}-value", original) == original_id


@pytest.mark.parametrize(
    ("subject", "topic", "strategy"),
    [("shop-eu-shop.Paid", "shop-eu", "TopicRecordNameStrategy"), ("shop.Paid", "paid", "RecordNameStrategy")],
)
def test_a_subject_that_is_named_for_its_record_gives_the_strategy(cli, sandbox_url, subject, topic, strategy):
    Registry(sandbox_url, {}).register(subject, json.dumps(record("shop.Paid", ID)))
    draft = cli("import", f"subject:{subject}", GATEKEEPER_REGISTRY_URL=sandbox_url).out
    (drafted,) = model(draft).topics
    assert (drafted.name, drafted.subject_strategy, "no other event type" in draft) == (topic, strategy, True)


def test_a_subject_that_names_no_topic_says_so(registry, sandbox_url, cli):
    draft = cli("import", "subject:address", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert (draft.code, "address doesn't name a topic" in draft.out) == (0, True)
    named = cli("import", "subject:address", "--topic", "places", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert ("physicalName: places" in named.out, "Assumed" in named.out + named.err) == (True, False)


def test_a_subject_that_cannot_be_imported_is_refused_with_the_cause(registry, sandbox_url, cli):
    registry.register("clicks-value", Schema("{}", "JSON"))
    registry.register("orders-key", '"string"')
    for subject, cause in {
        "orders": "has no subject 'orders'; did you mean 'orders-value'?",
        "clicks-value": "clicks-value, version 1: the schema lists no property",
        "orders-key": "import subject:orders-value",
        "country": "country, version 1: the schema's type is 'enum'",
    }.items():
        result = cli("import", f"subject:{subject}", GATEKEEPER_REGISTRY_URL=sandbox_url)
        assert (result.code, result.out, cause in result.err) == (2, "", True), result.err

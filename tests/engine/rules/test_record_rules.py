import json

import pytest

from gatekeeper.registry.client import Registry
from tests.engine.rules.examples import EXAMPLES, contract_and_writer
from tests.support.contracts import custom, document, framed, prop
from tests.support.simulation import Simulation
from tests.support.stage import rules


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_a_rule_passes_null_and_good_values_and_names_itself_on_bad_ones(example):
    contract, writer = contract_and_writer(example)
    topic = Simulation(contract)
    passing = [None, *example.passing]

    broken = topic.broken(*({"v": value} for value in passing + example.failing), schema=topic.add_schema(writer))

    assert broken == [[]] * len(passing) + [[example.rule]] * len(example.failing)


def test_the_service_enforces_every_kind_of_rule(stage):
    """Each example is an object of one record, so that one run covers them all."""
    topic, fields, writers = stage.topic(), [], []
    for number, example in enumerate(EXAMPLES.values()):
        text = (
            json.dumps(example.field)
            .replace('"id": "r"', f'"id": "r{number}"')
            .replace('"name": "v"', f'"name": "v{number}"')
        )
        field = json.loads(text.replace("v.", f"v{number}."))
        fields.append(field)
        writers.append(contract_and_writer(example._replace(field=field))[1])
    stage.register(document(*fields, topic=topic))
    registry, good, bad = Registry(stage.registry_url, {}), [], {}
    for number, (example, writer) in enumerate(zip(EXAMPLES.values(), writers, strict=True)):
        schema_id, name = registry.register(f"producer-{number}", json.dumps(writer)), f"v{number}"
        good.append(framed(schema_id, writer, {name: example.passing[0]}))
        bad[framed(schema_id, writer, {name: example.failing[0]})] = [example.rule[0] + str(number) + example.rule[1:]]
    stage.send(topic, *good, *bad)

    stage.catch_up()

    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == good
    assert {each.value(): rules(each) for each in stage.read_all(f"{topic}.dlq")} == bad


def test_all_of_a_records_violations_are_reported_with_their_places():
    item = {"logicalType": "object", "properties": [prop("qty", "integer", logicalTypeOptions={"minimum": 1})]}
    topic = Simulation(
        document(prop("code", logicalTypeOptions={"minLength": 3, "pattern": "^x"}), prop("items", "array", items=item))
    )

    (found,) = topic.send({"code": "ab", "items": [{"qty": 0}, {"qty": 1}, {"qty": -5}]})

    assert found == [
        ("code.minLength", "code", "must have a length of at least 3, found 2"),
        ("code.pattern", "code", "must match ^x, found 'ab'"),
        ("items[].qty.minimum", "items[0].qty", "must be at least 1, found 0"),
        ("items[].qty.minimum", "items[2].qty", "must be at least 1, found -5"),
    ]
    assert topic.counts["items[].qty.minimum"] == 1


@pytest.mark.parametrize(
    ("severity", "blocks"),
    [
        *((word, False) for word in ("info", "Warning", "warn", "low", "minor", "trivial")),
        ("critical", True),
        (None, True),
    ],
)
def test_a_mild_severity_counts_the_violation_and_lets_the_record_pass(severity, blocks):
    topic = Simulation(document(prop("v", quality=[{"metric": "nullValues", "mustBe": 0, "severity": severity}])))

    assert topic.broken({}) == [["v.nullValues"] * blocks]
    assert topic.counts == {"v.nullValues": 1}


@pytest.mark.parametrize(
    "secrecy", [{"classification": "restricted"}, {"customProperties": [{"property": "mask", "value": "hash"}]}]
)
def test_a_classified_value_never_shows_in_a_reason(secrecy):
    inner = prop("email", unique=True, logicalTypeOptions={"format": "email", "minLength": 30}, enum=[{"value": "a"}])
    topic = Simulation(document(prop("person", "object", properties=[inner], **secrecy)))

    (found,) = topic.send({"person": {"email": "hunter2"}})

    assert len(found) == 3
    assert "hunter2" not in str(found)
    assert "found" not in str(found)


def test_unknown_fields_are_refused_only_on_request():
    writer = {
        "type": "record",
        "name": "Other",
        "fields": [{"name": "v", "type": "string"}, {"name": "extra", "type": "int"}],
    }
    found = {}
    for setting in ("allow", "reject"):
        topic = Simulation(document(prop("v"), customProperties=custom(unknownFields=setting)))
        found[setting] = [each[:2] for each in topic.send({"v": "", "extra": 1}, schema=topic.add_schema(writer))[0]]

    assert found == {"allow": [], "reject": [("schema", "extra")]}

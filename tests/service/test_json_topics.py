import json

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.stage import rules


def parcels(topic, maximum, version):
    weight = prop("weight", "integer", required=True, logicalTypeOptions={"maximum": maximum})
    return document(prop("id", unique=True), weight, topic=topic, version=version, servers=JSON_SERVERS)


def test_a_json_topic_is_enforced_and_its_dead_letters_are_replayed(stage, cli):
    topic, registry = stage.topic(), SchemaRegistryClient({"url": stage.registry_url})
    stage.register(parcels(topic, 10, "1.0.0"))
    schema_id = registry.register_schema(f"{topic}-value", Schema('{"type": "object"}', "JSON"))
    good = [b'{"id": "a", "weight": 1}', b"\0" + schema_id.to_bytes(4) + b'{"id": "b", "weight": 2}', None]
    heavy = b'{"id": "c", "weight": 11}'
    bad = {heavy: "weight.maximum", b'{"weight": "1"}': "schema", b"[" * 100_000: "malformed", good[0]: "id.unique"}
    stage.send(topic, good[0], *bad, *good[1:])

    stage.catch_up()

    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == good
    assert {each.value(): rules(each)[0] for each in stage.read_all(f"{topic}.dlq")} == bad
    assert registry.get_latest_version(f"{topic}.valid-value").schema_id == schema_id

    stage.register(parcels(topic, 20, "1.0.1"))
    assert json.dumps({"id": "c", "weight": 11}) in json.dumps(
        json.loads(cli("dlq", "show", topic, "--format", "json", **stage.variables).out)
    )
    assert cli("dlq", "replay", topic, **stage.variables).code == 0
    stage.catch_up()

    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == [*good, heavy]

"""No key of ODCS is dropped: each is acted on, listed by `coverage`, or declared in the manual to promise nothing."""

import copy
import json
import re
from dataclasses import replace
from functools import reduce
from importlib.resources import files
from operator import getitem

import pytest

from gatekeeper.contract.model.rules import Operator
from gatekeeper.governance.coverage import Enforcement, promises
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop
from tests.support.simulation import Simulation
from tests.support.tools import ROOT

STANDARD = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
# The place that a key's contents are in. The others hold no keys, or only keys that promise nothing.
PLACES = {
    "schema": "An object",
    **dict.fromkeys(("properties", "items", "key", "value"), "A property"),
    "map": "A map",
    "logicalTypeOptions": "Its options",
    "enum": "An allowed value",
    "quality": "A quality rule",
    "slaProperties": "A service level",
    "customProperties": "A custom property",
    "relationships": "A relationship",
    "team": "A team",
    "members": "A team member",
    "servers": "A server",
}


def declared():
    section = (ROOT / "docs/reference/rules.md").read_text().partition("### Keys that promise nothing")[2]
    return {place: set(re.findall(r"`(\w+)`", keys)) for place, keys in re.findall(r"\| (.+?) \| (.+) \|", section)}


def keys_in(schema):
    """Each key that a JSON schema allows at its own level, with the schema of its value."""
    if isinstance(schema, list):
        return [each for part in schema for each in keys_in(part)]
    if not isinstance(schema, dict):
        return []
    found = list(schema.get("properties", {}).items())
    if reference := schema.get("$ref"):
        found += keys_in(reduce(getitem, reference.split("/")[1:], STANDARD))
        if "/ServerSource/" in reference and not reference.endswith("KafkaServer"):
            return [(key, value) for key, value in found if key == "encoding"]  # The rest tell where it is.
    return found + keys_in([schema.get(key) for key in ("items", "allOf", "anyOf", "oneOf", "then", "else")])


def standard_keys():
    nothing, found, seen, pending = declared(), set(), set(), [("The contract", STANDARD)]
    while pending:
        place, schema = pending.pop()
        for key, inner in keys_in(schema):
            if id(inner) not in seen or (place, key) not in found:
                seen.add(id(inner))
                found.add((place, key))
                if key in PLACES:
                    pending.append((PLACES[key], inner))
                else:
                    assert not keys_in(inner) or key in nothing["Anything"] | nothing.get(place, set()), (place, key)
    return found


MEMBER = {"username": "depot-lead", "role": "owner"}
BASE = document(
    prop("s", enum=[{"value": "a"}], customProperties=[{"property": "avroAliases", "value": "old"}]),
    prop("n", "number", relationships=[{"to": "vans.id"}]),
    prop("t", "timestamp"),
    prop("o", "object", properties=[prop("a", primaryKey=True), prop("b", primaryKey=True)]),
    prop("l", "array", items={"logicalType": "string"}),
    prop("m", "map", map={"key": {"logicalType": "string"}, "value": {"logicalType": "string"}}),
    prop("v", "vector"),
    quality=[
        {"metric": "duplicateValues", "arguments": {"properties": ["n"]}, "mustBeLessThan": 5},
        {"rule": "rowCount", "mustBeGreaterThan": 0},
        {"query": "SELECT MAX(n) FROM {object}", "mustBeLessThan": 1},
        {"type": "custom", "engine": "soda"},
    ],
    sla=[{"property": "latency", "value": 1, "unit": "h"}],
    servers=JSON_SERVERS,
    team={"name": "depot", "members": [MEMBER]},
)
OBJECT = ("schema", 0)
TEXT, NUMBER, TIME, RECORD, ARRAY, MAP, VECTOR = ((*OBJECT, "properties", index) for index in range(7))
KEY, ROWS, SQL, CUSTOM = ((*OBJECT, "quality", index) for index in range(4))
RULE = {"metric": "nullValues", "mustBe": 0}
OPTIONS = "logicalTypeOptions"


def at(place, path, **values):
    return {(place, key): (path, value) for key, value in values.items()}


# For each key: where it stands in BASE, and a value that must make a difference.
EXAMPLES = {
    **at("The contract", (), apiVersion="v2.2.0", kind="Pod", version="2.0.0", status="draft", slaDefaultElement="t"),
    **at("The contract", (), schema=document(prop("x"))["schema"], servers=[], team={"name": "x"}, slaProperties=[]),
    **at("An object", OBJECT, physicalName="vans", properties=[prop("n", "number")], quality=[], deprecated=True),
    **at("An object", OBJECT, relationships=[{"from": "Parcel.n", "to": "vans.id"}]),
    **at("A property", TEXT, physicalName="x", physicalType="uuid", required=True, unique=True, primaryKey=True),
    **at("A property", TEXT, enum=["b"], quality=[RULE], classification="internal", deprecated=True),
    **at("A property", TEXT, encryptedName="x", partitioned=True, relationships=[{"to": "vans.id"}]),
    **at("A property", NUMBER, logicalType="integer", logicalTypeOptions={"minimum": 0}),
    **at("A property", (*RECORD, "properties", 1), primaryKeyPosition=1),
    **at("A property", RECORD, properties=[prop("c")]),
    **at("A property", ARRAY, items={"logicalType": "integer"}),
    **at("A property", MAP, map={"value": {"logicalType": "integer"}}),
    **at("A map", (*MAP, "map"), key={"physicalType": "uuid"}, value={"logicalType": "integer"}),
    **at("Its options", (*TEXT, OPTIONS), minLength=1, maxLength=1, pattern="a", format="email"),
    **at("Its options", (*NUMBER, OPTIONS), minimum=0, maximum=0, exclusiveMinimum=0, exclusiveMaximum=0, multipleOf=2),
    **at("Its options", (*TIME, OPTIONS), timezone=False, defaultTimezone="Asia/Tokyo"),
    **at("Its options", (*MAP, OPTIONS), minProperties=1, maxProperties=1),
    **at("Its options", (*RECORD, OPTIONS), required=["x"]),
    **at("Its options", (*ARRAY, OPTIONS), minItems=1, maxItems=1, uniqueItems=True),
    **at("Its options", (*VECTOR, OPTIONS), dimensions=2, elementType="int8", normalized=True),
    **at("An allowed value", (*TEXT, "enum", 0), value="b"),
    **at("A custom property", (*TEXT, "customProperties", 0), property="other", value="older"),
    **at("A relationship", (*NUMBER, "relationships", 0), type="other", to="vans.x", **{"from": "Parcel.s"}),
    **at("A quality rule", KEY, type="text", arguments={"properties": ["s"]}, unit="percent"),
    **at("A quality rule", KEY, severity="warning", dimension="accuracy", schedule="0 8 * * *", scheduler="cron"),
    **at("A quality rule", KEY, **{each: [1, 2] if "Between" in each else 3 for each in Operator}),
    **at("A quality rule", ROWS, rule="nullValues", metric="nullValues"),
    **at("A quality rule", SQL, query="SELECT MIN(n) FROM {object}"),
    **at("A quality rule", CUSTOM, engine="dbt"),
    **at("A service level", ("slaProperties", 0), property="frequency", value=2, unit="d", element="t", valueExt=1),
    **at("A service level", ("slaProperties", 0), schedule="0 8 * * *", scheduler="cron"),
    **at("A server", ("servers", 0), type="local", format="avro", encoding="ISO-8859-1"),
    **at("A team", ("team",), members=[]),
    **{
        (place, key): example
        for place in ("A team", "A team member")  # Before v3.1, a team is the list of its members.
        for (_, key), example in at(place, ("team", "members", 0), username="x", role="x", dateOut="2030").items()
    },
}
SAME_AS = {"A team": "A team member"}


def changed(path, key, value):
    contract = copy.deepcopy(BASE)
    place = reduce(lambda outer, step: outer.setdefault(step, {}) if step == OPTIONS else outer[step], path, contract)
    place[key] = value
    return contract


def effect(contract):
    """All that the product does with a contract, without the prose that it only keeps."""
    if not (read := linted(contract).contract):
        return "refused"
    fields = [replace(each, notes="", children=()) for topic in read.topics for each in topic.record.walk()]
    listed = [
        (each.rule.id, each.rule.severity, each.rule.dimension, each.detail, getattr(each.rule.test, "on_files", ""))
        for each in promises(read)
    ]
    keys = [each.test.measure for each in read.rules if hasattr(each.test, "measure")]
    topics = [(each.name, each.format, each.primary_key) for each in read.topics]
    return read.version, read.status, read.owner, topics, fields, listed, keys


def test_every_key_of_the_standard_has_an_example_or_is_declared_to_promise_nothing():
    nothing, keys = declared(), standard_keys()

    unaccounted = [
        (place, key)
        for place, key in keys - EXAMPLES.keys()
        if key not in nothing["Anything"] | nothing.get(SAME_AS.get(place, place), set())
    ]

    assert sorted(unaccounted) == []
    assert EXAMPLES.keys() <= keys


@pytest.mark.slow
@pytest.mark.parametrize(("place", "key"), EXAMPLES)
def test_a_key_is_acted_on_or_listed(place, key):
    path, value = EXAMPLES[place, key]

    assert effect(changed(path, key, value)) != effect(BASE) != "refused"
    assert "UNKNOWN_KEY" not in [each.code.name for each in linted(changed(path, key, value)).findings]


def test_prose_makes_no_difference_to_that_comparison():
    assert effect(changed(TEXT, "transformLogic", "x")) == effect(changed(KEY, "method", "x")) == effect(BASE)


def listed(contract):
    return {each.rule.id: each for each in promises(model(contract))}


def test_a_schedule_is_listed_and_its_rule_still_blocks():
    found = listed(document(prop("v", quality=[RULE | {"id": "filled", "scheduler": "cron", "schedule": "0 8 * * *"}])))

    assert {name: each.enforcement for name, each in found.items()} == {
        "filled": Enforcement.BLOCKED,
        "filled.schedule": Enforcement.WRITTEN,
        "filled.scheduler": Enforcement.WRITTEN,
    }


@pytest.mark.parametrize(("extension", "seconds"), [(1, 7200), (3, 10800), ("weekdays", 7200)])
def test_the_longer_of_value_and_value_ext_is_enforced(extension, seconds):
    found = listed(document(prop("v"), sla=[{"property": "ly", "value": 2, "valueExt": extension, "unit": "h"}]))

    assert f"<= {seconds}," in found["latency"].detail
    assert found["latency.valueExt"].enforcement is Enforcement.WRITTEN


@pytest.mark.parametrize(
    "element",
    [
        "schema/parcels_tbl/properties/trip_obj/properties/made",
        "#/schema/parcels_tbl/properties/trip_obj/properties/made",
        "/schema/Parcel/properties/trip/properties/left_at",
    ],
)
def test_an_element_in_the_slash_form_names_properties_by_id(element):
    inner = [prop("made", "timestamp"), prop("left_at", "timestamp", id="made")]
    contract = document(
        prop("trip", "object", id="trip_obj", properties=inner),
        sla=[{"property": "latency", "value": "1h", "element": element}],
    )
    contract["schema"][0]["id"] = "parcels_tbl"
    contract["schema"] += document(prop("x"), topic="vans")["schema"]
    contract["schema"][1]["name"] = "Van"

    assert linted(contract).findings == []
    assert [(each.topic, name) for name, each in listed(contract).items()] == [("parcels", "trip.left_at.latency")]


def test_an_element_in_another_contract_is_only_written():
    sla = {"property": "latency", "value": "1h", "element": "vans.yaml#/schema/vans/properties/t"}

    assert listed(document(prop("t", "timestamp"), sla=[sla]))["sla.latency"].enforcement is Enforcement.WRITTEN


def test_a_dimension_has_its_synonym():
    synonyms = {"ac": "accuracy", "cp": "completeness", "cf": "conformity", "cs": "consistency", "CV": "coverage"}
    synonyms |= {"tm": "timeliness", "uq": "uniqueness"}
    contract = document(*(prop(name, quality=[RULE | {"dimension": name}]) for name in synonyms))

    assert linted(contract).findings == []
    assert {each.rule.field_name: each.rule.dimension for each in listed(contract).values()} == synonyms


@pytest.mark.parametrize(
    ("encoding", "broken"), [("UTF-8", [0, 1, 0]), ("ISO-8859-1", [1, 0, 0]), ("ASCII", [1, 1, 0])]
)
def test_a_json_topic_and_its_files_are_read_in_its_servers_encoding(cli, tmp_path, encoding, broken):
    contract = document(prop("v", enum=["é"]), servers=[JSON_SERVERS[0] | {"encoding": encoding}])
    documents = ['{"v": "é"}'.encode(), '{"v": "é"}'.encode("latin-1"), rb'{"v": "\u00e9"}']

    assert list(map(len, Simulation(contract).broken(*documents))) == broken
    assert encoding.replace("ISO-", "ISO") in listed(contract)["malformed"].detail
    (tmp_path / "c.yaml").write_text(json.dumps(contract))
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(documents))
    found = json.loads(cli("check", "c.yaml", "a.jsonl", "--format", "json").out)["violations"]
    assert sorted(each["row"] for each in found) == [row for row, count in enumerate(broken, 1) if count]


@pytest.mark.parametrize(
    "server",
    [{"format": "avro", "encoding": "ISO-8859-1"}, {"encoding": "UTF-16"}, {"type": "local", "encoding": "UTF-8"}],
)
def test_an_encoding_that_cannot_apply_is_only_written(server):
    (promise,) = listed(document(prop("v"), servers=[JSON_SERVERS[0] | server])).values()

    assert promise.rule.id.endswith("encoding")
    assert promise.enforcement is Enforcement.WRITTEN


def test_a_rule_under_a_misplaced_or_misspelled_key_is_listed():
    contract = document(prop("v", requierd=True, maxLength=3)) | {"quality": [{"metric": "rowCount", "mustBe": 3}]}

    found = listed(contract)

    assert list(found) == ["v.requierd", "v.maxLength", "quality"]
    assert {each.enforcement for each in found.values()} == {Enforcement.WRITTEN}


HOME_MADE = [
    "name: parcels\nowner: depot\nschema:\n"
    + "".join(f"  - {{name: f{n}, type: text, nullable: no}}\n" for n in range(9)),
    "kind: DataContract\nmetadata: {name: parcels}\nschema:\n  fields:\n    - {name: a, type: text}\n",
    "apiVersion: v1\nkind: DataContract\nspec: {fields: [{name: a}]}\n",
    "apiVersion: v3.0.0\nkind: DataContract\nschema:\n"
    + "".join(f"  - {{name: f{n}, type: text}}\n" for n in range(9)),
    "topic: parcels\nfields:\n  - {name: a, type: text}\n",
]


@pytest.mark.parametrize("text", HOME_MADE)
def test_a_home_made_contract_gets_one_finding_that_names_the_way_in(text):
    (finding,) = linted(text).findings

    assert finding.code.name == "NOT_ODCS"
    assert "gatekeeper import` from the topic" in finding.fix


def test_a_folder_does_not_skip_a_file_that_sets_out_to_be_a_contract(cli, tmp_path):
    (tmp_path / "good.yaml").write_text(json.dumps(BASE))
    (tmp_path / "parcels.yaml").write_text(HOME_MADE[1])

    assert cli("lint", ".").code == 1


@pytest.mark.parametrize(
    ("contract", "rule"),
    [
        (document(prop("v")) | {"quality": [{"metric": "rowCount", "mustBe": 3}]}, "quality"),
        (document(prop("v", maxLength=3)), "v.maxLength"),
        (document(prop("v", quality=[{"metric": "nullValeus", "mustBe": 0}])), "v.nullValeus"),
        (document(prop("v", logicalTypeOptions={"pattern": r"(a)\1"})), "v.pattern"),
    ],
)
def test_check_does_not_pass_over_a_rule_that_it_cannot_read(cli, tmp_path, contract, rule):
    (tmp_path / "c.yaml").write_text(json.dumps(contract))
    (tmp_path / "a.csv").write_text("v\naa\n")

    result = cli("check", "c.yaml", "a.csv")

    assert (result.code, f"not run {rule}: " in result.out) == (1, True)
    assert cli("check", "c.yaml", "a.csv", "--skip", rule).code == 0


def test_check_passes_over_promises_that_no_file_can_show(cli, tmp_path):
    field = prop("v", partitioned=True, steward="depot", quality=[RULE | {"schedule": "0 8 * * *"}, {"type": "text"}])
    (tmp_path / "c.yaml").write_text(json.dumps(document(field, sla=[{"property": "latency", "value": "real-time"}])))
    (tmp_path / "a.csv").write_text("v\naa\n")

    result = cli("check", "c.yaml", "a.csv")

    assert (result.code, result.out.count("not run ")) == (0, 5)

"""JSON topics, judged without Kafka."""

import base64
import json
import math
from datetime import date, time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.dlq.display import displayed
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.formats.json.documents import MAX_DEPTH
from gatekeeper.formats.protocol import HIDDEN
from gatekeeper.formats.records import SCHEMA_HEADER
from gatekeeper.formats.supported import missing_schema, writer_schema
from gatekeeper.governance.coverage import Enforcement, promises
from tests.dlq.test_letters import rejected, versions
from tests.engine.rules.examples import EXAMPLES
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop
from tests.support.simulation import HOUR, MINUTE, T0, Simulation, major


def contract(*properties, **more):
    return document(*properties, servers=JSON_SERVERS, **more)


def spelled(value):
    match value:
        case dict():
            return "{" + ",".join(f"{json.dumps(key)}:{spelled(each)}" for key, each in value.items()) + "}"
        case list():
            return "[" + ",".join(map(spelled, value)) + "]"
        case Decimal():
            return str(value)
        case date() | time():
            return json.dumps(value.isoformat())
        case bytes():
            return json.dumps(base64.b64encode(value).decode())
    return json.dumps(value)


def has_spelling(value):
    if isinstance(value, dict | list):
        return all(map(has_spelling, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_every_rule_judges_a_document_as_it_judges_a_record(example):
    passing, failing = ([*filter(has_spelling, values)] for values in ([None, *example.passing], example.failing))

    broken = Simulation(contract(example.field)).broken(*(spelled({"v": each}).encode() for each in passing + failing))

    assert broken == [[]] * len(passing) + [[example.rule]] * len(failing)


STRINGS = {"logicalType": "string"}
TYPES = {
    "string": (prop("v"), ['""', '"é\\ud83d\\ude00"'], ["1", "true", "[]", '"\\ud800"']),
    "integer": (prop("v", "integer"), ["-2147483648", "0"], ['"1"', "1.5", "1.0", "1e2", "true", "2147483648"]),
    "long": (prop("v", "integer", physicalType="bigint"), [str(2**63 - 1)], [str(2**63)]),
    "double": (prop("v", "number"), ["1", "-1.5e300"], ['"1.5"', "false", "1e999", "9" * 400]),
    "float": (prop("v", "number", physicalType="float"), ["3e38"], ["4e38"]),
    "decimal": (
        prop("v", "number", physicalType="decimal(5,2)"),
        ["999.99", "1", "1.500", "1e2", "0e999999"],
        ['"1.50"', "1.505", "1e-999999", "1e999999"],
    ),
    "boolean": (prop("v", "boolean"), ["true", "false"], ["0", '"true"']),
    "bytes": (prop("v", physicalType="bytes"), ['"AAE="'], ['"A!"', '"é"', "[0]"]),
    "date": (prop("v", "date"), ['"2028-02-29"'], ['"2030-02-29"', '"20300101"', '"2030-01-01T00:00:00Z"', "1"]),
    "time": (prop("v", "time"), ['"23:59:59.999999999"', '"24:00:00"', '"09:30:00Z"'], ['"24:00:01"', '"09:30"']),
    "timestamp": (
        prop("v", "timestamp"),
        ['"2030-01-01t00:00:00.123456789z"', '"2030-01-01 00:00:00+0530"', '"2030-01-01T00:00:00"'],
        ["1893456000000", '"2030-01-01"', '"2030-01-01T00:00:00Z\\n"', '"2030-13-01T00:00:00Z"'],
    ),
    "local": (
        prop("v", "timestamp", physicalType="timestamp_ntz"),
        ['"2030-01-01T00:00:00"'],
        ['"2030-01-01T00:00:00Z"'],
    ),
    "nanos": (
        prop("v", "timestamp", physicalType="timestamp-nanos"),
        ['"2030-01-01T00:00:00Z"'],
        ['"2300-01-01T00:00:00Z"'],
    ),
    "object": (prop("v", "object", properties=[prop("a")]), ["{}", '{"other": 1}'], ["[]", '"{}"', '{"a": 1}']),
    "open object": (prop("v", "object"), ['{"a": [1.5, "\\ud800"]}'], ['"{}"']),
    "array": (prop("v", "array", items=STRINGS), ["[]", '["a"]'], ["{}", '"a"', '["a", 1]']),
    "map": (prop("v", "map", map={"value": STRINGS}), ['{"a": "b"}'], ["[]", '{"a": 1}', '{"\\ud800": ""}']),
    "union": (prop("v", None, physicalType="union<null,long,string>"), ["1", '"a"'], ["true", "1.5"]),
}


@pytest.mark.parametrize(("field", "right", "wrong"), TYPES.values(), ids=TYPES)
def test_types_are_strict(field, right, wrong):
    broken = Simulation(contract(field)).broken(*(f'{{"v": {each}}}'.encode() for each in right + wrong))

    assert broken == [[]] * len(right) + [["schema"]] * len(wrong)


def test_each_wrong_type_is_named_with_its_place_and_without_its_value():
    item = {"logicalType": "object", "properties": [prop("qty", "integer")]}
    topic = Simulation(contract(prop("card-number", "integer"), prop("items", "array", items=item)))

    assert topic.send(b'{"card-number": "4111", "items": [{"qty": 1}, {"qty": true}]}', b"[]") == [
        [
            ("schema", "card-number", "must be an integer, found a string"),
            ("schema", "items[1].qty", "must be an integer, found a boolean"),
        ],
        [("schema", "", "must be an object, found an array")],
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"", "it is empty"),
        (b'{"v": 1', "expecting ',' delimiter at character 8"),
        (b'{"v": 1}{"v": 2}', "more follows its end"),
        (b'{"v": NaN}', "NaN is not a JSON number"),
        (b'{"v": -1, "v": 1}', "has a duplicate key"),
        (b'{"w": "\xff"}', "not valid UTF-8"),
        ("\ufeff{}".encode(), "byte order mark"),
        (b'{"w": ' + b"9" * 5000 + b"}", "too long"),
        (b'{"w": 1e' + b"9" * 30 + b"}", "too long"),
        (b'{"w": ' + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b"}", "more than 100 levels"),
        (b"[" * 1_000_000, "more than 100 levels"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_malformed_document_affects_only_itself(value, cause):
    topic = Simulation(contract(prop("v", "integer", logicalTypeOptions={"minimum": 0})))

    before, (found,), after, violating = topic.send(b'{"v": 1}', value, b' {"v": 2}\r\n', b'{"v": -1}')

    assert (before, found.rule, after, violating[0].rule) == ([], "malformed", [], "v.minimum")
    assert cause in found.message


def test_depth_counts_nesting_and_not_brackets():
    deepest = b'{"w": ' + b"[" * (MAX_DEPTH - 1) + b"]" * (MAX_DEPTH - 1) + b"}"
    wide = json.dumps({"w": [[]] * 500, "v": '\\"' + "[" * 500}).encode()

    assert Simulation(contract(prop("v"))).broken(deepest, wide) == [[], []]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*map(str, range(len(TYPES))), "a"]), inner)
    ),
    max_leaves=8,
)
EVERY_TYPE = Simulation(contract(*(field | {"name": str(index)} for index, (field, _, _) in enumerate(TYPES.values()))))


@pytest.mark.slow
@settings(max_examples=150)
@given(ANY_JSON, st.integers(0, 60), st.binary(max_size=2))
def test_no_document_disturbs_its_neighbours(value, place, damage):
    text = json.dumps(value).encode()

    found = EVERY_TYPE.broken(b'{"1": 1}', text, b" " + text[:place] + damage + text[place:], b'{"1": ""}')

    assert (found[0], found[3]) == ([], ["schema"])


def test_an_absent_field_takes_its_alias_or_its_default_and_a_null_takes_neither():
    def defaulted(name, logical_type, default, **more):
        return prop(
            name, logical_type, required=True, customProperties=[{"property": "avroDefault", "value": default}], **more
        )

    aliased = prop("id", required=True, customProperties=[{"property": "avroAliases", "value": ["key"]}])
    fields = [
        defaulted("n", "number", 1.5, physicalType="decimal(4,2)"),
        defaulted("x", "number", 0.5),
        defaulted("day", "date", "2030-01-01"),
        defaulted("tags", "array", ["é"], items=STRINGS | {"enum": [{"value": "é"}]}),
        defaulted("m", "map", {"a": "b"}, map={"value": STRINGS}, logicalTypeOptions={"minProperties": 1}),
        defaulted("o", "object", {"a": True}, properties=[prop("a", "boolean")]),
    ]
    where = "NOT (n = 1.5 AND x = 0.5 AND day = DATE '2030-01-01' AND o.a)"
    rule = {"id": "defaults", "type": "sql", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {where}", "mustBe": 0}
    topic = Simulation(contract(aliased, *fields, quality=[rule]))

    broken = topic.broken(b'{"key": "a"}', b"{}", b'{"id": "a", "n": null}', b'{"id": "a", "x": 2}')

    assert broken == [[], ["id.required"], ["n.required"], ["defaults"]]


def test_unknown_fields_are_rejected_at_any_depth_when_the_contract_says_so():
    strict = contract(prop("o", "object", properties=[prop("a")]), settings={"unknownFields": "reject"})

    (found,) = Simulation(strict).send(b'{"o": {"b": 1}, "c\\n": null}')

    assert [each[:2] for each in found] == [("schema", "o.b"), ("schema", "c\\n")]
    assert {each.enforcement for each in promises(model(strict))} == {Enforcement.BLOCKED}


def test_a_time_without_an_offset_is_in_the_fields_zone():
    options = {"defaultTimezone": "Asia/Tokyo", "maximum": "2030-01-01T00:00:00Z"}
    topic = Simulation(contract(prop("at", "timestamp", logicalTypeOptions=options)))

    assert topic.broken(b'{"at": "2030-01-01T09:00:00"}', b'{"at": "2030-01-01T09:00:01"}') == [[], ["at.maximum"]]


@pytest.mark.parametrize(
    ("form", "warnings"), [("epoch days", ["NOT_ENFORCED"]), ("dd/MM/yyyy", []), ("yyyy-MM-dd", [])]
)
def test_lint_warns_of_a_time_format_whose_values_would_be_rejected(form, warnings):
    findings = linted(contract(prop("day", "date", logicalTypeOptions={"format": form}))).findings

    assert [each.code.name for each in findings if each.code.name != "MISSING_KEY"] == warnings


@pytest.mark.parametrize("name", ["*", "^a.*$", "gatekeeper.now"])
def test_lint_refuses_a_name_that_would_select_other_columns(name):
    assert "INVALID_NAME" in [each.code.name for each in linted(contract(prop(name))).findings]


def test_framing_is_optional_and_its_id_decides_nothing():
    topic, body = Simulation(contract(prop("v", required=True))), b'{"v": ""}'
    topic.writers |= {7: writer_schema(7, "JSON", "{}"), 8: missing_schema(8)}

    assert topic.broken(body, b"\0\0\0\0\7" + body, b"\0\0\0\0\x08" + body, b"\0\0\0\0\1" + body, None) == [[]] * 5
    assert topic.broken(body, b"{}", headers=[(SCHEMA_HEADER, b"\0\0\0\0\7")]) == [[], ["v.required"]]


def test_the_major_in_effect_judges_and_an_avro_major_keeps_its_records():
    avro = major(document(prop("v")), 1)
    loose, tight = contract(prop("v"), version="2.0.0"), contract(prop("v", required=True), version="3.0.0")
    topic = Simulation(avro, major(loose), major(tight, effective_ms=T0 - HOUR))

    assert topic.broken({"v": None}, (T0 - 2 * HOUR, b"{}"), (T0, b"{}")) == [[], [], ["v.required"]]


def test_keys_and_windows_count_documents():
    count = {"id": "volume", "metric": "rowCount", "mustBeGreaterThan": 2}
    topic = Simulation(contract(prop("id", unique=True), quality=[count], settings={"window": "1min"}))

    assert topic.broken(b'{"id": "a"}', b'{"id": "\\u0061"}', b"{", b'{"id": "b"}') == [
        [],
        ["id.unique"],
        ["malformed"],
        [],
    ]
    topic.idle(T0 + 2 * MINUTE)
    assert topic.results("volume")[0] == (0, 2, False)


@pytest.mark.parametrize(
    ("reveal", "value"),
    [
        (False, {"n": 0.5, "who": {"email": HIDDEN}, "(key 3)": HIDDEN, "rates": {"a": [HIDDEN]}}),
        (True, {"n": 0.5, "who": {"email": "a@b"}, "moved": "a@b", "rates": {"a": ["a@b"]}}),
    ],
)
def test_a_dead_letter_shows_its_document_without_classified_values(reveal, value):
    who = prop("who", "object", properties=[prop("email", classification="pii")])
    guarded = contract(prop("n", "integer"), who, prop("rates", "map", map={"value": STRINGS}))
    simulation = Simulation(guarded)
    letters = rejected(
        simulation, b'{"n": 0.5, "who": {"email": "a@b"}, "moved": "a@b", "rates": {"a": ["a@b"]}}', b"{"
    )

    whole, cut = (displayed(each, simulation.writers, Privacy(versions(guarded), reveal=reveal)) for each in letters)

    assert whole["value"] == value
    assert cut["undecodable"].startswith("the document is not JSON")

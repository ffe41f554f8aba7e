"""A Protobuf contract in `lint`, `compile`, `coverage` and `diff`."""

import json
from pathlib import Path

import pytest

from gatekeeper.formats.protobuf.schema.compiler import proto_text
from gatekeeper.governance.coverage import Enforcement, promises
from gatekeeper.governance.diff.contracts import diff
from tests.support.contracts import document, linted, model, prop
from tests.support.protobuf import Generated, contract, enum, field, hints, protoc

ID = field(1, "id")
STRINGS = {"logicalType": "string"}


def holding(*properties, **own):
    """With hints on the object."""
    whole = contract(*properties)
    whole["schema"][0]["customProperties"] = hints(**own)
    return whole


def event_types(**settings):
    whole = contract(settings=settings)
    whole["customProperties"] += hints(Package="pay")
    whole["schema"] = [{"name": name, "physicalName": "parcels", "properties": [ID]} for name in ("Paid", "Lost")]
    return whole


@pytest.mark.parametrize(
    ("faulty", "code", "cause"),
    [
        (contract(prop("a")), "MISSING_KEY", "a has no field number"),
        (contract(field(1, "a", "timestamp", physicalType="int64")), "UNKNOWN_TYPE", "set gatekeeper.epochUnit"),
        (contract(field(0, "a")), "INVALID_VALUE", "from 1 to 536870911"),
        (contract(field("one", "a")), "INVALID_VALUE", "not a whole number"),
        (contract(field(None, "a")), "MISSING_KEY", "protobufNumber has no value"),
        (contract(field(19_500, "a")), "INVALID_VALUE", "19000 to 19999"),
        (contract(ID, field(1, "b")), "DUPLICATE_NAME", "b and id both have the number 1"),
        (contract(field(1, "a", Numbr=2)), "UNKNOWN_SETTING", "did you mean 'protobufNumber'?"),
        (contract(field(1, "a b")), "INVALID_NAME", "set physicalName: a_b"),
        (contract(field(1, "a_b"), field(2, "aB")), "DUPLICATE_NAME", "the same name in Protobuf's JSON"),
        (contract(field(1, "a", Type="sint32")), "UNKNOWN_TYPE", "sint32 doesn't suit"),
        (contract(field(1, "a", "integer", Type="google.protobuf.Int64Value")), "UNKNOWN_TYPE", "doesn't suit"),
        (contract(field(1, "a", physicalType="bytes", Type="google.protobuf.Nope")), "UNKNOWN_TYPE", "no built-in"),
        (contract(field(1, "a", "object", Type="a-b", properties=[ID])), "INVALID_NAME", "not a legal Protobuf name"),
        (
            contract(field(1, "a", "object", Type="google.type.Money", properties=[field(2, "id")])),
            "INVALID_SCHEMA",
            "int64",
        ),
        (contract(field(1, "a", "array", items=STRINGS, Type="string")), "INVALID_VALUE", "or on its items"),
        (contract(field(1, "a", "array", items=STRINGS, Oneof="x")), "INVALID_VALUE", "no array or map"),
        (
            contract(field(1, "a", physicalType="array<array<int>>", logical_type="array")),
            "UNKNOWN_TYPE",
            "can't hold an array",
        ),
        (contract(ID, field(2, "a", Oneof="id")), "INVALID_SCHEMA", "id"),
        (contract(field(1, "a", Oneof="x", Presence="implicit")), "INVALID_VALUE", "always has explicit presence"),
        (contract(field(1, "a", Presence="maybe")), "INVALID_VALUE", "neither explicit nor implicit"),
        (contract(field(1, "a", Package="p")), "INVALID_VALUE", "belongs on the contract or an object"),
        (contract(field(1, "a", Enum={"A": 0})), "INVALID_VALUE", "physicalType: enum"),
        (contract(enum(1, "a", {"A": 0}, allowed=["A", "B"])), "MISSING_KEY", "the value B of a has no number"),
        (contract(enum(1, "a", {"A": 2**31})), "INVALID_VALUE", "not a whole number"),
        (contract(enum(1, "a", {"A": 0}), enum(2, "b", {"A": 0})), "DUPLICATE_NAME", "both have the value A"),
        (contract(enum(1, "a", {"A": 0}, Type="E"), enum(2, "b", {"A": 1}, Type="E")), "DUPLICATE_NAME", "otherwise"),
        (contract(enum(1, "a", {"A": 3}, Reserved=[3])), "INVALID_VALUE", "A or its number is reserved"),
        (holding(field(5, "a"), Reserved=["4 to 6"]), "INVALID_VALUE", "the number 5 is reserved"),
        (holding(ID, Reserved="id"), "INVALID_NAME", "the name id is reserved"),
        (holding(ID, Reserved=["6 to 4"]), "INVALID_VALUE", "can't be reserved"),
        (holding(ID, Package="a; import"), "INVALID_NAME", "not a legal Protobuf name"),
        (
            contract(prop("a", customProperties=[*hints(Number=1), {"property": "avroDefault", "value": "x"}])),
            "INVALID_DEFAULT",
            "other than its zero",
        ),
        (document(ID), "FORMAT", "protobufNumber has no effect, since the format is avro"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_fault_is_reported_once_with_its_cause(faulty, code, cause):
    (finding,) = linted(faulty).findings
    assert (finding.code.name, finding.position.line > 1) == (code, True)
    assert cause in str(finding)


def test_a_contract_compiles_with_its_stated_numbers_and_its_prose_stays_prose():
    line = {"logicalType": "object", "properties": [field(1, "cents", "integer", physicalType="sint64", required=True)]}
    whole = holding(
        field(7, "id", required=True, description="One.\n*/ } message Injected {\r\u2028\0"),
        field(3, "card", Oneof="payment"),
        enum(2, "state", {"OPEN": 1, "PAID": 5}),
        field(4, "cash", "boolean", Oneof="payment", deprecated=True),
        field(9, "order_lines", "array", items=line),
        field(10, "at", "timestamp"),
        Package="shop.v1",
        Reserved=[1, "5 to 6", 6, "old"],
    )
    text = proto_text(model(whole).topics[0])
    assert (
        text
        == """syntax = "proto3";

package shop.v1;

import "google/protobuf/timestamp.proto";

message Parcel {
  enum State {
    STATE_UNSPECIFIED = 0;
    OPEN = 1;
    PAID = 5;
  }

  message OrderLines {
    sint64 cents = 1;
  }

  reserved 1, 5 to 6;
  reserved "old";
  // One.
  // */ } message Injected {
  //
  // \\x00
  string id = 7;
  oneof payment {
    string card = 3;
    bool cash = 4 [deprecated = true];
  }
  optional State state = 2;
  repeated OrderLines order_lines = 9;
  google.protobuf.Timestamp at = 10;
}
"""
    )
    assert [each.name for each in protoc(text)[-1].message_type] == ["Parcel"]
    assert "//" not in proto_text(model(whole).topics[0], docs=False)


def test_a_type_means_itself_whatever_else_has_its_name():
    def typed(number, name, type_):
        return field(number, name, "object", Type=type_, properties=[ID])

    names = {"a": "Parcel.Box", "b": "Box", "c": "optional", "d": "Parcel.google", "e": "Parcel.Parcel"}
    members = [typed(number, *each) for number, each in enumerate(names.items(), 1)]
    whole = holding(*members, field(8, "at", "timestamp"), field(9, "Own", "object", properties=[ID]), Package="p")
    fields = Generated(proto_text(model(whole).topics[0]))["p.Parcel"].DESCRIPTOR.fields
    expected = [*(f"p.{each}" for each in names.values()), "google.protobuf.Timestamp", "p.Parcel.OwnType"]
    assert [each.message_type.full_name for each in fields] == expected


def test_an_enums_values_are_no_marks_of_personal_data():
    assert not model(contract(enum(1, "a", {"PRIVATE": 1, "PII": 2}))).topics[0].record.children[0].hidden


@pytest.mark.parametrize("strategy", ["TopicNameStrategy", "RecordNameStrategy"])
def test_compile_writes_one_file_with_all_of_a_topics_messages(cli, strategy):
    Path("a.json").write_text(json.dumps(event_types(subjectStrategy=strategy)))
    printed = cli("compile", "a.json").out
    assert [each.name for each in protoc(printed)[-1].message_type] == ["Paid", "Lost"]
    assert cli("compile", "a.json", "--out", "a").code == 0
    assert {each.name: each.read_text() for each in Path("a").iterdir()} == {"parcels.proto": printed}


def test_event_types_of_several_packages_keep_their_own_types_apart():
    whole = event_types()
    for each, package, number in zip(whole["schema"], "ab", (1, 2), strict=True):
        each["properties"] = [enum(1, "state", {"ON": number}, Type="State")]
        each["customProperties"] = hints(Package=package)
    made = Generated(proto_text(model(whole).topics[0]))
    assert [made[name](state="ON").state for name in ("a.Paid", "a.Lost")] == [1, 2]


def test_compile_writes_avros_event_types_as_a_union_and_nothing_for_change_events(cli):
    types = [{"name": name, "physicalName": "parcels", "properties": [prop("id")]} for name in ("Paid", "Lost")]
    Path("a.json").write_text(json.dumps(document(schema=types)))
    assert [each["name"] for each in json.loads(cli("compile", "a.json").out)] == ["Paid", "Lost"]
    Path("a.json").write_text(json.dumps(document(schema=types, settings={"subjectStrategy": "RecordNameStrategy"})))
    assert cli("compile", "a.json", "--out", "a").code == 0
    assert sorted(each.name for each in Path("a").iterdir()) == ["parcels-Lost.avsc", "parcels-Paid.avsc"]
    Path("b.json").write_text(
        json.dumps(
            document(prop("a b"), settings={"envelope": "debezium"}, servers=[{"type": "kafka", "format": "json"}])
        )
    )
    result = cli("compile", "b.json", "--out", "out")
    assert (result.code, result.out, Path("out").exists()) == (0, "", False)
    assert "Debezium writes that of its change events itself" in result.err


def test_coverage_says_which_required_fields_cannot_fail():
    whole = contract(
        field(1, "plain", required=True, logicalTypeOptions={"minLength": 1}),
        field(2, "list", "array", items=STRINGS, required=True),
        field(3, "explicit", required=True, Presence="explicit"),
        field(4, "wrapped", required=True, Type="google.protobuf.StringValue"),
        field(5, "at", "timestamp", required=True),
        field(6, "n", Presence="implicit", quality=[{"id": "rare", "metric": "nullValues", "mustBeLessThan": 5}]),
    )
    idle = {each.rule.id: each.detail for each in promises(model(whole)) if each.enforcement is Enforcement.WRITTEN}
    assert list(idle) == ["plain.required", "list.required", "rare"]
    assert "reads an absent plain as its zero" in idle["plain.required"]
    assert "use minItems" in idle["list.required"]


@pytest.mark.parametrize(
    ("where", "is_idle"),
    [
        ("plain IS NULL", True),
        ("plain IS NULL OR other IS NULL", True),
        ("explicit = 'a' AND plain IS NULL", True),
        ("plain IS NULL OR plain = ''", False),
        ("plain IS NULL OR explicit IS NULL", False),
        ("plain IS NOT NULL", False),
        ("holder.plain IS NULL", False),
    ],
)
def test_coverage_says_which_queries_look_for_a_null_in_vain(where, is_idle):
    plain = field(1, "plain", required=True)
    others = [field(2, "other", required=True), field(3, "explicit"), field(4, "holder", "object", properties=[plain])]
    query = {"id": "q", "type": "sql", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {where}", "mustBe": 0}

    (found,) = (each for each in promises(model(contract(plain, *others, quality=[query]))) if each.rule.id == "q")

    assert found.enforcement is (Enforcement.WRITTEN if is_idle else Enforcement.BLOCKED)
    assert ("reads an absent plain as its zero" in found.detail) == is_idle


@pytest.mark.parametrize(("least", "is_idle"), [(1, True), (2, False)])
def test_coverage_says_when_plain_fields_alone_meet_min_properties(least, is_idle):
    members = [field(1, "plain", required=True), field(2, "explicit")]
    whole = contract(field(1, "o", "object", properties=members, logicalTypeOptions={"minProperties": least}))

    (found,) = (each for each in promises(model(whole)) if each.rule.id == "o.minProperties")

    assert found.enforcement is (Enforcement.WRITTEN if is_idle else Enforcement.BLOCKED)


def n(number=2, **more):
    return field(number, "n", "integer", **more)


def states(values, **more):
    return contract(enum(1, "state", values, **more))


EDITS = [
    ("", contract(ID, n()), contract(ID, n(physicalType="int32", Presence="explicit"))),
    ("FIELD_ADDED", contract(ID), contract(ID, n())),
    ("FIELD_ADDED", contract(n(Oneof="x")), contract(n(Oneof="x"), field(3, "b", Oneof="x"))),
    ("FIELD_NUMBER_CHANGED", contract(ID, n()), contract(ID, n(3))),
    ("FIELD_NUMBER_CHANGED", states({"A": 0, "B": 1}), states({"A": 0, "B": 2})),
    ("FIELD_ADDED FIELD_NUMBER_REUSED FIELD_REMOVED", contract(ID, n()), contract(ID, field(2, "other"))),
    ("FIELD_RENAMED", contract(ID, n()), contract(ID, n(physicalName="m"))),
    ("FIELD_ADDED FIELD_NUMBER_REUSED", holding(ID, Reserved=[2]), contract(ID, n())),
    ("FIELD_NUMBER_REUSED", holding(ID, Reserved=["2 to 9"]), holding(ID, Reserved=["2 to 8"])),
    ("FIELD_NUMBER_REUSED VALUES_ADDED VALUES_REMOVED", states({"A": 0, "B": 1}), states({"A": 0, "C": 1})),
    ("ONEOF_CHANGED", contract(ID, n()), contract(ID, n(Oneof="x"))),
    ("TYPE_CHANGED", contract(n()), contract(n(physicalType="sint32"))),
    ("TYPE_CHANGED", contract(n()), contract(n(physicalType="int64"))),
    ("TYPE_CHANGED", contract(n()), contract(n(Type="google.protobuf.Int32Value"))),
    ("TYPE_RENAMED", states({"A": 0}), states({"A": 0}, Type="Other")),
    ("OBJECT_RENAMED", contract(ID), holding(ID, Package="p")),
    ("DEFAULT_CHANGED", contract(n()), contract(n(Presence="implicit"))),
    ("SCHEMA_ADJUSTED", contract(ID), holding(ID, Reserved=[2])),
    ("SCHEMA_ADJUSTED", states({"A": 0}), states({"A": 0, "B": 1}, allowed=["A"])),
]


@pytest.mark.parametrize(("expected", "old", "new"), EDITS, ids=[each[0] for each in EDITS])
def test_an_edit_has_its_change_codes(expected, old, new):
    assert sorted(change.code.name for change in diff(model(old), model(new))) == expected.split()

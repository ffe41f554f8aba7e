"""Protobuf records, judged by the service's engine. protoc's own descriptors write them."""

import random
import struct

import pytest
from google.protobuf.message import DecodeError

from gatekeeper.contract.model.classification import root
from gatekeeper.formats.protobuf import parsing, reader
from gatekeeper.formats.protobuf.format import FORMAT
from gatekeeper.formats.protocol import HIDDEN
from tests.support.contracts import custom, model, prop
from tests.support.protobuf import Generated, as_base64, contract, enum, field, framed, hints, proto3, protoc, simulated

TIMESTAMP, WRAPPERS = "google/protobuf/timestamp", "google/protobuf/wrappers"
ORDERS = Generated(
    proto3(
        """
        message Order {
          enum Status { UNSET = 0; OPEN = 1; PAID = 2; }
          message Line { string sku = 1; sint32 count = 2; }
          message Address { string country = 1; }
          string id = 1;
          Status status = 2;
          repeated Line lines = 3;
          map<int32, Line> extras = 4;
          Address address = 5;
          google.protobuf.Timestamp placed = 6;
          google.protobuf.StringValue coupon = 7;
          oneof payment { string card = 8; int64 points = 9; }
          uint64 serial = 10;
          optional double weight = 11;
          Order parent = 12;
        }
        """,
        [TIMESTAMP, WRAPPERS],
    )
)
Order = ORDERS["Order"]


def options(**given):
    return {"logicalTypeOptions": given}


LINE = {
    "logicalType": "object",
    "customProperties": hints(Type="Line"),
    "properties": [field(1, "sku"), field(2, "count", "integer", physicalType="sint32", **options(minimum=0))],
}
CONTRACT = contract(
    field(1, "id", required=True, **options(minLength=1)),
    enum(2, "status", {"UNSET": 0, "OPEN": 1, "PAID": 2}, allowed=["OPEN", "PAID"], required=True),
    field(3, "lines", "array", items=LINE, **options(maxItems=2)),
    field(4, "extras", "map", map={"key": {**prop("k"), "customProperties": hints(Type="int32")}, "value": LINE}),
    field(5, "address", "object", properties=[field(1, "country", required=True, **options(pattern="^[A-Z]{2}$"))]),
    field(6, "placed", "timestamp", **options(minimum="2020-01-01T00:00:00Z")),
    field(7, "coupon", Type="google.protobuf.StringValue", **options(minLength=3)),
    field(8, "card", Oneof="payment", classification="pii", **options(minLength=4)),
    field(9, "points", "integer", physicalType="int64", Oneof="payment", **options(minimum=1)),
    field(10, "serial", "integer", physicalType="uint64", **options(maximum=2**64 - 2)),
    field(11, "weight", "number", **options(exclusiveMinimum=0)),
    field(12, "parent", "object", physicalType="bytes", Type="Parcel"),
)


def order(**members):
    return Order(**{"id": "a", "status": "OPEN"} | members)


CASES = [
    ({}, []),
    ({"id": ""}, ["id.minLength"]),
    ({"status": "UNSET"}, ["status.enum"]),
    ({"status": 7}, ["status.enum"]),
    ({"lines": [{"count": 1}, {"count": -1}]}, ["lines[].count.minimum"]),
    ({"lines": [{}, {}, {}]}, ["lines.maxItems"]),
    ({"extras": {3: {"count": 2}, -1: {}, 9: {}}}, []),
    ({"extras": {3: {"count": 2}, 4: {"count": -2}}}, ["extras{}.count.minimum"]),
    ({"address": {"country": "DE"}}, []),
    ({"address": {}}, ["address.country.pattern"]),
    ({"placed": {"seconds": 1_577_836_800}}, []),
    ({"placed": {"seconds": 1_577_836_799, "nanos": 999_999_999}}, ["placed.minimum"]),
    ({"placed": {"seconds": 1_900_000_000_000}}, ["schema"]),
    ({"placed": {"seconds": 1_900_000_000, "nanos": -1}}, ["schema"]),
    ({"coupon": {"value": "ABC"}}, []),
    ({"coupon": {}}, ["coupon.minLength"]),
    ({"card": ""}, ["card.minLength"]),
    ({"points": 0}, ["points.minimum"]),
    ({"points": 5}, []),
    ({"serial": 2**64 - 2}, []),
    ({"serial": 2**64 - 1}, ["serial.maximum"]),
    ({"weight": 0.0}, ["weight.exclusiveMinimum"]),
    ({"parent": {"parent": {"id": ""}}}, []),
]


@pytest.mark.parametrize("text", [ORDERS.text, as_base64(protoc(ORDERS.text)[-1])], ids=["text", "descriptor"])
def test_each_record_breaks_only_its_own_rules_alone_and_in_a_batch(text):
    simulation = simulated(CONTRACT, text)
    values, expected = [framed(order(**members)) for members, _ in CASES], [broken for _, broken in CASES]
    assert simulation.broken(*values) == expected
    assert [simulation.broken(value)[0] for value in values] == expected


def test_a_number_that_no_enum_value_has_is_named_in_the_violation():
    ((violation,),) = simulated(CONTRACT, ORDERS.text).send(framed(order(status=7)))
    assert "7" in violation.message


def one_field(declaration, promised, *members, syntax="proto3", **settings):
    """What each of these messages breaks."""
    text = f'syntax = "{syntax}"; message M {{ {declaration} }}'
    made = Generated(text)["M"]
    simulation = simulated(contract(*promised, settings=settings), text)
    return simulation.send(*(framed(each if isinstance(each, bytes) else made(**each)) for each in members))


def rules(found):
    return [[each.rule for each in violations] for violations in found]


@pytest.mark.parametrize(
    ("label", "presence", "absent"),
    [
        ("optional", "explicit", "n.required"),
        ("", "explicit", "n.minimum"),
        ("optional", "implicit", "n.minimum"),
        ("", "implicit", "n.minimum"),
    ],
)
def test_an_absent_scalar_is_null_only_where_both_schemas_give_it_presence(label, presence, absent):
    promised = field(1, "n", "integer", required=True, Presence=presence, **options(minimum=1))
    assert rules(one_field(f"{label} int32 n = 1;", [promised], {}, {"n": 1})) == [[absent], []]


def test_a_field_that_the_schema_lacks_is_null_unless_the_record_carries_it_anyway():
    promised = [field(1, "id"), field(2, "n", "integer", Presence="implicit", **options(minimum=5))]
    found = one_field("string id = 1;", promised, {}, b"\x10\x07", b"\x10\x01", b"\x12\x01x")
    assert rules(found) == [[], [], ["n.minimum"], ["schema"]]


def test_fields_match_by_number_whatever_they_are_called():
    promised = [field(3, "amount", "integer", required=True, **options(minimum=1))]
    assert rules(one_field("int32 total = 3;", promised, {"total": 1}, {"total": -1})) == [[], ["amount.minimum"]]


def test_a_field_may_have_the_name_of_one_of_the_librarys_methods():
    names = ["HasField", "ListFields", "DiscardUnknownFields", "SerializeToString", "DESCRIPTOR_"]
    declared = " ".join(f"optional string {name} = {number};" for number, name in enumerate(names, 1))
    promised = [field(number, name, **options(minLength=2)) for number, name in enumerate(names, 1)]
    assert rules(one_field(declared, promised, b"\x0a\x01x\x78\x01")) == [["HasField.minLength"]]


@pytest.mark.parametrize(
    ("declaration", "promised", "why"),
    [
        ("string n = 1;", [field(1, "n", "integer")], "it writes n as string, but the contract says int32"),
        ("sint32 n = 1;", [field(1, "n", "integer")], "it writes n as sint32, but the contract says int32"),
        ("float n = 1;", [field(1, "n", "number")], "it writes n as float, but the contract says double"),
        ("repeated string n = 1;", [field(1, "n")], "it writes n as repeated string, but the contract says string"),
        ("string n = 2;", [field(1, "n")], "it gives n the number 2, but the contract says 1"),
        ("string other = 2;", [field(1, "n", required=True)], "it lacks the required field n"),
        (
            "enum E { A = 0; B = 2; } E n = 1;",
            [enum(1, "n", {"A": 0, "B": 1})],
            "it gives the value B of n the number 2, but the contract says 1",
        ),
        (
            "string a = 1; string b = 2;",
            [field(1, "a", Oneof="x"), field(2, "b", Oneof="x")],
            "it can set both a and b, which share the oneof x",
        ),
    ],
)
def test_a_schema_that_consumers_would_misread_does_not_fit(declaration, promised, why):
    ((violation,),) = one_field(declaration, promised, {})
    assert (violation.rule, violation.message) == ("schema", f"M (schema 1) doesn't fit version 1.0.0: {why}")


def test_a_wider_integer_fits_while_each_value_does():
    found = one_field("int64 n = 1;", [field(1, "n", "integer")], {"n": -(2**31)}, {"n": 2**31})
    assert rules(found) == [[], ["schema"]]


def test_an_enum_value_has_the_contracts_name_for_its_number():
    found = one_field("enum E { X = 0; Y = 1; Z = 2; } E n = 1;", [enum(1, "n", {"A": 0, "B": 1})], {"n": 1}, {"n": 2})
    assert rules(found) == [[], ["n.enum"]]


def test_a_wrong_wire_type_is_malformed_at_any_depth_and_never_a_zero():
    simulation, sound = simulated(CONTRACT, ORDERS.text), order().SerializeToString()
    endings = [b"\x52\x01x", b"\x1a\x00\x1a\x02\x08\x01", b"\x62\x04\x62\x02\x08\x01", b""]
    found = simulation.send(*(framed(sound + each) for each in endings))
    assert [[(each.rule, each.field) for each in violations] for violations in found] == [
        [("malformed", "serial")],
        [("malformed", "lines[1].sku")],
        [("malformed", "parent.parent.id")],
        [],
    ]


def test_a_number_that_no_schema_has_is_drift_and_is_rejected_only_on_request():
    assert rules(one_field("string id = 1;", [field(1, "id")], b"\x78\x01")) == [[]]
    found = one_field("string id = 1;", [field(1, "id")], b"\x78\x01", {}, unknownFields="reject")
    assert rules(found) == [["schema"], []]
    assert "15" in found[0][0].message
    assert rules(one_field("string id = 1; bool b = 2;", [field(1, "id")], {}, unknownFields="reject")) == [["schema"]]


def test_proto2s_required_fields_closed_enums_and_unchecked_strings():
    declaration = "enum E { A = 1; } required string id = 1; optional E e = 2;"
    promised = [field(1, "id", **options(minLength=1)), enum(2, "e", {"A": 1})]
    found = one_field(declaration, promised, {"id": "a"}, {}, b"\x0a\x01a\x10\x05", b"\x0a\x01\xff", syntax="proto2")
    assert rules(found) == [[], ["malformed"], ["schema"], ["schema"]]


def test_a_maps_value_that_is_left_out_lacks_its_required_fields():
    declaration = "message R { required int32 r = 1; } optional string id = 1; map<string, R> by = 2;"
    found = one_field(declaration, [field(1, "id")], {"by": {"k": {"r": 1}}}, b"\x12\3\n\1k", syntax="proto2")
    assert rules(found) == [[], ["malformed"]]


def test_a_rule_holds_as_deep_as_a_contract_may_nest():
    promised, members = field(1, "v", **options(minLength=2)), b"\n\1x"
    for _ in range(31):
        promised, members = field(1, "v", "object", properties=[promised]), b"\n%c%b" % (len(members), members)
    text = proto3("".join(f"message M{n} {{ {f'M{n + 1}' if n < 31 else 'string'} v = 1; }}" for n in range(32)))
    assert simulated(contract(promised), text).broken(framed(members)) == [["v." * 32 + "minLength"]]


def test_two_parts_of_a_key_may_be_one_field_by_an_alias():
    first = field(1, "a", required=True)
    first["customProperties"].append({"property": "avroAliases", "value": ["b"]})
    promised = contract(first, field(2, "b", required=True))
    promised["schema"][0]["customProperties"] = custom(key=["a", "b"], keyFormat="protobuf")
    texts = proto3("message M { string a = 1; string b = 2; }"), proto3("message K { string b = 1; }")
    assert simulated(promised, *texts).broken(framed(b"\n\1x\x12\1x"), key=framed(b"\n\1x", 2)) == [[]]


STRING_MAP = field(1, "m", "map", map={"key": prop("k"), "value": prop("v", **options(minLength=1))})


@pytest.mark.parametrize("unknown", [b"", b"\x48\x01"])
def test_a_proto2_map_key_that_is_not_utf8_rejects_its_record_alone(unknown):
    bodies = (b"\n\x06\n\x01" + key + b"\x12\x01a" + unknown for key in (b"\xff", b"k"))
    found = one_field("map<string, string> m = 1;", [STRING_MAP], *bodies, syntax="proto2")
    assert [[each.message for each in violations] for violations in found] == [["must be valid UTF-8"], []]


def test_a_proto2_map_key_that_is_not_utf8_is_shown_as_damage():
    (writer,) = FORMAT.parse_schema("message M { map<string, string> m = 1; }", None).branches
    place = root([("1.0.0", model(contract(STRING_MAP)).topics[0])])
    with pytest.raises(ValueError, match="a string that is not UTF-8"):
        FORMAT.display(b"\n\x06\n\x01\xff\x12\x01a", writer, place, "")


def test_a_newer_value_of_a_closed_enum_in_a_map_matters_only_if_the_contract_has_the_map():
    declaration, body = "enum E { A = 0; } map<string, E> m = 1; optional string id = 2;", b"\n\x05\n\x01k\x10\x05"
    value = prop("v", physicalType="enum", enum=[{"value": "A"}], customProperties=hints(Enum={"A": 0}))
    listed = field(1, "m", "map", map={"key": prop("k"), "value": value})
    assert rules(one_field(declaration, [field(2, "id")], body, syntax="proto2")) == [[]]
    assert rules(one_field(declaration, [listed], body, syntax="proto2")) == [["schema"]]


def test_items_that_differ_only_in_a_number_that_no_schema_has_are_not_repeats():
    items = {"logicalType": "object", "properties": [field(1, "a")]}
    promised = [field(1, "all", "array", items=items, **options(uniqueItems=True))]
    bodies = (b"\n\x02\x48\x01\n\x02\x48" + other for other in (b"\x02", b"\x01"))
    found = one_field("message I { string a = 1; } repeated I all = 1;", promised, *bodies)
    assert rules(found) == [[], ["all.uniqueItems"]]


def test_a_large_batch_is_parsed_a_few_records_at_a_time(monkeypatch):
    """The library's messages can take hundreds of times the memory of their bytes."""
    sizes = []

    def parse(topic, descriptor, records, rows):
        sizes.append(len(rows))
        return parsing.parse(topic, descriptor, records, rows)

    monkeypatch.setattr(reader, "parse", parse)
    monkeypatch.setattr(reader, "COMPILED", False)  # Or the scanner would take the sound ones.
    long = "a" * 600_000
    lines, bad_time = [{"count": -1}], {"nanos": -1}
    messages = [order(id=long), order(id=long, placed=bad_time), order(id=long, lines=lines), b"\xff", order(id="")]

    found = simulated(CONTRACT, ORDERS.text).broken(*map(framed, messages))

    assert found == [[], ["schema"], ["lines[].count.minimum"], ["malformed"], ["id.minLength"]]
    assert list(filter(None, sizes)) == [2, 3]


def test_items_that_differ_only_in_a_field_that_the_contract_lacks_are_not_repeats():
    items = {"logicalType": "object", "properties": [field(1, "a")]}
    promised = [field(1, "all", "array", items=items, **options(uniqueItems=True))]
    members = [{"all": [{"a": "x", "b": 1}, {"a": "x", "b": other}]} for other in (2, 1)]
    found = one_field("message I { string a = 1; int32 b = 2; } repeated I all = 1;", promised, *members)
    assert rules(found) == [[], ["all.uniqueItems"]]


def test_dates_times_and_decimals_are_values_that_rules_compare():
    text = proto3(
        "message M { google.type.Date d = 1; google.type.TimeOfDay t = 2; confluent.type.Decimal n = 3;int64 at = 4; }",
        ["google/type/date", "google/type/timeofday", "confluent/type/decimal"],
    )
    promised = contract(
        field(1, "d", "date", **options(minimum="2020-02-29")),
        field(2, "t", "time", **options(maximum="12:00:00")),
        field(3, "n", "number", physicalType="decimal(4,2)", **options(minimum=0)),
        prop(
            "at",
            "timestamp",
            customProperties=hints(Number=4) + custom(epochUnit="seconds"),
            **options(maximum="1970-01-01T00:16:40Z"),
        ),
    )
    cases = [
        ({"d": {"year": 2020, "month": 2, "day": 29}, "t": {"hours": 12}, "at": 1000}, []),
        ({"d": {"year": 2020, "month": 2, "day": 28}}, ["d.minimum"]),
        ({"d": {"year": 2021, "month": 2, "day": 29}}, ["schema"]),
        ({"t": {"hours": 12, "nanos": 10**6}}, ["t.maximum"]),
        ({"t": {"minutes": 61}}, ["schema"]),
        ({"n": {"value": b"\x04\xe2", "scale": 3}}, []),
        ({"n": {"value": b"\x04\xe3", "scale": 3}}, ["schema"]),
        ({"n": {"value": b"\xff", "scale": 2}}, ["n.minimum"]),
        ({"n": {"value": b"\x01", "scale": -2}}, ["n.precision"]),
        ({"n": {"value": b"\x01", "scale": -(2**31)}}, ["schema"]),
        ({"at": 1001}, ["at.maximum"]),
    ]
    made = Generated(text)["M"]
    assert simulated(promised, text).broken(*(framed(made(**each)) for each, _ in cases)) == [it for _, it in cases]


@pytest.mark.parametrize("is_compiled", [True, False])
def test_decimals_in_a_list_keep_their_scale_in_a_batch_of_any_size(monkeypatch, is_compiled):
    monkeypatch.setattr(reader, "COMPILED", is_compiled)
    monkeypatch.setattr(reader, "_RUN_BYTES", 20)
    text = proto3("message M { repeated confluent.type.Decimal fees = 1; }", ["confluent/type/decimal"])
    fee = {"logicalType": "number", "physicalType": "decimal(4,2)", **options(minimum=0)}
    record = framed(Generated(text)["M"](fees=[{"value": b"\xff", "scale": 1}]))

    found = simulated(contract(field(1, "fees", "array", items=fee)), text).send(record, record, record)

    assert [each.message for (each,) in found] == ["must be at least 0, found -0.10"] * 3


def test_keys_are_unique_across_the_whole_range_of_a_uint64():
    promised = [field(1, "n", "integer", physicalType="uint64", unique=True)]
    members = [{"n": each} for each in (2**64 - 1, 2**64 - 2, 2**63 - 1, 2**64 - 1)]
    assert rules(one_field("uint64 n = 1;", promised, *members)) == [[], [], [], ["n.unique"]]


def test_rules_on_an_encrypted_field_are_not_applied_and_the_others_are():
    text = proto3(
        'message M { string ssn = 1 [(confluent.field_meta).tags = "PII"]; string id = 2; }', ["confluent/meta"]
    )
    promised = contract(field(1, "ssn", **options(maxLength=2)), field(2, "id", **options(maxLength=2)))
    value = framed(Generated(text)["M"](ssn="ciphertext", id="too long"))
    for form in (text, as_base64(protoc(text)[-1])):
        assert simulated(promised, form, is_encrypted=lambda _, tags: "PII" in tags).broken(value) == [["id.maxLength"]]
    assert simulated(promised, text).broken(value) == [["id.maxLength", "ssn.maxLength"]]


NESTED = proto3("package p; message A { int32 n = 1; } message B { map<string, A> m = 1; message C { int32 n = 1; } }")


def chosen(text, *values, headers=None):
    simulation = simulated(contract(field(1, "n", "integer")), text)
    simulation.send(*values, headers=headers)
    records = simulation.last.batch.records
    groups = FORMAT.split(simulation.writers[1], records, list(range(len(values))))
    by_row = {row: (branch.full_name or None, branch.prefix_bytes) for branch, rows in groups for row in rows}
    return [by_row[row] for row in range(len(values))]


def test_message_indexes_choose_the_message():
    indexes = [b"\0", b"\2\0", b"\2\2", b"\4\2\0", b"\4\2\2", b"\0"]
    assert chosen(NESTED, *(framed(b"", indexes=each) for each in indexes)) == [
        ("p.A", 1),
        ("p.A", 2),
        ("p.B", 2),
        ("p.B.C", 3),  # As Java's client counts, without the map's entry.
        ("p.B.C", 3),  # As protoc does.
        ("p.A", 1),
    ]


@pytest.mark.parametrize("indexes", [b"", b"\1", b"\2", b"\2\4", b"\2\1", b"\4\0\0", b"\x80", b"\xfe" * 9, b"\x7e\0"])
def test_indexes_that_name_no_message_are_malformed(indexes):
    simulation = simulated(contract(field(1, "n", "integer")), NESTED)
    assert simulation.broken(framed(b"", indexes=indexes), framed(b"")) == [["malformed"], []]


def test_indexes_may_follow_the_id_in_a_header():
    headers = [("__value_schema_id", struct.pack(">bI", 0, 1) + b"\4\2\0")]
    assert chosen(NESTED, b"\x08\x01", b"", headers=headers) == [("p.B.C", 0)] * 2
    simulation = simulated(contract(field(1, "n", "integer", **options(minimum=1))), NESTED)
    assert simulation.broken(b"\x08\x01", b"", headers=headers) == [[], ["n.minimum"]]


def test_damage_rejects_that_record_alone():
    chance, simulation = random.Random(17), simulated(CONTRACT, ORDERS.text)
    members = {key: value for given, broken in CASES if not broken for key, value in given.items()}
    sound = order(**members, lines=[{"sku": "é", "count": 3}], weight=1.5).SerializeToString(deterministic=True)
    damaged = []
    for _ in range(1500):
        body = bytearray(sound)
        at = chance.randrange(len(body))
        body[at : at + chance.choice([0, 1, 1, 3, 999])] = chance.randbytes(chance.choice([0, 1, 1, 4]))
        damaged.append(bytes(body))
    found = simulation.broken(*(framed(body) for each in damaged for body in (each, sound)))
    assert found[1::2] == [[]] * len(damaged)
    refused = 0
    for body, broken in zip(damaged, found[::2], strict=True):
        try:
            Order.FromString(body)
        except DecodeError:
            refused += 1
            assert broken == ["malformed"]
    assert 500 < refused < len(damaged)
    assert [simulation.broken(framed(body))[0] for body in damaged[:100]] == found[:200:2]


def test_a_message_that_nests_without_end_is_malformed():
    body = b""
    for _ in range(3000):
        body = b"\x62" + bytes([len(body) & 0x7F | 0x80, len(body) >> 7]) + body
    assert simulated(CONTRACT, ORDERS.text).broken(framed(body)) == [["malformed"]]


def shown(text, body, promised=CONTRACT):
    place = root([("1.0.0", model(promised).topics[0])])
    return FORMAT.display(body, FORMAT.parse_schema(text, None).branches[0], place, "")


def test_a_record_is_shown_as_plain_data_without_its_classified_values():
    members = {"card": "4111", "placed": {"seconds": 1}, "coupon": {"value": "X"}, "extras": {7: {"sku": "s"}}}
    assert shown(ORDERS.text, order(**members).SerializeToString() + b"\x78\x01") == {
        **dict.fromkeys(("address", "points", "weight", "parent")),
        "id": "a",
        "status": "OPEN",
        "lines": [],
        "extras": {"7": {"sku": "s", "count": 0}},
        "placed": "1970-01-01T00:00:01.000000Z",
        "coupon": "X",
        "card": HIDDEN,
        "serial": 0,
        "(field 15)": HIDDEN,
    }
    with pytest.raises(ValueError, match="not a Protobuf message"):
        shown(ORDERS.text, b"\x0a\x05a")


def test_a_classified_number_stays_hidden_under_a_public_fields_name():
    assert shown(proto3("message M { string id = 8; }"), b"\x42\x011") == {"id": HIDDEN}

"""A `.proto` to a draft that lints clean, and compiles back to the same bytes on the wire."""

import pytest

from gatekeeper.errors import UsageError
from gatekeeper.formats.protobuf.format import FORMAT
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.formats.protobuf.schema.compatibility import conflicts
from gatekeeper.formats.protobuf.schema.compiler import proto_text
from gatekeeper.importers.protobuf.files import with_imports
from gatekeeper.importers.protobuf.schema import protobuf_draft
from gatekeeper.importers.render import render
from tests.formats.protobuf.test_schemas import EDITION, PROTO2, PROTO3
from tests.support.contracts import linted
from tests.support.protobuf import INCLUDES, Generated, as_base64, framed, proto3, protoc, simulated

SCALARS = "double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes"
BUILT_IN = {
    "google.protobuf": "Timestamp Duration Any Struct Empty StringValue BytesValue UInt64Value FloatValue BoolValue",
    "google.type": "Money Date TimeOfDay DayOfWeek",
    "confluent.type": "Decimal",
}
TYPES = [*SCALARS.split(), "Status", "Part", "Node", "Nothing"]
TYPES += [f"{package}.{name}" for package, names in BUILT_IN.items() for name in names.split()]
SHAPES = ["{} f{n} = {n};", "optional {} f{n} = {n};", "repeated {} f{n} = {n};", "map<sint64, {}> f{n} = {n};"]
FIELDS = [(shape, type_) for shape in [*SHAPES, "oneof o{n} {{ {} f{n} = {n}; }}"] for type_ in TYPES]
EVERYTHING = proto3(
    "package shop.v1; message All { reserved 900, 902 to 905; reserved 'gone'; "
    + " ".join(shape.format(type_, n=n) for n, (shape, type_) in enumerate(FIELDS, 1))
    + " message Part { bool on = 1; } } message Node { repeated Node next = 1; All top = 2; } message Nothing {}"
    + " enum Status { option allow_alias = true; NO = 0; NULL = 1; TRUE = 1; Y = -4; reserved 9 to max; }",
    [
        *(f"google/protobuf/{name}" for name in ("timestamp", "duration", "any", "struct", "empty", "wrappers")),
        *(f"google/type/{name}" for name in ("money", "date", "timeofday", "dayofweek")),
        "confluent/type/decimal",
    ],
)


def drafted(text, **choices):
    result = linted(render(protobuf_draft(text, **choices)))
    assert [str(each) for each in result.findings] == []
    return result.contract.topics[0]


def declared(message):
    return (
        [
            (
                (each.name, each.number, each.type, each.is_repeated, each.has_presence),
                (each.message_type or each.enum_type) and (each.message_type or each.enum_type).full_name,
                each.enum_type and [(value.name, value.number) for value in each.enum_type.values],
                each.message_type and each.message_type.GetOptions().map_entry and declared(each.message_type),
            )
            for each in message.DESCRIPTOR.fields
        ]
        if hasattr(message, "DESCRIPTOR")
        else [(each.name, each.type) for each in message.fields]
    )


@pytest.mark.parametrize("is_text", [True, False])
def test_every_type_in_every_place_compiles_back_as_it_was(is_text):
    topic = drafted(EVERYTHING if is_text else as_base64(protoc(EVERYTHING)[-1]))
    before, after = Generated(EVERYTHING), Generated(proto_text(topic))
    for name in ("All", "All.Part", "Node", "Nothing"):
        assert declared(after[f"shop.v1.{name}"]) == declared(before[f"shop.v1.{name}"])
    assert 'reserved 900, 902 to 905;\n  reserved "gone";' in after.text
    assert proto_text(drafted(after.text)) == after.text


def test_every_kind_of_file_gives_a_draft_that_its_own_schema_fits():
    paths = [*(INCLUDES[0] / "google/protobuf").glob("[at]*.proto"), *(INCLUDES[1] / "google").glob("rpc/**/*.proto")]
    texts = [with_imports(path.read_text(encoding="utf-8"), path) for path in paths]
    assert len(texts) > 8
    for text in [PROTO3, PROTO2, EDITION, *(each for each in texts if "\nmessage " in each or each.startswith("{"))]:
        topic = drafted(text)
        branches = {each.full_name: each for each in FORMAT.parse_schema(text, None).branches}
        assert [FORMAT.misfits(each, branches[each.record.full_type_name]) for each in topic.objects] == [[]] * len(
            topic.objects
        )
        assert protoc(proto_text(topic))


EVENTS = proto3(
    """
    package pay;
    // Money arrived.
    message Paid { Money sum = 1; string card = 2 [(confluent.field_meta) = { tags: ["PII"] }]; // Its last digits.
      int32 count = 3 [(buf.validate.field).int32.gt = 0, deprecated = true];
      message Money { int64 cents = 1; } }
    message Refunded { Money sum = 1; }
    message Money { confluent.type.Decimal exact = 1 [(confluent.field_meta) = {
      params: [{ value: "10", key: "precision" }, { value: "2", key: "scale" }] }]; }
    """,
    ["confluent/meta", "confluent/type/decimal", "buf/validate/validate"],
)


def test_a_file_gives_the_messages_that_no_other_holds():
    topic = drafted(EVENTS)
    assert (topic.name, topic.format, [each.event_type for each in topic.objects]) == (
        "pay",
        "protobuf",
        ["Paid", "Refunded"],
    )
    paid, refunded = (each.record for each in topic.objects)
    assert (paid.full_type_name, paid.description) == ("pay.Paid", "Money arrived.")
    assert (paid.at(("card",)).hidden, paid.at(("card",)).description) == (True, "Its last digits.")
    assert paid.at(("count",)).deprecated
    assert str(refunded.at(("sum", "exact")).type) == "decimal(10,2)"
    assert protobuf_draft(EVENTS).left_out == [
        "The rules in the options of pay.Paid.count: buf.validate.field.int32.gt."
    ]


def test_named_messages_are_drafted_even_when_nested_or_alike_in_name():
    topic = drafted(EVENTS, topic="t", messages=["pay.Money", "pay.Paid.Money"])
    assert [(each.name, each.event_type, each.record.full_type_name) for each in topic.objects] == [
        ("t", "Paid_Money", "pay.Paid.Money"),
        ("t", "Money", "pay.Money"),
    ]
    with pytest.raises(UsageError, match=r"has no message pay\.Lost; it has pay\.Paid"):
        protobuf_draft(EVENTS, messages=["pay.Lost"])


def test_types_of_other_packages_keep_their_scopes_in_the_one_file():
    imports = {f"{name}.proto": proto3(f"package {name}; enum State {{ UNKNOWN = 0; }}") for name in "ab"}
    text = bundled(proto3("message M { a.State a = 1; b.State b = 2; }", "ab"), imports)
    compiled = proto_text(drafted(text))
    assert protoc(compiled)
    assert conflicts(compiled, [text]) == []
    assert "the types of the package a move into a message ATypes" in " ".join(protobuf_draft(text).assumed)


def test_a_draft_makes_up_no_address_for_its_server():
    assert "host: ${KAFKA_BOOTSTRAP_SERVERS}" in render(protobuf_draft(proto3("message M { bool on = 1; }")))


def test_a_schema_that_multiplies_or_nests_without_end_gives_a_draft_of_bounded_size():
    chain = " ".join(f"message M{n} {{ M{n + 1} a = 1; repeated M{n + 1} b = 2; }}" for n in range(60))
    text = proto3(chain + " message M60 { bool end = 1; }")
    topic = drafted(text)
    assert len(list(topic.record.walk())) < 2000
    assert conflicts(proto_text(topic), [text]) == []


def test_imports_are_found_from_the_files_folder_and_those_above(tmp_path):
    files = {
        "shop/order.proto": proto3("message Order { Money m = 1; Line l = 2; }", ["common/money", "elsewhere/line"]),
        "shop/line.proto": proto3("message Line { bool on = 1; }"),
        "common/money.proto": proto3("message Money { Unit unit = 1; }", ["common/unit"]),
        "common/unit.proto": proto3("message Unit { string code = 1; }"),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-16")
    order = (files["shop/order.proto"], tmp_path / "shop/order.proto")
    assert drafted(with_imports(*order)).record.find(("m", "unit", "code"))
    (tmp_path / "common/unit.proto").unlink()
    with pytest.raises(
        UsageError, match=r"in common/money.proto: line 3: .* the import common/unit.proto was not found"
    ):
        protobuf_draft(with_imports(*order))


def test_an_event_type_may_have_no_fields():
    text = proto3("message Ping {} message Said { string text = 1; }")
    draft = render(protobuf_draft(text, messages=["Ping", "Said"]))
    assert conflicts(proto_text(drafted(text, messages=["Ping", "Said"])), [text]) == []
    assert simulated(draft, text).broken(framed(b""), framed(b"\x0a"), framed(b"", indexes=b"\2\2")) == [
        [],
        ["malformed"],
        [],
    ]

"""Reading `.proto` text and descriptors. protoc is the oracle."""

import base64
import random

import pytest
from google.protobuf.descriptor_pb2 import DescriptorProto

from gatekeeper.formats.protobuf.format import FORMAT
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.formats.protobuf.schema.compatibility import conflicts
from gatekeeper.formats.protobuf.schema.loader import MAX_SCHEMA_CHARACTERS, load_schema
from tests.support.protobuf import INCLUDES, Generated, as_base64, proto3, protoc

PROTO3 = """\ufeff// A licence.

syntax = 'pro' "to3";
package shop . v1;
import public "google/protobuf/timestamp.proto";
import "google/protobuf/descriptor.proto";
option java_package = "a;b}";
extend google.protobuf.FieldOptions { Limits limits = 50000; }
message Limits { repeated double at = 1; Limits inner = 2; string text = 3; }
/* The order. */
message Order {
  reserved 2, 0x10 to 020, 1000 to max; reserved "gone";
  map<sfixed64, Kind> by_kind = 1;
  message message { enum enum { option allow_alias = true;
    A = 0; B = 0 [deprecated = true]; C = -1; reserved 5 to 7; } }
  optional Order.message.enum map = 3 [(limits) = { at: [1e-3, -inf, .5] inner < text: "}\\"" >, }, deprecated = true];
  oneof _map { .shop.v1.Order parent = 4; google.protobuf.Timestamp at = 5; };
  repeated v1.Kind kinds = 6 [packed = false];;
}
enum Kind { NONE = 0; }
service Shop { rpc Get (Order) returns (stream Order) { option deprecated = true; } }
"""
PROTO2 = """
message Old {
  required bytes data = 1 [default = "\\x00"];
  repeated group Result = 2 { optional Closed state = 3 [default = ON]; }
  oneof one { group Pick = 4 {} }
  extensions 100 to 199, 300;
  enum Closed { ON = 1; }
}
extend Old { optional int32 more = 100; }
"""
EDITION = """
edition = "2023";
option features.field_presence = IMPLICIT;
message New {
  int32 plain = 1;
  int32 kept = 2 [features.field_presence = EXPLICIT];
  int32 needed = 3 [features = { field_presence: LEGACY_REQUIRED }];
  New inner = 4 [features.message_encoding = DELIMITED];
  reserved gone;
}
"""


def meaning(message):
    """All that decides how bytes are read."""
    declared = DescriptorProto()
    message.CopyToProto(declared)
    fields = [
        (
            (each.full_name, each.number, each.type, each.is_repeated, each.is_required, each.is_packed),
            (each.has_presence, each.containing_oneof and each.containing_oneof.name),
            each.message_type and each.message_type.full_name,
            each.enum_type and (each.enum_type.is_closed, [(it.name, it.number) for it in each.enum_type.values]),
        )
        for each in message.fields
    ]
    reserved = [(each.start, each.end) for each in declared.reserved_range], list(declared.reserved_name)
    return fields, reserved, declared.options.map_entry, list(map(meaning, message.nested_types))


def assert_read_as_protoc_does(text, *forms):
    theirs, file = Generated(text), protoc(text)[-1]
    expected = [meaning(theirs[f"{file.package}.{each.name}".lstrip(".")].DESCRIPTOR) for each in file.message_type]
    for form in forms:
        assert list(map(meaning, load_schema(form).top_messages)) == expected


@pytest.mark.parametrize("text", [PROTO3, PROTO2, EDITION], ids=["proto3", "proto2", "edition"])
def test_text_and_descriptors_mean_what_they_do_to_protoc(text):
    line_ends = (text.replace("\n", each) for each in ("\r\n", "\r"))
    assert_read_as_protoc_does(text, text, *line_ends, as_base64(protoc(text)[-1]))


def test_googles_own_files_mean_what_they_do_to_protoc():
    paths = [*(INCLUDES[0] / "google/protobuf").glob("*.proto"), *(INCLUDES[1] / "google").glob("[art]*/*.proto")]
    texts = {f"google/{path.parent.name}/{path.name}": path.read_text(encoding="utf-8") for path in paths}
    assert len(texts) > 50
    for text in texts.values():
        imports = {each.name: texts[each.name] for each in protoc(text)[:-1]}
        assert_read_as_protoc_does(text, bundled(text, imports))


def test_imports_may_be_text_or_descriptors_and_may_import_others():
    money, unit = (
        proto3("package a; message Money { b.Unit unit = 1; }", ["b/unit"]),
        proto3("package b; enum Unit { U = 0; }"),
    )
    text = proto3("message M { a.Money price = 1; }", ["a/money", "validate/only_options"])
    imports = {"a/money.proto": money, "b/unit.proto": as_base64(protoc(unit)[-1])}
    price = load_schema(bundled(text, imports)).top_messages[0].fields[0]
    assert price.message_type.fields[0].enum_type.full_name == "b.Unit"


def test_a_map_that_is_spelled_out_as_javas_client_does_is_a_map():
    entry = "message TagsEntry { option map_entry = true; string key = 1; string value = 2; }"
    spelled = proto3(f"package p; message M {{ repeated .p.M.TagsEntry tags = 1; {entry} message N {{}} }}")
    assert conflicts(spelled, [proto3("message M { map<string, string> tags = 1; }")]) == []
    writer = FORMAT.parse_schema(spelled, None)
    assert [each.full_name for each in writer.branches] == ["p.M", "p.M.N"]
    assert writer.parsed.prefix(writer.branches[1].parsed.descriptor) == b"\4\0\2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it has no message"),
        ("AAAA", "neither a .proto file nor a descriptor"),
        ('{"type": "record"}', "neither a .proto file nor a descriptor"),
        (proto3("message M {\n  string a = 1\n}"), "line 4: expected ';', found '}'"),
        (proto3("message M { string a = 1;"), "line 2: this brace is never closed"),
        (proto3("/* " * 50_000), "this comment is never closed"),
        (proto3("message M { Other a = 1; }"), "line 2: the type Other is not defined"),
        (proto3("message M { x.Y a = 1; }", ["x/y"]), "the import x/y.proto was not found"),
        (proto3("message M { string a = 1; string b = 1; }"), "not valid Protobuf"),
        (proto3("message M { string a = 0; }"), "a whole number from 1 to 536870911"),
        (proto3("message M { string a = " + "9" * 5000 + "; }"), "a whole number from 1 to 536870911"),
        (proto3("message M { map<double, string> a = 1; }"), "map"),
        (proto3("message M { option map_entry = true; } message N { repeated M m = 1; }"), "map"),
        (proto3("message M {" * 5000), "nest more than 64 levels"),
        (proto3("option a = " + "{a" * 5000), "nests more than 64 levels"),
        ('syntax = "proto4";', "is not proto2, proto3"),
        (bundled(proto3("", ["a"]), {"a.proto": proto3("", ["a"])}), "a.proto imports itself"),
        (bundled(proto3("", ["0"]), {f"{n}.proto": proto3("", [str(n + 1)]) for n in range(2000)}), "nest too deeply"),
        (" " * (MAX_SCHEMA_CHARACTERS + 1), "larger than 4 MiB"),
    ],
    ids=lambda each: each[-30:].strip(),
)
def test_a_bad_schema_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        FORMAT.parse_schema(text, None)


def test_an_import_never_reads_a_file(tmp_path, monkeypatch):
    (tmp_path / "near.proto").write_text(proto3("message Near {}"))
    monkeypatch.chdir(tmp_path)
    for name in ("near", tmp_path / "near"):
        with pytest.raises(ValueError, match="was not found"):
            load_schema(proto3("message M { Near near = 1; }", [name]))


def test_a_damaged_schema_is_read_or_refused_and_nothing_else():
    chance, outcomes = random.Random(3), set()
    for _ in range(1500):
        text = chance.choice([PROTO3, PROTO2, EDITION])
        is_text = chance.random() < 0.3
        data = bytearray(text.encode() if is_text else protoc(text)[-1].SerializeToString())
        data[chance.randrange(len(data))] = chance.choice([chance.randrange(256), chance.randrange(20), *b"{};.="])
        try:
            writer = FORMAT.parse_schema(
                data.decode(errors="replace") if is_text else base64.b64encode(data).decode(), None
            )
            outcomes.add(bool(writer.branches))
        except ValueError:
            outcomes.add(False)
    assert outcomes == {True, False}


BEFORE = "enum E { A = 0; B = 1; } message M { int32 n = 1; I i = 2; E e = 3; string s = 4; } message I { I i = 1; }"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("int32 n = 1;", "int64 renamed = 1; bool added = 9;", None),
        ("string s = 4;", "oneof o { string s = 4; bool added = 9; }", None),
        ("string s = 4;", "", None),
        ("message M", "message Renamed", None),
        ("B = 1;", "B = 1; C = 2;", None),
        ("int32 n", "sint32 n", "field 1 of M (n) changed from int32 to sint32"),
        ("int32 n", "repeated int32 n", "field 1 of M (n) changed from int32 to repeated int32"),
        ("n = 1", "n = 7", "M.n changed its number from 1 to 7"),
        ("{ I i = 1;", "{ string i = 1;", "field 1 of I (i) changed from message I to string"),
        ("B = 1", "B = 2", "E.B changed its number from 1 to 2"),
        (
            "E e = 3; string s = 4;",
            "oneof o { E e = 3; string s = 4; }",
            "e and s of M share a oneof in only one schema",
        ),
    ],
)
def test_schemas_conflict_where_one_would_misread_the_other(old, new, reason):
    before, after = proto3(BEFORE), proto3(BEFORE.replace(old, new))
    assert conflicts(after, [after, as_base64(protoc(before)[-1])]) == ([reason] if reason else [])


def test_a_schema_that_cannot_be_read_is_a_conflict():
    assert "an earlier schema can't be used" in conflicts(proto3(BEFORE), ["message {"])[0]

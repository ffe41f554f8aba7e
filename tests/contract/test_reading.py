import json
import re

import pytest
from ruamel.yaml import YAML

from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.odcs.custom import SETTINGS
from tests.support.contracts import custom, document, linted, model, prop
from tests.support.tools import ROOT

CLEAN = """\
apiVersion: v3.2.0
kind: DataContract
id: parcels
version: 1.0.0
servers:
  - {server: live, type: kafka, host: kafka, format: avro}
schema:
  - name: Parcel
    physicalName: parcels
    customProperties:
      - {property: gatekeeper.duplicateHorizon, value: 5 min}
    properties:
      - name: country
        logicalType: string
        description: Größe 📦
        unique: true
        enum: [NO, SE]
      - name: grams
        logicalType: integer
        required: true
        logicalTypeOptions: {maximum: 900}
"""
DATA = YAML(typ="safe", pure=True).load(CLEAN)


def edited(old, new):
    assert CLEAN.count(old) == 1
    return CLEAN.replace(old, new)


def found(contract, **variables):
    return [(each.severity, each.code.name, *each.position) for each in linted(contract, **variables).findings]


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "document markers": f"%YAML 1.2\n---\n{CLEAN}...\n",
    "yaml 1.1 directive": f"%YAML 1.1\n---\n{CLEAN}",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "json": json.dumps(DATA),
    "compact json": json.dumps(DATA, separators=(",", ":"), ensure_ascii=False),
    "json with tabs and crlf": json.dumps(DATA, indent="\t").replace("\n", "\r\n"),
    "quoted number": edited("900", '"900"'),
    "quoted flag": edited("required: true", "required: 'True'"),
    "blank name": edited("name: grams", "name: grams\n        physicalName: ''"),
    "type case": edited("integer", "Integer"),
    "unit case": edited("5 min", "5 MIN"),
    "merge key": edited("logicalType: integer", "<<: [&a {logicalType: integer, required: false}, *a]"),
    "split description": edited("Größe 📦", "{purpose: Größe 📦}"),
}


@pytest.mark.parametrize("how", SAVED)
def test_however_a_contract_is_saved_it_means_the_same(how):
    result = linted(SAVED[how])
    assert (result.findings, result.contract) == ([], model(CLEAN))


def test_no_is_text():
    contract = model(edited("unique: true", "physicalType: enum"))
    assert contract.topics[0].record.children[0].type.symbols == ("NO", "SE")


FAULTS = [
    ("id: parcels", "id: parcels\nid: again", "error", "DUPLICATE_KEY", 4, 1, "line 3"),
    ("    physicalName", "\tphysicalName", "error", "YAML_SYNTAX", 9, 1, "tabs"),
    ("Größe", "Size: large", "error", "YAML_SYNTAX", 15, 26, "quote"),
    ("Größe 📦", r'"\d"', "error", "YAML_SYNTAX", 15, 24, "backslash"),
    ("servers:", "<<<<<<< HEAD\nservers:", "error", "YAML_SYNTAX", 6, 1, "merge conflict on line 5"),
    ("Größe 📦", "*missing", "error", "YAML_SYNTAX", 15, 22, "*missing"),
    ("Größe 📦", "&loop [*loop]", "error", "YAML_SYNTAX", 15, 29, "*loop"),
    ("servers:", "---\nservers:", "error", "YAML_SYNTAX", 6, 1, "more than one"),
    ("Größe", "\x07", "error", "ENCODING", 15, 22, "U+0007"),
    ("DataContract", "Deployment", "error", "NOT_ODCS", 2, 7, "the kind is 'Deployment'"),
    ("kind: ", "kind:\xa0", "error", "YAML_SYNTAX", 3, 1, "no-break space on line 2"),
    ("apiVersion", "```yaml\napiVersion", "error", "YAML_SYNTAX", 1, 1, "Markdown"),
    ("v3.2.0", "v2.2.2", "error", "NOT_ODCS", 1, 13, "v3.0"),
    ("v3.2.0", "v3.9.0", "warning", "NONSTANDARD", 1, 13, "newer"),
    ("required:", "requierd:", "warning", "UNKNOWN_KEY", 20, 9, "did you mean 'required'?"),
    ("required:", "nullable:", "warning", "UNKNOWN_KEY", 20, 9, "did you mean 'required'?"),
    ("version: 1.0.0\n", "", "error", "MISSING_KEY", 1, 1, "version"),
    ("id: parcels\n", "", "error", "MISSING_KEY", 1, 1, "id"),
    ("name: grams", "businessName: grams", "error", "MISSING_KEY", 18, 9, "no name"),
    ("required: true", "required: maybe", "error", "INVALID_VALUE", 20, 19, "'maybe'"),
    ("5 min", "soon", "error", "INVALID_VALUE", 11, 56, "duration"),
    ("Name: parcels", "Name: ${TOPIC}", "error", "UNSET_VARIABLE", 9, 19, "--var TOPIC="),
    ("Name: parcels", "Name: ${TOPIC:-}", "error", "INVALID_VALUE", 9, 19, "empty"),
    ("name: grams", "name: ${FIELD:-}", "error", "INVALID_VALUE", 18, 15, "empty"),
    ("1.0.0", "${VERSION:-}", "error", "INVALID_VALUE", 4, 10, "empty"),
    ("1.0.0", "latest", "error", "INVALID_VERSION", 4, 10, "1.0.0"),
    ("1.0.0", "1.10", "warning", "INVALID_VERSION", 4, 10, "1.10.0"),
    ("name: grams", "name: poids-é", "error", "INVALID_NAME", 18, 15, "physicalName: poids_e"),
    ("Name: parcels", "Name: my parcels", "error", "INVALID_NAME", 9, 19, "topic"),
    ("name: grams", "name: country", "error", "DUPLICATE_NAME", 18, 15, "line 13"),
    (", format: avro", "", "warning", "FORMAT", 6, 5, "default is JSON"),
    ("avro", "xml", "error", "FORMAT", 6, 54, "avro, json, protobuf"),
    ("integer", "intger", "error", "UNKNOWN_TYPE", 19, 22, "did you mean 'integer'?"),
    ("logicalType: integer", "physicalType: numeric", "warning", "ASSUMED_TYPE", 19, 23, "decimal(38,9)"),
    (
        "required: true",
        "customProperties: [{property: avroDefault, value: x}]",
        "error",
        "INVALID_DEFAULT",
        20,
        59,
        "'x'",
    ),
    ("duplicateHorizon", "windw", "error", "UNKNOWN_SETTING", 11, 20, "'gatekeeper.window'"),
    ("duplicateHorizon", "meaning", "error", "UNKNOWN_SETTING", 11, 20, "move it to the field"),
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault[3]}-{fault[6]}")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_fault_gets_one_finding_at_its_line_and_column(fault, line_end):
    old, new, severity, code, line, column, words = fault
    result = linted(edited(old, new).replace("\n", line_end))
    (finding,) = result.findings
    assert (finding.severity, finding.code.name, *finding.position) == (severity, code, line, column)
    assert words in str(finding)
    assert (result.contract is None) == (severity == "error")


def test_a_legacy_encoding_is_named_at_its_first_byte():
    assert found(CLEAN.encode("cp1252", "ignore")) == [("error", "ENCODING", 15, 24)]


@pytest.mark.parametrize(
    "text", ["", "hello", "[1]", '{"type": "record", "fields": []}', "dataContractSpecification: 1"]
)
def test_another_kind_of_file_gets_one_error(text):
    assert found(text) == [("error", "NOT_ODCS", 1, 1)]


def nested(levels):
    field = prop("leaf")
    for _ in range(levels - 1):
        field = prop("inner", "object", properties=[field])
    return document(field)


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGE_BOMB = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{l: *a{n}, r: {{<<: *a{n}}}}}\n" for n in range(30))
BEYOND_LIMITS = {
    "oversized": (CLEAN + "#" * 2**21, Code.FILE_TOO_LARGE),
    "aliases": (CLEAN + BOMB, Code.FILE_TOO_LARGE),
    "merges": (CLEAN + MERGE_BOMB, Code.FILE_TOO_LARGE),
    "aliased text": (f"a: &a {'x' * 5000}\nb: [{'*a,' * 1000}]", Code.FILE_TOO_LARGE),
    "flow lists": ("[" * 10**6, Code.FILE_TOO_DEEP),
    "flow mappings": ("{a: " * 10**5, Code.FILE_TOO_DEEP),
    "block lists": ("- " * 10**5, Code.FILE_TOO_DEEP),
    "properties": (nested(33), Code.FILE_TOO_DEEP),
    "type name": (document({"name": "x", "physicalType": f"{'array<' * 500}int{'>' * 500}"}), Code.FILE_TOO_DEEP),
}


@pytest.mark.parametrize("how", BEYOND_LIMITS)
def test_a_file_beyond_the_limits_is_refused(how):
    contract, code = BEYOND_LIMITS[how]
    assert [finding.code for finding in linted(contract).findings] == [code]


def test_32_levels_are_allowed():
    assert found(nested(32)) == []


def test_info_stands_in_with_a_warning():
    text = edited("id: parcels\nversion: 1.0.0", "info: {title: rides, version: 1.4.0, owner: mobility}")
    contract = model(text)
    assert (contract.id, contract.name, str(contract.version), contract.owner) == (
        "rides",
        "rides",
        "1.4.0",
        "mobility",
    )
    assert found(text) == [("warning", "NONSTANDARD", 3, 1)]


def test_later_spellings_are_read_with_a_warning():
    contract = document(prop("at", "timestamp"), apiVersion="v3.0.2", team={"name": "depot"})
    assert [each[:2] for each in found(contract)] == [("warning", "NONSTANDARD")] * 2
    assert model(contract).owner == "depot"


@pytest.mark.parametrize(
    ("team", "owner"),
    [
        ("depot", "depot"),
        ([{"username": "gone", "role": "Owner", "dateOut": "2020-01-01"}, {"username": "a", "role": "Owner"}], "a"),
        ({"name": "depot", "members": [{"username": "a", "role": "Data owner"}]}, "a"),
        (["a", None], "unowned"),
    ],
)
def test_the_owner_is_found_in_any_shape_of_team(team, owner):
    assert model(document(prop("x"), team=team, tags="one", description="Prose")).owner == owner


OBJECT = {"name": "parcels", "properties": [prop("x")]}
ITEMS = {"logicalType": "object", "properties": [prop("a", required=True)]}
SERVER = {"type": "kafka", "format": "json"}


@pytest.mark.parametrize(
    ("loose", "standard"),
    [
        (document(schema=OBJECT), document(schema=[OBJECT])),
        (document(schema={"parcels": {"properties": [prop("x")]}}), document(schema=[OBJECT])),
        (document(schema=[OBJECT | {"properties": {"x": {"logicalType": "string"}}}]), document(schema=[OBJECT])),
        (document(prop("x"), servers={"live": SERVER}), document(prop("x"), servers=[SERVER])),
        (document(prop("x"), servers=SERVER), document(prop("x"), servers=[SERVER])),
        (document(prop("x", "array", items="string")), document(prop("x", "array", items={"logicalType": "string"}))),
        (document(prop("x", "array", items=[ITEMS])), document(prop("x", "array", items=ITEMS))),
        (document(prop("x", "array", properties=ITEMS["properties"])), document(prop("x", "array", items=ITEMS))),
        (document(prop("x", "map", properties=ITEMS["properties"])), document(prop("x", "map", map={"value": ITEMS}))),
        *(
            (document(prop("x"), customProperties=written), document(prop("x"), settings={"unknownFields": "reject"}))
            for written in ({"gatekeeper.unknownFields": "reject"}, custom(unknownFields="reject")[0])
        ),
    ],
)
def test_a_loose_shape_with_one_meaning_is_read_with_a_warning(loose, standard):
    assert [each[:2] for each in found(loose)] == [("warning", "NONSTANDARD")]
    assert model(loose).topics == model(standard).topics


def test_variables_resolve_only_where_the_value_is_used():
    sql = {"type": "sql", "query": "SELECT COUNT(*) FROM ${object} WHERE x = '${BAD}'", "mustBe": 0}
    servers = [{"type": "kafka", "format": "avro", "host": "${HOST}", "topic": "${UNUSED}"}]
    contract = document(prop("x", description="${PROSE}"), topic="${A}.${B:-b}", quality=[sql], servers=servers)
    result = linted(contract, A="a", BAD="z", HOST="secret")
    assert (result.findings, result.variables) == ([], {"A": "a", "BAD": "z"})
    assert result.contract.topics[0].name == "a.b"


def test_the_topic_is_the_physical_name_else_the_servers_else_the_name():
    def topics(*objects):
        servers = [SERVER | {"topic": "served"}]
        return [topic.name for topic in model(document(schema=list(objects), servers=servers)).topics]

    assert topics(OBJECT | {"physicalName": "stated"}) == ["stated"]
    assert topics(OBJECT) == ["served"]
    assert topics(OBJECT, OBJECT | {"name": "other"}) == ["parcels", "other"]


def test_servers_that_disagree_on_the_topic_get_a_warning():
    contract = document(schema=[OBJECT], servers=[SERVER | {"topic": "a"}, SERVER | {"topic": "b"}])
    (finding,) = linted(contract).findings
    assert "the first, 'a', is used" in finding.message


def test_a_fields_wire_name_is_its_physical_name():
    assert list(model(document(prop("Unit price", physicalName="price"))).topics[0].record.by_name) == ["price"]


def test_the_format_is_the_kafka_servers_else_avro():
    assert model(document(prop("any name"), servers=[SERVER])).topics[0].format == "json"
    assert model(document(prop("x"), servers=[{"type": "s3", "format": "json"}])).topics[0].format == "avro"


def test_the_nearest_setting_wins():
    objects = [OBJECT, OBJECT | {"name": "other", "customProperties": custom(unknownFields="allow", changelog=False)}]
    settings = {"unknownFields": "reject", "changelog": True, "noticePeriod": "2d", "effectiveFrom": "1970-01-02"}
    contract = model(document(schema=objects, settings=settings))
    assert [(each.rejects_unknown_fields, each.changelog) for each in contract.topics] == [(True, True), (False, False)]
    assert (contract.notice_ms, contract.effective_from_ms) == (2 * 86_400_000, 86_400_000)


def test_the_manual_has_a_clean_example_and_every_setting():
    page = (ROOT / "docs/guides/write-a-contract.md").read_text()
    assert found(page.partition("```yaml\n")[2].partition("```")[0]) == []
    reference = (ROOT / "docs/reference/contract-settings.md").read_text()
    rows = re.findall(r"^\| `(gatekeeper\.\w+)` \| (.+?) \|", reference, re.MULTILINE)
    assert dict(rows) == {name: ", ".join(levels) for name, (_, levels) in SETTINGS.items()}


def test_the_reference_has_every_finding_code():
    rows = re.findall(r"^\| `(\w+)` \| (.+) \|$", (ROOT / "docs/reference/findings.md").read_text(), re.MULTILINE)
    assert dict(rows) == {code.name: code.value for code in Code}

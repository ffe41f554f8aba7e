"""However a contract is laid out, an edit adds its own text and keeps the rest."""

import io
import json

import pytest
from ruamel.yaml import YAML
from semver import Version

from gatekeeper.edit.add_rule import add_rule
from gatekeeper.edit.document import EditError
from gatekeeper.edit.version import set_version
from tests.edit.support import HEAD, ORDERS, added, data, inserted, only_gained_lines, opened

START = HEAD + "schema:\n- name: Parcel\n  properties:\n"
FIELD = "  - name: a\n    logicalType: string\n"
RULE = "    - metric: nullValues\n      mustBe: 0\n"
QUALITY = "    quality:\n" + RULE
FLOW = "{metric: nullValues, mustBe: 0}"
TEXT = "{type: text, description: x}"

LAYOUTS = {
    "no key": (FIELD, FIELD + QUALITY),
    "no final line end": (FIELD[:-1], FIELD + QUALITY[:-1]),
    "comments": (
        FIELD[:-1] + " # own\n      # still\n\n  # next\n",
        FIELD[:-1] + " # own\n      # still\n" + QUALITY + "\n  # next\n",
    ),
    "null": (FIELD + "    quality: # soon\n\n", FIELD + "    quality: # soon\n" + RULE + "\n"),
    "null at the end": (FIELD + "    quality:", FIELD + QUALITY[:-1]),
    "tilde": (FIELD + "    quality: ~\n    tags: []\n", FIELD + QUALITY + "    tags: []\n"),
    "empty": (FIELD + "    quality: []  # soon\n", FIELD + "    quality:  # soon\n" + RULE),
    "comment in brackets": (
        FIELD + "    quality: [ # soon\n      ]\n",
        FIELD + f"    quality: [{FLOW} # soon\n      ]\n",
    ),
    "null before": (FIELD + "    tags:\n# end\n", FIELD + "    tags:\n" + QUALITY + "# end\n"),
    "literal": (
        FIELD + "    description: |\n      # x\n\n",
        FIELD + "    description: |\n      # x\n" + QUALITY + "\n",
    ),
    "kept": (FIELD + "    description: |+\n      x\n\n\n", FIELD + "    description: |+\n      x\n\n\n" + QUALITY),
    "kept, none": (
        FIELD + "    description: >+\n      x\n# c\n",
        FIELD + "    description: >+\n      x\n" + QUALITY + "# c\n",
    ),
    "literal ends the file": (FIELD + "    description: |\n      x", FIELD + QUALITY + "    description: |\n      x"),
    "literal ends the list": (
        FIELD + "    quality:\n    - type: text\n      description: |\n        x",
        FIELD + QUALITY + "    - type: text\n      description: |\n        x",
    ),
    "folded plain": (
        FIELD + "    description: x\n      y\n...\n",
        FIELD + "    description: x\n      y\n" + QUALITY + "...\n",
    ),
    "its own indentation": (
        FIELD + "    quality:\n         -   type: text\n",
        FIELD + "    quality:\n         -   type: text\n         -   metric: nullValues\n             mustBe: 0\n",
    ),
    "flow items": (FIELD + f"    quality:\n    - {TEXT}\n", FIELD + f"    quality:\n    - {TEXT}\n    - {FLOW}\n"),
    "flow list": (FIELD + f"    quality: [ {TEXT} ] # c\n", FIELD + f"    quality: [ {TEXT}, {FLOW} ] # c\n"),
    "flow lines": (
        FIELD + f"    quality: [\n      {TEXT} # a, b\n    ]\n",
        FIELD + f"    quality: [\n      {TEXT}, # a, b\n      {FLOW}\n    ]\n",
    ),
    "trailing comma": (
        FIELD + f"    quality: [\n      {TEXT},\n    ]\n",
        FIELD + f"    quality: [\n      {TEXT},\n      {FLOW},\n    ]\n",
    ),
    "flow field": (
        "  - {name: a, logicalType: string}\n",
        f"  - {{name: a, logicalType: string, quality: [{FLOW}]}}\n",
    ),
    "flow null": (
        "  - {name: a, quality: , logicalType: string}\n",
        f"  - {{name: a, quality: [{FLOW}] , logicalType: string}}\n",
    ),
    "keyed by name": (
        "    a:\n      logicalType: string\n",
        "    a:\n      logicalType: string\n      quality:\n      - metric: nullValues\n        mustBe: 0\n",
    ),
    "unused anchor": (
        FIELD + "    quality: &q\n    - type: text\n",
        FIELD + "    quality: &q\n    - type: text\n" + RULE,
    ),
    "merged": (
        "  - &b {name: b, logicalType: string}\n  - <<: *b\n    name: a\n",
        "  - &b {name: b, logicalType: string}\n  - <<: *b\n    name: a\n" + QUALITY,
    ),
}


@pytest.mark.parametrize(("old", "new"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_rule_is_written_like_its_neighbours_with_any_line_end(old, new):
    for end in ("\n", "\r\n", "\r"):
        edited = added((START + old).replace("\n", end), "metric=nullValues", field="a")
        assert edited == (START + new).replace("\n", end)


def test_mixed_line_ends_stay_and_new_lines_follow_the_nearest():
    crlf = FIELD.replace("\n", "\r\n")
    assert added(START + crlf, "metric=nullValues", field="a") == START + crlf + QUALITY.replace("\n", "\r\n")


def test_an_objects_first_rule_goes_above_its_properties():
    new = added(START + FIELD, "metric=rowCount", "mustBe=5")
    assert new == START.replace("  properties", "  quality:\n  - metric: rowCount\n    mustBe: 5\n  properties") + FIELD


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            "  - &a {name: a, logicalType: string}\n  - {<<: *a, name: b}\n",
            "anchor &a on line 9 is also used on line 10",
        ),
        (FIELD + "    quality: &q []\n  - {name: b, logicalType: string, quality: *q}\n", "anchor &q on line 11"),
        (
            f"  - {{name: b, logicalType: string, quality: &q [{TEXT}]}}\n{FIELD}    quality: *q\n",
            r"alias \*q on line 12",
        ),
        (
            f"  - &b {{name: b, logicalType: string, quality: [{TEXT}]}}\n  - {{<<: *b, name: a}}\n",
            "merge key on line 10",
        ),
        (FIELD.replace("- ", "- &a\n    ") + "- {name: Other, properties: [*a]}\n", "anchor &a on line 9"),
        (FIELD + "    quality:\n      type: text\n", "must first be made a list"),
    ],
)
def test_an_edit_that_would_reach_other_fields_or_lose_rules_is_refused(fields, cause):
    with pytest.raises(EditError, match=cause):
        added(START + fields, "metric=nullValues", field="a", object_name="Parcel")


def test_an_object_that_is_still_empty_takes_a_rule():
    new = added(HEAD + "schema: [{}]", "metric=rowCount", "mustBe=5")
    assert new == HEAD + "schema: [{quality: [{metric: rowCount, mustBe: 5}]}]"


def test_items_that_are_only_implied_have_no_place_for_a_rule():
    with pytest.raises(EditError, match=r"a\[\] is only implied"):
        added(START + "  - {name: a, physicalType: array<int>}\n", "minimum=1", field="a[]")


def dumped(**indentation):
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False
    yaml.indent(**indentation)
    yaml.dump(data(ORDERS), stream)
    return stream.getvalue()


def with_edits(text):
    document = opened(text)
    for field, words in [
        ("items[].sku", {"validValues": "NO,1", "id": "few"}),
        ("customer.email", {"pattern": r'^\S+: "é" #'}),
        ("customer.id", {"minimum": "0.5"}),
    ]:
        document = add_rule(document, words, None, field).document
    return set_version(document, Version(2)).source


@pytest.fixture(scope="module")
def edited():
    expected = data(ORDERS) | {"version": "2.0.0"}
    *_, customer, items = expected["schema"][0]["properties"]
    rule = {"metric": "invalidValues", "arguments": {"validValues": ["NO", "1"]}, "mustBe": 0}
    items["items"]["properties"][0]["quality"] = [{"id": "few", **rule}]
    customer["properties"][1]["quality"].append(rule | {"arguments": {"pattern": r'^\S+: "é" #'}})
    customer["properties"][0]["logicalTypeOptions"] = {"minimum": 0.5}
    return expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_encoding_and_its_mark_stay(encoding, edited):
    old = "\ufeff# 📦\n" + ORDERS
    new = with_edits(old.encode(encoding)).to_bytes().decode(encoding)
    assert new.startswith("\ufeff# 📦\n")
    assert data(new) == edited


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_json_comes_out_as_its_own_formatter_would_write_it(indent, edited):
    new = with_edits(json.dumps(data(ORDERS), indent=indent)).text
    assert json.loads(new) == edited
    assert new == json.dumps(json.loads(new), indent=indent, ensure_ascii=False)


def test_wide_indentation_is_followed():
    old = dumped(mapping=4, sequence=6, offset=3)
    new = added(old, "pattern=x", field="placed_at")
    assert only_gained_lines(old, new)
    assert sorted(inserted(old, new).split()) == sorted(
        "quality: - metric: invalidValues arguments: pattern: x mustBe: 0".split()
    )
    lines = ["quality:", "   -  metric: invalidValues", "      arguments:", "          pattern: x", "      mustBe: 0"]
    assert "".join(f"{' ' * 12}{line}\n" for line in lines) in new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("version:   '1.0.0'  # was 1.0.0", "version:   '2.0.0'  # was 1.0.0"),
        ('version: "v1.0"', 'version: "v2.0.0"'),
        ("version: 1", "version: 2.0.0"),
        ("version: !!str &v1 1", "version: !!str &v1 2.0.0"),
        ("version: >-\n  1.0.0-rc.1", "version: >-\n  2.0.0"),
        ("info: {title: P, version: 1.0.0}", "info: {title: P, version: 2.0.0}"),
        ("info: {version: 1.0.0}\nversion: 1.0.0", "info: {version: 1.0.0}\nversion: 2.0.0"),
    ],
)
def test_a_version_keeps_its_spelling(old, new):
    old, new = ((START + FIELD).replace("version: 1.0.0", each) for each in (old, new))
    assert set_version(opened(old), Version(2)).source.text == new


def test_a_version_that_is_a_number_in_json_gains_quotes():
    assert set_version(opened('{"version": 1.0}'), Version(2)).source.text == '{"version": "2.0.0"}'


def test_a_version_that_another_value_repeats_by_alias_is_refused():
    with pytest.raises(EditError, match="anchor &v on line 1 is also used on line 2"):
        set_version(opened("version: &v 1.0.0\ntags: [*v]\n"), Version(2))

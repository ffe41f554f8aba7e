"""A change or a removal touches its own text alone, however the contract is laid out."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from gatekeeper.edit.change_rule import change_rule, remove_rule
from gatekeeper.edit.document import EditError
from gatekeeper.edit.statements import statements
from gatekeeper.edit.subject import RuleSubject
from tests.edit.support import HEAD, added, data, opened

FIELD = HEAD + "schema:\n- name: Parcel\n  properties:\n  - name: a\n    logicalType: string\n"


def stated(text, index=0):
    subject = RuleSubject(opened(text), None, "a")
    return subject, [*statements(subject)][index]


@pytest.mark.parametrize(
    ("old", "path", "new"),
    [
        ("a: 1\n# of b\nb: 2 # own\n\n# of c\nc: 3\n", ("b",), "a: 1\n# of b\n\n# of c\nc: 3\n"),
        ("a: 1\r\nb: 2", ("b",), "a: 1"),
        ("a: 1\nb: |\n  x\n\nc: 3\n", ("b",), "a: 1\n\nc: 3\n"),
        ("l:\n- a: 1\n  b: 2\n", ("l", 0, "a"), "l:\n- b: 2\n"),
        ("l:\n- a: 1\n  # of b\n  b: 2\n", ("l", 0, "a"), "l:\n- \n  # of b\n  b: 2\n"),
        ("l:\n  - x # - y\n  # -\n  -\n    z\n  - w\n", ("l", 1), "l:\n  - x # - y\n  # -\n  - w\n"),
        ("a: 1\nl:\n- x\nb: 2\n", ("l", 0), "a: 1\nb: 2\n"),
        ("l: [x, y, z] # c\n", ("l", 0), "l: [y, z] # c\n"),
        ("l: [x, y, z]\n", ("l", 1), "l: [x, z]\n"),
        ("l: { a: 1, b: 2 }\n", ("l", "b"), "l: { a: 1 }\n"),
        ("l: [\n  x, # one\n  y # two\n]\n", ("l", 1), "l: [\n  x # one\n]\n"),
        ("l: [\n  x,\n  y,\n]\n", ("l", 1), "l: [\n  x,\n]\n"),
        ('{\n "a": 1,\n "b": [2],\n "c": 3\n}', ("b", 0), '{\n "a": 1,\n "c": 3\n}'),
    ],
)
def test_a_removal_keeps_the_text_around_it(old, path, new):
    assert opened(old).without(path).source.text == new


_DATA = st.recursive(
    st.sampled_from(["x", "a, b", "two\nlines", "# no", "- 1", None]),
    lambda inner: st.lists(inner, min_size=2, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, min_size=2),
    max_leaves=8,
)


@settings(max_examples=150)
@given(_DATA, st.sampled_from(["block", "flow", "json"]), st.data())
def test_any_entry_can_be_removed_or_set(inner, style, draws):
    whole, text = {"first": "x", "inner": inner}, io.StringIO()
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = style == "flow", 30
    yaml.dump(json.loads(json.dumps(whole)), text)
    document = opened(json.dumps(whole, indent=2) if style == "json" else text.getvalue())
    expected = owner = json.loads(json.dumps(whole))
    path = ["inner"]
    while isinstance(part := owner[path[-1]], list | dict) and draws.draw(st.booleans()):
        owner = part
        path.append(draws.draw(st.sampled_from(range(len(part)) if isinstance(part, list) else sorted(part))))

    if isinstance(owner, dict) and not isinstance(part, list | dict):
        owner[path[-1]] = "new: #1"
        assert data(document.with_value(tuple(path[:-1]), path[-1], "new: #1").source.text) == expected
    del owner[path[-1]]
    assert data(document.without(tuple(path)).source.text) == expected


def test_a_change_keeps_the_comments_and_the_keys_that_words_do_not_say():
    old = FIELD + (
        "    quality:\n"
        "    - metric: invalidValues  # agreed with sales\n"
        "      arguments:\n"
        "        validValues:\n"
        "        - 'a'  # the usual\n"
        "        - b\n"
        "      mustBeLessThan: 5\n"
        "      tags: [sales]\n"
        "      customProperties:\n"
        "      - {property: ticket, value: X-1}\n"
        "      - {property: gatekeeper.window, value: 1h}  # short\n"
    )
    subject, statement = stated(old)
    words = statement.words | {"validValues": "a,c", "gatekeeper.window": "2h", "mustBeLessThan": "9"}

    new = change_rule(subject, statement, words).source.text

    assert new == old.replace("- b\n", "- c\n").replace("1h", '"2h"').replace("Than: 5", "Than: 9")


def test_a_rule_that_an_anchor_shares_is_neither_changed_nor_removed():
    rules = "    quality: &same\n    - {metric: nullValues, mustBe: 0}\n    - {metric: duplicateValues, mustBe: 0}\n"
    subject, statement = stated(FIELD + rules + "  - {name: b, logicalType: string, quality: *same}\n")

    with pytest.raises(EditError, match="the anchor &same"):
        remove_rule(subject, statement)
    with pytest.raises(EditError, match="the anchor &same"):
        change_rule(subject, statement, statement.words | {"severity": "warning"})


def test_a_flag_that_is_false_states_no_rule():
    subject = RuleSubject(opened(FIELD + "    primaryKey: true\n    required: false\n    unique: true\n"), None, "a")
    assert [each.key for each in statements(subject)] == ["unique"]


def test_one_bound_of_odcs_3_0_goes_with_its_flag():
    old = FIELD.replace("v3.2.0", "v3.0.2").replace("string", "integer") + "    logicalTypeOptions: "
    subject, statement = stated(old + "{minimum: 0, exclusiveMinimum: true, maximum: 9}\n")

    assert statement.words == {"exclusiveMinimum": "0", "maximum": "9"}
    assert remove_rule(subject, statement.part_at(statement.nodes[0].position)).source.text == old + "{maximum: 9}\n"


@pytest.mark.parametrize(
    ("words", "written"),
    [
        (["to=people#people.id"], {"relationships": [{"to": "people#people.id"}]}),
        (
            ["maxLength=3", "severity=warning"],
            {
                "quality": [
                    {
                        "type": "sql",
                        "query": "SELECT COUNT(*) FROM {object} WHERE LENGTH({property}) > 3",
                        "mustBe": 0,
                        "severity": "warning",
                        "dimension": "conformity",
                    }
                ]
            },
        ),
    ],
)
def test_add_rule_writes_a_reference_and_a_length_that_only_warns(words, written):
    (field,) = data(added(FIELD, *words, field="a"))["schema"][0]["properties"]
    assert field == {"name": "a", "logicalType": "string"} | written

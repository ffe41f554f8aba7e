"""Edits to contracts that other people wrote, of which some don't compile."""

import copy
from functools import reduce
from operator import getitem

import pytest
from semver import Version

from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.odcs.topics import read_objects
from gatekeeper.edit import splice
from gatekeeper.edit.add_rule import add_rule
from gatekeeper.edit.style import Bare
from gatekeeper.edit.version import set_version
from tests.edit.support import data, only_gained_lines, opened
from tests.support.tools import shared

pytestmark = pytest.mark.slow

# Two files hold over half of the corpus's text. They get one insertion, as each edit parses the file again.
LONG = 20_000


@pytest.fixture(scope="module")
def corpus():
    files = sorted(path for path in shared("corpus/odcs").rglob("*") if path.is_file())
    documents = {path: opened(path.read_bytes()) for path in files}
    return [(name, each, each.source.text, data(each.source.text)) for name, each in documents.items()]


def elements(here, route=("schema",)):
    for index, element in enumerate(here or ()):
        yield (*route, index)
        yield from elements(element.get("properties"), (*route, index, "properties"))


def with_rule(old, route, rule, new):
    """The old data with one more rule: last, or next to last where a block scalar ends the file."""
    expected = copy.deepcopy(old)
    element = reduce(getitem, route, expected)
    rules = element["quality"] = element.get("quality") or []
    rules.insert(reduce(getitem, route, new)["quality"].index(rule), rule)
    return expected


def test_a_rule_is_a_pure_insertion_at_the_first_the_middle_and_the_last_element(corpus):
    count = 0
    for name, document, text, old in corpus:
        routes = list(elements(old.get("schema")))
        for route in {*routes[:1], *routes[len(routes) // 2 :][:1], *routes[-1:]} if len(text) < LONG else routes[-1:]:
            spans = [document.layout.root]
            for step in route:
                spans.append(spans[-1].child(step))
            new = splice.extend(document.layout, spans, "quality", [{"id": "new", "mustBe": Bare("0")}]).text
            assert only_gained_lines(text, new), (name, route)
            found = data(new)
            assert found == with_rule(old, route, {"id": "new", "mustBe": 0}, found), (name, route)
            count += 1
    assert count > 250


def test_the_last_field_takes_a_rule_even_in_a_contract_with_errors(corpus):
    """On a third of the files, as each edit lints twice."""
    with_errors = 0
    for name, document, text, old in corpus[::3]:
        objects = read_objects(document.root) if len(text) < LONG else []
        if not objects or not objects[-1].record.children:
            continue
        chosen, field = objects[-1], objects[-1].record.children[-1]
        words = {"id": "new", "metric": "nullValues", "mustBeLessThan": "77"}
        addition = add_rule(document, words, chosen.topic, show_path(field.path))
        new = addition.document.source.text
        assert [(each.rule.path, each.enforcement) for each in addition.promises] == [(field.path, "judged per window")]
        assert only_gained_lines(text, new), name
        rule = {"id": "new", "rule" if "3.0" in old["apiVersion"] else "metric": "nullValues", "mustBeLessThan": 77}
        found = data(new)
        assert found == with_rule(old, document.path_to(chosen.declarations[field.path].node), rule, found), name
        with_errors += document.linted.contract is None
    assert with_errors


def test_a_bump_changes_the_version_line_alone(corpus):
    for name, document, text, old in corpus:
        if len(text) > LONG:
            continue
        new = set_version(document, Version(77, 0, 0)).source.text
        changed = [b for a, b in zip(text.splitlines(True), new.splitlines(True), strict=True) if a != b]
        assert len(changed) == 1, name
        assert data(new) == old | {"version": "v" * str(old["version"]).startswith("v") + "77.0.0"}, name

"""Whichever parser reads a text, it has the tree, the positions and the errors that the Python parser gives it."""

import json
from random import Random

import pytest

from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.yaml import tree
from tests.support.contracts import document, prop
from tests.support.tools import ROOT

DISPUTED = [
    "a:\nb: 1\n",
    "a: &x:y 1\n",
    "a: [!!str :b]\n",
    "a: |#\n  b\n",
    "a: |\n \n  b\n",
    "a: [?:]\n",
    'a: ["b":c]\n',
    "a: b\tc\n",
    "a: 1\x85b: 2\n",
    "a: 1\u2028b: 2\n",
    "|\n# a\n",
    "%YAML 1.1\n---\na: [b?c]\n",
    'a: "\\ud83d\\ude00"\n',
    "a: [http://b]\n",
]
PIECES = [
    *("a", "b c", "1", "é", "😀", "\xa0", "~", "'a'", '"a"', "''", "[a]", "{a: b}", "a: b\n", "<<: ", "a" * 1022),
    *(": ", ":", ":\n", "- ", "\n", "\n ", "\n  ", "\r\n", " ", ", ", " #a", "|-\n  ", ">\n   ", "|2", "? ", "&a "),
    *("*a", "!!str ", "---", "...", "\\n", "\\/", "\\ ", "\\x41", "\\\n", "\ufeff", *"-,[]{}'\"#|>?!%@\\\t\r\x85"),
]
PLACES = ["@", "a: @", "a:\n  @", "- @", "a: [@]", "{@}", '{"a":@}', "a: |\n@", "a: >\n  b\n@", 'a: "@"', "a: '@'"]


def outcome(parse, text):
    try:
        return parse(text)
    except RefusalError as refusal:
        return str(refusal.finding)


@pytest.mark.parametrize("text", DISPUTED)
def test_the_python_parser_decides_where_the_two_differ(text):
    assert outcome(tree.parse, text) == outcome(tree.parse_in_python, text)


def test_the_parsers_agree_on_random_texts():
    random = Random(1)
    for _ in range(3_000):
        text = random.choice(PLACES).replace("@", "".join(random.choices(PIECES, k=random.randint(1, 5))))
        text += random.choice(["", "\n", "\nz: 1\n"])
        assert outcome(tree.parse, text) == outcome(tree.parse_in_python, text), repr(text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_everyday_contracts_need_no_python_parser(line_end, monkeypatch):
    texts = [(ROOT / "contracts/orders.odcs.yaml").read_text(), json.dumps(document(prop("größe")), indent=1)]
    texts = [text.replace("\n", line_end) for text in texts]
    expected = list(map(tree.parse_in_python, texts))
    monkeypatch.delattr(tree, "parse_in_python")

    assert list(map(tree.parse, texts)) == expected

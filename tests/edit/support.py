"""Edits judged by another reader of YAML than the product's own."""

from ruamel.yaml import YAML

from gatekeeper.contract.yaml.source import decode
from gatekeeper.edit.add_rule import add_rule
from gatekeeper.edit.document import Document
from gatekeeper.edit.words import read_words
from tests.support.tools import ROOT

ORDERS = (ROOT / "contracts/orders.odcs.yaml").read_text()
HEAD = "apiVersion: v3.2.0\nkind: DataContract\nid: parcels\nversion: 1.0.0\nstatus: active\n"


def data(text):
    return YAML(typ="safe").load(text.removeprefix("\ufeff"))


def opened(text):
    return Document(decode(text.encode() if isinstance(text, str) else text), {})


def added(text, *words, field=None, object_name=None):
    return add_rule(opened(text), read_words(list(words)), object_name, field).document.source.text


def inserted(old, new):
    """The one stretch of text that was put in. Fails if anything else differs."""
    start = next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    end = start + len(new) - len(old)
    assert new[:start] + new[end:] == old
    return new[start:end]


def only_gained_lines(old, new):
    remaining = iter(new.splitlines())
    return bool(inserted(old, new)) and all(line in remaining for line in old.splitlines())

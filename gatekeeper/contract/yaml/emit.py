"""A tree as YAML text again, for another program to read.

A scalar keeps its text, and stays quoted or plain, so that program takes `0123` or `yes` as it did before.
"""

import io
import re
import sys
from collections.abc import Iterator

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from gatekeeper.contract.yaml.tree import Mapping, Scalar, Tree


def emit(tree: Tree) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width = sys.maxsize
    start, end = [events.StreamStartEvent(), events.DocumentStartEvent()], events.DocumentEndEvent()
    yaml.emit([*start, *_events(tree), end, events.StreamEndEvent()], text)
    return text.getvalue()


def _events(tree: Tree) -> Iterator[events.Event]:
    if isinstance(tree, Scalar):
        yield _scalar(tree.text, quoted=tree.quoted)
    elif isinstance(tree, Mapping):
        yield events.MappingStartEvent(None, None, implicit=True, flow_style=False)
        for key, value in tree.values.items():
            yield _scalar(key, quoted=not re.fullmatch(r"(?i)(?!(null|true|false|y|n|yes|no|on|off)$)[a-z_]\w*", key))
            yield from _events(value)
        yield events.MappingEndEvent()
    else:
        yield events.SequenceStartEvent(None, None, implicit=True, flow_style=False)
        for item in tree.items:
            yield from _events(item)
        yield events.SequenceEndEvent()


def _scalar(text: str, *, quoted: bool) -> events.ScalarEvent:
    style = '"' if not text.isprintable() else "'" if quoted else None
    return events.ScalarEvent(None, Tag(), (True, True, True), text, style=style)

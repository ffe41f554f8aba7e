"""A draft as YAML that every reader, of YAML 1.1 or 1.2, takes for the same data."""

import io
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, SingleQuotedScalarString

from gatekeeper.contract.model.literals import escape_unprintable
from gatekeeper.contract.odcs.custom import AVRO_HINTS
from gatekeeper.importers.draft import Draft, Element, Remarked, Templated, stated

_INDENT = 2
# Where the reader resolves no variables, so that text needs no protection.
_PROSE = frozenset(
    "description businessName classification tags examples implementation authoritativeDefinitions relationships "
    "team roles support host".split()
)
_VARIABLE_START = re.compile(r"\$(?=\{[A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?\})")
# The standard has no escape. This variable is never read from the environment, so it always gives its default.
_DOLLAR = "${GATEKEEPER_DOLLAR:-$}"
_SURELY_TEXT = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)([^\W\d]|[$^]).*|\d+\.\d+\.\d+", re.IGNORECASE)
_WORD = re.compile(r"[\w.-]{1,30}")


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_number(self, number: Decimal) -> Any:
        """Without an exponent, which YAML 1.1 reads as text in most spellings."""
        text = f"{number:f}"
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in text else 'int'}", text)


_Representer.add_representer(Decimal, _Representer.represent_number)
_Representer.add_representer(type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null"))


def render(draft: Draft) -> str:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.indent(mapping=_INDENT, sequence=2 * _INDENT, offset=_INDENT)
    yaml.width = sys.maxsize
    text = io.StringIO()
    text.writelines(f"# {line}\n" for line in caveats(draft))
    yaml.dump(_node(_document(draft), 0, prose=None), text)
    return text.getvalue()


def flow_text(element: Element) -> str:
    """On one line, for a comment that suggests it."""
    yaml, text, node = YAML(), io.StringIO(), _node(element, 0, prose=None)
    yaml.width = sys.maxsize
    node.fa.set_flow_style()
    yaml.dump(node, text)
    return text.getvalue().strip()


def caveats(draft: Draft) -> Iterator[str]:
    """Where the draft says less, or more, than its source."""
    for title, sentences in (("Left out:", draft.left_out), ("Assumed:", draft.assumed)):
        if sentences:
            yield title
            yield from (
                f"  - {escape_unprintable(' '.join(sentence.split()))}" for sentence in dict.fromkeys(sentences)
            )


def _document(draft: Draft) -> Element:
    top = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": draft.name, "name": None, "version": "1.0.0"}
    header = top | {"status": "active"} | stated(**draft.header)
    service_levels = header.pop("slaProperties", None)
    return stated(**header, schema=draft.objects, slaProperties=service_levels)


def _node(value: Any, column: int, *, prose: bool | None) -> Any:
    """`column` is where the keys or the dashes of this value stand."""
    if isinstance(value, dict):
        mapping = CommentedMap()
        for key, child in value.items():
            name = _text(str(key), one_line=True)
            within = prose if prose is not None else _is_prose(value, key)
            mapping[name] = _node(child, column + _INDENT, prose=within)
            _comment(mapping, name, child, column)
        return mapping
    if isinstance(value, list | tuple):
        sequence = CommentedSeq(_node(child, column + _INDENT, prose=prose) for child in value)
        for index, child in enumerate(value):
            _comment(sequence, index, child, column)
        if len(value) <= 8 and all(_WORD.fullmatch(str(child)) for child in value):
            sequence.fa.set_flow_style()
        return sequence
    if isinstance(value, str):
        return _text(str(value) if prose or isinstance(value, Templated) else _VARIABLE_START.sub(_DOLLAR, value))
    if isinstance(value, float) and math.isfinite(value):
        digits = f"{Decimal(repr(value)):f}"
        return Decimal(digits if "." in digits else f"{digits}.0")
    return value


def _is_prose(element: Element, key: str) -> bool | None:
    """None leaves it to the keys further down. Within a custom property's value, keys are data and decide nothing."""
    if key == "value" and "property" in element:
        name = str(element["property"])
        return name not in AVRO_HINTS and not name.startswith(("gatekeeper.", "avro", "protobuf"))
    return key in _PROSE or None


def _text(text: str, *, one_line: bool = False) -> Any:
    if text.isprintable():
        return text if _SURELY_TEXT.fullmatch(text) else SingleQuotedScalarString(text)
    lines = text.removesuffix("\n").split("\n")
    is_block = all(line.isprintable() and line == line.rstrip() for line in lines) and lines[-1] and text[0].strip()
    return LiteralScalarString(text) if is_block and not one_line else DoubleQuotedScalarString(text)


def _comment(parent: CommentedMap | CommentedSeq, key: object, child: object, column: int) -> None:
    if isinstance(child, Remarked) and child.remark.strip():
        # YAML forbids control characters even in a comment, and version 1.1 ends a line at some others.
        lines = (escape_unprintable(line) for line in child.remark.splitlines() if line.strip())
        parent.yaml_set_comment_before_after_key(key, before="\n".join(lines), indent=column)

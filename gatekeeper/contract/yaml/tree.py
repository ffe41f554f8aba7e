"""YAML text to a tree with positions, within limits that a hostile file can't get round.

The tree is built from parser events, so depth and alias growth are refused as they happen.
Scalars stay text: what `1.10` or `NO` means depends on where it stands.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.contract.yaml.quick import undisputed_events
from gatekeeper.contract.yaml.source import LINE_END, MAX_FILE_BYTES, position_after

_SCANNING = "while scanning for the next token, "  # Says nothing that helps.
# The scanner lets the last three out for an unknown %YAML version and for escapes beyond Unicode.
_PARSER_FAULTS = (YAMLError, AssertionError, ValueError, OverflowError)
_MAX_DEPTH = 120
_QUICKLY_PARSED_CHARACTERS = 20_000
_MAX_ALIASED_NODES = 100_000
_MAX_ALIASED_CHARACTERS = 2 * MAX_FILE_BYTES


@dataclass(slots=True)
class Scalar:
    position: Position
    text: str
    quoted: bool

    @property
    def is_null(self) -> bool:
        return not self.quoted and self.text in ("", "~", "null", "Null", "NULL")


@dataclass(slots=True)
class Sequence:
    position: Position
    items: list["Tree"]


@dataclass(slots=True)
class Mapping:
    position: Position
    values: dict[str, "Tree"]
    key_positions: dict[str, Position]


Tree = Scalar | Sequence | Mapping


def plain(tree: Tree, *, strip: bool = False) -> Any:
    """As dicts, lists, text and None, with each alias as a copy of its own."""
    if isinstance(tree, Mapping):
        return {key: plain(value, strip=strip) for key, value in tree.values.items()}
    if isinstance(tree, Sequence):
        return [plain(item, strip=strip) for item in tree.items]
    return None if tree.is_null else tree.text.strip() if strip else tree.text


def parse(text: str) -> Tree:
    try:
        return _Builder(undisputed_events(text)).document()
    except (RefusalError, *_PARSER_FAULTS):
        return parse_in_python(text)


def parse_in_python(text: str) -> Tree:
    """It has the last word on what a text means, and on what is wrong with it."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _ShallowScanner
    if len(text) > _QUICKLY_PARSED_CHARACTERS:
        _check_limits(text)
    try:
        return _Builder(yaml.parse(text)).document()
    except MarkedYAMLError as fault:
        mark = fault.problem_mark or fault.context_mark
        message = ", ".join(filter(None, (fault.context, fault.problem))).removeprefix(_SCANNING)
        fix = _syntax_fix(message, text, _position(mark))
        raise RefusalError(_position(mark), Code.YAML_SYNTAX, message, fix) from None
    except ReaderError as fault:
        message = f"the control character U+{fault.character:04X} is not allowed"
        raise RefusalError(position_after(text[: fault.position]), Code.ENCODING, message, "remove it") from None
    except _PARSER_FAULTS as fault:
        raise RefusalError(Position(), Code.YAML_SYNTAX, f"the YAML can't be read: {fault}") from None


def _check_limits(text: str) -> None:
    """The C parser reaches the end of a long file far sooner, even of one that it may read differently."""
    try:
        _Builder(YAML(typ="safe").parse(text)).document()
    except RefusalError as refusal:
        if refusal.finding.code in (Code.FILE_TOO_LARGE, Code.FILE_TOO_DEEP):
            raise
    except _PARSER_FAULTS:
        return


def _syntax_fix(message: str, text: str, position: Position) -> str:
    if "'\\t'" in message:
        return "use spaces, not tabs"
    if "unknown escape" in message:
        return "double the backslash, or use single quotes"
    text = LINE_END.sub("\n", text)
    if merge := re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
        return f"resolve the merge conflict on line {position_after(text[: merge.start()]).line}"
    if text.lstrip().startswith("```"):
        return "remove the Markdown fence around the contract"
    if space := re.search(r"^[ -]*(\w+:)?\xa0", text, re.MULTILINE):
        return f"replace the no-break space on line {position_after(text[: space.start()]).line}"
    if "mapping values are not allowed" in message:
        return f"check the indentation, or quote a value on line {position.line} that holds ': '"
    return "check the indentation and quotes"


class _ShallowScanner(Scanner):
    """The scanner reads ahead of the parser, at a cost that grows with the square of the open brackets."""

    def fetch_flow_collection_start(self, *token: Any, **options: Any) -> None:
        _check_depth(self.flow_level, _position(self.reader.get_mark()))
        super().fetch_flow_collection_start(*token, **options)


def _position(mark: Any) -> Position:
    return Position(mark.line + 1, mark.column + 1) if mark else Position()


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self._events = stream
        self._anchors: dict[str, Tree] = {}
        self._aliased_nodes = 0
        self._aliased_characters = 0

    def document(self) -> Tree:
        found = []
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                tree = self._tree(event, 0)
                if not (isinstance(tree, Scalar) and tree.is_null):
                    found.append(tree)
            if len(found) > 1:
                message = "the file holds more than one YAML document"
                raise RefusalError(found[1].position, Code.YAML_SYNTAX, message, "keep one contract to a file")
        return found[0] if found else Scalar(Position(), "", quoted=False)

    def _tree(self, event: Any, depth: int) -> Tree:
        position = _position(event.start_mark)
        _check_depth(depth, position)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"the alias *{event.anchor} has no anchor that ends above it"
                raise RefusalError(position, Code.YAML_SYNTAX, message, "define the anchor first, or quote the value")
            self._count_expansion(self._anchors[event.anchor], depth, position)
            return self._anchors[event.anchor]
        tree: Tree
        if isinstance(event, events.ScalarEvent):
            # JSON spells an emoji as two escapes, which the parser leaves unpaired.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            tree = Scalar(position, text, quoted=bool(event.style) or str(event.tag).endswith(":str"))
        elif isinstance(event, events.SequenceStartEvent):
            tree = Sequence(position, list(self._children(depth)))
        else:
            tree = _mapping(position, self._children(depth))
        if event.anchor:
            self._anchors[event.anchor] = tree
        return tree

    def _children(self, depth: int) -> Iterator[Tree]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield self._tree(event, depth + 1)

    def _count_expansion(self, tree: Tree, depth: int, alias: Position) -> None:
        _check_depth(depth, alias)
        self._aliased_nodes += 1
        if isinstance(tree, Scalar):
            self._aliased_characters += len(tree.text)
        else:
            for child in tree.items if isinstance(tree, Sequence) else tree.values.values():
                self._count_expansion(child, depth + 1, alias)
        if self._aliased_nodes > _MAX_ALIASED_NODES or self._aliased_characters > _MAX_ALIASED_CHARACTERS:
            message = "aliases expand to over 100,000 values or 4 MiB of text"
            raise RefusalError(alias, Code.FILE_TOO_LARGE, message, "use fewer aliases of aliases")


def _check_depth(depth: int, position: Position) -> None:
    if depth > _MAX_DEPTH:
        message = f"the YAML nests more than {_MAX_DEPTH} levels deep"
        raise RefusalError(position, Code.FILE_TOO_DEEP, message, "flatten it")


def _mapping(position: Position, children: Iterator[Tree]) -> Mapping:
    mapping = Mapping(position, {}, {})
    merged: list[Tree] = []
    for key in children:
        value = next(children)
        if not isinstance(key, Scalar):
            fix = "quote a value that starts with { or ["
            raise RefusalError(key.position, Code.YAML_SYNTAX, "a key must be plain text", fix)
        if key.text == "<<" and not key.quoted:
            merged += value.items if isinstance(value, Sequence) else [value]
        elif key.text in mapping.values:
            message = f"{key.text!r} is already set on line {mapping.key_positions[key.text].line}"
            raise RefusalError(key.position, Code.DUPLICATE_KEY, message, "keep one of the two")
        else:
            mapping.values[key.text] = value
            mapping.key_positions[key.text] = key.position
    for base in merged:
        if not isinstance(base, Mapping):
            raise RefusalError(base.position, Code.YAML_SYNTAX, "<< can only merge mappings")
        for name, value in base.values.items():
            mapping.values.setdefault(name, value)
            mapping.key_positions.setdefault(name, base.key_positions[name])
    return mapping

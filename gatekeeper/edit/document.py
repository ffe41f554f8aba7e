"""A contract's file, and edits to it. Each edit is parsed again and verified before it is returned."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from gatekeeper.contract.model.findings import Finding, RefusalError
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import Context, Node
from gatekeeper.contract.yaml.source import ContractFile, position_after
from gatekeeper.edit import splice
from gatekeeper.edit.layout import Layout, Span
from gatekeeper.edit.style import Data
from gatekeeper.governance.lint.linter import LintResult, lint

T = TypeVar("T")
TreePath = tuple[str | int, ...]
"""Keys and indexes from the top of the document."""


class EditError(Exception):
    """The edit can't be made safely. The message says why."""


class _LenientVariables(dict[str, str]):
    """Variables in which an unset one stands for its own name, so that the rest of a contract can be read."""

    def __missing__(self, name: str) -> str:
        return name


class Document:
    """Raises RefusalError if the text is not YAML. Other errors don't stop an edit."""

    def __init__(self, source: ContractFile, variables: Mapping[str, str]) -> None:
        self.source = source
        self.variables = _LenientVariables(variables)
        self.tree = tree.parse(source.text)

    @cached_property
    def linted(self) -> LintResult:
        return lint(self.source.to_bytes(), self.variables)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.source.text)

    @property
    def root(self) -> Node:
        return Node(Context(self.variables), self.tree, "the contract", self.tree.position)

    @property
    def unset_variables(self) -> set[str]:
        return self.linted.variables.keys() - self.variables.keys()

    def path_to(self, node: Node) -> TreePath | None:
        """None for an element that the reader made up, as it does for `items: string`."""
        return next(_paths(self.tree, node, ()), None)

    def extended(self, path: TreePath, key: str, entries: splice.Entries) -> "Document":
        """With more entries in a list or a mapping, which is made if need be."""
        expected = tree.plain(self.tree)
        owner = _at(expected, path)
        present: Any = owner.get(key) or type(entries)()
        ancestors = self._spans((*path, key))[:-1] if key in owner else self._spans(path)
        if isinstance(present, str) or isinstance(present, list) != isinstance(entries, list):
            shape = "a list, with '- ' before each entry" if isinstance(entries, list) else "a mapping"
            raise EditError(f"{key} on line {self._line(ancestors[-1].child(key))} must first be made {shape}")
        text, place = splice.extend(self.layout, ancestors, key, entries)
        owner[key] = present[:place] + entries + present[place:] if isinstance(entries, list) else present | entries
        return self._verified(text, expected, (*path, key) if ancestors[-1].child(key) else path)

    def with_value(self, path: TreePath, key: str, value: Data) -> "Document":
        """With a key of a mapping set, whether or not it was there."""
        expected = tree.plain(self.tree)
        _at(expected, path)[key] = value
        return self._verified(splice.put(self.layout, self._spans(path), key, value), expected, path)

    def without(self, path: TreePath, *, keeps_comments: bool = False) -> "Document":
        """Less one entry of a list or a mapping, and less that too if nothing else is in it."""
        expected, (*_, parent) = tree.plain(self.tree), self._spans(path[:-1])
        if len(siblings := _at(expected, path[:-1])) == 1:
            return self.without(path[:-1], keeps_comments=keeps_comments)
        if (span := parent.child(path[-1])) is None:
            raise self._inherited(path[-1], parent)
        del siblings[path[-1]]
        text = splice.remove(self.layout, parent, parent.values.index(span), keeps_comments=keeps_comments)
        return self._verified(text, expected, path)

    def renamed(self, path: TreePath, old: str, new: str) -> "Document":
        """With another name for a key of a mapping."""
        expected, (*_, owner), text = tree.plain(self.tree), self._spans(path), self.layout.text
        if not (key := next((each for each in owner.keys if each.text == old), None)):
            raise self._inherited(old, owner)
        _at(expected, path)[new] = _at(expected, path).pop(old)
        return self._verified(text[: key.start] + text[key.start :].replace(old, new, 1), expected, path)

    def at(self, path: TreePath) -> Any:
        """As plain data."""
        return _at(tree.plain(self.tree), path)

    def replaced(self, path: TreePath, old: str, new: str) -> "Document":
        """With part of a scalar replaced, in the same quotes."""
        span, expected, text = self._spans(path)[-1], tree.plain(self.tree), self.layout.text
        before, found, after = text[span.start : span.end].rpartition(old)
        written = before + new + after
        if not found or (self.layout.is_json and not before):
            written = f'"{span.text.replace(old, new)}"'  # It has escapes, or it is a number in JSON.
        _at(expected, path[:-1])[path[-1]] = span.text.replace(old, new)
        return self._verified(text[: span.start] + written + text[span.end :], expected, path)

    def new_findings(self, earlier: "Document") -> list[Finding]:
        return surplus(self.linted.findings, earlier.linted.findings, _identity)

    def check_against(self, earlier: "Document") -> None:
        """Raises EditError for an error that the earlier text didn't have."""
        for finding in self.new_findings(earlier):
            if finding.severity == "error":
                raise EditError(f"the edit would cause the error {finding.code.name}: {finding}")
        for name in sorted(self.unset_variables - earlier.unset_variables):
            raise EditError(f"${{{name}}} is not set; pass --var {name}=..., or export it")

    def _spans(self, path: TreePath) -> list[Span]:
        spans = [self.layout.root]
        for step in path:
            if (span := spans[-1].child(step)) is None:
                raise self._inherited(step, spans[-1])
            if span.kind == "alias":
                raise EditError(
                    f"the alias *{span.text} on line {self._line(span)} shares its text with another place, "
                    "which would change too; write it out there first"
                )
            spans.append(span)
        return spans

    def _inherited(self, key: str | int, owner: Span) -> EditError:
        return EditError(
            f"{key} is inherited through the merge key on line {self._line(owner.child('<<'))}, "
            "and a key of its own would hide what it inherits; write it out there first"
        )

    def _verified(self, text: str, expected: Data, path: TreePath) -> "Document":
        with suppress(RefusalError):
            edited = Document(self.source.with_text(text), self.variables)
            if tree.plain(edited.tree) == expected:
                return edited
        spans = self._spans(path)
        for span in reversed(spans):
            for alias in (each for each in self.layout.root.walk() if each.kind == "alias"):
                if alias.text == span.anchor:
                    raise EditError(
                        f"the anchor &{span.anchor} on line {self._line(span)} is also used on line "
                        f"{self._line(alias)}, so both places would change; give each its own text first"
                    )
        raise EditError(f"the YAML at line {self._line(spans[-1])} is laid out in a way that has to be edited by hand")

    def _line(self, span: Span | None) -> int:
        assert span
        return position_after(self.layout.text[: span.start]).line


def surplus(later: Iterable[T], earlier: Iterable[T], identity: Callable[[T], Hashable]) -> list[T]:
    """What is left of the later items once each earlier one has cancelled its like."""
    known = Counter(map(identity, earlier))
    found = []
    for item in later:
        known[identity(item)] -= 1
        if known[identity(item)] < 0:
            found.append(item)
    return found


def _identity(finding: Finding) -> tuple[object, str]:
    """What stays the same when lines are added above it."""
    return finding.code, re.sub(r"line \d+", "", finding.message)


def _paths(here: tree.Tree, node: Node, path: TreePath) -> Iterator[TreePath]:
    if here is node.tree:
        yield path
    elif isinstance(here, tree.Sequence):
        for index, item in enumerate(here.items):
            yield from _paths(item, node, (*path, index))
    elif isinstance(here, tree.Mapping):
        for key, value in here.values.items():
            # Where entries are keyed by name, the reader makes a copy of each, which stands at its key.
            if here.key_positions[key] == node.position and isinstance(value, tree.Mapping) and node["name"]:
                yield (*path, key)
            yield from _paths(value, node, (*path, key))


def _at(data: Any, path: TreePath) -> Any:
    for step in path:
        data = data[step]
    return data

"""A contract's file, and edits to it that are proved before they are handed over."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from gatekeeper.contract.model.findings import Finding, RefusalError
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import Context, Node
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.edit import splice
from gatekeeper.edit.layout import Layout, Span
from gatekeeper.edit.style import Data
from gatekeeper.governance.lint.linter import LintResult, lint

Route = tuple[str | int, ...]
"""Keys and indexes from the top of the document."""


class EditError(Exception):
    """The edit can't be made safely. The message says why."""


class StandIns(dict[str, str]):
    """Variables in which an unset one stands for its own name, so that the rest of a contract can be read."""

    def __missing__(self, name: str) -> str:
        return name


class Document:
    """Raises RefusalError if the text is not YAML. Other errors don't stop an edit."""

    def __init__(self, source: ContractFile, variables: Mapping[str, str]) -> None:
        self.source = source
        self.variables = StandIns(variables)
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

    def route_to(self, node: Node) -> Route | None:
        """None for an element that the reader made up, as it does for `items: string`."""
        return next(_routes(self.tree, node, ()), None)

    def extended(self, route: Route, key: str, entries: splice.Entries) -> "Document":
        """With more entries in a list or a mapping, which is made if need be."""
        expected = _data(self.tree)
        owner = _at(expected, route)
        present: Any = owner.get(key) or type(entries)()
        ancestors = self._spans((*route, key))[:-1] if key in owner else self._spans(route)
        if isinstance(present, str) or isinstance(present, list) != isinstance(entries, list):
            shape = "a list, with '- ' before each entry" if isinstance(entries, list) else "a mapping"
            raise EditError(f"{key} on line {self._line(ancestors[-1].child(key))} must first be made {shape}")
        text, place = splice.extend(self.layout, ancestors, key, entries)
        owner[key] = present[:place] + entries + present[place:] if isinstance(entries, list) else present | entries
        return self._proved(text, expected, (*route, key) if ancestors[-1].child(key) else route)

    def replaced(self, route: Route, old: str, new: str) -> "Document":
        """With part of a scalar replaced, in the same quotes."""
        span, expected, text = self._spans(route)[-1], _data(self.tree), self.layout.text
        before, found, after = text[span.start : span.end].rpartition(old)
        written = before + new + after
        if not found or (self.layout.is_json and not before):
            written = f'"{span.text.replace(old, new)}"'  # It has escapes, or it is a number in JSON.
        _at(expected, route[:-1])[route[-1]] = span.text.replace(old, new)
        return self._proved(text[: span.start] + written + text[span.end :], expected, route)

    def new_findings(self, earlier: "Document") -> list[Finding]:
        known = Counter(map(_gist, earlier.linted.findings))
        found = []
        for finding in self.linted.findings:
            known[_gist(finding)] -= 1
            if known[_gist(finding)] < 0:
                found.append(finding)
        return found

    def check_against(self, earlier: "Document") -> None:
        """Raises EditError for an error that the earlier text didn't have."""
        for finding in self.new_findings(earlier):
            if finding.severity == "error":
                raise EditError(f"the edit would bring the error {finding.code.name}: {finding}")
        for name in sorted(self.unset_variables - earlier.unset_variables):
            raise EditError(f"${{{name}}} is not set; pass --var {name}=..., or export it")

    def _spans(self, route: Route) -> list[Span]:
        spans = [self.layout.root]
        for step in route:
            if (span := spans[-1].child(step)) is None:
                raise EditError(
                    f"{step} is inherited through the merge key on line {self._line(spans[-1].child('<<'))}, "
                    "and a key of its own would hide what it inherits; write it out there first"
                )
            if span.kind == "alias":
                raise EditError(
                    f"the alias *{span.text} on line {self._line(span)} shares its text with another place, "
                    "which would change too; write it out there first"
                )
            spans.append(span)
        return spans

    def _proved(self, text: str, expected: Data, route: Route) -> "Document":
        with suppress(RefusalError):
            edited = Document(self.source.with_text(text), self.variables)
            if _data(edited.tree) == expected:
                return edited
        spans = self._spans(route)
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
        return self.layout.line_number(span.start)


def _gist(finding: Finding) -> tuple[object, str]:
    """What stays the same when lines are added above it."""
    return finding.code, re.sub(r"line \d+", "", finding.message)


def _routes(here: tree.Tree, node: Node, route: Route) -> Iterator[Route]:
    if here is node.tree:
        yield route
    elif isinstance(here, tree.Sequence):
        for index, item in enumerate(here.items):
            yield from _routes(item, node, (*route, index))
    elif isinstance(here, tree.Mapping):
        for key, value in here.values.items():
            # Where entries are keyed by name, the reader makes a copy of each, which stands at its key.
            if here.key_positions[key] == node.position and isinstance(value, tree.Mapping) and node["name"]:
                yield (*route, key)
            yield from _routes(value, node, (*route, key))


def _data(here: tree.Tree) -> Any:
    """With each alias as a copy of its own, and text exact to the last line end."""
    if isinstance(here, tree.Mapping):
        return {key: _data(value) for key, value in here.values.items()}
    if isinstance(here, tree.Sequence):
        return [_data(item) for item in here.items]
    return None if here.is_null else here.text


def _at(data: Any, route: Route) -> Any:
    for step in route:
        data = data[step]
    return data

"""Typed reads from the YAML tree. A read that fails records a finding and yields nothing."""

import difflib
import json
import re
from collections import abc
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.findings import (
    AlreadyReportedError,
    Code,
    Finding,
    Position,
    RefusalError,
    error,
    warning,
)
from gatekeeper.contract.yaml.tree import Mapping, Scalar, Sequence, Tree, plain
from gatekeeper.contract.yaml.variables import WITHHELD, withheld_error

T = TypeVar("T")

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_JSON_LITERAL = re.compile(r"true|True|TRUE|false|False|FALSE|-?(0|[1-9][0-9]{0,400})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
# What other formats call things, which a search by spelling would not find.
_SYNONYMS = {
    "type": "logicalType",
    "datatype": "logicalType",
    "nullable": "required",
    "isnullable": "required",
    "optional": "required",
    "fields": "properties",
    "columns": "properties",
    "doc": "description",
    "comment": "description",
    "topic": "physicalName",
    "owner": "team",
}
RULES_BELONG = {"quality": "on an object or a property"} | dict.fromkeys(
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern "
    "minItems maxItems uniqueItems".split(),
    "under logicalTypeOptions",
)


@dataclass
class Context:
    """What one reading of a contract is given, and what it collects."""

    variables: abc.Mapping[str, str]
    api_version: tuple[int, int] = (3, 2)
    is_registered: bool = False
    """Whether the text is a registry entry's, which must load even where `lint` has since grown stricter."""
    used_variables: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    withheld: list[Finding] = field(default_factory=list)
    """Uses of variables that the caller didn't name. They count even where other findings are set aside."""


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    if (synonym := _SYNONYMS.get(word.lower(), "")).lower() in by_lower_case and synonym:
        return f"did you mean {synonym!r}?"
    nearest = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1)
    return f"did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


@dataclass(slots=True)  # Never changed, but to freeze it would make it several times as slow to create.
class Node:
    """A place in the contract. It is false when nothing, or null, stands there."""

    context: Context
    tree: Tree | None
    key: str
    position: Position

    def __bool__(self) -> bool:
        return self.tree is not None and not (isinstance(self.tree, Scalar) and self.tree.is_null)

    def __getitem__(self, key: str) -> "Node":
        if isinstance(self.tree, Mapping) and key in self.tree.values:
            child = self.tree.values[key]
            position = child.position if isinstance(child, Scalar) and child.text else self.tree.key_positions[key]
            return Node(self.context, child, key, position)
        return Node(self.context, None, key, self.position)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.tree, Mapping)

    @property
    def is_list(self) -> bool:
        return isinstance(self.tree, Sequence)

    def error(self, code: Code, message: str, fix: str = "") -> None:
        self.context.findings.append(error(self.position, code, message, fix))

    def warn(self, code: Code, message: str, fix: str = "") -> None:
        self.context.findings.append(warning(self.position, code, message, fix))

    def needs_api(self, version: tuple[int, int], what: str) -> None:
        if self.context.api_version < version:
            name = "v{}.{}.0".format(*version)
            self.warn(Code.NONSTANDARD, f"{what} is from ODCS {name}", f"set apiVersion: {name}")

    def names(self) -> list[str]:
        return list(self.tree.values) if isinstance(self.tree, Mapping) else []

    def unknown_keys(self, known: Collection[str]) -> list[str]:
        """Warns of each key that is not known, and returns them."""
        if not isinstance(self.tree, Mapping):
            if self:
                self.error(Code.INVALID_VALUE, f"{self.key} must be a mapping", "write it as key: value lines")
            return []
        unknown = [key for key in self.tree.values if key not in known]
        for key in unknown:
            fix = suggestion(key, known) or "remove it, or move it to customProperties"
            if key in RULES_BELONG:
                fix = f"it is only read {RULES_BELONG[key]}, so move it there"
            message = f"unknown key {key!r} is ignored"
            self.context.findings.append(warning(self.tree.key_positions[key], Code.UNKNOWN_KEY, message, fix))
        return unknown

    def items(self) -> list["Node"]:
        if isinstance(self.tree, Sequence):
            return [Node(self.context, item, self.key, item.position) for item in self.tree.items]
        if self:
            self.error(Code.INVALID_VALUE, f"{self.key} must be a list", "start each entry with '- '")
        return []

    def mappings(self, named_by: str = "") -> list["Node"]:
        """A list's entries. People also write a lone entry without its dash, or key the entries by name."""
        if isinstance(self.tree, Mapping):
            values = self.tree.values
            if all(isinstance(value, Mapping) for value in values.values()):
                if named_by or not values:
                    return self._keyed_entries(self.tree, named_by)
            elif not named_by or named_by in values:
                self.warn(Code.NONSTANDARD, f"{self.key} is read as a list of one entry", "start it with '- '")
                return [self]
        items = self.items()
        for item in items:
            if item and not item.is_mapping:
                item.error(Code.INVALID_VALUE, f"each entry of {self.key} must be a mapping", "use key: value")
        return [item for item in items if item.is_mapping]

    def _keyed_entries(self, tree: Mapping, named_by: str) -> list["Node"]:
        entries = []
        for name, value in tree.values.items():
            assert isinstance(value, Mapping)
            position = tree.key_positions[name]
            values = {named_by: Scalar(position, name, quoted=True), **value.values}
            entry = Mapping(position, values, {named_by: position, **value.key_positions})
            entries.append(Node(self.context, entry, self.key, position))
        if entries:
            self.warn(Code.NONSTANDARD, f"{self.key} should be a list", f"give each entry a {named_by}")
        return entries

    def paragraphs(self) -> str:
        """Prose that may be split into parts, as the standard splits a contract's own description."""
        parts = self.items() if self.is_list else [self[name] for name in self.names()] or [self]
        return "\n\n".join(filter(None, (part.prose() for part in parts)))

    def prose(self) -> str:
        """Text for people, in which ${...} is not a variable."""
        return self.tree.text.strip() if self and isinstance(self.tree, Scalar) else ""

    def verbatim(self) -> str | None:
        """A single value with its spaces, and its variables as they are written."""
        return self.tree.text if self and isinstance(self.tree, Scalar) else None

    def exact_text(self, placeholders: Collection[str] = ()) -> str | None:
        if not self:
            return None
        if not isinstance(self.tree, Scalar):
            self.error(Code.INVALID_VALUE, f"{self.key} must be a single value", "quote it if it is text")
            return None
        try:
            return _VARIABLE.sub(
                lambda found: found[0] if found[1] in placeholders else self._variable(found), self.tree.text
            )
        except KeyError as unset:
            name = unset.args[0]
            self.error(Code.UNSET_VARIABLE, f"${{{name}}} is not set", f"pass --var {name}=VALUE")
            return None
        except RefusalError as withheld:
            self.context.withheld.append(withheld.finding)
            return None

    def _variable(self, found: re.Match[str]) -> str:
        name, default = found.groups()
        if self.context.variables.get(name) == WITHHELD:
            raise RefusalError.of(withheld_error(self.position, name))
        if default is not None and not self.context.variables.get(name):
            return default
        self.context.used_variables[name] = self.context.variables[name]
        return self.context.variables[name]

    def text(self) -> str:
        return (self.exact_text() or "").strip()

    def name(self) -> str:
        """Text that can't be left empty, even by a variable."""
        text = self.exact_text()
        if text is not None and not text.strip():
            self.error(Code.INVALID_VALUE, f"{self.key} is empty", "give it, or its variable, a value")
        return (text or "").strip()

    def unless_blank(self) -> "Node":
        """Spreadsheets and templates write "" for a value that nobody filled in."""
        blank = isinstance(self.tree, Scalar) and not self.tree.text.strip()
        return Node(self.context, None, self.key, self.position) if blank else self

    def word(self) -> str:
        return self.text().lower()

    def parsed(self, parse: Callable[[str], T]) -> T | None:
        text = self.exact_text()
        try:
            return None if text is None else parse(text)
        except ValueError as fault:
            self.error(Code.INVALID_VALUE, f"{self.key}: {fault}")
            return None

    def needed(self, parse: Callable[[str], T]) -> T:
        """A value that its rule can't be read without."""
        if (value := self.parsed(parse)) is None:
            raise AlreadyReportedError
        return value

    def flag(self) -> bool | None:
        return self.unless_blank().parsed(literals.flag)

    def data(self) -> object:
        """The subtree as plain data, with every scalar as text."""
        return self.tree and plain(self.tree, strip=True)

    def json(self) -> object:
        """The subtree as the JSON that it spells."""
        if self.is_mapping:
            return {key: self[key].json() for key in self.names()}
        if self.is_list:
            return [item.json() for item in self.items()]
        if isinstance(self.tree, Scalar) and not self.tree.quoted and _JSON_LITERAL.fullmatch(self.tree.text):
            return json.loads(self.tree.text.lower())
        return self.exact_text()

    def notes(self, without: Collection[str]) -> str:
        """All but the named keys, in a form that is equal however it was spelled."""
        rest = {key: self[key].data() for key in self.names() if key not in without and self[key]}
        return json.dumps(rest, sort_keys=True)

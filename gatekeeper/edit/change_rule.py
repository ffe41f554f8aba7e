"""Changing a rule where it stands, and removing one. Whatever else its entry says stays as it is."""

from typing import Any

from gatekeeper.contract.model.rules import Operator
from gatekeeper.edit.add_rule import add_rule, check_id, check_rules, new_rules
from gatekeeper.edit.document import Document, EditError, TreePath
from gatekeeper.edit.statements import Statement
from gatekeeper.edit.style import Data
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.edit.words import BOUNDS, typed


def remove_rule(subject: RuleSubject, statement: Statement) -> Document:
    """Raises EditError if this contract can't do without it."""
    edited = _without(subject, statement, keeps_comments=False)
    edited.check_against(subject.document)
    return edited


def label_rule(subject: RuleSubject, statement: Statement, labels: dict[str, str]) -> Document:
    """Sets the id, severity and description of any `quality` entry, whatever it demands."""
    old: dict[str, Data] = {key: statement.words[key] for key in labels if key in statement.words}
    if labels.get("id") and labels["id"] != old.get("id"):
        check_id(labels["id"], subject.alone())
    (path,) = statement.paths(subject)
    edited = _patched(subject.document, path, old, {key: text for key, text in labels.items() if text})
    edited.check_against(subject.document)
    return edited


def change_rule(subject: RuleSubject, statement: Statement, words: dict[str, str]) -> Document:
    """Raises UsageError if the request is wrong, and EditError if this contract can't take it."""
    document, before, new = subject.document, subject.alone(), subject.entries(words)
    changed = {key for key in words.keys() | statement.words.keys() if words.get(key) != statement.words.get(key)}
    if not changed:
        return document
    if "id" in changed and "id" in words:
        check_id(words["id"], before)
    path = statement.paths(subject)[0]
    if statement.key == "enum" and changed == {"validValues"}:
        edited = _with_values(subject, path, statement.words, words)
    elif statement.key == "logicalTypeOptions" and changed == {"pattern"}:
        edited = document.with_value(path[:-1], "pattern", words["pattern"])
    elif statement.key == new.key == (old := subject.entries(statement.words)).key:
        if isinstance(old.entries, list) and isinstance(new.entries, list):
            written = _as_written(old.entries[0], statement) if "freshness" in changed else old.entries[0]
            edited = _patched(document, path, written, new.entries[0])
        else:
            edited = _patched(document, path[:-1], old.entries, new.entries)
    else:  # A flag or an option has no severity and no tolerance, so the rule moves under `quality`.
        if statement.key == "enum" and any(set(each.names()) - {"value"} for each in statement.nodes[0].items()):
            raise EditError("the labels or descriptions of its values would be lost, as only `enum` can hold those")
        edited = add_rule(_without(subject, statement, keeps_comments=True), words, *subject.names).document
    edited.check_against(document)
    after = subject.within(edited).alone()
    check_rules(new_rules(after, before), after, new, words)
    return edited


def _without(subject: RuleSubject, statement: Statement, *, keeps_comments: bool) -> Document:
    document = subject.document
    for path in statement.paths(subject):
        document = document.without(path, keeps_comments=keeps_comments)
    return document


def _as_written(entry: Any, statement: Statement) -> Any:
    """A service level may have its unit inside its value, and words don't tell."""
    return entry | {key: statement.nodes[0][key].prose() for key in ("value", "unit")}


def _with_values(subject: RuleSubject, path: TreePath, old: dict[str, str], new: dict[str, str]) -> Document:
    lists: list[Any] = [typed("validValues", each["validValues"], subject.field.type.kind) for each in (old, new)]
    if isinstance(subject.document.at(path)[0], dict):
        lists = [[{"value": value} for value in values] for values in lists]
    return _patched_list(subject.document, path, *lists)


def _patched(document: Document, path: TreePath, old: Any, new: Any) -> Document:
    """Adds before it removes, so that the mapping is never empty."""
    gone, come = old.keys() - new.keys(), new.keys() - old.keys()
    for alike in (set(Operator), set(BOUNDS[:2]), set(BOUNDS[2:])):
        for before, after in zip(gone & alike, (come & alike) - document.at(path).keys(), strict=False):
            document = document.renamed(path, before, after)
            old = {after if key == before else key: value for key, value in old.items()}
    for key in dict.fromkeys([*new, *old]):
        before, after, written = old.get(key), new.get(key), document.at(path).get(key)
        if before == after:
            continue
        if isinstance(written, list) and isinstance(before or after, list):
            document = _patched_list(document, (*path, key), before or [], after or [])
        elif isinstance(written, dict):
            document = _patched(document, (*path, key), before or {}, after or {})
        elif after is not None:
            document = document.with_value(path, key, after)
        elif written is not None:
            document = document.without((*path, key), keeps_comments=True)
    return document


def _patched_list(document: Document, path: TreePath, old: list[Any], new: list[Any]) -> Document:
    """The items that stay keep their order, their comments and their descriptions."""
    known, wanted = {_identity(each): each for each in old}, {_identity(each): each for each in new}
    written = [*map(_identity, document.at(path))]
    for index, name in enumerate(written):
        if name in wanted and known.get(name) != wanted[name] and isinstance(wanted[name], dict):
            document = document.with_value((*path, index), "value", wanted[name]["value"])
    if added := [item for name, item in wanted.items() if name not in written]:
        document = document.extended(path[:-1], str(path[-1]), added)
    for index in reversed(range(len(written))):
        if written[index] in known and written[index] not in wanted:
            document = document.without((*path, index))
    return document


def _identity(item: Any) -> object:
    """Of a custom property, an entry of `enum`, or a bare value."""
    return item.get("property") or item.get("value") if isinstance(item, dict) else item

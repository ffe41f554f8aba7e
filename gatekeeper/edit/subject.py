"""The field or the object that a rule is about, as a contract's file declares it."""

import re

from semver import Version

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.odcs.rules.service_levels import read_service_levels
from gatekeeper.contract.odcs.topics import read_objects, read_topic
from gatekeeper.contract.yaml.node import Node, suggestion
from gatekeeper.edit.document import Document, EditError, TreePath
from gatekeeper.edit.rule_entries import RuleEntries, rule_entries
from gatekeeper.errors import UsageError

_MAX_LISTED = 12


class RuleSubject:
    """Raises UsageError unless the names mean exactly one. With no field's name, it is the object itself."""

    def __init__(self, document: Document, object_name: str | None, field_name: str | None) -> None:
        self.document, self.root = document, document.root
        self.object = _find_object(read_objects(self.root), object_name)
        self.field = _find_field(document, self.object.record, field_name)
        self.is_odcs_3_0 = bool(re.fullmatch(r"v?3(\.0(\.\d+)?)?", self.root["apiVersion"].prose().lower()))
        self.names = object_name, field_name

    @property
    def node(self) -> Node:
        return self.object.declarations[self.field.path].node

    def within(self, document: Document) -> "RuleSubject":
        return RuleSubject(document, *self.names)

    def path_to(self, owner: Node) -> TreePath:
        if (path := self.document.path_to(owner)) is None:
            name = show_path(self.field.path)
            raise EditError(f"{name} is only implied, on line {owner.position.line}; write it out first")
        return path

    def entries(self, words: dict[str, str]) -> RuleEntries:
        # As it is written, so that a variable in the name stays one.
        table = self.object.declarations[()].node["name"].prose() or self.object.topic
        return rule_entries(words, self.field, f"{table}.{show_path(self.field.path)}", odcs_3_0=self.is_odcs_3_0)

    def alone(self) -> DataContract:
        """A contract of this one object, even if the file has errors. It is enough to say what a new rule does."""
        levels, written = read_service_levels(self.root)
        return DataContract("", "", Version(0), "active", "", (read_topic(self.object, levels),), tuple(written))


def _find_object(objects: list[SchemaObject], name: str | None) -> SchemaObject:
    """By its topic, its name or its id. Raises UsageError unless exactly one is meant."""
    names = [each.record.label or each.topic for each in objects]
    found = [each for each in objects if each.event_type == name] or [each for each in objects if each.topic == name]
    found = found or [each for each in objects if name is None or name.lower() in each.names]
    if len(found) == 1:
        return found[0]
    if found:
        choices = names if name is None else [each.table for each in found]
        raise UsageError(f"there are several objects: pass --object with one of {_listed(choices)}")
    if name is None or not names:
        raise UsageError("the contract has no object under schema to add a rule to")
    raise UsageError(f"there is no object {name!r}; {suggestion(name, names) or f'it has {_listed(names)}'}")


def _find_field(document: Document, record: Field, name: str | None) -> Field:
    """The record itself for no name. Raises UsageError."""
    if name is None:
        return record
    fields = {show_path(each.path): each for each in record.walk() if each.path}
    if found := fields.get(name) or (name and record.lookup(name)):
        return found
    deeper = [f"did you mean {path!r}?" for path, each in fields.items() if each.name.lower() == name.lower()]
    hint = deeper[0] if deeper else suggestion(name, fields) or f"it has {_listed(list(fields))}"
    if any(each.code is Code.UNKNOWN_TYPE for each in document.linted.findings):
        hint += " (fields whose type is not known are left out: run gatekeeper lint)"
    raise UsageError(f"{record.label or 'the object'} has no field {name!r}; {hint}")


def _listed(names: list[str]) -> str:
    return first_few(names, _MAX_LISTED) or "none"

"""Adding one rule to a contract."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from semver import Version

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.contract.model.findings import Code, Finding
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.model.rules import PASSING_SEVERITIES, OnlyWritten, Operator, Rule, Window
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.odcs.rules.service_levels import read_service_levels
from gatekeeper.contract.odcs.topics import read_objects, read_topic
from gatekeeper.contract.yaml.node import Node, suggestion
from gatekeeper.edit.document import Document, EditError, surplus
from gatekeeper.edit.rule_entries import RuleEntries, rule_entries
from gatekeeper.edit.style import Data
from gatekeeper.errors import UsageError
from gatekeeper.governance.changes import Bump, required_bump
from gatekeeper.governance.coverage import Promise, promises
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.linter import rule_errors

_MAX_LISTED = 12


@dataclass(frozen=True)
class Addition:
    document: Document
    promises: list[Promise] = field(default_factory=list)
    """Empty if the contract already had the rule, and is as it was."""
    bump: Bump = Bump.NONE
    warnings: list[Finding] = field(default_factory=list)


def add_rule(document: Document, words: dict[str, str], object_name: str | None, field_name: str | None) -> Addition:
    """Raises UsageError if the request is wrong, and EditError if this contract can't take it."""
    root = document.root
    objects = read_objects(root)
    chosen = _find_object(objects, object_name)
    target = _find_field(document, chosen.record, field_name)
    odcs_3_0 = bool(re.fullmatch(r"v?3(\.0(\.\d+)?)?", root["apiVersion"].prose().lower()))
    # As it is written, so that a variable in the name stays one.
    element = f"{chosen.declarations[()].node['name'].prose() or chosen.topic}.{show_path(target.path)}"
    new = rule_entries(words, target, element, odcs_3_0=odcs_3_0)
    owner = root if new.key == "slaProperties" else chosen.declarations[target.path].node
    if not (new := _what_is_missing(new, owner[new.key])).entries:
        return Addition(document)
    before = _alone(root, chosen)
    if "id" in words:
        _check_id(words["id"], before)
    if (path := document.path_to(owner)) is None:
        raise EditError(f"{show_path(target.path)} is only implied, on line {owner.position.line}; write it out first")

    edited = document.extended(path, new.key, new.entries)
    edited.check_against(document)
    after = _alone(edited.root, read_objects(edited.root)[objects.index(chosen)])
    # By what they demand, as a rule that says what another says counts once.
    added = surplus(after.rules, before.rules, lambda rule: (rule.test, rule.severity in PASSING_SEVERITIES))
    if not added:
        if (type_ := str(after.topics[0].record.at(target.path).type)) != str(target.type):
            raise UsageError(f"this only changes the type from {target.type} to {type_}; edit that by hand")
        return Addition(document)
    _check_rules(added, after, new, words)
    return Addition(
        edited,
        [promise for promise in promises(after) if promise.rule in added],
        required_bump(diff(before, after)),
        list(_warnings(edited.new_findings(document))),
    )


def _warnings(findings: list[Finding]) -> Iterator[Finding]:
    for finding in findings:
        if finding.message.startswith("rule: "):
            yield replace(finding, fix="ODCS v3.0 has no other spelling; set apiVersion: v3.1.0 to use metric")
        elif finding.code is not Code.NOT_ENFORCED:  # The rule's promise tells that.
            yield finding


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


def _alone(root: Node, chosen: SchemaObject) -> DataContract:
    """A contract of this one object, even if the file has errors. It is enough to say what a new rule does."""
    levels, written = read_service_levels(root)
    return DataContract("", "", Version(0), "active", "", (read_topic(chosen, levels),), tuple(written))


def _what_is_missing(new: RuleEntries, present: Node) -> RuleEntries:
    if isinstance(new.entries, list):
        written = [each.data() for each in present.mappings()]
        return replace(new, entries=[each for each in new.entries if _stripped(each) not in written])
    for key, value in new.entries.items():
        if present[key].tree is not None and present[key].data() != value:
            raise EditError(
                f"{key} is already {present[key].data() or 'there'}, on line {present[key].position.line}; "
                "add-rule only adds, so change it there"
            )
    return replace(new, entries={key: value for key, value in new.entries.items() if not present[key]})


def _stripped(data: Data) -> Data:
    """As `Node.data` would give it."""
    if isinstance(data, dict):
        return {key: _stripped(value) for key, value in data.items()}
    return [_stripped(item) for item in data] if isinstance(data, list) else data and data.strip()


def _check_id(name: str, contract: DataContract) -> None:
    for rule in contract.rules:
        if rule.id.removeprefix(f"{contract.topics[0].event_type}.") == name:
            advice = "choose another id, or change that rule there"
            if rule.severity in PASSING_SEVERITIES:
                advice = "to promote it, change its severity to error and run gatekeeper edit bump"
            raise EditError(f"the rule {name} already exists, on line {rule.position.line}; {advice}")
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise UsageError(f"the id {name!r} is not valid in ODCS; use only letters, digits, '_' and '-'")


def _check_rules(added: list[Rule], contract: DataContract, new: RuleEntries, words: dict[str, str]) -> None:
    for rule in added:
        if new.key != "quality" and isinstance(rule.test, OnlyWritten):
            raise UsageError(f"this rule could not be enforced: {rule.test.reason}")
        # The default, mustBe=0, suits a count of violations. It would be a trap for a row count or a sum.
        if new.key == "quality" and isinstance(rule.test, Window) and not words.keys() & set(Operator):
            raise UsageError("a row count or an aggregate needs a threshold, such as mustBeGreaterThan=0")
    # Lint stops short of running the rules of a contract that has other errors.
    for finding in rule_errors(replace(contract.topics[0], rules=tuple(added))):
        raise EditError(finding.message)

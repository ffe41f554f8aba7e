"""Adding one rule to a contract."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, Finding
from gatekeeper.contract.model.rules import PASSING_SEVERITIES, OnlyWritten, Operator, Rule, Window
from gatekeeper.contract.yaml.node import Node
from gatekeeper.edit.document import Document, EditError, surplus
from gatekeeper.edit.rule_entries import RuleEntries
from gatekeeper.edit.style import Data
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.errors import UsageError
from gatekeeper.governance.changes import Bump, required_bump
from gatekeeper.governance.coverage import Promise, promises
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.linter import rule_errors


@dataclass(frozen=True)
class Addition:
    document: Document
    promises: list[Promise] = field(default_factory=list)
    """Empty if the contract already had the rule, and is as it was."""
    bump: Bump = Bump.NONE
    warnings: list[Finding] = field(default_factory=list)


def add_rule(document: Document, words: dict[str, str], object_name: str | None, field_name: str | None) -> Addition:
    """Raises UsageError if the request is wrong, and EditError if this contract can't take it."""
    subject = RuleSubject(document, object_name, field_name)
    new = subject.entries(words)
    owner = subject.root if new.key == "slaProperties" else subject.node
    if not (new := _what_is_missing(new, owner[new.key])).entries:
        return Addition(document)
    before = subject.alone()
    if "id" in words:
        check_id(words["id"], before)
    edited = document.extended(subject.path_to(owner), new.key, new.entries)
    edited.check_against(document)
    after = subject.within(edited).alone()
    if not (added := new_rules(after, before)):
        if (type_ := str(after.topics[0].record.at(subject.field.path).type)) != str(subject.field.type):
            raise UsageError(f"this only changes the type from {subject.field.type} to {type_}; edit that by hand")
        return Addition(document)
    check_rules(added, after, new, words)
    return Addition(
        edited,
        [promise for promise in promises(after) if promise.rule in added],
        required_bump(diff(before, after)),
        list(_warnings(edited.new_findings(document))),
    )


def new_rules(later: DataContract, earlier: DataContract) -> list[Rule]:
    """By what they demand, as a rule that says what another says counts once."""
    return surplus(later.rules, earlier.rules, lambda rule: (rule.test, rule.severity in PASSING_SEVERITIES))


def _warnings(findings: list[Finding]) -> Iterator[Finding]:
    for finding in findings:
        if finding.message.startswith("rule: "):
            yield replace(finding, fix="ODCS v3.0 has no other spelling; set apiVersion: v3.1.0 to use metric")
        elif finding.code is not Code.NOT_ENFORCED:  # The rule's promise tells that.
            yield finding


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


def check_id(name: str, contract: DataContract) -> None:
    for rule in contract.rules:
        if rule.id.removeprefix(f"{contract.topics[0].event_type}.") == name:
            advice = "choose another id, or change that rule there"
            if rule.severity in PASSING_SEVERITIES:
                advice = "to promote it, change its severity to error and run gatekeeper edit bump"
            raise EditError(f"the rule {name} already exists, on line {rule.position.line}; {advice}")
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise UsageError(f"the id {name!r} is not valid in ODCS; use only letters, digits, '_' and '-'")


def check_rules(added: list[Rule], contract: DataContract, new: RuleEntries, words: dict[str, str]) -> None:
    for rule in added:
        if new.key != "quality" and isinstance(rule.test, OnlyWritten):
            raise UsageError(f"this rule could not be enforced: {rule.test.reason}")
        # The default, mustBe=0, suits a count of violations. It would be a trap for a row count or a sum.
        if new.key == "quality" and isinstance(rule.test, Window) and not words.keys() & set(Operator):
            raise UsageError("a row count or an aggregate needs a threshold, such as mustBeGreaterThan=0")
    # Lint stops short of running the rules of a contract that has other errors.
    for finding in rule_errors(replace(contract.topics[0], rules=tuple(added))):
        raise EditError(finding.message)

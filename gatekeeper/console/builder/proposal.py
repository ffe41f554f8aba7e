"""What a change would make of a contract, before it is saved."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from gatekeeper.console.builder.form import LABELS_ONLY, RuleForm, Typed
from gatekeeper.console.catalogue import Catalogue
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code
from gatekeeper.edit.add_rule import add_rule
from gatekeeper.edit.change_rule import change_rule, label_rule
from gatekeeper.edit.document import Document, EditError, surplus
from gatekeeper.errors import UsageError
from gatekeeper.governance.changes import ChangeCode
from gatekeeper.governance.coverage import Enforcement, Promise, promises
from gatekeeper.governance.diff.contracts import diff

_OF_THE_SCHEMA = (ChangeCode.FIELD_MADE_OPTIONAL, ChangeCode.TYPE_CHANGED)


@dataclass(frozen=True)
class Proposal:
    before: Document
    after: Document
    catalogue: Catalogue
    """It knows the targets of references."""

    @property
    def is_a_change(self) -> bool:
        return self.after.source != self.before.source

    @property
    def added(self) -> list[Promise]:
        return surplus(self._promises[1], self._promises[0], _meaning)

    @property
    def rule_ids(self) -> set[str]:
        return {each.rule.id for each in self.added}

    @property
    def removed(self) -> list[Promise]:
        return surplus(self._promises[0], self._promises[1], _meaning)

    @property
    def warnings(self) -> list[str]:
        found = [str(each) for each in self.after.new_findings(self.before) if each.code is not Code.NOT_ENFORCED]
        keys = (key for each in self.added if (key := each.rule.foreign_key) and not key.target)
        unknown = "no contract {} is known here; unless the registry has one, this rule will not be enforced"
        twins = (twin for each in self.added if (twin := self.still_blocking(each)))
        found += [f"a record that breaks it is still rejected, as {each.rule.id} demands the same" for each in twins]
        changes = diff(contract_of(self.before), contract_of(self.after))
        found += [f"the schema changes too: {each.message}" for each in changes if each.code in _OF_THE_SCHEMA]
        return [*found, *(unknown.format(key.reference.contract_id) for key in keys)]

    def still_blocking(self, promise: Promise) -> Promise | None:
        """Another that rejects what this one lets pass."""
        test = None if promise.rule.blocks else promise.rule.record_test
        blocking = (each for each in self._promises[1] if each.enforcement is Enforcement.BLOCKED)
        siblings = (each for each in blocking if (each.topic, each.rule.path) == (promise.topic, promise.rule.path))
        return next((each for each in siblings if each.rule.test == test), None)

    @cached_property
    def _promises(self) -> list[list[Promise]]:
        return [promises(self.catalogue.with_references(contract_of(each))) for each in (self.before, self.after)]


def propose(form: RuleForm, typed: Typed, catalogue: Catalogue) -> Proposal:
    """Raises FormError, also for a rule that nothing would enforce."""
    subject, statement, words = form.subject, form.statement, form.words(typed)
    try:
        if not statement:
            edited = add_rule(subject.document, words, *subject.names).document
        elif form.kind is LABELS_ONLY:
            edited = label_rule(subject, statement, {each.name: words.get(each.name, "") for each in form.inputs})
        else:
            edited = change_rule(subject, statement, words)
    except (UsageError, EditError) as fault:
        raise form.blaming(str(fault)) from None
    proposal = Proposal(subject.document, edited, catalogue)
    if not any(each.enforcement is Enforcement.WRITTEN for each in proposal.removed):
        for promise in (each for each in proposal.added if each.enforcement is Enforcement.WRITTEN):
            raise form.blaming(f"this can't be enforced on the topic: {promise.detail}")
    return proposal


def contract_of(document: Document) -> DataContract:
    """The builder opens no file that has errors, and no edit brings one."""
    assert document.linted.contract
    return document.linted.contract


def fingerprint(document: Document) -> str:
    return hashlib.sha256(document.source.to_bytes()).hexdigest()


def _meaning(promise: Promise) -> tuple[object, ...]:
    return promise.topic, promise.rule.test, promise.enforcement, promise.rule.severity

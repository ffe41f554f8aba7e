"""The rules that a field has now, each with the way to edit or remove it."""

from typing import NamedTuple

from gatekeeper.console.builder.form import RuleForm
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.edit.statements import statements
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.governance.coverage import Promise, promises


class PresentRule(NamedTuple):
    promise: Promise
    kind: str = ""
    """Of the form that edits it, if there is one."""
    edited: str = ""
    """The name of its statement."""
    removed: str = ""
    """The name of its own part of that. Empty for what a field's definition implies."""


def present_rules(subject: RuleSubject, contract: DataContract) -> list[PresentRule]:
    stated, found = [*statements(subject)], []
    ids = {rule.id for rule in subject.alone().rules if rule.path == subject.field.path}
    for promise in (it for it in promises(contract) if it.topic in ("", subject.object.topic) and it.rule.id in ids):
        position = promise.rule.position
        if statement := next((each for each in stated if position in each.positions), None):
            form = RuleForm.editing(subject, statement)
            kind = form.kind.name if form else ""
            found.append(PresentRule(promise, kind, statement.name, statement.part_at(position).name))
        else:
            found.append(PresentRule(promise))
    return found

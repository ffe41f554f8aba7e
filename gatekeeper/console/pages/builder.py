"""The rule builder. All that is chosen and typed is in the address, so a draft can be shared and nothing is lost."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from cachetools import LRUCache
from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from semver import Version

from gatekeeper.console.builder import trial
from gatekeeper.console.builder.advice import version_advice
from gatekeeper.console.builder.form import FormError, RuleForm, Typed
from gatekeeper.console.builder.kinds import kinds_for
from gatekeeper.console.builder.present import PresentRule, present_rules
from gatekeeper.console.builder.proposal import Proposal, contract_of, fingerprint, propose
from gatekeeper.console.pages.common import UPLOAD_BYTES, announce, page, typed_text
from gatekeeper.console.sources import as_bar, sources
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.edit.change_rule import remove_rule
from gatekeeper.edit.document import Document, EditError
from gatekeeper.edit.statements import Statement, statements
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.edit.version import set_version
from gatekeeper.errors import UsageError
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.workspace.saving import changed_lines

pages = Blueprint("builder", __name__)

_CHANGED = "The file changed on disk after this page was made, so nothing was saved."
_GONE = "That rule has been changed or removed in the file since this page was made, perhaps by you."
_TRIAL_SECONDS = 120

# A page asks again each second until its trial is done, and to edit a large contract takes about as long.
_proposals, _proposals_lock = LRUCache[tuple[object, ...], Proposal](16), Lock()


@dataclass
class _Draft:
    """A rule that is being added, changed or removed."""

    name: str
    subject: RuleSubject
    form: RuleForm | None
    typed: Typed = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    proposal: Proposal | None = None

    def uses(self, inputs: list[str]) -> bool:
        return any(self.typed.get(name) or name in self.problems for name in inputs)


@pages.route("/edit/<text:name>", methods=["GET", "POST"])
def edit(name: str) -> ResponseReturnValue:
    try:
        document = sources().folder.open(name)
        if not document.linted.contract:
            first = next(each for each in document.linted.findings if each.severity == "error")
            raise EditError(f"it has an error on line {first.position.line}: {first}")
        if "object" not in request.args:
            return page("builder/fields.html", name=name, contract=contract_of(document))
        subject = RuleSubject(document, request.args["object"], request.args.get("field") or None)
    except (UsageError, EditError, RefusalError) as fault:
        return page("builder/unavailable.html", name=name, problem=str(fault)), 409
    if not request.args.keys() & {"kind", "rule", "remove"}:
        return _choose_kind(name, subject)
    draft = _draft(name, subject)
    if request.method == "GET" or not draft.proposal:
        return _show(draft), 200 if request.method == "GET" else 409
    return _save(draft, draft.proposal) if "seen" in request.form else _try_file(draft, draft.proposal)


@pages.post("/edit/<text:name>/version")
def raise_version(name: str) -> ResponseReturnValue:
    document = sources().folder.open(name)
    if request.form["seen"] != fingerprint(document) or not document.linted.contract:
        abort(409, _CHANGED)
    return _write(name, document, document, "versions")


def _choose_kind(name: str, subject: RuleSubject) -> str:
    kinds, rules = kinds_for(subject.field, subject.object.record), _present_rules(subject)
    contract = contract_of(subject.document)
    return page("builder/kinds.html", name=name, contract=contract, subject=subject, rules=rules, kinds=kinds)


def _present_rules(subject: RuleSubject) -> list[PresentRule]:
    return present_rules(subject, sources().catalogue().catalogue.with_references(contract_of(subject.document)))


def _draft(name: str, subject: RuleSubject) -> _Draft:
    wanted = request.args.get("rule") or request.args.get("remove")
    stated = [*statements(subject)]
    if "remove" in request.args:
        stated = [each.part_at(position) for each in stated for position in each.positions]
    statement = next((each for each in stated if each.name == wanted), None)
    draft = _Draft(name, subject, _form(subject, statement))
    if form := draft.form:
        is_filled = "preview" in request.args
        asked = {each.name: typed_text("\n".join(request.args.getlist(each.name))) for each in form.inputs}
        draft.typed = asked if is_filled else form.first_values()
    if request.args.keys() & {"rule", "remove"} and not statement:
        draft.problems[""] = _GONE + " What you typed is below, and would be added as a new rule." * bool(form)
    elif not form or is_filled:
        try:
            draft.proposal = _proposal(draft, statement)
        except FormError as fault:
            draft.problems |= fault.problems
        except EditError as fault:
            draft.problems[""] = str(fault)
    return draft


def _form(subject: RuleSubject, statement: Statement | None) -> RuleForm | None:
    """None for a removal."""
    if "remove" in request.args:
        return None
    if statement:
        return RuleForm.editing(subject, statement) or abort(404, "This rule can be changed only in the YAML.")
    kinds = {each.name: each for each in kinds_for(subject.field, subject.object.record)}
    if kind := kinds.get(request.args.get("kind", "")):
        return RuleForm(kind, subject)
    return None if "rule" in request.args else abort(404, "That kind of rule doesn't fit this field.")


def _proposal(draft: _Draft, statement: Statement | None) -> Proposal:
    document, view = draft.subject.document, sources().catalogue()
    key = sources().folder, draft.name, fingerprint(document), request.query_string
    with _proposals_lock:
        known = _proposals.get(key)
    if known:
        return Proposal(known.before, known.after, view.catalogue)
    if draft.form:
        proposal = propose(draft.form, draft.typed, view.catalogue)
    else:
        assert statement
        proposal = Proposal(document, remove_rule(draft.subject, statement), view.catalogue)
    with _proposals_lock:
        _proposals[key] = proposal
    return proposal


def _show(draft: _Draft, **more: Any) -> str:
    known, name, proposal = sources(), draft.name, draft.proposal
    values: dict[str, Any] = {"advice": None, "on_topic": None, "on_file": None, "file_problem": "", "refusal": ""}
    values["alike"] = []
    if proposal and proposal.is_a_change:
        after, edited = proposal.after, fingerprint(proposal.after)
        values["lines"] = [*changed_lines(proposal.before.source, after.source, name)]
        values["seen"] = fingerprint(proposal.before)
        values["advice"] = known.ask(("advice", name, edited), lambda _: version_advice(known, name, after))
        contract, ids = contract_of(after), proposal.rule_ids
        if known.is_live and (topic := contract.topic(draft.subject.object.topic)):
            values["on_topic"] = known.ask(
                ("trial", topic.name, edited, values["seen"]),
                lambda progress: trial.on_topic(contract, topic, ids, known.settings, as_bar(progress)),
                fresh=_TRIAL_SECONDS,
                usable=_TRIAL_SECONDS,
            )
    if draft.form and not draft.form.statement:
        values["alike"] = [each for each in _present_rules(draft.subject) if each.kind == draft.form.kind.name]
    if draft.form and draft.form.kind.scope == "reference":
        values["targets"] = known.catalogue().catalogue.unique_fields()
    contract = contract_of(draft.subject.document)
    return page("builder/rule.html", name=name, contract=contract, subject=draft.subject, draft=draft, **values | more)


def _try_file(draft: _Draft, proposal: Proposal) -> ResponseReturnValue:
    upload, form = request.files.get("sample"), request.form
    try:
        if not upload or not upload.filename:
            raise UsageError("choose a file first")
        if len(data := upload.read()) > UPLOAD_BYTES:
            raise UsageError(f"it has over {UPLOAD_BYTES // 2**20} MiB; take a part of it")
        trial.require_small_when_unpacked(data, UPLOAD_BYTES)
        options = TextOptions.stated(*(form.get(each) or None for each in ("encoding", "decimal_mark", "date_order")))
        entry = proposal.catalogue.entries.get(contract_of(proposal.before).id)
        registered = entry.registered_versions() if entry else []
        sample = trial.SampleFile(upload.filename, data, options)
        result = trial.on_file(sample, proposal, draft.subject.object.table, registered)
    except UsageError as fault:
        return _show(draft, file_problem=str(fault)), 400
    return _show(draft, on_file=result)


def _save(draft: _Draft, proposal: Proposal) -> ResponseReturnValue:
    if request.form["seen"] != fingerprint(proposal.before):
        return _show(draft, refusal=f"{_CHANGED} Your rule is kept, and is shown against the file as it is now."), 409
    try:
        return _write(draft.name, proposal.before, proposal.after, "promises")
    except (UsageError, EditError) as fault:
        return _show(draft, refusal=f"Nothing was saved: {fault}."), 409


def _write(name: str, before: Document, after: Document, tab: str) -> ResponseReturnValue:
    if version := request.form.get("version"):
        if not Version.is_valid(version):
            raise UsageError(f"{version!r} is not a version")
        after = set_version(after, Version.parse(version))
        after.check_against(before)
    sources().folder.save(name, before, after)
    announce(f"Saved {name}{f' as version {version}' if version else ''}. It takes effect once it is registered")
    return redirect(url_for("contract.show", contract_id=contract_of(after).id, tab=tab, file=name), 303)

"""The earlier version that `edit bump` compares with, chosen as `diff` does, and the next version after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from semver import Version

from gatekeeper.contract.model.contract import DataContract, major_of
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.edit.document import Document, EditError
from gatekeeper.edit.version import needed_version, new_major
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission, baseline_of
from gatekeeper.registry.registrar import Registrar
from gatekeeper.workspace.folder import load_file
from gatekeeper.workspace.git import Revision

# A retired major, an older major's schema, and a schema that doesn't suit those of an adopted subject.
_FIXED_BY_A_NEW_MAJOR = (Code.VERSION_BEHIND, Code.OLD_MAJOR_SCHEMA, Code.INCOMPATIBLE_SCHEMA)


@dataclass(frozen=True)
class BumpPlan:
    contract: DataContract
    baseline: DataContract | None
    version: Version
    reason: str = ""
    """Why the version is not simply the baseline's next."""


def _valid_contract(document: Document) -> DataContract:
    """What has changed can't be known of a contract that has errors."""
    if document.linted.contract:
        return document.linted.contract
    first = next(each for each in document.linted.findings if each.severity == "error")
    if unset := {name for name in document.unset_variables if name.lower() in first.message.lower()}:
        raise _unset(unset)
    raise EditError(f"its changes can't be worked out until it passes lint. Line {first.position.line}: {first}")


def against_registry(document: Document, registry: Registry, remark: Callable[[str], None]) -> BumpPlan:
    contract, registrar = _identified(document), Registrar(registry)
    history = registrar.history(contract.id)
    history.check_readable()
    if not (entry := baseline_of(contract, history)):
        return BumpPlan(contract, None, contract.version)
    if unset := document.unset_variables:
        if missing := unset - entry.variables.keys():
            raise _unset(missing)
        for name in sorted(unset):
            remark(f"note: ${{{name}}} is not set; using {entry.variables[name]!r}, its value in {entry.version}")
        document = Document(document.source, {name: entry.variables[name] for name in unset} | document.variables)
        contract = _valid_contract(document)
    newest = history.releases[-1].contract
    spent = newest.major in history.retirements
    found = _plan(contract, entry.contract, newest, spent)
    submission = Submission(replace(contract, version=found.version), document.source, document.linted.variables)
    try:
        registrar.rehearse(submission)
    except RefusalError as refusal:
        if refusal.finding.code is Code.VARIABLE_CHANGED:
            raise EditError(str(refusal)) from None
        if refusal.finding.code in _FIXED_BY_A_NEW_MAJOR and contract.status != "retired":
            return replace(found, version=new_major(contract, newest, spent), reason=refusal.finding.message)
        remark(f"warning: register will refuse this contract, whatever its version: {refusal}")
    return found


def against_git(document: Document, path: Path, reference: str) -> BumpPlan:
    contract = _identified(document)
    revision = Revision(reference, path.resolve(), document.variables)
    earlier = revision.earlier(path, contract)
    if not earlier:
        return BumpPlan(contract, None, contract.version)
    baseline = _comparable(document, earlier, f"at {reference}")
    others = [each.contract for each in revision.versions(contract.id).values() if each.contract]
    return _plan(contract, baseline, max([baseline, *others], key=lambda each: each.version))


def against_file(document: Document, path: Path) -> BumpPlan:
    contract = _identified(document)
    baseline = _comparable(document, load_file(path, document.variables), f"in {path}")
    return _plan(contract, baseline, baseline)


def _plan(contract: DataContract, baseline: DataContract, newest: DataContract, spent: bool = False) -> BumpPlan:
    version = needed_version(contract, baseline, newest, spent)
    skips = version != contract.version and major_of(version) != baseline.major != newest.major
    return BumpPlan(contract, baseline, version, f"{newest.version} already exists" * skips)


def _identified(document: Document) -> DataContract:
    """An unset variable may stand anywhere but in what says which contract this is."""
    contract, root = _valid_contract(document), document.root
    (root["id"] or root["name"] or root["info"]["title"]).text()
    if unset := root.context.used_variables.keys() & document.unset_variables:
        raise _unset(unset)
    return contract


def _comparable(document: Document, earlier: LintResult, where: str) -> DataContract:
    # A variable that both use changes nothing, whatever its value. One that only one of them uses might.
    if unset := document.unset_variables ^ (earlier.variables.keys() - document.variables.keys()):
        raise _unset(unset)
    if not earlier.contract:
        first = next(each for each in earlier.findings if each.severity == "error")
        raise EditError(
            f"there is nothing to compare it with, because the contract {where} has errors: {first.message}"
        )
    return earlier.contract


def _unset(names: set[str]) -> EditError:
    name = min(names)
    return EditError(f"its version depends on ${{{name}}}, which is not set; pass --var {name}=..., or export it")

"""Pairing each contract with its earlier version: in another file, in git, or in the registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatekeeper.cli.baselines.registrable import refusals
from gatekeeper.cli.contract_files import LoadedContracts, load
from gatekeeper.cli.render.majors import standing_notes
from gatekeeper.cli.render.output import Located
from gatekeeper.cli.submissions import is_given_up, submissions_of
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Finding, RefusalError
from gatekeeper.contract.yaml.variables import UNKNOWN_VALUES
from gatekeeper.governance.bump import version_error
from gatekeeper.governance.changes import Change
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.impact import BrokenProduct
from gatekeeper.governance.lint.registrable import design_errors
from gatekeeper.registry.entries import SUBJECT_PREFIX, contract_subject
from gatekeeper.registry.notice import retire_command
from gatekeeper.registry.planning import baseline_of, registered_version_error
from gatekeeper.registry.references import as_registered, live_versions, unenforced_notes, with_siblings
from gatekeeper.registry.stages import check_stage
from gatekeeper.workspace.folder import load_file
from gatekeeper.workspace.git import Revision

if TYPE_CHECKING:
    from gatekeeper.kafka.consumer_groups import ReadingGroup
    from gatekeeper.registry.client import Registry


VersionCheck = Callable[[DataContract, DataContract, list[Change]], Finding | None]


@dataclass(frozen=True)
class VersionPair:
    file: str
    old: DataContract | None
    new: DataContract
    changes: list[Change]
    version_error: Finding | None
    broken_products: list[BrokenProduct] = field(default_factory=list)
    groups: "list[ReadingGroup]" = field(default_factory=list)
    """Those that read a topic to which it makes a major change."""


@dataclass
class DiffReport:
    findings: list[Located]
    """Errors only: in the files, or in their versions."""
    comparisons: list[VersionPair] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def compare(
        self, file: str, old: DataContract | None, new: DataContract, check: VersionCheck = version_error
    ) -> None:
        changes = diff(old, new) if old else []
        if changes or not old:
            self.findings += [Located(file, each) for each in design_errors(new)]
        if finding := check(old, new, changes) if old else None:
            self.findings.append(Located(file, finding))
        self.comparisons.append(VersionPair(file, old, new, changes, finding))


def between_files(*paths: Path, values: Mapping[str, str]) -> DiffReport:
    loaded = LoadedContracts({str(path): load_file(path, values) for path in paths})
    report = DiffReport(loaded.errors)
    if not report.findings:
        old, new = (loaded.contracts[str(path)] for path in paths)
        report.compare(str(paths[1]), old, new)
    return report


def against_git(paths: list[Path], reference: str, values: Mapping[str, str]) -> DiffReport:
    loaded = load(paths, values)
    revision, report = Revision(reference, paths[0], values), DiffReport(loaded.errors)
    for file, contract in loaded.contracts.items():
        earlier = revision.earlier(Path(file), contract)
        if earlier and (unknown := [each for each in earlier.findings if each.code in UNKNOWN_VALUES]):
            # Taken for a new contract, it would pass whatever has changed.
            report.findings += [Located(f"{reference}:{file}", each) for each in unknown]
            continue
        if earlier and not earlier.contract:
            report.notes.append(f"{file} has errors at {reference}, so there is nothing to compare it with")
        report.compare(file, earlier.contract if earlier else None, contract)
    before = {name: linted for path in paths for name, linted in revision.files_in(path).items()}
    failed = {each.file for each in report.findings}
    report.findings += [each for each in refusals(loaded, before, revision) if each.file not in failed]
    contracts = list(loaded.contracts.values())
    present = {(each.id, each.major) for each in contracts}
    for name, gone in ((name, each.contract) for name, each in before.items() if each.contract):
        if gone.status == "retired" or (gone.id, gone.major) in present:
            continue
        if (is_deleted := revision.is_deleted(name)) or is_given_up(gone, contracts):
            report.notes.append(
                f"{name} was {'deleted' if is_deleted else 'reverted'}; if {gone.id} {gone.version} is "
                f"registered, it stays live until you retire it: {retire_command(gone)}"
            )
    return report


def against_registry(loaded: LoadedContracts, registry: "Registry") -> DiffReport:
    from gatekeeper.registry.store import ContractStore

    report, store = DiffReport(loaded.errors), ContractStore(registry)
    given = {(each.id, each.major) for each in loaded.contracts.values()}
    registry.subjects(SUBJECT_PREFIX)  # It says best what is wrong with a URL.
    siblings = next((each.siblings for each in submissions_of(loaded.files).values()), ())
    versions = with_siblings(siblings, lambda name: live_versions(store.history(contract_subject(name)), now_ms()))
    for file, stated in loaded.contracts.items():
        history = store.history(contract_subject(stated.id))
        try:
            history.check_readable()
            baseline = baseline_of(stated, history)
            contract = as_registered(stated, baseline, versions)
            check_stage(stated, loaded.files[file].source.text, loaded.files[file].variables, baseline, history)
            report.compare(
                file, baseline.contract if baseline else None, contract, partial(registered_version_error, history)
            )
            notes = *standing_notes(contract, history, given), *unenforced_notes(stated, contract)
            report.notes += [f"{file}: {note}" for note in notes]
        except RefusalError as refusal:
            report.findings.append(Located(file, refusal.finding))
    return report

"""The version that an edited file needs, found as `edit bump` finds it."""

from dataclasses import dataclass

from gatekeeper.console.sources import Sources
from gatekeeper.edit.document import Document
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.governance.changes import Bump, Change, required_bump
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.workspace.bump import BumpPlan, against_file, against_git, against_registry


@dataclass(frozen=True)
class VersionAdvice:
    plan: BumpPlan
    where: str
    """The earlier version was looked for."""
    changes: list[Change]
    notes: list[str]

    @property
    def bump(self) -> Bump:
        return required_bump(self.changes)

    @property
    def raises_version(self) -> bool:
        return self.plan.version != self.plan.contract.version


def version_advice(sources: Sources, name: str, document: Document) -> VersionAdvice:
    """Against the registry if it answers, else git's HEAD, else the file as it is on disk. Raises EditError."""
    notes: list[str] = []
    plan, where = _plan(sources, name, document, notes)
    changes = diff(plan.baseline, plan.contract) if plan.baseline else []
    return VersionAdvice(plan, where, sorted(changes, key=lambda each: -each.code.bump), notes)


def _plan(sources: Sources, name: str, document: Document, notes: list[str]) -> tuple[BumpPlan, str]:
    if sources.settings.registry_url:
        try:
            return against_registry(document, sources.settings.connect_registry(), notes.append), "in the registry"
        except UnavailableError as fault:
            notes.append(f"the registered version is unknown, so CI may ask for another number: {fault}")
    path = sources.folder.path_of(name)
    try:
        return against_git(document, path, "HEAD"), "at git's HEAD"
    except UsageError:
        return against_file(document, path), "on disk"

"""Finding and loading the contracts that a command is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import typer

from gatekeeper.cli.render.output import EXIT_FINDINGS, Located, remark, say_findings
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.environment import contract_variables
from gatekeeper.errors import UsageError
from gatekeeper.garbage import rare_collections
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.workspace.folder import files_in, is_other_file, load_file


@dataclass(frozen=True)
class LoadedContracts:
    files: dict[str, LintResult]

    @property
    def findings(self) -> list[Located]:
        return [Located(file, finding) for file, linted in self.files.items() for finding in linted.findings]

    @property
    def errors(self) -> list[Located]:
        return [each for each in self.findings if each.finding.severity == "error"]

    @property
    def contracts(self) -> dict[str, DataContract]:
        return {file: linted.contract for file, linted in self.files.items() if linted.contract}


def variables(assignments: list[str] | None) -> Mapping[str, str]:
    """The values that `--var` gives."""
    given, names = {}, []
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not name:
            raise UsageError(f"--var takes NAME=VALUE or NAME, not {assignment!r}")
        if equals:
            given[name] = value
        else:
            names.append(name)
    return contract_variables(given, names)


@rare_collections()
def load(paths: list[Path], values: Mapping[str, str]) -> LoadedContracts:
    files = {}
    for path in paths:
        if not path.is_dir():
            files[str(path)] = load_file(path, values)
            continue
        for found in files_in(path):
            linted = load_file(found, values)
            if is_other_file(found, linted):
                remark(f"skipped {found}: {linted.findings[0].message}")
            else:
                files[str(found)] = linted
    if not files:
        raise UsageError(f"there is no contract in {', '.join(map(str, paths))}")
    return LoadedContracts(files)


def load_one(path: Path, values: Mapping[str, str]) -> DataContract:
    """Ends the command if the contract has errors."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: name one contract")
    loaded = load([path], values)
    if loaded.errors:
        say_findings(loaded.errors, err=True)
        raise typer.Exit(EXIT_FINDINGS)
    return loaded.contracts[str(path)]

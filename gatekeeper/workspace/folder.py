"""Finding and reading contract files."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

from gatekeeper.contract.model.findings import Code, Position, error
from gatekeeper.contract.yaml.source import MAX_FILE_BYTES
from gatekeeper.errors import UsageError
from gatekeeper.governance.lint.linter import LintResult, lint

_SUFFIXES = (".yaml", ".yml", ".json")


def load_file(path: Path, values: Mapping[str, str]) -> LintResult:
    try:
        with path.open("rb") as file:
            return lint(file.read(MAX_FILE_BYTES + 1), values)
    except FileNotFoundError:
        raise UsageError(f"{path} doesn't exist") from None
    except OSError as fault:
        return LintResult([error(Position(), Code.FILE_UNREADABLE, f"the file can't be read: {fault.strerror}")])


def may_be_contract(relative: PurePath) -> bool:
    hidden = any(part.startswith(".") for part in relative.parts)
    return relative.suffix.lower() in _SUFFIXES and relative.name != "gatekeeper.yaml" and not hidden


def files_in(folder: Path) -> Iterator[Path]:
    for directory, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(directory, name) for name in sorted(names) if may_be_contract(PurePath(name)))


def is_other_file(path: PurePath, linted: LintResult) -> bool:
    """Whether a file that was found in a folder doesn't set out to be a contract."""
    return ".odcs." not in path.name and linted.is_other_format

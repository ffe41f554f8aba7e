"""Contracts as they were at a git revision."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path, PurePosixPath

from semver import Version

from gatekeeper.contract.model.contract import DataContract, major_of
from gatekeeper.contract.yaml.variables import UNKNOWN_VALUES
from gatekeeper.errors import UsageError
from gatekeeper.governance.lint.linter import LintResult, lint
from gatekeeper.workspace.folder import may_be_contract

_CONTRACT_FILES = (":(icase)*.yaml", ":(icase)*.yml", ":(icase)*.json")
_MOST_COMMITS = 200


class Revision:
    def __init__(self, reference: str, near: Path, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._loaded: dict[str, LintResult | None] = {}
        self._root = near if near.is_dir() else near.parent
        if (top := self._run("rev-parse", "--show-toplevel")).returncode:
            cause = top.stderr.decode(errors="replace").partition("\n")[0]
            raise UsageError(f"{near} is not in a readable git repository ({cause})")
        self._root = Path(os.fsdecode(top.stdout).removesuffix("\n"))
        if not (commit := self._git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")):
            raise UsageError(f"git doesn't know {reference!r}; in CI, fetch the branch's history first")
        self._commit = commit.decode().strip()

    def earlier(self, path: Path, contract: DataContract) -> LintResult | None:
        """The contract's own major, wherever it was: files get moved, and copied for a new major."""
        same_file = self._load(self._relative(path))
        was = same_file.contract if same_file else None
        if same_file and (not was or (was.id, was.major) == (contract.id, contract.major)):
            return same_file
        versions = self.versions(contract.id)
        if same_major := [version for version in versions if major_of(version) == contract.major]:
            return versions[max(same_major)]
        if was and was.id == contract.id and was.version > contract.version:  # The file goes back to an older major.
            past = self._past(path, contract.id)
            return next((each for each in past if each.contract and each.contract.major == contract.major), same_file)
        # A second try follows the major that is in effect, and not the one that was rolled back.
        retired = {
            each.contract.major for each in versions.values() if each.contract and each.contract.status == "retired"
        }
        found = [*filter(None, [same_file]), *(versions[each] for each in sorted(versions, reverse=True))]
        past = self._past(path, contract.id) if retired else iter(())
        live = (each for each in chain(found, past) if each.contract and each.contract.major not in retired)
        return next(chain(live, found), None) or self._lacking_variables(contract.id)

    def had_other_major(self, path: Path, contract: DataContract) -> bool:
        return any(each.contract and each.contract.major != contract.major for each in self._past(path, contract.id))

    def _past(self, path: Path, contract_id: str) -> Iterator[LintResult]:
        """The file as that contract, newest first."""
        name = self._relative(path)
        commits = self._git("log", "--first-parent", f"-{_MOST_COMMITS}", "--format=%H", self._commit, "--", name)
        found = (self._load(name, commit) for commit in (commits or b"").decode().split())
        return (each for each in found if each and each.contract and each.contract.id == contract_id)

    def _lacking_variables(self, contract_id: str) -> LintResult | None:
        """A file with that id which can't be read for want of a variable."""
        has_id = re.compile(rf"^\W*id\W+{re.escape(contract_id)}\W*$", re.MULTILINE)
        files = (each for each in self._naming(contract_id) if has_id.search(each.source.text))
        return next((each for each in files if any(found.code in UNKNOWN_VALUES for found in each.findings)), None)

    def files_in(self, path: Path) -> dict[str, LintResult]:
        """The file, or those in the folder, by their names in the repository."""
        listed = self._git("ls-tree", "-rz", "--name-only", self._commit, "--", self._relative(path)) or b""
        names = [name for name in os.fsdecode(listed).split("\0") if name]
        if path.is_dir():
            names = [name for name in names if may_be_contract(PurePosixPath(name).relative_to(self._relative(path)))]
        return {name: linted for name in names if (linted := self._load(name))}

    def is_deleted(self, name: str) -> bool:
        return not (self._root / name).exists()

    def versions(self, contract_id: str) -> dict[Version, LintResult]:
        found = self._naming(contract_id)
        return {each.contract.version: each for each in found if each.contract and each.contract.id == contract_id}

    def _naming(self, contract_id: str) -> list[LintResult]:
        # An id may be spelled with a variable.
        listed = self._git("grep", "-lzF", "-e", contract_id, "-e", "${", self._commit, "--", *_CONTRACT_FILES) or b""
        found = (self._load(name.partition(":")[2]) for name in os.fsdecode(listed).split("\0") if name)
        return list(filter(None, found))

    def _relative(self, path: Path) -> str:
        try:
            return path.resolve().relative_to(self._root.resolve()).as_posix()
        except ValueError:
            raise UsageError(f"{path} is outside the git repository {self._root}") from None

    def _load(self, name: str, commit: str = "") -> LintResult | None:
        if (place := f"{commit or self._commit}:{name}") not in self._loaded:
            data = self._git("cat-file", "blob", place)
            self._loaded[place] = None if data is None else lint(data, self._variables)
        return self._loaded[place]

    def _git(self, *arguments: str) -> bytes | None:
        done = self._run(*arguments)
        return None if done.returncode else done.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(["git", "-C", self._root, *arguments], capture_output=True, check=False)
        except OSError as fault:
            raise UsageError(f"can't run git: {fault.strerror}") from None

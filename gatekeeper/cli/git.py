"""Contracts as they were at a git revision."""

import subprocess
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from gatekeeper.cli.files import may_be_contract
from gatekeeper.contract.model import Contract
from gatekeeper.errors import UsageError
from gatekeeper.review.lint import Linted, lint


class Revision:
    def __init__(self, reference: str, near: Path, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._root = near if near.is_dir() else near.parent
        if (top := self._git("rev-parse", "--show-toplevel")) is None:
            raise UsageError(f"{near} is not in a git repository")
        self._root = Path(top.decode().strip())
        if not (commit := self._git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")):
            raise UsageError(f"git doesn't know {reference!r}; in CI, fetch the branch's history first")
        self._commit = commit.decode().strip()

    def earlier(self, path: Path, contract: Contract) -> Linted | None:
        """The same file, or else the same contract in another: it may have been moved, or copied for a new major."""
        if same_file := self._load(self._relative(path)):
            return same_file
        listed = self._git("grep", "-lzF", "-e", contract.id, self._commit, "--", "*.yaml", "*.yml", "*.json") or b""
        others = (self._load(name.partition(":")[2]) for name in listed.decode(errors="replace").split("\0") if name)
        versions = {
            each.contract.version: each for each in others if each and each.contract and each.contract.id == contract.id
        }
        same_major = [
            version for version, each in versions.items() if each.contract and each.contract.major == contract.major
        ]
        return versions[max(same_major or versions)] if versions else None

    def removed_from(self, folder: Path) -> dict[str, Contract]:
        listed = self._git("ls-tree", "-rz", "--name-only", self._commit, "--", self._relative(folder)) or b""
        names = [name for name in listed.decode(errors="replace").split("\0") if may_be_contract(PurePosixPath(name))]
        gone = {name: self._load(name) for name in names if not (self._root / name).exists()}
        return {name: linted.contract for name, linted in gone.items() if linted and linted.contract}

    def _relative(self, path: Path) -> str:
        try:
            return path.resolve().relative_to(self._root.resolve()).as_posix()
        except ValueError:
            raise UsageError(f"{path} is outside the git repository {self._root}") from None

    def _load(self, name: str) -> Linted | None:
        data = self._git("cat-file", "blob", f"{self._commit}:{name}")
        return None if data is None else lint(data, self._variables)

    def _git(self, *arguments: str) -> bytes | None:
        try:
            done = subprocess.run(["git", "-C", self._root, *arguments], capture_output=True, check=False)
        except OSError as fault:
            raise UsageError(f"can't run git: {fault.strerror}") from None
        return None if done.returncode else done.stdout

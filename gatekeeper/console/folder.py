"""The contract files under the console's PATH. Nothing else is shown or written."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gatekeeper.contract.model.findings import Code, Position, error
from gatekeeper.contract.yaml.source import decode
from gatekeeper.edit.document import Document, EditError
from gatekeeper.errors import UsageError, file_errors
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.workspace.folder import files_in, is_other_file, load_file, may_be_contract
from gatekeeper.workspace.saving import read_for_edit, write_back

_Stamp = tuple[int, ...]
_OUTSIDE = "it is a link to something that is not a contract file in this folder, so the console leaves it alone"


class FolderContents(NamedTuple):
    files: dict[str, LintResult]
    """By path within the folder."""
    unread: int


class ContractFolder:
    def __init__(self, path: Path, variables: Mapping[str, str]) -> None:
        """`path` may be one file."""
        if not path.exists():
            raise UsageError(f"{path} doesn't exist")
        path = path.resolve()
        self._only = None if path.is_dir() else path
        self.root = path.parent if self._only else path
        self.variables = variables
        self._known: dict[str, tuple[_Stamp, LintResult | None]] = {}
        self._reading, self._writing = threading.Lock(), threading.Lock()

    @property
    def takes_new_files(self) -> bool:
        return self._only is None

    def contents(self, seconds: float) -> FolderContents:
        """Only the files that have changed are read again, and only for so long."""
        deadline, stamps = time.monotonic() + seconds, self._stamps()
        changed = [name for name, stamp in stamps.items() if self._known.get(name, [()])[0] != stamp]
        if changed and self._reading.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
            try:
                self._known = {name: each for name, each in self._known.items() if name in stamps}
                for name in changed:
                    if self._known.get(name, [()])[0] != stamps[name]:
                        self._known[name] = stamps[name], self._lint(name)
                        if time.monotonic() > deadline:
                            break
            finally:
                self._reading.release()
        current = {name: known[1] for name in stamps if (known := self._known.get(name)) and known[0] == stamps[name]}
        return FolderContents({name: each for name, each in current.items() if each}, len(stamps) - len(current))

    def open(self, name: str) -> Document:
        """As it is on disk now. Raises UsageError or RefusalError."""
        return Document(decode(read_for_edit(self.path_of(name))), self.variables)

    def save(self, name: str, old: Document, new: Document) -> None:
        with self._writing:
            write_back(self.path_of(name), old, new)

    def create(self, name: str, data: bytes) -> None:
        path = self.path_of(name)
        with file_errors("write", name):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with path.open("xb") as file:
                    file.write(data)
            except FileExistsError:
                raise EditError(f"{name} already exists; choose another name") from None

    def path_of(self, name: str) -> Path:
        """Raises UsageError unless a contract file of this folder may have that name, wherever its links lead."""
        path = self.root / name
        with suppress(OSError, ValueError, RuntimeError):
            if self._only:
                if path == self._only == path.resolve():
                    return path
            elif may_be_contract(PurePosixPath(name)) and may_be_contract(path.resolve().relative_to(self.root)):
                return path
        raise UsageError(f"{name!r} is not the name of a contract file in the console's folder")

    def _stamps(self) -> dict[str, _Stamp]:
        stamps: dict[str, _Stamp] = {}
        for path in [self._only] if self._only else files_in(self.root):
            with suppress(OSError):
                found = path.stat()
                stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
                stamps[path.relative_to(self.root).as_posix()] = stamp
        return stamps

    def _lint(self, name: str) -> LintResult | None:
        """None for a file that is no contract. Its text could be anything, such as a broken file of secrets."""
        try:
            path = self.path_of(name)
            linted = load_file(path, self.variables) if path.is_file() else None
        except UsageError:
            linted = LintResult([error(Position(), Code.FILE_UNREADABLE, _OUTSIDE)])
        if not linted or self._only:
            return linted
        is_meant = linted.contract or ".odcs." in name or "DataContract" in linted.source.text
        return linted if is_meant and not is_other_file(PurePosixPath(name), linted) else None

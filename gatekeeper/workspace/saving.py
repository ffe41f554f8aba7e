"""Reading a contract for an edit, and writing it back unless someone else has."""

import difflib
from collections.abc import Iterator
from pathlib import Path

from gatekeeper.contract.yaml.source import LINE_END, MAX_FILE_BYTES, ContractFile
from gatekeeper.edit.document import Document, EditError
from gatekeeper.errors import UsageError, file_errors
from gatekeeper.workspace.atomic_file import replace_file


def read_for_edit(path: Path) -> bytes:
    with file_errors("read", path):
        if not path.is_file():
            raise UsageError(f"{path} is not a file: name one contract" if path.exists() else f"{path} doesn't exist")
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)


def write_back(path: Path, old: Document, new: Document) -> None:
    if read_for_edit(path) != old.source.to_bytes():
        raise EditError("another program wrote to it during the edit; try again")
    with file_errors("write", path):
        replace_file(path.resolve(), new.source.to_bytes(), like=path)


def changed_lines(old: ContractFile, new: ContractFile, name: str) -> Iterator[str]:
    """As a unified diff."""
    before, after = (LINE_END.split(each.text.rstrip("\r\n")) for each in (old, new))
    return difflib.unified_diff(before, after, name, name, n=2, lineterm="")

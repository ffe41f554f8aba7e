"""Reading a contract for an edit, showing what changes, and writing it back whole or not at all."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import typer

from gatekeeper.cli.atomic_file import replace_file
from gatekeeper.cli.options import file_errors
from gatekeeper.cli.render.output import EXIT_FINDINGS, Located, printable, remark, say_findings
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.yaml.source import LINE_END, MAX_FILE_BYTES, decode
from gatekeeper.edit.document import Document, EditError
from gatekeeper.errors import UsageError

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@contextmanager
def opened(path: Path, values: Mapping[str, str]) -> Iterator[Document]:
    """An edit that is refused inside the block ends the command, with the reason."""
    try:
        document = Document(decode(_read(path)), values)
        for finding in document.linted.findings:
            if finding.code is Code.NOT_ODCS:
                raise RefusalError.of(finding)
        yield document
    except RefusalError as refusal:
        say_findings([Located(str(path), refusal.finding)], err=True)
        raise typer.Exit(EXIT_FINDINGS) from None
    except EditError as fault:
        remark(f"error: {path} is unchanged: {fault}")
        raise typer.Exit(EXIT_FINDINGS) from None


def save(path: Path, old: Document, new: Document, *, dry_run: bool) -> None:
    if not dry_run:
        if _read(path) != old.source.to_bytes():
            raise EditError("another program wrote to it during the edit; run the command again")
        with file_errors("write", path):
            replace_file(path.resolve(), new.source.to_bytes(), like=path)
    before, after = (LINE_END.split(each.source.text.rstrip("\r\n")) for each in (old, new))
    for line in difflib.unified_diff(before, after, str(path), str(path), n=2, lineterm=""):
        typer.secho(printable(line[0] + line[1:].expandtabs(4)), fg=_COLOURS.get(line[0]))


def _read(path: Path) -> bytes:
    with file_errors("read", path):
        if not path.is_file():
            raise UsageError(f"{path} is not a file: name one contract" if path.exists() else f"{path} doesn't exist")
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)

"""Reading a contract for an edit, showing what changes, and writing it back whole or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import typer

from gatekeeper.cli.render.output import EXIT_FINDINGS, Located, printable, remark, say_findings
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.yaml.source import decode
from gatekeeper.edit.document import Document, EditError
from gatekeeper.workspace.saving import changed_lines, read_for_edit, write_back

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@contextmanager
def opened(path: Path, values: Mapping[str, str]) -> Iterator[Document]:
    """An edit that is refused inside the block ends the command, with the reason."""
    try:
        document = Document(decode(read_for_edit(path)), values)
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
        write_back(path, old, new)
    for line in changed_lines(old.source, new.source, str(path)):
        typer.secho(printable(line[0] + line[1:].expandtabs(4)), fg=_COLOURS.get(line[0]))

"""Results go to standard output and remarks to standard error. A contract's text stays text in every format."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import typer

from gatekeeper.contract.model.findings import Finding, Position
from gatekeeper.contract.model.literals import escape_unprintable

EXIT_FINDINGS = 1
EXIT_USAGE = 2
EXIT_UNAVAILABLE = 3

_COLOURS = {"error": "red", "warning": "yellow", "major": "red", "minor": "yellow", "patch": "green"}


class Located(NamedTuple):
    file: str
    finding: Finding


def printable(text: object) -> str:
    """One line, with nothing that a terminal or a CI runner would obey."""
    return escape_unprintable(str(text)).replace("##[", "## [")


def say(text: object = "") -> None:
    typer.echo(printable(text))


def remark(text: object) -> None:
    print(printable(text), file=sys.stderr)


def aligned(rows: Sequence[Sequence[str]], max_width: int = sys.maxsize) -> list[str]:
    """A wider cell pushes the rest of its own row aside."""
    widths = [min(max_width, max(map(len, column))) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def say_table(rows: Sequence[Sequence[object]]) -> None:
    for line in aligned([[printable(each) for each in row] for row in rows]):
        say(line)


def say_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))


def say_at(file: str, position: Position, level: str, code: str, message: object, *, err: bool = False) -> None:
    label = typer.style(level, fg=_COLOURS.get(level), bold=True)
    typer.echo(f"{printable(file)}:{position.line}:{position.column}: {label} {code} {printable(message)}", err=err)


def say_findings(findings: Iterable[Located], *, err: bool = False) -> None:
    for file, finding in findings:
        say_at(file, finding.position, finding.severity, finding.code.name, finding, err=err)


def findings_json(findings: Iterable[Located]) -> list[dict[str, object]]:
    return [
        {
            "file": file,
            **each.position._asdict(),
            "severity": each.severity,
            "code": each.code.name,
            "message": each.message,
            "fix": each.fix,
        }
        for file, each in findings
    ]


def annotate(file: str, position: Position, level: str, title: str, message: object) -> None:
    """A GitHub Actions workflow command."""

    def escaped(text: object, special: str) -> str:
        return re.sub(f"[{special}]", lambda found: f"%{ord(found[0]):02X}", printable(text))

    properties = {"file": file, "line": position.line, "col": position.column, "title": title}
    listed = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items())
    typer.echo(f"::{level} {listed}::{escaped(message, '%')}")


def annotate_findings(findings: Iterable[Located]) -> None:
    for file, finding in findings:
        annotate(file, finding.position, finding.severity, finding.code.name, finding)


def markdown(text: object) -> str:
    """Safe in a table cell: no markup, link, image, mention or issue reference comes alive."""
    escaped = re.sub(r"[\\`*_\[\]|~$!]", lambda found: f"\\{found[0]}", printable(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # GitHub links these even when they are escaped, so a zero-width space breaks them up.
    return re.sub(r"(?i)(@|(?:#|GH-)(?=\d)|:(?=//)|www(?=\.))", r"\1&#8203;", escaped)

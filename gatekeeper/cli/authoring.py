"""`lint`, `compile` and `coverage`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.options import Formatted, OutputFormat, Paths, Variables
from gatekeeper.cli.output import EXIT_FINDINGS, counted, remark
from gatekeeper.errors import UsageError


class LintFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def lint(
    paths: Paths,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    output_format: Annotated[LintFormat, typer.Option("--format", help="github writes annotations.")] = LintFormat.TEXT,
    var: Variables = None,
) -> None:
    """Report every fault in contracts, with its place, a stable code and a fix."""
    from gatekeeper.cli import files
    from gatekeeper.governance.lint.registrable import design_errors

    loaded = files.load(paths, files.variables(var))
    findings = loaded.findings
    findings += [output.Located(file, each) for file, read in loaded.contracts.items() for each in design_errors(read)]
    errors = [each for each in findings if each.finding.severity == "error"]
    if output_format is LintFormat.JSON:
        output.say_json({"findings": output.findings_json(findings)})
    else:
        (output.annotate_findings if output_format is LintFormat.GITHUB else output.say_findings)(findings)
        warnings = counted(len(findings) - len(errors), "warning")
        remark(f"{counted(len(loaded.files), 'contract')}: {counted(len(errors), 'error')}, {warnings}")
    if errors or (strict and findings):
        raise typer.Exit(EXIT_FINDINGS)


def compile_(
    paths: Paths,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write TOPIC.avsc for each topic.")] = None,
    var: Variables = None,
) -> None:
    """Compile contracts to the Avro schemas that producers use. A single schema goes to standard output."""
    from gatekeeper.cli import files
    from gatekeeper.contract.model.names import illegal_topic
    from gatekeeper.formats.avro.schema.compiler import illegal_names, schema_text

    loaded = files.load(paths, files.variables(var))
    output.say_findings(loaded.findings, err=True)
    misnamed = [
        output.Located(file, finding)
        for file, contract in loaded.contracts.items()
        for topic in contract.topics
        for finding in (illegal_topic(topic.name, topic.position), *illegal_names(topic))
        if finding
    ]
    output.say_findings(misnamed, err=True)
    if loaded.errors or misnamed:
        raise typer.Exit(EXIT_FINDINGS)
    schemas: dict[str, tuple[str, str]] = {}
    for file, contract in sorted(loaded.contracts.items(), key=lambda each: each[1].version):
        for topic in contract.topics:
            owner, text = schemas.get(topic.name, (contract.id, ""))
            if owner != contract.id and text != schema_text(topic):
                raise UsageError(f"{file} and the contract {owner} both describe {topic.name}; compile them apart")
            schemas[topic.name] = contract.id, schema_text(topic)
    if out is None and len(schemas) == 1:
        typer.echo(next(iter(schemas.values()))[1])
        return
    try:
        (out or Path()).mkdir(parents=True, exist_ok=True)
        for name, (_, text) in schemas.items():
            target = (out or Path()) / f"{name}.avsc"
            target.write_bytes(f"{text}\n".encode())
            remark(f"wrote {target}")
    except OSError as fault:
        raise UsageError(f"can't write {fault.filename}: {fault.strerror}") from None


def coverage(paths: Paths, output_format: Formatted = OutputFormat.TEXT, var: Variables = None) -> None:
    """Show which promises are enforced, and which are only written."""
    from gatekeeper.cli import coverage_report, files

    loaded = files.load(paths, files.variables(var))
    if output_format is OutputFormat.JSON:
        reports = [coverage_report.as_json(file, contract) for file, contract in loaded.contracts.items()]
        output.say_json({"contracts": reports, "findings": output.findings_json(loaded.errors)})
    else:
        output.say_findings(loaded.errors)
        for contract in loaded.contracts.values():
            coverage_report.show(contract)
    if loaded.errors:
        raise typer.Exit(EXIT_FINDINGS)

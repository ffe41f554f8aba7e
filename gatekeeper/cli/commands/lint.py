"""`gatekeeper lint`."""

from typing import Annotated, Literal

import typer

from gatekeeper.cli.options import Paths, Variables
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS, remark
from gatekeeper.contract.model.literals import counted
from gatekeeper.garbage import rare_collections


@rare_collections()
def lint(
    paths: Paths,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    output_format: Annotated[
        Literal["text", "json", "github"], typer.Option("--format", help="github writes GitHub Actions annotations.")
    ] = "text",
    var: Variables = None,
) -> None:
    """Find the errors in contracts, each with its position, a stable code and a fix."""
    from gatekeeper.cli import contract_files
    from gatekeeper.governance.lint.registrable import design_errors

    loaded = contract_files.load(paths, contract_files.variables(var))
    findings = loaded.findings
    findings += [output.Located(file, each) for file, read in loaded.contracts.items() for each in design_errors(read)]
    errors = [each for each in findings if each.finding.severity == "error"]
    if output_format == "json":
        output.say_json({"findings": output.findings_json(findings)})
    else:
        (output.annotate_findings if output_format == "github" else output.say_findings)(findings)
        warnings = counted(len(findings) - len(errors), "warning")
        remark(f"{counted(len(loaded.files), 'contract')}: {counted(len(errors), 'error')}, {warnings}")
    if errors or (strict and findings):
        raise typer.Exit(EXIT_FINDINGS)

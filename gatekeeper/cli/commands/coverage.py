"""`gatekeeper coverage`."""

import typer

from gatekeeper.cli.options import Formatted, OutputFormat, Paths, Variables
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS


def coverage(paths: Paths, output_format: Formatted = OutputFormat.TEXT, var: Variables = None) -> None:
    """Show which of a contract's promises are enforced, and which are only written down."""
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.render.coverage import coverage_json, say_coverage
    from gatekeeper.contract.model.references import resolved

    loaded = contract_files.load(paths, contract_files.variables(var))
    given = [*loaded.contracts.values()]
    contracts = {
        file: resolved(contract, lambda name: [each for each in given if each.id == name])
        for file, contract in loaded.contracts.items()
    }
    if output_format is OutputFormat.JSON:
        reports = [coverage_json(file, contract) for file, contract in contracts.items()]
        output.say_json({"contracts": reports, "findings": output.findings_json(loaded.errors)})
    else:
        output.say_findings(loaded.errors)
        for contract in contracts.values():
            say_coverage(contract)
    if loaded.errors:
        raise typer.Exit(EXIT_FINDINGS)

"""`gatekeeper register`."""

from dataclasses import replace
from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, Formatted, OutputFormat, Paths, RegistryUrl, Variables
from gatekeeper.cli.render.output import EXIT_FINDINGS
from gatekeeper.contract.model.findings import RefusalError


def register(
    paths: Paths,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run every check, and write nothing.")] = False,
    include_drafts: Annotated[
        bool, typer.Option("--include-drafts", help="Register draft and proposed contracts too.")
    ] = False,
    adopt_breaking: Annotated[
        bool,
        typer.Option("--adopt-breaking", help="Adopt a subject even if its latest schema doesn't fit the contract."),
    ] = False,
    output_format: Formatted = OutputFormat.TEXT,
    var: Variables = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Store contracts and their schemas in the registry, where the service finds them.

    A contract is refused if its version number is too small for its changes, and then none is written.
    It is safe to run again, which also completes an interrupted run.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.render.register import RegisterReport
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.planning import Submission
    from gatekeeper.registry.registrar import Registrar

    registry = load_settings(config, registry_url=registry_url).connect_registry()
    loaded = contract_files.load(paths, contract_files.variables(var))
    report = RegisterReport(loaded.findings, dry_run=dry_run, as_json=output_format is OutputFormat.JSON)
    submissions = {}
    # Retirements come last, so that a major is not taken for the last live one while its successor waits.
    for file, contract in sorted(
        loaded.contracts.items(), key=lambda each: (each[1].status == "retired", each[1].version)
    ):
        if contract.status in ("draft", "proposed") and not include_drafts:
            report.skipped(file, contract)
        else:
            submissions[file] = Submission(
                contract, loaded.files[file].source, loaded.files[file].variables, adopt_breaking
            )
    newest = {(each.contract.id, each.contract.major): each.contract.version for each in submissions.values()}
    for file, each in submissions.items():
        if each.contract.version < newest[each.contract.id, each.contract.major]:
            submissions[file] = replace(each, has_successor=True)
    if submissions and not loaded.errors:
        registrar = Registrar(registry)
        plans = dict(zip(submissions, registrar.check(list(submissions.values())), strict=True))
        refusals = {file: plan for file, plan in plans.items() if isinstance(plan, RefusalError)}
        with registrar.indexing():
            for file, plan in (refusals or plans).items():
                try:
                    result = plan if refusals or dry_run else registrar.register(submissions[file])
                except RefusalError as lost_race:
                    result = lost_race
                report.add(file, submissions[file].contract, result)
    report.finish()
    if report.has_errors:
        raise typer.Exit(EXIT_FINDINGS)

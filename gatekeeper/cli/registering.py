"""`register`, `pull` and `retire`."""

import sys
from dataclasses import replace
from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, ContractId, Formatted, OutputFormat, Paths, RegistryUrl, Variables
from gatekeeper.cli.output import EXIT_FINDINGS, remark, say
from gatekeeper.contract.model.findings import RefusalError


def register(
    paths: Paths,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run every check, and write nothing.")] = False,
    include_drafts: Annotated[
        bool, typer.Option("--include-drafts", help="Register draft and proposed contracts too.")
    ] = False,
    adopt_breaking: Annotated[
        bool,
        typer.Option("--adopt-breaking", help="Take over a subject whose latest schema doesn't fit the contract."),
    ] = False,
    output_format: Formatted = OutputFormat.TEXT,
    var: Variables = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Check that each contract's version tells the truth, then register it and its schemas.

    Nothing is written unless every contract passes. It is safe to run again, and that mends a run that died.
    """
    from gatekeeper.cli import files
    from gatekeeper.cli.register_report import RegisterReport
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.planning import Submission
    from gatekeeper.registry.registrar import Registrar

    registry = load_settings(config, registry_url=registry_url).connect_registry()
    loaded = files.load(paths, files.variables(var))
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
        for file, plan in (refusals or plans).items():
            try:
                result = plan if refusals or dry_run else registrar.register(submissions[file])
            except RefusalError as lost_race:
                result = lost_race
            report.add(file, submissions[file].contract, result)
    report.finish()
    if report.has_errors:
        raise typer.Exit(EXIT_FINDINGS)


def pull(
    contract_id: ContractId,
    version: Annotated[str | None, typer.Option(metavar="X.Y.Z", help="Which version. Default: the highest.")] = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Write a registered contract to standard output, byte for byte."""
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.registrar import Registrar

    history = Registrar(load_settings(config, registry_url=registry_url).connect_registry()).history(contract_id)
    try:
        release = history.release(contract_id, version)
    except RefusalError as refusal:
        raise _refused(refusal) from None
    sys.stdout.buffer.write(release.source.to_bytes())
    for name, value in release.variables.items():
        remark(f"note: it was registered with --var {name}={value}")


def retire(
    contract_id: ContractId,
    major: Annotated[
        str,
        typer.Option(metavar="N", help="The major to end. Under 1.0.0, one such as 0.3.", show_default=False),
    ],
    force: Annotated[
        bool, typer.Option("--force", help="End the last live major, which turns enforcement off.")
    ] = False,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """End a major, so that the service no longer accepts records by it."""
    from gatekeeper.cli.register_report import PICKUP
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.registrar import Registrar

    registrar = Registrar(load_settings(config, registry_url=registry_url).connect_registry())
    try:
        result = registrar.retire(contract_id, major, force=force)
    except RefusalError as refusal:
        raise _refused(refusal) from None
    say(f"{contract_id}: major {major} " + (f"is retired; {PICKUP}" if result.entry else "was already retired"))


def _refused(refusal: RefusalError) -> typer.Exit:
    remark(f"error: {refusal.finding.code.name} {refusal}")
    return typer.Exit(EXIT_FINDINGS)

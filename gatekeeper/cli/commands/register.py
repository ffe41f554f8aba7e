"""`gatekeeper register`."""

from dataclasses import replace
from typing import Annotated

import typer

from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    Formatted,
    OutputFormat,
    Paths,
    Products,
    RegistryUrl,
    Variables,
)
from gatekeeper.cli.render.output import EXIT_FINDINGS, EXIT_UNAVAILABLE, remark
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.errors import UnavailableError

_ABOUT_ONE_SUBJECT = (403, 404, 422)
"""The statuses with which a registry refuses one contract, and may still take the next."""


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
    products: Products = None,
    var: Variables = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Store contracts and their schemas in the registry, where the service finds them.

    A contract is refused if its version number is too small for its changes, and the others are still registered.
    It is safe to run again, which also completes an interrupted run, and publishes a schema whose notice has ended.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.product_files import load_products
    from gatekeeper.cli.promised_retention import RetentionNotes
    from gatekeeper.cli.render.register import RegisterReport
    from gatekeeper.cli.retirement_check import RetirementChecker
    from gatekeeper.cli.submissions import rival_files, submissions_of
    from gatekeeper.registry.client import RegistryError
    from gatekeeper.registry.registrar import Registrar
    from gatekeeper.settings import load_settings

    settings = load_settings(config, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    registry, values = settings.connect_registry(), contract_files.variables(var)
    loaded = contract_files.load(paths, values)
    check = RetirementChecker(settings, load_products(products, values))
    submissions = submissions_of(loaded.files, include_drafts=include_drafts, adopt_breaking=adopt_breaking)
    report = RegisterReport(loaded, dry_run=dry_run, as_json=output_format is OutputFormat.JSON)
    for file, contract in loaded.contracts.items():
        if file not in submissions:
            report.skipped(file, contract)
    for file, refusal in rival_files(submissions).items():
        report.add(file, submissions.pop(file).contract, refusal)
    is_unfinished = False
    if submissions:
        registrar = Registrar(registry, names=settings, check_retirement=check)
        retention_notes = RetentionNotes(settings)
        with registrar.indexing():
            for file, stated in submissions.items():
                submission = replace(stated, siblings=[each for each in stated.siblings if each not in report.refused])
                try:
                    result = registrar.rehearse(submission) if dry_run else registrar.register(submission)
                    is_live = submission.contract.status != "retired"
                    notes = [*result.notes, *(retention_notes(submission.contract) if is_live else ())]
                    report.add(file, submission.contract, replace(result, notes=notes))
                except RefusalError as refusal:
                    report.add(file, submission.contract, refusal)
                except UnavailableError as fault:  # Only a retirement needs Kafka.
                    if isinstance(fault, RegistryError) and fault.status not in _ABOUT_ONE_SUBJECT:
                        raise
                    remark(f"error: {file}: {fault}")
                    is_unfinished = True
    report.finish()
    if is_unfinished or report.has_errors:
        raise typer.Exit(EXIT_UNAVAILABLE if is_unfinished else EXIT_FINDINGS)

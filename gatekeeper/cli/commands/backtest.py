"""`gatekeeper backtest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.backtest.allowance import Allowance
from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    ContractFile,
    Formatted,
    OutputFormat,
    RegistryUrl,
    SampleSince,
    Variables,
    past_time_ms,
)
from gatekeeper.cli.render import output
from gatekeeper.errors import UsageError

if TYPE_CHECKING:
    from gatekeeper.backtest.report import Report

DEFAULT_LIMIT = 100_000


def backtest(
    path: ContractFile,
    since: SampleSince = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"The newest N records of each topic. Default without --since: {DEFAULT_LIMIT:,}."
        ),
    ] = None,
    max_rejected: Annotated[
        str | None,
        typer.Option(metavar="N[%]", help="Exit with 1 if more records than this are rejected, or a sample is empty."),
    ] = None,
    output_format: Formatted = OutputFormat.TEXT,
    var: Variables = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Try a contract on its topics' recent records, and compare it with the registered version.

    It checks records as the service does, but writes no record and commits no offset. Drafts can be tried too.
    """
    from gatekeeper.backtest.topics import topic_reports
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.render.backtest import say_topic
    from gatekeeper.cli.render.progress import progress_bar
    from gatekeeper.contract.model.literals import shown_time
    from gatekeeper.settings import load_settings

    allowance, since_ms = _allowance(max_rejected), past_time_ms("--since", since)
    contract = contract_files.load_one(path, contract_files.variables(var))
    settings = load_settings(config, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    count = DEFAULT_LIMIT if since is None and limit is None else limit
    start = None if since_ms is None else shown_time(max(0, since_ms))
    scope = f"the newest {count:,} records at most" if count else "all records"
    scope += f" since {start}" if start else "" if limit else " (--limit and --since change that)"
    reports: list[Report] = []
    objections = []
    for report in topic_reports(contract, contract.topics, settings, progress_bar, since_ms=since_ms, limit=count):
        if output_format is OutputFormat.TEXT:
            if reports:
                output.say()
            say_topic(report, scope)
        reports.append(report)
        counts = report["candidate"]["rejected"], report["records"], report["tombstones"]
        if allowance and (objection := allowance.objection(*counts)):
            objections.append(f"--max-rejected: {report['topic']}: {objection}")
    if output_format is OutputFormat.JSON:
        passed = not objections if allowance else None
        output.say_json({"contract": contract.id, "since": start, "limit": count, "passed": passed, "topics": reports})
    for objection in objections:
        output.remark(objection)
    if objections:
        raise typer.Exit(output.EXIT_FINDINGS)


def _allowance(text: str | None) -> Allowance | None:
    try:
        return None if text is None else Allowance.parse(text)
    except ValueError as fault:
        raise UsageError(f"--max-rejected: {fault}") from None

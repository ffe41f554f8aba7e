"""`gatekeeper drift`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    Formatted,
    OutputFormat,
    RegistryUrl,
    SampleSince,
    past_time_ms,
)
from gatekeeper.cli.render import output
from gatekeeper.clock import now_ms
from gatekeeper.errors import UsageError

DEFAULT_LIMIT = 1_000_000


def drift(
    topic: Annotated[str, typer.Argument(metavar="TOPIC", help="The topic that producers write to.")],
    since: SampleSince = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"The newest N records. Default without --since: {DEFAULT_LIMIT:,}."),
    ] = None,
    output_format: Formatted = OutputFormat.TEXT,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Show the fields that producers send and the contract lacks, since when, and how to declare them.

    It shows no value, and writes nothing. Exits with 1 if it finds any.
    """
    from gatekeeper.backtest.drift import Drift
    from gatekeeper.cli.render.drift import drift_report, say_drift
    from gatekeeper.cli.render.progress import progress_bar
    from gatekeeper.kafka.sample import Sampler
    from gatekeeper.registry.lookup import ContractLookup
    from gatekeeper.settings import load_settings

    since_ms = past_time_ms("--since", since)
    settings = load_settings(config, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    lookup = ContractLookup(settings.connect_registry(), topic)
    if not (majors := lookup.live_majors()):
        raise UsageError(f"no live contract covers {topic}; name the topic that producers write to")
    sampler, found = Sampler(settings.connect_kafka(), settings), Drift(majors)
    with progress_bar(topic) as progress:
        sample = sampler.find(
            topic, since_ms=since_ms, limit=DEFAULT_LIMIT if since is None and limit is None else limit
        )
        for records in (each.records for batches in sampler.read(sample, progress) for each in batches):
            found.add(records, lookup.writers_for([records]), now_ms())
    report = drift_report(majors[-1], found, is_whole=not any(each.is_cut for each in sample.partitions.values()))
    (output.say_json if output_format is OutputFormat.JSON else say_drift)(report)
    if found.fields:
        raise typer.Exit(output.EXIT_FINDINGS)

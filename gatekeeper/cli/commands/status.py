"""`gatekeeper status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, Formatted, GroupName, OutputFormat, RegistryUrl
from gatekeeper.cli.render.output import say_json
from gatekeeper.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from gatekeeper.settings import Settings
    from gatekeeper.status.report import Report


def status(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID|TOPIC]", help="One contract or topic, to show in full.")
    ] = None,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Show every registered contract, and how its topics are doing. It needs no running worker."""
    from gatekeeper.cli.render.status import say_details, say_overview
    from gatekeeper.contract.yaml.node import suggestion
    from gatekeeper.registry.store import ContractStore
    from gatekeeper.registry.version_states import version_rows
    from gatekeeper.settings import load_settings
    from gatekeeper.status.contracts import contract_statuses
    from gatekeeper.status.fleet import read_fleet
    from gatekeeper.status.report import fleet_report

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    fleet = read_fleet(settings.connect_kafka(), ContractStore(settings.connect_registry()).histories, settings)
    contracts = contract_statuses(fleet, name)
    if name is not None and not contracts:
        known = sorted({each for it in fleet.histories for entry in it.releases for each in (entry.id, *it.topics)})
        hint = suggestion(name, known) or "`gatekeeper status` lists them"
        raise UsageError(f"{name} is neither a registered contract nor the topic of one; {hint}")
    report = fleet_report(fleet, contracts, is_detailed=name is not None)
    for contract, shown in zip(contracts, report["contracts"], strict=True) if name is not None else ():
        shown["versions"] = version_rows(contract.history, fleet.now_ms)
        for topic in shown["topics"]:
            topic["dead_letters"] = _dead_letters(settings, topic["topic"], report)
    (say_json if output is OutputFormat.JSON else say_overview if name is None else say_details)(report)


def _dead_letters(settings: "Settings", topic: str, report: "Report") -> dict[str, int] | None:
    """To read them takes a right that the rest doesn't, so a refusal only adds a note."""
    from confluent_kafka import KafkaException

    from gatekeeper.cli.render.progress import scan_progress
    from gatekeeper.dlq.reader import DeadLetterReader
    from gatekeeper.dlq.summary import letter_counts
    from gatekeeper.kafka.clients import describe

    reader = DeadLetterReader(settings.connect_kafka(), settings, topic)
    try:
        with scan_progress(reader.dlq) as progress:
            counts = letter_counts(reader, progress)
    except (KafkaException, UnavailableError) as fault:
        report["notes"].append(f"the dead letters of {topic} can't be counted: {describe(fault)}")
        return None
    return counts._asdict() if counts else None

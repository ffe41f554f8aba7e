"""`gatekeeper dlq list`, `dlq show` and `dlq replay`."""

import heapq
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.help_pages import Command, CommandGroup
from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    Formatted,
    GroupName,
    GuaranteeOption,
    OutputFormat,
    RegistryUrl,
    time_ms,
)
from gatekeeper.cli.render.output import remark
from gatekeeper.contract.model.literals import counted
from gatekeeper.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from gatekeeper.cli.settings import Settings
    from gatekeeper.dlq.reader import DeadLetterReader
    from gatekeeper.dlq.selection import Filter

app = typer.Typer(
    name="dlq", cls=CommandGroup, no_args_is_help=True, help="Summarise, read and replay a topic's dead letters."
)

_FILTERS = "Filters"
_SKIPPED = "Skipped by default"

SourceTopic = Annotated[str, typer.Argument(metavar="TOPIC", help="The source topic.")]
Rules = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="That broke this rule. Repeatable.", rich_help_panel=_FILTERS)
]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="WHEN", help="Rejected since this time, or this long ago, such as `2h`.", rich_help_panel=_FILTERS
    ),
]
Until = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="Rejected before this time, or this long ago.", rich_help_panel=_FILTERS),
]
Partition = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="From this source partition.", rich_help_panel=_FILTERS)
]
Offset = Annotated[
    str | None, typer.Option(metavar="N[-M]", help="From this source offset, or range.", rich_help_panel=_FILTERS)
]


@app.command("list", cls=Command)
def list_(
    topic: SourceTopic,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Count dead letters by rule, with the first and last time of each."""
    from gatekeeper.cli.render.dlq import say_groups
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.dlq.selection import by_rule

    wanted = _filter(rule, since, until, partition, offset)
    with _dead_letter_reader(load_settings(config, group=group, bootstrap_servers=bootstrap_servers), topic) as reader:
        say_groups(topic, *by_rule(chain.from_iterable(reader.batches(wanted))), output)


@app.command(cls=Command)
def show(
    topic: SourceTopic,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many of the newest to show.")] = 10,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show classified values too.")] = False,
    from_source: Annotated[
        bool,
        typer.Option(
            "--from-source",
            help="Read --partition and --offset from the source topic, as observe mode writes no dead letters.",
        ),
    ] = False,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Show the newest dead letters, decoded, with the rules that each one broke."""
    from gatekeeper.cli.render.dlq import say_letters
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.dlq.display import as_records, displayed
    from gatekeeper.dlq.privacy import Privacy
    from gatekeeper.dlq.source import judged_from_source
    from gatekeeper.registry.lookup import ContractLookup

    wanted = _filter(rule, since, until, partition, offset)
    if from_source and (partition is None or offset is None or rule or since or until):
        raise UsageError("--from-source needs --partition and --offset, and takes no other filter")
    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    lookup = ContractLookup(settings.connect_registry(), topic)
    try:
        versions = lookup.versions()  # They say what to hide, and also how to decode a record.
    except (UsageError, UnavailableError):
        if not reveal:
            raise
        versions = []
    privacy = Privacy(versions, reveal=reveal)
    with _dead_letter_reader(settings, topic) as reader:
        if from_source and partition is not None and wanted.offsets:
            letters = judged_from_source(reader, lookup, partition, wanted.offsets, limit)
        else:
            matching = chain.from_iterable(reader.batches(wanted))
            newest = heapq.nlargest(limit, matching, key=lambda each: (each.rejected_ms, each.partition, each.offset))
            letters = [reader.fetched(letter) for letter in reversed(newest)]
    writers = lookup.writers(as_records(letters, 0).schemas)
    say_letters(topic, [displayed(letter, writers, privacy) for letter in letters], output, from_source=from_source)
    if letters and privacy.is_guarded:
        remark("Values that may be classified are hidden; --reveal shows them.")


@app.command(cls=Command)
def replay(
    topic: SourceTopic,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would be sent, and write nothing.")] = False,
    include_duplicates: Annotated[
        bool, typer.Option("--include-duplicates", help="Records rejected as duplicates.", rich_help_panel=_SKIPPED)
    ] = False,
    include_audit: Annotated[
        bool, typer.Option("--include-audit", help="Copies made in audit mode.", rich_help_panel=_SKIPPED)
    ] = False,
    include_replayed: Annotated[
        bool, typer.Option("--include-replayed", help="Replays that were rejected again.", rich_help_panel=_SKIPPED)
    ] = False,
    guarantee: GuaranteeOption = None,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Send the dead letters that now pass their contract back to the source topic, each only once."""
    from gatekeeper.cli.render.dlq import say_replay
    from gatekeeper.cli.render.progress import progress_bar
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.dlq.policy import ReplayResult
    from gatekeeper.dlq.replay import Replay
    from gatekeeper.registry.lookup import ContractLookup

    wanted = _filter(rule, since, until, partition, offset)
    settings = load_settings(
        config, group=group, guarantee=guarantee, bootstrap_servers=bootstrap_servers, registry_url=registry_url
    )
    included = {
        ReplayResult.DUPLICATE: include_duplicates,
        ReplayResult.AUDIT_COPY: include_audit,
        ReplayResult.REJECTED_AGAIN: include_replayed,
    }
    lookup = ContractLookup(settings.connect_registry(), topic)
    with _dead_letter_reader(settings, topic) as reader:
        work = Replay(
            reader, lookup, [reason for reason, is_included in included.items() if is_included], dry_run=dry_run
        )
        try:
            work.run(wanted, partial(progress_bar, stays=True))
        except BaseException:
            if not dry_run:
                sent = counted(work.results[ReplayResult.SENT], "record")
                remark(f"Stopped after sending at least {sent}; run the command again to send the rest.")
            raise
        say_replay(topic, work.results, work.behind_newer, output, dry_run=dry_run)
        if work.why_uncounted:
            remark(f"Could not read {topic} to look for newer records: {work.why_uncounted}")


@contextmanager
def _dead_letter_reader(settings: "Settings", topic: str) -> Iterator["DeadLetterReader"]:
    from gatekeeper.contract.model.names import TOPIC_NAME
    from gatekeeper.dlq.reader import DeadLetterReader
    from gatekeeper.kafka.reader import reporting_faults

    if not TOPIC_NAME.fullmatch(topic):
        raise UsageError(f"{topic!r} is not a topic name")
    with reporting_faults(topic):
        yield (reader := DeadLetterReader(settings.connect_kafka(), settings, topic))
    if reader.strays:
        remark(f"Ignored {counted(reader.strays, 'record')} without dead-letter headers in {reader.dlq}.")


def _filter(
    rules: list[str] | None, since: str | None, until: str | None, partition: int | None, offset: str | None
) -> "Filter":
    from gatekeeper.dlq.selection import Filter

    return Filter(rules or (), time_ms("--since", since), time_ms("--until", until), partition, _offsets(offset))


def _offsets(text: str | None) -> range | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,19})(?:-([0-9]{1,19}))?", text)
    if not found or not (offsets := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise UsageError(f"--offset: {text!r} is neither an offset such as 120 nor a range such as 120-180")
    return offsets

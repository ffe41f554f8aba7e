"""`gatekeeper dlq list`, `dlq show`, `dlq replay` and `dlq dismiss`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gatekeeper.cli.help_pages import Command, CommandGroup
from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    Formatted,
    GroupName,
    GuaranteeOption,
    OutputFormat,
    Reason,
    RegistryUrl,
    SourceTopic,
    time_ms,
)
from gatekeeper.cli.render.output import remark
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import counted
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.garbage import rare_collections

if TYPE_CHECKING:
    from gatekeeper.dlq.reader import DeadLetterReader
    from gatekeeper.dlq.selection import Filter
    from gatekeeper.dlq.states import Receipts
    from gatekeeper.settings import Settings

app = typer.Typer(
    name="dlq",
    cls=CommandGroup,
    no_args_is_help=True,
    help="Summarise, read, replay and dismiss a topic's dead letters.",
)

_FILTERS = "Filters"
_SKIPPED = "Skipped by default"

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
State = Annotated[
    Literal["open", "replayed", "dismissed"] | None,
    typer.Option(metavar="NAME", help="That are open, replayed or dismissed.", rich_help_panel=_FILTERS),
]


@app.command("list", cls=Command)
def list_(
    topic: SourceTopic,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    state: State = None,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Count dead letters by rule and state, with the first and last time of each."""
    from gatekeeper.cli.render.dlq import say_groups
    from gatekeeper.cli.render.progress import scan_progress
    from gatekeeper.dlq.context import known_receipts, waived_rules
    from gatekeeper.dlq.selection import by_rule
    from gatekeeper.settings import load_settings

    wanted = _filter(rule, since, until, partition, offset)
    with _dead_letter_reader(load_settings(config, group=group, bootstrap_servers=bootstrap_servers), topic) as reader:
        reader.require_dlq()
        receipts = known_receipts(reader, scan_progress, remark, are_needed=bool(state))
        with scan_progress(reader.dlq) as progress:
            total, groups = by_rule(reader.outlines(_in_state(wanted, state, receipts), progress), receipts or {})
        say_groups(topic, total, groups, output, knows_states=receipts is not None)
        waived_rules(reader, remark)


@app.command(cls=Command)
def show(
    topic: SourceTopic,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    state: State = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many of the newest to show.")] = 10,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show classified values too.")] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Don't rely on the letters' order to find --until or --offset.")
    ] = False,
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
    from gatekeeper.cli.render.progress import scan_progress
    from gatekeeper.dlq.context import known_receipts, waived_rules
    from gatekeeper.dlq.display import displayed, displayed_state, schemas_to_show
    from gatekeeper.dlq.privacy import Privacy
    from gatekeeper.dlq.search import SHORT_WAITS, SMALL_FETCHES, NewestSearch
    from gatekeeper.dlq.source import judged_from_source
    from gatekeeper.registry.lookup import ContractLookup
    from gatekeeper.settings import load_settings

    wanted = _filter(rule, since, until, partition, offset)
    if from_source and (partition is None or offset is None or rule or since or until or state):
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
    receipts = None
    with _dead_letter_reader(settings.with_kafka_defaults(SHORT_WAITS), topic) as reader:
        waived = waived_rules(reader, remark)
        if from_source and partition is not None and wanted.offsets:
            letters = judged_from_source(reader, lookup, partition, wanted.offsets, limit, waived)
        else:
            reader.require_dlq()
            receipts = known_receipts(reader, scan_progress, remark, are_needed=bool(state))
            with scan_progress(reader.dlq) as progress:
                search = NewestSearch(reader, _in_state(wanted, state, receipts), limit, progress)
                newest = search.run(None if thorough else settings.with_kafka_defaults(SMALL_FETCHES).connect_kafka())
            letters = [reader.fetched(letter) for letter in newest]
    writers = lookup.writers(schemas_to_show(letters, privacy))
    shown = [displayed(letter, writers, privacy) | displayed_state(letter, receipts) for letter in letters]
    say_letters(topic, shown, output, from_source=from_source)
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
    include_dismissed: Annotated[
        bool, typer.Option("--include-dismissed", help="Letters that were dismissed.", rich_help_panel=_SKIPPED)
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
    from gatekeeper.dlq.context import waived_rules
    from gatekeeper.dlq.policy import ReplayResult
    from gatekeeper.dlq.replay import Replay
    from gatekeeper.registry.lookup import ContractLookup
    from gatekeeper.settings import load_settings

    wanted = _filter(rule, since, until, partition, offset)
    settings = load_settings(
        config, group=group, guarantee=guarantee, bootstrap_servers=bootstrap_servers, registry_url=registry_url
    )
    included = {
        ReplayResult.DUPLICATE: include_duplicates,
        ReplayResult.AUDIT_COPY: include_audit,
        ReplayResult.REJECTED_AGAIN: include_replayed,
        ReplayResult.DISMISSED: include_dismissed,
    }
    lookup = ContractLookup(settings.connect_registry(), topic)
    with _dead_letter_reader(settings, topic) as reader:
        wanted_too = [reason for reason, is_included in included.items() if is_included]
        work = Replay(reader, lookup, wanted_too, waived_rules(reader, remark), dry_run=dry_run)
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


@app.command(cls=Command)
def dismiss(
    topic: SourceTopic,
    reason: Reason,
    rule: Rules = None,
    since: Since = None,
    until: Until = None,
    partition: Partition = None,
    offset: Offset = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count what would be dismissed, and write nothing.")
    ] = False,
    guarantee: GuaranteeOption = None,
    output: Formatted = OutputFormat.TEXT,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Close the open dead letters that are not to be replayed. They stay in their topic."""
    from gatekeeper.cli.render.dlq import say_dismissal
    from gatekeeper.cli.render.progress import scan_progress
    from gatekeeper.dlq.dismiss import Dismisser
    from gatekeeper.dlq.states import Dismissal, LetterState
    from gatekeeper.settings import load_settings

    wanted = _filter(rule, since, until, partition, offset)
    settings = load_settings(config, group=group, guarantee=guarantee, bootstrap_servers=bootstrap_servers)
    with _dead_letter_reader(settings, topic) as reader:
        work = Dismisser(reader, Dismissal(settings.operator, now_ms(), reason), dry_run=dry_run)
        try:
            work.run(wanted, scan_progress)
        except BaseException:
            if not dry_run:
                done = counted(work.found[LetterState.OPEN], "dead letter")
                remark(f"Stopped after dismissing at least {done}; run the command again to dismiss the rest.")
            raise
        say_dismissal(topic, work.found, output, dry_run=dry_run)


@contextmanager
def _dead_letter_reader(settings: "Settings", topic: str) -> Iterator["DeadLetterReader"]:
    from gatekeeper.dlq.reader import DeadLetterReader
    from gatekeeper.kafka.reader import reporting_faults

    with reporting_faults(topic), rare_collections():
        yield (reader := DeadLetterReader(settings.connect_kafka(), settings, topic))
    if reader.strays:
        remark(f"Ignored {counted(reader.strays, 'record')} without dead-letter headers in {reader.dlq}.")


def _in_state(wanted: "Filter", state: str | None, receipts: "Receipts | None") -> "Filter":
    from gatekeeper.dlq.states import LetterState

    return replace(wanted, state=LetterState(state), receipts=receipts or {}) if state else wanted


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

"""The `gatekeeper` command."""

import sys
from typing import Annotated

import typer

from gatekeeper.cli import (
    authoring,
    backtesting,
    checking,
    comparing,
    dead_letters,
    editing,
    importing,
    registering,
    sandboxing,
    serving,
)
from gatekeeper.cli.help_pages import Command, CommandGroup
from gatekeeper.cli.output import EXIT_UNAVAILABLE, EXIT_USAGE, remark
from gatekeeper.errors import UnavailableError, UsageError

app = typer.Typer(
    cls=CommandGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

for panel, commands in {
    "Write a contract": (importing.import_, authoring.lint, authoring.compile_, authoring.coverage),
    "Try it on data": (backtesting.backtest, checking.check),
    "Release it": (comparing.diff, registering.register, registering.pull, registering.retire),
    "Enforce it": (serving.run,),
    "Try it without servers": (sandboxing.demo, sandboxing.sandbox),
}.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), cls=Command, rich_help_panel=panel)(command)
app.add_typer(editing.app, name="edit", rich_help_panel="Write a contract")
app.add_typer(dead_letters.app, name="dlq", rich_help_panel="Enforce it")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(serving.build_description())
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and the build."),
    ] = False,
) -> None:
    """Data contracts, enforced on Kafka.

    Exit codes: 0 fine, 1 findings, 2 wrong usage or settings, 3 Kafka or the registry could not be used.
    """


def main() -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A contract may hold what the terminal can't show.
    try:
        app(prog_name="gatekeeper")
    except (UsageError, UnavailableError) as fault:
        remark(f"error: {fault}")
        sys.exit(EXIT_USAGE if isinstance(fault, UsageError) else EXIT_UNAVAILABLE)

"""The `gatekeeper` command."""

import sys
from typing import Annotated, Any

import typer

from gatekeeper.cli.commands import dlq, edit
from gatekeeper.cli.commands.backtest import backtest
from gatekeeper.cli.commands.check import check
from gatekeeper.cli.commands.compile import compile_
from gatekeeper.cli.commands.console import console
from gatekeeper.cli.commands.controls import pause, resume, waive
from gatekeeper.cli.commands.coverage import coverage
from gatekeeper.cli.commands.demo import demo
from gatekeeper.cli.commands.diff import diff
from gatekeeper.cli.commands.drift import drift
from gatekeeper.cli.commands.import_ import import_
from gatekeeper.cli.commands.lint import lint
from gatekeeper.cli.commands.mode import mode
from gatekeeper.cli.commands.pull import pull
from gatekeeper.cli.commands.register import register
from gatekeeper.cli.commands.retire import retire
from gatekeeper.cli.commands.routes import routes
from gatekeeper.cli.commands.run import build_description, run
from gatekeeper.cli.commands.sandbox import sandbox
from gatekeeper.cli.commands.status import status
from gatekeeper.cli.commands.take_over import take_over
from gatekeeper.cli.commands.versions import versions
from gatekeeper.cli.help_pages import Command, CommandGroup
from gatekeeper.cli.render.output import EXIT_FINDINGS, EXIT_UNAVAILABLE, EXIT_USAGE, remark
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.errors import UnavailableError, UsageError

# Every command, under its heading in `--help`. A command is a function, or a Typer app if it has subcommands.
COMMANDS: dict[str, list[Any]] = {
    "Write a contract": [import_, lint, compile_, coverage, edit.app],
    "Try it on data": [backtest, check, drift],
    "Release it": [diff, register, versions, pull, retire],
    "Enforce it": [run, dlq.app, mode, take_over],
    "Watch and steer it": [console, status, pause, resume, waive, routes],
    "Try it without servers": [demo, sandbox],
}

app = typer.Typer(
    cls=CommandGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

for heading, commands in COMMANDS.items():
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=heading)
        else:
            app.command(command.__name__.rstrip("_").replace("_", "-"), cls=Command, rich_help_panel=heading)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(build_description())
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Show the version, and whether it is a compiled build.",
        ),
    ] = False,
) -> None:
    """Data contracts, enforced on Kafka.

    Exit codes: 0 success, 1 a contract or its data failed a check, 2 wrong usage or settings,
    3 Kafka or the registry could not be used.
    """


def main() -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A contract may hold what the terminal can't show.
    try:
        app(prog_name="gatekeeper")
    except RefusalError as refusal:  # One that has no place in a file, as from `pull` and `retire`.
        remark(f"error: {refusal.finding.code.name} {refusal}")
        sys.exit(EXIT_FINDINGS)
    except (UsageError, UnavailableError) as fault:
        remark(f"error: {fault}")
        sys.exit(EXIT_USAGE if isinstance(fault, UsageError) else EXIT_UNAVAILABLE)

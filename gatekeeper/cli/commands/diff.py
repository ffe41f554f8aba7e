"""`gatekeeper diff`."""

from enum import StrEnum
from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, Paths, RegistryUrl, Variables
from gatekeeper.cli.render.output import EXIT_FINDINGS
from gatekeeper.errors import UsageError


class DiffFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"
    MARKDOWN = "markdown"


def diff(
    paths: Paths,
    against: Annotated[
        str | None,
        typer.Option(metavar="registry|git:REF", help="Compare each contract with its registered or committed self."),
    ] = None,
    output_format: Annotated[
        DiffFormat,
        typer.Option("--format", help="github writes annotations, and markdown a pull-request comment."),
    ] = DiffFormat.TEXT,
    var: Variables = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Show the changes between versions and the bump that they need. Fails if the declared bump is smaller.

    Give two files, OLD and NEW, or any contracts with `--against`.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.baselines import diff as comparisons
    from gatekeeper.cli.render import diff as diff_report

    values = contract_files.variables(var)
    if against is None:
        if len(paths) != 2 or any(path.is_dir() for path in paths):
            raise UsageError("give two files, OLD and NEW, or pass --against registry or --against git:REF")
        report = comparisons.between_files(*paths, values=values)
    elif against == "registry":
        from gatekeeper.cli.settings import load_settings

        registry = load_settings(config, registry_url=registry_url).connect_registry()
        report = comparisons.against_registry(contract_files.load(paths, values), registry)
    elif against.startswith("git:"):
        report = comparisons.against_git(paths, against.removeprefix("git:"), values)
    else:
        raise UsageError(f"--against takes registry or git:REF, not {against!r}")
    diff_report.WRITERS[output_format](report)
    if report.findings:
        raise typer.Exit(EXIT_FINDINGS)

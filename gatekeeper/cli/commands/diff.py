"""`gatekeeper diff`."""

from typing import Annotated, Literal

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, Paths, Products, RegistryUrl, Variables
from gatekeeper.cli.render.output import EXIT_FINDINGS
from gatekeeper.errors import UsageError
from gatekeeper.garbage import rare_collections


@rare_collections()
def diff(
    paths: Paths,
    against: Annotated[
        str | None,
        typer.Option(metavar="BASELINE", help="`registry`, or `git:REF`: where the earlier version is."),
    ] = None,
    output_format: Annotated[
        Literal["text", "json", "github", "markdown"],
        typer.Option("--format", metavar="NAME", help="text, json, github (annotations) or markdown (a PR comment)."),
    ] = "text",
    products: Products = None,
    var: Variables = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Show what changed between two versions, and which version bump that needs.

    Give two files, OLD and NEW, or any contracts with `--against`.
    Exits with 1 if a version number is too small for the changes. For a breaking change, it names the data products
    that it breaks and, if a Kafka cluster is set, the topic's consumer groups.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.baselines.diff import against_git, against_registry, between_files
    from gatekeeper.cli.baselines.impact import add_groups, add_products
    from gatekeeper.cli.product_files import load_products
    from gatekeeper.cli.render.diff import WRITERS

    values = contract_files.variables(var)
    consumers = load_products(products, values)
    if against is None:
        if len(paths) != 2 or any(path.is_dir() for path in paths):
            raise UsageError("give two files, OLD and NEW, or pass --against registry or --against git:REF")
        report = between_files(*paths, values=values)
    elif against == "registry":
        from gatekeeper.settings import load_settings

        registry = load_settings(config, registry_url=registry_url).connect_registry()
        report = against_registry(contract_files.load(paths, values), registry)
    elif against.startswith("git:"):
        report = against_git(paths, against.removeprefix("git:"), values)
    else:
        raise UsageError(f"--against takes registry or git:REF, not {against!r}")
    add_products(report, consumers)
    add_groups(report, config, bootstrap_servers)
    WRITERS[output_format](report)
    if report.findings:
        raise typer.Exit(EXIT_FINDINGS)

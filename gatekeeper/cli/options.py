"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Contracts, or folders of them.", show_default=False)]
ContractId = Annotated[str, typer.Argument(metavar="ID", help="The contract's id.", show_default=False)]
Variables = Annotated[
    list[str] | None,
    typer.Option(
        "--var",
        metavar="NAME[=VALUE]",
        help="A value for `${NAME}`; NAME alone takes it from the environment. Repeatable.",
    ),
]
Formatted = Annotated[OutputFormat, typer.Option("--format", help="How to write the result.")]
RegistryUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The schema registry. Or set GATEKEEPER_REGISTRY_URL.")
]
BootstrapServers = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="The Kafka cluster. Or set GATEKEEPER_BOOTSTRAP_SERVERS."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="GATEKEEPER_CONFIG",
        metavar="FILE",
        help="Settings to read in place of ./gatekeeper.yaml.",
    ),
]

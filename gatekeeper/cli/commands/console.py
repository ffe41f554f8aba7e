"""`gatekeeper console`."""

import re
import secrets
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, GroupName, RegistryUrl, Variables
from gatekeeper.cli.render.output import remark, say
from gatekeeper.errors import UsageError

_SHORTEST_TOKEN = 16


def console(
    path: Annotated[
        Path, typer.Argument(metavar="[PATH]", show_default=False, help="A folder of contracts. Default: this one.")
    ] = Path(),
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve it.")] = "127.0.0.1:9465",
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Change no file and nothing in Kafka, so that it can be shared.")
    ] = False,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address at which people reach it, behind a proxy.")
    ] = None,
    var: Variables = None,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Browse contracts, see their health and build rules, in a web browser.

    With only a folder of contracts it works offline. With a registry and a cluster it adds what is live.
    It edits the contract files in PATH, and never registers one.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.logs import start_logging
    from gatekeeper.console.access import Access, is_loopback
    from gatekeeper.console.folder import ContractFolder
    from gatekeeper.console.server import serve
    from gatekeeper.console.sources import Sources
    from gatekeeper.settings import load_settings

    settings = load_settings(
        config, listen=listen, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url
    )
    if public_url and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", public_url):
        raise UsageError(f"--public-url takes an address such as https://contracts.example.com, not {public_url!r}")
    if 0 < len(settings.console_token) < _SHORTEST_TOKEN:
        raise UsageError(f"the setting console_token must have at least {_SHORTEST_TOKEN} characters")
    host, port = settings.listen_address
    access = Access(settings.console_token or secrets.token_urlsafe(24), host, public_url or "", read_only)
    sources = Sources(ContractFolder(path, contract_files.variables(var)), settings)

    def announce(link: str) -> None:
        # A token that was set is a lasting secret, and this line may end in a log.
        shown = f"{link.partition('?')[0]}?token=<console_token>" if settings.console_token else link
        say(f"The console is at {shown}")
        if not is_loopback(host) and not public_url:
            remark("warning: other machines can reach it, and nothing is encrypted; put it behind a proxy with TLS")
        if not sources.is_live:
            remark("note: health and dead letters need both --bootstrap-servers and --registry-url")
        remark("Press Ctrl-C to stop it.")

    start_logging(settings.log_format)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(sources, access, port, announce)

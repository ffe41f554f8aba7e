"""`gatekeeper retire`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    ContractId,
    Products,
    RegistryUrl,
    Variables,
    past_time_ms,
)
from gatekeeper.cli.render.output import say


def retire(
    contract_id: ContractId,
    major: Annotated[
        str, typer.Option(metavar="N", help="The major version to retire, such as 2. Below 1.0.0, such as 0.3.")
    ],
    force: Annotated[
        bool,
        typer.Option("--force", help="Retire it even if it is in use, the last one, or the next is under notice."),
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Records since this time, or this long ago, show it in use. Default: 1h."),
    ] = None,
    products: Products = None,
    var: Variables = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Retire a major version, so that the service no longer checks records against it.

    To retire the newest major rolls it back: its schemas leave the topic's subject.
    """
    from gatekeeper.cli.contract_files import variables
    from gatekeeper.cli.product_files import load_products
    from gatekeeper.cli.render.register import pickup
    from gatekeeper.cli.retirement_check import RetirementChecker
    from gatekeeper.registry.registrar import Registrar
    from gatekeeper.settings import load_settings

    settings = load_settings(config, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    check = RetirementChecker(settings, load_products(products, variables(var)), past_time_ms("--since", since))
    registrar = Registrar(settings.connect_registry(), names=settings, check_retirement=check)
    with registrar.indexing():
        result = registrar.retire(contract_id, major, force=force)
    say(f"{contract_id}: major {major} " + (f"is retired; {pickup(result)}" if result.entry else "was already retired"))
    for note in result.notes:
        say(f"  - {note}")

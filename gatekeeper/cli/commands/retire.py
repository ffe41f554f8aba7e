"""`gatekeeper retire`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, ContractId, RegistryUrl
from gatekeeper.cli.render.output import say


def retire(
    contract_id: ContractId,
    major: Annotated[
        str, typer.Option(metavar="N", help="The major version to retire, such as 2. Below 1.0.0, such as 0.3.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Retire even the last live major, which turns enforcement off.")
    ] = False,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Retire a major version, so that the service no longer checks records against it."""
    from gatekeeper.cli.render.register import pickup
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.registrar import Registrar

    registrar = Registrar(load_settings(config, registry_url=registry_url).connect_registry())
    with registrar.indexing():
        result = registrar.retire(contract_id, major, force=force)
    say(f"{contract_id}: major {major} " + (f"is retired; {pickup(result)}" if result.entry else "was already retired"))

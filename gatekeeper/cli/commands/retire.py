"""`gatekeeper retire`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, ContractId, RegistryUrl
from gatekeeper.cli.render.output import refused, say
from gatekeeper.contract.model.findings import RefusalError


def retire(
    contract_id: ContractId,
    major: Annotated[
        str,
        typer.Option(metavar="N", help="The major to end. Under 1.0.0, one such as 0.3.", show_default=False),
    ],
    force: Annotated[
        bool, typer.Option("--force", help="End the last live major, which turns enforcement off.")
    ] = False,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """End a major, so that the service no longer accepts records by it."""
    from gatekeeper.cli.render.register import PICKUP
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.registry.registrar import Registrar

    registrar = Registrar(load_settings(config, registry_url=registry_url).connect_registry())
    try:
        result = registrar.retire(contract_id, major, force=force)
    except RefusalError as refusal:
        raise refused(refusal) from None
    say(f"{contract_id}: major {major} " + (f"is retired; {PICKUP}" if result.entry else "was already retired"))

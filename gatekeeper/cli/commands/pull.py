"""`gatekeeper pull`."""

import sys
from typing import Annotated

import typer

from gatekeeper.cli.options import ConfigFile, ContractId, RegistryUrl
from gatekeeper.cli.render.output import remark


def pull(
    contract_id: ContractId,
    version: Annotated[
        str | None, typer.Option(metavar="X.Y.Z", help="Which version. Default: the highest that is not retired.")
    ] = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Write a registered contract to standard output, byte for byte."""
    from gatekeeper.registry.registrar import Registrar
    from gatekeeper.settings import load_settings

    history = Registrar(load_settings(config, registry_url=registry_url).connect_registry()).history(contract_id)
    release = history.release(contract_id, version)
    sys.stdout.buffer.write(release.source.to_bytes())
    if release.major in history.retirements:
        remark(f"note: major {release.major} is retired")
    for name, value in release.variables.items():
        remark(f"note: this version was registered with --var {name}={value}")

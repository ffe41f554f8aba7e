"""`gatekeeper versions`."""

from gatekeeper.cli.options import ConfigFile, ContractId, Formatted, OutputFormat, RegistryUrl
from gatekeeper.cli.render import output
from gatekeeper.clock import now_ms


def versions(
    contract_id: ContractId,
    output_format: Formatted = OutputFormat.TEXT,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """List a contract's versions, with when each was registered, takes effect or was retired."""
    from gatekeeper.cli.render.versions import say_versions
    from gatekeeper.registry.catalog import topic_contracts
    from gatekeeper.registry.publication import overdue_major
    from gatekeeper.registry.registrar import Registrar
    from gatekeeper.registry.store import ContractStore
    from gatekeeper.registry.version_states import version_rows
    from gatekeeper.settings import load_settings

    registry, now = load_settings(config, registry_url=registry_url).connect_registry(), now_ms()
    history = Registrar(registry).history(contract_id)
    history.release(contract_id, None)  # It refuses a contract that is not registered, or can't be read.
    notes = [
        f"{each.topic}: major {major.contract.major} is in effect, but its schema is not published; "
        f"run `gatekeeper register` on version {major.contract.version}"
        for each in topic_contracts(history, [history])
        if (major := overdue_major(ContractStore(registry), each, now))
    ]
    rows = version_rows(history, now)
    if output_format is OutputFormat.JSON:
        output.say_json({"contract": contract_id, "versions": rows, "notes": notes})
    else:
        say_versions(rows, notes)

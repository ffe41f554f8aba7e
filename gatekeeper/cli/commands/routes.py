"""`gatekeeper routes`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.options import ConfigFile, RegistryUrl
from gatekeeper.cli.render.output import remark
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.errors import UsageError, file_errors

if TYPE_CHECKING:
    from gatekeeper.governance.alert_routes import Routing

_HEADER = "# Written by `gatekeeper routes`. Edit the file that it was made from, and run that command again.\n"
# The parser's messages quote what it stumbles on, which may be a password. Its fixes quote nothing.
_CAUSES = {
    Code.ENCODING: "this is not UTF-8 text, or holds a control character",
    Code.DUPLICATE_KEY: "this name is already set above",
    Code.FILE_TOO_LARGE: "the file is too large",
    Code.FILE_TOO_DEEP: "the file nests too deeply",
}


def routes(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Your Alertmanager configuration, with `owners:` naming their receivers."),
    ],
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write this file, whole or not at all. Default: print it.")
    ] = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Write an Alertmanager configuration that sends each contract's alerts to its owner."""
    from gatekeeper.contract.yaml.emit import emit
    from gatekeeper.governance.alert_routes import routing_warnings, with_routes
    from gatekeeper.registry.owners import contracts_by_owner
    from gatekeeper.registry.store import ContractStore
    from gatekeeper.settings import load_settings
    from gatekeeper.workspace.atomic_file import replace_file

    routing = _read(file)
    if output:
        _check_output(output, file)
    store = ContractStore(load_settings(config, registry_url=registry_url).connect_registry())
    contracts, problems = contracts_by_owner(store.histories())
    for warning in (*problems, *routing_warnings(routing, contracts)):
        remark(f"warning: {warning}")
    data = (_HEADER + emit(with_routes(routing, contracts))).encode()
    if output:
        with file_errors("write", output):
            replace_file(output.resolve(), data, like=file)
        remark(f"wrote {output}; reload Alertmanager to use it")
    else:
        sys.stdout.buffer.write(data)


def _read(file: Path) -> "Routing":
    from gatekeeper.contract.yaml import tree
    from gatekeeper.contract.yaml.source import MAX_FILE_BYTES, decode
    from gatekeeper.governance.alert_routes import RoutingError, read_routing

    with file_errors("read", file), file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    try:
        return read_routing(tree.parse(decode(data).text))
    except RefusalError as refusal:
        finding = refusal.finding
        what = _CAUSES.get(finding.code, "this is not one valid YAML document")
        position, cause = finding.position, f"{what}; {finding.fix.replace('contract', 'configuration')}".rstrip("; ")
    except RoutingError as fault:
        position, cause = fault.position, str(fault)
    raise UsageError(f"{file}:{position.line}:{position.column}: {cause}")


def _check_output(output: Path, file: Path) -> None:
    with file_errors("write", output):
        if output.exists() and not output.is_file():
            raise UsageError(f"--output must name an ordinary file, and {output} is not one")
        if output.exists() and output.samefile(file):
            raise UsageError(f"--output would replace {file}, and its owners would be lost; name another file")

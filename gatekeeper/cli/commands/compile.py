"""`gatekeeper compile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.options import Paths, Variables, file_errors
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS, remark
from gatekeeper.errors import UsageError

if TYPE_CHECKING:
    from gatekeeper.contract.model.contract import DataContract


def compile_(
    paths: Paths,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the schemas. Default: this one.")
    ] = None,
    var: Variables = None,
) -> None:
    """Compile contracts to the Avro schemas that producers use.

    A single schema goes to standard output, unless you pass `--out`. Several go to TOPIC.avsc files.
    """
    from gatekeeper.cli import contract_files
    from gatekeeper.contract.model.names import illegal_topic
    from gatekeeper.formats.avro.schema.compiler import illegal_names

    loaded = contract_files.load(paths, contract_files.variables(var))
    output.say_findings(loaded.findings, err=True)
    misnamed = [
        output.Located(file, finding)
        for file, contract in loaded.contracts.items()
        for topic in contract.topics
        for finding in (illegal_topic(topic.name, topic.position), *illegal_names(topic))
        if finding
    ]
    output.say_findings(misnamed, err=True)
    if loaded.errors or misnamed:
        raise typer.Exit(EXIT_FINDINGS)
    schemas = _schemas_by_topic(loaded.contracts)
    if out is None and len(schemas) == 1:
        typer.echo(next(iter(schemas.values())))
        return
    folder = out or Path()
    with file_errors("write", folder):
        folder.mkdir(parents=True, exist_ok=True)
    for topic, text in schemas.items():
        target = folder / f"{topic}.avsc"
        with file_errors("write", target):
            target.write_bytes(f"{text}\n".encode())
        remark(f"wrote {target}")


def _schemas_by_topic(contracts: dict[str, "DataContract"]) -> dict[str, str]:
    """Of several versions of one contract, the highest wins."""
    from gatekeeper.formats.avro.schema.compiler import schema_text

    schemas: dict[str, str] = {}
    owners: dict[str, str] = {}
    for file, contract in sorted(contracts.items(), key=lambda each: each[1].version):
        for topic in contract.topics:
            owner, text = owners.get(topic.name, contract.id), schema_text(topic)
            if owner != contract.id and text != schemas[topic.name]:
                raise UsageError(f"{file} and the contract {owner} both describe {topic.name}; compile them separately")
            owners[topic.name], schemas[topic.name] = contract.id, text
    return schemas

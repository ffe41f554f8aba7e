"""`gatekeeper compile`."""

from pathlib import Path
from typing import Annotated

import typer

from gatekeeper.cli.options import Paths, Variables
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS, remark
from gatekeeper.errors import UsageError


def compile_(
    paths: Paths,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write TOPIC.avsc for each topic.")] = None,
    var: Variables = None,
) -> None:
    """Compile contracts to the Avro schemas that producers use. A single schema goes to standard output."""
    from gatekeeper.cli import contract_files
    from gatekeeper.contract.model.names import illegal_topic
    from gatekeeper.formats.avro.schema.compiler import illegal_names, schema_text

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
    schemas: dict[str, tuple[str, str]] = {}
    for file, contract in sorted(loaded.contracts.items(), key=lambda each: each[1].version):
        for topic in contract.topics:
            owner, text = schemas.get(topic.name, (contract.id, ""))
            if owner != contract.id and text != schema_text(topic):
                raise UsageError(f"{file} and the contract {owner} both describe {topic.name}; compile them apart")
            schemas[topic.name] = contract.id, schema_text(topic)
    if out is None and len(schemas) == 1:
        typer.echo(next(iter(schemas.values()))[1])
        return
    try:
        (out or Path()).mkdir(parents=True, exist_ok=True)
        for name, (_, text) in schemas.items():
            target = (out or Path()) / f"{name}.avsc"
            target.write_bytes(f"{text}\n".encode())
            remark(f"wrote {target}")
    except OSError as fault:
        raise UsageError(f"can't write {fault.filename}: {fault.strerror}") from None

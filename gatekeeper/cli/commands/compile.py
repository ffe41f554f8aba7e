"""`gatekeeper compile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.options import Paths, Variables
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS, remark
from gatekeeper.errors import UsageError, file_errors

if TYPE_CHECKING:
    from gatekeeper.contract.model.contract import DataContract, Topic
    from gatekeeper.formats.languages import CompiledSchema


def compile_(
    paths: Paths,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the schemas. Default: this one.")
    ] = None,
    var: Variables = None,
) -> None:
    """Compile contracts to the Avro or Protobuf schemas that producers use.

    A single schema goes to standard output, unless you pass `--out`. Several go to TOPIC.avsc or TOPIC.proto files.
    Avro event types that have a subject each go to TOPIC-NAME.avsc files.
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
        for finding in (
            illegal_topic(topic.name, topic.position),
            *(found for schema in _schemas(topic) for each in schema.topic.objects for found in illegal_names(each)),
        )
        if finding
    ]
    output.say_findings(misnamed, err=True)
    if loaded.errors or misnamed:
        raise typer.Exit(EXIT_FINDINGS)
    schemas = _schemas_by_file(loaded.contracts)
    if out is None and len(schemas) == 1:
        typer.echo(next(iter(schemas.values())), nl=False)
        return
    folder = out or Path()
    for name, text in schemas.items():
        with file_errors("write", folder):
            folder.mkdir(parents=True, exist_ok=True)
        with file_errors("write", folder / name):
            (folder / name).write_bytes(text.encode())
        remark(f"wrote {folder / name}")


def _schemas(topic: "Topic") -> list["CompiledSchema"]:
    """A JSON topic registers none, but its fields can be had as Avro too."""
    from dataclasses import replace

    from gatekeeper.formats.languages import compiled_schemas

    if topic.format == "json":
        types = tuple(replace(each, format="avro") for each in topic.event_types)
        topic = replace(topic, format="avro", event_types=types)
    return compiled_schemas(topic)


def _schemas_by_file(contracts: dict[str, "DataContract"]) -> dict[str, str]:
    """Of several versions of one contract, the highest wins."""
    texts: dict[str, str] = {}
    owners: dict[str, str] = {}
    for file, contract in sorted(contracts.items(), key=lambda each: each[1].version):
        for topic in contract.topics:
            if not (schemas := _schemas(topic)):
                remark(f"{topic.name} has no schema to compile: Debezium writes that of its change events itself")
            for schema in schemas:
                name, text = schema.file_name, schema.text.removesuffix("\n") + "\n"
                if (owner := owners.get(name, contract.id)) != contract.id and text != texts[name]:
                    clash = f"{file} and the contract {owner} both describe {topic.name}"
                    raise UsageError(f"{clash}; compile them separately")
                owners[name], texts[name] = contract.id, text
    return texts

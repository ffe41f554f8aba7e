"""`gatekeeper import`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, RegistryUrl
from gatekeeper.cli.render.output import EXIT_FINDINGS, Located, remark, say_findings
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.errors import UsageError, file_errors

if TYPE_CHECKING:
    from gatekeeper.importers.draft import Draft
    from gatekeeper.settings import Settings


def import_(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A file, `subject:NAME`, `topic:NAME` or `table:NAME`.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for the draft, in place of standard output.")
    ] = None,
    contract_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The contract's id. Default: the source's name.")
    ] = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="The topic that it describes. Default: the source's name.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="A file's SQL dialect, such as `postgres`. Default: detected.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many of a topic's newest records to sample. Default: 10,000."),
    ] = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Draft a contract from a schema, a table's definition or a live topic.

    `topic:NAME` reads a topic's schemas and a sample of its records. It finds the event types, looks inside Debezium's
    and Connect's envelopes, and proposes rules. `subject:NAME` reads the latest schema of a registry subject.
    `table:NAME` reads a table's definition from the database that the setting `database_url` names.

    A file may be an Avro schema, a JSON Schema, a `.proto` file, a record in Connect's JSON wrapper, SQL with
    `CREATE TABLE`, a dbt `schema.yml`, a Data Contract Specification file or a Delta table contract.

    What the draft leaves out or assumes is listed on standard error, and in a comment at its top.
    """
    from gatekeeper.contract.model.names import TOPIC_NAME
    from gatekeeper.governance.lint.linter import lint
    from gatekeeper.importers.render import caveats, render
    from gatekeeper.importers.source import rename
    from gatekeeper.settings import load_settings

    kind, colon, name = source.partition(":")
    kind = kind if colon and kind in ("subject", "topic", "table") else "file"
    if dialect is not None and kind != "file":
        raise UsageError("--dialect only applies when SOURCE is a file")
    if limit is not None and kind != "topic":
        raise UsageError("--limit only applies when SOURCE is topic:NAME")
    if out and out.exists():
        raise UsageError(f"{out} already exists: remove it, or choose another --out")
    if kind == "file":
        draft = _from_file(Path(source), dialect)
    elif not name or (kind == "topic" and not TOPIC_NAME.fullmatch(name)):
        raise UsageError(f"{name!r} is not the name of a {kind}: write {kind}:NAME")
    elif kind == "table":
        from gatekeeper.importers.database.source import table_draft

        draft = table_draft(load_settings(config).database_url, name)
    else:
        from gatekeeper.importers.subject import subject_draft

        settings = load_settings(config, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
        if kind == "subject":
            draft = subject_draft(settings.connect_registry(), name)
        else:
            draft = _from_topic(settings, name, limit)
    rename(draft, contract_id, topic)
    data = render(draft).encode()
    linted = lint(data, {})
    _write(data, out)
    for line in caveats(draft):
        remark(line)
    say_findings((Located(str(out or "draft"), finding) for finding in linted.findings), err=True)
    if not linted.contract:
        errors = sum(finding.severity == "error" for finding in linted.findings)
        remark(f"The draft has {counted(errors, 'error')}: fix the source or the draft before you use it.")
        raise typer.Exit(EXIT_FINDINGS)
    topics = [each.name for each in linted.contract.topics]
    about = f"the topic {topics[0]}" if len(topics) == 1 else counted(len(topics), "topic")
    if len(topics) == 1 and (types := [each.event_type for each in linted.contract.topics[0].event_types]):
        about += f", with the event types {first_few(types)}"
    if out:
        remark(f"Wrote {out}, for {about}. Next, try it on real records: gatekeeper backtest {shlex.quote(str(out))}")
    else:
        remark(f"Drafted a contract for {about}. Next, save it and try it on real records: gatekeeper backtest FILE")


def _from_file(path: Path, dialect: str | None) -> "Draft":
    from gatekeeper.contract.yaml.source import MAX_FILE_BYTES
    from gatekeeper.importers.source import source_draft

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise UsageError(f"{path} doesn't exist; SOURCE is a file, subject:NAME, topic:NAME or table:NAME") from None
    except OSError as fault:
        raise UsageError(f"can't read {path}: {fault.strerror}") from None
    return source_draft(data, path, dialect)


def _from_topic(settings: "Settings", topic: str, limit: int | None) -> "Draft":
    from gatekeeper.cli.render.progress import progress_bar
    from gatekeeper.importers.live.topic import topic_draft

    clients, registry = settings.connect_kafka(), settings.connect_registry()
    with progress_bar(topic) as progress:
        return topic_draft(clients, settings, registry, topic, limit=limit, progress=progress)


def _write(data: bytes, out: Path | None) -> None:
    if out is None:
        typer.echo(data, nl=False)
        return
    with file_errors("write", out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            file.write(data)

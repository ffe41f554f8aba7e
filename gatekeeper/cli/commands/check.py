"""`gatekeeper check`."""

import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gatekeeper.cli.options import ContractFile, Variables
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import EXIT_FINDINGS, remark
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import counted
from gatekeeper.errors import UsageError

if TYPE_CHECKING:
    from gatekeeper.contract.model.contract import DataContract, Topic

_EXAMPLES_IN_TEXT = 5
_EXAMPLES_IN_DATA = 1000
# For polars' allocator, before it loads. Each part then reuses the last one's memory, and needs no new pages.
_KEEP_FREED_MEMORY = "oversize_threshold:0,dirty_decay_ms:3000,narenas:2"
_CSV_PANEL = "When a CSV file can be read in two ways"


def check(
    contract_file: ContractFile,
    data_files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Avro, Parquet, JSON Lines or CSV files. `-` is standard input."),
    ],
    object_name: Annotated[
        str | None, typer.Option("--object", metavar="NAME", help="The contract's object to check, if it has several.")
    ] = None,
    with_files: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="NAME=FILE", help="Another object's data, for relationships and SQL. Repeatable."
        ),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Skip the rule with this id. Repeatable.")
    ] = None,
    output_format: Annotated[
        Literal["text", "json", "junit"], typer.Option("--format", help="The output format.")
    ] = "text",
    examples: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Failing rows to list for each rule. Default: 5 in text, else 1,000."),
    ] = None,
    var: Variables = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The file's encoding, such as cp1250.", rich_help_panel=_CSV_PANEL),
    ] = None,
    decimal_mark: Annotated[
        Literal["point", "comma"] | None,
        typer.Option(help="Whether 1.5 or 1,5 is one and a half.", rich_help_panel=_CSV_PANEL),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        typer.Option(help="Whether 01/02/2030 starts with the day or the month.", rich_help_panel=_CSV_PANEL),
    ] = None,
) -> None:
    """Check data files against a contract, with the same rules as the service.

    The files are checked together: keys must be unique across all of them, and each count or freshness rule gets one
    verdict. Exits with 1 if a rule fails or could not be run, unless that rule is only a warning.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", _KEEP_FREED_MEMORY)
    from gatekeeper.cli import contract_files
    from gatekeeper.cli.data_files import opened
    from gatekeeper.cli.render.check import report_json, report_junit, say_report
    from gatekeeper.files.check import FileCheck, as_tables
    from gatekeeper.files.not_run import require_skippable
    from gatekeeper.files.readers.csv.conventions import TextOptions

    contract = as_tables(contract_files.load_one(contract_file, contract_files.variables(var)))
    stated = TextOptions.stated(encoding, decimal_mark, date_order)
    topic = _chosen(contract, object_name)
    require_skippable(skip or [], topic, contract.rules)
    others = _others(contract, topic, with_files or [])
    checker = FileCheck(contract, topic, others, skip or [])
    if examples is None:
        examples = _EXAMPLES_IN_TEXT if output_format == "text" else _EXAMPLES_IN_DATA
    for other, paths in others.items():
        with opened(paths, other, stated) as files:
            kept = checker.read_other(other, files)
        for why in kept.misfits.filter(rule="malformed")["message"]:
            raise UsageError(f"--with: a file of {other.name} can't be read: {why}")
        if faulty := kept.errors:
            remark(f"--with: the files of {other.name} have {counted(faulty, 'error')}; what can't be read is left out")
    with opened(data_files, topic, stated) as files:
        result = checker.report(list(map(str, data_files)), files, now_ms(), examples)
    if output_format == "json":
        output.say_json(report_json(contract, topic, result))
    elif output_format == "junit":
        typer.echo(report_junit(contract, topic, result))
    else:
        say_report(contract, topic, result)
    if not result.passed:
        raise typer.Exit(EXIT_FINDINGS)


def _chosen(contract: "DataContract", name: str | None) -> "Topic":
    from gatekeeper.files.topic_data import topic_named

    if name is None and len(contract.topics) == 1:
        return contract.topics[0]
    if name is None or not (topic := topic_named(contract.topics, name)):
        problem = "the contract has several objects" if name is None else f"the contract has no object {name!r}"
        raise UsageError(f"{problem}: pass --object with one of {', '.join(each.name for each in contract.topics)}")
    return topic


def _others(contract: "DataContract", topic: "Topic", assignments: list[str]) -> dict["Topic", list[Path]]:
    from gatekeeper.files.topic_data import implied_topic, references_of, topic_named

    others = defaultdict(list)
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not name or not path:
            raise UsageError(f"--with takes NAME=FILE, not {assignment!r}")
        if not (other := topic_named(contract.topics, name) or implied_topic(topic, name)):
            known = {each.name for each in contract.topics} | {each.target for each in references_of(topic)}
            raise UsageError(f"--with: the contract names no object {name!r}, only {', '.join(sorted(known))}")
        others[other].append(Path(path))
    return others

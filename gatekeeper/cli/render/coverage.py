"""`coverage`, as tables and as JSON."""

import sys

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gatekeeper.cli.render.output import printable
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.governance.coverage import (
    Enforcement,
    caveats,
    gaps,
    matrix,
    promises,
)

_STYLES = {
    Enforcement.BLOCKED: "green",
    Enforcement.COUNTED: "cyan",
    Enforcement.JUDGED: "blue",
    Enforcement.WATCHED: "magenta",
    Enforcement.WRITTEN: "yellow",
}


def coverage_json(file: str, contract: DataContract) -> dict[str, object]:
    found = promises(contract)
    return {
        "file": file,
        "id": contract.id,
        "version": str(contract.version),
        "promises": [
            {
                "topic": each.topic or None,
                "rule": each.rule.id,
                "field": each.rule.field_name,
                "line": each.rule.position.line,
                "dimension": each.rule.dimension,
                "severity": each.rule.severity,
                "enforcement": each.enforcement,
                "detail": each.detail,
            }
            for each in found
        ],
        "matrix": matrix(found),
        "gaps": gaps(found),
        "notes": caveats(contract),
    }


def say_coverage(contract: DataContract) -> None:
    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 240)
    found = promises(contract)
    for topic in dict.fromkeys(each.topic for each in found):
        console.print(
            Text(printable(f"{contract.id} {contract.version}: {topic or 'the whole contract'}"), style="bold")
        )
        table = Table(
            *(Column(title, overflow="fold") for title in ("Rule", "Enforcement", "Promise")),
            box=box.SIMPLE_HEAD,
        )
        for each in (each for each in found if each.topic == topic):
            table.add_row(
                Text(printable(each.rule.id)),
                Text(each.enforcement, _STYLES[each.enforcement]),
                Text(printable(each.detail)),
            )
        console.print(table)
    table = Table(
        "Dimension",
        *(Column(each.capitalize(), justify="right") for each in Enforcement),
        box=box.SIMPLE_HEAD,
    )
    for dimension, counts in matrix(found).items():
        table.add_row(dimension, *(str(count or "-") for count in counts.values()))
    console.print(table)
    if missing := gaps(found):
        console.print(f"Gaps: nothing is enforced for {', '.join(missing)}.")
    for note in caveats(contract):
        console.print(printable(f"Note: {note}."))
    console.print()

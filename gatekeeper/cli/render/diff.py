"""`diff`, in each of its formats."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

import typer

from gatekeeper.cli.baselines.diff import DiffReport, VersionPair
from gatekeeper.cli.render import output
from gatekeeper.cli.render.output import markdown, remark, say
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.governance.bump import declared_bump
from gatekeeper.governance.changes import Bump, Change, required_bump

# GitHub refuses a comment of more than 65,536 characters.
_MAX_COMMENT_BYTES = 60_000
_MAX_ROWS = 60
_MAX_CELL_CHARACTERS = 400


def say_changes(file: str, changes: Iterable[Change]) -> None:
    for change in changes:
        output.say_at(file, change.position, str(change.code.bump), change.code.name, _sentence(change))


def changes_json(file: str, changes: Iterable[Change]) -> list[dict[str, object]]:
    return [
        {
            "file": file,
            **each.position._asdict(),
            "code": each.code.name,
            "bump": str(each.code.bump),
            "message": each.message,
            "breaks": each.code.breaks,
        }
        for each in changes
    ]


def _sentence(change: Change) -> str:
    return f"{change.message}. {change.code.breaks}" if change.code.bump is Bump.MAJOR else change.message


def _summary(comparison: VersionPair) -> str:
    old, new = comparison.old, comparison.new
    if not old:
        return f"{new.id} {new.version} is new"
    versions = f"{old.version} to {new.version}" if old.version != new.version else new.version
    if not comparison.changes:
        return f"{new.id} {versions}: no change in meaning"
    declared = f"a {bump} bump" if (bump := _declared(comparison)) else "no bump"
    return f"{new.id} {versions}: needs a {required_bump(comparison.changes)} bump, declares {declared}"


def _impact(comparison: VersionPair) -> Iterator[str]:
    for product, changes in comparison.broken_products:
        yield f"it breaks {product}: {first_few([each.message for each in changes], 3)}"
    if comparison.groups:
        yield f"consumer groups: {first_few(comparison.groups, _MAX_ROWS)}"


def _declared(comparison: VersionPair) -> Bump:
    return declared_bump(comparison.old.version, comparison.new.version) if comparison.old else Bump.NONE


def _text(report: DiffReport) -> None:
    for comparison in report.comparisons:
        say_changes(comparison.file, comparison.changes)
        say(f"{comparison.file}: {_summary(comparison)}")
        for line in _impact(comparison):
            say(f"  - {line}")
    output.say_findings(report.findings)
    for note in report.notes:
        remark(f"note: {note}")


def _json(report: DiffReport) -> None:
    comparisons = report.comparisons
    contracts = [
        {
            "file": each.file,
            "id": each.new.id,
            "old_version": str(each.old.version) if each.old else None,
            "new_version": str(each.new.version),
            "required_bump": str(required_bump(each.changes)),
            "declared_bump": str(_declared(each)),
            "broken_products": [
                {"name": product.name, "team": product.team or None, "changes": changes_json(each.file, changes)}
                for product, changes in each.broken_products
            ],
            "consumer_groups": [
                {"group": group, "topic": topic, "active": is_active} for group, topic, is_active in each.groups
            ],
        }
        for each in comparisons
    ]
    output.say_json(
        {
            "required_bump": str(required_bump([change for each in comparisons for change in each.changes])),
            "changes": [change for each in comparisons for change in changes_json(each.file, each.changes)],
            "contracts": contracts,
            "findings": output.findings_json(report.findings),
            "notes": report.notes,
        }
    )


def _github(report: DiffReport) -> None:
    for comparison in report.comparisons:
        for change in comparison.changes:
            level = "error" if change.code.bump > _declared(comparison) else "notice"
            title = f"{change.code.name} ({change.code.bump})"
            output.annotate(comparison.file, change.position, level, title, _sentence(change))
        for line in _impact(comparison):
            output.annotate(comparison.file, comparison.new.position("version"), "warning", "Who it breaks", line)
        remark(f"contract {_summary(comparison)}")  # A line must not start with the contract's own text.
    output.annotate_findings(report.findings)
    for note in report.notes:
        remark(f"note: {note}")


def _markdown(report: DiffReport) -> None:
    lines = list(_comment_lines(report)) or ["No contract changes its meaning."]
    room = sum(size <= _MAX_COMMENT_BYTES for size in accumulate(len(line.encode()) + 1 for line in lines))
    if room < len(lines):
        lines[room:] = ["", "This is cut short: run `gatekeeper diff` to see it all."]
    typer.echo("\n".join(["## Contract changes", "", *lines]).rstrip())


def _comment_lines(report: DiffReport) -> Iterator[str]:
    """What fails the check comes first."""
    beside_their_changes = {(each.file, each.version_error) for each in report.comparisons}
    for file, finding in report.findings:
        if (file, finding) not in beside_their_changes:
            yield from (f"❌ {_cell(file)}:{finding.position.line} `{finding.code.name}` {_cell(finding)}", "")
    for each in sorted(report.comparisons, key=lambda each: not each.version_error):
        if each.changes or not each.old or each.old.version != each.new.version:
            yield from _section(each)
    for note in report.notes:
        yield from (f"Note: {_cell(note)}.", "")


def _section(comparison: VersionPair) -> Iterator[str]:
    fault, changes = comparison.version_error, comparison.changes
    yield from (f"### {'❌' if fault else '✅'} {_cell(_summary(comparison))}", "")
    if fault:
        place = f"{_cell(comparison.file)}:{fault.position.line}"
        yield from (f"**To pass, {_cell(fault.fix)}** in {place} (`{fault.code.name}`).", "")
    elif changes:
        yield from (f"In {_cell(comparison.file)}:", "")
    if comparison.broken_products:
        yield from ("| Product that breaks | Team | Why |", "|---|---|---|")
        for product, causes in comparison.broken_products:
            why = first_few([each.message for each in causes], 3)
            yield f"| {_cell(product.name)} | {_cell(product.team or 'none named')} | {_cell(why)} |"
        yield ""
    if comparison.groups:
        yield from (f"Consumer groups: {first_few([*map(_cell, comparison.groups)], _MAX_ROWS)}.", "")
    if changes:
        yield from ("| Needs | Line | Change | Who it breaks |", "|---|--:|---|---|")
        yield from (*map(_row, changes[:_MAX_ROWS]), "")
    if hidden := len(changes[_MAX_ROWS:]):
        yield from (f"{counted(hidden, 'more change')}: run `gatekeeper diff` to see them all.", "")


def _row(change: Change) -> str:
    bump = "**major**" if change.code.bump is Bump.MAJOR else change.code.bump
    return (
        f"| {bump} | {change.position.line} | {_cell(change.message)} (`{change.code.name}`) | {change.code.breaks} |"
    )


def _cell(text: object) -> str:
    whole = str(text)
    return markdown(whole if len(whole) <= _MAX_CELL_CHARACTERS else f"{whole[:_MAX_CELL_CHARACTERS]}…")


WRITERS: dict[str, Callable[[DiffReport], None]] = {
    "text": _text,
    "json": _json,
    "github": _github,
    "markdown": _markdown,
}

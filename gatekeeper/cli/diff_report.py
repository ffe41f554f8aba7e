"""`diff`, in each of its formats."""

from collections.abc import Callable, Iterable

import typer

from gatekeeper.cli import output
from gatekeeper.cli.comparisons import Comparison, Report
from gatekeeper.cli.output import markdown, remark, say
from gatekeeper.review.bump import declared_bump
from gatekeeper.review.changes import Bump, Change, required_bump

# GitHub refuses a comment of more than 65,536 characters.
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


def _summary(comparison: Comparison) -> str:
    old, new = comparison.old, comparison.new
    if not old:
        return f"{new.id} {new.version} is new"
    versions = f"{old.version} to {new.version}" if old.version != new.version else new.version
    if not comparison.changes:
        return f"{new.id} {versions}: no change in meaning"
    return f"{new.id} {versions}: needs a {required_bump(comparison.changes)}, declares {_declared(comparison)}"


def _declared(comparison: Comparison) -> Bump:
    return declared_bump(comparison.old.version, comparison.new.version) if comparison.old else Bump.NONE


def _text(report: Report) -> None:
    for comparison in report.comparisons:
        say_changes(comparison.file, comparison.changes)
        say(f"{comparison.file}: {_summary(comparison)}")
    output.say_findings(report.findings)
    for note in report.notes:
        remark(f"note: {note}")


def _json(report: Report) -> None:
    comparisons = report.comparisons
    contracts = [
        {
            "file": each.file,
            "id": each.new.id,
            "old_version": str(each.old.version) if each.old else None,
            "new_version": str(each.new.version),
            "required_bump": str(required_bump(each.changes)),
            "declared_bump": str(_declared(each)),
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


def _github(report: Report) -> None:
    for comparison in report.comparisons:
        for change in comparison.changes:
            level = "error" if change.code.bump > _declared(comparison) else "notice"
            output.annotate(
                comparison.file,
                change.position,
                level,
                f"{change.code.name} ({change.code.bump})",
                _sentence(change),
            )
    output.annotate_findings(report.findings)
    for note in report.notes:
        remark(f"note: {note}")


def _markdown(report: Report) -> None:
    lines, rows_left = ["## Contract changes", ""], _MAX_ROWS
    for file, finding in report.findings[:_MAX_ROWS]:
        lines += [
            f"❌ **{markdown(file)}:{finding.position.line}** `{finding.code.name}` {_cell(finding)}",
            "",
        ]
    changed = [
        each for each in report.comparisons if each.changes or not each.old or each.old.version != each.new.version
    ]
    for comparison in changed:
        lines += [f"### {'✅' if comparison.is_truthful else '❌'} {markdown(_summary(comparison))}", ""]
        shown, rows_left = comparison.changes[:rows_left], max(0, rows_left - len(comparison.changes))
        if shown:
            lines += [
                f"In {markdown(comparison.file)}:",
                "",
                "| Needs | Line | Change | Who it breaks |",
                "|---|--:|---|---|",
            ]
            lines += [*map(_row, shown), ""]
        if hidden := len(comparison.changes) - len(shown):
            lines += [f"{output.counted(hidden, 'more change')}: run `gatekeeper diff` to see them all.", ""]
    lines += [f"ℹ️ {markdown(note)}.\n" for note in report.notes]  # noqa: RUF001
    if len(lines) == 2:
        lines.append("No contract changes its meaning.")
    typer.echo("\n".join(lines).rstrip())


def _row(change: Change) -> str:
    bump = "**major**" if change.code.bump is Bump.MAJOR else change.code.bump
    return f"| {bump} | {change.position.line} | `{change.code.name}` {_cell(change.message)} | {change.code.breaks} |"


def _cell(text: object) -> str:
    whole = str(text)
    return markdown(whole if len(whole) <= _MAX_CELL_CHARACTERS else f"{whole[:_MAX_CELL_CHARACTERS]}…")


WRITERS: dict[str, Callable[[Report], None]] = {
    "text": _text,
    "json": _json,
    "github": _github,
    "markdown": _markdown,
}

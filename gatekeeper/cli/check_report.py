"""`check`'s result as text, JSON and JUnit XML."""

from collections import Counter
from xml.etree import ElementTree

import typer

from gatekeeper.batch.outcomes import Example, Outcome, Report, Status
from gatekeeper.cli.output import counted, printable, say
from gatekeeper.contract.model import Contract, Topic

_COLOURS = {Status.FAILED: "red", Status.WARNED: "yellow", Status.NOT_RUN: "cyan", Status.PASSED: "green"}


def show(contract: Contract, topic: Topic, report: Report) -> None:
    for status, colour in _COLOURS.items():
        for outcome in report.outcomes:
            if outcome.status is status and (status is not Status.PASSED or outcome.verdict):
                typer.echo(f"{typer.style(status, fg=colour, bold=True)} {printable(_headline(outcome))}")
                for line in _example_lines(outcome):
                    say(f"  {line}")
    tally = Counter(outcome.status for outcome in report.outcomes)
    rules = ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])
    say(f"{topic.name} {contract.version}: {counted(report.rows, 'row')}, {report.rejected} rejected. Rules: {rules}")


def as_json(contract: Contract, topic: Topic, report: Report) -> dict[str, object]:
    return {
        "contract": contract.id,
        "version": str(contract.version),
        "topic": topic.name,
        "passed": report.passed,
        "rows": report.rows,
        "rejected": report.rejected,
        "rules": [
            {
                "rule": each.rule,
                "field": each.field,
                "severity": each.severity,
                "status": each.status,
                "detail": each.detail,
                "violations": each.violations,
                "value": each.verdict.value if each.verdict else None,
            }
            for each in report.outcomes
        ],
        "violations": [
            {**example._asdict(), "rule": each.rule, "severity": each.severity}
            for each in report.outcomes
            for example in each.examples
        ],
    }


def as_junit(contract: Contract, topic: Topic, report: Report) -> str:
    tally = Counter(outcome.status for outcome in report.outcomes)
    counts = {"tests": len(report.outcomes), "failures": tally[Status.FAILED], "skipped": tally[Status.NOT_RUN]}
    totals = {name: str(count) for name, count in counts.items()} | {"errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=printable(f"{contract.id} {contract.version}"))
    for outcome in report.outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname=topic.name, name=printable(_name(outcome)))
        lines = [printable(line) for line in (_headline(outcome), *_example_lines(outcome))]
        if outcome.status is Status.FAILED:
            ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
        elif outcome.status is Status.NOT_RUN:
            ElementTree.SubElement(case, "skipped", message=printable(outcome.detail))
        elif outcome.status is Status.WARNED:
            ElementTree.SubElement(case, "system-out").text = "warned " + "\n".join(lines)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()


def _name(outcome: Outcome) -> str:
    return f"{outcome.rule} ({outcome.field})" if outcome.rule == "schema" and outcome.field else outcome.rule


def _headline(outcome: Outcome) -> str:
    if outcome.violations:
        return _name(outcome) + ("" if outcome.whole_files else f": {counted(outcome.violations, 'row')}")
    value = outcome.verdict.value if outcome.verdict else None
    return f"{_name(outcome)}: {outcome.detail}" + ("" if value is None else f", found {value}")


def _example_lines(outcome: Outcome) -> list[str]:
    more = outcome.violations - len({example[:2] for example in outcome.examples})
    return [*map(_line, outcome.examples), *[f"and {more} more"] * bool(more and outcome.examples)]


def _line(example: Example) -> str:
    place = example.file if example.row is None else f"{example.file}:{example.row}"
    return ": ".join(filter(None, (place, example.field, example.message)))

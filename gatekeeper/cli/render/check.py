"""`check`'s result as text, JSON and JUnit XML."""

import shlex
from collections import Counter
from xml.etree import ElementTree

import typer

from gatekeeper.cli.render.output import printable, say
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.literals import counted
from gatekeeper.files.not_run import schema_rule_id
from gatekeeper.files.report import CheckReport, FailingRow, RuleResult, Status

_COLOURS = {
    Status.FAILED: "red",
    Status.WARNED: "yellow",
    Status.NOT_RUN: "cyan",
    Status.SKIPPED: "cyan",
    Status.PASSED: "green",
}


def say_report(contract: DataContract, topic: Topic, report: CheckReport) -> None:
    for status, colour in _COLOURS.items():
        for outcome in report.outcomes:
            if outcome.status is status and (status is not Status.PASSED or outcome.verdict):
                label = typer.style(status, fg="red" if outcome.blocks else colour, bold=True)
                typer.echo(f"{label} {printable(_headline(outcome))}")
                for line in _example_lines(outcome):
                    say(f"  {line}")
    number_of = Counter(outcome.status for outcome in report.outcomes)
    rules = ", ".join(f"{number_of[status]} {status}" for status in Status if number_of[status])
    say(f"{topic.name} {contract.version}: {counted(report.rows, 'row')}, {report.rejected} rejected. Rules: {rules}")
    # Beside a failure, such as a missing column, skipping would be poor advice.
    if not report.passed and not number_of[Status.FAILED]:
        not_run = [outcome for outcome in report.outcomes if outcome.blocks]
        say(f"Not passed, because {counted(len(not_run), 'blocking rule')} could not be run. {_remedy(not_run)}")


def _remedy(not_run: list[RuleResult]) -> str:
    options = " ".join(f"--skip {shlex.quote(_name(outcome))}" for outcome in not_run)
    return f"Fix the cause, or pass {options}"


def report_json(contract: DataContract, topic: Topic, report: CheckReport) -> dict[str, object]:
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
                "blocks": each.blocks,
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


def report_junit(contract: DataContract, topic: Topic, report: CheckReport) -> str:
    number_of = Counter(map(_junit_tag, report.outcomes))
    counts = {"failures": number_of["failure"], "errors": number_of["error"], "skipped": number_of["skipped"]}
    totals = {"tests": str(len(report.outcomes))} | {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=printable(f"{contract.id} {contract.version}"))
    for outcome in report.outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname=topic.name, name=printable(_name(outcome)))
        lines = [printable(line) for line in (_headline(outcome), *_example_lines(outcome))]
        match tag := _junit_tag(outcome):
            case "failure":
                ElementTree.SubElement(case, tag, message=lines[0]).text = "\n".join(lines)
            case "error":
                ElementTree.SubElement(case, tag, message=f"not run {lines[0]}").text = printable(_remedy([outcome]))
            case "skipped":
                ElementTree.SubElement(case, tag, message=printable(outcome.detail))
            case "system-out":
                ElementTree.SubElement(case, tag).text = "warned " + "\n".join(lines)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode()


def _junit_tag(outcome: RuleResult) -> str:
    if outcome.status in (Status.NOT_RUN, Status.SKIPPED):
        return "error" if outcome.blocks else "skipped"
    return {Status.FAILED: "failure", Status.WARNED: "system-out"}.get(outcome.status, "")


def _name(outcome: RuleResult) -> str:
    return schema_rule_id(outcome.field) if outcome.rule == "schema" and outcome.field else outcome.rule


def _headline(outcome: RuleResult) -> str:
    if outcome.violations:
        return _name(outcome) + ("" if outcome.whole_files else f": {counted(outcome.violations, 'row')}")
    value = outcome.verdict.value if outcome.verdict else None
    return f"{_name(outcome)}: {outcome.detail}" + ("" if value is None else f", found {value}")


def _example_lines(outcome: RuleResult) -> list[str]:
    more = outcome.violations - len({example[:2] for example in outcome.examples})
    return [*map(_line, outcome.examples), *[f"and {more} more"] * bool(more and outcome.examples)]


def _line(example: FailingRow) -> str:
    place = example.file if example.row is None else f"{example.file}:{example.row}"
    return ": ".join(filter(None, (place, example.field, example.message)))

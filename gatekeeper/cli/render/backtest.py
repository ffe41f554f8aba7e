"""What `backtest` prints for people."""

from collections.abc import Iterator

from rich.filesize import decimal

from gatekeeper.backtest.report import Report
from gatekeeper.backtest.score import EXAMPLES
from gatekeeper.cli.render.output import aligned, say
from gatekeeper.contract.model.literals import counted, show_duration
from gatekeeper.engine.rules.violations import violation_text
from gatekeeper.governance.coverage import NOT_ON_DATA, Enforcement

_MAX_NAME_WIDTH = 40


def say_topic(report: Report, scope: str) -> None:
    """`scope` says in words which records were asked for."""
    topic, candidate, registered = report["topic"], report["candidate"], report["registered"]
    tombstones = f" ({counted(report['tombstones'], 'tombstone')})" * bool(report["tombstones"])
    times = f" from {report['first']} to {report['last']}" * bool(report["first"] and report["last"])
    say(f"{topic}: {counted(report['records'], 'record')}{tombstones}{times}")
    say(f"Sample: {scope}.")
    say()
    for line in _table(report, [candidate, registered] if registered else [candidate]):
        say(line.rstrip())
    say()
    if written := [each["rule"] for each in candidate["rules"] if each["enforcement"] is Enforcement.WRITTEN]:
        say(f"Not tested: {counted(len(written), 'promise')} only written ({', '.join(written)}).")
    if storage := report["key_storage"]:
        keys, space = counted(storage["keys"], "key"), decimal(storage["disk_bytes"])
        horizon = show_duration(storage["horizon_ms"])
        say(f"Disk: at this rate, a horizon of {horizon} holds about {keys}. Allow {space} in each worker's state_dir.")
    for note in report["notes"]:
        say(f"Note: {note}.")
    say(_conclusion(report))


def _conclusion(report: Report) -> str:
    if not report["records"]:
        return "The sample is empty, so no record was tested."
    candidate, registered = report["candidate"], report["registered"]
    share = 100 * candidate["rejected"] / report["records"]
    percent = f" ({'under 0.01' if share < 0.01 else f'{share:.2f}'}%)" * bool(share)
    rejects = f"The candidate would reject {candidate['rejected']:,} of {counted(report['records'], 'record')}{percent}"
    if not registered:
        return f"{rejects}. No version is live on this topic."
    return (
        f"{rejects}; the registered version rejects {registered['rejected']:,}. "
        f"Newly rejected: {report['newly_rejected']:,}. Newly accepted: {report['newly_accepted']:,}."
    )


def _table(report: Report, sides: list[Report]) -> Iterator[str]:
    by_rule = [{each["rule"]: each for each in side["rules"]} for side in sides]
    names = dict.fromkeys(
        name for rules in by_rule for name, each in rules.items() if each["enforcement"] not in NOT_ON_DATA
    )
    tested = report["records"] - report["tombstones"]
    titles = [
        f"{title} {', '.join(side['versions'])}"
        for title, side in zip(("CANDIDATE", "REGISTERED"), sides, strict=False)
    ]
    rows = [["RULE", *titles], *([name, *(_cell(rules.get(name), tested) for rules in by_rule)] for name in names)]
    heading, *lines = aligned(rows, _MAX_NAME_WIDTH)
    yield heading
    for name, line in zip(names, lines, strict=True):
        yield line
        yield from _examples(by_rule[0].get(name, {}))


def _cell(rule: Report | None, tested: int) -> str:
    if not rule:
        return "-"
    if rule["enforcement"] in NOT_ON_DATA:
        return str(rule["enforcement"])
    if rule.get("unchecked") == tested:
        return "not enforced"
    if rule["enforcement"] is Enforcement.JUDGED:
        judged = rule["passed_windows"] + rule["failed_windows"]
        return f"{rule['failed_windows']:,} of {counted(judged, 'window')} failed" if judged else "no complete window"
    if not tested:
        return "not tested"
    blocks = rule["enforcement"] is Enforcement.BLOCKED
    found = f"{rule['violations']:,} rejected" if blocks else counted(rule["violations"], "warning")
    return found + (f", {rule['unverified']:,} unverified" if "unverified" in rule else "")


def _examples(rule: Report) -> Iterator[str]:
    for each in rule.get("examples", ()):
        message = violation_text(each["field"], each["message"])
        yield f"    partition {each['partition']}, offset {each['offset']}: {message}"
    if failures := rule.get("failures"):
        yield f"    promised: {rule['detail']}"
        for each in failures[-EXAMPLES:]:
            found = "" if each["value"] is None else f": found {each['value']}"
            yield f"    {each['window_start']} to {each['window_end']}{found}"

"""What `status` prints."""

from collections.abc import Iterator

from gatekeeper.cli.render.output import aligned, printable, say, say_table
from gatekeeper.cli.render.versions import say_versions
from gatekeeper.contract.model.literals import counted, first_few, show_percent
from gatekeeper.controls.wording import DEFAULT_GROUP, command
from gatekeeper.status.report import Report

_NO_TOPIC: Report = {"topic": "-", "mode": None, "state": "-", "lag": None, "rejection_rate": None, "failing_rules": []}


def say_overview(report: Report) -> None:
    rows = [["CONTRACT", "LIVE", "OWNER", "TOPIC", "MODE", "STATE", "LAG", "REJECTED", "FAILING RULES"]]
    for contract in report["contracts"]:
        first = [contract["id"], ", ".join(contract["live_versions"]) or "none", contract["owner"] or "-"]
        for topic in contract["topics"] or [_NO_TOPIC]:
            rules = first_few([*map(_rule, topic["failing_rules"])], 3)
            numbers = _number(topic["lag"]), _percent(topic["rejection_rate"])
            rows.append([*first, topic["topic"], topic["mode"] or "-", topic["state"], *numbers, rules or "-"])
    for line in aligned([[*map(printable, row)] for row in rows], 40) if rows[1:] else ["No contract is registered."]:
        say(line)
    for topic in (each for contract in report["contracts"] for each in contract["topics"]):
        if lines := list(_troubles(topic)):
            say()
            for line in lines:
                say(line)
    _say_workers(report)


def say_details(report: Report) -> None:
    for contract in report["contracts"]:
        say(f"{contract['id']}, owned by {contract['owner'] or 'an unknown owner'}")
        say()
        say_versions(contract["versions"], [])
        for topic in contract["topics"]:
            say()
            _say_topic(topic)
    _say_workers(report)


def _say_topic(topic: Report) -> None:
    for line in _troubles(topic, is_complete=True):
        say(line)
    totals, drift, letters = topic["totals"], topic["drift"], topic["dead_letters"]
    counts = totals and ", ".join(f"{totals[name]:,} {name}" for name in ("valid", "rejected", "tombstones"))
    rules = [f"{_rule(each)}: {_number(each['violations'])}".removesuffix(": -") for each in topic["failing_rules"]]
    seen = f"{counted(drift['records'], 'record')}, the last at {_time(drift['last'])}"
    rate = topic["rejection_rate"]
    say()
    say_table(
        [
            ["Mode", topic["mode"] or "-"],
            ["Lag", _number(topic["lag"])],
            ["Rejected lately", "no recent record" if rate is None else _percent(rate)],
            ["Failing rules", ", ".join(rules) or "none"],
            ["Totals", f"{counts}, since {_time(totals['since'])}" if totals else "none committed"],
            ["Dead letters", ", ".join(f"{count:,} {state}" for state, count in letters.items()) if letters else "-"],
            [
                "Drift",
                f"{seen}; run: {command(DEFAULT_GROUP, ['drift'], topic['topic'])}" if drift["records"] else "none",
            ],
            *([each["name"], f"{_time(each['time'])}, for major {each['major']}"] for each in topic["milestones"]),
        ]
    )
    if topic["controls"]:
        say()
        rows = [[_time(each["time"]), _action(each), each["by"], each["reason"] or "-"] for each in topic["controls"]]
        say_table([["TIME", "CONTROL", "BY", "REASON"], *rows])
    if topic["verdicts"]:
        say()
        rows = [
            [each["rule"], _time(each["window_end"]), _number(each["value"]), "passed" if each["passed"] else "FAILED"]
            for each in sorted(topic["verdicts"], key=lambda each: each["rule"])
        ]
        say_table([["WINDOW RULE", "WINDOW END", "VALUE", "VERDICT"], *rows])


def _troubles(topic: Report, *, is_complete: bool = False) -> Iterator[str]:
    name, hold = topic["topic"], topic["hold"]
    if is_complete or topic["state"] not in ("flowing", "unknown"):
        state = f"The state of {name} is unknown" if topic["state"] == "unknown" else f"{name} is {topic['state']}"
        yield ": ".join(filter(None, (state, topic["cause"])))
    if hold and topic["state"] != "held":
        yield f"{name} is also held: {hold['reason']}"
    if hold:
        used = f", and is {hold['used']:.0%} of the way to ending by itself" if hold["used"] is not None else ""
        yield f"  The hold began at {_time(hold['time'])}{used}."
    if hold and not hold["ways_out"]:
        yield "  Its contract has changed since, so the records will be judged again as soon as a worker sees that."
    elif hold:
        yield from (f"  {line}" for line in aligned([[f"{when}:", how] for when, how in hold["ways_out"].items()]))
    for each in topic["waivers"]:
        yield f"{name}: {_action(each)}, by {each['by']}: {each['reason']}"
    yield from (f"{name}: {note}" for note in topic["notes"] if note != topic["cause"])


def _rule(failing: Report) -> str:
    return f"{failing['rule']}{' (waived)' * failing['waived']}"


def _action(control: Report) -> str:
    if control["action"] == "waived":
        return f"{control['rule']} waived until {_time(control['until'])}"
    other_words = {
        "withdrawn": f"waiver of {control.get('rule')} withdrawn",
        "lifted": "hold lifted",
        "accepted": "hold ended",
    }
    return str(other_words.get(control["action"], control["action"]))


def _say_workers(report: Report) -> None:
    say()
    if report["workers"]:
        say(f"The group {report['group']} has {counted(len(report['workers']), 'worker')} running.")
    for note in report["notes"]:
        say(f"Note: {note}.")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def _percent(share: float | None) -> str:
    return "-" if share is None else show_percent(share)


def _time(text: str | None) -> str:
    return f"{text[:19]}Z" if text else "-"

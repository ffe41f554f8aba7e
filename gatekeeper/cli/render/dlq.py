"""What the `dlq` commands print."""

import json
from collections import Counter
from typing import Any

from gatekeeper.cli.options import OutputFormat
from gatekeeper.cli.render.output import say, say_json
from gatekeeper.contract.model.literals import counted, shown_time
from gatekeeper.dlq.policy import NOT_SENT, ReplayResult
from gatekeeper.dlq.selection import Group
from gatekeeper.dlq.states import LetterState
from gatekeeper.engine.rules.violations import violation_text


def say_groups(
    topic: str, total: Counter[LetterState], groups: list[Group], output: OutputFormat, *, knows_states: bool
) -> None:
    def counts(states: Counter[LetterState]) -> dict[str, int | None]:
        return {"count": states.total(), **{each.value: states[each] if knows_states else None for each in LetterState}}

    rows: list[dict[str, Any]] = [
        {"rule": each.rule, **counts(each.states), "first": shown_time(each.first_ms), "last": shown_time(each.last_ms)}
        for each in groups
    ]
    if output is OutputFormat.JSON:
        say_json({"topic": topic, **counts(total), "rules": rows})
        return
    if rows:
        columns = ["count", *LetterState] if knows_states else ["count"]
        overall: dict[str, Any] = {"rule": "(all)", **counts(total), "first": "", "last": ""}
        table = [{name: name.upper() for name in rows[0]}, *rows, *[overall] * knows_states]
        width = max(len(row["rule"]) for row in table)
        for row in table:
            numbers = "  ".join(f"{row[name]:>9}" for name in columns)
            say(f"{row['rule']:{width}}  {numbers}  {row['first']!s:24}  {row['last']}".rstrip())
    say(f"{topic}: {counted(total.total(), 'dead letter')}")


def say_letters(topic: str, letters: list[dict[str, Any]], output: OutputFormat, *, from_source: bool) -> None:
    if output is OutputFormat.JSON:
        say_json({"topic": topic, "letters": letters})
        return
    for letter in letters:
        if not from_source:
            notes = [f"rejected {letter['rejected']} by {letter['version']}"]
        elif letter["violations"]:
            notes = [f"would be rejected by {letter['version']}"]
        else:
            notes = ["passes the record rules; duplicates and references are not checked here"]
        notes += ["audit copy"] * letter["audit_copy"]
        notes += [f"replay of {letter['replay_of']}"] * bool(letter["replay_of"])
        say(f"{topic} [{letter['partition']}] offset {letter['offset']}: {', '.join(notes)}")
        if dismissed := letter["dismissed"]:
            say(f"  state   dismissed {dismissed['time']} by {dismissed['by']}: {dismissed['reason']}")
        elif letter["state"] == LetterState.REPLAYED:
            say("  state   replayed")
        for each in letter["violations"]:
            say(f"  broke   {each['rule']}: {violation_text(each['field'], each['message'])}")
        if letter["key"] is not None:
            say(f"  key     {letter['key']}")
        for name, content in letter["headers"]:
            say(f"  header  {name}: {content}")
        if letter["undecodable"]:
            say(f"  value   not decoded: {letter['undecodable']}")
            if letter["value"]:
                say(f"  bytes   {letter['value']}")
        else:
            say(f"  value   {json.dumps(letter['value'], ensure_ascii=False)}")
        say()
    say(f"{topic}: {counted(len(letters), 'record' if from_source else 'dead letter')} shown")


def say_dismissal(topic: str, found: Counter[LetterState], output: OutputFormat, *, dry_run: bool) -> None:
    """`found` has the states that the letters were in."""
    closed = LetterState.REPLAYED, LetterState.DISMISSED
    if output is OutputFormat.JSON:
        before = {f"{state}_before": found[state] for state in closed}
        say_json({"topic": topic, "dry_run": dry_run, "dismissed": found[LetterState.OPEN], **before})
        return
    verb = "would dismiss" if dry_run else "dismissed"
    say(f"{topic}: {verb} {found[LetterState.OPEN]:,} of {counted(found.total(), 'dead letter')}")
    for state in closed:
        if found[state]:
            say(f"  {found[state]:,} already {state}")


def say_replay(
    topic: str, results: Counter[ReplayResult], behind_newer: int | None, output: OutputFormat, *, dry_run: bool
) -> None:
    if output is OutputFormat.JSON:
        counts = {result.value: results[result] for result in ReplayResult}
        say_json({"topic": topic, "dry_run": dry_run, **counts, "behind_newer": behind_newer})
        return
    sent = f"{'would send' if dry_run else 'sent'} {results[ReplayResult.SENT]}"
    say(f"{topic}: {sent} of {counted(results.total(), 'dead letter')}")
    for result, reason in NOT_SENT.items():
        if results[result]:
            say(f"  {results[result]} {reason}")
    behind = f"{'would' if dry_run else 'will'} arrive behind a newer record with the same key"
    if behind_newer is None:
        say(f"Could not count how many {behind}.")
    elif behind_newer:
        say(f"{counted(behind_newer, 'record')} {behind}.")

"""Promises in words that need no knowledge of ODCS."""

import json
import re
from contextlib import suppress
from fractions import Fraction

from gatekeeper.console.sql_wording import forbidden
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import counted, show_duration, show_number
from gatekeeper.contract.model.references import RUN_BY_CHECK
from gatekeeper.contract.model.rules import (
    Age,
    Aggregate,
    Check,
    ErrorRate,
    ForeignKey,
    Milestone,
    Never,
    Offenders,
    OnlyWritten,
    Operator,
    Present,
    RecordKey,
    RecordTest,
    RowCount,
    Rule,
    Threshold,
    Throughput,
    Window,
)
from gatekeeper.engine.rules.violations import demand, violation_text
from gatekeeper.governance.coverage import Enforcement, Promise, when_judged

CONSEQUENCES = {
    Enforcement.BLOCKED: "A record that breaks it goes to the dead letters.",
    Enforcement.COUNTED: "A record that breaks it is counted, and still passes.",
    Enforcement.JUDGED: "Each time window passes or fails. No record is rejected.",
    Enforcement.WATCHED: "Workers watch it, and an alert can fire. No record is rejected.",
    Enforcement.WRITTEN: "Nothing enforces it on the topic.",
}
DIMENSION_QUESTIONS = {
    "completeness": "Is the value there?",
    "conformity": "Does it have the right shape?",
    "accuracy": "Is it plausible?",
    "uniqueness": "Does it repeat?",
    "consistency": "Does it agree with other data?",
    "timeliness": "Is it recent?",
    "coverage": "Do enough records arrive?",
}
COMPARISONS = {
    Operator.ABOVE: "above",
    Operator.AT_LEAST: "at least",
    Operator.BELOW: "below",
    Operator.AT_MOST: "at most",
    Operator.EQUAL: "exactly",
    Operator.NOT_EQUAL: "other than",
    Operator.BETWEEN: "between",
    Operator.NOT_BETWEEN: "outside",
}
AGGREGATES = {"sum": "total", "avg": "average", "min": "lowest", "max": "highest"}

_ON_A_PAGE = {
    r"pass --(decimal|date)-(mark|order) \w+ or \w+": r"set the \1 \2 below",
    r"(pass|name the file's encoding with) --encoding": "set the encoding below",
    r"until you run: gatekeeper resume .*": "until it is resumed",
    r"run this command again": "resume it again",
    r"add-rule only adds, so change it there": "change that rule instead",
    re.escape(RUN_BY_CHECK): "",
}
_UNITS = {"d": "day", "h": "hour", "min": "minute", "s": "second", "ms": "millisecond"}
_DURATION = re.compile(r"\b(every|within|of|for|per) (\d+)(d|h|min|s|ms)\b")
_SETTING = re.compile(r" \(gatekeeper\.\w+\)")


def plain(promise: Promise) -> str:
    rule, test = promise.rule, promise.rule.test
    if isinstance(test, OnlyWritten):
        return description(rule) or f"{rule.id}: {_as_written(test.text)}".removesuffix(": ")
    if isinstance(test, Window):
        return window_demand(test)
    if isinstance(test, Milestone):
        return f"{test.name} is {promise.detail}"
    if not isinstance(test, RecordTest) or (isinstance(test, Check) and not test.conditions):
        return _spelled_out(promise.detail)
    said = _demand(test, rule.field_name)
    more = "" if promise.enforcement is Enforcement.WRITTEN else promise.detail.partition(demand(test))[2]
    return said + _spelled_out(more)


def violation(field: str, message: str) -> str:
    """As a dead letter has it, but with simple SQL in plain words."""
    if sql := re.fullmatch(r"must not satisfy (.*?)(, found .*)?", message, re.DOTALL):
        return forbidden(sql[1]) + (sql[2] or "")
    return violation_text(field, message)


def description(rule: Rule) -> str:
    """What its author wrote of it."""
    written = _described(rule.test.text) if isinstance(rule.test, OnlyWritten) else ""
    return _described(rule.notes) or written


def purpose(contract: DataContract) -> str:
    return _described(contract.notes)


def _described(notes: str) -> str:
    """Notes start with a JSON object. A contract's own description has parts."""
    with suppress(ValueError, AttributeError):
        found = json.JSONDecoder().raw_decode(notes)[0].get("description")
        found = found.get("purpose") if isinstance(found, dict) else found
        return found if isinstance(found, str) else ""
    return ""


def _as_written(text: str) -> str:
    with suppress(ValueError, AttributeError):
        return ", ".join(f"{key} {value}" for key, value in json.loads(text).items())
    return text


def window_demand(window: Window) -> str:
    measure, unit = window.measure, ""
    match measure:
        case Age(reads=paths):
            what = f"The newest {show_path(paths[0]) if paths else 'record'}"
            limits = " and ".join(_limit(each, as_age=True) for each in window.thresholds)
            return f"{what} must be {limits} old, judged {_spelled_out(when_judged(window))}"
        case Offenders(of=of, percent=is_share):
            name = show_path(of.path) if isinstance(of, Check) else of.fields
            broken = _demand(of, name)
            which = f"break “{broken}”".replace("break “No record may have ", "have “")
            what = f"The {'share' if is_share else 'number'} of records that {which}"
            unit = "%" * is_share
        case Aggregate():
            fields = ", ".join(map(show_path, measure.argument.reads))
            fields = fields if measure.argument.operation == "column" else f"an expression in {fields}"
            what = f"The {AGGREGATES.get(measure.function, measure.function)} of {fields}"
            what += ", among the records that its query selects," * bool(measure.where)
        case RowCount():
            what = "The number of valid records"
        case ErrorRate():
            what, unit = "The share of records that are rejected", "%"
        case Throughput():
            what = _spelled_out(f"The number of valid records per {show_duration(measure.per_ms)}")
    limits = " and ".join(_limit(each, unit) for each in window.thresholds)
    return f"{what} must be {limits}, judged {_spelled_out(when_judged(window))}"


def window_unit(window: Window) -> str:
    """Of its verdicts' values."""
    match window.measure:
        case Age():
            return "seconds"
        case ErrorRate() | Offenders(percent=True):
            return "percent"
        case _:
            return "" if isinstance(window.measure, Aggregate) else "records"


def sentence(text: str) -> str:
    """A command's message, as a page says it. A name at its start stays as it is spelled."""
    text = str(text).strip().removeprefix("warning: ").removeprefix("note: ")
    for of_command, of_page in _ON_A_PAGE.items():
        text = re.sub(of_command, of_page, text)
    is_word = re.match(
        r"(the|give|choose|unpacked|there|this|that|its?|no|none|an?|can't|another|nothing|each|at|in|only)\b(?![._-])",
        text,
    )
    return (text[0].upper() + text[1:] if is_word else text) + "." * (not text.endswith((".", "?")))


def _demand(test: RecordTest, name: str) -> str:
    if isinstance(test, Check) and isinstance(first := test.conditions[0], Never):
        return forbidden(first.shown)
    if isinstance(test, Check) and isinstance(first := test.conditions[0], Present) and first.missing:
        shown = sorted(show_number(each) if isinstance(each, Fraction) else f"“{each}”" for each in first.missing)
        return f"{name} must not be null, nor {' or '.join(shown)}"
    name = test.fields if isinstance(test, RecordKey | ForeignKey) else name
    together = not isinstance(test, Check) and len(test.reads) > 1
    return f"{name.replace(',', ' + ') if together else name} {demand(test)}".strip()


def _limit(threshold: Threshold, unit: str = "", *, as_age: bool = False) -> str:
    amounts = (
        _duration(show_duration(int(each * 1000))) if as_age else show_number(each) + unit for each in threshold.limits
    )
    return f"{COMPARISONS[threshold.operator]} {' and '.join(amounts)}"


def _duration(short: str) -> str:
    unit = short.lstrip("-0123456789")
    return counted(int(short.removesuffix(unit)), _UNITS[unit])


def _spelled_out(text: str) -> str:
    """Only for the product's own words, never for a contract's."""
    text = _DURATION.sub(lambda found: f"{found[1]} {_duration(found[2] + found[3])}", _SETTING.sub("", text))
    return re.sub(r"\b(every|per) 1 ", r"\1 ", text)

"""A contract file's findings. Every rule is compiled as the service will, so none is accepted that can't run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import REPEATED_STEPS, Kind, show_path
from gatekeeper.contract.model.findings import Code, Finding, RefusalError, error, warning
from gatekeeper.contract.model.rules import Aggregate, Check, Matches, Never, Offenders, OnlyWritten, Rule, Window
from gatekeeper.contract.model.terms import Term
from gatekeeper.contract.odcs.read import ReadResult, read_contract
from gatekeeper.contract.odcs.rules.constraints import TIME_FORMAT_IS_NO_RULE
from gatekeeper.contract.values.time_formats import is_rfc3339, stated_format
from gatekeeper.contract.yaml.source import ContractFile, decode
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.patterns import matches
from gatekeeper.formats.records import Records
from gatekeeper.formats.supported import format_named
from gatekeeper.governance.coverage import is_open_list, narrow_type
from gatekeeper.governance.lint.avro import schema_errors
from gatekeeper.governance.lint.protobuf import protobuf_errors


@dataclass(frozen=True)
class LintResult(ReadResult):
    source: ContractFile = field(default=ContractFile(""), repr=False)


def lint(data: bytes, variables: Mapping[str, str]) -> LintResult:
    try:
        source = decode(data)
    except RefusalError as refusal:
        return LintResult([refusal.finding])
    result = read_contract(source.text, variables)
    topics = result.contract.topics if result.contract else ()
    errors = [finding for topic in topics for finding in _errors(topic)]
    warnings = [each for topic in topics for part in topic.objects for check in _WARNINGS for each in check(part)]
    findings = sorted([*result.findings, *errors, *warnings])
    return LintResult(findings, None if errors else result.contract, result.variables, result.is_other_format, source)


def _errors(topic: Topic) -> list[Finding]:
    found = protobuf_errors(topic) if topic.format == "protobuf" else []
    return found or [finding for each in topic.objects for finding in schema_errors(each) or rule_errors(each)]


def _time_formats(topic: Topic) -> Iterator[Finding]:
    """Producers who follow such a format would have every record rejected."""
    for rule in topic.rules if topic.format == "json" else ():
        if isinstance(rule.test, OnlyWritten) and rule.test.reason == TIME_FORMAT_IS_NO_RULE:
            text, kind = rule.test.text, topic.record.at(rule.path).type.kind
            if not (stated_format(text, kind) or is_rfc3339(text, kind)):
                message = f"the format {text!r} is not a pattern such as dd/MM/yyyy, so only an RFC 3339 {kind} passes"
                yield warning(rule.position, Code.NOT_ENFORCED, message, "correct it, or make the field a string")


def _narrow_types(topic: Topic) -> Iterator[Finding]:
    for rule in topic.rules:
        if shortfall := narrow_type(topic, rule):
            fix = "set physicalType: bigint, or decimal(20,0) to go beyond 64 bits"
            yield warning(rule.position, Code.TYPE_TOO_NARROW, f"{rule.id} allows a wider range, but {shortfall}", fix)


def _open_values(topic: Topic) -> Iterator[Finding]:
    listed = {rule.path for rule in topic.rules if is_open_list(topic, rule)}
    for opened in (each for each in topic.record.walk() if each.has_open_values):
        name, is_inherited = show_path(opened.path), opened.name in REPEATED_STEPS
        if opened.type.kind is Kind.ENUM and topic.uses_avro and "default" not in opened.avro.attributes:
            message = f"{name} is an Avro enum with no default, so a new value needs a major despite openValues"
            fix = "make it a string, or name a default symbol in avroAttributes"
            yield warning(opened.position, Code.CLOSED_VALUES, message, fix)
        elif not is_inherited and listed.isdisjoint(each.path for each in opened.walk()):
            message = f"gatekeeper.openValues has no effect, as {name} has no list of allowed values"
            yield warning(opened.position, Code.CLOSED_VALUES, message, "list them under enum, or remove the setting")


_WARNINGS = (_time_formats, _narrow_types, _open_values)


def rule_errors(topic: Topic) -> Iterator[Finding]:
    faults = {rule: fault for rule in topic.rules if (fault := _pattern_fault(rule))}
    # One run proves them all; only a failure is worth a run for each.
    if not faults and _run_fault(topic, list(topic.rules)):
        faults = {rule: fault for rule in topic.rules if (fault := _run_fault(topic, [rule]))}
    for rule, fault in faults.items():
        yield error(rule.position, Code.INVALID_RULE, f"the rule {rule.id} can't run: {fault}", "correct it")


def _run_fault(topic: Topic, rules: list[Rule]) -> str:
    windows = {rule.id: rule for rule in rules if isinstance(rule.test, Window)}
    try:
        Plan(format_named(topic.format).reader(topic), rules, windows).run(Records(), [], now_ms=0)
    except (pl.exceptions.PolarsError, RecursionError) as fault:
        return str(fault).splitlines()[0]
    return ""


def _pattern_fault(rule: Rule) -> str:
    """Patterns are only compiled when there is a value to match."""
    for pattern in _patterns(rule.test):
        try:
            pl.select(matches(pl.lit(""), pattern))
        except pl.exceptions.PolarsError as fault:
            causes = [line for line in str(fault).splitlines() if "error: " in line]
            return (causes[-1] if causes else str(fault).splitlines()[0]).rpartition("error: ")[2]
    return ""


def _patterns(part: object) -> Iterator[str]:
    inner: tuple[object, ...] = ()
    match part:
        case Matches(pattern) | Term(operation="matches", constant=str(pattern)):
            yield pattern
        case Check(conditions=inner) | Term(arguments=inner):
            pass
        case Window(measure=only) | Offenders(of=only) | Never(predicate=only):
            inner = (only,)
        case Aggregate():
            inner = (part.argument, part.where)
    for each in inner:
        yield from _patterns(each)

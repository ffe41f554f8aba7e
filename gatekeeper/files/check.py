"""`gatekeeper check`: a result for each of a contract's rules on some files. None is left out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.rules import (
    PASSING_SEVERITIES,
    Check,
    Key,
    OnlyWritten,
    Query,
    Reference,
    Rule,
    Threshold,
    Window,
)
from gatekeeper.engine.rules.violations import Explainer, demand, duplicate_message, threshold_demand
from gatekeeper.files import references
from gatekeeper.files.not_run import BUILT_IN, NEEDS_AVRO, NotRunError, avro_schema_fields, beyond_files, has_values
from gatekeeper.files.row_flags import IS_VALID, broken, original_column, with_row_flags
from gatekeeper.files.sql.queries import run_queries
from gatekeeper.files.table import ROW, WHOLE_FILE, place
from gatekeeper.files.topic_data import DataByTopic, TopicData
from gatekeeper.files.verdicts import FileVerdict, window_verdict
from gatekeeper.formats.widening import widened
from gatekeeper.governance.coverage import measured

_SKIPPED = "it is left out by --skip"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    NOT_RUN = "not run"
    SKIPPED = "skipped"


class FailingRow(NamedTuple):
    file: str
    row: int | None
    """None for the file as a whole."""
    field: str
    message: str


@dataclass(frozen=True)
class RuleResult:
    rule: str
    field: str
    severity: str
    status: Status
    detail: str
    """What is demanded, or why the rule was not run."""
    violations: int = 0
    examples: tuple[FailingRow, ...] = ()
    verdict: FileVerdict | None = None
    whole_files: bool = False
    """Whether `violations` counts files among its rows."""
    beyond_files: bool = False
    """Whether it was not run because it can't be checked on any file."""

    @property
    def blocks(self) -> bool:
        """Whether it keeps the run from passing."""
        had_to_run = self.status is Status.NOT_RUN and not self.beyond_files and self.severity not in PASSING_SEVERITIES
        return had_to_run or self.status is Status.FAILED


@dataclass(frozen=True)
class CheckReport:
    outcomes: list[RuleResult]
    rows: int
    rejected: int

    @property
    def passed(self) -> bool:
        return not any(outcome.blocks for outcome in self.outcomes)


def as_tables(contract: DataContract) -> DataContract:
    """With a topic for each object, as files hold it."""
    return replace(contract, topics=tuple(widened(each.as_table()) for each in contract.objects))


def report(
    contract: DataContract,
    own: TopicData,
    others: DataByTopic,
    files: list[str],
    now_ms: int,
    examples: int,
    skip: Collection[str],
) -> CheckReport:
    """`files` names those that the object's table is combined from. Each rule gives at most `examples` rows."""
    rules = tuple(rule for rule in own.topic.rules if rule.id not in skip)
    kept = replace(own, topic=replace(own.topic, rules=rules))
    checker = _FileChecker(contract, kept, {own.topic.name: kept, **others}, files, now_ms, examples)
    outcomes = [*checker.built_in(), *_avro_schemas(own, skip)]
    beyond = beyond_files(own.topic, contract.promises)
    for rule in (*own.topic.rules, *contract.promises):
        if rule.id in skip:
            outcomes.append(_not_judged(rule, Status.SKIPPED, _SKIPPED))
        elif rule.id in beyond:
            outcomes.append(replace(_not_judged(rule, Status.NOT_RUN, beyond[rule.id]), beyond_files=True))
        else:
            outcomes.append(checker.outcome(rule))
    return CheckReport(outcomes, own.table.rows, own.table.rows - checker.valid_rows())


def _avro_schemas(own: TopicData, skip: Collection[str]) -> Iterator[RuleResult]:
    for name, field in () if own.table.from_avro else avro_schema_fields(own.topic).items():
        if name in skip:
            yield RuleResult("schema", show_path(field.path), "error", Status.SKIPPED, _SKIPPED)
        elif has_values(field, own.table.frame):
            yield RuleResult("schema", show_path(field.path), "error", Status.NOT_RUN, NEEDS_AVRO)


class _FileChecker:
    def __init__(
        self, contract: DataContract, own: TopicData, objects: DataByTopic, files: list[str], now_ms: int, examples: int
    ) -> None:
        self._own, self._objects, self._files, self._limit = own, objects, files, examples
        self._record = own.topic.record
        self._frame = with_row_flags(own.table, own.topic, now_ms)
        self._orphans = [pl.Series(ROW, [], pl.Int64)]
        queries = {
            rule.id: rule.test.on_files
            for rule in own.topic.rules
            if isinstance(rule.test, OnlyWritten) and isinstance(rule.test.on_files, Query)
        }
        self._answers = run_queries(queries, own, objects, contract)

    def valid_rows(self) -> int:
        """Call it once every rule has its outcome."""
        table, is_orphan = self._own.table, pl.col(ROW).is_in(pl.concat(self._orphans).implode())
        return self._frame.filter(IS_VALID, ~table.touched(table.misfits), ~is_orphan).height

    def built_in(self) -> Iterator[RuleResult]:
        """A field at a time, so that one bad column can't crowd out the others."""
        table = self._own.table
        faults = table.faults.with_columns(group=pl.col("field").str.replace_all(r"\[\d+\]", "[]"))
        # Keys that the contract lacks are data, and there may be any number of them.
        known = faults.filter(pl.col("unread").is_not_null())["group"].unique().implode()
        faults = faults.with_columns(pl.when(pl.col("group").is_in(known)).then("group").otherwise(pl.lit("")))
        for rule, detail in BUILT_IN.items():
            groups = faults.filter(rule=rule).partition_by("group")
            for group in groups:
                shown = (
                    self._example(*each) for each in group.select(ROW, "field", "message").head(self._limit).rows()
                )
                failed = RuleResult(rule, group["group"][0], "error", Status.FAILED, detail, group[ROW].n_unique())
                yield replace(failed, examples=(*shown,), whole_files=replace(table, faults=group).misfits.height > 0)
            if groups:
                continue
            if rule == "malformed" or table.frame.height or faults.is_empty():
                yield RuleResult(rule, "", "error", Status.PASSED, detail)
            else:
                yield RuleResult(rule, "", "error", Status.NOT_RUN, "no row can be read")

    def outcome(self, rule: Rule) -> RuleResult:
        test = rule.test
        assert isinstance(test, Check | Key | Window | OnlyWritten)  # On a table, the others are only written.
        try:
            if isinstance(test, OnlyWritten):
                return self._written(rule, test)
            return self._window(rule, test) if isinstance(test, Window) else self._each_row(rule, test)
        except NotRunError as reason:
            return _not_judged(rule, Status.NOT_RUN, str(reason))

    def _each_row(self, rule: Rule, test: Check | Key) -> RuleResult:
        positions = self._frame.select(broken(test, self._record, self._frame.columns)).to_series().arg_true()
        if positions.is_empty():
            self._own.require_values(test.reads)
            return _judged(rule, demand(test), passed=True)
        rows = self._frame[positions.head(self._limit)]
        if isinstance(test, Key):
            pairs = rows.select(ROW, original_column(test)).rows()
            shown = [self._example(row, test.name, duplicate_message(self._where(first))) for row, first in pairs]
        else:
            explainer = Explainer(rule.id, test, self._record)
            shown = [
                self._example(row, violation.field, violation.message)
                for row, evidence in rows.select(ROW, evidence=explainer.evidence).rows()
                for violation in explainer.explain(evidence)
            ]
        return replace(_judged(rule, demand(test), passed=False), violations=len(positions), examples=tuple(shown))

    def _window(self, rule: Rule, window: Window) -> RuleResult:
        if self._own.table.misfits.height:
            raise NotRunError("it needs every row, but a whole file fails `schema` or `malformed`: fix that file first")
        verdict = window_verdict(rule, window, self._record, self._frame)
        return _measured(rule, measured(window.measure), window.thresholds, verdict)

    def _written(self, rule: Rule, test: OnlyWritten) -> RuleResult:
        if isinstance(test.on_files, Reference):
            return self._reference(rule, test.on_files)
        if not isinstance(test.on_files, Query):
            raise NotRunError(test.on_files)
        if isinstance(answer := self._answers[rule.id], NotRunError):
            raise answer
        return _measured(rule, "the query's value", test.on_files.thresholds, answer)

    def _reference(self, rule: Rule, reference: Reference) -> RuleResult:
        rows, verdict = references.orphans(reference, self._own, self._objects)
        detail, field = references.demand(reference), Key(reference.reads).name
        if verdict:
            counted = f"{'percent of ' * reference.percent}records that break '{detail}'"
            return _measured(rule, counted, reference.thresholds, verdict)
        outcome = _judged(rule, detail, passed=not rows.height)
        if outcome.status is Status.FAILED:
            self._orphans.append(rows[ROW])
        shown = (self._example(row, field, detail + found) for row, found in rows.head(self._limit).rows())
        return replace(outcome, field=field, violations=rows.height, examples=(*shown,))

    def _example(self, row: int, field: str, message: str) -> FailingRow:
        file, number = place(row)
        return FailingRow(self._files[file], None if number == WHOLE_FILE else number, field, message)

    def _where(self, row: int) -> str:
        file, number = place(row)
        return f"{self._files[file]}:{number}"


def _not_judged(rule: Rule, status: Status, why: str) -> RuleResult:
    return RuleResult(rule.id, rule.field_name, rule.severity, status, why)


def _judged(rule: Rule, detail: str, *, passed: bool) -> RuleResult:
    status = Status.PASSED if passed else Status.WARNED if rule.severity in PASSING_SEVERITIES else Status.FAILED
    return RuleResult(rule.id, rule.field_name, rule.severity, status, detail)


def _measured(rule: Rule, what: str, thresholds: tuple[Threshold, ...], verdict: FileVerdict) -> RuleResult:
    return replace(_judged(rule, f"{what} {threshold_demand(thresholds)}", passed=verdict.passed), verdict=verdict)

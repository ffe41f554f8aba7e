"""Each rule's result, once all the rows have been read."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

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
from gatekeeper.engine.rules.violations import demand, threshold_demand
from gatekeeper.files import references
from gatekeeper.files.fault_counts import Offences, by_field
from gatekeeper.files.not_run import BUILT_IN, NotRunError
from gatekeeper.files.report import FailingRow, RuleResult, Status
from gatekeeper.files.table import ROW, WHOLE_FILE, place
from gatekeeper.files.tally import RowCounter, Tally
from gatekeeper.files.topic_data import DataByTopic, TopicData
from gatekeeper.files.verdicts import FileVerdict
from gatekeeper.governance.coverage import measured


class RuleResults:
    def __init__(self, own: TopicData, files: list[str], limit: int) -> None:
        self._own, self._files, self._limit = own, files, limit
        self.orphans = pl.Series(ROW, [], pl.Int64)
        """The rows that the references so far reject."""

    def built_in(self, tally: Tally) -> Iterator[RuleResult]:
        for rule, detail in BUILT_IN.items():
            fields = by_field(tally.faults, rule, self._limit)
            for field, offences in fields.items():
                yield self._with(RuleResult(rule, field, "error", Status.FAILED, detail), offences)
            if fields:
                continue
            if rule == "malformed" or tally.kept.decoded_rows or not tally.faults:
                yield RuleResult(rule, "", "error", Status.PASSED, detail)
            else:
                yield RuleResult(rule, "", "error", Status.NOT_RUN, "no row can be read")

    def counted(self, rule: Rule, tally: Tally, counter: RowCounter) -> RuleResult:
        """Of a rule that the tally has followed. Raises NotRunError."""
        test = rule.test
        assert isinstance(test, Check | Key | Window)  # On a table, the others are only written.
        if isinstance(test, Window):
            if tally.kept.misfits.height:
                raise NotRunError(
                    "it needs every row, but a whole file fails `schema` or `malformed`: fix that file first"
                )
            verdict = counter.windows[rule.id].verdict(tally.windows[rule.id])
            return _measured(rule, measured(test.measure), test.thresholds, verdict)
        if offences := tally.offences.get(rule.id):
            return self._with(_judged(rule, demand(test), passed=False), offences)
        self._own.require_values(test.reads, is_in_a_row=test.reads in tally.readable)
        return _judged(rule, demand(test), passed=True)

    def written(self, rule: Rule, objects: DataByTopic, answer: FileVerdict | NotRunError | None) -> RuleResult:
        """Of a rule that the service can't run. A query comes with its answer. Raises NotRunError."""
        assert isinstance(rule.test, OnlyWritten)
        if isinstance(on_files := rule.test.on_files, Reference):
            return self._reference(rule, on_files, objects)
        if not isinstance(on_files, Query):
            raise NotRunError(on_files)
        if isinstance(answer, NotRunError):
            raise answer
        assert answer
        return _measured(rule, "the query's value", on_files.thresholds, answer)

    def _reference(self, rule: Rule, reference: Reference, objects: DataByTopic) -> RuleResult:
        rows, verdict = references.orphans(reference, self._own, objects)
        detail, field = references.demand(reference), Key(reference.reads).name
        if verdict:
            counted = f"{'percent of ' * reference.percent}records that break '{detail}'"
            return _measured(rule, counted, reference.thresholds, verdict)
        outcome = replace(_judged(rule, detail, passed=not rows.height), field=field)
        if outcome.status is Status.FAILED:
            self.orphans = pl.concat([self.orphans, rows[ROW]])
        shown = tuple((row, field, detail + found) for row, found in rows.head(self._limit).rows())
        return self._with(outcome, Offences(rows.height, shown))

    def _with(self, outcome: RuleResult, offences: Offences) -> RuleResult:
        examples = tuple(self._example(*each) for each in offences.examples)
        return replace(outcome, violations=offences.rows, examples=examples, whole_files=offences.whole_files)

    def _example(self, row: int, field: str, message: str) -> FailingRow:
        file, number = place(row)
        return FailingRow(self._files[file], None if number == WHOLE_FILE else number, field, message)


def not_judged(rule: Rule, status: Status, why: str) -> RuleResult:
    return RuleResult(rule.id, rule.field_name, rule.severity, status, why)


def _judged(rule: Rule, detail: str, *, passed: bool) -> RuleResult:
    status = Status.PASSED if passed else Status.WARNED if rule.severity in PASSING_SEVERITIES else Status.FAILED
    return RuleResult(rule.id, rule.field_name, rule.severity, status, detail)


def _measured(rule: Rule, what: str, thresholds: tuple[Threshold, ...], verdict: FileVerdict) -> RuleResult:
    return replace(_judged(rule, f"{what} {threshold_demand(thresholds)}", passed=verdict.passed), verdict=verdict)

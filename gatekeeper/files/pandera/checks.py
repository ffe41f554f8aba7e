"""A contract's rules as pandera checks. They run the service's own expressions, so a rule means the same here."""

import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pandera.polars as pa
import polars as pl
from pandera.api.base.checks import CheckResult
from pandera.constants import CHECK_OUTPUT_KEY

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import is_repeated
from gatekeeper.contract.model.rules import PASSING_SEVERITIES, Check, Key, OnlyWritten, Rule, Test, Window
from gatekeeper.engine.rules.violations import Explainer, demand, threshold_demand
from gatekeeper.files.columns.conform import conform, numbered
from gatekeeper.files.duplicates import UniqueKeys
from gatekeeper.files.not_run import NotRunError, avro_schema_fields, has_values
from gatekeeper.files.row_flags import broken_column, original_column, with_row_flags
from gatekeeper.files.table import ROW, WHOLE_FILE
from gatekeeper.files.verdicts import FileWindow

Reasons = pl.Series | str | None
"""Each row's reason for failing, with null where it passes. Or one reason for the whole frame, or None."""

WHOLE_FRAME = "reason"
"""The column of a check's output that holds the reason why the whole frame fails."""


@dataclass(frozen=True, repr=False)
class SharedTopic:
    """pandera deep-copies its columns and checks at every step. This spares it copying the topic with each."""

    topic: Topic

    def __deepcopy__(self, memo: object) -> Self:
        return self


class ReasonCheck(pa.Check):
    """Its failure cases are reasons. pandera's own would hold the values, which may be classified."""

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def __call__(self, check_obj: Any, column: str | None = None) -> CheckResult:
        found: Reasons = self._check_fn(check_obj, column)
        reasons = found if isinstance(found, pl.Series) else pl.Series([found], dtype=pl.String)
        output = pl.LazyFrame(
            {CHECK_OUTPUT_KEY: reasons.is_null()} | ({} if reasons is found else {WHOLE_FRAME: reasons})
        )
        cases = reasons.drop_nulls().alias("failure_case").to_frame()
        return CheckResult(output, pl.LazyFrame({"passed": [cases.is_empty()]}), check_obj, cases.lazy())


class RuleCheck(ReasonCheck):
    """One rule, named by its id. In a schema of the user's own, it runs as if the contract had no other."""

    def __init__(self, rule: Rule, shared: SharedTopic) -> None:
        warns = rule.severity in PASSING_SEVERITIES
        super().__init__(
            partial(_alone, rule, shared), name=rule.id, description=_demand(rule.test), raise_warning=warns
        )
        self.rule, self.shared = rule, shared


def _alone(rule: Rule, shared: SharedTopic, frame: pl.LazyFrame, column: str | None) -> Reasons:
    columns = {rule.path[0]: column} if rule.path and column else {}
    judge = FrameJudge(frame.collect(), replace(shared.topic, rejects_unknown_fields=False), [rule], columns)
    for field, message in judge.table.faults.select("field", "message").head(1).rows():
        return f"was not run, because {field} doesn't have the contract's type: {message}"
    return judge.reasons(rule)


class FrameJudge:
    """Some of a topic's rules, on one frame. They run together, as keys and windows count only valid rows."""

    def __init__(self, given: pl.DataFrame, topic: Topic, rules: Collection[Rule], columns: Mapping[str, str]) -> None:
        """`columns` names the frame's column for each field to check. Other fields count only if a rule reads them."""
        fields = topic.record.by_name
        read = {path[0] for rule in rules for path in rule.test.reads if path and path[0] in fields} - {*columns}
        self._absent = {name for name in read if name not in given.columns and not fields[name].may_be_absent}
        field_in = {name: name for name in read - self._absent} | {column: name for name, column in columns.items()}
        record = replace(topic.record, children=tuple(fields[name] for name in fields if name in field_in.values()))
        self._topic = replace(topic, record=record, rules=tuple(rule for rule in rules if not self._lacks(rule)))
        kept = (each for each in numbered(given) if each.name in field_in or each.name not in fields)
        self.table = conform(
            pl.DataFrame([each.alias(field_in.get(each.name, each.name)) for each in kept]), self._topic
        )
        self._now_ms, keys = now_ms(), UniqueKeys(self._topic)
        frame = with_row_flags(self.table, self._topic, self._now_ms)
        (self._frame,) = keys.with_duplicates([frame.with_columns(keys.hashes(frame))])

    def check_for(self, check: RuleCheck) -> ReasonCheck:
        return ReasonCheck(lambda *_: self.reasons(check.rule), name=check.name, raise_warning=check.raise_warning)

    def type_checks(self) -> Iterator[ReasonCheck]:
        """One for each field that has values of the wrong type, or whose whole column is wrong."""
        for (_, is_misfit), faults in self.table.faults.group_by(
            "field", pl.col(ROW) == WHOLE_FILE, maintain_order=True
        ):
            found = faults.select(ROW, reason=pl.format("{}: {}", "field", "message")).unique(ROW, keep="first")
            by_row = self._frame.select(ROW).join(found, on=ROW, how="left", maintain_order="left")
            reasons = found["reason"][0] if is_misfit else by_row["reason"]
            yield ReasonCheck(lambda *_, reasons=reasons: reasons, name="schema")

    def reasons(self, rule: Rule) -> Reasons:
        try:
            return self._reasons(rule)
        except NotRunError as why:
            return f"was not run: {why}. To leave it out, pass skip={[rule.id]} to pandera_schema"

    def _reasons(self, rule: Rule) -> Reasons:
        test, record = rule.test, self._topic.record
        assert isinstance(test, Check | Key | Window | OnlyWritten)  # On a table, the others are only written.
        if absent := self._lacks(rule):
            raise NotRunError(f"it reads the column {absent[0]}, which the frame doesn't have")
        if isinstance(test, OnlyWritten):
            if (field := avro_schema_fields(self._topic).get(rule.id)) and not has_values(field, self._frame):
                return None
            raise NotRunError(why_not_run(test))
        if isinstance(test, Window):
            window = FileWindow(rule, test, record, self._now_ms)
            verdict = window.verdict(window.add({}, self._frame.with_columns(window.value)))
            found = "" if verdict.value is None else f", found {verdict.value}"
            return None if verdict.passed else _demand(test) + found
        reason = pl.lit(_demand(test))
        if isinstance(test, Check) and not is_repeated(test.path):
            reason += Explainer(rule.id, test, record).evidence.fill_null("")
        broken = pl.col(original_column(test)).is_not_null() if isinstance(test, Key) else broken_column(rule.id)
        return self._frame.select(pl.when(broken).then(reason)).to_series()

    def _lacks(self, rule: Rule) -> list[str]:
        return [path[0] for path in rule.test.reads if path and path[0] in self._absent]


def why_not_run(test: OnlyWritten) -> str:
    return test.on_files if isinstance(test.on_files, str) else "only `gatekeeper check` can run it, on files"


def _demand(test: Test) -> str:
    if isinstance(test, Check | Key):
        return demand(test)
    return (
        threshold_demand(test.thresholds)
        if isinstance(test, Window)
        else test.text
        if isinstance(test, OnlyWritten)
        else ""
    )
